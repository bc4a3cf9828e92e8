"""Interpreting every invocation of a launch, and finding the trials in which they race.

The invocations go in lockstep, as further rows beside the trials. Where none races with another, every
schedule gives the same result, and so this one does.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, cast

import numpy as np

from spvcheck.ir.builtin import MemRefType, Type
from spvcheck.ir.kernel import KernelCase, extents, scalar_of
from spvcheck.ir.program import Operation, Value, used_in
from spvcheck.semantics.conflicts import CHANGE, COMMUTING, READ, STORE, AccessSummary
from spvcheck.semantics.dataflow import written_arguments
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.machine import STORED, SUPPLIED, UNWRITTEN, Interpreter
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.casts import from_bits
from spvcheck.semantics.ops.integers import choose
from spvcheck.semantics.ops.memory import WORKGROUP
from spvcheck.semantics.ops.reals import Array

MOST_INVOCATIONS = 1 << 16
WORD_WIDTH = 32


class _Shared:
    """Memory that several rows see. Ops reach it through the machine's `read` and `write`."""

    def __init__(self, memref: MemRefType, cells: Array, owners: Array, state: np.int8) -> None:
        self.memref, self.cells, self.owners = memref, cells, owners
        """`owners` has, for each row of the machine, its row of the cells."""
        self.written = np.full(cells.shape, state)
        self.shape = (len(owners), *cells.shape[1:])
        self._sizes = cells.shape[: 1 + len(memref.shape or ())]
        self.by_row: AccessSummary | None = None
        """Since the last barrier. None if no op writes to it."""
        self.by_group: AccessSummary | None = None
        """Over the whole launch. None if there is one workgroup to see it."""
        self.own_stores: Array | None = None
        """The element that each row stored to last, since the last barrier."""

    def summary(self) -> AccessSummary:
        return AccessSummary(prod(self._sizes))

    def elements(self, indices: Sequence[Array]) -> Array:
        elements = self.owners
        for index, size in zip(indices, self._sizes[1:], strict=True):
            elements = elements * size + index
        return elements

    def flat(self, array: Array) -> Array:
        """A view of the cells, or of what is written, with a row for each element."""
        return array.reshape(-1, *array.shape[len(self._sizes) :])


