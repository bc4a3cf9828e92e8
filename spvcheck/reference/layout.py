"""Where a memref's elements lie, how long an array must be to hold them, and how SPIR-V aligns it."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from itertools import accumulate
from typing import Any, Literal, TypeVar

from spvcheck.ir.affine import AffineLayout, BinaryExpression, Dimension, Expression, Symbol
from spvcheck.ir.builtin import (
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    Size,
    StridedLayout,
    Type,
    VectorType,
)
from spvcheck.ir.case import Options

Number = TypeVar("Number", bound=Any)
"""An int, or a symbolic integer: `spvcheck prove` runs these functions on z3 terms."""

Rule = Literal["scalar", "base", "extended"]
Strides = tuple[tuple[Size, ...], Size]

RELAXED_BY: dict[Rule, str] = {"base": "scalarBlockLayout", "extended": "uniformBufferStandardLayout"}
"""The optional feature of Vulkan that lifts each rule."""
_DEFAULTS = Options()


@lru_cache(maxsize=1024)
def strides_and_offset(memref: MemRefType) -> Strides | None:
    """None for an unranked memref, and for a layout that is not a sum of strided indices."""
    if memref.shape is None:
        return None
    match memref.layout:
        case StridedLayout(strides, offset):
            return strides, offset
        case AffineLayout() as affine if not affine.is_identity:
            terms = _linear(affine.results[0]) if len(affine.results) == 1 else None
            if terms is None or any(abs(value or 0) >= 2**63 for value in terms.values()):
                return None
            return tuple(terms.get(Dimension(d), 0) for d in range(affine.dimensions)), terms.get(None, 0)
    return row_major(memref.shape), 0


def row_major(shape: Sequence[Size]) -> tuple[Size, ...]:
    *steps, _ = accumulate([1, *reversed(shape)], _times)
    return tuple(reversed(steps))


def is_nested(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether each dimension steps over all the finer ones. Other layouts interleave, or alias."""
    reach = 0
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1:
            if stride <= reach:
                return False
            reach += (size - 1) * stride
    return True


def extent(shape: Sequence[Number], strides: Sequence[Number], offset: Number) -> Number:
    """One past the last position of a memref that is not empty and has positive strides."""
    end: Number = offset + 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    return end


def slots(positions: Number, bits: int, slot_bits: int) -> Number:
    """How many slots hold that many elements of `bits` each."""
    count: Number = (positions * bits + (slot_bits - 1)) // slot_bits
    return count


def customary_span(
    shape: Sequence[Number], strides: Sequence[Number], offset: Number,
    larger: Callable[[Any, Any], Any] = max,
) -> Number:  # fmt: skip
    """The positions that MLIR allots: enough for nested layouts, with the last row's padding."""
    rows = [size * stride for size, stride in zip(shape, strides, strict=True)]
    span: Number = offset + reduce(larger, rows) if rows else offset * 0 + 1
    return span


def array_length(
    shape: Sequence[Number], strides: Sequence[Number], offset: Number, *,
    bits: int, slot_bits: int, customary_bits: int, larger: Callable[[Any, Any], Any] = max,
) -> Number:  # fmt: skip
    """The length of the array for a memref that is not empty: MLIR's where that is enough.

    An element takes `bits` of a slot. MLIR allots `customary_bits` to each position of its span.
    """
    needed = slots(extent(shape, strides, offset), bits, slot_bits)
    customary = slots(customary_span(shape, strides, offset, larger), customary_bits, slot_bits)
    length: Number = larger(needed, customary)
    return length


def storage_bits(element: Type, options: Options) -> int:
    """The bits that a scalar, vector or complex number takes in memory, without padding."""
    match element:
        case IntegerType(width=1):
            return 8
        case IntegerType() | FloatType():
            return element.width
        case IndexType():
            return options.index_width
        case VectorType():
            return element.lanes * storage_bits(element.element, options)
        case ComplexType():
            return 2 * storage_bits(element.element, options)
    raise ValueError(f"{element} has no size of its own")


def byte_size(slot: Type) -> int:
    """The size of a SPIR-V scalar or vector."""
    return storage_bits(slot, _DEFAULTS) // 8


def array_alignment(slot: Type, rule: Rule) -> int:
    """What Vulkan requires of the stride and offset of an array of scalars or vectors."""
    scalar = byte_size(slot.element if isinstance(slot, VectorType) else slot)
    if rule == "scalar":
        return scalar
    lanes = slot.lanes if isinstance(slot, VectorType) else 1
    base = scalar * (lanes if lanes <= 2 else 4)
    return base if rule == "base" else round_up(base, 16)


def default_rule(storage_class: str) -> Rule:
    """The alignment that holds on a device without optional layout features."""
    return "extended" if storage_class == "Uniform" else "base"


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


_Terms = dict[Dimension | None, Size]
"""A coefficient for each dimension, and under None the constant. Symbols make them dynamic."""


def _linear(expression: Expression) -> _Terms | None:
    match expression:
        case int():
            return {None: expression}
        case Symbol():
            return {None: None}
        case Dimension():
            return {expression: 1}
    return _combine(expression)


def _combine(expression: BinaryExpression) -> _Terms | None:
    left, right = _linear(expression.left), _linear(expression.right)
    if left is None or right is None:
        return None
    if expression.is_sum:
        sign = 1 if expression.operator == "+" else -1
        return {key: _plus(left.get(key, 0), _times(right.get(key, 0), sign)) for key in left | right}
    if expression.operator == "*":
        factor, terms = (right, left) if set(right) == {None} else (left, right)
        if set(factor) != {None}:
            return None
        return {key: _times(value, factor[None]) for key, value in terms.items()}
    divisor = right[None] if set(right) == {None} else None
    if divisor is None or divisor < 1:
        return None
    if set(left) == {None} and (constant := left[None]) is not None:
        quotient = -(-constant // divisor) if expression.operator == "ceildiv" else constant // divisor
        return {None: constant % divisor if expression.operator == "mod" else quotient}
    exact = {key: value // divisor for key, value in left.items() if value and value % divisor == 0}
    return dict(exact) if len(exact) == len(left) and expression.operator != "mod" else None


def _plus(left: Size, right: Size) -> Size:
    return None if left is None or right is None else left + right


def _times(left: Size, right: Size) -> Size:
    return None if left is None or right is None else left * right
