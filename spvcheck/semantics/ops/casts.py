"""Ops that turn one scalar type into another, lane by lane."""

from collections.abc import Callable

import numpy as np

from spvcheck.ir.builtin import (
    BF16,
    F16,
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    INDEX,
    FloatType,
    IntegerType,
    ScalarType,
)
from spvcheck.ir.kernel import Op, scalar_of
from spvcheck.semantics.ops import reals
from spvcheck.semantics.ops.definition import (
    Builder,
    Machine,
    Meaning,
    OpDef,
    bits,
    float_format,
    like,
    listed,
    spell_cast,
    types_of,
    wrap,
)
from spvcheck.semantics.ops.floats import stepped
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.symbolic import Prover, encoding, lanewise
from spvcheck.semantics.symbolic.ieee754 import Converted, is_zero
from spvcheck.semantics.symbolic.terms import Term

Relation = Callable[[ScalarType, ScalarType], bool]

_COMMON = (I32, F32, INDEX, I8, I16, F16, I1)
_ALL = (*_COMMON, I64, F64, BF16)
_FOR_BOOLEANS = ("arith.extsi", "arith.extui", "arith.trunci", "arith.uitofp")


_ROUNDING_MODES = ("", "to_nearest_even", "toward_zero", "downward", "upward", "to_nearest_away")
_SCALE = FloatType("f8E8M0FNU")


def _cast(
    name: str,
    relation: Relation,
    meaning: Meaning,
    prove: Callable[..., Term],
    variants: tuple[str, ...] = (),
) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        # The kernel's own types where they fit, so that casts join its chains.
        own = (b.integer(), b.floating(), b.integer(), b.floating())
        others: tuple[ScalarType, ...] = _ALL if b.wild else _COMMON
        pairs = [(s, t) for s in own for t in own if relation(s, t)]
        pairs += [pair for s in own for t in others for pair in ((s, t), (t, s)) if relation(*pair)][:6]
        if not b.wild and name not in _FOR_BOOLEANS:
            pairs, others = [pair for pair in pairs if I1 not in pair], tuple(t for t in others if t != I1)
        source, target = b.pick(pairs or [(s, t) for s in others for t in others if relation(s, t)])
        type_ = source if name.startswith("index.") else b.shaped(source)
        b.emit(name, [b.value(type_)], [like(type_, target)], [_variant(b, op)] if variants else [])

    def fits(op: Op) -> bool:
        return relation(scalar_of(op.operands[0].type), scalar_of(op.result.type))

    return OpDef(name, build, _spell, meaning, variants, fits, lanewise=True, symbolic=lanewise(prove))


def _variant(b: Builder, op: OpDef) -> str:
    if op.name == "arith.trunci":
        return b.pick(("", "", "", "", *op.variants)) if b.offers("truncation flags") else ""
    # Vulkan allows a rounding mode only on the way to a 16-bit store, so few such kernels can be run.
    return b.pick(op.variants) if b.wild and b.offers("rounding modes") else ""


def _spell(op: Op) -> str:
    if not any(op.attributes):
        return spell_cast(op)
    (variant,) = op.attributes
    words = f"overflow<{variant}>" if op.name == "arith.trunci" else variant
    return f"{op.operands[0]} {words} : {op.operands[0].type} to {op.result.type}"


def _scaling(name: str, relation: Relation) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        floats = (b.floating(), F32, F16, FloatType("f4E2M1FN"))
        source, target = b.pick([(s, t) for s in floats for t in floats if relation(s, t)])
        type_ = b.shaped(source)
        scale = like(type_, b.pick((_SCALE, F32)))
        b.emit(name, [b.value(type_), b.value(scale)], [like(type_, target)])

    return OpDef(
        name,
        build,
        lambda op: f"{listed(op.operands)} : {types_of(op.operands)} to {op.result.type}",
        None,
        fits=lambda op: relation(scalar_of(op.operands[0].type), scalar_of(op.result.type)),
        lanewise=True,
        rare=True,
        why_not_run="no release lowers it, and the interpreter has no meaning for it",
    )


def _widens(kind: type[IntegerType] | type[FloatType]) -> Relation:
    return lambda s, t: isinstance(s, kind) and isinstance(t, kind) and s.width < t.width


def _narrows(kind: type[IntegerType] | type[FloatType]) -> Relation:
    return lambda s, t: _widens(kind)(t, s)


def _between(source: type[ScalarType], target: type[ScalarType]) -> Relation:
    return lambda s, t: isinstance(s, source) and isinstance(t, target)


def _to_or_from_index(s: ScalarType, t: ScalarType) -> bool:
    return INDEX in (s, t) and (isinstance(s, IntegerType) or isinstance(t, IntegerType))


def _same_width(s: ScalarType, t: ScalarType) -> bool:
    sized = IntegerType | FloatType
    return isinstance(s, sized) and isinstance(t, sized) and s != t and s.width == t.width


def _resize(reading: str) -> Meaning:
    return lambda m, op, x: wrap(getattr(bits(m, op.operands[0], x), reading), m.width(op.result.type))


def _truncate(m: Machine, op: Op, x: Array) -> Array:
    source = bits(m, op.operands[0], x)
    result = bits(m, op.result, wrap(x, m.width(op.result.type)))
    if "nsw" in op.attributes:
        m.undefined(result.s != source.s)
    if "nuw" in op.attributes:
        m.undefined(result.u != source.u)
    return result.u


