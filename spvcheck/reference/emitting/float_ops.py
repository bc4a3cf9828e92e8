"""The reference's lowering of float ops. Nothing is decorated, so a driver may rearrange as Vulkan allows."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from spvcheck.ir.builtin import F16, F32, F64, I1, I32, MemRefType, Type, VectorType
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Operation, Value, walk
from spvcheck.reference import spaces
from spvcheck.reference.elements import Refusal
from spvcheck.reference.emitting.emission import (
    RELATIONS,
    Emission,
    Lanes,
    Row,
    attribute,
    comparison,
    each_cast,
    each_lane,
    each_variant,
    instruction,
)
from spvcheck.reference.emitting.scalars import Scalar, Sized, holder
from spvcheck.reference.type_section import enum
from spvcheck.semantics.host_buffers import expand, native_half
from spvcheck.semantics.ops import entry_of

_ROUNDING_MODES = {"to_nearest_even": "RTE", "toward_zero": "RTZ"}

_is_nan, _is_infinite = comparison("OpIsNan"), comparison("OpIsInf")
_is_less, _is_equal = comparison("OpFOrdLessThan"), comparison("OpFOrdEqual")


def _extremum(opname: str, a: Scalar, b: Scalar) -> Scalar:
    """NaN if either operand is."""
    return _is_nan(a).choose(a, _is_nan(b).choose(b, a.apply(opname, b)))


def _has_sign(x: Scalar) -> Scalar:
    if x.type == F64:
        words = x.assembler.compute("OpBitcast", VectorType((2,), I32), x.register.id)
        top = Scalar(I32, words.part(1, I32))
    else:
        top = x.resized(F32).bitcast(I32)
    return top.test("OpSLessThan", 0)


def _copysign(a: Scalar, b: Scalar) -> Scalar:
    size = a.apply("FAbs")
    return _has_sign(b).choose(size.apply("OpFNegate"), size)


def _round_away(x: Scalar) -> Scalar:
    """GLSL's Round may take a half either way."""
    whole = x.apply("Trunc")
    return _is_less((x - whole).apply("FAbs"), 0.5).choose(whole, whole + _copysign(x.like(1), x))


def _power(x: Scalar, y: Scalar) -> Scalar:
    """GLSL's Pow is undefined for a negative base, and for zero to the power of zero."""
    size, half = x.apply("FAbs").apply("Pow", y), y * 0.5
    whole = _is_equal(y.apply("Floor"), y)
    odd = whole & (_is_equal(half.apply("Floor"), half) ^ 1)
    signed = _is_equal(y, 0).choose(x.like(1), odd.choose(_copysign(size, x), size))
    is_real = x.test("OpFUnordGreaterThanEqual", 0) | _is_infinite(x) | whole
    return is_real.choose(signed, x.like(math.nan))


def _atan2(y: Scalar, x: Scalar) -> Scalar:
    """GLSL's Atan2 is undefined at the origin."""
    return y.apply("Atan2", (_is_equal(x, 0) & _is_equal(y, 0)).choose(_copysign(x.like(1), x), x))


def _up_to_32_bits(lower: Callable[..., Scalar]) -> Row:
    def row(e: Emission, op: Operation, *operands: Lanes) -> Any:
        if e.sized(op.result.type) == F64:
            raise Refusal(f"GLSL.std.450 cannot compute {op.name} in 64 bits")
        return each_lane(lower)(e, op, *operands)

    return row


def _to_float(x: Scalar, type_: Sized, *, signed: bool) -> Scalar:
    opname, held = "OpConvertSToF" if signed else "OpConvertUToF", holder(x.assembler, type_)
    return Scalar(type_, x.assembler.compute(opname, held, x.read(signed=signed).id))


def _to_integer(x: Scalar, type_: Sized, *, signed: bool) -> Scalar:
    """A float that does not fit gives poison in the source. It is replaced, as SPIR-V would be undefined."""
    x = x.resized(F32) if x.type == F16 else x  # The bounds may not fit a half.
    low = -(2.0 ** (type_.width - 1)) if signed else 0.0
    safe = (_is_less(x, low + 2.0**type_.width) & x.test("OpFOrdGreaterThan", low)).choose(x, x.like(low))
    opname, held = "OpConvertFToS" if signed else "OpConvertFToU", holder(x.assembler, type_)
    return Scalar.of(type_, x.assembler.compute(opname, held, safe.register.id))