class LaunchInterpreter(Interpreter):
    def __init__(self, case: KernelCase, inputs: Inputs) -> None:
        self._launch, self._each = case.launch, case.launch.invocations
        self._size = int(np.prod(case.launch.workgroup))
        super().__init__(case, inputs, copies=self._each)
        self._rows = np.arange(self.trials)
        self._shared: list[_Shared] = []
        self._used = used_in(case.module)
        self._atomic = 0
        """The kind of access of the atomic that is under way, if one is."""
        # All invocations would store a result in the one place.
        self._racing = np.full(self.trials // self._each, bool(case.results))
        self._storing_alike = np.zeros_like(self._racing)

    def written(self, memory: Array) -> Array:
        shared: Any = memory
        return shared.written if isinstance(shared, _Shared) else super().written(memory)

    def per_trial(self, array: Array) -> Array:
        """Of a workgroup's or an invocation's own, the last one's."""
        shared: Any = array
        rows = shared.cells if isinstance(shared, _Shared) else array
        each = len(rows) * self._each // self.trials
        return np.asarray(rows[each - 1 :: each])

    def races(self) -> Array:
        """The trials with two accesses to an element that nothing orders, and whose order matters.

        Several stores of one value are allowed, unless other trials show that it is by chance.
        """
        for shared in self._shared:
            for summary in filter(None, (shared.by_row, shared.by_group)):
                self._settle(summary)
        return np.asarray(
            self._racing | (self._storing_alike & (self._racing & ~self._in_trials(self.is_undefined)).any())
        )

    def supplied(self, argument: Value) -> Array:
        given = super().supplied(argument)
        if not isinstance(argument.type, MemRefType):
            return np.repeat(given, self._each, axis=0)
        shared = _Shared(argument.type, given, self._rows // self._each, SUPPLIED)
        if argument in written_arguments(self.case):
            shared.by_row = shared.summary()
            shared.by_group = shared.summary() if self._each > self._size else None
        self._shared.append(shared)
        return cast(Array, shared)

    def allocate(self, type_: Type) -> Array:
        if not (isinstance(type_, MemRefType) and type_.space == WORKGROUP):
            return super().allocate(type_)
        zeros = from_bits(scalar_of(type_), np.zeros((self.trials // self._size, *extents(type_)), object))
        shared = _Shared(type_, zeros, self._rows // self._size, UNWRITTEN)
        shared.by_row = shared.summary()
        self._shared.append(shared)
        return cast(Array, shared)

    def read(self, array: Array, indices: Sequence[Array], written: Array | None = None) -> Array:
        shared: Any = array
        if not isinstance(shared, _Shared):
            return super().read(array, indices, written)
        elements = shared.elements(self.subscript(array, indices)[1:])
        if shared.by_row:
            unwritten = shared.flat(shared.written).take(elements, axis=0) == UNWRITTEN
            self.undefined(unwritten, "reads memory that was not written")
            # If another invocation could change what this one has stored, their stores race.
            counts = (
                self.active if shared.own_stores is None else self.active & (shared.own_stores != elements)
            )
            self._access(shared, elements, counts, READ)
        return shared.flat(shared.cells).take(elements, axis=0)

    def write(
        self, array: Array, indices: Sequence[Array], part: Array, written: Array | None = None
    ) -> None:
        shared: Any = array
        if not isinstance(shared, _Shared):
            return super().write(array, indices, part, written)
        elements, cells = shared.elements(self.subscript(array, indices)[1:]), shared.flat(shared.cells)
        stored = self.doubted(choose(~self._bypassed, part, cells.take(elements, axis=0)))
        rows = np.flatnonzero(self.active)
        places, values = elements[rows], stored.take(rows, axis=0)
        before = cells.take(places, axis=0)
        cells[places], shared.flat(shared.written)[places] = values, STORED
        if not self._atomic:
            at_odds, changes = _differ(cells.take(places, axis=0), values), _differ(before, values)
            for summary in filter(None, (shared.by_row, shared.by_group)):
                summary.kinds[places[at_odds | (changes & (summary.kinds[places] & STORE != 0))]] |= CHANGE
            # A narrower store may be two atomics, between which the element holds neither value.
            if self.width(shared.memref) >= WORD_WIDTH:
                shared.own_stores = np.where(self.active, elements, -1)
        return self._access(shared, elements, self.active, STORE)

    def barrier(self) -> None:
        """It orders the invocations of one workgroup. Nothing orders workgroups."""
        waiting = self.active.reshape(-1, self._size)
        self.undefined(np.repeat(~waiting.all(axis=1), self._size), "is not reached by its whole workgroup")
        self.demanded(self.doubted(np.zeros(self.trials, object)))
        for shared in self._shared:
            if shared.by_row:
                self._settle(shared.by_row)
                shared.by_row.forget(self.active[shared.by_row.actors])
                shared.own_stores = None

    def position(self, axis: int) -> tuple[Any, Any, int, int]:
        workgroup, groups = self._launch.workgroup, self._launch.groups
        place = np.unravel_index(self._rows % self._each, (*groups[::-1], *workgroup[::-1]))
        return place[5 - axis], place[2 - axis], workgroup[axis], groups[axis]

    def _settle(self, summary: AccessSummary) -> None:
        self._racing |= self._in_trials(summary.conflicts())
        self._storing_alike |= self._in_trials(summary.shared_stores())

    def _access(self, shared: _Shared, elements: Array, where: Array, kind: int) -> None:
        rows = np.flatnonzero(where)
        for summary, actors in ((shared.by_row, rows), (shared.by_group, rows // self._size)):
            if summary:
                summary.note(elements[rows], actors, self._atomic or kind)

    def update(self, op: Operation, meaning: Callable[..., Array], *operands: Any, commutes: bool) -> Array:
        if commutes and op.result not in self._used and isinstance(operands[1], _Shared):
            self._atomic = COMMUTING << entry_of(op).variants.index(entry_of(op).variant(op))
            old = self._pooled(op, meaning, *operands)
        else:
            # If rows meet they race, and what they leave is never looked at.
            self._atomic = READ | STORE
            old = meaning(self, op, *operands)
        self._atomic = 0
        return old

    def _pooled(
        self, op: Operation, meaning: Callable[..., Array], value: Array, memory: Any, *indices: Array
    ) -> Array:
        """Rows that meet at an element pool their operands, pair by pair, and then one of them updates it."""
        old, outer = self.read(memory, indices), self.active
        elements = memory.elements(self.subscript(memory, indices)[1:])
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


def _differ(a: Array, b: Array) -> Array:
    """For each row, whether it holds another value or bound."""
    if a.dtype == object:
        unlike = a != b
    else:
        unlike = (a["value"].view(np.int64) != b["value"].view(np.int64)) | (a["error"] != b["error"])
    return np.asarray(unlike.any(axis=tuple(range(1, a.ndim))))
