"""What an op's entry talks to: the generator, the interpreter and the prover."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from spvcheck.ir.builtin import FloatType, IndexType, IntegerType, MemRefType, ScalarType, Type, VectorType
from spvcheck.ir.kernel import KernelCase, extents, scalar_of, width_of
from spvcheck.ir.program import Block, Operation, Region, Value
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.symbolic.ieee754 import Encoding, encoding_of
from spvcheck.semantics.symbolic.terms import FALSE, Term, ite

T = TypeVar("T")

Access = Literal["read", "write", "update"]


class Builder(Protocol):
    """Makes every choice for an op under construction. A first option is the simplest."""

    unrestricted: bool
    """Whether to try all that the verifier allows, and not just what SPIR-V can express."""

    def pick(self, options: Sequence[T]) -> T: ...

    def offers(self, feature: str) -> bool:
        """Whether an op, or a `Form` of one, may be used."""

    def integer(self, *, index: bool = True) -> IntegerType | IndexType: ...

    def floating(self) -> FloatType: ...

    def scalar(self) -> ScalarType: ...

    def vector(self, element: ScalarType, *, flat: bool = False) -> VectorType:
        """A vector type; if `flat`, of rank 1."""

    def shaped(self, element: ScalarType) -> Type:
        """The scalar, or a vector of it."""

    def memref(self, element: Type | None = None, *, access: Access = "update") -> MemRefType: ...

    def value(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        """An operand; an integer one may be confined to a closed range."""

    def constant(self, type_: Type, number: int | None = None) -> Value: ...

    def argument(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        """A new value from the host, which callees do not see."""

    def place(self, memref: MemRefType, access: Access, lanes: int = 1) -> tuple[Value, ...]:
        """A memref and indices into it, with room for `lanes` elements in the last dimension."""

    def region(self, arguments: Sequence[Type], finish: Callable[..., Sequence[Value]], end: str) -> Region:
        """Some ops, then those that `finish` adds as it turns the arguments into the operands of `end`."""

    def function(self, arguments: Sequence[Type], finish: Callable[..., Sequence[Value]]) -> str:
        """Likewise the body of a new function. Returns its name."""

    def emit(
        self,
        name: str,
        operands: Sequence[Value],
        results: Sequence[Type],
        attribute: Any = None,
        regions: Sequence[Region] = (),
    ) -> tuple[Value, ...]: ...


class Evaluator(ABC):
    """What the interpreter and the prover share, so that an op which only moves data has one meaning.

    An array's first axis is the trial. A condition is a mask of trials, or a term.
    """

    trials: int
    active: Any
    """The condition under which control comes to the current op."""
    false: Any
    true: Any

    def __init__(self, case: KernelCase) -> None:
        self.case = case
        self.values: dict[Value, Array] = {}
        """Memrefs as they are at the end. In a region: from the last time that it ran."""
        self._written: dict[int, tuple[Array, Array]] = {}

    def width(self, type_: Type) -> int:
        return width_of(scalar_of(type_), self.case.options.index_width)

    def allocate(self, type_: Type) -> Array:
        memory = self.constant(type_, [0] * prod(extents(type_)))
        self._written[id(memory)] = (memory, np.full(memory.shape, self.false))
        return memory

    def written(self, memory: Array) -> Array:
        """The condition under which each of a memref's scalars holds a value."""
        return self._written.setdefault(id(memory), (memory, np.full(memory.shape, self.true)))[1]

    def view(self, memory: Array, part: Callable[[Array], Array]) -> Array:
        """A memref that shares its scalars with another. `part` must give a NumPy view."""
        view = part(memory)
        self._written[id(view)] = (view, part(self.written(memory)))
        return view

    def run(self, region: Region, arguments: Sequence[Array], where: Any = None) -> list[Array]:
        block = region[0] if region else Block()
        outer, self.active = self.active, self.active if where is None else self.active & where
        self.values.update(zip(block.arguments, arguments, strict=True))
        for op in block.body:
            results = self.evaluate(op, [self.values[operand] for operand in op.operands])
            for value, array in zip(
                op.results, results if isinstance(results, list | tuple) else [results], strict=True
            ):
                self.define(value, array)
        self.active = outer
        return [self.values[value] for value in block.yields]

    def call(self, function: str, arguments: Sequence[Array]) -> list[Array]:
        return self.run(self.case.callees[function].regions[0], arguments)

    def position(self, axis: int) -> tuple[Any, Any, int, int]:
        """Along an axis: the id in the workgroup, the workgroup's id, its size and how many there are."""
        return 0, 0, 1, 1

    def barrier(self) -> None:  # noqa: B027 (a default, not a duty)
        """One invocation has none to wait for."""

    def update(self, op: Operation, meaning: Callable[..., Array], *operands: Array, commutes: bool) -> Array:
        """Does an atomic. `commutes`: several of them leave the same in any order."""
        return meaning(self, op, *operands)

    @abstractmethod
    def evaluate(self, op: Operation, operands: list[Array]) -> Any:
        """The op's result, or a list or tuple of them."""

    @abstractmethod
    def define(self, value: Value, array: Array) -> None: ...

    @abstractmethod
    def constant(self, type_: Type, bits: Sequence[int]) -> Array:
        """A new array with these scalars in every trial."""

    @abstractmethod
    def undefined(self, condition: Any) -> None:
        """Leaves out the inputs for which this op is undefined."""

    @abstractmethod
    def poison(self, condition: Any) -> None:
        """Makes these lanes of the op's results poison."""

    @abstractmethod
    def poisoned_lane(self, lane: Array) -> Array:
        """The same lane of a vector, as poison."""

    @abstractmethod
    def computed(self, meaning: Callable[..., Any], *operands: Any) -> Any:
        """Gives a meaning plain operands. Its results are poison, or not promised, where an operand is."""

    @abstractmethod
    def demanded(self, array: Array) -> Array:
        """An index or a condition, plain. Leaves out the inputs for which it is poison or not promised."""

    @abstractmethod
    def demand_operand(self, place: int, where: Any) -> None:
        """Within `computed`, leaves those out for one of its operands, under a condition."""

    @abstractmethod
    def lane_index(self, index: Array, size: int) -> Array:
        """An index into a vector, brought within its bounds. Out of them, the op gives poison."""

    @abstractmethod
    def read(self, array: Array, indices: Sequence[Array], written: Array | None = None) -> Array:
        """The part that the indices select. It is undefined out of bounds, or where nothing was `written`."""

    @abstractmethod
    def write(
        self, array: Array, indices: Sequence[Array], part: Array, written: Array | None = None
    ) -> None:
        """Changes that part in place. Memory, which has `written`, changes only under `active`."""