def _truncate(e: Emission, op: Operation, x: Lanes) -> Any:
    mode, narrowed = attribute(op), each_cast(Scalar.resized)(e, op, x)
    if mode:
        if mode not in _ROUNDING_MODES or not _is_stored_half(e.case, op.result):
            raise Refusal(f"{op.name} {mode}: Vulkan rounds to even or to zero, and only a stored f16")
        e.assembler.decorate(
            narrowed.register.id, "FPRoundingMode", enum("FPRoundingMode", _ROUNDING_MODES[mode])
        )
    return narrowed


def _is_stored_half(case: KernelCase, value: Value) -> bool:
    """Whether it is a native f16 that is stored into buffers, and has no other use."""
    users = [op for op in walk(*expand(case).ops, *case.callees.values()) if value in op.operands]
    return (
        value.type == F16
        and native_half(case.target)
        and bool(users)
        and all(entry_of(op).access == "write" and _is_buffer(op.operands[1].type) for op in users)
    )


def _is_buffer(type_: Type) -> bool:
    return (
        isinstance(type_, MemRefType) and spaces.storage_class(type_.space, opencl=False) == "StorageBuffer"
    )


ON_FLOATS: dict[str, Callable[..., Scalar]] = {
    "addf": Scalar.__add__,
    "subf": Scalar.__sub__,
    "mulf": Scalar.__mul__,
    "divf": instruction("OpFDiv"),
    "remf": instruction("OpFRem"),
    "negf": instruction("OpFNegate"),
    "maximumf": partial(_extremum, "FMax"),
    "minimumf": partial(_extremum, "FMin"),
    "maxnumf": instruction("NMax"),
    "minnumf": instruction("NMin"),
}
"""By their names in the arith dialect. Reductions and atomics use them too."""

_AT_ANY_WIDTH: dict[str, Callable[..., Scalar]] = {
    "absf": instruction("FAbs"),
    "copysign": _copysign,
    "fma": instruction("Fma"),
    "floor": instruction("Floor"),
    "ceil": instruction("Ceil"),
    "trunc": instruction("Trunc"),
    "round": _round_away,
    "roundeven": instruction("RoundEven"),
    "sqrt": instruction("Sqrt"),
    "rsqrt": instruction("InverseSqrt"),
    "isnan": _is_nan,
    "isinf": _is_infinite,
    "isfinite": lambda x: (_is_nan(x) | _is_infinite(x)) ^ 1,
}
_NAMED_ALIKE = "Exp Exp2 Log Log2 Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh"
_TRANSCENDENTAL: dict[str, Callable[..., Scalar]] = {
    **{name.lower(): instruction(name) for name in _NAMED_ALIKE.split()},
    "log10": lambda x: x.apply("Log2") * math.log10(2),
    "log1p": lambda x: (x + 1).apply("Log"),
    "expm1": lambda x: x.apply("Exp") - 1,
    "powf": _power,
    "atan2": _atan2,
}
_PREDICATES: dict[str, Callable[..., Scalar]] = {
    **{
        order[0].lower() + name: comparison(f"OpF{order}{words}")
        for order in ("Ord", "Unord")
        for name, words in {"eq": "Equal", "ne": "NotEqual", **RELATIONS}.items()
    },
    # OpOrdered and OpUnordered need the Kernel capability.
    "ord": lambda a, b: (_is_nan(a) | _is_nan(b)) ^ 1,
    "uno": lambda a, b: _is_nan(a) | _is_nan(b),
    "true": lambda a, b: Scalar.constant(a.assembler, I1, 1),
    "false": lambda a, b: Scalar.constant(a.assembler, I1, 0),
}

ROWS: dict[str, Row] = {
    **{f"arith.{name}": each_lane(lower) for name, lower in ON_FLOATS.items()},
    **{f"math.{name}": each_lane(lower) for name, lower in _AT_ANY_WIDTH.items()},
    **{f"math.{name}": _up_to_32_bits(lower) for name, lower in _TRANSCENDENTAL.items()},
    "vector.fma": each_lane(instruction("Fma")),
    "arith.cmpf": each_variant(_PREDICATES),
    "arith.extf": each_cast(Scalar.resized),
    "arith.truncf": _truncate,
    "arith.sitofp": each_cast(partial(_to_float, signed=True)),
    "arith.uitofp": each_cast(partial(_to_float, signed=False)),
    "arith.fptosi": each_cast(partial(_to_integer, signed=True)),
    "arith.fptoui": each_cast(partial(_to_integer, signed=False)),
}
