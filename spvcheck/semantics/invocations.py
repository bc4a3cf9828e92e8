"""Interpreting every invocation of a launch, and finding the trials in which they race.

The invocations go in lockstep, as further rows beside the trials. Where none races with another, every
schedule gives the same result, and so this one does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.kernel import (
    ARGUMENT,
    INPUT,
    OUTPUT,
    KernelCase,
    Op,
    Region,
    scalar_of,
    used_values,
)
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.machine import Expectation, Interpreter
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.casts import from_bits
from spvcheck.semantics.ops.launch import AXES, BARRIER, IDS
from spvcheck.semantics.ops.memory import ALLOCATORS, WORKGROUP, subscript
from spvcheck.semantics.ops.reals import Array

MOST_INVOCATIONS = 4096
MOST_ROWS = 16384
FEWEST_TRIALS = 8

_WRITE, _READ = 0, 1
_COMMUTING = ("addi", "muli", "andi", "ori", "xori", "maxs", "maxu", "mins", "minu")
"""Atomics that leave the same in any order. As kinds of access they are numbered from 2."""


def interpret_launch(case: KernelCase, inputs: Inputs) -> Expectation:
    each = case.launch.invocations
    trials = max(FEWEST_TRIALS, MOST_ROWS // each)
    crowd = Crowd(case, {number: bits[:trials] for number, bits in inputs.items()})
    crowd.run(Region((), case.ops, ()), ())
    undefined, unpromised = (
        rows.reshape(-1, each).any(axis=1) for rows in (crowd.is_undefined, crowd.is_unpromised)
    )
    racing = crowd.races() & ~undefined
    values = {
        value: array.cells if isinstance(array, _Shared) else array[each - 1 :: each]
        for value, array in crowd.values.items()
    }
    defined = ~undefined & ~racing
    return Expectation(crowd.inputs, values, defined, defined & ~unpromised, bool(racing.any()))


@dataclass
class _Shared:
    """Memory that several rows see. To the ops it looks like an array with a row for each."""

    crowd: "Crowd"
    cells: Array
    owners: Array
    """For each row of the crowd, its row of the cells."""
    rank: int
    written: "_Shared | None" = None
    accesses: list[Array] = field(default_factory=list)
    """Each has columns of an element, a row of the crowd, its epoch and the kind of access."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.owners), *self.cells.shape[1:])

    def elements(self, indices: Sequence[Array]) -> Array:
        return np.asarray(np.ravel_multi_index((self.owners, *indices), self.cells.shape[: 1 + self.rank]))

    def __getitem__(self, where: tuple[Array, ...]) -> Array:
        if self.written:
            crowd, rows = self.crowd, np.flatnonzero(self.crowd.active)
            kinds = np.full(len(rows), crowd.access)
            self.accesses.append(np.stack([self.elements(where[1:])[rows], rows, crowd.epochs[rows], kinds]))
        return np.asarray(self.cells[(self.owners, *where[1:])])

    def __setitem__(self, where: tuple[Array, ...], values: Array) -> None:
        """Not noted as an access: a store reads first, to keep what inactive rows hold."""
        active = self.crowd.active
        self.cells[tuple(index[active] for index in (self.owners, *where[1:]))] = values[active]


