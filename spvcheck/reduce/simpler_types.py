"""What a type can be replaced by, and which of two types is the plainer."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any

from spvcheck.ir import brackets
from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import (
    F32,
    I32,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemorySpace,
    MemRefType,
    MmaMatrixType,
    ScalarType,
    Size,
    StridedLayout,
    TensorType,
    Type,
    VectorType,
)
from spvcheck.ir.parser import types_named
from spvcheck.ir.reader import read_type
from spvcheck.reduce.mending import runs
from spvcheck.reference import layout

Shape = tuple[Size, ...]
Scalars = Callable[[Type], Iterable[Type]]
"""What may take a scalar's place."""

INTEGERS, FLOATS = types_named("i32 i8 i16 i64 index i1 i4"), types_named("f32 f16 f64 bf16 f8E4M3FN")
VECTOR_SHAPES = ((2,), (1,), (3,), (4,), (5,), (8,), (2, 2))
SHAPES: tuple[Shape, ...] = ((1,), (2,), (5,), (9,), (0,), (None,), (2**31 + 1,), (2**32 + 1,), (2**32,))
"""Each of these three has the plainest first."""
PLAIN_MATRIX = spirv.MatrixType(2, VectorType((2,), F32))
LONGEST = 2000
"""A longer text is a constant's, or a generated one, and goes as a whole or stays."""

_STRIDES = (4, 8)
_SPACES: tuple[MemorySpace, ...] = (None, 3, 4, 9, 2, 2**32)
_LAYOUTS: tuple[tuple[Shape, StridedLayout], ...] = (
    ((1,), StridedLayout((1,), 1)),
    ((1,), StridedLayout((1,), 8)),
    ((2,), StridedLayout((2,))),
    ((2,), StridedLayout((8,))),
    ((3, 2), StridedLayout((2, 3))),
)
"""The smallest offsets, gaps and interleaving."""
_NUMBER = re.compile(r"(?:(?<![\w.])|(?<=[\d?\]]x))\d+(?![\d.])")


def plainer_scalars(scalar: Type) -> tuple[Type, ...]:
    """Those of its kind that come before it. One with a signedness may keep that."""
    ladder = FLOATS if isinstance(scalar, FloatType) else INTEGERS
    if scalar in ladder:
        return ladder[: ladder.index(scalar)]
    signed = isinstance(scalar, IntegerType) and scalar.signedness
    return (*ladder, *(IntegerType(width, signed) for width in (32, 8) if signed))


@lru_cache(maxsize=4096)
def oddness(type_: Type) -> int:
    """How far a type is from an i32 or an f32, leaving its sizes aside."""
    match type_:
        case IntegerType(width, "s" | "u"):
            return 8 + (width != 32) + (width not in (32, 8))
        case IntegerType() | IndexType() | FloatType():
            return len(plainer_scalars(type_))
        case VectorType():
            place = (*VECTOR_SHAPES, type_.shape).index(type_.shape)
            return 16 + place + 16 * len(type_.scalable) + oddness(type_.element)
        case MemRefType() | TensorType():
            shape = type_.shape if type_.shape is not None else (None, None, None)
            odd = abs(len(shape) - 1) + sum(not size or size >= 2**31 for size in shape)
            notes = (type_.layout, type_.space) if isinstance(type_, MemRefType) else (type_.encoding,)
            return 16 * (1 + odd) + sum(16 + len(str(one)) for one in notes if one) + oddness(type_.element)
        case MmaMatrixType():
            return 16 + oddness(type_.element)
        case spirv.ImageType():
            return 64 + len(vars(type_).items() - vars(spirv.ImageType(F32)).items())
    return 16 + len(str(type_)) + sum(oddness(part) - len(str(part)) for part in spirv.parts(type_))


def replacements(type_: Type, scalars: Scalars = plainer_scalars) -> Iterator[Type]:
    """Types with one thing left out or changed, the boldest first. The caller decides which are simpler."""

    def inner(holder: Any, field: str, kinds: Any = Type) -> Iterator[Type]:
        others = replacements(getattr(holder, field), scalars)
        return (replace(holder, **{field: other}) for other in others if isinstance(other, kinds))

    if isinstance(type_, spirv.SpirvType):
        yield I32
    yield from spirv.parts(type_)
    match type_:
        case IntegerType() | IndexType() | FloatType():
            yield from scalars(type_)
        case MemRefType():
            yield from _memrefs(type_)
            yield from inner(type_, "element", ScalarType | VectorType | ComplexType)
        case TensorType():
            yield from (TensorType(shape, type_.element) for shape in _shapes(type_.shape))
            yield from inner(type_, "element", ScalarType | VectorType | ComplexType)
        case VectorType():
            yield from (VectorType(shape, type_.element) for shape in (type_.shape, *VECTOR_SHAPES))
            yield VectorType((2,), type_.element, frozenset({0}))
            yield from inner(type_, "element")
        case ComplexType():
            yield from inner(type_, "element", IntegerType | FloatType)
        case spirv.ArrayType() | spirv.RuntimeArrayType():
            yield spirv.ArrayType(1, type_.element, type_.stride)
            yield from [replace(type_, length=2)] if isinstance(type_, spirv.ArrayType) else []
            yield replace(type_, stride=None)
            yield from (replace(type_, stride=one) for one in _STRIDES if one < (type_.stride or 0))
            yield from inner(type_, "element")
        case spirv.PointerType():
            yield from inner(type_, "pointee")
        case spirv.StructType():
            yield from _structs(type_, scalars)
        case MmaMatrixType():
            return
        case spirv.MatrixType():
            yield PLAIN_MATRIX
        case spirv.ImageType():
            yield from (replace(type_, **{name: plain}) for name, plain in vars(spirv.ImageType(F32)).items())
        case spirv.SampledImageType():
            yield from inner(type_, "image", spirv.ImageType)
        case _:
            yield from scalars(type_)
            yield from map(read_type, _texts(str(type_)))


