"""The reference's lowering of integer ops.

Overflow flags are dropped: a wrap is poison in the source, and would be undefined behaviour under
NoSignedWrap. An oversized shift is poison, and only an undefined value in SPIR-V.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce

from spvcheck.ir.builtin import I32, INDEX
from spvcheck.ir.spirv_dialect import StructMember, StructType
from spvcheck.reference.emitting.emission import (
    RELATIONS,
    Row,
    comparison,
    each_cast,
    each_lane,
    each_variant,
    instruction,
)
from spvcheck.reference.emitting.scalars import Scalar

_quotient, _magnitude = instruction("OpSDiv", signed=True), instruction("SAbs", signed=True)


def _is_negative(x: Scalar) -> Scalar:
    return x.test("OpSLessThan", 0, signed=True)


def _remainder(a: Scalar, b: Scalar) -> Scalar:
    """Vulkan leaves OpSRem undefined for negative operands."""
    rest = _magnitude(a) % _magnitude(b)
    return _is_negative(a).choose(rest.apply("OpSNegate"), rest)


def _rounded_quotient(a: Scalar, b: Scalar, *, up: bool) -> Scalar:
    quotient, inexact = _quotient(a, b), (_magnitude(a) % _magnitude(b)).test("OpINotEqual", 0)
    negative = _is_negative(a) ^ _is_negative(b)
    if up:
        return quotient + (inexact & (negative ^ 1)).resized(a.type)
    return quotient - (inexact & negative).resized(a.type)


def _sum_and_carry(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    total = a + b
    return total, total.test("OpULessThan", a)


def _whole_product(a: Scalar, b: Scalar, *, signed: bool) -> tuple[Scalar, Scalar]:
    """The low half and the high half. An emulated integer's register has room for both."""
    x, y = a.read(signed=signed), b.read(signed=signed)
    if a.held.width > a.type.width:
        low = x * y
        high = low >> a.type.width
    else:
        opname, pair = (
            "OpSMulExtended" if signed else "OpUMulExtended",
            StructType((StructMember(a.held),) * 2),
        )
        halves = a.assembler.compute(opname, pair, x.id, y.id)
        low, high = halves.part(0, a.held), halves.part(1, a.held)
    return Scalar.of(a.type, low), Scalar.of(a.type, high)


def _words(x: Scalar) -> list[Scalar]:
    """The lowest first. Vulkan counts and finds bits in 32-bit integers only."""
    return [(x >> low).resized(I32) for low in range(0, x.type.width, 32)]


def _ones(x: Scalar) -> Scalar:
    return reduce(Scalar.__add__, (word.apply("OpBitCount") for word in _words(x))).resized(x.type)


def _leading_zeros(x: Scalar) -> Scalar:
    low, *high = _words(x)
    top = low.apply("FindUMsb")  # -1 for zero.
    for word in high:
        top = word.test("OpIEqual", 0).choose(top, word.apply("FindUMsb") + 32)
    return (top.like(x.type.width - 1) - top).resized(x.type)


# The names in the arith and the index dialect, and the lowering.
_BINARY: list[tuple[str, str, Callable[[Scalar, Scalar], Scalar]]] = [
    ("addi", "add", Scalar.__add__),
    ("subi", "sub", Scalar.__sub__),
    ("muli", "mul", Scalar.__mul__),
    ("andi", "and", Scalar.__and__),
    ("ori", "or", operator.or_),
    ("xori", "xor", Scalar.__xor__),
    ("maxsi", "maxs", instruction("SMax", signed=True)),
    ("maxui", "maxu", instruction("UMax")),
    ("minsi", "mins", instruction("SMin", signed=True)),
    ("minui", "minu", instruction("UMin")),
    ("shli", "shl", Scalar.__lshift__),
    ("shrui", "shru", Scalar.__rshift__),
    ("shrsi", "shrs", instruction("OpShiftRightArithmetic", signed=True)),
    ("divui", "divu", Scalar.__floordiv__),
    ("divsi", "divs", _quotient),
    ("remui", "remu", Scalar.__mod__),
    ("remsi", "rems", _remainder),
    ("ceildivui", "ceildivu", lambda a, b: a.test("OpIEqual", 0).choose(a, (a - 1) // b + 1)),
    ("ceildivsi", "ceildivs", partial(_rounded_quotient, up=True)),
    ("floordivsi", "floordivs", partial(_rounded_quotient, up=False)),
]
ON_INTEGERS = {name: lower for *names, lower in _BINARY for name in names}
"""By either name, without the dialect. Reductions and atomics use them too."""

PREDICATES = {
    "eq": comparison("OpIEqual"),
    "ne": comparison("OpINotEqual"),
    **{f"s{name}": comparison(f"OpS{words}", signed=True) for name, words in RELATIONS.items()},
    **{f"u{name}": comparison(f"OpU{words}") for name, words in RELATIONS.items()},
}

ROWS: dict[str, Row] = {
    **{f"arith.{name}": each_lane(lower) for name, _, lower in _BINARY},
    **{f"index.{name}": each_lane(lower) for _, name, lower in _BINARY},
    **dict.fromkeys(("arith.cmpi", "index.cmp"), each_variant(PREDICATES)),
    **dict.fromkeys(
        ("arith.extsi", "arith.index_cast", "index.casts"), each_cast(partial(Scalar.resized, signed=True))
    ),
    **dict.fromkeys(
        ("arith.extui", "arith.trunci", "arith.index_castui", "index.castu"), each_cast(Scalar.resized)
    ),
    "arith.bitcast": each_cast(Scalar.bitcast),
    "arith.select": each_lane(Scalar.choose),
    "arith.addui_extended": each_lane(_sum_and_carry),
    "arith.mului_extended": each_lane(partial(_whole_product, signed=False)),
    "arith.mulsi_extended": each_lane(partial(_whole_product, signed=True)),
    "index.sizeof": lambda e, op: e.constant(INDEX, e.case.options.index_width),
    "math.absi": each_lane(_magnitude),
    "math.ctlz": each_lane(_leading_zeros),
    "math.cttz": each_lane(lambda x: _ones(x.apply("OpNot") & x - 1)),
    "math.ctpop": each_lane(_ones),
}
