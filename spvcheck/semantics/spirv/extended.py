"""The instructions of GLSL.std.450 and OpenCL.std, by number."""

import math
from collections.abc import Callable
from functools import partial

from spvcheck.semantics.spirv import float_parts, linear_algebra
from spvcheck.semantics.spirv.values import Meaning, Site, arithmetic, lanewise, plain
from spvcheck.semantics.symbolic import bitvectors, ieee754
from spvcheck.semantics.symbolic.bitvectors import ORDERS, OnTerms
from spvcheck.semantics.symbolic.terms import FALSE, Term, constant, ite

Table = dict[int, tuple[str, Meaning]]


def _clamp(greater: OnTerms, lesser: OnTerms, above: OnTerms) -> Meaning:
    def run(site: Site, x: Term, low: Term, high: Term) -> Term:
        return site.undefined_value(above(low, high), "has its bounds crossed", lesser(greater(x, low), high))

    return lanewise(run)


def _float_clamp(site: Site, x: Term, low: Term, high: Term) -> Term:
    clamped = ieee754.lesser_of(ieee754.greater_of(x, low), high)
    clamped = site.undefined_value(ieee754.less(high, low), "has its bounds crossed", clamped)
    has_nan = site.encoding.is_nan(x) | site.encoding.compare("uno", low, high)
    # It gives one of its operands, though nothing says which.
    only_nans = site.encoding.is_nan(x) & site.encoding.is_nan(low) & site.encoding.is_nan(high)
    return site.undefined_value(has_nan & ~only_nans, "is given a NaN", clamped)


def _highest_bit(x: Term) -> Term:
    return constant(x.width - 1, x.width) - bitvectors.leading_zeros(x)


def _lowest_bit(x: Term) -> Term:
    return ite(x.eq(0), constant(-1, x.width), bitvectors.trailing_zeros(x))


def _within(function: str, outside: Callable[[Term, Term], Term]) -> Meaning:
    """Arithmetic that GLSL leaves undefined for some operands that the source op takes."""

    def run(site: Site, a: Term, b: Term) -> Term:
        return site.undefined_value(outside(a, b), "is outside its domain", site.apply(function, a, b))

    return lanewise(run)


def _extremum(pick: OnTerms, function: str) -> Meaning:
    """`function` gives the result if an operand is NaN."""

    def run(site: Site, a: Term, b: Term) -> Term:
        unordered = site.encoding.compare("uno", a, b)
        return pick(a, b) if unordered is FALSE else ite(unordered, site.apply(function, a, b), pick(a, b))

    return lanewise(run)


def _functions(names: dict[int, str]) -> Table:
    """Those that the math dialect has under the same name."""
    return {number: (name, arithmetic(name.lower())) for number, name in names.items()}


_SIGNED_CLAMP = _clamp(bitvectors.signed_max, bitvectors.signed_min, ORDERS["sgt"])
_UNSIGNED_CLAMP = _clamp(bitvectors.unsigned_max, bitvectors.unsigned_min, ORDERS["ugt"])
_LEAST = _extremum(ieee754.lesser_of, "least number")
_GREATEST = _extremum(ieee754.greater_of, "greatest number")

