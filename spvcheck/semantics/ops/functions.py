"""The math dialect's functions that Vulkan only approximates, each with the bound that Vulkan gives it."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from spvcheck.ir.builtin import F32, F64
from spvcheck.semantics.ops import reals
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.semantics.ops.floats import Function, float_op
from spvcheck.semantics.ops.reals import Array, Format

Tolerance = Callable[[Format, Array, Array], Array | float]
"""From the format, the two ends of the operand's range and their results to the device's greatest error.

It is NaN where Vulkan gives no bound."""

Formula = Callable[[Format, Array], Array]


def _by_width(f: Format, single: float, half: float) -> float:
    return half if f.epsilon > reals.format_of(F32).epsilon else single


def _ulps(single: float, half: float) -> Tolerance:
    return lambda f, x, y: _by_width(f, single, half) * f.epsilon * abs(y)


def _approximated(function: Function, tolerance: Tolerance, *, scales: bool = False) -> Formula:
    """The operand may lie anywhere within its error, and the result is furthest off at one of the ends.

    `scales`: devices multiply the operand by a constant first, which they may distribute over its terms.
    """

    def apply(f: Format, x: Array) -> Array:
        precision, off = f.of_functions, reals.deviation(x)
        if scales:
            off = np.where(x["terms"] > 1, f.rearranged(x) + f.epsilon * x["magnitude"], off)
        if precision != f:
            off = off + precision.epsilon * abs(x["ideal"])
        ideal, ends = function(x["ideal"]), np.array([x["ideal"] - off, x["ideal"] + off])
        results = function(ends)
        error = (abs(results - ideal) + tolerance(precision, ends, results)).max(axis=0)
        in_range = np.maximum(abs(ends), abs(results)).max(axis=0) <= precision.largest
        in_range &= x["most"] <= f.largest
        return f.approximate(function(x["value"]), ideal, np.where(in_range, error + precision.tiny, np.inf))

    return apply


def _inherited(function: Function, formula: Formula, *, scales: bool = False) -> Formula:
    """A function whose precision is that of a formula."""

    def apply(f: Format, x: Array) -> Array:
        steps = [] if f == f.of_functions else [formula(f, reals.exactly(x["ideal"]))]

        def tolerance(precision: Format, ends: Array, y: Array) -> Array:
            # Formulas nest, and a call costs more than its lanes do. So one serves for `steps` too.
            made = formula(precision, reals.exactly(np.concatenate([ends, x["ideal"][None]])))
            steps.append(made[-1])
            return np.where(precision.unpromised(made), np.nan, reals.deviation(made))[:-1]

        result = _approximated(function, tolerance, scales=scales)(f, x)
        return reals.with_factors(result, steps[0]["most"], steps[0]["common"])

    return apply


def _exponential(f: Format, x: Array, y: Array) -> Array:
    bound: Array = (_by_width(f, 3, 1) + 2 * abs(x)) * f.epsilon * y
    return bound


def _logarithmic(f: Format, x: Array, y: Array) -> Array:
    return np.where(x >= f.tiny, np.maximum(3 * f.epsilon * abs(y), _by_width(f, 2**-21, 2**-7)), np.nan)


def _periodic(f: Format, x: Array, y: Array) -> Array:
    """Over more than half a period, the ends of the operand's range say nothing of what lies between."""
    return np.where((abs(x) <= math.pi) & (np.ptp(x, axis=0) < math.pi), _by_width(f, 2**-11, 2**-7), np.nan)


def _inverse_root(f: Format, x: Array, y: Array) -> Array:
    return np.where(x >= f.tiny, 2 * f.epsilon * y, np.nan)


@cache
def _one_lane() -> Array:
    return reals.exactly(np.ones(1))


def _one(x: Array) -> Array:
    return reals.repeated(_one_lane(), x.shape)


@cache
def _converted(f: Format, constant: float) -> Array:
    return f.convert(reals.exactly(np.array([constant])), reals.format_of(F64))


def _times(f: Format, x: Array, constant: float) -> Array:
    return f.multiply(x, reals.repeated(_converted(f, constant), x.shape))


def _atan2(f: Format, y: Array, x: Array) -> Array:
    """It has no bound near the origin, nor where it jumps, on the negative x axis."""
    precision, ideal = f.of_functions, np.arctan2(y["ideal"], x["ideal"])
    radius = np.hypot(x["ideal"], y["ideal"])
    carried = np.arcsin(np.hypot(reals.deviation(x), reals.deviation(y)) / radius)
    error = carried + _ARCTANGENT(precision, ideal, abs(ideal) + carried)
    bounded = (abs(ideal) + carried < math.pi) & (radius >= precision.tiny) & (radius <= 1 / precision.tiny)
    return f.approximate(np.arctan2(y["value"], x["value"]), ideal, np.where(bounded, error, np.inf))


