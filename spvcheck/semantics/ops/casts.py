"""Ops that turn one scalar type into another, lane by lane."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spvcheck.ir.builtin import F16, F32, F64, I1, INDEX, FloatType, IntegerType, ScalarType, Type
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.parser import types_named
from spvcheck.ir.program import Operation, listed
from spvcheck.semantics.ops import reals, specials
from spvcheck.semantics.ops.attributes import numbered
from spvcheck.semantics.ops.definition import Form, Meaning, OpDef, bits, float_format, sign_corners, wrap
from spvcheck.semantics.ops.fastmath import ON_OTHER_OPS, flagged
from spvcheck.semantics.ops.floats import stepped
from spvcheck.semantics.ops.integers import OVERFLOW, rare_flags
from spvcheck.semantics.ops.interfaces import Builder, Machine, Prover, encoding, lanewise
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.specials import Reach
from spvcheck.semantics.ops.syntax import is_lanewise, like, spell_cast, type_list
from spvcheck.semantics.symbolic.ieee754 import Converted, is_zero
from spvcheck.semantics.symbolic.terms import Term

Relation = Callable[[ScalarType, ScalarType], bool]

_COMMON = types_named("i32 f32 index i8 i16 f16 i1")
_ALL = _COMMON + types_named("i64 f64 bf16")
ROUNDING = numbered(
    "roundingmode",
    "i32",
    "to_nearest_even downward upward toward_zero to_nearest_away",
    ("", "to_nearest_even", "toward_zero", "downward", "upward", "to_nearest_away"),
)
_VULKAN_MODES = ("to_nearest_even", "toward_zero")
_TRUNCATION_FLAGS = Form("truncation flags", 21, "%r = arith.trunci %x overflow<nsw> : i32 to i8")
_ROUNDING_MODES = Form("rounding modes", 19)
_LOWERED_MODES = Form("rounding modes that are lowered", 20)
_SCALE = FloatType("f8E8M0FNU")


def _cast(
    name: str,
    relation: Relation,
    meaning: Meaning,
    prove: Callable[..., Term],
    *,
    booleans: bool = False,
    variants: Callable[[Builder, OpDef, Type], Sequence[str]] = lambda b, op, result: (),
    **more: Any,
) -> OpDef:
    """`booleans`: whether MLIR lowers it on i1 too. The generator picks from a result type's `variants`."""

    def build(b: Builder, op: OpDef) -> None:
        # The kernel's own types where they fit, so that casts join its chains.
        own = (b.integer(), b.floating(), b.integer(), b.floating())
        others: tuple[ScalarType, ...] = _ALL if b.unrestricted else _COMMON
        pairs = [(s, t) for s in own for t in own if relation(s, t)]
        pairs += [pair for s in own for t in others for pair in ((s, t), (t, s)) if relation(*pair)][:6]
        if not b.unrestricted and not booleans:
            pairs, others = [pair for pair in pairs if I1 not in pair], tuple(t for t in others if t != I1)
        source, target = b.pick(pairs or [(s, t) for s in others for t in others if relation(s, t)])
        type_ = source if op.dialect == "index" else b.shaped(source)
        result = like(type_, target)
        b.emit(name, [b.value(type_)], [result], b.pick(variants(b, op, result) or [""]))

    def verify(op: Operation) -> bool:
        return _relates(relation, op) and (op.dialect != "index" or isinstance(op.result.type, ScalarType))

    return OpDef(name, _spell, verify, build, meaning, lanewise(prove), "cast", corners=sign_corners, **more)


def _relates(relation: Relation, op: Operation) -> bool:
    made = scalar_of(op.result.type)
    return is_lanewise(op.operands[:1], ScalarType, op.results, made) and relation(
        scalar_of(op.operands[0].type), made
    )


def _rounding_modes(b: Builder, op: OpDef, result: Type) -> Sequence[str]:
    """Vulkan allows two modes, and only on the way to a 16-bit store."""
    if b.unrestricted:
        return op.variants if b.offers(_ROUNDING_MODES.name) else ()
    return ("", *_VULKAN_MODES) if result == F16 and b.offers(_LOWERED_MODES.name) else ()


def _spell(op: Operation) -> str:
    words = f"overflow<{OVERFLOW.of(op)}>" if OVERFLOW.of(op) else ROUNDING.of(op)
    return spell_cast(op).replace(" :", f" {words} :", 1) if words else spell_cast(op)


