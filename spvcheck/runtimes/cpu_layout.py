"""Where the scalars of a SPIR-V type lie in the CPU's memory, by the manual of convert-spirv-to-llvm."""

from functools import lru_cache
from typing import NamedTuple

from spvcheck.ir.builtin import FloatType, IntegerType, Type, VectorType
from spvcheck.ir.spirv_dialect import ArrayType, RuntimeArrayType, StructType
from spvcheck.runtimes.runtime import CannotRunError


class Extent(NamedTuple):
    scalars: tuple[tuple[int, int], ...]
    """The offset and the width of each, in bits."""
    size: int
    alignment: int
    """In bytes, like the size."""


@lru_cache(maxsize=4096)
def extent(type_: Type, *, declared: bool = False, length: int = 0) -> Extent:
    """A struct without offsets is packed, and all else is padded as LLVM does.

    With `declared`, the type's own offsets and strides hold instead: the host knows no others. `length` is
    that of a runtime array.
    """
    match type_:
        case IntegerType() | FloatType():
            return _rounded(((0, type_.width),), type_.width)
        case VectorType(element=IntegerType(width=width) | FloatType(width=width)):
            return _rounded(tuple((lane * width, width) for lane in range(type_.lanes)), type_.lanes * width)
        case ArrayType() | RuntimeArrayType():
            element = extent(type_.element, declared=declared)
            count = type_.length if isinstance(type_, ArrayType) else length
            stride = (declared and type_.stride) or element.size
            scalars = tuple(one for index in range(count) for one in _moved(element, index * stride))
            return Extent(scalars, count * max(stride, element.size), element.alignment)
        case StructType():
            return _struct(type_, declared, length)
    raise CannotRunError(f"the CPU cannot be given a value of {type_}")


def padded(size: int, alignment: int) -> int:
    return size + -size % alignment


def _rounded(scalars: tuple[tuple[int, int], ...], bits: int) -> Extent:
    size = 1 << ((bits - 1) // 8).bit_length()
    return Extent(scalars, size, size)


def _moved(part: Extent, offset: int) -> list[tuple[int, int]]:
    return [(8 * offset + start, width) for start, width in part.scalars]


def _struct(struct: StructType, declared: bool, length: int) -> Extent:
    scalars, end, alignment = [], 0, 1
    for member in struct.members:
        part = extent(member.type, declared=declared, length=length)
        if member.offset is not None:
            end, alignment = padded(end, part.alignment), max(alignment, part.alignment)
        start = member.offset if declared and member.offset is not None else end
        scalars += _moved(part, start)
        end = max(end, start) + part.size
    return Extent(tuple(scalars), padded(end, alignment), alignment)
