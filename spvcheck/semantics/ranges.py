"""Inputs from ranges, for kernels that most numbers do not suit: each argument gets a range of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from spvcheck.ir.builtin import FloatType, MemRefType, ScalarType
from spvcheck.ir.kernel import KernelCase, extents, scalar_of, width_of
from spvcheck.ir.program import Value
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.ops import entry_of, reals
from spvcheck.semantics.ops.attributes import ELEMENTS
from spvcheck.semantics.ops.definition import wrap
from spvcheck.semantics.ops.reals import Array

STEPS = 256
"""Floats lie on a grid of this many steps. That tells neighbours apart, and keeps many sums exact."""


@dataclass(frozen=True)
class Range:
    floats: tuple[float, float]
    integers: tuple[int, int | None]
    """The upper end is left out. None stands for a dimension of one of the kernel's memrefs."""
    constants: float = 0.0
    """The share of scalars that are one of the kernel's constants instead, or next to one."""
    ascending: bool = False


RANGES = (
    Range((-1, 1), (0, None)),
    Range((0.25, 4.25), (1, 8)),
    Range((-4, 4), (-128, 128), constants=0.5),
    Range((-(2**-9), 2**-9), (0, 2)),
    Range((-16, 16), (-(2**15), 2**15)),
    Range((-4, 4), (0, 32)),
    Range((2**-4, 1 + 2**-4), (0, 4)),
    Range((-(2**-4), 2**-4), (0, 256)),
    Range((-1, 1), (0, None), constants=0.9),
    Range((-256, 256), (-1024, 1024)),
    Range((1, 65), (1, 2**12)),
    Range((-2, 2), (0, None), ascending=True),
    Range((-4.25, -0.25), (-8, 8)),
    Range((2**-12, 2**-8 + 2**-12), (0, 16)),
    Range((-(2**-14), 2**-14), (-(2**24), 2**24)),
    Range((-(2**14), 2**14), (-(2**62), 2**62)),
)
"""From those that suit the most kernels."""


class RangeSampler:
    def __init__(self, case: KernelCase) -> None:
        self._case = case
        self.chance = np.random.RandomState([case.seed or 0, len(RANGES)])
        shapes = (extents(type_) for type_ in case.types if isinstance(type_, MemRefType))
        self._sizes = sorted({size for shape in shapes for size in shape if size > 1}) or [4]
        self._constants: dict[ScalarType, list[int]] = {}
        for op in case.operations:
            if entry_of(op).kind == "constant":
                self._constants.setdefault(scalar_of(op.result.type), []).extend(ELEMENTS.of(op)[:16])

    def draw(self, choices: Array) -> Inputs:
        """`choices` has a row for each trial, with the place in `RANGES` of each argument's range."""
        inputs = {}
        for value, places in zip(self._case.arguments, choices.T, strict=True):
            size = prod(extents(value.type))
            rows = np.empty((len(places), size), object)
            for place, count in sorted(Counter(places.tolist()).items()):
                rows[places == place] = self._scalars(value, RANGES[place], (count, size))
            inputs[value.id] = rows.reshape(len(rows), *extents(value.type))
        return inputs

    def _scalars(self, value: Value, range_: Range, shape: tuple[int, ...]) -> Array:
        scalar = scalar_of(value.type)
        width = width_of(scalar, self._case.options.index_width)
        if declared := dict(self._case.ranges).get(value.id):
            picks = self.chance.randint(1 << 62, size=shape).astype(object)
            return wrap(declared[0] + picks % (declared[1] - declared[0] + 1), width)
        if isinstance(scalar, FloatType):
            low, high = range_.floats
            numbers = low + (high - low) / STEPS * self.chance.randint(STEPS, size=shape)
        else:
            start, end = range_.integers
            numbers = self.chance.randint(
                start, end or self.chance.choice(self._sizes, (shape[0], 1)), size=shape
            )
        numbers = np.sort(numbers) if range_.ascending else numbers
        if isinstance(scalar, FloatType):
            return self._mixed(reals.format_of(scalar).to_bits(numbers), [scalar], range_, width)
        # An integer is often widened or narrowed before it meets a constant.
        types = [one for one in self._constants if not isinstance(one, FloatType)]
        return self._mixed(wrap(numbers, width), types, range_, width)

    def _mixed(self, bits: Array, types: Sequence[ScalarType], range_: Range, width: int) -> Array:
        constants = range_.constants and [number for one in types for number in self._constants.get(one, ())]
        if not constants:
            return bits
        near = np.array([number + step for number in constants for step in (0, 0, -1, 1)], object)
        picked = wrap(near[self.chance.randint(len(near), size=bits.shape)], width)
        return np.where(self.chance.random_sample(bits.shape) < range_.constants, picked, bits)