def _scaling(name: str, relation: Relation) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        floats = (b.floating(), *types_named("f32 f16 f4E2M1FN"))
        source, target = b.pick([(s, t) for s in floats for t in floats if relation(s, t)])
        type_ = b.shaped(source)
        scale = like(type_, b.pick((_SCALE, F32)))
        b.emit(name, [b.value(type_), b.value(scale)], [like(type_, target)])

    return OpDef(
        name,
        lambda op: f"{listed(op.operands)} : {type_list(op.operands)} to {op.result.type}",
        lambda op: (
            _relates(relation, op)
            and is_lanewise(op.operands[1:], FloatType, op.results, scalar_of(op.result.type))
        ),
        build,
        kind="elementwise",
        since=21,
        rare=True,
        why_not_run="no release lowers it, and the interpreter has no meaning for it",
    )


def _widens(kind: type[IntegerType] | type[FloatType]) -> Relation:
    return lambda s, t: isinstance(s, kind) and isinstance(t, kind) and s.width < t.width


def _narrows(kind: type[IntegerType] | type[FloatType]) -> Relation:
    return lambda s, t: _widens(kind)(t, s)


def _from_integer_to_float(s: ScalarType, t: ScalarType) -> bool:
    return isinstance(s, IntegerType) and isinstance(t, FloatType)


def _to_or_from_index(s: ScalarType, t: ScalarType) -> bool:
    return INDEX in (s, t) and (isinstance(s, IntegerType) or isinstance(t, IntegerType))


def _same_width(s: ScalarType, t: ScalarType) -> bool:
    sized = IntegerType | FloatType
    return isinstance(s, sized) and isinstance(t, sized) and s != t and s.width == t.width


def _resize(reading: str) -> Meaning:
    return lambda m, op, x: wrap(getattr(bits(m, op.operands[0], x), reading), m.width(op.result.type))


def _truncate(m: Machine, op: Operation, x: Array) -> Array:
    source = bits(m, op.operands[0], x)
    result = bits(m, op.result, wrap(x, m.width(op.result.type)))
    if "nsw" in OVERFLOW.of(op):
        m.poison(result.s != source.s)
    if "nuw" in OVERFLOW.of(op):
        m.poison(result.u != source.u)
    return result.u


def _to_float(name: str, *, signed: bool) -> OpDef:
    def run(m: Machine, op: Operation, x: Array) -> Array:
        numbers = bits(m, op.operands[0], x).s if signed else x
        near, double = numbers.astype(np.float64), reals.format_of(F64)
        rounded = double.approximate(near, near, abs(near) * 2 * double.epsilon)
        return float_format(op.result).convert(
            np.where(abs(numbers) > 2**53, rounded, reals.exactly(near)), double
        )

    def prove(m: Prover, op: Operation, x: Term) -> Term:
        return _settled(m, op, encoding(op.result).from_integer(x, signed=signed))

    return _cast(name, _from_integer_to_float, run, prove, booleans=not signed)


def _to_integer(name: str, *, signed: bool) -> OpDef:
    def run(m: Machine, op: Operation, x: Array) -> Array:
        width = m.width(op.result.type)
        whole = stepped(m, np.trunc, x)
        low = -(2.0 ** (width - 1)) if signed else 0.0
        inside = (whole >= low) & (whole < low + 2.0**width)
        m.poison(~inside)
        return wrap(np.asarray(np.frompyfunc(int, 1, 1)(np.where(inside, whole, 0))), width)

    def prove(m: Prover, op: Operation, x: Term) -> Term:
        converted = encoding(op.operands[0]).to_integer(x, m.width(op.result.type), signed=signed)
        m.poison(~converted.fits)
        return converted.value

    return _cast(name, lambda s, t: _from_integer_to_float(t, s), run, prove, narrow_domain=True)


def bits_of(m: Machine, type_: ScalarType, x: Array) -> Array:
    """The bits of scalars. Those of an inexact float, a NaN or a lost special value are not promised."""
    if not isinstance(type_, FloatType):
        return x
    is_kept = (x["kept"] != 0) & ~np.isnan(x["value"]) & (specials.reach_of(m.case) == Reach.ALL)
    m.unpromised((x["error"] > 0) | (specials.is_special(x["value"]) & ~is_kept))
    return reals.format_of(type_).to_bits(x["value"])


def from_bits(type_: ScalarType, x: Array) -> Array:
    return reals.exactly(reals.format_of(type_).from_bits(x)) if isinstance(type_, FloatType) else x


def _bitcast(m: Machine, op: Operation, x: Array) -> Array:
    return from_bits(scalar_of(op.result.type), bits_of(m, scalar_of(op.operands[0].type), x))


