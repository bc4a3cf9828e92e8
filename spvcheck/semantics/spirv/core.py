"""The core instructions that compute a value from values."""

from functools import partial, reduce
from itertools import cycle

from spvcheck.ir.builtin import FloatType, IntegerType, lane_of
from spvcheck.semantics.spirv.linear_algebra import PRODUCTS, scaled
from spvcheck.semantics.spirv.values import (
    Meaning,
    Site,
    Value,
    arithmetic,
    build,
    lanewise,
    plain,
    scalars,
    select,
)
from spvcheck.semantics.symbolic import bitvectors, ieee754
from spvcheck.semantics.symbolic.bitvectors import ORDERS, OnTerms
from spvcheck.semantics.symbolic.terms import (
    FALSE,
    TRUE,
    Term,
    UnmodelledError,
    all_of,
    any_of,
    concat,
    constant,
    ite,
)

_NO_LANE = 0xFFFFFFFF
_RELATIONS = {
    "lt": "LessThan", "le": "LessThanEqual", "gt": "GreaterThan", "ge": "GreaterThanEqual",
}  # fmt: skip


def _wrapping(operation: OnTerms, site: Site, a: Term, b: Term) -> Term:
    for decoration, signed in (("NoSignedWrap", True), ("NoUnsignedWrap", False)):
        if decoration in site.decorations:
            site.undefined_behaviour(
                bitvectors.wraps(operation, a, b, signed=signed), f"wraps under {decoration}"
            )
    return operation(a, b)


def _division(operation: OnTerms, *, signed: bool, remainder: bool = False) -> Meaning:
    def run(site: Site, a: Term, b: Term) -> Term:
        site.undefined_behaviour(b.eq(0), "divides by zero")
        if signed:
            site.undefined_behaviour(bitvectors.overflows_division(a, b), "divides the least integer by -1")
        negative = a.sign | b.sign if signed and remainder and site.vulkan else FALSE
        return site.undefined_value(negative, "has a negative operand on Vulkan", operation(a, b))

    return lanewise(run)


def _modulo(a: Term, b: Term) -> Term:
    rest = bitvectors.remainder(a, b)
    return ite(bitvectors.is_inexact(a, b) & (a.sign ^ b.sign), rest + b, rest)


def _shift(operation: OnTerms) -> Meaning:
    def run(site: Site, base: Term, shift: Term) -> Term:
        shifted = _wrapping(operation, site, base, shift.zext(base.width))
        return site.undefined_value(
            bitvectors.is_oversized(shift, base.width), "shifts by the width or more", shifted
        )

    return lanewise(run)


def _in_field(site: Site, offset: Term, count: Term, value: Term) -> Term:
    """The value, which is undefined unless the bit field lies within it."""
    room = 1 + max(offset.width, count.width)
    beyond = bitvectors.is_oversized(offset.zext(room) + count.zext(room), value.width + 1)
    return site.undefined_value(beyond, "reaches past the width", value)


def _insert_field(site: Site, base: Term, insert: Term, offset: Term, count: Term) -> Term:
    low, bits = offset.zext(base.width), count.zext(base.width)
    mask = ~(constant(-1, base.width) << bits) << low
    return _in_field(site, offset, count, (base & ~mask) | ((insert << low) & mask))


def _extract_field(shift_down: OnTerms, site: Site, base: Term, offset: Term, count: Term) -> Term:
    low, bits = offset.zext(base.width), count.zext(base.width)
    spare = constant(base.width, base.width) - bits
    value = ite(bits.eq(0), constant(0, base.width), shift_down(base << spare - low, spare))
    return _in_field(site, offset, count, value)


def _pair(low: OnTerms, high: OnTerms) -> Meaning:
    upper = plain(lambda a, b: high(a, b).zext(a.width))
    return lambda site, a, b: (plain(low)(site, a, b), upper(site, a, b))


def _rounded(site: Site, nearest: ieee754.Converted, x: Term, source: ieee754.Encoding | bool) -> Term:
    (mode,) = site.decorations.get("FPRoundingMode", (None,))
    return site.arithmetic.convert(site.encoding, nearest, mode, x, source)


def _to_float(*, signed: bool) -> Meaning:
    return lanewise(lambda site, x: _rounded(site, site.encoding.from_integer(x, signed=signed), x, signed))


def _between_floats(site: Site, x: Term) -> Term:
    return _rounded(site, site.encoding.from_float(x, site.operand_encoding), x, site.operand_encoding)


