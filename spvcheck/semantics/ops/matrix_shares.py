"""How a subgroup holds a cooperative matrix, and moves it to and from memory.

The invocations of a subgroup hold a matrix together: each has an equal run of its elements in row-major
order. MLIR and SPIR-V leave that choice to the device, and it shows only in the thread-local ops.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from spvcheck.ir.builtin import (
    MemRefType,
    MmaMatrixType,
    StridedLayout,
    Type,
)
from spvcheck.ir.kernel import extents, shape_of
from spvcheck.ir.program import Operation, types_of
from spvcheck.semantics.ops.interfaces import Machine
from spvcheck.semantics.ops.reals import Array

ALIGNMENT = 16
"""Vulkan wants each row in memory to start at a multiple of this many bytes, or of its own size."""


class Tile(NamedTuple):
    """In a memref, a matrix's rows, or if `transposed` its columns, are `stride` elements apart."""

    stride: int
    transposed: bool = False


def share(elements: int, invocations: int) -> Array:
    """For each invocation of a subgroup, the numbers of the elements that it holds."""
    each = -(-elements // invocations)
    return np.arange(invocations * each).reshape(invocations, each) % elements


class Subgroups:
    """The rows of the machine, as the subgroups that execute an op."""

    def __init__(self, m: Machine, *uniform: Array) -> None:
        """The op is undefined unless whole subgroups execute it, and agree on these operands."""
        self.size = m.case.target.subgroup_size
        if m.case.launch.workgroup[0] % self.size:
            m.undefined(True, f"needs whole subgroups of {self.size} invocations along x")
            self.size = 1
        self.lane = np.arange(m.trials) % self.size
        self.first = np.arange(m.trials) - self.lane
        self.mirror = self.first + self.size - 1 - self.lane
        """For each row, the one that is as far from the other end of its subgroup."""
        idle = np.repeat(~m.active.reshape(-1, self.size).all(axis=1), self.size)
        m.undefined(idle, "is not reached by its whole subgroup")
        for operand in uniform:
            numbers = operand["value"] if operand.dtype.names else operand
            differs = (numbers != numbers[self.first]) & (numbers == numbers)
            m.undefined(differs, "has an operand that differs within a subgroup")

    def own(self, elements: int) -> Array:
        """For each row, the numbers of the elements that it holds."""
        return np.asarray(share(elements, self.size)[self.lane])

    def fetch(self, held: Array, numbers: Array) -> Array:
        """For each row, the elements with these numbers, from whichever rows of its subgroup hold them."""
        return np.asarray(held.reshape(-1)[self.first[:, None] * held.shape[1] + numbers])


@lru_cache(maxsize=64)
def _positions(memref: MemRefType) -> Array:
    """Where each element lies in memory, in elements."""
    shape = shape_of(memref)
    if not isinstance(memref.layout, StridedLayout):
        return np.arange(prod(shape)).reshape(shape)
    return np.asarray(np.tensordot(np.array(memref.layout.strides), np.indices(shape), 1))


class TileAccess:
    """A load or a store. The memref's elements that it covers are shared out from the last lane to the first.

    Any invocation may access any of them. In this order, one that does so by its id is seen to race.
    """

    def __init__(
        self, m: Machine, op: Operation, matrix: MmaMatrixType, tile: Tile, indices: Sequence[Array]
    ) -> None:
        self.subgroups, self.matrix, self.tile = Subgroups(m, *indices), matrix, tile
        (memref,) = (type_ for type_ in types_of(op.operands) if isinstance(type_, MemRefType))
        lanes, positions = prod(extents(memref.element)), _positions(memref)
        lines, length = self.matrix.shape[:: -1 if self.tile.transposed else 1]
        start = m.read(np.broadcast_to(positions, (m.trials, *positions.shape)), indices)

        size = self.matrix.element.width // 8
        offset = memref.layout.offset or 0 if isinstance(memref.layout, StridedLayout) else 0
        misaligned = np.gcd(start + offset, self.tile.stride) * lanes * size % min(ALIGNMENT, length * size)
        m.undefined(misaligned != 0, "has a row that is not aligned as Vulkan demands")
        m.undefined(not op.results and self.tile.stride * lanes < length, "has rows that overlap")

        self._count = lines * length // lanes
        self._own = self.subgroups.own(self._count)[self.subgroups.mirror]
        line, column = np.divmod(self._own, length // lanes)
        wanted, order = start[:, None] + line * self.tile.stride + column, np.argsort(positions, axis=None)
        found = order[np.searchsorted(positions.ravel()[order], wanted) % len(order)]
        self._machine, self._indices = m, np.indices(positions.shape).reshape(positions.ndim, -1)[:, found]
        # The machine reports an index past the end.
        outside = np.any(
            [index >= size for index, size in zip(indices, positions.shape, strict=True)], axis=0
        )
        self._indices[0][outside[:, None] | (positions.ravel()[found] != wanted)] = len(positions)

    def places(self) -> Iterator[list[Array]]:
        """The indices of each row's first element, of its second, and so on. Rows without one sit out."""
        outer, each = self._machine.active, self._indices[0].shape[1]
        for step in range(each):
            self._machine.active = outer & (
                self.subgroups.lane[self.subgroups.mirror] * each + step < self._count
            )
            yield [index[:, step] for index in self._indices]
        self._machine.active = outer

    def loaded(self, elements: Sequence[Array]) -> Array:
        rows, columns = self.matrix.shape
        numbers = self.subgroups.own(rows * columns)
        if self.tile.transposed:
            numbers = numbers % columns * rows + numbers // columns
        held = np.stack(elements, axis=1)[self.subgroups.mirror]
        return self.subgroups.fetch(held.reshape(len(held), -1), numbers)

    def stored(self, matrix: Array, element: Type) -> Array:
        """For each of `places`, the element of each row."""
        (rows, columns), lanes = self.matrix.shape, prod(extents(element))
        numbers = self._own[:, :, None] * lanes + np.arange(lanes)
        if self.tile.transposed:
            numbers = numbers % rows * columns + numbers // rows
        scalars = self.subgroups.fetch(matrix, numbers.reshape(len(numbers), -1))
        return scalars.reshape(len(numbers), -1, *extents(element)).swapaxes(0, 1)
