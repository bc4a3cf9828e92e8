"""Finding two accesses to one scalar of shared memory that nothing orders, and whose order matters."""

from collections.abc import Collection
from enum import IntEnum, auto

from spvcheck.semantics.spirv.storage import Pointer
from spvcheck.semantics.spirv.values import size_of
from spvcheck.semantics.symbolic.terms import TRUE, UnmodelledError


class AccessKind(IntEnum):
    READ = auto()
    WRITE = auto()
    REWRITE = auto()
    """A write of the value that is there already."""
    ATOMIC_READ = auto()
    ATOMIC_WRITE = auto()


_READS = {AccessKind.READ, AccessKind.ATOMIC_READ}
_ATOMIC = {AccessKind.ATOMIC_READ, AccessKind.ATOMIC_WRITE}
_STORES = {AccessKind.WRITE, AccessKind.REWRITE}
_HARMLESS = {
    AccessKind.READ: _READS,
    AccessKind.WRITE: set(),
    AccessKind.REWRITE: _STORES,
    AccessKind.ATOMIC_READ: _READS | _ATOMIC,
    AccessKind.ATOMIC_WRITE: _ATOMIC,
}
"""For an access, the earlier ones that it does not race with."""

Log = dict[int, dict[int, dict[AccessKind, set[int]]]]
"""By variable, scalar and kind of access: who made it."""


class RaceDetector:
    """A barrier orders the invocations of one workgroup. Nothing orders workgroups."""

    def __init__(self, buffers: Collection[int], workgroup_variables: Collection[int]) -> None:
        self._by_group: Log = {id: {} for id in buffers}
        self._by_invocation: Log = {id: {} for id in (*buffers, *workgroup_variables)}

    def order(self, variables: Collection[int]) -> None:
        """All accesses to these within the running workgroup come before those that follow."""
        for id in variables:
            self._by_invocation[id].clear()

    def race(self, pointer: Pointer, kind: AccessKind, group: int, invocation: int) -> str | None:
        """Notes an access, and says with whom it races."""
        if pointer.variable not in self._by_invocation or not pointer.places:
            return None
        (first, when), *others = pointer.places
        if others or when is not TRUE:
            raise UnmodelledError("an unknown index into memory that invocations share is not modelled")
        logs = (
            (self._by_invocation, invocation, "another invocation, with no barrier between them"),
            (self._by_group, group, "another workgroup"),
        )
        for log, actor, rival in logs:
            if pointer.variable not in log:
                continue
            for scalar in range(first, first + size_of(pointer.pointee)):
                earlier = log[pointer.variable].setdefault(scalar, {})
                for other, actors in earlier.items():
                    if other not in _HARMLESS[kind] and (len(actors) > 1 or actor not in actors):
                        return rival
                earlier.setdefault(kind, set()).add(actor)
        return None