def _structs(struct: spirv.StructType, scalars: Scalars) -> Iterator[Type]:
    members = struct.members
    yield from (replace(struct, members=_without(members, at)) for at in range(len(members)) if members[1:])
    yield from (replace(struct, name=None), replace(struct, decorations=()))
    yield replace(struct, members=tuple(replace(member, offset=None) for member in members))
    for at, member in enumerate(members):
        fewer = (_without(member.decorations, place) for place in range(len(member.decorations)))
        others = [replace(member, decorations=one) for one in fewer]
        others += (replace(member, type=one) for one in (I32, *replacements(member.type, scalars)))
        yield from (replace(struct, members=(*members[:at], other, *members[at + 1 :])) for other in others)


def _shapes(shape: Shape | None) -> Iterator[Shape]:
    if shape is not None:
        yield (min(prod(size or 3 for size in shape), 8),)
        yield shape
        yield tuple(3 if size is None else size for size in shape)
    yield from SHAPES
    yield from (_without(shape or (), place) for place in range(len(shape or ())))
    yield from _lessened(shape or ())


def _memrefs(memref: MemRefType) -> Iterator[MemRefType]:
    yield MemRefType(next(_shapes(memref.shape)), memref.element)
    yield from (replace(memref, space=space) for space in _SPACES)
    yield from (replace(memref, shape=shape, layout=None) for shape in _shapes(memref.shape))
    if memref.layout is None or memref.shape is None:
        return
    yield from (replace(memref, shape=shape, layout=simple) for shape, simple in _LAYOUTS)
    shape, found = memref.shape, layout.strides_and_offset(memref)
    if found is None:
        yield from (replace(memref, shape=less) for less in _lessened(shape))
        return
    strides, offset = found
    variants: list[tuple[Shape, Shape, Size]] = [(shape, strides, offset), (shape, strides, 0)]
    variants += [(shape, layout.row_major(shape), 1)]
    variants += [(_without(shape, place), _without(strides, place), offset) for place in range(len(shape))]
    variants += [(less, strides, offset) for less in _lessened(shape)]
    variants += [(shape, less, offset) for less in _lessened(strides)]
    variants += [(shape, strides, less) for (less,) in _lessened((offset,))]
    yield from (replace(memref, shape=s, layout=StridedLayout(steps, start)) for s, steps, start in variants)


def _without(items: tuple[Any, ...], place: int) -> tuple[Any, ...]:
    return (*items[:place], *items[place + 1 :])


def _lessened(sizes: Shape) -> Iterator[Shape]:
    for place, size in enumerate(sizes):
        lesser = {1, 2, 3} if size is None or size < 0 else {1, 2, 3, size // 2, size - 1 if size < 16 else 9}
        for less in sorted(lesser):
            if less > 0 and (size is None or size < 0 or less < size):
                yield (*sizes[:place], less, *sizes[place + 1 :])


def _texts(type_: str) -> Iterator[str]:
    """For a type of any other dialect."""
    if "<" in type_ and len(type_) < LONGEST:
        yield from shorter(type_)
        yield from lower_numbers(type_)
        # A nested type, such as a struct's member, may be a scalar instead.
        for found in re.finditer(r"(?:![\w.]+|vector|complex)<", type_[1:]):
            yield f"{type_[: found.start() + 1]}f32{type_[brackets.closing(type_, found.end()) :]}"


def shorter(text: str) -> Iterator[str]:
    """Without some items of one of its lists, the outer lists first."""
    for spans in reversed(list(brackets.lists(text))[:-1]):
        for run in runs(spans):
            kept = ",".join(text[start:end] for start, end in spans if (start, end) not in run)
            yield text[: spans[0][0]] + kept.strip() + text[spans[-1][1] :]


def lower_numbers(text: str) -> Iterator[str]:
    for found in _NUMBER.finditer(text):
        number = int(found[0])
        for lower in dict.fromkeys((1, 2, 4, number // 2)):
            if 0 < lower < number:
                yield f"{text[: found.start()]}{lower}{text[found.end() :]}"
