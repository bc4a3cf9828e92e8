"""The full profile's bounds, from "Relative Error as ULPs" in the OpenCL SPIR-V Environment Specification.

OpenCL rounds each op by itself and rearranges nothing, but a sum may take a product before it is rounded. So
each result is one term of `reals`, and what it has `carried` beyond its `error` is that rounding.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.program import Operation
from spvcheck.ir.target import Target
from spvcheck.semantics.ops import fastmath, reals
from spvcheck.semantics.ops.definition import float_format
from spvcheck.semantics.ops.reals import Array, Format
from spvcheck.semantics.ops.specials import has_known_sign

Function = Callable[..., Array]
Bound = Callable[..., Array]
"""From the format, the source's result and the operands to the result with its error."""

_CAPABILITIES = {"f16": "Float16", "f32": "Kernel", "f64": "Float64"}
_OUR_ULPS = 2
"""How far numpy's functions of doubles may be off."""


def applied(target: Target, op: Operation, result: Array, operands: Sequence[Array]) -> Array:
    """`result`, which has Vulkan's bound, with OpenCL's where that holds."""
    capability = _CAPABILITIES.get(str(scalar_of(op.result.type)))
    is_native = target.is_kernel and capability and target.allows(capability)
    if not is_native or op.name not in _BOUNDS or fastmath.flags_of(op) & fastmath.INEXACT:
        return result
    bounded = _BOUNDS[op.name](float_format(op.result), result["value"], *operands)
    return np.where(result["error"] == 0, result, bounded)


def _by_width(f: Format, half: float, single: float, double: float) -> float:
    return {2: half, 4: single, 8: double}[np.dtype(f.dtype).itemsize]


def _ulp(f: Format, size: Array) -> Array:
    return np.where(size == 0, 0, np.ldexp(f.epsilon / 2, np.frexp(size)[1]))


def _term(f: Format, value: Array, off: Array, ulps: float = 0) -> Array:
    """The operands' errors move the precise result by `off`. With no `ulps` it is correctly rounded."""
    # Halves may be rounded toward zero.
    roundings = (off > 0) | (ulps > 0) | bool(_by_width(f, 1, 0, 0))
    error = off + (ulps + roundings) * _ulp(f, (abs(value) + off) * (1 + ulps * f.epsilon))
    term = reals.exactly(value)
    term["error"] = term["carried"] = np.fmin(error + f.tiny * (abs(value) < f.tiny + error), np.inf)
    term["grain"], term["terms"], term["most"] = 0, 1, abs(value) + term["error"]
    return term


def _unrounded(x: Array) -> Array:
    """How far from its value a sum may find it."""
    return np.where(x["grain"] > 0, x["error"], np.maximum(x["error"], x["carried"]))


def _sum(f: Format, value: Array, a: Array, b: Array) -> Array:
    return _term(f, value, _unrounded(a) + _unrounded(b))


def _off_in_product(a: Array, b: Array) -> Array:
    return np.asarray(a["error"] * (abs(b["value"]) + b["error"]) + b["error"] * abs(a["value"]))


def _product(f: Format, value: Array, a: Array, b: Array) -> Array:
    rounded = _term(f, value, _off_in_product(a, b))
    rounded["carried"] += _ulp(f, abs(value)) / 2
    return rounded


def _fused(f: Format, value: Array, a: Array, b: Array, c: Array) -> Array:
    """`value` was rounded to a double first, which can matter if that left it half way between two floats."""
    double = a["value"] * b["value"] + c["value"]
    is_tie = f.round(np.nextafter(double, -np.inf)) != f.round(np.nextafter(double, np.inf))
    off = _off_in_product(a, b) + c["error"] + f.tiny * is_tie * _by_width(f, 1, 1, 0)
    return _term(f, value, off)


def _off(function: Function, *operands: Array) -> Array:
    """For a function that is monotonic in each operand: it is furthest off at a corner of their ranges."""
    middle = function(*(x["value"] for x in operands))
    corners = [function(*corner) for corner in product(*map(reals.bounds, operands))]
    is_exact = np.all([x["error"] == 0 for x in operands], axis=0)
    # An error too small to move a double still counts.
    return np.where(is_exact, 0, np.max(abs(corners - middle), axis=0) + 2.0**-50 * abs(middle))


def _everywhere(*operands: Array) -> Array:
    return np.array(True)