def _to_integer(*, signed: bool) -> Meaning:
    def run(site: Site, x: Term) -> Term:
        converted = site.operand_encoding.to_integer(x, site.width, signed=signed)
        site.undefined_behaviour(~converted.fits, "is given a float that its result cannot hold")
        return converted.value

    return lanewise(run)


def _float_comparison(predicate: str) -> Meaning:
    return lanewise(lambda site, *pair: site.operand_encoding.compare(predicate, *map(site.inspected, pair)))


def _bitcast(site: Site, x: Value) -> Value:
    whole, taken = concat(scalars(x)), 0

    def piece(width: int) -> Term:
        nonlocal taken
        taken += width
        return whole.bits(taken - width, width)

    return build(site.type, piece)


def _select(site: Site, condition: Value, yes: Value, no: Value) -> Value:
    if isinstance(condition, tuple):
        return tuple(map(select, condition, yes, no))
    return select(condition, yes, no)


def _construct(site: Site, *parts: Value) -> Value:
    flat = cycle(scalars(parts))  # One scalar fills a cooperative matrix.
    return build(site.type, lambda width: next(flat))


def _must_have_lane(site: Site, vector: Value, index: Term) -> None:
    site.undefined_behaviour(bitvectors.is_oversized(index, len(vector)), "names a lane that is not there")


def _extract_lane(site: Site, vector: Value, index: Term) -> Value:
    _must_have_lane(site, vector, index)
    return _chosen(vector, index)


def _chosen(members: Value, index: Term) -> Value:
    chosen = members[0]
    for number in range(1, len(members)):
        chosen = select(index.eq(number), members[number], chosen)
    return chosen


def _insert_lane(site: Site, vector: Value, part: Term, index: Term) -> Value:
    _must_have_lane(site, vector, index)
    return tuple(ite(index.eq(number), part, lane) for number, lane in enumerate(vector))


def _member(site: Site, whole: Value, number: int) -> Value:
    """The validator cannot know how many elements of a cooperative matrix an invocation holds."""
    if number >= len(whole):
        site.undefined_behaviour(TRUE, "names an element that the invocation does not hold")
    return whole[number % len(whole)]


def _insert(site: Site, part: Value, whole: Value, *path: int) -> Value:
    if not path:
        return part
    changed = _insert(site, part, _member(site, whole, path[0]), *path[1:])
    return (*whole[: path[0]], changed, *whole[path[0] + 1 :])


def _shuffle(site: Site, first: Value, second: Value, *mask: int) -> Value:
    return tuple(
        site.hazards.arbitrary(f"{site.name} leaves a lane undefined", site.width)
        if lane == _NO_LANE
        else (*first, *second)[lane]
        for lane in mask
    )


def _times_scalar(site: Site, matrix: Value, factor: Term) -> Value:
    """A cooperative matrix may hold integers."""
    return (CORE["OpIMul"] if isinstance(lane_of(site.type), IntegerType) else scaled)(site, matrix, factor)


def _fetch(site: Site, image: Value, place: Value, *image_operands: Value) -> Value:
    """An image is nested arrays of its one channel, with x innermost."""
    texel = image
    for index in reversed([*scalars(place)]):
        site.undefined_behaviour(bitvectors.is_oversized(index, len(texel)), "is outside its image")
        texel = _chosen(texel, index)
    if image_operands or not isinstance(texel, Term) or texel.width != site.width:
        raise UnmodelledError(f"this form of {site.name} is not modelled")
    one = (
        site.encoding.from_integer(constant(1, 32), signed=False).value
        if isinstance(lane_of(site.type), FloatType)
        else constant(1, site.width)
    )
    return texel, constant(0, site.width), constant(0, site.width), one