class Machine(Evaluator):
    """The interpreter. Integers are Python's own, unsigned, in arrays of objects. Floats are `reals.REAL`."""

    @abstractmethod
    def undefined(self, where: Array | bool, how: str = ...) -> None:
        """`how` says what the op does in these trials, as the rest of a sentence."""

    @abstractmethod
    def unpromised(self, where: Array | bool) -> None:
        """Exempts these lanes of the op's results: Vulkan does not promise the source's value."""

    @abstractmethod
    def not_preserved(self, values: Array, where: Array) -> None:
        """Exempts these lanes of the op's results, whose operand is a NaN or an infinity that may be lost."""

    @abstractmethod
    def in_range(self, type_: FloatType, array: Array) -> Array:
        """With those floats exempt that are outside the range in which Vulkan promises anything."""

    @abstractmethod
    def doubted(self, stored: Array) -> Array:
        """Not promised in the rows in which the device may or may not come here."""

    @abstractmethod
    def branches(self, condition: Array, yes: Region, no: Region) -> tuple[Array, list[Array], list[Array]]:
        """Where the condition holds, and what each region yields.

        Where the condition is not promised, all that either region stores or yields is exempt.
        """

    @abstractmethod
    def iterate(self, wanted: Array, *, fixed: bool = False) -> Array:
        """The trials that run a loop once more: those not yet left out, within a limit on iterations.

        `fixed`: whether the loop's bounds are the same in all trials.
        """


class Prover(Evaluator):
    """Runs all inputs at once. Floats are their bits."""

    @abstractmethod
    def unpromised(self, when: Term, limit: str = ...) -> None:
        """Leaves out the inputs of which Vulkan promises nothing. `limit` says what is left."""

    @abstractmethod
    def iterations(self) -> Callable[[Term], Term]:
        """For one run of a loop: from when it wants one more iteration to when it gets it, within a bound."""


Symbolic = Callable[..., Array | Sequence[Array]]
"""From the prover, the op and its operands to its result or results."""


def lanewise(meaning: Callable[..., Term | tuple[Term, ...]]) -> Symbolic:
    """From a meaning that takes the prover, the op and one lane of each operand."""

    def run(m: Prover, op: Operation, *operands: Array) -> Array | Sequence[Array]:
        each = np.frompyfunc(partial(m.computed, partial(meaning, m, op)), len(operands), len(op.results))
        results: Array | Sequence[Array] = each(*operands)
        return results

    return run


def encoding(value: Value) -> Encoding:
    return encoding_of(scalar_of(value.type))


def held(term: Term) -> Array:
    """A scalar value."""
    return np.full(1, term, object)


@dataclass(frozen=True)
class Poisonable:
    """A scalar of the prover's that is poison for some inputs. All others are bare terms."""

    term: Term
    when: Term


def term_of(scalar: Term | Poisonable) -> Term:
    return scalar.term if isinstance(scalar, Poisonable) else scalar


def poison_of(scalar: Term | Poisonable) -> Term:
    return scalar.when if isinstance(scalar, Poisonable) else FALSE


def with_poison(scalar: Term | Poisonable, when: Term) -> Term | Poisonable:
    return scalar if when is FALSE else Poisonable(term_of(scalar), poison_of(scalar) | when)


def selected(condition: Term, yes: Term | Poisonable, no: Term | Poisonable) -> Term | Poisonable:
    """The poison of the one that is not selected does not matter."""
    return with_poison(
        ite(condition, term_of(yes), term_of(no)), ite(condition, poison_of(yes), poison_of(no))
    )


def either(condition: Term, yes: Array, no: Array) -> Array:
    return np.asarray(np.frompyfunc(partial(selected, condition), 2, 1)(yes, no))