def _power(f: Format, base: Array, exponent: Array) -> Array:
    """A negative base needs an exponent that is exactly an integer."""
    size = _exp2(f, f.multiply(exponent, _log2(f, reals.with_sign(base, np.abs))))
    error = np.where((base["value"] < 0) & (exponent["error"] > 0), np.inf, reals.deviation(size))
    exact, ideal = (np.power(base[name], exponent[name]) for name in ("value", "ideal"))
    return f.approximate(exact, ideal, error)


def _ln(f: Format, x: Array) -> Array:
    """Devices compute it as log2(x) * ln 2."""
    result = _approximated(np.log, _logarithmic)(f, x)
    return reals.with_factors(result, result["most"] / math.log(2), result["least"] * math.log(2))


def _tan(f: Format, x: Array) -> Array:
    result = _inherited(np.tan, lambda f, x: f.divide(_sin(f, x), _cos(f, x)), scales=True)(f, x)
    # It has no bound if the operand may lie on either side of a pole.
    off = f.rearranged(x) + f.epsilon * x["magnitude"]
    low, high = (np.floor((x["ideal"] + side) / math.pi + 0.5) for side in (-off, off))
    result["error"] = np.where(low == high, result["error"], np.inf)
    return result


def _other_side(f: Format, x: Array) -> Array:
    return _sqrt(f, f.subtract(_one(x), f.multiply(x, x)))


def _hyperbolic(join: Callable[[Format, Array, Array], Array]) -> Formula:
    return lambda f, x: _times(f, join(f, _exp(f, x), _exp(f, reals.with_sign(x, np.negative))), 0.5)


def _area(join: Callable[[Format, Array, Array], Array]) -> Formula:
    return lambda f, x: _ln(f, f.add(x, _sqrt(f, join(f, f.multiply(x, x), _one(x)))))


def _atanh(f: Format, x: Array) -> Array:
    return _times(f, _ln(f, f.divide(f.add(_one(x), x), f.subtract(_one(x), x))), 0.5)


def _erf(x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), np.float64)


def _unary(name: str, formula: Formula, **more: Any) -> OpDef:
    return float_op(f"math.{name}", 1, lambda m, f, x: formula(f, x), **more)


_ARCTANGENT = _ulps(4096, 5)

_exp = _approximated(np.exp, _exponential, scales=True)
_exp2 = _approximated(np.exp2, _exponential)
_log2 = _approximated(np.log2, _logarithmic)
_sin = _approximated(np.sin, _periodic, scales=True)
_cos = _approximated(np.cos, _periodic, scales=True)
_rsqrt = _approximated(lambda x: 1 / np.sqrt(x), _inverse_root)
_sqrt = _inherited(np.sqrt, lambda f, x: f.divide(_one(x), _rsqrt(f, x)))
_sinh, _cosh = _hyperbolic(Format.subtract), _hyperbolic(Format.add)

OPS = [
    float_op("math.powf", 2, lambda m, f, x, y: _power(f, x, y)),
    float_op("math.atan2", 2, lambda m, f, y, x: _atan2(f, y, x), rare=True),
    _unary("sqrt", _sqrt, by_sign=True),
    _unary("rsqrt", _rsqrt, by_sign=True),
    _unary("exp", _exp),
    _unary("exp2", _exp2, rare=True),
    _unary("log", _ln, by_sign=True),
    # MLIR computes these two from the natural logarithm.
    _unary("log2", _inherited(np.log2, lambda f, x: _times(f, _ln(f, x), 1 / math.log(2)))),
    _unary("log10", _inherited(np.log10, lambda f, x: _times(f, _ln(f, x), 1 / math.log(10)))),
    _unary("sin", _sin),
    _unary("cos", _cos),
    _unary("tan", _tan),
    _unary("asin", _inherited(np.arcsin, lambda f, x: _atan2(f, x, _other_side(f, x))), since=19),
    _unary("acos", _inherited(np.arccos, lambda f, x: _atan2(f, _other_side(f, x), x)), since=19),
    _unary("atan", _approximated(np.arctan, _ARCTANGENT)),
    _unary("sinh", _inherited(np.sinh, _sinh, scales=True), since=19),
    _unary("cosh", _inherited(np.cosh, _cosh, scales=True), since=19),
    _unary("tanh", _inherited(np.tanh, lambda f, x: f.divide(_sinh(f, x), _cosh(f, x)), scales=True)),
    _unary("asinh", _inherited(np.arcsinh, _area(Format.add)), since=19),
    _unary("acosh", _inherited(np.arccosh, _area(Format.subtract)), since=19),
    _unary("atanh", _inherited(np.arctanh, _atanh), since=19),
    # Vulkan lacks the rest. The first two get the formulas that define them, and erf gets OpenCL's bound.
    _unary("expm1", _inherited(np.expm1, lambda f, x: f.subtract(_exp(f, x), _one(x)), scales=True)),
    _unary("log1p", _inherited(np.log1p, lambda f, x: _ln(f, f.add(_one(x), x)))),
    _unary("erf", _approximated(_erf, _ulps(16, 16)), rare=True),
]
