"""Integer ops of the arith, index and math dialects."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spvcheck.ir.builtin import I1, INDEX, IndexType, IntegerType, ScalarType, Type
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.program import Operation, Value, listed
from spvcheck.semantics.ops.attributes import Variant, keywords, numbered
from spvcheck.semantics.ops.definition import Bits, Form, OpDef, bits, sign_corners, wrap
from spvcheck.semantics.ops.elementwise import elementwise
from spvcheck.semantics.ops.interfaces import Builder, Evaluator, Machine, Prover, selected
from spvcheck.semantics.ops.reals import Array, where
from spvcheck.semantics.ops.syntax import are_indices, is_lanewise, like, spell_uniform
from spvcheck.semantics.symbolic import bitvectors as terms
from spvcheck.semantics.symbolic.bitvectors import OnTerms
from spvcheck.semantics.symbolic.terms import Term, ite

Binary = Callable[[Bits, Bits], Array]


def _divisor(numbers: Array) -> Array:
    return np.where(numbers == 0, 1, numbers)


def _quotient(a: Bits, b: Bits) -> Array:
    size = abs(a.s) // _divisor(abs(b.s))
    return np.asarray(np.where((a.s < 0) == (b.s < 0), size, -size))


def _rounded_quotient(*, up: bool) -> OnTerms:
    def divide(a: Term, b: Term) -> Term:
        negative, quotient = a.sign ^ b.sign, terms.quotient(a, b)
        step = (terms.is_inexact(a, b) & (~negative if up else negative)).zext(a.width)
        return quotient + step if up else quotient - step

    return divide


class _Undefined(NamedTuple):
    meaning: Binary
    symbolic: OnTerms


_BY_ZERO = _Undefined(lambda a, b: np.equal(b.u, 0), lambda a, b: b.eq(0))
_OR_OVERFLOW = _Undefined(
    lambda a, b: np.asarray((b.u == 0) | ((a.s == -(1 << a.width - 1)) & (b.s == -1))),
    lambda a, b: b.eq(0) | terms.overflows_division(a, b),
)
_OVERSIZED = _Undefined(lambda a, b: b.u >= a.width, lambda a, b: terms.is_oversized(b, a.width))

# The arith and index names, the meaning in mathematical integers and on terms, and when it is undefined.
_BINARY: list[tuple[str, str, Binary, OnTerms, _Undefined | None]] = [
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


def _shifted_out(a: Bits, b: Bits) -> Array:
    return np.asarray(a.u % (1 << b.u % a.width))


# The ops that take the `exact` flag, with what must then be zero: the remainder, or the bits shifted out.
_DISCARDED: dict[str, tuple[Binary, OnTerms]] = {
    "arith.divui": (INTEGER_MEANINGS["remui"], INTEGER_OPERATIONS["remui"]),
    "arith.divsi": (INTEGER_MEANINGS["remsi"], INTEGER_OPERATIONS["remsi"]),
    **dict.fromkeys(("arith.shrui", "arith.shrsi"), (_shifted_out, lambda a, b: a ^ (a >> b << b))),
}

_ORDERS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_PREDICATES = ("eq", "ne", *(sign + order for sign in "su" for order in _ORDERS))


_INTEGERS = IntegerType | IndexType
OVERFLOW = keywords("overflowFlags", "#arith.overflow<{}>", ("", "nsw", "nuw", "nsw, nuw"))
_OVERFLOW_FLAGS = Form("overflow flags", 19, "%r = arith.addi %x, %x overflow<nsw> : i32")
_EXACT = Variant("isExact", {"": None, "exact": ""})
_EXACT_FLAG = Form("exact flags", 22, "%r = arith.divui %x, %x exact : i32")


def _integer_op(name: str, arity: int, *parts: Any, **more: Any) -> OpDef:
    defaults = {"element": IndexType, "since": 16} if name.startswith("index.") else {"element": _INTEGERS}
    options: dict[str, Any] = defaults | more
    return elementwise(name, options.pop("element"), arity, *parts, corners=sign_corners, **options)


def _shift_amounts(b: Builder, type_: Type) -> tuple[int, int] | None:
    return (0, getattr(scalar_of(type_), "width", 32) - 1) if b.pick((True, True, True, False)) else None


def rare_flags(b: Builder, op: OpDef) -> Sequence[str]:
    """Mostly none."""
    return ("", "", "", "", *op.variants) if all(b.offers(form.name) for form in op.forms) else ()


def _exclude(m: Evaluator, undefined: _Undefined, condition: Any, by_minus_one: Any) -> None:
    """An oversized shift gives poison. A division is undefined, also where poison might make it so."""
    if undefined is _OVERSIZED:
        m.poison(condition)
        return
    m.demand_operand(1, m.true)
    if undefined is _OR_OVERFLOW:
        m.demand_operand(0, by_minus_one)
    m.undefined(condition)


def _binary(
    name: str, meaning: Binary, operation: OnTerms, undefined: _Undefined | None, signed: Binary | None = None
) -> OpDef:
    flag, discarded = OVERFLOW.of, _DISCARDED.get(name)

    def spell(op: Operation) -> str:
        if op.dialect == "index":
            return listed(op.operands)
        words = f"overflow<{flag(op)}>" if flag(op) else _EXACT.of(op)
        return f"{listed(op.operands)} {words}".rstrip() + f" : {op.result.type}"

    def run(m: Machine, op: Operation, left: Array, right: Array) -> Array:
        a, b = bits(m, op.result, left), bits(m, op.result, right)
        if undefined:
            _exclude(m, undefined, undefined.meaning(a, b), right == (1 << a.width) - 1)
        exact = meaning(a, b)
        result = Bits(wrap(exact, a.width), a.width)
        if signed and "nsw" in flag(op):
            m.poison(result.s != signed(a, b))
        if "nuw" in flag(op):
            m.poison(result.u != exact)
        if discarded and _EXACT.of(op):
            m.poison(discarded[0](a, b) != 0)
        return result.u

    def prove(m: Prover, op: Operation, a: Term, b: Term) -> Term:
        if undefined:
            _exclude(m, undefined, undefined.symbolic(a, b), b.eq(-1))
        for one in ("nsw", "nuw"):
            if one in flag(op):
                m.poison(terms.wraps(operation, a, b, signed=one == "nsw"))
        if discarded and _EXACT.of(op):
            m.poison(~discarded[1](a, b).eq(0))
        return operation(a, b)

    return _integer_op(
        name,
        2,
        run,
        prove,
        spell=spell,
        variants=rare_flags,
        second=_shift_amounts if undefined is _OVERSIZED else lambda b, type_: None,
        attribute=OVERFLOW if signed else _EXACT if discarded else None,
        forms=(_OVERFLOW_FLAGS,) if signed else (_EXACT_FLAG,) if discarded else (),
        rare=name in ("arith.ceildivui", "arith.ceildivsi", "arith.floordivsi"),
        compares=name.partition(".")[2].startswith(("min", "max")),
        expansion=_ceiling if name == "index.ceildivs" else None,
    )


def _ceiling(op: Operation, emit: Callable[..., Value]) -> None:
    zero, one = (emit("arith.constant", [], INDEX, [number]) for number in (0, 1))
    quotient, rest, signs = (emit(f"arith.{name}", op.operands, INDEX) for name in ("divsi", "remsi", "xori"))
    tests = [emit("arith.cmpi", [value, zero], I1, test) for value, test in ((rest, "ne"), (signs, "sge"))]
    rounded_up = emit("arith.addi", [quotient, one], INDEX)
    emit("arith.select", [emit("arith.andi", tests, I1), rounded_up, quotient], INDEX)


def _comparison(name: str, predicate: Variant, spell: Callable[[str, Operation], str]) -> OpDef:
    def run(m: Machine, op: Operation, left: Array, right: Array) -> Array:
        if (test := predicate.of(op)) in ("eq", "ne"):
            return wrap((left == right) == (test == "eq"), 1)
        a, b = (getattr(bits(m, op.operands[0], side), test[0]) for side in (left, right))
        return wrap(_ORDERS[test[1:]](a, b), 1)

    def prove(m: Prover, op: Operation, a: Term, b: Term) -> Term:
        return terms.ORDERS[predicate.of(op)](a, b)

    return _integer_op(
        name,
        2,
        run,
        prove,
        results=[I1],
        spell=lambda op: spell(predicate.of(op), op),
        attribute=predicate,
        compares=True,
    )


def _extended(name: str, exact: Binary, low: OnTerms, high: OnTerms, *, carry: bool = False) -> OpDef:
    """An op that gives the low half of a result, and then the high half or the carry."""

    def run(m: Machine, op: Operation, left: Array, right: Array) -> tuple[Array, Array]:
        width = m.width(op.result.type)
        whole = exact(Bits(left, width), Bits(right, width))
        return wrap(whole, width), wrap(whole >> width, width)

    return _integer_op(
        name,
        2,
        run,
        lambda m, op, a, b: (low(a, b), high(a, b)),
        results=[None, I1 if carry else None],
        spell=lambda op: spell_uniform(op) + (f", {op.results[1].type}" if carry else ""),
        since=16,
        passes=("spirv-webgpu-prepare",),
    )


def _unary(
    name: str, meaning: Callable[[int, int], int], prove: Callable[[Term], Term], **more: Any
) -> OpDef:
    def run(m: Machine, op: Operation, operand: Array) -> Array:
        width = m.width(op.result.type)
        return wrap(np.asarray(np.frompyfunc(meaning, 2, 1)(operand, width)), width)

    return _integer_op(name, 1, run, lambda m, op, x: prove(x), element=IntegerType, **more)


def _sizeof(m: Evaluator, op: Operation) -> Array:
    return m.constant(INDEX, [m.width(INDEX)])


def _verify_select(op: Operation) -> bool:
    condition, *choices = op.operands
    return condition.type in (I1, like(op.result.type, I1)) and is_lanewise(choices, ScalarType, op.results)


def _build_select(b: Builder, op: OpDef) -> None:
    type_ = b.shaped(b.scalar())
    b.emit(op.name, [b.value(b.pick((I1, like(type_, I1)))), b.value(type_), b.value(type_)], [type_])


def _spell_select(op: Operation) -> str:
    condition = op.operands[0].type
    return f"{listed(op.operands)} : {'' if condition == I1 else f'{condition}, '}{op.result.type}"


def _prove_select(m: Prover, op: Operation, *operands: Array) -> Array:
    def lane(condition: Any, yes: Any, no: Any) -> Any:
        return m.computed(lambda plain: selected(plain, yes, no), condition)

    return np.asarray(np.frompyfunc(lane, 3, 1)(*operands))


def choose(condition: Array, yes: Array, no: Array) -> Array:
    """`np.where`, for a condition that may lack the lanes of the values."""
    return where(
        condition.astype(bool).reshape(condition.shape + (1,) * (yes.ndim - condition.ndim)), yes, no
    )


OPS = [
    *(
        _binary(f"arith.{name}", meaning, on_terms, bad, _SIGNED.get(name))
        for name, _, meaning, on_terms, bad in _BINARY
    ),
    *(_binary(f"index.{name}", meaning, on_terms, bad) for _, name, meaning, on_terms, bad in _BINARY),
    _comparison(
        "arith.cmpi",
        numbered("predicate", "i64", " ".join(_PREDICATES), _PREDICATES),
        lambda test, op: f"{test}, {spell_uniform(op)}",
    ),
    _comparison(
        "index.cmp",
        keywords("pred", "#index<cmp_predicate {}>", _PREDICATES),
        lambda test, op: f"{test}({listed(op.operands)})",
    ),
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
        _spell_select,
        _verify_select,
        _build_select,
        lambda m, op, condition, yes, no: m.computed(lambda plain: choose(plain, yes, no), condition),
        _prove_select,
        "elementwise",
        moves=True,
        corners=sign_corners,
        controls=lambda op: op.operands[:1],
        uses=3,
        version=(1, 4),  # The first in which one condition chooses between vectors.
    ),
    OpDef(
        "index.sizeof",
        lambda op: "",
        lambda op: are_indices(op.results),
        lambda b, op: b.emit(op.name, [], [INDEX]),
        _sizeof,
        _sizeof,
        since=16,
    ),
    _unary("math.absi", lambda x, width: min(x, (1 << width) - x), terms.magnitude, since=16),
    _unary("math.ctlz", lambda x, width: width - x.bit_length(), terms.leading_zeros, one_width=True),
    _unary(
        "math.cttz",
        lambda x, width: (x & -x).bit_length() - 1 if x else width,
        terms.trailing_zeros,
        rare=True,
    ),
    _unary("math.ctpop", lambda x, width: x.bit_count(), terms.population, rare=True),
]
