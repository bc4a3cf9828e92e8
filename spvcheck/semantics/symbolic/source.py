"""What a kernel must compute, for all inputs at once."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from spvcheck.ir.builtin import INDEX, Type
from spvcheck.ir.kernel import ARGUMENT, INPUT, OUTPUT, KernelCase, Op, Region, Value, extents, scalar_of
from spvcheck.semantics.inputs import width_of
from spvcheck.semantics.ops import ALL_OPS
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.symbolic.ieee754 import ENCODINGS
from spvcheck.semantics.symbolic.terms import (
    FALSE,
    TRUE,
    Term,
    UnmodelledError,
    all_of,
    any_of,
    constant,
    variable,
)

MOST_TURNS = 8
"""Of each run of a loop, counting only turns that depend on the inputs."""
MOST_STEPS = 4000
WITHIN_RANGES = "inputs within their declared ranges"


class Source:
    """A kernel after its run. It is the `Prover` that the ops talk to."""

    trials = 1

    def __init__(self, case: KernelCase) -> None:
        self.active = TRUE
        self.values: dict[Value, Array] = {}
        """Memrefs as they are at the end."""
        self.inputs: dict[int, list[Term]] = {}
        """For each value that the host supplies, its scalars."""
        self.limits: dict[str, None] = {}
        """In words, how the premise narrows the inputs for which the source is defined."""
        self._index_width, self._steps = case.options.index_width, 0
        self._free: dict[int, tuple[int, list[Term]]] = {}
        self._premises: dict[Term, None] = {}
        self._written: dict[int, tuple[Array, Array]] = {}
        self.run(Region((), case.ops, ()), ())

    @property
    def premise(self) -> Term:
        """The inputs that a proof speaks of."""
        return all_of(self._premises)

    def assignment(self, id: int, bits: Sequence[int]) -> dict[Term, int]:
        """The values of the variables that give an input these scalars."""
        low, free = self._free[id]
        return {one: (number - low) % (1 << one.width) for one, number in zip(free, bits, strict=True)}

    def width(self, type_: Type) -> int:
        return width_of(scalar_of(type_), self._index_width)

    def undefined(self, when: Term) -> None:
        self._premises[~(self.active & when)] = None

    def poison(self, when: Term) -> None:
        self.unpromised(when, "no poison in any value")

    def unpromised(self, when: Term, limit: str = "floats that are zero or normal") -> None:
        if when is not FALSE:
            self.limits[limit] = None
            self.undefined(when)

    def turns(self) -> Callable[[Term], Term]:
        uncertain = {TRUE}

        def grant(wanted: Term) -> Term:
            uncertain.add(wanted)
            if len(uncertain) <= MOST_TURNS + 1:
                return wanted
            self.unpromised(wanted, f"up to {MOST_TURNS} turns of each loop")
            return FALSE

        return grant

    def allocate(self, type_: Type) -> Array:
        memory = np.full((1, *extents(type_)), constant(0, self.width(type_)), object)
        self._written[id(memory)] = (memory, np.full(memory.shape, FALSE, object))
        return memory

    def written(self, memory: Array) -> Array:
        return self._written.setdefault(id(memory), (memory, np.full(memory.shape, TRUE, object)))[1]

    def run(self, region: Region, arguments: Sequence[Array], when: Term = TRUE) -> list[Array]:
        outer, self.active = self.active, self.active & when
        self._spend(1 + len(region.ops))
        self.values.update(zip(region.arguments, arguments, strict=True))
        for op in region.ops:
            for value, array in zip(op.results, self._evaluate(op), strict=True):
                if encoding := ENCODINGS.get(str(scalar_of(value.type))):
                    for term in array.flat:
                        self.unpromised(~encoding.is_ordinary(term))
                self.values[value] = array
        self.active = outer
        return [self.values[value] for value in region.yields]

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise UnmodelledError(f"the source takes more than {MOST_STEPS} steps")

    def _evaluate(self, op: Op) -> Sequence[Array]:
        if op.name == OUTPUT:
            return ()
        if op.name in (INPUT, ARGUMENT):
            return [self._supplied(op)]
        symbolic = ALL_OPS[op.name].symbolic
        if symbolic is None:
            raise UnmodelledError(f"{op.name} has no symbolic meaning")
        operands = [self.values[operand] for operand in op.operands]
        if any(one.type == INDEX and self.values[one][0].known is None for one in op.operands):
            # An index that is not known stands for every element.
            self._spend(max(array.size for array in operands) // 16)
        results = symbolic(self, op, *operands)
        return [results] if isinstance(results, np.ndarray) else results

    def _supplied(self, op: Op) -> Array:
        value, width = op.result, self.width(op.result.type)
        low, high = op.attributes or (0, (1 << width) - 1)
        span = min(high - low, (1 << width) - 1)
        # As few bits as its range needs keep the arithmetic on an index small.
        free = [
            variable(f"input {value.id}.{at}", span.bit_length() or 1)
            for at in range(prod(extents(value.type)))
        ]
        terms = [one.zext(width) + low for one in free]
        self.inputs[value.id] = terms
        self._free[value.id] = low, free
        if span < (1 << width) - 1:
            self.limits[WITHIN_RANGES] = None
            self.undefined(any_of(constant(span, one.width).ult(one) for one in free))
        if None in (getattr(value.type, "shape", None) or ()):
            self.limits["dynamic dimensions of the size that is run"] = None
        return np.array(terms, object).reshape(1, *extents(value.type))
