"""Floats with a bound on the error that Vulkan allows a device.

Each carries its bit-exact `value` and a bound on the device's `error`. Vulkan may rearrange sums and
products, so a result counts as exact only if every rearrangement is: `magnitude` is the expression
evaluated on absolute values, and `grain` is a power of two that divides every term. `most` and
`least` are the largest and the smallest product of some of its factors, which must not overflow or flush.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from spvcheck.ir.builtin import FloatType

Array = NDArray[Any]

REAL = np.dtype([(name, np.float64) for name in ("value", "error", "magnitude", "grain", "most", "least")])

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

    def from_bits(self, bits: Array) -> Array:
        stored: Array = bits.astype(f"u{np.dtype(self.dtype).itemsize}").view(self.dtype)
        return stored.astype(np.float64)

    def unpromised(self, x: Array) -> Array:
        """Where Vulkan promises nothing: NaN, infinities, possible overflow, and denormals."""
        size = abs(x["value"])
        in_range = np.maximum(size, x["magnitude"]) + x["error"] <= self.largest
        unpromised: Array = ~in_range | ((size > 0) & (size < self.tiny))
        return unpromised

    def approximate(self, exact: Array, error: Array | float) -> Array:
        """A result that the device computes to within `error`, and may round either way or flush."""
        size = abs(exact) + error
        return _real(self.round(exact), error + 2 * self.epsilon * size + self.tiny, abs(exact), 0.0)

    def settle(self, exact: Array, error: Array | float, magnitude: Array, grain: Array) -> Array:
        """A correctly rounded result of operands that may themselves be off by `error` in all."""
        rounded = self.round(exact)
        certain = (error == 0) & (rounded == exact) & (magnitude * self.epsilon < 2 * grain)
        certain &= grain >= self.tiny
        slack = error + 2 * self.epsilon * (magnitude + error) + self.tiny
        return _real(rounded, np.where(certain, 0.0, slack), magnitude, np.where(certain, grain, 0.0))

    def add(self, a: Array, b: Array) -> Array:
        error, magnitude = a["error"] + b["error"], a["magnitude"] + b["magnitude"]
        return self.settle(a["value"] + b["value"], error, magnitude, np.minimum(a["grain"], b["grain"]))

    def multiply(self, a: Array, b: Array) -> Array:
        error = a["error"] * b["magnitude"] + b["error"] * a["magnitude"] + a["error"] * b["error"]
        grain = np.nan_to_num(a["grain"] * b["grain"], nan=0.0, posinf=np.inf)
        product = self.settle(a["value"] * b["value"], error, a["magnitude"] * b["magnitude"], grain)
        product["most"], product["least"] = a["most"] * b["most"], a["least"] * b["least"]
        product["error"][(product["most"] > self.largest) | (product["least"] < self.tiny)] = np.inf
        return product

    def convert(self, x: Array) -> Array:
        return self.settle(x["value"], x["error"], x["magnitude"], x["grain"])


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
    return _real(values, 0.0, abs(values), np.where(values == 0, np.inf, grain))


def with_value(x: Array, value: Array) -> Array:
    """`x` with another sign."""
    signed = x.copy()
    signed["value"] = value
    return signed


def either(value: Array, a: Array, b: Array) -> Array:
    """A minimum or maximum, for which the device may have chosen the other operand."""
    error, magnitude = (np.maximum(a[name], b[name]) for name in ("error", "magnitude"))
    return _real(value, error, magnitude, np.minimum(a["grain"], b["grain"]))


def bounds(x: Array) -> tuple[Array, Array]:
    return x["value"] - x["error"], x["value"] + x["error"]


def _real(value: Array, error: Array | float, magnitude: Array, grain: Array | float) -> Array:
    real = np.empty(value.shape, REAL)
    real["value"], real["error"], real["magnitude"], real["grain"] = value, error, magnitude, grain
    real["most"], real["least"] = np.maximum(magnitude, 1), np.where(value == 0, 1, np.minimum(abs(value), 1))
    return real
