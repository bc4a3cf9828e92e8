"""What a run needs for concrete inputs: floats are computed, and each undefined value is some number.

Every term of such a run is then a constant.
"""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from spvcheck.ir.builtin import FloatType, IntegerType
from spvcheck.semantics.ops.reals import Format, format_of
from spvcheck.semantics.spirv.values import TO_NEAREST_EVEN, Arithmetic, Hazards, Value
from spvcheck.semantics.symbolic.ieee754 import Converted, Encoding, is_zero
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError, constant, opaque

_NOISE = 0x5A5A5A5A5A5A5A5A
_TO_ZERO, _UPWARDS, _DOWNWARDS = 1, 2, 3


def _round_away(x: float) -> Any:
    return np.trunc(x) + np.copysign(abs(x - np.trunc(x)) >= 0.5, x)


_EXACT: dict[str, Callable[..., Any]] = {
    "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "roundeven": np.rint, "round": _round_away,
    "least number": np.fmin, "greatest number": np.fmax, "FMin": np.fmin, "FMax": np.fmax,
}  # fmt: skip
_ROUNDED: dict[str, Callable[..., Any]] = {
    "addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide, "remf": np.fmod,
    "modf": np.mod, "fma": lambda a, b, c: a * b + c, "sqrt": np.sqrt, "rsqrt": lambda x: 1 / np.sqrt(x),
}  # fmt: skip
_APPROXIMATED: dict[str, Callable[..., Any]] = {
    "sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan,
    "sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh, "asinh": np.arcsinh, "acosh": np.arccosh,
    "atanh": np.arctanh, "atan2": np.arctan2, "exp": np.exp, "exp2": np.exp2, "expm1": np.expm1,
    "log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "powf": np.power, "erf": math.erf,
}  # fmt: skip
_FUNCTIONS = _EXACT | _ROUNDED | _APPROXIMATED
_DOMAINS: dict[str, Callable[..., Any]] = {
    function: holds
    for functions, holds in (
        ("log log2 rsqrt", lambda x: x > 0),
        ("sqrt", lambda x: x >= 0),
        ("asin acos", lambda x: abs(x) <= 1),
        ("acosh", lambda x: x >= 1),
        ("atanh", lambda x: abs(x) < 1),
        ("remf modf", lambda x, y: np.isfinite(x) and np.isfinite(y) and y != 0),
        ("FMin FMax", lambda a, b: np.isnan(a) and np.isnan(b)),
    )
    for function in functions.split()
}
"""Outside these, SPIR-V and GLSL.std.450 leave the result undefined."""
_SUMS = ("addf", "subf", "remf", "modf")
"""Their error grows with their operands, however small the result."""


class UndefinedBehaviourError(Exception):
    """The run cannot go on. It says why."""


