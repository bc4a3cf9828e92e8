"""The math dialect's functions of one float, which Vulkan only approximates."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from spvcheck.semantics.ops import reals
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.semantics.ops.floats import Function, float_op, inherited, is_narrow, ulp
from spvcheck.semantics.ops.interfaces import Machine
from spvcheck.semantics.ops.reals import Array, Format

Tolerance = Callable[[Format, Array, Array], Array | float]
"""From the format, the operand and the exact result to the device's greatest error."""


def _exponential(f: Format, x: Array, y: Array) -> Array:
    bound: Array = (3 + 2 * abs(x)) * ulp(f) * y
    return bound


def _logarithmic(f: Format, x: Array, y: Array) -> Array:
    # One more rounding and a scaled absolute error, since other bases are reached by a product.
    return 5 * ulp(f) * abs(y) + (2**-6 if is_narrow(f) else 2**-20)


def _periodic(f: Format, x: Array, y: Array) -> float:
    return 2**-7 if is_narrow(f) else 2**-11


def _smooth(
    name: str, function: Function, tolerance: Tolerance, low: float, high: float, **more: Any
) -> OpDef:
    def meaning(m: Machine, f: Format, x: Array) -> Array:
        value, (least, most) = x["value"], reals.bounds(x)
        m.unpromised((least < low) | (most > high) | (x["error"] > abs(value) / 256))
        exact = function(value)
        carried = np.maximum(abs(function(least) - exact), abs(function(most) - exact))
        return f.approximate(exact, 2 * carried + tolerance(f, value, exact))

    return float_op(f"math.{name}", 1, meaning, **more)


def _erf(x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), np.float64)


OPS = [
    _smooth("sqrt", np.sqrt, lambda f, x, y: 5 * ulp(f) * y, 2**-14, 2**14),
    _smooth("rsqrt", lambda x: 1 / np.sqrt(x), lambda f, x, y: 2 * ulp(f) * y, 2**-14, 2**14),
    _smooth("exp", np.exp, _exponential, -64, 64),
    _smooth("exp2", np.exp2, _exponential, -64, 64, rare=True),
    _smooth("log", np.log, _logarithmic, 2**-14, 2**30),
    _smooth("log2", np.log2, _logarithmic, 2**-14, 2**30),
    _smooth("log10", np.log10, _logarithmic, 2**-14, 2**30),
    _smooth("sin", np.sin, _periodic, -math.pi, math.pi),
    _smooth("cos", np.cos, _periodic, -math.pi, math.pi),
    _smooth("tan", np.tan, inherited, -1, 1),
    _smooth("asin", np.arcsin, inherited, -0.9, 0.9, since=19),
    _smooth("acos", np.arccos, inherited, -0.9, 0.9, since=19),
    _smooth("atan", np.arctan, inherited, -64, 64),
    _smooth("sinh", np.sinh, inherited, -4, 4, since=19),
    _smooth("cosh", np.cosh, inherited, -4, 4, since=19),
    _smooth("tanh", np.tanh, inherited, -4, 4),
    _smooth("asinh", np.arcsinh, inherited, -2, 8, since=19),
    _smooth("acosh", np.arccosh, inherited, 1.25, 8, since=19),
    _smooth("atanh", np.arctanh, inherited, -0.75, 0.75, since=19),
    _smooth("expm1", np.expm1, inherited, -4, 4),
    _smooth("log1p", np.log1p, inherited, -0.75, 1024),
    _smooth("erf", _erf, inherited, -4, 4, rare=True),
]
