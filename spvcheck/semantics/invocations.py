"""Interpreting every invocation of a launch, and finding the trials in which they race.

The invocations go in lockstep, as further rows beside the trials. Where none races with another, every
schedule gives the same result, and so this one does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from spvcheck.ir.builtin import MemRefType, Type
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Operation, Value, used_in
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.machine import SUPPLIED, UNWRITTEN, Interpreter
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.memory import WORKGROUP
from spvcheck.semantics.ops.reals import Array

MOST_INVOCATIONS = 4096
MOST_ROWS = 16384
FEWEST_TRIALS = 8

_WRITE, _READ = 0, 1
"""Kinds of access. Atomics that leave the same in any order are numbered from 2, by their variant."""


def most_trials(case: KernelCase) -> int:
    return max(FEWEST_TRIALS, MOST_ROWS // case.launch.invocations)


@dataclass
class _Shared:
    """Memory that several rows see. To the ops it looks like an array with a row for each."""

    machine: "LaunchInterpreter"
    cells: Array
    owners: Array
    """For each row of the machine, its row of the cells."""
    rank: int
    written: "_Shared | None" = None
    accesses: list[Array] = field(default_factory=list)
    """Each has columns of an element, a row of the machine, its epoch and the kind of access."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.owners), *self.cells.shape[1:])

    def elements(self, indices: Sequence[Array]) -> Array:
        return np.asarray(np.ravel_multi_index((self.owners, *indices), self.cells.shape[: 1 + self.rank]))

    def __getitem__(self, where: tuple[Array, ...]) -> Array:
        if self.written:
            machine, rows = self.machine, np.flatnonzero(self.machine.active)
            kinds = np.full(len(rows), machine.access)
            self.accesses.append(
                np.stack([self.elements(where[1:])[rows], rows, machine.epochs[rows], kinds])
            )
        return np.asarray(self.cells[(self.owners, *where[1:])])

    def __setitem__(self, where: tuple[Array, ...], values: Array) -> None:
        """Not noted as an access: a store reads first, to keep what inactive rows hold."""
        active = self.machine.active
        self.cells[tuple(index[active] for index in (self.owners, *where[1:]))] = values[active]


class LaunchInterpreter(Interpreter):
    def __init__(self, case: KernelCase, inputs: Inputs) -> None:
        self._launch, self._each = case.launch, case.launch.invocations
        self._size = int(np.prod(case.launch.workgroup))
        super().__init__(case, inputs, copies=self._each)
        self.epochs = np.zeros(self.trials, np.intp)
        self.access = _READ
        self._rows = np.arange(self.trials)
        self._shared: list[_Shared] = []
        self._used = used_in(case.module)

    def written(self, memory: Array) -> Array:
        shared: Any = memory
        return cast(Array, shared.written) if isinstance(shared, _Shared) else super().written(memory)

    def per_trial(self, array: Array) -> Array:
        """Of a workgroup's or an invocation's own, the last one's."""
        shared: Any = array
        rows = shared.cells if isinstance(shared, _Shared) else array
        each = len(rows) * self._each // self.trials
        return np.asarray(rows[each - 1 :: each])

    def races(self) -> Array:
        """The trials with two accesses to an element that nothing orders, and whose order matters."""
        # All invocations would store a result in the one place.
        racing = np.full(self.trials // self._each, bool(self.case.results))
        for shared in self._shared:
            if any((kinds != _READ).any() for *_, kinds in shared.accesses):
                elements, rows, epochs, kinds = np.concatenate(shared.accesses, axis=1)
                groups = rows % self._each // self._size
                # A barrier orders the invocations of one workgroup. Nothing orders workgroups.
                between_barriers = (elements * self._each + groups) * (epochs.max(initial=0) + 1) + epochs
                for places, actors in ((elements, groups), (between_barriers, rows)):
                    racing[rows[_conflicts(places, actors, kinds)] // self._each] = True
        return racing

    def supplied(self, argument: Value) -> Array:
        given = super().supplied(argument)
        if isinstance(argument.type, MemRefType):
            return self._share(argument.type, given, self._each, filled=True)
        return np.repeat(given, self._each, axis=0)

    def allocate(self, type_: Type) -> Array:
        own = super().allocate(type_)
        if isinstance(type_, MemRefType) and type_.space == WORKGROUP:
            return self._share(type_, own[:: self._size], self._size, filled=False)
        return own

    def barrier(self) -> None:
        waiting = self.active.reshape(-1, self._size)
        self.undefined(np.repeat(~waiting.all(axis=1), self._size), "is not reached by its whole workgroup")
        self.demanded(self.doubted(np.zeros(self.trials, object)))
        self.epochs = self.epochs + self.active

    def position(self, axis: int) -> tuple[Any, Any, int, int]:
        workgroup, groups = self._launch.workgroup, self._launch.groups
        place = np.unravel_index(self._rows % self._each, (*groups[::-1], *workgroup[::-1]))
        return place[5 - axis], place[2 - axis], workgroup[axis], groups[axis]

    def evaluate(self, op: Operation, operands: list[Array]) -> Array | Sequence[Array]:
        self.access = _WRITE if entry_of(op).effects else _READ
        return super().evaluate(op, operands)

    def _share(self, memref: MemRefType, cells: Array, among: int, *, filled: bool) -> Array:
        owners, rank = self._rows // among, len(memref.shape or ())
        written = _Shared(self, np.full(cells.shape, SUPPLIED if filled else UNWRITTEN), owners, rank)
        self._shared.append(_Shared(self, cells, owners, rank, written))
        return cast(Array, self._shared[-1])

    def update(self, op: Operation, meaning: Callable[..., Array], *operands: Any, commutes: bool) -> Array:
        """Rows that meet at an element pool their operands, pair by pair, and then one of them updates it."""
        value, memory, *indices = operands
        if not commutes or op.result in self._used or not isinstance(memory, _Shared):
            # If they meet they race, and what they leave is never looked at.
            return meaning(self, op, *operands)
        self.access = 2 + entry_of(op).variants.index(entry_of(op).variant(op))
        where = self.subscript(cast(Array, memory), indices)
        old, elements, outer = memory[where], memory.elements(where[1:]), self.active
        pooled = self.doubted(value).copy()
        rows = np.flatnonzero(outer)
        rows = rows[np.argsort(elements[rows], kind="stable")]
        while (
            odd := (np.arange(len(rows)) - np.searchsorted(elements[rows], elements[rows])) % 2 == 1
        ).any():
            takers, given = rows[np.flatnonzero(odd) - 1], pooled.copy()
            given[takers] = pooled[rows[odd]]
            self.active, rows = np.isin(self._rows, takers), rows[~odd]
            meaning(self, op, given, pooled)
        self.active = np.isin(self._rows, rows)
        meaning(self, op, pooled, memory, *indices)
        self.active = outer
        return old


def _conflicts(places: Array, actors: Array, kinds: Array) -> Array:
    """An access at each place that has several actors, unless they all read or all do one commuting thing."""
    order = np.argsort(places, kind="stable")
    if not len(order):
        return order
    starts = np.flatnonzero(np.diff(places[order], prepend=-1))
    (first, last), (lowest, highest) = (
        (np.minimum.reduceat(column[order], starts), np.maximum.reduceat(column[order], starts))
        for column in (actors, kinds)
    )
    conflicting: Array = order[starts[(first != last) & ((lowest != highest) | (lowest == _WRITE))]]
    return conflicting