_GLSL: Table = {
    **_functions({
        2: "RoundEven", 3: "Trunc", 8: "Floor", 9: "Ceil", 13: "Sin", 14: "Cos", 15: "Tan", 16: "Asin",
        17: "Acos", 18: "Atan", 19: "Sinh", 20: "Cosh", 21: "Tanh", 22: "Asinh", 23: "Acosh", 24: "Atanh",
        27: "Exp", 28: "Log", 29: "Exp2", 30: "Log2", 31: "Sqrt", 50: "Fma",
    }),
    1: ("Round", arithmetic("round with halves either way")),
    4: ("FAbs", plain(ieee754.absolute)),
    5: ("SAbs", plain(bitvectors.magnitude)),
    6: ("FSign", float_parts.sign),
    7: ("SSign", plain(lambda x: x.ashr(x.width - 1) | (~x.eq(0)).zext(x.width))),
    10: ("Fract", float_parts.fraction),
    11: ("Radians", float_parts.times(math.pi / 180)),
    12: ("Degrees", float_parts.times(180 / math.pi)),
    25: ("Atan2", _within("atan2", lambda y, x: ieee754.is_zero(y) & ieee754.is_zero(x))),
    26: ("Pow", _within("powf", lambda x, y: ite(ieee754.is_zero(x), y.sign | ieee754.is_zero(y), x.sign))),
    32: ("InverseSqrt", arithmetic("rsqrt")),
    37: ("FMin", _extremum(ieee754.lesser_of, "FMin")),
    38: ("UMin", plain(bitvectors.unsigned_min)),
    39: ("SMin", plain(bitvectors.signed_min)),
    40: ("FMax", _extremum(ieee754.greater_of, "FMax")),
    41: ("UMax", plain(bitvectors.unsigned_max)),
    42: ("SMax", plain(bitvectors.signed_max)),
    43: ("FClamp", lanewise(_float_clamp)),
    44: ("UClamp", _UNSIGNED_CLAMP),
    45: ("SClamp", _SIGNED_CLAMP),
    46: ("FMix", float_parts.mix),
    48: ("Step", float_parts.step),
    49: ("SmoothStep", float_parts.smooth_step),
    52: ("FrexpStruct", float_parts.split_exponent),
    53: ("Ldexp", float_parts.load_exponent),
    54: ("PackSnorm4x8", float_parts.pack_normalized(8, signed=True)),
    55: ("PackUnorm4x8", float_parts.pack_normalized(8, signed=False)),
    56: ("PackSnorm2x16", float_parts.pack_normalized(16, signed=True)),
    57: ("PackUnorm2x16", float_parts.pack_normalized(16, signed=False)),
    58: ("PackHalf2x16", float_parts.pack_halves),
    60: ("UnpackSnorm2x16", float_parts.unpack_normalized(16, signed=True)),
    61: ("UnpackUnorm2x16", float_parts.unpack_normalized(16, signed=False)),
    62: ("UnpackHalf2x16", float_parts.unpack_halves),
    63: ("UnpackSnorm4x8", float_parts.unpack_normalized(8, signed=True)),
    64: ("UnpackUnorm4x8", float_parts.unpack_normalized(8, signed=False)),
    66: ("Length", linear_algebra.length),
    67: ("Distance", linear_algebra.distance),
    68: ("Cross", linear_algebra.cross),
    69: ("Normalize", linear_algebra.normalized),
    71: ("Reflect", linear_algebra.reflected),
    73: ("FindILsb", plain(_lowest_bit)),
    74: ("FindSMsb", plain(lambda x: _highest_bit(ite(x.sign, ~x, x)))),
    75: ("FindUMsb", plain(_highest_bit)),
    79: ("NMin", _LEAST),
    80: ("NMax", _GREATEST),
}  # fmt: skip

_OPENCL: Table = {
    **_functions({
        0: "acos", 1: "acosh", 3: "asin", 4: "asinh", 6: "atan", 7: "atan2", 8: "atanh", 12: "ceil",
        14: "cos", 15: "cosh", 18: "erf", 19: "exp", 20: "exp2", 22: "expm1", 25: "floor", 26: "fma",
        37: "log", 38: "log2", 39: "log10", 40: "log1p", 55: "round", 56: "rsqrt", 57: "sin", 59: "sinh",
        61: "sqrt", 62: "tan", 63: "tanh", 66: "trunc",
    }),
    13: ("copysign", plain(lambda x, y: ieee754.with_sign(x, y.sign))),
    23: ("fabs", plain(ieee754.absolute)),
    27: ("fmax", _GREATEST),
    28: ("fmin", _LEAST),
    29: ("fmod", arithmetic("remf")),
    48: ("pow", arithmetic("powf")),
    53: ("rint", arithmetic("roundeven")),
    99: ("mix", float_parts.bounded_mix),
    141: ("s_abs", plain(bitvectors.magnitude)),
    149: ("s_clamp", _SIGNED_CLAMP),
    150: ("u_clamp", _UNSIGNED_CLAMP),
    151: ("clz", plain(bitvectors.leading_zeros)),
    152: ("ctz", plain(bitvectors.trailing_zeros)),
    156: ("s_max", plain(bitvectors.signed_max)),
    157: ("u_max", plain(bitvectors.unsigned_max)),
    158: ("s_min", plain(bitvectors.signed_min)),
    159: ("u_min", plain(bitvectors.unsigned_min)),
    160: ("s_mul_hi", plain(partial(bitvectors.high_product, signed=True))),
    166: ("popcount", plain(bitvectors.population)),
    203: ("u_mul_hi", plain(partial(bitvectors.high_product, signed=False))),
}  # fmt: skip

EXTENDED: dict[str, Table] = {"GLSL.std.450": _GLSL, "OpenCL.std": _OPENCL}
