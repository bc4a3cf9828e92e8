"""The entry of a SPIR-V op that computes: a finite list of typings, and what makes an instance defined.

A typing is listed if both SPIR-V's specification and the dialect allow it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from spvcheck.ir.builtin import F16, F32, F64, I1, FloatType, IntegerType, ScalarType, Type, VectorType
from spvcheck.ir.printer import dictionary
from spvcheck.ir.program import Attributes, Operation, listed, types_of
from spvcheck.ir.spirv_dialect import (
    CooperativeMatrixType,
    ImageType,
    MatrixType,
    StructMember,
    StructType,
    walk,
)
from spvcheck.semantics.ops.definition import OpDef

Flavour = Literal["any", "shader", "kernel", "Vulkan", "not Vulkan"]
"""The modules in which a thing is valid. The last two speak of the memory model."""


def suits(flavour: Flavour, memory_model: str) -> bool:
    if flavour in ("shader", "kernel"):
        return (flavour == "kernel") == (memory_model == "OpenCL")
    return flavour == "any" or (flavour == "Vulkan") == (memory_model == "Vulkan")


@dataclass(frozen=True)
class OpSignature:
    operands: tuple[Type, ...]
    result: Type | None
    attributes: Attributes = ()
    """Those that go with these types."""
    flavour: Flavour = "any"
    """Beside what its types imply."""

    @property
    def types(self) -> tuple[Type, ...]:
        return (*self.operands, self.result) if self.result else self.operands

    @cached_property
    def flavours(self) -> frozenset[Flavour]:
        parts = {part for type in self.types for part in walk(type)}
        return frozenset({self.flavour, *map(_flavour_of, parts)})


def _flavour_of(type: Type) -> Flavour:
    match type:
        case IntegerType(signedness="s") | MatrixType() | ImageType():
            return "shader"
        case CooperativeMatrixType():
            return "Vulkan"
        case VectorType((8 | 16,)):
            return "kernel"
    return "any"


def typed(*types: Type | None, flavour: Flavour = "any", **attributes: str) -> OpSignature:
    """The operands' types, then the result's or None."""
    return OpSignature(tuple(filter(None, types[:-1])), types[-1], tuple(attributes.items()), flavour)


@dataclass(frozen=True)
class AttributeValue:
    text: str | None
    """None leaves the attribute out."""
    flavour: Flavour = "any"
    runs: bool = True
    """Whether an instance with it is as defined as one without."""
    accepts: Callable[[OpSignature], bool] = lambda signature: True


ABSENT = AttributeValue(None)


def enumerants(kind: str, names: str, flavour: Flavour = "any", runs: bool = True) -> list[AttributeValue]:
    return [AttributeValue(f"#spirv.{kind}<{name}>", flavour, runs) for name in names.split()]


@dataclass(frozen=True)
class Domain:
    """The numbers that each lane of an operand may hold. Integers are read as signed."""

    low: float | None = None
    high: float | None = None
    excluded: tuple[float, ...] = ()
    among: tuple[int, ...] = ()
    """If any, the operand is valid only as a constant, which is one of these."""

    def __contains__(self, number: float) -> bool:
        if self.among:
            return number in self.among
        above, below = self.low is None or number >= self.low, self.high is None or number <= self.high
        return above and below and number not in self.excluded


Domains = Callable[[OpSignature, bool], Sequence[Sequence[Domain | None]]]
"""Given a typing and whether it is in a kernel: rows of domains, one for each of the first operands.
An instance is defined if its operands are within any one row."""


def within(*row: Domain | None) -> Domains:
    return lambda signature, kernel: [row]


@dataclass(frozen=True, eq=False)
class SpirvOp(OpDef):
    typing: Callable[[], Iterable[OpSignature]] = tuple
    choices: Mapping[str, Sequence[AttributeValue]] = field(default_factory=dict)
    """The values of each attribute and decoration, plainest first."""
    domains: Domains = field(default=within())
    flavour: Flavour = "any"
    runs_in: Flavour = "any"
    """The modules in which it is run, where devices take it in fewer than those in which it is valid."""
    exact: bool = True
    """Whether the specifications fix every bit of the result."""
    collective: bool = False
    """Whether all invocations must reach it together."""
    inverse: str = ""
    """The op that undoes it."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    @cached_property
    def signatures(self) -> tuple[OpSignature, ...]:
        return tuple(dict.fromkeys(self.typing()))

    @cached_property
    def _by_types(self) -> dict[tuple[Type, ...], list[OpSignature]]:
        index: dict[tuple[Type, ...], list[OpSignature]] = {}
        for signature in self.signatures:
            index.setdefault(signature.types, []).append(signature)
        return index

    def is_for(self, signature: OpSignature, memory_model: str) -> bool:
        return all(suits(flavour, memory_model) for flavour in (self.flavour, *signature.flavours))

    def values(self, name: str, signature: OpSignature, memory_model: str) -> list[AttributeValue]:
        fitting = (one for one in self.choices[name] if one.accepts(signature))
        return [one for one in fitting if suits(one.flavour, memory_model)]

    def fits(self, op: Operation, memory_model: str) -> bool:
        """Whether an instance has one of the typings, and attributes that are valid with it."""
        return any(
            self.is_for(one, memory_model)
            and all(op.get(name) == text for name, text in one.attributes)
            and all(
                op.get(name) in (value.text for value in self.values(name, one, memory_model))
                for name in self.choices
            )
            for one in self._by_types.get(tuple(types_of((*op.operands, *op.results))), ())
        )


