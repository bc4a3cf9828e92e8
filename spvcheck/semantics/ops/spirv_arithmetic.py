"""SPIR-V's core ops on numbers, booleans, vectors and matrices, and its conversions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from spvcheck.ir.builtin import BF16, F16, F32, I1, I8, I16, I32, I64, IntegerType, ScalarType, Type
from spvcheck.ir.spirv_dialect import MatrixType, PointerType
from spvcheck.semantics.ops.spirv_signatures import (
    ABSENT,
    FLOATS,
    INTEGERS,
    LANES,
    SCALARS,
    SIGNLESS,
    UNSIGNED,
    VENDORS,
    AttributeValue,
    Domain,
    OpSignature,
    cooperative,
    entries,
    enumerants,
    of_lanes,
    pair,
    predicate,
    shaped,
    typed,
    uniform,
    vectors,
    width_of,
    with_one_type,
    within,
)

Rows = Sequence[Sequence[Domain | None]]
Typing = Callable[[], Iterator[OpSignature]]

_NONZERO = Domain(excluded=(0,))
_RARELY = (ABSENT,) * 4
_SIGNED_WRAP = {"no_signed_wrap": (*_RARELY, AttributeValue("", runs=False))}
_WRAPS = _SIGNED_WRAP | {"no_unsigned_wrap": _SIGNED_WRAP["no_signed_wrap"]}
_FLOAT_DECORATIONS = {
    "no_contraction": (*_RARELY, AttributeValue("", "shader")),
    "relaxed_precision": (
        *_RARELY,
        AttributeValue("", "shader", False, lambda one: width_of(one.types[0]) == 32),
    ),
    "fp_fast_math_mode": (
        *_RARELY * 4,
        *enumerants("fastmath_mode", "NotNaN NotInf NSZ AllowRecip Fast NotNaN|NotInf", "kernel", runs=False),
    ),
}
_ROUNDING = {
    "fp_rounding_mode": (*_RARELY * 2, *enumerants("fp_rounding_mode", "RTE RTZ RTP RTN", "kernel", False))
}
_PACKED = "#spirv.packed_vector_format<PackedVectorFormat4x8Bit>"
_SIDES = (2, 3, 4)


def _with_matrices(arity: int, scalars: Sequence[ScalarType]) -> Typing:
    """Of an op that also takes cooperative matrices."""
    held = [one for one in scalars if one in (I32, F32, F16)]
    return lambda: (typed(*[type] * (arity + 1)) for type in (*shaped(scalars), *cooperative(*held)))


def _signed_division(signature: OpSignature, kernel: bool) -> Rows:
    least = -(1 << width_of(signature.types[0]) - 1)
    return [(None, Domain(excluded=(0, -1))), (Domain(least + 1), _NONZERO)]


def _signed_remainder(signature: OpSignature, kernel: bool) -> Rows:
    """Vulkan leaves the result open for a negative operand."""
    return _signed_division(signature, kernel) if kernel else [(Domain(0), Domain(1))]


def _extended() -> Iterator[OpSignature]:
    return (typed(type, type, pair(type, type)) for type in shaped(UNSIGNED))


def _shifts() -> Iterator[OpSignature]:
    for base, lanes in product(INTEGERS, LANES):
        for amount in (base, base, I32, I8):
            yield typed(of_lanes(base, lanes), of_lanes(amount, lanes), of_lanes(base, lanes))


def _bit_fields(values: int) -> Typing:
    places = ((I32, I32), (I8, I8), (I64, I16))
    return lambda: (typed(*[type] * values, *place, type) for type in shaped(INTEGERS) for place in places)


def _field(signature: OpSignature, kernel: bool) -> Rows:
    """The offset and the count add up to at most the width."""
    width, values = width_of(signature.types[0]), [None] * (len(signature.operands) - 2)
    return [(*values, Domain(0, split), Domain(0, width - split)) for split in (0, 1, width // 2, width)]


def _selections() -> Iterator[OpSignature]:
    scalars: list[ScalarType] = [*SCALARS, BF16]
    for scalar, lanes in product(scalars, LANES):
        for condition in (of_lanes(I1, lanes), I1):
            yield typed(condition, *[of_lanes(scalar, lanes)] * 3)


def _casts(sources: Sequence[ScalarType], results: Sequence[ScalarType], *, resizes: bool = False) -> Typing:
    def typing() -> Iterator[OpSignature]:
        for source, result in product(sources, results):
            if not resizes or width_of(source) != width_of(result):
                yield from (typed(of_lanes(source, lanes), of_lanes(result, lanes)) for lanes in LANES)
                if {source, result} <= {F16, F32}:
                    yield typed(*cooperative(source, result))

    return typing


def _bitcasts() -> Iterator[OpSignature]:
    by_size: dict[int, list[Type]] = {}
    scalars: list[ScalarType] = [*SIGNLESS, *FLOATS, IntegerType(32, "s")]
    for scalar, lanes in product(scalars, LANES):
        by_size.setdefault(width_of(scalar) * lanes, []).append(of_lanes(scalar, lanes))
    for types in by_size.values():
        yield from (typed(source, result) for source, result in product(types, types) if source != result)
    for source, result in ((I32, F32), (I64, I8)):
        pointers = (PointerType(pointee, "CrossWorkgroup") for pointee in (source, result))
        yield typed(*pointers, flavour="kernel")


def _representable(*, signed: bool) -> Callable[[OpSignature, bool], Rows]:
    def rows(signature: OpSignature, kernel: bool) -> Rows:
        source, result = map(width_of, signature.types)
        limit = 2.0 ** min(result - signed, 15 if source == 16 else 64)
        return [[Domain(-limit * signed, limit * 0.75)]]

    return rows


def _finite(*, signed: bool) -> Callable[[OpSignature, bool], Rows]:
    """Only f16 is too narrow for some integers."""

    def rows(signature: OpSignature, kernel: bool) -> Rows:
        source, result = map(width_of, signature.types)
        return [[Domain(-30000 * signed, 30000) if result == 16 and source > 8 else None]]

    return rows


def _pointers(*classes: str) -> list[PointerType]:
    return [PointerType(pointee, where) for pointee in (I32, F32, I64, I8) for where in classes]


_SPECIFIC = _pointers("Function", "Workgroup", "CrossWorkgroup")


def _from_generic() -> Iterator[OpSignature]:
    return (typed(PointerType(one.pointee, "Generic"), one) for one in _SPECIFIC)


def _integer_dots(*, accumulates: bool, signed: bool) -> Typing:
    def typing() -> Iterator[OpSignature]:
        for result in INTEGERS if signed else UNSIGNED:
            tail = [result] * (1 + accumulates)
            # The dialect wants the result as wide as a whole operand.
            for factor in (I32, *vectors(SIGNLESS)):
                if width_of(factor) * getattr(factor, "lanes", 1) <= result.width:
                    packed = (("format", _PACKED),) if factor == I32 else ()
                    yield OpSignature((factor, factor, *tail[1:]), result, packed)

    return typing


def _lane(position: int) -> Callable[[OpSignature, bool], Rows]:
    def rows(signature: OpSignature, kernel: bool) -> Rows:
        return [[*[None] * position, Domain(0, getattr(signature.operands[0], "lanes", 1) - 1)]]

    return rows


def _shuffles() -> Iterator[OpSignature]:
    """The lanes in order, reversed, one lane throughout, those of the second vector, and of both in turn."""
    sizes = [*product((2, 4), (2, 3, 4), (2, 3, 4)), (3, 3, 3), (4, 4, 8), (16, 8, 16)]
    scalars: list[ScalarType] = [I32, F32, I8, F16, I64, I1]
    for scalar, (first, second, lanes) in product(scalars, sizes):
        patterns = (
            [lane % (first + second) for lane in range(lanes)],
            [~lane % (first + second) for lane in range(lanes)],
            [first - 1] * lanes,
            [first + lane % second for lane in range(lanes)],
            [first + lane % second if lane % 2 else lane % first for lane in range(lanes)],
        )
        for pattern in patterns:
            components = f"[{', '.join(f'{lane} : i32' for lane in pattern)}]"
            yield typed(*vectors([scalar], (first, second, lanes)), components=components)


def _matrices(make: Callable[..., OpSignature], sides: int) -> Typing:
    """`make` is given a function from columns, or from columns and rows, to a type; and then the sides."""

    def typing() -> Iterator[OpSignature]:
        for scalar in FLOATS:

            def of(length: int, rows: int = 0, scalar: ScalarType = scalar) -> Type:
                return MatrixType(length, vectors([scalar], [rows])[0]) if rows else of_lanes(scalar, length)

            yield from (make(of, *chosen) for chosen in product(_SIDES, repeat=sides))

    return typing


def _scalings() -> Iterator[OpSignature]:
    yield from _matrices(lambda of, c, r: typed(of(c, r), of(1), of(c, r)), 2)()
    yield from (typed(one, one.element, one) for one in cooperative(F32, F16))


_arithmetic = partial(entries, "arithmetic", spell=with_one_type)
_bit, _compare, _logical = (
    partial(entries, one, spell=with_one_type) for one in ("bit", "compare", "logical")
)
_cast, _vector = partial(entries, "cast"), partial(entries, "vector")
_pointer_cast = partial(_cast, flavour="kernel", why_not_run="addresses differ from one run to the next")
_matrix = partial(entries, "matrix", exact=False)
_ORDERS = ("GreaterThan", "GreaterThanEqual", "LessThan", "LessThanEqual")

OPS = [
    *_arithmetic("IAdd/ISub ISub/IAdd", _with_matrices(2, INTEGERS), choices=_WRAPS),
    *_arithmetic("IMul", uniform(2, *INTEGERS), choices=_WRAPS),
    *entries("arithmetic", "SNegate/SNegate", _with_matrices(1, INTEGERS), choices=_SIGNED_WRAP),
    *_arithmetic("UDiv/IMul UMod", uniform(2, *UNSIGNED), domains=within(None, _NONZERO)),
    *_arithmetic("SDiv/IMul", uniform(2, *INTEGERS), domains=_signed_division),
    *_arithmetic("SRem SMod", uniform(2, *INTEGERS), domains=_signed_remainder),
    *entries("arithmetic", "IAddCarry ISubBorrow UMulExtended SMulExtended", _extended),
    *_arithmetic("FAdd/FSub FSub/FAdd", _with_matrices(2, FLOATS), choices=_FLOAT_DECORATIONS),
    *_arithmetic("FMul/FDiv", uniform(2, *FLOATS), choices=_FLOAT_DECORATIONS),
    *_arithmetic("FNegate/FNegate", _with_matrices(1, FLOATS)),
    *_arithmetic(
        "FDiv/FMul FRem FMod",
        uniform(2, *FLOATS),
        domains=lambda *_: [(None, Domain(2**-7, 2**12)), (None, Domain(-(2**12), -(2**-7)))],
        choices=_FLOAT_DECORATIONS,
        exact=False,
    ),
    *_bit("BitwiseAnd BitwiseOr BitwiseXor/BitwiseXor", uniform(2, *INTEGERS)),
    *_bit("Not/Not BitCount", uniform(1, *INTEGERS)),
    *_bit("BitReverse/BitReverse", uniform(1, *INTEGERS)),
    *entries(
        "bit",
        "ShiftLeftLogical/ShiftRightLogical ShiftRightLogical/ShiftLeftLogical"
        " ShiftRightArithmetic/ShiftLeftLogical",
        _shifts,
        domains=lambda signature, kernel: [(None, Domain(0, width_of(signature.types[0]) - 1))],
    ),
    *entries("bit", "BitFieldSExtract BitFieldUExtract", _bit_fields(1), domains=_field),
    *entries("bit", "BitFieldInsert", _bit_fields(2), domains=_field),
    *_compare(" ".join(("IEqual INotEqual", *map("".join, product("SU", _ORDERS)))), predicate(2, *INTEGERS)),
    *_compare(
        " ".join(map("".join, product(("FOrd", "FUnord"), ("Equal", "NotEqual", *_ORDERS)))),
        predicate(2, *FLOATS),
    ),
    *_compare("IsNan IsInf", predicate(1, *FLOATS)),
    *_compare("IsFinite", predicate(1, *FLOATS), runs_in="kernel"),
    *_compare("Ordered Unordered", predicate(2, *FLOATS), runs_in="kernel"),
    *_logical(
        "LogicalAnd LogicalOr LogicalEqual/LogicalEqual LogicalNotEqual/LogicalNotEqual", uniform(2, I1)
    ),
    *_logical("LogicalNot/LogicalNot", uniform(1, I1)),
    *entries("logical", "Select", _selections),
    *entries(
        "logical",
        "KHR.AssumeTrue",
        lambda: [typed(I1, None)],
        access="update",
        why_not_run="it only makes more inputs undefined",
    ),
    *_cast("SConvert/SConvert", _casts(INTEGERS, INTEGERS, resizes=True)),
    *_cast("UConvert/UConvert", _casts(UNSIGNED, UNSIGNED, resizes=True)),
    *_cast("FConvert/FConvert", _casts(FLOATS, FLOATS, resizes=True), choices=_ROUNDING, exact=False),
    *_cast("ConvertFToS/ConvertSToF", _casts(FLOATS, INTEGERS), domains=_representable(signed=True)),
    *_cast("ConvertFToU/ConvertUToF", _casts(FLOATS, UNSIGNED), domains=_representable(signed=False)),
    *_cast("ConvertSToF/ConvertFToS", _casts(INTEGERS, FLOATS), domains=_finite(signed=True), exact=False),
    *_cast("ConvertUToF/ConvertFToU", _casts(UNSIGNED, FLOATS), domains=_finite(signed=False), exact=False),
    *_cast("Bitcast/Bitcast", _bitcasts),
    *_cast("INTEL.ConvertFToBF16", _casts([F32], [I16]), why_not_run=VENDORS),
    *_cast("INTEL.ConvertBF16ToF", _casts([I16], [F32]), why_not_run=VENDORS),
    *_cast("INTEL.RoundFToTF32", uniform(1, F32), why_not_run=VENDORS),
    *_pointer_cast(
        "ConvertPtrToU/ConvertUToPtr", lambda: (typed(p, n) for p in _SPECIFIC for n in (I64, I32))
    ),
    *_pointer_cast(
        "ConvertUToPtr/ConvertPtrToU", lambda: (typed(n, p) for p in _SPECIFIC for n in (I64, I32))
    ),
    *_pointer_cast(
        "PtrCastToGeneric/GenericCastToPtr", lambda: (typed(*one.types[::-1]) for one in _from_generic())
    ),
    *_pointer_cast(
        "GenericCastToPtr/PtrCastToGeneric GenericCastToPtrExplicit/PtrCastToGeneric", _from_generic
    ),
    *_vector("Dot", lambda: (typed(one, one, one.element) for one in vectors((*FLOATS, BF16))), exact=False),
    *_vector("VectorTimesScalar", lambda: (typed(one, one.element, one) for one in vectors(FLOATS, _SIDES))),
    *_vector("SDot SUDot", _integer_dots(accumulates=False, signed=True)),
    *_vector("UDot", _integer_dots(accumulates=False, signed=False)),
    # Only the last addition saturates. An earlier overflow leaves the result open.
    *_vector(
        "SDotAccSat SUDotAccSat",
        _integer_dots(accumulates=True, signed=True),
        domains=within(Domain(0, 63), Domain(0, 63)),
    ),
    *_vector(
        "UDotAccSat",
        _integer_dots(accumulates=True, signed=False),
        domains=within(Domain(0, 63), Domain(0, 63)),
    ),
    *_vector(
        "VectorExtractDynamic",
        lambda: (typed(one, index, one.element) for one in vectors(SCALARS) for index in (I32, I64, I8)),
        domains=_lane(1),
    ),
    *_vector(
        "VectorInsertDynamic",
        lambda: (typed(one, one.element, index, one) for one in vectors(SCALARS) for index in (I32, I64)),
        domains=_lane(2),
    ),
    *_vector("VectorShuffle", _shuffles),
    *entries("matrix", "Transpose/Transpose", _matrices(lambda of, c, r: typed(of(c, r), of(r, c)), 2)),
    *entries("matrix", "MatrixTimesScalar", _scalings),
    *_matrix("MatrixTimesVector", _matrices(lambda of, c, r: typed(of(c, r), of(c), of(r)), 2)),
    *_matrix("VectorTimesMatrix", _matrices(lambda of, c, r: typed(of(r), of(c, r), of(c)), 2)),
    *_matrix("MatrixTimesMatrix", _matrices(lambda of, c, k, r: typed(of(k, r), of(c, k), of(c, r)), 3)),
]
