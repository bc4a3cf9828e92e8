"""The machine that gives ops their meaning, for all of a kernel's input vectors at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spvcheck.ir.builtin import FloatType, MemRefType, Type
from spvcheck.ir.kernel import KernelCase, extents, scalar_of
from spvcheck.ir.program import Operation, Value
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.ops import ENTRIES, reals
from spvcheck.semantics.ops.casts import from_bits
from spvcheck.semantics.ops.definition import wrap
from spvcheck.semantics.ops.integers import choose
from spvcheck.semantics.ops.interfaces import Machine
from spvcheck.semantics.ops.reals import Array

MOST_ITERATIONS = 200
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


class Interpreter(Machine):
    false, true = False, True

    def __init__(
        self, case: KernelCase, inputs: Inputs, copies: int = 1, most_iterations: int = MOST_ITERATIONS
    ) -> None:
        super().__init__(case)
        self.inputs = inputs
        self.trials = max(map(len, inputs.values()), default=1) * copies
        self.active: Array = np.ones(self.trials, bool)
        self.is_undefined: Array = np.zeros(self.trials, bool)
        self.is_unpromised: Array = np.zeros(self.trials, bool)
        self.spoiled: dict[int, list[Array]] = {}
        """By the `id` of an argument or an outermost op: the trials or lanes that it spoiled."""
        self.iterations_left = most_iterations
        self._outermost: Operation | Value | None = None
        self._depth = 0

    @property
    def promised(self) -> Array:
        return ~self.is_undefined & ~self.is_unpromised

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
        self.iterations_left -= 1
        if self.iterations_left < 0:
            self.undefined(wanted)
        going: Array = wanted & self.active & ~self.is_undefined
        return going

    def constant(self, type_: Type, bits: Sequence[int]) -> Array:
        scalars = from_bits(scalar_of(type_), wrap(np.array(bits, object), self.width(type_)))
        return np.repeat(scalars.reshape(1, *extents(type_)), self.trials, axis=0)

    def exceeds(self, index: Array, size: int) -> Array:
        return index >= size

    def subscript(self, array: Array, indices: Sequence[Array]) -> tuple[Array, ...]:
        """NumPy's, for one element in each trial. Indices out of bounds are undefined."""
        inside = []
        for index, size in zip(indices, array.shape[1:], strict=False):
            self.undefined(index >= size)
            inside.append((index % size).astype(np.intp))
        return (np.arange(self.trials), *inside)

    def read(self, array: Array, indices: Sequence[Array], written: Array | None = None) -> Array:
        where = self.subscript(array, indices)
        if written is not None:
            self.undefined(~written[where])
        return array[where]

    def write(
        self, array: Array, indices: Sequence[Array], part: Array, written: Array | None = None
    ) -> None:
        where = self.subscript(array, indices)
        array[where] = choose(self.active, part, array[where])
        if written is not None:
            written[where] = choose(self.active, np.ones(part.shape, bool), written[where])

    def execute(self) -> Self:
        """Runs the kernel."""
        with np.errstate(all="ignore"):
            for value in self.case.arguments:
                self._outermost = value
                self.define(value, self.supplied(value))
            self.run(self.case.function.regions[0], [self.values[value] for value in self.case.arguments])
        return self

    def supplied(self, argument: Value) -> Array:
        return from_bits(scalar_of(argument.type), self.inputs[argument.id].copy())

    def evaluate(self, op: Operation, operands: list[Array]) -> Array | Sequence[Array]:
        meaning = ENTRIES[op.name].meaning
        assert meaning is not None
        self._outermost = self._outermost if self._depth else op
        self._depth += 1
        results = meaning(self, op, *operands)
        self._depth -= 1
        return results

    def define(self, value: Value, array: Array) -> None:
        scalar = scalar_of(value.type)
        if isinstance(scalar, FloatType) and not isinstance(value.type, MemRefType):
            self.unpromised(reals.format_of(scalar).unpromised(array))
        self.values[value] = array