def _to_float(reading: str) -> Meaning:
    def run(m: Machine, op: Op, x: Array) -> Array:
        numbers = getattr(bits(m, op.operands[0], x), reading)
        near = reals.exactly(numbers.astype(np.float64))
        near["error"] = np.where(abs(numbers) > 2**53, near["magnitude"] * 2.0**-52, 0.0)
        return float_format(op.result).convert(near)

    return run


def _to_integer(*, signed: bool) -> Meaning:
    def run(m: Machine, op: Op, x: Array) -> Array:
        width = m.width(op.result.type)
        whole = stepped(m, np.trunc, x)
        low = -(2.0 ** (width - 1)) if signed else 0.0
        inside = (whole >= low) & (whole < low + 2.0**width)
        m.undefined(~inside)
        return wrap(np.asarray(np.frompyfunc(int, 1, 1)(np.where(inside, whole, 0))), width)

    return run


def bits_of(m: Machine, type_: ScalarType, x: Array) -> Array:
    """The bits of scalars. Those of an inexact float are not promised, nor is the sign of a zero."""
    if not isinstance(type_, FloatType):
        return x
    m.unpromised((x["error"] > 0) | (x["value"] == 0))
    return reals.format_of(type_).to_bits(x["value"])


def from_bits(type_: ScalarType, x: Array) -> Array:
    return reals.exactly(reals.format_of(type_).from_bits(x)) if isinstance(type_, FloatType) else x


def _bitcast(m: Machine, op: Op, x: Array) -> Array:
    return from_bits(scalar_of(op.result.type), bits_of(m, scalar_of(op.operands[0].type), x))


def _convert(m: Machine, op: Op, x: Array) -> Array:
    return float_format(op.result).convert(x)


def _round(m: Machine, op: Op, x: Array) -> Array:
    """Any conversion may round either way on the device, so a mode changes the value but not the error."""
    result, exact = _convert(m, op, x), x["value"]
    below, above = float_format(op.result).neighbours(exact)
    directed = {
        "downward": below,
        "upward": above,
        "toward_zero": np.where(exact < 0, above, below),
        "to_nearest_away": np.where(
            exact - below == above - exact, np.where(exact < 0, below, above), result["value"]
        ),
    }
    return reals.with_value(result, directed.get("".join(op.attributes), result["value"]))


def _prove_signed(m: Prover, op: Op, x: Term) -> Term:
    return x.sext(m.width(op.result.type))


def _prove_unsigned(m: Prover, op: Op, x: Term) -> Term:
    result = x.zext(m.width(op.result.type))
    for flag, extend in (("nsw", result.sext), ("nuw", result.zext)):
        if flag in op.attributes:
            m.poison(~extend(x.width).eq(x))
    return result


def _settled(m: Prover, op: Op, converted: Converted) -> Term:
    """A narrow float may be kept at a greater precision, and a device need not follow a rounding mode."""
    m.unpromised(~converted.fits)
    if converted.value.width < 32 or any(op.attributes):
        m.unpromised(~converted.exact, "exact conversions to 16-bit floats or in a rounding mode")
    return converted.value


def _prove_conversion(m: Prover, op: Op, x: Term) -> Term:
    return _settled(m, op, encoding(op.result).from_float(x, encoding(op.operands[0])))


def _prove_to_float(*, signed: bool) -> Callable[..., Term]:
    return lambda m, op, x: _settled(m, op, encoding(op.result).from_integer(x, signed=signed))


def _prove_to_integer(*, signed: bool) -> Callable[..., Term]:
    def prove(m: Prover, op: Op, x: Term) -> Term:
        converted = encoding(op.operands[0]).to_integer(x, m.width(op.result.type), signed=signed)
        m.poison(~converted.fits)
        return converted.value

    return prove


def prove_bits(m: Prover, op: Op, x: Term) -> Term:
    """A scalar of the first operand, as bits."""
    if isinstance(scalar_of(op.operands[0].type), FloatType):
        m.unpromised(is_zero(x), "no zero whose sign is looked at")
    return x


OPS = [
    _cast("arith.extsi", _widens(IntegerType), _resize("s"), _prove_signed),
    _cast("arith.extui", _widens(IntegerType), _resize("u"), _prove_unsigned),
    _cast("arith.trunci", _narrows(IntegerType), _truncate, _prove_unsigned, ("", "nsw", "nuw")),
    _cast("arith.index_cast", _to_or_from_index, _resize("s"), _prove_signed),
    _cast("arith.index_castui", _to_or_from_index, _resize("u"), _prove_unsigned),
    _cast("index.casts", _to_or_from_index, _resize("s"), _prove_signed),
    _cast("index.castu", _to_or_from_index, _resize("u"), _prove_unsigned),
    _cast("arith.extf", _widens(FloatType), _convert, _prove_conversion),
    _cast("arith.truncf", _narrows(FloatType), _round, _prove_conversion, _ROUNDING_MODES),
    _scaling("arith.scaling_extf", _widens(FloatType)),
    _scaling("arith.scaling_truncf", _narrows(FloatType)),
    _cast("arith.sitofp", _between(IntegerType, FloatType), _to_float("s"), _prove_to_float(signed=True)),
    _cast("arith.uitofp", _between(IntegerType, FloatType), _to_float("u"), _prove_to_float(signed=False)),
    _cast(
        "arith.fptosi",
        _between(FloatType, IntegerType),
        _to_integer(signed=True),
        _prove_to_integer(signed=True),
    ),
    _cast(
        "arith.fptoui",
        _between(FloatType, IntegerType),
        _to_integer(signed=False),
        _prove_to_integer(signed=False),
    ),
    _cast("arith.bitcast", _same_width, _bitcast, prove_bits),
]
