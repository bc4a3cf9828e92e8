"""Floats as their bits. Comparisons and conversions are exact on ordinary numbers; arithmetic is opaque."""

from dataclasses import dataclass
from typing import NamedTuple

from spvcheck.ir.builtin import FloatType, Type
from spvcheck.semantics.symbolic import bitvectors
from spvcheck.semantics.symbolic.terms import (
    FALSE,
    TRUE,
    Term,
    UnmodelledError,
    concat,
    constant,
    ite,
    opaque,
    significant,
)

_EXPONENT_BITS = 16
"""Enough for the exponent of any format, with its sign."""


class Converted(NamedTuple):
    value: Term
    fits: Term
    """Whether operand and result are in range. If not, `value` means nothing."""
    exact: Term


@dataclass(frozen=True)
class Encoding:
    name: str
    exponent: int
    fraction: int

    @property
    def width(self) -> int:
        return 1 + self.exponent + self.fraction

    @property
    def bias(self) -> int:
        return (1 << self.exponent - 1) - 1

    def _field(self, x: Term) -> Term:
        return x.bits(self.fraction, self.exponent)

    def is_finite(self, x: Term) -> Term:
        return ~self._field(x).eq(-1)

    def is_infinite(self, x: Term) -> Term:
        return ~self.is_finite(x) & x.bits(0, self.fraction).eq(0)

    def is_nan(self, x: Term) -> Term:
        return ~self.is_finite(x) & ~self.is_infinite(x)

    def is_ordinary(self, x: Term) -> Term:
        """Zero or normal: the numbers for which Vulkan defines results."""
        return is_zero(x) | (self.is_finite(x) & ~self._field(x).eq(0))

    def is_denormal(self, x: Term) -> Term:
        return self._field(x).eq(0) & ~is_zero(x)

    def same(self, a: Term, b: Term) -> Term:
        """As results: any NaN does for another, and either zero."""
        return equal(a, b) | (self.is_nan(a) & self.is_nan(b))

    def compare(self, predicate: str, a: Term, b: Term) -> Term:
        """By the name that `arith.cmpf` gives it."""
        if predicate in ("true", "false"):
            return TRUE if predicate == "true" else FALSE
        unordered = self.is_nan(a) | self.is_nan(b)
        if predicate in ("ord", "uno"):
            return unordered if predicate == "uno" else ~unordered
        holds = {
            "eq": equal(a, b), "ne": ~equal(a, b), "lt": less(a, b), "le": ~less(b, a),
            "gt": less(b, a), "ge": ~less(a, b),
        }[predicate[1:]]  # fmt: skip
        return unordered | holds if predicate[0] == "u" else ~unordered & holds

    def apply(self, function: str, *operands: Term) -> Term:
        """Arithmetic, by the name of the source op."""
        if function == "subf":
            return self.apply("addf", operands[0], negate(operands[1]))
        if function in ("addf", "mulf"):
            operands = tuple(sorted(operands, key=lambda term: term.rank))
        return opaque(f"{function} {self.name}", self.width, *operands)

    def from_integer(self, x: Term, *, signed: bool) -> Converted:
        size = bitvectors.magnitude(x) if signed else x
        size = size.zext(significant(size) or 1)
        top, exponent = size, constant(size.width - 1, _EXPONENT_BITS)
        for step in (1 << bit for bit in reversed(range((size.width - 1).bit_length()))):
            empty = top.bits(size.width - step, step).eq(0)
            top, exponent = ite(empty, top << step, top), ite(empty, exponent - step, exponent)
        return self._rounded(x.sign if signed else FALSE, top, exponent, size.eq(0), TRUE, size)

    def from_float(self, x: Term, source: "Encoding") -> Converted:
        return self._rounded(x.sign, *source._unpacked(x), is_zero(x), source.is_ordinary(x), x)

    def to_integer(self, x: Term, width: int, *, signed: bool) -> Converted:
        """Towards zero."""
        digits, exponent = self._unpacked(x)
        room = max(width, digits.width, _EXPONENT_BITS)
        shift = (constant(room - 1, _EXPONENT_BITS) - exponent).zext(room)
        size = (digits.zext(room) << room - digits.width) >> shift
        value = bitvectors.negated_if(x.sign, size.zext(room + 1))
        cut = value.zext(width)
        kept = (cut.sext if signed else cut.zext)(room + 1).eq(value)
        return Converted(cut, self.is_finite(x) & exponent.slt(room) & kept, TRUE)

    def _unpacked(self, x: Term) -> tuple[Term, Term]:
        return concat([x.bits(0, self.fraction), TRUE]), self._field(x).zext(_EXPONENT_BITS) - self.bias

    def _rounded(
        self, sign: Term, digits: Term, exponent: Term, zero: Term, sane: Term, x: Term
    ) -> Converted:
        """To the nearest, ties to even. The top bit of `digits` is set, and worth two to the `exponent`."""
        room = max(digits.width, self.fraction + 3)
        digits, lost = digits.zext(room) << room - digits.width, room - 1 - self.fraction
        half, rest = digits.bits(lost - 1, 1), ~digits.bits(0, lost - 1).eq(0)
        biased = exponent + self.bias
        body = concat([digits.bits(lost, self.fraction), biased])
        body += (half & (rest | digits.bits(lost, 1))).zext(body.width)
        normal = ~biased.slt(1) & body.bits(self.fraction, _EXPONENT_BITS).slt((1 << self.exponent) - 1)
        size = ite(sane & normal, body.zext(self.width - 1), opaque(f"to {self.name}", self.width - 1, x))
        value = concat([ite(zero, constant(0, size.width), size), sign])
        return Converted(value, zero | (sane & normal), zero | ~(half | rest))


ENCODINGS = {
    one.name: one
    for one in (
        Encoding("f16", 5, 10),
        Encoding("bf16", 8, 7),
        Encoding("f32", 8, 23),
        Encoding("f64", 11, 52),
    )
}


def encoding_of(type_: Type) -> Encoding:
    if not isinstance(type_, FloatType) or type_.name not in ENCODINGS:
        raise UnmodelledError(f"computing with {type_} is not modelled")
    return ENCODINGS[type_.name]


def _size(x: Term) -> Term:
    return x.bits(0, x.width - 1)


def is_zero(x: Term) -> Term:
    return _size(x).eq(0)


def with_sign(x: Term, sign: Term) -> Term:
    return concat([_size(x), sign])


def negate(x: Term) -> Term:
    return with_sign(x, ~x.sign)


def absolute(x: Term) -> Term:
    return with_sign(x, FALSE)


def equal(a: Term, b: Term) -> Term:
    """Neither operand may be NaN. The same holds for `less`."""
    return a.eq(b) | (is_zero(a) & is_zero(b))


def less(a: Term, b: Term) -> Term:
    alike = ite(a.sign, _size(b).ult(_size(a)), _size(a).ult(_size(b)))
    return ite(a.sign ^ b.sign, a.sign & ~(is_zero(a) & is_zero(b)), alike)


def greater_of(a: Term, b: Term) -> Term:
    return ite(less(a, b), b, a)


def lesser_of(a: Term, b: Term) -> Term:
    return ite(less(b, a), b, a)