class Crowd(Interpreter):
    def __init__(self, case: KernelCase, inputs: Inputs) -> None:
        self._launch, self._each = case.launch, case.launch.invocations
        self._size = int(np.prod(case.launch.workgroup))
        super().__init__(inputs, case.options.index_width, copies=self._each)
        self.epochs = np.zeros(self.trials, np.intp)
        self.access = _READ
        self._rows = np.arange(self.trials)
        self._shared: list[_Shared] = []
        self._used = used_values(case.ops)
        self._hands_back = any(op.name == OUTPUT for op in case.ops)

    def written(self, memory: Array) -> Array:
        shared: Any = memory
        return cast(Array, shared.written) if isinstance(shared, _Shared) else super().written(memory)

    def races(self) -> Array:
        """The trials with two accesses to an element that nothing orders, and whose order matters."""
        # All invocations would store an output in the one place.
        racing = np.full(self.trials // self._each, self._hands_back)
        for shared in self._shared:
            if shared.accesses:
                elements, rows, epochs, kinds = np.concatenate(shared.accesses, axis=1)
                groups = rows % self._each // self._size
                # A barrier orders the invocations of one workgroup. Nothing orders workgroups.
                between_barriers = (elements * self._each + groups) * (epochs.max(initial=0) + 1) + epochs
                for places, actors in ((elements, groups), (between_barriers, rows)):
                    racing[rows[_conflicts(places, actors, kinds)] // self._each] = True
        return racing

    def evaluate(self, op: Op) -> Sequence[Array]:
        if op.name in IDS:
            return [self._id(op.name, AXES.index(op.attributes[0])).astype(object)]
        if op.name == BARRIER:
            waiting = self.active.reshape(-1, self._size)
            self.undefined(np.repeat(~waiting.all(axis=1), self._size))
            self.epochs = self.epochs + self.active
            return ()
        if op.name in (INPUT, ARGUMENT):
            given = from_bits(scalar_of(op.result.type), self.inputs[op.result.id].copy())
            if op.name == INPUT:
                return [np.repeat(given, self._each, axis=0)]
            return [self._share(op, given, self._each, filled=True)]
        if op.name == ALLOCATORS[WORKGROUP]:
            return [self._share(op, self.allocate(op.result.type)[:: self._size], self._size, filled=False)]
        if op.name == "memref.atomic_rmw":
            return self._atomic(op)
        self.access = _WRITE if op.name.endswith(".store") else _READ
        return super().evaluate(op)

    def _id(self, name: str, axis: int) -> Array:
        workgroup, groups = self._launch.workgroup, self._launch.groups
        place = np.unravel_index(self._rows % self._each, (*groups[::-1], *workgroup[::-1]))
        block, thread = place[2 - axis], place[5 - axis]
        ids = (thread, block, block * workgroup[axis] + thread, workgroup[axis], groups[axis])
        return np.broadcast_to(ids[IDS.index(name)], self.trials)

    def _share(self, op: Op, cells: Array, among: int, *, filled: bool) -> Array:
        assert isinstance(op.result.type, MemRefType)
        owners, rank = self._rows // among, len(op.result.type.shape or ())
        written = _Shared(self, np.full(cells.shape, filled), owners, rank)
        self._shared.append(_Shared(self, cells, owners, rank, written))
        return cast(Array, self._shared[-1])

    def _atomic(self, op: Op) -> Sequence[Array]:
        """Rows that meet at an element pool their operands, pair by pair, and then one of them updates it."""
        value, memory, *indices = (cast(Any, self.values[operand]) for operand in op.operands)
        self.access = _WRITE
        if op.attributes[0] not in _COMMUTING or op.result in self._used or not isinstance(memory, _Shared):
            # If they meet they race, and what they leave is never looked at.
            return super().evaluate(op)
        self.access = 2 + _COMMUTING.index(op.attributes[0])
        where, update = subscript(self, cast(Array, memory), indices), OPS[op.name].meaning
        assert update
        old, elements, pooled, outer = memory[where], memory.elements(where[1:]), value.copy(), self.active
        rows = np.flatnonzero(outer)
        rows = rows[np.argsort(elements[rows], kind="stable")]
        while (
            odd := (np.arange(len(rows)) - np.searchsorted(elements[rows], elements[rows])) % 2 == 1
        ).any():
            takers, operands = rows[np.flatnonzero(odd) - 1], pooled.copy()
            operands[takers] = pooled[rows[odd]]
            self.active, rows = np.isin(self._rows, takers), rows[~odd]
            update(self, op, operands, pooled)
        self.active = np.isin(self._rows, rows)
        update(self, op, pooled, memory, *indices)
        self.active = outer
        return [old]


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
