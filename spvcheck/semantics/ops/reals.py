"""Floats with a bound on the error that Vulkan allows a device.

A device may reassociate, distribute, factor and contract, so a bound holds for all those forms of an
expression and not only for the one in the source. docs/floats.md has the rules.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from spvcheck.ir.builtin import F32, FloatType

Array = NDArray[Any]

_FIELDS = {
    "value": "The source's result, bit for bit.",
    "error": "How far the device's result may be from `value`.",
    "ideal": "The result in precise arithmetic, on which all forms of the expression agree.",
    "magnitude": "The sum of the absolute values of its terms.",
    "terms": "How many terms it has, exact zeros aside.",
    "carried": "The error of those terms in all, before they are added.",
    "grain": "A power of two that divides every term, if every form is exact. Otherwise 0.",
    "most": "A bound on the intermediate results of every form, which must not overflow.",
    "least": "The smallest product of some of a term's factors, which a device may flush to zero.",
    "common": "A bound below the factors that all terms may share, whose reciprocal must not overflow.",
    "kept": "Not 0 for a NaN, an infinity or a zero that the device must give as it is.",
}
REAL = np.dtype([(name, np.float64) for name in _FIELDS])
_BYTES = np.dtype((np.void, REAL.itemsize))
KEPT, CONSTANT = 1, 2
"""Values of `kept`. The second is for an infinity that comes from a constant."""

MOST_DISTRIBUTED = 8
"""A product with a longer sum, or of two sums, counts as one term of the sum around it."""

DTYPES = {
    "f16": "float16", "f32": "float32", "f64": "float64", "bf16": "bfloat16",
    "f8E4M3FN": "float8_e4m3fn", "f8E5M2": "float8_e5m2", "f8E4M3": "float8_e4m3",
    "f8E5M2FNUZ": "float8_e5m2fnuz", "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz", "f8E3M4": "float8_e3m4",
    "f8E8M0FNU": "float8_e8m0fnu",
}  # fmt: skip
"""The float kinds that can be interpreted."""


@dataclass(frozen=True)
class Format:
    dtype: Any
    epsilon: float
    tiny: float
    largest: float

    @property
    def has_specials(self) -> bool:
        """Whether it has NaN, infinities and signed zeros. Most 8-bit formats lack some."""
        return bool(np.dtype(self.dtype).itemsize > 1)

    def round(self, exact: Array) -> Array:
        return exact.astype(self.dtype).astype(np.float64)

    def neighbours(self, exact: Array) -> tuple[Array, Array]:
        """The nearest numbers of this format that are not above, and not below."""
        near = exact.astype(self.dtype)
        less, more = (np.nextafter(near, np.full_like(near, end)) for end in (-self.largest, self.largest))
        rounded, less, more = (one.astype(np.float64) for one in (near, less, more))
        return np.where(rounded > exact, less, rounded), np.where(rounded < exact, more, rounded)

    def to_bits(self, values: Array) -> Array:
        stored = values.astype(self.dtype)
        return stored.view(f"u{stored.itemsize}").astype(object)

    @np.errstate(invalid="ignore")
    def from_bits(self, bits: Array) -> Array:
        stored: Array = bits.astype(f"u{np.dtype(self.dtype).itemsize}").view(self.dtype)
        return stored.astype(np.float64)

    def unpromised(self, x: Array) -> Array:
        """Where Vulkan promises nothing: possible overflow, denormals taken as exact, and lost specials."""
        size = abs(x["value"])
        in_range = np.maximum(size + x["error"], x["most"]) <= self.largest
        unpromised: Array = (~in_range & (x["kept"] == 0)) | ((size > x["error"]) & (size < self.tiny))
        return unpromised

    def approximate(self, exact: Array, ideal: Array, error: Array) -> Array:
        """One term, which the source rounds from `exact`. A device may be `error` from `ideal` or flush."""
        size, error = abs(ideal), error + self.tiny
        factor = _factor(size)
        result = _real(ideal, size, 1.0, error, 0.0, size + error, factor, factor)
        return self._with_error(result, exact, error)

    def add(self, a: Array, b: Array) -> Array:
        ideal, terms = a["ideal"] + b["ideal"], a["terms"] + b["terms"]
        # With a factor taken out, the rest may cancel to a denormal.
        factor = np.maximum(np.minimum(a["most"], b["most"]), 1)
        flushes = (ideal != 0) & (abs(ideal) < self.tiny * factor)
        carried = a["carried"] + b["carried"] + self.tiny * np.where(flushes, factor, 1)
        grain = np.where(flushes, 0.0, np.minimum(a["grain"], b["grain"]))
        magnitude, most = a["magnitude"] + b["magnitude"], a["most"] + b["most"]
        rest = _factor(abs(ideal) / factor)
        least = np.minimum(np.minimum(a["least"], b["least"]), rest)
        common = _factor(np.maximum(a["common"] * (a["terms"] > 0), b["common"] * (b["terms"] > 0)))
        total = _real(ideal, magnitude, terms, carried, grain, most, least, np.minimum(common, rest))
        return self._settle(total, a["value"] + b["value"])

    def subtract(self, a: Array, b: Array) -> Array:
        return self.add(a, with_sign(b, np.negative))

    def multiply(self, a: Array, b: Array) -> Array:
        ideal, magnitude, terms, grain, least, common = (
            a[name] * b[name] for name in ("ideal", "magnitude", "terms", "grain", "least", "common")
        )
        whole = (terms > MOST_DISTRIBUTED) | (np.minimum(a["terms"], b["terms"]) > 1)
        flushes = least < self.tiny
        most, outermost = (_most_of_product(a[name], b[name]) for name in ("most", "magnitude"))
        carried = a["carried"] * (b["magnitude"] + b["carried"]) + b["carried"] * a["magnitude"]
        steps = np.maximum(a["terms"] + b["terms"] - 1, np.minimum(terms, MOST_DISTRIBUTED))
        carried += self._rounding(np.where(whole, steps, 1), magnitude + carried)
        # What is flushed is below `tiny`, but the other factors scale it.
        lost = np.where(whole, outermost + steps, most + terms)
        carried += self.tiny * np.where(terms == 0, 0, np.where(flushes, lost, 1))
        terms, least = np.where(whole, 1, terms), np.where(whole, common, least)
        grain = np.where(terms == 0, np.inf, np.where(flushes, 0.0, grain))
        product = _real(ideal, magnitude, terms, carried, grain, most, least, common)
        return self._settle(product, a["value"] * b["value"])

    def divide(self, a: Array, b: Array) -> Array:
        """As a product with the reciprocal, which Vulkan gives 2.5 ULP if the divisor is in range."""
        size, off, limits = abs(b["ideal"]), deviation(b), self.of_functions
        low = np.where((size - off >= limits.tiny) & (size + off <= 1 / limits.tiny), size - off, np.nan)
        inverse = self.approximate(1 / b["value"], 1 / b["ideal"], (off / size + 2.5 * limits.epsilon) / low)
        # Divisors may be multiplied first. The 2 makes that overflow here if their product could flush.
        smallest = np.where(b["common"] < 1, np.minimum(b["common"], low), low)
        inverse["most"] = np.where(smallest < 1, 2, 1) / smallest
        inverse["least"] = inverse["common"] = _factor(1 / b["most"])
        return self.with_value(self.multiply(a, inverse), a["value"] / b["value"])

    def convert(self, x: Array, source: "Format") -> Array:
        """Correctly rounded, in either direction. Nothing is rearranged across a conversion that rounds."""
        error, kept = source.rearranged(x), x.copy()
        kept["carried"] = error + self.tiny
        if self.epsilon <= source.epsilon:
            return self._settle(kept, x["value"])
        kept["most"] = x["magnitude"]
        rounded = self.approximate(x["value"], x["ideal"], error + self._rounding(1, abs(x["ideal"]) + error))
        return where(self._is_exact(x), self._settle(kept, x["value"]), rounded)

    @property
    def of_functions(self) -> "Format":
        """The format that sets the precision of division and functions. Doubles need only that of singles."""
        return max(self, format_of(F32), key=lambda one: one.epsilon)

    def rearranged(self, x: Array) -> Array:
        """How far from `ideal` the terms may come to, added in any order and rounded at every step."""
        error: Array = x["carried"] + self._rounding(
            np.maximum(x["terms"] - 1, 0), x["magnitude"] + x["carried"]
        )
        return error

    def with_value(self, x: Array, exact: Array) -> Array:
        """The same on the device, but the source rounds it from `exact`."""
        return self._with_error(x.copy(), exact, deviation(x))

    def _rounding(self, steps: Array | int, size: Array) -> Array:
        """Each step may round either way. `ideal` is itself a rounded double."""
        error: Array = np.expm1(steps * (self.epsilon + 2.0**-52)) * size
        return error

    def _is_exact(self, x: Array) -> Array:
        exact: Array = (x["grain"] >= self.tiny) & (x["magnitude"] * self.epsilon < 2 * x["grain"])
        return exact

    def _settle(self, x: Array, exact: Array) -> Array:
        is_exact = self._is_exact(x)
        x["grain"] = np.where(is_exact, x["grain"], 0.0)
        x["most"] *= np.where(is_exact, 1, 1 + self.epsilon)
        return self._with_error(x, exact, np.where(is_exact, 0.0, self.rearranged(x)))

    def _with_error(self, x: Array, exact: Array, off: Array) -> Array:
        x["value"], x["kept"] = self.round(exact), 0
        x["error"] = np.fmin(abs(x["value"] - x["ideal"]) + off, np.inf)  # NaN becomes infinite.
        return x


@cache
def format_of(type_: FloatType) -> Format:
    dtype = np.dtype(DTYPES[type_.name]).type  # Importing ml_dtypes has taught numpy the other names.
    finfo: Any = ml_dtypes.finfo  # Only some of its releases have annotations.
    info = finfo(dtype)
    return Format(dtype, float(info.eps), float(info.smallest_normal), float(info.max))


def exactly(values: Array) -> Array:
    """Numbers that the device holds exactly."""
    fraction, exponent = np.frexp(np.where(np.isfinite(values), values, 1.0))
    digits = np.ldexp(fraction, 53).astype(np.int64)
    grain = np.ldexp((digits & -digits).astype(np.float64), exponent - 53)
    size, zero = abs(values), values == 0
    factor = _factor(size)
    return _real(values, size, ~zero, 0.0, np.where(zero, np.inf, grain), size, factor, factor)


def where(condition: Array, yes: Array, no: Array) -> Array:
    """`np.where`, which is ten times slower on records than on their bytes."""
    if yes.dtype is REAL and no.dtype is REAL:
        return np.where(condition, yes.view(_BYTES), no.view(_BYTES)).view(REAL)
    return np.where(condition, yes, no)


def repeated(lane: Array, shape: tuple[int, ...]) -> Array:
    return lane.repeat(prod(shape)).reshape(shape)


def with_sign(x: Array, change: Callable[[Array], Array]) -> Array:
    signed = x.copy()
    signed["value"], signed["ideal"] = change(x["value"]), change(x["ideal"])
    return signed


def with_factors(x: Array, most: Array, least: Array) -> Array:
    """`x` as the result of a function whose last steps a device may merge with a product around it."""
    merged = x.copy()
    merged["most"] = np.maximum(x["most"], most)
    merged["least"] = merged["common"] = np.minimum(x["least"], least)
    return merged


def either(pick: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """A minimum or maximum. Where the operands' errors overlap, the device may choose the other one."""
    value, ideal = pick(a["value"], b["value"]), pick(a["ideal"], b["ideal"])
    larger = {name: np.maximum(a[name], b[name]) for name in ("magnitude", "terms", "carried", "most")}
    smaller = {name: np.minimum(a[name], b[name]) for name in ("grain", "least", "common")}
    both = _real(ideal, **larger, **smaller)
    both["value"], both["error"] = value, abs(value - ideal) + np.maximum(deviation(a), deviation(b))
    apart = abs(a["value"] - b["value"]) > a["error"] + b["error"]
    apart |= ~(np.isfinite(a["value"]) & np.isfinite(b["value"]))
    is_first = (value == a["value"]) | (np.isnan(value) & np.isnan(a["value"]))
    return where(apart, where(is_first, a, b), both)


def bounds(x: Array) -> tuple[Array, Array]:
    return x["value"] - x["error"], x["value"] + x["error"]


def deviation(x: Array) -> Array:
    """How far the device's result may be from `ideal`."""
    off: Array = x["error"] - abs(x["value"] - x["ideal"])
    return off


def _factor(size: Array) -> Array:
    return np.where(size == 0, 1.0, np.minimum(size, 1))


def _most_of_product(a: Array, b: Array) -> Array:
    most: Array = np.maximum(np.maximum(a, b), a * b)
    return most


def _real(
    ideal: Array,
    magnitude: Array,
    terms: Array | float,
    carried: Array | float,
    grain: Array | float,
    most: Array,
    least: Array,
    common: Array,
) -> Array:
    real = np.zeros(ideal.shape, REAL)
    real["value"] = real["ideal"] = ideal
    real["magnitude"], real["terms"], real["carried"], real["grain"] = magnitude, terms, carried, grain
    real["most"], real["least"], real["common"] = most, least, common
    return real