@dataclass
class ChosenValues(Hazards):
    """An undefined value has the bits that `choices` has for its reason, or else its usual ones."""

    choices: Mapping[str, int] = field(default_factory=dict)
    met: dict[str, bool] = field(default_factory=dict)
    """The reason of each undefined value that was used, and whether it has usual bits."""

    def arbitrary(self, why: str, width: int, usual: Term | None = None) -> Term:
        self.met[why] = usual is not None
        return constant(self.choices.get(why, _NOISE if usual is None else usual.number), width)

    def loaded(self, value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(map(self.loaded, value))
        return self.arbitrary(self.values[value], value.width) if value in self.values else value

    def forbid(self, why: str, when: Term, *, computes: bool = False) -> None:
        if when is not FALSE and not computes:
            raise UndefinedBehaviourError(why)
        super().forbid(why, when)


@dataclass
class UnknownValues(ChosenValues):
    """An undefined value is a variable, so that whatever depends on it is no constant."""

    def arbitrary(self, why: str, width: int, usual: Term | None = None) -> Term:
        return self.unknown(why, width)


@dataclass
class ComputedFloats(Arithmetic):
    """Results are the nearest floats. With a `seed`, each is off by about as much as a device's may be."""

    seed: int | None = None
    inexact: bool = False
    """Whether a device may differ from a result so far."""
    unpromised: bool = False
    """Whether it has met an infinity, a NaN or a denormal, for which a device may give anything."""

    @cached_property
    def _chance(self) -> random.Random:
        return random.Random(self.seed)

    @np.errstate(all="ignore")
    def apply(self, encoding: Encoding, function: str, *operands: Term) -> Term:
        numbers = [self._number(encoding, one) for one in operands]
        if function == "round with halves either way":
            self.inexact = True
            return self._term(encoding, (np.rint if self.seed is None else _round_away)(*numbers))
        if function not in _FUNCTIONS:
            raise UnmodelledError(f"computing {function} is not modelled")
        exact, epsilon = _FUNCTIONS[function](*numbers), _format(encoding).epsilon
        if function in _APPROXIMATED:
            # Vulkan's loosest bounds, those of the sine and of the arc tangent, are about this.
            exact = self._off(exact, max(2**-11, 8 * epsilon) * max(1, abs(exact)))
        elif function in _ROUNDED:
            size = max(map(abs, numbers)) if function in _SUMS else abs(exact)
            exact = self._off(exact, 4 * epsilon * (size + (abs(numbers[2]) if function == "fma" else 0)))
        return self._term(encoding, exact)

    @np.errstate(all="ignore")
    def convert(
        self, encoding: Encoding, nearest: Converted, mode: int | None, x: Term, source: Encoding | bool
    ) -> Term:
        if isinstance(source, Encoding):
            exact = self._number(source, x)
        else:
            exact = np.float64(x.number - (x.number >> x.width - 1 << x.width) * source)
        if nearest.fits is TRUE and (nearest.exact is TRUE or mode == TO_NEAREST_EVEN):
            return nearest.value
        (below,), (above,) = _format(encoding).neighbours(np.array([exact]))
        if mode is None:
            self.inexact = True
            near = self._number(encoding, nearest.value) if nearest.fits is TRUE else exact
            return self._term(encoding, near if self.seed is None else below if near == above else above)
        directed = {_TO_ZERO: above if exact < 0 else below, _UPWARDS: above, _DOWNWARDS: below}
        return self._term(encoding, directed.get(mode, exact))

    def _off(self, exact: Any, error: Any) -> Any:
        self.inexact = True
        if self.seed is None:
            return exact
        return exact + error * self._chance.choice((-1, 1)) * self._chance.uniform(0.5, 1)

    def _number(self, encoding: Encoding, x: Term) -> Any:
        return self._noted(encoding, _decoded(encoding.name, x.number))

    def _term(self, encoding: Encoding, number: Any) -> Term:
        bits = _format(encoding).to_bits(np.array([self._noted(encoding, number)], np.float64))
        return constant(bits[0], encoding.width)

    def _noted(self, encoding: Encoding, number: Any) -> Any:
        limits = _format(encoding)
        self.unpromised |= not (number == 0 or limits.tiny <= abs(number) <= limits.largest)
        return number


class SpecifiedFloats(ComputedFloats):
    """As IEEE 754 has them. A result that the instruction does not specify is no constant."""

    def apply(self, encoding: Encoding, function: str, *operands: Term) -> Term:
        if all(one.known is not None for one in operands):
            numbers = [self._number(encoding, one) for one in operands]
            in_domain = function not in _DOMAINS or _DOMAINS[function](*numbers)
            if in_domain and not (function in _APPROXIMATED and np.isnan(numbers).any()):
                return super().apply(encoding, function, *operands)
        return encoding.apply(function, *operands)

    def convert(
        self, encoding: Encoding, nearest: Converted, mode: int | None, x: Term, source: Encoding | bool
    ) -> Term:
        return nearest.value if x.known is None else super().convert(encoding, nearest, mode, x, source)


@dataclass
class PromisedFloats(ComputedFloats):
    """A result that the client API does not promise is no constant.

    With a `seed`, the sign of a zero and the bits of a NaN vary too, as far as they may.
    """

    keeps_specials: bool = False

    def inspected(self, encoding: Encoding, x: Term) -> Term:
        return x if x.known is None or self._is_promised(encoding, x) else opaque("unpromised", x.width, x)

    def apply(self, encoding: Encoding, function: str, *operands: Term) -> Term:
        if all(self._is_promised(encoding, one) for one in operands):
            numbers = [self._number(encoding, one) for one in operands]
            if self.keeps_specials or function not in _DOMAINS or _DOMAINS[function](*numbers):
                return self._varied(encoding, super().apply(encoding, function, *operands))
        return encoding.apply(function, *operands)

    def convert(
        self, encoding: Encoding, nearest: Converted, mode: int | None, x: Term, source: Encoding | bool
    ) -> Term:
        if x.known is None or (isinstance(source, Encoding) and not self._is_promised(source, x)):
            return opaque(f"unpromised {encoding.name}", encoding.width, x)
        return self._varied(encoding, super().convert(encoding, nearest, mode, x, source))

    def _off(self, exact: Any, error: Any) -> Any:
        return super()._off(exact, error) if np.isfinite(exact) and np.isfinite(error) else exact

    def _is_promised(self, encoding: Encoding, x: Term) -> bool:
        if x.known is None:
            return False
        exponent, fraction = divmod(x.number % (1 << x.width - 1), 1 << encoding.fraction)
        return fraction == 0 if exponent == 0 else self.keeps_specials or exponent <= 2 * encoding.bias

    def _varied(self, encoding: Encoding, x: Term) -> Term:
        if not self._is_promised(encoding, x):
            return opaque("unpromised", x.width, x)
        if self.seed is not None and encoding.is_nan(x) is TRUE:
            return x ^ self._chance.getrandbits(encoding.fraction - 1) ^ self.seed % 2 << x.width - 1
        if self.seed is not None and not self.keeps_specials and is_zero(x) is TRUE:
            return x ^ self._chance.getrandbits(1) << x.width - 1
        return x


@np.errstate(all="ignore")
def number_as(type_: IntegerType | FloatType, number: float) -> Term:
    if isinstance(type_, IntegerType):
        return constant(int(number), type_.width)
    return constant(format_of(type_).to_bits(np.array([number], np.float64))[0], type_.width)


def float_of(type_: FloatType, bits: int) -> float:
    return float(_decoded(type_.name, bits))


@lru_cache(maxsize=4096)
def _decoded(kind: str, bits: int) -> Any:
    with np.errstate(all="ignore"):
        return format_of(FloatType(kind)).from_bits(np.array([bits], object))[0]


@cache
def _format(encoding: Encoding) -> Format:
    return format_of(FloatType(encoding.name))
