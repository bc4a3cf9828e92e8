"""The machine that gives ops their meaning, for all of a kernel's input vectors at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from spvcheck.ir.builtin import FloatType, MemRefType, Type
from spvcheck.ir.kernel import ARGUMENT, INPUT, OUTPUT, Op, Region, Value, extents, scalar_of
from spvcheck.semantics.inputs import Inputs, width_of
from spvcheck.semantics.ops import ALL_OPS, reals
from spvcheck.semantics.ops.casts import from_bits
from spvcheck.semantics.ops.reals import Array

MOST_TURNS = 200
"""Of all loops together. Trials that need more are dropped: some drivers cut long loops short silently."""


@dataclass(frozen=True)
class Expectation:
    inputs: Inputs
    values: dict[Value, Array]
    """Every value, memrefs as they are at the end. In a region: from the last time that it ran."""
    defined: Array
    """The trials without undefined behaviour or poison."""
    promised: Array
    """The defined trials whose floats stay within what Vulkan promises."""
    races: bool = False
    """Whether some trials do not count as defined only because invocations race in them."""


class Interpreter:
    def __init__(
        self, inputs: Inputs, index_width: int, copies: int = 1, most_turns: int = MOST_TURNS
    ) -> None:
        self.inputs, self.index_width = inputs, index_width
        self.trials = max(map(len, inputs.values()), default=1) * copies
        self.values: dict[Value, Array] = {}
        self.active: Array = np.ones(self.trials, bool)
        self.is_undefined: Array = np.zeros(self.trials, bool)
        self.is_unpromised: Array = np.zeros(self.trials, bool)
        self._written: dict[int, tuple[Array, Array]] = {}
        self.spoiled: dict[int, list[Array]] = {}
        """By the `id` of an outermost op: the trials or lanes that it made undefined or unpromised."""
        self.turns_left = most_turns
        self._outermost: Op | None = None

    @property
    def promised(self) -> Array:
        return ~self.is_undefined & ~self.is_unpromised

    def width(self, type_: Type) -> int:
        return width_of(scalar_of(type_), self.index_width)

    def undefined(self, where: Array | bool) -> None:
        self.is_undefined |= self._trials_with(where)

    def unpromised(self, where: Array | bool) -> None:
        self.is_unpromised |= self._trials_with(where)

    def _trials_with(self, where: Array | bool) -> Array:
        lanes = np.asarray(where, bool)
        trials: Array = self.active & (
            lanes.any(axis=tuple(range(1, lanes.ndim))) if lanes.ndim > 1 else lanes
        )
        if trials.any():
            self.spoiled.setdefault(id(self._outermost), []).append(
                lanes if lanes.ndim > 1 and self.active.all() else trials
            )
        return trials

    def iterate(self, wanted: Array) -> Array:
        self.turns_left -= 1
        if self.turns_left < 0:
            self.undefined(wanted)
        going: Array = wanted & self.active & ~self.is_undefined
        return going

    def allocate(self, type_: Type) -> Array:
        shape = (self.trials, *extents(type_))
        memory = np.zeros(shape, reals.REAL if isinstance(scalar_of(type_), FloatType) else object)
        self._written[id(memory)] = (memory, np.zeros(shape, bool))
        return memory

    def written(self, memory: Array) -> Array:
        return self._written.setdefault(id(memory), (memory, np.ones(memory.shape, bool)))[1]

    def run(self, region: Region, arguments: Sequence[Array], where: Array | bool = True) -> list[Array]:
        outer, self.active = self.active, self.active & where
        self.values.update(zip(region.arguments, arguments, strict=True))
        enclosing = self._outermost
        for op in region.ops:
            self._outermost = enclosing or op
            for value, array in zip(op.results, self.evaluate(op), strict=True):
                scalar = scalar_of(value.type)
                if isinstance(scalar, FloatType) and not isinstance(value.type, MemRefType):
                    self.unpromised(reals.format_of(scalar).unpromised(array))
                self.values[value] = array
        self.active, self._outermost = outer, enclosing
        return [self.values[value] for value in region.yields]

    def evaluate(self, op: Op) -> Sequence[Array]:
        if op.name == OUTPUT:
            return ()
        if op.name in (INPUT, ARGUMENT):
            return [from_bits(scalar_of(op.result.type), self.inputs[op.result.id].copy())]
        meaning = ALL_OPS[op.name].meaning
        assert meaning is not None
        results = meaning(self, op, *(self.values[operand] for operand in op.operands))
        return results if isinstance(results, list | tuple) else [cast(Array, results)]
