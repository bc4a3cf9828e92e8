"""Float ops of the arith and math dialects, each held to the precision that Vulkan gives it."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from spvcheck.ir.builtin import I1, FloatType
from spvcheck.ir.program import Operation
from spvcheck.semantics.ops import fastmath, opencl_precision, reals, specials
from spvcheck.semantics.ops.attributes import numbered
from spvcheck.semantics.ops.definition import OpDef, Spelling, float_format, wrap
from spvcheck.semantics.ops.elementwise import elementwise
from spvcheck.semantics.ops.interfaces import Builder, Machine, Prover, encoding
from spvcheck.semantics.ops.reals import Array, Format
from spvcheck.semantics.ops.specials import Reach
from spvcheck.semantics.ops.syntax import spell_uniform
from spvcheck.semantics.symbolic import ieee754 as terms
from spvcheck.semantics.symbolic.ieee754 import Encoding
from spvcheck.semantics.symbolic.terms import Term, ite

Function = Callable[[Array], Array]


def float_op(
    name: str,
    arity: int,
    meaning: Callable[..., Array],
    *,
    prove: Callable[..., Term] | None = None,
    needs: Reach = Reach.ALL,
    orders: bool = False,
    by_sign: bool = False,
    **more: Any,
) -> OpDef:
    """An op whose operands and result share a type. Its meaning takes the machine and the format first.

    Without `prove`, the prover leaves it uninterpreted. `specials.settled` explains the next three.
    """

    def run(m: Machine, op: Operation, *operands: Array) -> Array:
        result = meaning(m, float_format(op.result), *specials.as_seen(op, operands))
        result = opencl_precision.applied(m.case.target, op, result, operands)
        return specials.settled(m, op, result, operands, needs, orders=orders, by_sign=by_sign)

    return fastmath.flagged(elementwise(name, FloatType, arity, run, prove or prove_arithmetic, **more))


def prove_arithmetic(m: Prover, op: Operation, *operands: Term) -> Term:
    return prove_step(m, op, op.name.partition(".")[2], *operands)


def prove_step(m: Prover, op: Operation, function: str, *operands: Term) -> Term:
    """One float op, by its name without the dialect, on scalars of the type that `op` gives."""
    kind = encoding(op.result)
    if function.startswith(("min", "max")):
        a, b = operands
        chosen = (terms.lesser_of if function.startswith("min") else terms.greater_of)(a, b)
        if not m.case.special_values:
            return chosen
        if_a, if_b = (b, a) if function.endswith("numf") else (a, b)
        return ite(kind.is_nan(b), if_b, ite(kind.is_nan(a), if_a, chosen))
    result = kind.apply(function, *operands)
    m.unpromised(~kind.is_ordinary(result))
    return result


def _prove_copysign(m: Prover, op: Operation, a: Term, b: Term) -> Term:
    m.unpromised(terms.is_zero(b), "no zero whose sign is looked at")
    return terms.with_sign(a, b.sign)


def _remainder(m: Machine, f: Format, a: Array, b: Array) -> Array:
    """Vulkan allows x - y * trunc(x / y), which jumps where the quotient is near an integer."""
    quotient = f.divide(a, b)
    whole = reals.exactly(stepped(m, np.trunc, quotient))
    whole["most"] = np.where(f.unpromised(quotient), np.inf, whole["most"])
    return f.with_value(f.subtract(a, f.multiply(b, whole)), np.fmod(a["value"], b["value"]))


def fused(f: Format, a: Array, b: Array, c: Array) -> Array:
    """Rounded once in the source, and perhaps twice on the device."""

    def exact(x: float, y: float, z: float) -> float:
        if math.isinf(z) and math.isfinite(x) and math.isfinite(y):
            return z
        is_plain = x != 0 != y and abs(x * y) + abs(z) < 1e300
        return float(Fraction(x) * Fraction(y) + Fraction(z)) if is_plain else x * y + z

    value = np.frompyfunc(exact, 3, 1)(a["value"], b["value"], c["value"]).astype(np.float64)
    return f.with_value(f.add(f.multiply(a, b), c), value)


def stepped(m: Machine, step: Function, x: Array) -> Array:
    """A step function, which is promised only where the operand's error cannot reach a step."""
    low, high = reals.bounds(x)
    m.unpromised((step(low) != step(high)) & np.isfinite(x["value"] + x["error"]))
    return step(x["value"])


def _round_away(x: Array) -> Array:
    return np.where(abs(x - np.trunc(x)) >= 0.5, np.trunc(x) + np.sign(x), np.trunc(x))


def _rounding(name: str, step: Function, **more: Any) -> OpDef:
    def meaning(m: Machine, f: Format, x: Array) -> Array:
        # A device may drop the op where it knows the operand to be whole, and then rearrange across it.
        whole = stepped(m, step, x)
        return reals.where((whole == x["value"]) & (x["error"] == 0), x, reals.exactly(whole))

    return float_op(name, 1, meaning, **more)


def _copysign(m: Machine, f: Format, a: Array, b: Array) -> Array:
    is_lost = (b["value"] == 0) & (specials.reach_of(m.case) < Reach.ALL)
    m.unpromised(~specials.has_known_sign(b) | np.isnan(b["value"]) | is_lost)
    return reals.with_sign(a, lambda x: np.copysign(x, b["value"]))