def _convert(m: Machine, op: Operation, x: Array) -> Array:
    result = float_format(op.result).convert(x, float_format(op.operands[0]))
    return specials.settled(m, op, result, [x], Reach.FLOAT_CONTROLS, by_sign=True)


def _round(m: Machine, op: Operation, x: Array) -> Array:
    """A device may round either way, unless it is given a mode that Vulkan has, for a native f16."""
    f, mode, exact = float_format(op.result), ROUNDING.of(op), x["value"]
    result = f.convert(x, float_format(op.operands[0]))
    below, above = f.neighbours(exact)
    directed = {
        "downward": below,
        "upward": above,
        "toward_zero": np.where(exact < 0, above, below),
        "to_nearest_away": np.where(
            exact - below == above - exact, np.where(exact < 0, below, above), result["value"]
        ),
    }
    result = f.with_value(result, directed.get(mode, result["value"]))
    if mode in _VULKAN_MODES and scalar_of(op.result.type) == F16 and m.case.target.allows("Float16"):
        settled = (x["error"] == 0) & (abs(exact) >= f.tiny) & (abs(exact) <= f.largest)
        result = np.where(settled, reals.exactly(result["value"]), result)
    return specials.settled(m, op, result, [x], Reach.FLOAT_CONTROLS, by_sign=True)


def _prove_signed(m: Prover, op: Operation, x: Term) -> Term:
    return x.sext(m.width(op.result.type))


def _prove_unsigned(m: Prover, op: Operation, x: Term) -> Term:
    result = x.zext(m.width(op.result.type))
    for flag, extend in (("nsw", result.sext), ("nuw", result.zext)):
        if flag in OVERFLOW.of(op):
            m.poison(~extend(x.width).eq(x))
    return result


def _settled(m: Prover, op: Operation, converted: Converted) -> Term:
    """A narrow float may be kept at a greater precision, and a device need not follow a rounding mode."""
    m.unpromised(~converted.fits)
    if converted.value.width < 32 or ROUNDING.of(op):
        m.unpromised(~converted.exact, "exact conversions to 16-bit floats or in a rounding mode")
    return converted.value


def _prove_conversion(m: Prover, op: Operation, x: Term) -> Term:
    return _settled(m, op, encoding(op.result).from_float(x, encoding(op.operands[0])))


def prove_bits(m: Prover, op: Operation, x: Term) -> Term:
    """A scalar of the first operand, as bits."""
    if isinstance(scalar_of(op.operands[0].type), FloatType):
        m.unpromised(is_zero(x), "no zero whose sign is looked at")
    return x


_TRUNCATION: dict[str, Any] = {
    "variants": lambda b, op, result: rare_flags(b, op),
    "attribute": OVERFLOW,
    "forms": (_TRUNCATION_FLAGS,),
}
_ROUNDED: dict[str, Any] = {
    "variants": _rounding_modes,
    "attribute": ROUNDING,
    "forms": (_ROUNDING_MODES, _LOWERED_MODES),
}

OPS = [
    _cast("arith.extsi", _widens(IntegerType), _resize("s"), _prove_signed, booleans=True),
    _cast("arith.extui", _widens(IntegerType), _resize("u"), _prove_unsigned, booleans=True),
    _cast("arith.trunci", _narrows(IntegerType), _truncate, _prove_unsigned, booleans=True, **_TRUNCATION),
    _cast("arith.index_cast", _to_or_from_index, _resize("s"), _prove_signed),
    _cast("arith.index_castui", _to_or_from_index, _resize("u"), _prove_unsigned, since=16),
    _cast("index.casts", _to_or_from_index, _resize("s"), _prove_signed, since=16),
    _cast("index.castu", _to_or_from_index, _resize("u"), _prove_unsigned, since=16),
    flagged(_cast("arith.extf", _widens(FloatType), _convert, _prove_conversion), ON_OTHER_OPS),
    flagged(_cast("arith.truncf", _narrows(FloatType), _round, _prove_conversion, **_ROUNDED), ON_OTHER_OPS),
    _scaling("arith.scaling_extf", _widens(FloatType)),
    _scaling("arith.scaling_truncf", _narrows(FloatType)),
    _to_float("arith.sitofp", signed=True),
    _to_float("arith.uitofp", signed=False),
    _to_integer("arith.fptosi", signed=True),
    _to_integer("arith.fptoui", signed=False),
    _cast("arith.bitcast", _same_width, _bitcast, prove_bits),
]