def _function(function: Function, half: float, ulps: float, holds: Function = _everywhere) -> Bound:
    """It has no bound where `holds` is false: there the operands' ranges have a pole or a jump."""

    def bound(f: Format, value: Array, *operands: Array) -> Array:
        off = np.where(holds(*operands), _off(function, *operands), np.inf)
        return _term(f, value, off, _by_width(f, half, ulps, ulps + _OUR_ULPS))

    return bound


def _basic(function: Function, single: float, holds: Function = _everywhere) -> Bound:
    """A quotient or a root. Only singles need not be correctly rounded."""

    def bound(f: Format, value: Array, *operands: Array) -> Array:
        off = np.where(holds(*operands), _off(function, *operands), np.inf)
        return _term(f, value, off, _by_width(f, 1, single, 0))

    return bound


def _sine(f: Format, value: Array, x: Array) -> Array:
    return _term(f, value, x["error"], _by_width(f, 2, 4, 4 + _OUR_ULPS))


def _between_poles(x: Array) -> Array:
    low, high = (np.floor(end / math.pi + 0.5) for end in reals.bounds(x))
    return np.asarray((x["error"] == 0) | ((low == high) & (abs(x["value"]) < 2**20)))


def _has_one_power(base: Array, exponent: Array) -> Array:
    return np.asarray(has_known_sign(base) & ((base["value"] > 0) | (exponent["error"] == 0)))


def _constant(f: Format, like: Array, number: float) -> Array:
    return reals.exactly(f.round(np.full(like.shape, number)))


def _formula(steps: Callable[[Format, Array], Array], instruction: Bound) -> Bound:
    """MLIR computes it from other functions. That is allowed, and so is OpenCL's own instruction."""

    def bound(f: Format, value: Array, x: Array) -> Array:
        computed, direct = steps(f, x), instruction(f, value, x)
        return _term(f, value, abs(computed["value"] - value) + computed["error"] + direct["error"])

    return bound


def _plus(f: Format, x: Array, number: float) -> Array:
    return _sum(f, f.round(x["value"] + number), x, _constant(f, x, number))


def _natural_log(f: Format, x: Array) -> Array:
    return _BOUNDS["math.log"](f, f.round(np.log(x["value"])), x)


def _exp_less_one(f: Format, x: Array) -> Array:
    return _plus(f, _BOUNDS["math.exp"](f, f.round(np.exp(x["value"])), x), -1)


def _log_to(base: int, function: Function) -> Bound:
    def steps(f: Format, x: Array) -> Array:
        natural, scale = _natural_log(f, x), _constant(f, x, 1 / math.log(base))
        return _product(f, f.round(natural["value"] * scale["value"]), natural, scale)

    return _formula(steps, _function(function, 2, 3))


_BOUNDS: dict[str, Bound] = {
    "arith.addf": _sum,
    "arith.subf": _sum,
    "arith.mulf": _product,
    "arith.divf": _basic(np.divide, 2.5, lambda a, b: has_known_sign(b)),
    "math.fma": _fused,
    "math.sqrt": _basic(np.sqrt, 3),
    "math.rsqrt": _function(lambda x: 1 / np.sqrt(x), 1, 2),
    "math.exp": _function(np.exp, 2, 3),
    "math.exp2": _function(np.exp2, 2, 3),
    "math.expm1": _formula(_exp_less_one, _function(np.expm1, 2, 3)),
    "math.log": _function(np.log, 2, 3),
    "math.log2": _log_to(2, np.log2),
    "math.log10": _log_to(10, np.log10),
    "math.log1p": _formula(lambda f, x: _natural_log(f, _plus(f, x, 1)), _function(np.log1p, 2, 2)),
    "math.powf": _function(np.power, 4, 16, _has_one_power),
    "math.sin": _sine,
    "math.cos": _sine,
    "math.tan": _function(np.tan, 2, 5, _between_poles),
    "math.asin": _function(np.arcsin, 2, 4),
    "math.acos": _function(np.arccos, 2, 4),
    "math.atan": _function(np.arctan, 2, 5),
    "math.atan2": _function(np.arctan2, 2, 6, lambda y, x: has_known_sign(y) & has_known_sign(x)),
    "math.sinh": _function(np.sinh, 2, 4),
    "math.cosh": _function(np.cosh, 2, 4),
    "math.tanh": _function(np.tanh, 2, 5),
    "math.asinh": _function(np.arcsinh, 2, 4),
    "math.acosh": _function(np.arccosh, 2, 4),
    "math.atanh": _function(np.arctanh, 2, 5),
    "math.erf": _function(np.vectorize(math.erf, [float]), 4, 16),
}
"""A function's numbers are its ULPs for halves, and for singles and doubles."""
