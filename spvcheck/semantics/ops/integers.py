"""Integer ops of the arith, index and math dialects."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spvcheck.ir.builtin import I1, INDEX, IndexType, Type
from spvcheck.ir.kernel import Op, scalar_of
from spvcheck.semantics.ops.definition import (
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
)
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.symbolic import Prover, held, lanewise
from spvcheck.semantics.symbolic import bitvectors as terms
from spvcheck.semantics.symbolic.bitvectors import Operation
from spvcheck.semantics.symbolic.terms import Term, constant, ite

Binary = Callable[[Bits, Bits], Array]


def _divisor(numbers: Array) -> Array:
    return np.where(numbers == 0, 1, numbers)


def _quotient(a: Bits, b: Bits) -> Array:
    size = abs(a.s) // _divisor(abs(b.s))
    return np.asarray(np.where((a.s < 0) == (b.s < 0), size, -size))


def _rounded_quotient(*, up: bool) -> Operation:
    def divide(a: Term, b: Term) -> Term:
        negative, quotient = a.sign ^ b.sign, terms.quotient(a, b)
        step = (terms.is_inexact(a, b) & (~negative if up else negative)).zext(a.width)
        return quotient + step if up else quotient - step

    return divide


class _Undefined(NamedTuple):
    meaning: Binary
    symbolic: Operation


_BY_ZERO = _Undefined(lambda a, b: np.equal(b.u, 0), lambda a, b: b.eq(0))
_OR_OVERFLOW = _Undefined(
    lambda a, b: np.asarray((b.u == 0) | ((a.s == -(1 << a.width - 1)) & (b.s == -1))),
    lambda a, b: b.eq(0) | terms.overflows_division(a, b),
)
_OVERSIZED = _Undefined(lambda a, b: b.u >= a.width, lambda a, b: terms.is_oversized(b, a.width))

# The arith and index names, the meaning in mathematical integers and on terms, and when it is undefined.
_BINARY: list[tuple[str, str, Binary, Operation, _Undefined | None]] = [
    ("addi", "add", lambda a, b: a.u + b.u, Term.__add__, None),
    ("subi", "sub", lambda a, b: a.u - b.u, Term.__sub__, None),
    ("muli", "mul", lambda a, b: a.u * b.u, Term.__mul__, None),
    ("andi", "and", lambda a, b: a.u & b.u, Term.__and__, None),
    ("ori", "or", lambda a, b: a.u | b.u, operator.or_, None),
    ("xori", "xor", lambda a, b: a.u ^ b.u, Term.__xor__, None),
    ("maxsi", "maxs", lambda a, b: np.maximum(a.s, b.s), terms.signed_max, None),
    ("maxui", "maxu", lambda a, b: np.maximum(a.u, b.u), terms.unsigned_max, None),
    ("minsi", "mins", lambda a, b: np.minimum(a.s, b.s), terms.signed_min, None),
    ("minui", "minu", lambda a, b: np.minimum(a.u, b.u), terms.unsigned_min, None),
    ("shli", "shl", lambda a, b: a.u << b.u % a.width, Term.__lshift__, _OVERSIZED),
    ("shrui", "shru", lambda a, b: a.u >> b.u % a.width, Term.__rshift__, _OVERSIZED),
    ("shrsi", "shrs", lambda a, b: a.s >> b.u % a.width, Term.ashr, _OVERSIZED),
    ("divui", "divu", lambda a, b: a.u // _divisor(b.u), Term.__floordiv__, _BY_ZERO),
    ("divsi", "divs", _quotient, terms.quotient, _OR_OVERFLOW),
    ("remui", "remu", lambda a, b: a.u % _divisor(b.u), Term.__mod__, _BY_ZERO),
    ("remsi", "rems", lambda a, b: a.s - _quotient(a, b) * b.s, terms.remainder, _OR_OVERFLOW),
    (
        "ceildivui", "ceildivu", lambda a, b: -(-a.u // _divisor(b.u)),
        lambda a, b: ite(a.eq(0), a, (a - 1) // b + 1), _BY_ZERO,
    ),
    (
        "ceildivsi", "ceildivs", lambda a, b: -(-a.s // _divisor(b.s)),
        _rounded_quotient(up=True), _OR_OVERFLOW,
    ),
    ("floordivsi", "floordivs", lambda a, b: a.s // _divisor(b.s), _rounded_quotient(up=False), _OR_OVERFLOW),
]  # fmt: skip
INTEGER_MEANINGS = {name: meaning for name, _, meaning, _, _ in _BINARY}
INTEGER_OPERATIONS = {name: operation for name, _, _, operation, _ in _BINARY}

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


def _binary(
    name: str,
    meaning: Binary,
    operation: Operation,
    undefined: _Undefined | None,
    signed: Binary | None = None,
) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        type_ = _operand_type(b, op)
        element = scalar_of(type_)
        width = 32 if isinstance(element, IndexType) else element.width
        left = b.value(type_)
        confined = undefined is _OVERSIZED and b.pick((True, True, True, False))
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
            m.undefined(undefined.meaning(a, b))
        exact = meaning(a, b)
        result = Bits(wrap(exact, a.width), a.width)
        if signed and op.attributes[0]:
            m.undefined(result.s != signed(a, b) if op.attributes[0] == "nsw" else result.u != exact)
        return result.u

    def prove(m: Prover, op: Op, a: Term, b: Term) -> Term:
        if undefined:
            (m.poison if undefined is _OVERSIZED else m.undefined)(undefined.symbolic(a, b))
        if signed and op.attributes[0]:
            m.poison(terms.wraps(operation, a, b, signed=op.attributes[0] == "nsw"))
        return operation(a, b)

    variants = ("", "nsw", "nuw") if signed else ()
    rare = name in ("arith.ceildivui", "arith.ceildivsi", "arith.floordivsi")
    return OpDef(name, build, spell, run, variants, lanewise=True, rare=rare, symbolic=lanewise(prove))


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


def _extended(name: str, exact: Binary, low: Operation, high: Operation, *, carry: bool = False) -> OpDef:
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

    symbolic = lanewise(lambda m, op, a, b: (low(a, b), high(a, b)))
    return OpDef(name, build, spell, run, fits=fits, lanewise=True, symbolic=symbolic)


def _unary(
    name: str, meaning: Callable[[int, int], int], operation: Callable[[Term], Term], *, rare: bool = False
) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        type_ = b.shaped(b.integer(index=False))
        b.emit(name, [b.value(type_)], [type_])

    def run(m: Machine, op: Op, operand: Array) -> Array:
        width = m.width(op.result.type)
        return wrap(np.asarray(np.frompyfunc(meaning, 2, 1)(operand, width)), width)

    symbolic = lanewise(lambda m, op, x: operation(x))
    return OpDef(
        name, build, spell_uniform, run, fits=_not_index, lanewise=True, rare=rare, symbolic=symbolic
    )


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
    symbolic=lanewise(lambda m, op, a, b: terms.ORDERS[op.attributes[0]](a, b)),
)

OPS = [
    *(
        _binary(f"arith.{name}", meaning, on_terms, bad, _SIGNED.get(name))
        for name, _, meaning, on_terms, bad in _BINARY
    ),
    *(_binary(f"index.{name}", meaning, on_terms, bad) for _, name, meaning, on_terms, bad in _BINARY),
    _CMPI,
    replace(_CMPI, name="index.cmp", spell=lambda op: f"{op.attributes[0]}({listed(op.operands)})"),
    _extended("arith.addui_extended", lambda a, b: a.u + b.u, Term.__add__, terms.carry, carry=True),
    _extended(
        "arith.mului_extended",
        lambda a, b: a.u * b.u,
        Term.__mul__,
        partial(terms.high_product, signed=False),
    ),
    _extended(
        "arith.mulsi_extended", lambda a, b: a.s * b.s, Term.__mul__, partial(terms.high_product, signed=True)
    ),
    OpDef(
        "arith.select",
        _build_select,
        _spell_select,
        lambda m, op, condition, yes, no: choose(condition, yes, no),
        fits=lambda op: scalar_of(op.operands[0].type) == I1,
        lanewise=True,
        symbolic=lanewise(lambda m, op, condition, yes, no: ite(condition, yes, no)),
    ),
    OpDef(
        "index.sizeof",
        lambda b, op: b.emit(op.name, [], [INDEX]),
        lambda op: "",
        lambda m, op: np.full(m.trials, m.width(INDEX), object),
        symbolic=lambda m, op: held(constant(m.width(INDEX), m.width(INDEX))),
    ),
    _unary("math.absi", lambda x, width: min(x, (1 << width) - x), terms.magnitude),
    _unary("math.ctlz", lambda x, width: width - x.bit_length(), terms.leading_zeros),
    _unary(
        "math.cttz",
        lambda x, width: (x & -x).bit_length() - 1 if x else width,
        terms.trailing_zeros,
        rare=True,
    ),
    _unary("math.ctpop", lambda x, width: x.bit_count(), terms.population, rare=True),
]
