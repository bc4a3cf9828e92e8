"""Choosing the number of workgroups for a kernel whose file states none.

The kernel is interpreted on grids of several sizes. The one that is taken is the smallest that reaches the
most elements of the buffers, with no access out of bounds.
"""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from math import prod

import numpy as np

from spvcheck.families.files.units import Extent, Unit
from spvcheck.ir.builtin import I1, FloatType, IndexType, IntegerType, lane_of
from spvcheck.ir.kernel import KernelCase, Launch, by_value, extents, is_memref, scalar_of, width_of
from spvcheck.ir.program import Operation, Value, used_in, walk
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.invocations import MOST_INVOCATIONS, LaunchInterpreter
from spvcheck.semantics.matrix_buffers import is_matrix
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.launch import axis_of, bounds, depends_on_grid, depends_on_workgroup
from spvcheck.semantics.ops.reals import Array

FEWEST_GROUPS = 2
"""Along each axis on which a kernel asks where it is, unless so many are undefined."""
LARGEST_WORKGROUP = 256
MOST_SIZES = 4
"""How many of the buffers' sizes are tried as the value of the integer arguments."""


def choices(unit: Unit, case: KernelCase) -> list[Extent]:
    """The grids to try, the best first."""
    if unit.groups:
        return [unit.groups]
    axes = sorted({axis_of(op) for op in case.operations if depends_on_grid(op)})
    small = _along((1, 1, 1), axes, FEWEST_GROUPS)
    covering = _covering(unit, case, axes) if axes and not obstacle(case) else small
    x, y, z = map(max, covering, small)
    grids = dict.fromkeys([(x, y, z), covering if prod(covering) > 1 else small, small, (1, 1, 1)])
    return [grid for grid in grids if grid == (1, 1, 1) or _within_promises(unit, grid)]


def workgroup(unit: Unit, case: KernelCase) -> Extent:
    """If the host chooses the size: along each axis, the least with which a workgroup reaches the most."""
    ids = [op for op in case.operations if depends_on_workgroup(op)]
    if (
        not (unit.takes_any_workgroup and ids)
        or obstacle(case)
        or any(op.get("upper_bound") for op in walk(unit.op))
    ):
        return unit.workgroup
    inputs = _plain_inputs(case)
    sizes = {size for value in case.arguments if is_memref(value) for size in extents(value.type)}
    # Where workgroups can share the buffers out, they are left something to share.
    sizes = {2, 4} if any(map(depends_on_grid, case.operations)) else {2, 4, *sizes}

    def reach(size: Extent) -> int:
        return int(_Footprint(replace(case, launch=Launch(size)), inputs).counts().max())

    chosen = unit.workgroup
    for axis in sorted(set(map(axis_of, ids))):
        wider = (_along(chosen, [axis], size) for size in sorted(sizes))
        chosen = max([chosen, *(one for one in wider if prod(one) <= LARGEST_WORKGROUP)], key=reach)
    return unit.workgroup if interpret(replace(case, launch=Launch(chosen))).races else chosen


def with_lengths(case: KernelCase) -> KernelCase:
    """Under a guard like `id < n`, the first input gets the value of n that reaches the most elements."""
    if case.pinned or case.launch.invocations == 1 or not _integers(case) or obstacle(case):
        return case
    inputs = _plain_inputs(case)
    best = int(np.argmax(_Footprint(case, inputs).counts()))
    pinned = {value.id: [inputs[value.id][best]] for value in _integers(case)}
    return replace(case, pinned=by_value(pinned)) if best else case


