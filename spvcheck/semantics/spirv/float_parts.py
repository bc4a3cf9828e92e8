"""The extended instructions that take a float apart, or are defined by a formula over others."""

from dataclasses import replace

from spvcheck.ir.builtin import F32
from spvcheck.semantics.spirv.linear_algebra import real
from spvcheck.semantics.spirv.values import Meaning, Site, Value, lanewise
from spvcheck.semantics.symbolic import ieee754
from spvcheck.semantics.symbolic.terms import FALSE, Term, concat, constant, ite

_HALF, _SINGLE = ieee754.ENCODINGS["f16"], ieee754.ENCODINGS["f32"]


def _between(x: Term, low: Term, high: Term) -> Term:
    return ieee754.lesser_of(ieee754.greater_of(x, low), high)


@lanewise
def sign(site: Site, x: Term) -> Term:
    x = site.inspected(x)
    return ite(ieee754.is_zero(x), real(site, 0), ieee754.with_sign(real(site, 1), x.sign))


@lanewise
def fraction(site: Site, x: Term) -> Term:
    return site.apply("subf", x, site.apply("floor", x))


@lanewise
def step(site: Site, edge: Term, x: Term) -> Term:
    return ite(ieee754.less(site.inspected(x), site.inspected(edge)), real(site, 0), real(site, 1))


@lanewise
def mix(site: Site, x: Term, y: Term, a: Term) -> Term:
    rest = site.apply("subf", real(site, 1), a)
    return site.apply("addf", site.apply("mulf", x, rest), site.apply("mulf", y, a))


@lanewise
def bounded_mix(site: Site, x: Term, y: Term, a: Term) -> Term:
    outside = ieee754.less(a, real(site, 0)) | ieee754.less(real(site, 1), a)
    mixed = site.apply("addf", x, site.apply("mulf", site.apply("subf", y, x), a))
    return site.undefined_value(outside, "has a weight outside 0 to 1", mixed)


@lanewise
def smooth_step(site: Site, low: Term, high: Term, x: Term) -> Term:
    share = site.apply("divf", site.apply("subf", x, low), site.apply("subf", high, low))
    t = _between(share, real(site, 0), real(site, 1))
    rest = site.apply("subf", real(site, 3), site.apply("mulf", real(site, 2), t))
    value = site.apply("mulf", site.apply("mulf", t, t), rest)
    return site.undefined_value(~ieee754.less(low, high), "has its edges crossed", value)


def times(factor: float) -> Meaning:
    return lanewise(lambda site, x: site.apply("mulf", x, real(site, factor)))


@lanewise
def load_exponent(site: Site, x: Term, exponent: Term) -> Term:
    encoding = site.encoding
    biased = exponent.sext(exponent.width + 16) + encoding.bias
    power = concat([constant(0, encoding.fraction), biased.zext(encoding.exponent), FALSE])
    outside = ~(biased - 1).ult(2 * encoding.bias)
    return site.undefined_value(outside, "has an exponent out of range", site.apply("mulf", x, power))


def split_exponent(site: Site, x: Value) -> Value:
    encoding = site.operand_encoding

    def parts(lane: Term) -> tuple[Term, Term]:
        half = constant(encoding.bias - 1, encoding.exponent)
        significand = concat([lane.bits(0, encoding.fraction), half, lane.sign])
        exponent = lane.bits(encoding.fraction, encoding.exponent).zext(32) - (encoding.bias - 1)
        is_zero, odd = ieee754.is_zero(lane), ~encoding.is_ordinary(lane)
        return (
            site.undefined_value(odd, "is given no normal number", ite(is_zero, lane, significand)),
            site.undefined_value(odd, "is given no normal number", ite(is_zero, constant(0, 32), exponent)),
        )

    return tuple(zip(*map(parts, x), strict=True)) if isinstance(x, tuple) else parts(x)


def pack_halves(site: Site, vector: Value) -> Term:
    halves = (site.arithmetic.convert(_HALF, _HALF.from_float(x, _SINGLE), None, x, _SINGLE) for x in vector)
    return concat(halves)


def unpack_halves(site: Site, word: Term) -> Value:
    halves = (word.bits(at, 16) for at in (0, 16))
    return tuple(
        site.arithmetic.convert(_SINGLE, _SINGLE.from_float(x, _HALF), None, x, _HALF) for x in halves
    )


def pack_normalized(width: int, *, signed: bool) -> Meaning:
    def run(site: Site, vector: Value) -> Term:
        site = replace(site, type=F32)
        scale, low, high = (real(site, one) for one in ((1 << width - signed) - 1, -signed, 1))
        scaled = (site.apply("mulf", _between(site.inspected(x), low, high), scale) for x in vector)
        rounded = (site.apply("round with halves either way", x) for x in scaled)
        return concat(_SINGLE.to_integer(x, width, signed=signed).value for x in rounded)

    return run


def unpack_normalized(width: int, *, signed: bool) -> Meaning:
    def run(site: Site, word: Term) -> Value:
        numbers = (_SINGLE.from_integer(word.bits(at, width), signed=signed) for at in range(0, 32, width))
        scale = real(site, (1 << width - signed) - 1)
        return tuple(ieee754.greater_of(site.apply("divf", x.value, scale), real(site, -1)) for x in numbers)

    return run
