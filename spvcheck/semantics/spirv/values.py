"""The values that SPIR-V ids stand for, and the undefined behaviour and values of a run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from spvcheck.ir.builtin import FloatType, IntegerType, Type, VectorType, lane_of
from spvcheck.ir.spirv_dialect import ArrayType, MatrixType, StructType, members_of
from spvcheck.semantics.symbolic.ieee754 import Converted, Encoding, encoding_of
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError, ite, opaque, variable

MOST_SCALARS = 1 << 14
TO_NEAREST_EVEN = 0

Value = Any
"""A term for a scalar, a tuple of values for a composite, or a `storage.Pointer`."""


def members(type_: Type) -> Sequence[Type]:
    too_long = isinstance(type_, ArrayType) and type_.length > MOST_SCALARS
    if too_long or not isinstance(type_, VectorType | ArrayType | MatrixType | StructType):
        raise UnmodelledError(f"values of {type_} are not modelled")
    return members_of(type_)


def length_of(type_: Type) -> int:
    return type_.length if isinstance(type_, ArrayType) else len(members(type_))


def build(type_: Type, scalar: Callable[[int], Term]) -> Value:
    """A value whose scalars are made, in order, from their widths."""
    if isinstance(type_, IntegerType | FloatType):
        return scalar(type_.width)
    return tuple(build(member, scalar) for member in members(type_))


def size_of(type_: Type) -> int:
    """In scalars."""
    if isinstance(type_, IntegerType | FloatType):
        return 1
    if isinstance(type_, ArrayType):
        return type_.length * size_of(type_.element)
    return sum(map(size_of, members(type_)))


def scalars(value: Value) -> Iterator[Term]:
    if isinstance(value, Term):
        yield value
    elif isinstance(value, tuple):
        for member in value:
            yield from scalars(member)
    else:
        raise UnmodelledError("pointers as data are not modelled")


def select(condition: Term, yes: Value, no: Value) -> Value:
    if yes is no or condition is TRUE or condition is FALSE:
        return no if condition is FALSE else yes
    if isinstance(yes, Term):
        return ite(condition, yes, no)
    if isinstance(yes, tuple):
        return tuple(select(condition, a, b) for a, b in zip(yes, no, strict=True))
    return yes.merged(condition, no)


@dataclass
class Hazards:
    """Undefined behaviour invalidates the run. An undefined value is arbitrary, and harmless if unused."""

    behaviour: dict[str, Term] = field(default_factory=dict)
    """For each kind, when it happens."""
    values: dict[Term, str] = field(default_factory=dict)
    """The variables that stand for undefined values, and why each is one."""

    def unknown(self, why: str, width: int) -> Term:
        # One query may hold those of two runs, and z3 tells variables apart by their names alone.
        bits = variable(f"undefined {len(self.values)} of {width} bits", width)
        self.values[bits] = why
        return bits

    def arbitrary(self, why: str, width: int, usual: Term | None = None) -> Term:
        """An undefined result. `usual` is what the instruction's formula gives all the same."""
        return self.unknown(why, width)

    def loaded(self, value: Value) -> Value:
        """What a load gives from memory that may hold `unknown` scalars."""
        return value

    def forbid(self, why: str, when: Term, *, computes: bool = False) -> None:
        """`computes`: the instruction touches no memory, and has a usual result all the same."""
        if when is not FALSE:
            self.behaviour[why] = self.behaviour.get(why, FALSE) | when


class Arithmetic:
    """Float arithmetic as uninterpreted functions, under the names of the source ops that mean the same."""

    def apply(self, encoding: Encoding, function: str, *operands: Term) -> Term:
        return encoding.apply(function, *operands)

    def inspected(self, encoding: Encoding, x: Term) -> Term:
        """A float as a comparison or a test of its class sees it."""
        return x

    def convert(
        self, encoding: Encoding, nearest: Converted, mode: int | None, x: Term, source: Encoding | bool
    ) -> Term:
        """In a rounding mode, if any. For an integer `x`, `source` says whether it is signed."""
        if mode in (None, TO_NEAREST_EVEN):
            return nearest.value
        name = f"conversion of {source} to {encoding.name} in mode {mode}"
        return ite(nearest.exact, nearest.value, opaque(name, encoding.width, x))


@dataclass(slots=True)
class Site:
    """One execution of an instruction that only computes."""

    name: str
    type: Type
    operand_type: Type
    """Of its first operand."""
    decorations: dict[str, Sequence[int]]
    vulkan: bool
    reached: Term
    hazards: Hazards
    arithmetic: Arithmetic

    @property
    def width(self) -> int:
        scalar = lane_of(self.type)
        if not isinstance(scalar, IntegerType | FloatType):
            raise UnmodelledError(f"{self.name} giving {self.type} is not modelled")
        return scalar.width

    @property
    def encoding(self) -> Encoding:
        return encoding_of(lane_of(self.type.column if isinstance(self.type, MatrixType) else self.type))

    @property
    def operand_encoding(self) -> Encoding:
        return encoding_of(lane_of(self.operand_type))

    def apply(self, function: str, *operands: Term) -> Term:
        return self.arithmetic.apply(self.encoding, function, *operands)

    def inspected(self, x: Term) -> Term:
        return self.arithmetic.inspected(self.operand_encoding, x)

    def undefined_behaviour(self, when: Term, why: str) -> None:
        self.hazards.forbid(f"{self.name} {why}", self.reached & when, computes=True)

    def undefined_value(self, when: Term, why: str, otherwise: Term) -> Term:
        if when is FALSE:
            return otherwise
        return ite(when, self.hazards.arbitrary(f"{self.name} {why}", otherwise.width, otherwise), otherwise)


Meaning = Callable[..., Value]
"""From the site and the operands to the result."""


def lanewise(meaning: Callable[..., Term]) -> Meaning:
    """For scalars and vectors alike. A scalar operand among vectors serves every lane."""

    def run(site: Site, *operands: Value) -> Value:
        if not isinstance(operands[0], tuple):
            return meaning(site, *operands)
        lanes = [one if isinstance(one, tuple) else (one,) * len(operands[0]) for one in operands]
        return tuple(meaning(site, *lane) for lane in zip(*lanes, strict=True))

    return run


def plain(function: Callable[..., Term]) -> Meaning:
    """A lanewise instruction that is always defined."""
    return lanewise(lambda site, *operands: function(*operands))


def arithmetic(function: str) -> Meaning:
    """Float arithmetic, under the name of the source op that means the same."""
    return lanewise(lambda site, *operands: site.apply(function, *operands))
