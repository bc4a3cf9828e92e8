"""Finding the elements of shared memory on which invocations race, from a summary of each one's accesses."""

import numpy as np

from spvcheck.semantics.ops.reals import Array

READ, STORE, CHANGE, COMMUTING = 1, 2, 4, 8
"""Kinds of access, as bits. `CHANGE` goes with a store of another value than an earlier store's. Each atomic
that leaves the same in any order has a bit of its own, from `COMMUTING` up."""

_NOBODY = -1


class AccessSummary:
    """For each element: how it was accessed, by whom last, and whether by another too."""

    def __init__(self, count: int) -> None:
        self.kinds = np.zeros(count, np.int32)
        self.actors = np.full(count, _NOBODY, np.int32)
        self._several = np.zeros(count, bool)

    def note(self, elements: Array, actors: Array, kind: int) -> None:
        earlier = self.actors[elements]
        self.actors[elements] = actors
        met = (self.actors[elements] != actors) | ((earlier != actors) & (earlier != _NOBODY))
        self._several[elements[met]] = True
        self.kinds[elements] |= kind

    def conflicts(self) -> Array:
        """Several actors may all read, all store one value, or all do one commuting atomic."""
        return np.asarray(self._several & (self.kinds & (self.kinds - 1) != 0))

    def shared_stores(self) -> Array:
        return np.asarray(self._several & (self.kinds == STORE))

    def forget(self, where: Array) -> None:
        self.kinds[where], self.actors[where], self._several[where] = 0, _NOBODY, False
