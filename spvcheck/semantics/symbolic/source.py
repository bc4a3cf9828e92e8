"""What a kernel must compute, for all inputs at once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from spvcheck.ir.builtin import I1, INDEX, Type
from spvcheck.ir.kernel import KernelCase, extents, scalar_of
from spvcheck.ir.program import Operation, Region, Value
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.fastmath import flags_of
from spvcheck.semantics.ops.interfaces import Prover, either, held, poison_of, term_of, with_poison
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.symbolic.bitvectors import is_oversized
from spvcheck.semantics.symbolic.ieee754 import ENCODINGS
from spvcheck.semantics.symbolic.terms import (
    FALSE,
    TRUE,
    Term,
    UnmodelledError,
    all_of,
    any_of,
    constant,
    ite,
    variable,
)

MOST_ITERATIONS = 8
"""Of each run of a loop, counting only iterations that depend on the inputs."""
MOST_STEPS = 4000
ORDINARY = "floats that are zero or normal"
WITHIN_RANGES = "inputs within their declared ranges"


class Source(Prover):
    """A kernel after its run."""

    trials, false, true = 1, FALSE, TRUE

    def __init__(self, case: KernelCase) -> None:
        super().__init__(case)
        self.active = TRUE
        self.inputs: dict[int, list[Term]] = {}
        """For each value that the host supplies, its scalars."""
        self.limits: dict[str, None] = {}
        """In words, how the premise narrows the inputs for which the source is defined."""
        self.conditions: dict[tuple[int, bool], Term] = {}
        """By the id of a boolean value and a truth value: when an op computes that."""
        self.defined = TRUE
        """The inputs without undefined behaviour, up to the bounds on loops."""
        self._steps = 0
        self._has_poison = False
        self._operand_poison: list[Term] = []
        self._result_poison = FALSE
        self._free: dict[int, tuple[int, list[Term]]] = {}
        self._premises: dict[Term, None] = {}
        ranges = dict(case.ranges)
        for value in case.arguments:
            self.define(value, self._supplied(value, ranges.get(value.id)))
        self.run(case.function.regions[0], [self.values[value] for value in case.arguments])
        visible = {value: self.values[value] for value in (*case.arguments, *case.results)}
        self.poisoned = {value: _each(poison_of, array) for value, array in visible.items()}
        """For each scalar of the arguments and the results: when it ends as poison, and may hold anything."""
        self.values.update((value, _each(term_of, array)) for value, array in visible.items())

    @property
    def premise(self) -> Term:
        """The inputs that a proof covers."""
        return all_of(self._premises)

    def assignment(self, id: int, bits: Sequence[int]) -> dict[Term, int]:
        """The values of the variables that give an input these scalars."""
        low, free = self._free[id]
        return {one: (number - low) % (1 << one.width) for one, number in zip(free, bits, strict=True)}

    def undefined(self, when: Term) -> None:
        self._premises[~(self.active & when)] = None
        self.defined &= ~(self.active & when)

    def poison(self, when: Term) -> None:
        self._result_poison |= when
        self._has_poison |= when is not FALSE

    def poisoned_lane(self, lane: Array) -> Array:
        self._has_poison = True
        return np.asarray(_each(partial(with_poison, when=TRUE), lane))

    def computed(self, meaning: Callable[..., Any], *operands: Any) -> Any:
        outer = self._operand_poison, self._result_poison
        parts = [self._split(operand) for operand in operands]
        self._operand_poison = [when for _, when in parts]
        self._result_poison = any_of(self._operand_poison)
        results = meaning(*(plain for plain, _ in parts))
        if self._result_poison is not FALSE:
            results = _each(partial(with_poison, when=self._result_poison), results)
        self._operand_poison, self._result_poison = outer
        return results

    def demanded(self, array: Array) -> Array:
        plain, when = self._split(array)
        self.undefined(when)
        return np.asarray(plain)

    def demand_operand(self, place: int, where: Term) -> None:
        self.undefined(self._operand_poison[place] & where)

    def _split(self, scalars: Any) -> tuple[Any, Term]:
        """A scalar or an array as bare terms, and when any of it is poison."""
        if not self._has_poison:
            return scalars, FALSE
        return _each(term_of, scalars), any_of(map(poison_of, np.ravel(scalars)))

    def unpromised(self, when: Term, limit: str = ORDINARY) -> None:
        if when is not FALSE:
            self.limits[limit] = None
            self._premises[~(self.active & when)] = None

    def iterations(self) -> Callable[[Term], Term]:
        uncertain = {TRUE}

        def grant(wanted: Term) -> Term:
            uncertain.add(wanted)
            if len(uncertain) <= MOST_ITERATIONS + 1:
                return wanted
            self.unpromised(wanted, f"up to {MOST_ITERATIONS} iterations of each loop")
            return FALSE

        return grant

    def constant(self, type_: Type, bits: Sequence[int]) -> Array:
        return np.array([constant(one, self.width(type_)) for one in bits], object).reshape(
            1, *extents(type_)
        )

    def lane_index(self, index: Array, size: int) -> Array:
        self.poison(outside := is_oversized(index[0], size))
        return held(ite(outside, constant(0, index[0].width), index[0]))

    def read(self, array: Array, indices: Sequence[Array], written: Array | None = None) -> Array:
        if written is not None:
            self.undefined(~all_of(self.read(written, indices).flat))
        part = None
        for where, when in self._places(array, indices):
            part = array[where].copy() if part is None else either(when, array[where], part)
        first: tuple[slice | int, ...] = (slice(None), *[0] * len(indices))
        return array[first].copy() if part is None else part

    def write(
        self, array: Array, indices: Sequence[Array], part: Array, written: Array | None = None
    ) -> None:
        for where, when in self._places(array, indices):
            array[where] = either(when if written is None else self.active & when, part, array[where])
            if written is not None:
                written[where] = either(self.active & when, np.full(part.shape, TRUE), written[where])

    def _places(
        self, array: Array, indices: Sequence[Array]
    ) -> Iterator[tuple[tuple[slice | int, ...], Term]]:
        axes = []
        for (index,), size in zip(indices, array.shape[1:], strict=False):
            self.undefined(is_oversized(index, size))
            reach = range(min(size, 1 << index.width))
            choices = (
                (at, index.eq(at)) for at in (reach if index.known is None else reach[index.known :][:1])
            )
            axes.append([(at, when) for at, when in choices if when is not FALSE])
        for steps in product(*axes):
            yield (slice(None), *(at for at, _ in steps)), all_of(when for _, when in steps)

    def define(self, value: Value, array: Array) -> None:
        if encoding := ENCODINGS.get(str(scalar_of(value.type))):
            for term in map(term_of, array.flat):
                if self.case.special_values:
                    self.unpromised(encoding.is_denormal(term), "no denormals")
                elif value in self.case.arguments:
                    self.unpromised(~encoding.is_ordinary(term))
                else:  # An infinity may come from a constant.
                    self.unpromised(~(encoding.is_ordinary(term) | encoding.is_infinite(term)))
        elif value.type == I1 and value not in self.case.arguments:
            for truth, holds in ((True, term_of(array[0])), (False, ~term_of(array[0]))):
                earlier = self.conditions.get((value.id, truth), FALSE)
                self.conditions[value.id, truth] = earlier | (self.active & holds & ~poison_of(array[0]))
        self.values[value] = array

    def run(self, region: Region, arguments: Sequence[Array], where: Term | None = None) -> list[Array]:
        self._spend(sum(len(block.ops) for block in region))
        return super().run(region, arguments, where)

    def evaluate(self, op: Operation, operands: list[Array]) -> Array | Sequence[Array]:
        entry = ENTRIES[op.name]
        if entry.symbolic is None:
            raise UnmodelledError(f"{op.name} has no symbolic meaning")
        if any(one.type == INDEX and term_of(self.values[one][0]).known is None for one in op.operands):
            # An index that is not known stands for every element.
            self._spend(max(array.size for array in operands) // 16)
        if not flags_of(op).isdisjoint(("nnan", "ninf")):
            self._keep_finite(op, operands)
        results: Array | Sequence[Array]
        if entry.lanewise:
            results = entry.symbolic(self, op, *operands)
        elif entry.computes or entry.converts:
            results = self.computed(partial(entry.symbolic, self, op), *operands)
        else:
            indices, pairs = entry.indices(op), zip(op.operands, operands, strict=True)
            operands = [self.demanded(array) if value in indices else array for value, array in pairs]
            results = self.computed(partial(entry.symbolic, self, op, *operands))
        return results

    def _keep_finite(self, op: Operation, operands: Sequence[Array]) -> None:
        for value, array in zip(op.operands, operands, strict=True):
            if encoding := ENCODINGS.get(str(scalar_of(value.type))):
                self.unpromised(any_of(~encoding.is_finite(term_of(one)) for one in array.flat))

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise UnmodelledError(f"the source takes more than {MOST_STEPS} steps")

    def _supplied(self, value: Value, bounds: tuple[int, ...] | None) -> Array:
        width = self.width(value.type)
        low, high = bounds or (0, (1 << width) - 1)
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


def _each(change: Callable[[Any], Any], scalars: Any) -> Any:
    """For a scalar, an array, or several results."""
    if isinstance(scalars, list | tuple):
        return tuple(_each(change, one) for one in scalars)
    return np.frompyfunc(change, 1, 1)(scalars) if isinstance(scalars, np.ndarray) else change(scalars)