def generic(op: Operation) -> str:
    """`OpDef.spell` for an op that is printed in generic form."""
    raise NotImplementedError


def with_one_type(op: Operation) -> str:
    """The custom form of an op whose first operand's type gives the others."""
    others = (*op.properties, *op.attributes)
    return f"{listed(op.operands)}{f' {dictionary(others)}' if others else ''} : {op.operands[0].type}"


def entries(
    group: str,
    names: str,
    typing: Callable[[], Iterable[OpSignature]],
    spell: Callable[[Operation], str] = generic,
    **more: Any,
) -> Iterator[SpirvOp]:
    """A name may be followed by a slash and that of its inverse."""
    choices = more.get("choices", {})

    def plainer(op: Operation) -> Iterator[Operation]:
        plainest = ((name, values[0].text) for name, values in choices.items())
        return (op.set(name, text) for name, text in plainest if op.get(name) != text)

    for word in names.split():
        name, _, inverse = word.partition("/")
        undone_by = inverse and f"spirv.{inverse}"
        yield SpirvOp(
            f"spirv.{name}", spell, typing=typing, group=group, inverse=undone_by, plainer=plainer, **more
        )


VENDORS = "it is one vendor's extension"
"""A reason not to run an op."""
WIDTHS = (32, 8, 16, 64)
SIGNLESS = tuple(IntegerType(width) for width in WIDTHS)
UNSIGNED = (*SIGNLESS, *(IntegerType(width, "u") for width in WIDTHS))
"""Those whose Signedness is 0 in a binary."""
INTEGERS = (*UNSIGNED, *(IntegerType(width, "s") for width in WIDTHS))
FLOATS: tuple[FloatType, ...] = (F32, F16, F64)
SCALARS: tuple[ScalarType, ...] = (*INTEGERS, *FLOATS, I1)
VECTOR_LANES = (2, 3, 4, 8, 16)
LANES = (1, *VECTOR_LANES)


def of_lanes(scalar: ScalarType, lanes: int) -> Type:
    return scalar if lanes == 1 else VectorType((lanes,), scalar)


def shaped(scalars: Iterable[ScalarType], lanes: Sequence[int] = LANES) -> list[Type]:
    return [of_lanes(scalar, count) for scalar in scalars for count in lanes]


def vectors(scalars: Iterable[ScalarType], lanes: Sequence[int] = VECTOR_LANES) -> list[VectorType]:
    return [VectorType((count,), scalar) for scalar in scalars for count in lanes]


def pair(first: Type, second: Type) -> StructType:
    return StructType((StructMember(first), StructMember(second)))


def uniform(arity: int, *scalars: ScalarType) -> Callable[[], list[OpSignature]]:
    """The typing of an op whose operands and result have one type, a scalar or a vector."""
    return lambda: [typed(*[type] * (arity + 1)) for type in shaped(scalars)]


def predicate(arity: int, *scalars: ScalarType) -> Callable[[], list[OpSignature]]:
    """Likewise, with a boolean for each lane as the result."""
    return lambda: [
        typed(*[of_lanes(scalar, lanes)] * arity, of_lanes(I1, lanes))
        for scalar in scalars
        for lanes in LANES
    ]


def cooperative(*scalars: ScalarType, use: str = "MatrixAcc") -> list[CooperativeMatrixType]:
    return [CooperativeMatrixType(8, 8, scalar, "Subgroup", use) for scalar in scalars]


def width_of(type: Type) -> int:
    """Of its scalars."""
    return next(part.width for part in walk(type) if isinstance(part, IntegerType | FloatType))
