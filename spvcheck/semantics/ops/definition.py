"""What an op's entry holds, and two parties that it talks to: the generator and the interpreter."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from spvcheck.ir.builtin import FloatType, IndexType, IntegerType, MemRefType, ScalarType, Type, VectorType
from spvcheck.ir.kernel import Op, Region, Value, scalar_of
from spvcheck.semantics.ops.reals import Array, Format, format_of
from spvcheck.semantics.ops.symbolic import Symbolic

T = TypeVar("T")

Access = Literal["read", "write", "update"]


class Builder(Protocol):
    """Makes every choice for an op under construction. A first option is the simplest."""

    wild: bool
    """Whether to try all that the verifier allows, and not just what SPIR-V can express."""

    def pick(self, options: Sequence[T]) -> T: ...

    def offers(self, feature: str) -> bool:
        """Whether an op, or one of `FEATURES`, may be used."""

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

    def place(self, memref: MemRefType, access: Access, lanes: int = 1) -> tuple[Value, ...]:
        """A memref and indices into it, with room for `lanes` elements in the last dimension."""

    def region(
        self, arguments: Sequence[Type], finish: Callable[..., Sequence[Value]], *, isolated: bool = False
    ) -> Region:
        """Some ops, then those that `finish` adds as it turns the arguments into the yielded values."""

    def emit(
        self,
        name: str,
        operands: Sequence[Value],
        results: Sequence[Type],
        attributes: Sequence[Any] = (),
        regions: Sequence[Region] = (),
    ) -> tuple[Value, ...]: ...


class Machine(Protocol):
    """Runs many trials at once: an array's first axis is the trial.

    Integers are Python's own, unsigned, in arrays of objects. Floats are `reals.REAL`.
    """

    trials: int
    active: Array
    """The trials that control has brought to the current op."""

    def width(self, type_: Type) -> int: ...

    def undefined(self, where: Array | bool) -> None:
        """Discard the trials in which this op is undefined, or gives poison, in any lane."""

    def unpromised(self, where: Array | bool) -> None:
        """Discard the trials for which Vulkan does not promise the source's result."""

    def iterate(self, wanted: Array) -> Array:
        """The trials that take one more turn of a loop: those not yet discarded, within a limit on turns."""

    def allocate(self, type_: Type) -> Array: ...

    def written(self, memory: Array) -> Array:
        """Which of a memref's scalars hold a value."""

    def run(self, region: Region, arguments: Sequence[Array], where: Array | bool = True) -> list[Array]: ...


Meaning = Callable[..., Array | Sequence[Array]]
"""From the machine, the op and its operands to its result or results."""

FEATURES = (
    "overflow flags", "truncation flags", "fastmath flags", "rounding modes", "dynamic positions",
    "poison lanes", "integer loops", "unsigned loops", "atomic xor", "rank-0 casts", "rank-0 vectors",
)  # fmt: skip
"""Forms of ops that older releases cannot parse."""


@dataclass(frozen=True)
class OpDef:
    name: str
    build: Callable[[Builder, "OpDef"], object]
    """Its typing, as a way to build any well-typed instance."""
    spell: Callable[[Op], str]
    """Its text after the name, as MLIR 22 reads it. `{0}` and `{1}` stand for its regions."""
    meaning: Meaning | None
    """None if it is only compiled."""
    variants: tuple[str, ...] = ()
    """The values of its first attribute, the plainest first."""
    fits: Callable[[Op], bool] = lambda op: True
    """Whether an instance is still well-typed after one scalar type was replaced by another of its kind."""
    lanewise: bool = False
    """Whether it means the same for each lane of a vector, of any shape, as for a scalar."""
    effects: bool = False
    """Whether it may change memory."""
    rare: bool = False
    """Whether it is left to wild kernels, because no release gets it to run."""
    why_not_run: str = ""
    """For an op without a meaning: the reason that the coverage table gives."""
    symbolic: Symbolic | None = None
    """Its meaning for the prover. Without one, no kernel that has the op is proved."""


def moving(
    name: str, build: Callable[[Builder, OpDef], object], spell: Callable[[Op], str], meaning: Meaning
) -> OpDef:
    """An op that only moves scalars about, so that its meaning serves the prover as it is."""
    return OpDef(name, build, spell, meaning, symbolic=meaning)


@dataclass(frozen=True)
class Bits:
    """Integers of one width, read as unsigned (`u`) or signed (`s`)."""

    u: Array
    width: int

    @property
    def s(self) -> Array:
        signed: Array = self.u - (self.u >> (self.width - 1) << self.width)
        return signed


def bits(machine: Machine, value: Value, array: Array) -> Bits:
    return Bits(array, machine.width(value.type))


def wrap(numbers: Array, width: int) -> Array:
    """Mathematical integers or truth values as bits of that width."""
    if numbers.dtype != object:
        numbers = numbers.astype(np.int64).astype(object)
    return numbers & ((1 << width) - 1)


def float_format(value: Value) -> Format:
    element = scalar_of(value.type)
    assert isinstance(element, FloatType)
    return format_of(element)


def like(type_: Type, element: ScalarType) -> Type:
    """A scalar or vector type with another element."""
    return VectorType(type_.shape, element, type_.scalable) if isinstance(type_, VectorType) else element


def fixed_vector(b: Builder, *, flat: bool = False) -> VectorType:
    """A vector type without scalable dimensions."""
    vector = b.vector(b.scalar(), flat=flat)
    return VectorType(vector.shape, vector.element)


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def types_of(values: Iterable[Value]) -> str:
    return listed(value.type for value in values)


def spell_uniform(op: Op) -> str:
    """`%a, %b : T`, where T is the type of the operands."""
    return f"{listed(op.operands)} : {op.operands[-1].type}"


def spell_cast(op: Op) -> str:
    return f"{op.operands[0]} : {op.operands[0].type} to {op.result.type}"


def spell_comparison(op: Op) -> str:
    return f"{op.attributes[0]}, {spell_uniform(op)}"
