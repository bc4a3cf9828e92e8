"""Integer ops of the arith, index and math dialects."""

import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spvcheck.ir.kernel import Op, scalar_of
from spvcheck.ir.types import I1, INDEX, IndexType, Type
from spvcheck.reference.ops.definition import (
    Bits,
    Builder,
    Machine,
    OpDef,
    bits,
    like,
    listed,
    spell_comparison,
    spell_uniform,
    wrap,
)  # fmt: skip
from spvcheck.reference.ops.reals import Array

Binary = Callable[[Bits, Bits], Array]


def _divisor(numbers: Array) -> Array:
    return np.where(numbers == 0, 1, numbers)


def _quotient(a: Bits, b: Bits) -> Array:
    size = abs(a.s) // _divisor(abs(b.s))
    return np.asarray(np.where((a.s < 0) == (b.s < 0), size, -size))


def _by_zero(a: Bits, b: Bits) -> Array:
    return np.equal(b.u, 0)


def _by_zero_or_overflow(a: Bits, b: Bits) -> Array:
    return np.asarray((b.u == 0) | ((a.s == -(1 << a.width - 1)) & (b.s == -1)))


def _oversized(a: Bits, b: Bits) -> Array:
    return b.u >= a.width


# The arith name, the index name, the meaning in mathematical integers, and when it is undefined.
_BINARY: list[tuple[str, str, Binary, Binary | None]] = [
    ("addi", "add", lambda a, b: a.u + b.u, None),
    ("subi", "sub", lambda a, b: a.u - b.u, None),
    ("muli", "mul", lambda a, b: a.u * b.u, None),
    ("andi", "and", lambda a, b: a.u & b.u, None),
    ("ori", "or", lambda a, b: a.u | b.u, None),
    ("xori", "xor", lambda a, b: a.u ^ b.u, None),
    ("maxsi", "maxs", lambda a, b: np.maximum(a.s, b.s), None),
    ("maxui", "maxu", lambda a, b: np.maximum(a.u, b.u), None),
    ("minsi", "mins", lambda a, b: np.minimum(a.s, b.s), None),
    ("minui", "minu", lambda a, b: np.minimum(a.u, b.u), None),
    ("shli", "shl", lambda a, b: a.u << b.u % a.width, _oversized),
    ("shrui", "shru", lambda a, b: a.u >> b.u % a.width, _oversized),
    ("shrsi", "shrs", lambda a, b: a.s >> b.u % a.width, _oversized),
    ("divui", "divu", lambda a, b: a.u // _divisor(b.u), _by_zero),
    ("divsi", "divs", _quotient, _by_zero_or_overflow),
    ("remui", "remu", lambda a, b: a.u % _divisor(b.u), _by_zero),
    ("remsi", "rems", lambda a, b: a.s - _quotient(a, b) * b.s, _by_zero_or_overflow),
    ("ceildivui", "ceildivu", lambda a, b: -(-a.u // _divisor(b.u)), _by_zero),
    ("ceildivsi", "ceildivs", lambda a, b: -(-a.s // _divisor(b.s)), _by_zero_or_overflow),
    ("floordivsi", "floordivs", lambda a, b: a.s // _divisor(b.s), _by_zero_or_overflow),
]
INTEGER_MEANINGS = {name: meaning for name, _, meaning, _ in _BINARY}

# The ops that take overflow flags, with the signed result that `nsw` requires to fit.
_SIGNED: dict[str, Binary] = {
    "addi": lambda a, b: a.s + b.s,
    "subi": lambda a, b: a.s - b.s,
    "muli": lambda a, b: a.s * b.s,
    "shli": lambda a, b: a.s << b.u % a.width,
}

_ORDERS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_PREDICATES = ("eq", "ne", *(sign + order for sign in "su" for order in _ORDERS))


def _operand_type(b: Builder, op: OpDef) -> Type:
    return INDEX if op.name.startswith("index.") else b.shaped(b.integer())


def _binary(name: str, meaning: Binary, undefined: Binary | None, signed: Binary | None = None) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        type_ = _operand_type(b, op)
        element = scalar_of(type_)
        width = 32 if isinstance(element, IndexType) else element.width
        left = b.value(type_)
        confined = undefined is _oversized and b.pick((True, True, True, False))
        right = b.value(type_, (0, width - 1) if confined else None)
        flags = [b.pick(("", "", "", "", *op.variants)) if b.offers("overflow flags") else ""]
        b.emit(name, [left, right], [type_], flags if signed else [])

    def spell(op: Op) -> str:
        if name.startswith("index."):
            return listed(op.operands)
        flags = f" overflow<{op.attributes[0]}>" if signed and op.attributes[0] else ""
        return f"{listed(op.operands)}{flags} : {op.result.type}"

    def run(m: Machine, op: Op, left: Array, right: Array) -> Array:
        a, b = bits(m, op.result, left), bits(m, op.result, right)
        if undefined:
            m.undefined(undefined(a, b))
        exact = meaning(a, b)
        result = Bits(wrap(exact, a.width), a.width)
        if signed and op.attributes[0]:
            m.undefined(result.s != signed(a, b) if op.attributes[0] == "nsw" else result.u != exact)
        return result.u

    variants = ("", "nsw", "nuw") if signed else ()
    rare = name in ("arith.ceildivui", "arith.ceildivsi", "arith.floordivsi")
    return OpDef(name, build, spell, run, variants, lanewise=True, rare=rare)


def _build_comparison(b: Builder, op: OpDef) -> None:
    type_ = _operand_type(b, op)
    b.emit(op.name, [b.value(type_), b.value(type_)], [like(type_, I1)], [b.pick(op.variants)])


def _compare(m: Machine, op: Op, left: Array, right: Array) -> Array:
    predicate = op.attributes[0]
    if predicate in ("eq", "ne"):
        return wrap((left == right) == (predicate == "eq"), 1)
    a, b = (getattr(bits(m, op.operands[0], side), predicate[0]) for side in (left, right))
    return wrap(_ORDERS[predicate[1:]](a, b), 1)


def _not_index(op: Op) -> bool:
    return scalar_of(op.result.type) != INDEX


def _extended(name: str, exact: Binary, *, carry: bool = False) -> OpDef:
    """An op that gives the low half of a result, and then the high half or the carry."""

    def build(b: Builder, op: OpDef) -> None:
        type_ = b.shaped(b.integer())
        b.emit(name, [b.value(type_), b.value(type_)], [type_, like(type_, I1) if carry else type_])

    def run(m: Machine, op: Op, left: Array, right: Array) -> tuple[Array, Array]:
        width = m.width(op.result.type)
        whole = exact(Bits(left, width), Bits(right, width))
        return wrap(whole, width), wrap(whole >> width, width)

    def spell(op: Op) -> str:
        return spell_uniform(op) + (f", {op.results[1].type}" if carry else "")

    def fits(op: Op) -> bool:
        return not carry or scalar_of(op.results[1].type) == I1

    return OpDef(name, build, spell, run, fits=fits, lanewise=True)


def _unary(name: str, meaning: Callable[[int, int], int], *, rare: bool = False) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        type_ = b.shaped(b.integer(index=False))
        b.emit(name, [b.value(type_)], [type_])

    def run(m: Machine, op: Op, operand: Array) -> Array:
        width = m.width(op.result.type)
        return wrap(np.asarray(np.frompyfunc(meaning, 2, 1)(operand, width)), width)

    return OpDef(name, build, spell_uniform, run, fits=_not_index, lanewise=True, rare=rare)


def _build_select(b: Builder, op: OpDef) -> None:
    type_ = b.shaped(b.scalar())
    b.emit(op.name, [b.value(b.pick((I1, like(type_, I1)))), b.value(type_), b.value(type_)], [type_])


def _spell_select(op: Op) -> str:
    condition = op.operands[0].type
    return f"{listed(op.operands)} : {'' if condition == I1 else f'{condition}, '}{op.result.type}"


def choose(condition: Array, yes: Array, no: Array) -> Array:
    """`np.where`, for a condition that may lack the lanes of the values."""
    return np.where(
        condition.astype(bool).reshape(condition.shape + (1,) * (yes.ndim - condition.ndim)), yes, no
    )


_CMPI = OpDef(
    "arith.cmpi",
    _build_comparison,
    spell_comparison,
    _compare,
    _PREDICATES,
    fits=lambda op: scalar_of(op.result.type) == I1,
    lanewise=True,
)

OPS = [
    *(_binary(f"arith.{name}", meaning, bad, _SIGNED.get(name)) for name, _, meaning, bad in _BINARY),
    *(_binary(f"index.{name}", meaning, bad) for _, name, meaning, bad in _BINARY),
    _CMPI,
    replace(_CMPI, name="index.cmp", spell=lambda op: f"{op.attributes[0]}({listed(op.operands)})"),
    _extended("arith.addui_extended", lambda a, b: a.u + b.u, carry=True),
    _extended("arith.mului_extended", lambda a, b: a.u * b.u),
    _extended("arith.mulsi_extended", lambda a, b: a.s * b.s),
    OpDef(
        "arith.select",
        _build_select,
        _spell_select,
        lambda m, op, condition, yes, no: choose(condition, yes, no),
        fits=lambda op: scalar_of(op.operands[0].type) == I1,
        lanewise=True,
    ),
    OpDef(
        "index.sizeof",
        lambda b, op: b.emit(op.name, [], [INDEX]),
        lambda op: "",
        lambda m, op: np.full(m.trials, m.width(INDEX), object),
    ),
    _unary("math.absi", lambda x, width: min(x, (1 << width) - x)),
    _unary("math.ctlz", lambda x, width: width - x.bit_length()),
    _unary("math.cttz", lambda x, width: (x & -x).bit_length() - 1 if x else width, rare=True),
    _unary("math.ctpop", lambda x, width: x.bit_count(), rare=True),
]