def _covering(unit: Unit, case: KernelCase, axes: Sequence[int]) -> Extent:
    inputs = _plain_inputs(case)

    @cache
    def reach(grid: Extent) -> int:
        if not _within_promises(unit, grid):
            return 0
        return int(_Footprint(replace(case, launch=Launch(unit.workgroup, grid)), inputs).counts().max())

    def widened(grid: Extent, axis: int) -> Extent:
        """Up to the size from which one more workgroup reaches no more."""
        most = MOST_INVOCATIONS // Launch(unit.workgroup, grid).invocations
        sized = partial(_along, grid, [axis])

        def is_enough(count: int) -> bool:
            return count >= most or reach(sized(count + 1)) <= reach(sized(count))

        # Doubling first keeps the launches small.
        high = next(1 << power for power in range(most + 1) if is_enough(1 << power))
        if high > 1 and not is_enough(high - 1):
            return sized(high)
        return sized(bisect_left(range(high), True, lo=high // 2 + 1, key=is_enough))

    # In `y * width + x`, x alone could sweep the whole buffer. So the axis with the least room goes first.
    grid = (1, 1, 1)
    for axis in sorted(axes, key=lambda axis: widened((1, 1, 1), axis)[axis]):
        grid = widened(grid, axis)
    return grid


def _along(grid: Extent, axes: Sequence[int], count: int) -> Extent:
    x, y, z = (count if axis in axes else size for axis, size in enumerate(grid))
    return x, y, z


def _within_promises(unit: Unit, grid: Extent) -> bool:
    """Whether each id stays below its `upper_bound`."""
    return all(
        bounds(op, Launch(unit.workgroup, grid))[1] < int(bound.split()[0])
        for op in walk(unit.op)
        if depends_on_grid(op) and (bound := op.get("upper_bound"))
    )


def _integers(case: KernelCase) -> list[Value]:
    return [value for value in case.arguments if isinstance(value.type, IntegerType | IndexType)]


def _plain_inputs(case: KernelCase) -> Inputs:
    """The user's own, or else zeros. An integer may be a length or a stride, so it is also each size."""
    shapes = [extents(value.type) for value in case.arguments if is_memref(value)]
    sizes = sorted({size for shape in shapes for size in (*shape, prod(shape))}, reverse=True)[:MOST_SIZES]
    integers, pinned = _integers(case), dict(case.pinned)
    numbers = [0, 1, *sizes] if integers and not pinned else [0]
    inputs = {}
    for value in case.arguments:
        bits = np.zeros((len(numbers), prod(extents(value.type))), object)
        if value.id in pinned:
            bits[:] = pinned[value.id]
        elif value in integers:
            width = width_of(scalar_of(value.type), case.options.index_width)
            bits[:, 0] = [bool(one) if value.type == I1 else one % (1 << width) for one in numbers]
        inputs[value.id] = bits.reshape(len(numbers), *extents(value.type))
    return inputs


def _only_computes_floats(op: Operation, local: Collection[Value]) -> bool:
    """Then it has next to no bearing on which elements of the buffers are accessed."""

    def is_float(value: Value) -> bool:
        element = lane_of(getattr(value.type, "element", value.type))
        return isinstance(element, FloatType) and not is_matrix(value)

    memrefs = [value for value in used_in(op) if is_memref(value)]
    return (
        bool(op.operands)
        and all(is_float(value) and not is_memref(value) for value in op.results)
        and all(is_float(value) and value in local for value in memrefs)
    )


class _OutOfBoundsError(Exception):
    """In every trial."""


class _Footprint(LaunchInterpreter):
    """Notes which elements of the buffers a launch accesses. Only an index past a buffer is undefined."""

    def __init__(self, case: KernelCase, inputs: Inputs) -> None:
        super().__init__(case, inputs)
        self._trial = np.arange(self.trials) // case.launch.invocations
        self._inside = np.ones(self._trial[-1] + 1, bool)
        self._touched = {
            value: np.zeros((len(self._inside), *extents(value.type)), bool)
            for value in case.arguments
            if is_memref(value)
        }
        local = {op.result for op in case.operations if entry_of(op).kind == "allocation"}
        self._skipped = {id(op) for op in case.operations if _only_computes_floats(op, local)}
        self._zeros = cache(lambda type_: self.constant(type_, [0] * prod(extents(type_))))

    def counts(self) -> Array:
        """For each trial, how many elements it accesses; 0 if it leaves a buffer."""
        with suppress(_OutOfBoundsError):
            self.execute()
        counts = sum(one.reshape(len(one), -1).sum(axis=1) for one in self._touched.values())
        return np.asarray(counts * self._inside)

    def evaluate(self, op: Operation, operands: list[Array]) -> Array | Sequence[Array]:
        if id(op) not in self._skipped:
            return super().evaluate(op, operands)
        return [self._zeros(value.type) for value in op.results]

    def define(self, value: Value, array: Array) -> None:
        self.values[value] = array

    def barrier(self) -> None:
        pass

    def undefined(self, where: Array | bool, how: str = "") -> None:
        pass

    def subscript(self, array: Array, indices: Sequence[Array]) -> tuple[Array, ...]:
        where = super().subscript(array, indices)
        for value, touched in self._touched.items():
            if self.values[value] is array:
                for index, size in zip(indices, touched.shape[1:], strict=False):
                    self._inside[self._trial[self.active & (index >= size)]] = False
                touched[tuple(index[self.active] for index in (self._trial, *where[1:]))] = True
        if not self._inside.any():
            raise _OutOfBoundsError
        self.is_undefined = ~self._inside[self._trial]
        return where