CORE: dict[str, Meaning] = {
    "OpIAdd": lanewise(partial(_wrapping, Term.__add__)),
    "OpISub": lanewise(partial(_wrapping, Term.__sub__)),
    "OpIMul": lanewise(partial(_wrapping, Term.__mul__)),
    "OpSNegate": lanewise(lambda site, x: _wrapping(Term.__sub__, site, constant(0, x.width), x)),
    "OpUDiv": _division(Term.__floordiv__, signed=False),
    "OpUMod": _division(Term.__mod__, signed=False),
    "OpSDiv": _division(bitvectors.quotient, signed=True),
    "OpSRem": _division(bitvectors.remainder, signed=True, remainder=True),
    "OpSMod": _division(_modulo, signed=True, remainder=True),
    "OpIAddCarry": _pair(Term.__add__, bitvectors.carry),
    "OpISubBorrow": _pair(Term.__sub__, Term.ult),
    "OpUMulExtended": _pair(Term.__mul__, partial(bitvectors.high_product, signed=False)),
    "OpSMulExtended": _pair(Term.__mul__, partial(bitvectors.high_product, signed=True)),
    "OpShiftLeftLogical": _shift(Term.__lshift__),
    "OpShiftRightLogical": _shift(Term.__rshift__),
    "OpShiftRightArithmetic": _shift(Term.ashr),
    **dict.fromkeys(("OpBitwiseAnd", "OpLogicalAnd"), plain(Term.__and__)),
    **dict.fromkeys(("OpBitwiseOr", "OpLogicalOr"), plain(lambda a, b: a | b)),
    **dict.fromkeys(("OpBitwiseXor", "OpLogicalNotEqual"), plain(Term.__xor__)),
    **dict.fromkeys(("OpNot", "OpLogicalNot"), plain(Term.__invert__)),
    **dict.fromkeys(("OpIEqual", "OpLogicalEqual"), plain(ORDERS["eq"])),
    "OpINotEqual": plain(ORDERS["ne"]),
    **{
        f"Op{sign.upper()}{words}": plain(ORDERS[sign + relation])
        for sign in "su"
        for relation, words in _RELATIONS.items()
    },
    "OpBitCount": lanewise(lambda site, x: bitvectors.population(x).zext(site.width)),
    "OpBitReverse": plain(lambda x: concat(x.bits(bit, 1) for bit in reversed(range(x.width)))),
    "OpBitFieldInsert": lanewise(_insert_field),
    "OpBitFieldUExtract": lanewise(partial(_extract_field, Term.__rshift__)),
    "OpBitFieldSExtract": lanewise(partial(_extract_field, Term.ashr)),
    "OpAny": lambda site, vector: any_of(vector),
    "OpAll": lambda site, vector: all_of(vector),
    "OpSelect": _select,
    "OpUConvert": lanewise(lambda site, x: x.zext(site.width)),
    "OpSConvert": lanewise(lambda site, x: x.sext(site.width)),
    "OpFConvert": lanewise(_between_floats),
    "OpConvertSToF": _to_float(signed=True),
    "OpConvertUToF": _to_float(signed=False),
    "OpConvertFToS": _to_integer(signed=True),
    "OpConvertFToU": _to_integer(signed=False),
    "OpBitcast": _bitcast,
    **dict.fromkeys(
        ("OpCopyObject", "OpCopyLogical", "OpPtrCastToGeneric", "OpGenericCastToPtr"), lambda site, x: x
    ),
    **dict.fromkeys(("OpCompositeConstruct", "OpCompositeConstructReplicateEXT"), _construct),
    "OpCompositeExtract": lambda site, whole, *path: reduce(partial(_member, site), path, whole),
    "OpCompositeInsert": _insert,
    "OpVectorShuffle": _shuffle,
    "OpVectorExtractDynamic": _extract_lane,
    "OpVectorInsertDynamic": _insert_lane,
    **{
        f"OpF{order}{words}": _float_comparison(order[0].lower() + relation)
        for order in ("Ord", "Unord")
        for relation, words in {"eq": "Equal", "ne": "NotEqual", **_RELATIONS}.items()
    },
    "OpOrdered": _float_comparison("ord"),
    "OpUnordered": _float_comparison("uno"),
    "OpIsNan": lanewise(lambda site, x: site.operand_encoding.is_nan(site.inspected(x))),
    "OpIsInf": lanewise(lambda site, x: site.operand_encoding.is_infinite(site.inspected(x))),
    "OpIsFinite": lanewise(lambda site, x: site.operand_encoding.is_finite(site.inspected(x))),
    "OpFNegate": plain(ieee754.negate),
    **{f"OpF{name}": arithmetic(f"{name.lower()}f") for name in ("Add", "Sub", "Mul", "Div", "Rem", "Mod")},
    "OpVectorTimesScalar": arithmetic("mulf"),
    "OpMatrixTimesScalar": _times_scalar,
    "OpImage": lambda site, sampled: sampled,
    "OpImageFetch": _fetch,
    **PRODUCTS,
}