def _extremum(pick: Callable[[Array, Array], Array]) -> Callable[[Format, Array, Array], Array]:
    return lambda f, a, b: reals.either(pick, a, b)


FLOAT_MEANINGS: dict[str, Callable[[Format, Array, Array], Array]] = {
    "addf": Format.add,
    "subf": Format.subtract,
    "mulf": Format.multiply,
    "maximumf": _extremum(np.maximum),
    "minimumf": _extremum(np.minimum),
    "maxnumf": _extremum(np.fmax),
    "minnumf": _extremum(np.fmin),
}

_RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_PREDICATES = (*(order + name for order in "ou" for name in _RELATIONS), "ord", "uno", "true", "false")
_PREDICATE = numbered(
    "predicate", "i64", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true", _PREDICATES
)
MIN_AND_MAX = (Spelling(17, r"\b(max|min)imumf\b", r"\1f"),)


def _compare(m: Machine, op: Operation, a: Array, b: Array) -> Array:
    predicate = _PREDICATE.of(op)
    specials.admit(m, op, (a, b), orders=True)
    unordered = np.isnan(a["value"]) | np.isnan(b["value"])
    if predicate in ("true", "false"):
        return wrap(np.full(a.shape, predicate == "true"), 1)
    if predicate in ("ord", "uno"):
        return wrap(unordered == (predicate == "uno"), 1)
    # A device may move a term to the other side.
    moved = float_format(op.operands[0]).subtract(a, b)["error"]
    error = np.where(
        (np.maximum(a["terms"], b["terms"]) > 1) & (moved < np.inf), moved, a["error"] + b["error"]
    )
    m.unpromised((error > 0) & (abs(a["value"] - b["value"]) <= error))
    return wrap(
        np.where(unordered, predicate[0] == "u", _RELATIONS[predicate[1:]](a["value"], b["value"])), 1
    )


def _predicates(b: Builder, op: OpDef) -> list[str]:
    """MLIR declines the constant ones."""
    return [one for one in op.variants if b.unrestricted or one not in ("true", "false")]


def _classification(name: str, test: Function, holds: Callable[[Encoding, Term], Term]) -> OpDef:
    def prove(m: Prover, op: Operation, x: Term) -> Term:
        return holds(encoding(op.operands[0]), x)

    def run(m: Machine, op: Operation, x: Array) -> Array:
        specials.admit(m, op, [x])
        return wrap(test(x["value"]), 1)

    return fastmath.flagged(
        elementwise(name, FloatType, 1, run, prove, results=[I1], since=21), keyword=False
    )


def _plain(name: str, meaning: Callable[[Format, Array, Array], Array], needs: Reach) -> OpDef:
    return float_op(f"arith.{name}", 2, lambda m, f, a, b: meaning(f, a, b), needs=needs, by_sign=True)


def _minimum_or_maximum(name: str) -> OpDef:
    return float_op(
        f"arith.{name}",
        2,
        lambda m, f, a, b: FLOAT_MEANINGS[name](f, a, b),
        orders=True,
        since=19 if name.endswith("numf") else 0,
        spellings=MIN_AND_MAX,
    )


_COMPARISON = elementwise(
    "arith.cmpf",
    FloatType,
    2,
    _compare,
    lambda m, op, a, b: encoding(op.operands[0]).compare(_PREDICATE.of(op), a, b),
    results=[I1],
    spell=lambda op: f"{_PREDICATE.of(op)}, {spell_uniform(op)}",
    variants=_predicates,
    attribute=_PREDICATE,
)

OPS = [
    *(_plain(name, FLOAT_MEANINGS[name], Reach.FLOAT_CONTROLS) for name in ("addf", "subf", "mulf")),
    *map(_minimum_or_maximum, ("maximumf", "minimumf", "maxnumf", "minnumf")),
    float_op(
        "arith.negf",
        1,
        lambda m, f, x: reals.with_sign(x, np.negative),
        prove=lambda m, op, x: terms.negate(x),
        needs=Reach.FLOAT_CONTROLS,
    ),
    _plain("divf", Format.divide, Reach.ALL),
    float_op("arith.remf", 2, _remainder),
    fastmath.flagged(_COMPARISON, fastmath.ON_OTHER_OPS),
    float_op(
        "math.absf",
        1,
        lambda m, f, x: reals.with_sign(x, np.abs),
        prove=lambda m, op, x: terms.absolute(x),
        spellings=(Spelling(15, "absf", "abs"),),
    ),
    float_op("math.copysign", 2, _copysign, prove=_prove_copysign),
    float_op("math.fma", 3, lambda m, f, a, b, c: fused(f, a, b, c), by_sign=True),
    _rounding("math.floor", np.floor),
    _rounding("math.ceil", np.ceil),
    _rounding("math.round", _round_away),
    _rounding("math.roundeven", np.rint, since=16),
    _rounding("math.trunc", np.trunc, rare=True, since=16),
    _classification("math.isnan", np.isnan, Encoding.is_nan),
    _classification("math.isinf", np.isinf, Encoding.is_infinite),
    _classification("math.isfinite", np.isfinite, Encoding.is_finite),
]
