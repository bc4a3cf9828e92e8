"""Simpler versions of a dialect type, the boldest first."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from spvcheck.ir.builtin import F32, I32, FloatType, IntegerType, Type, VectorType
from spvcheck.ir.modules import (
    BLOCK_CLASSES,
)
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    ImageType,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    SampledImageType,
    SpirvType,
    StructMember,
    StructType,
    parts,
)
from spvcheck.reference.dialect import broken_rules
from spvcheck.reference.module_rules import laid_out

T = TypeVar("T")

PLAIN_MATRIX = MatrixType(2, VectorType((2,), F32))


def without_one(items: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    return (items[:place] + items[place + 1 :] for place in range(len(items)))


def with_one_simpler(items: tuple[T, ...], simpler: Callable[[T], Iterator[T]]) -> Iterator[tuple[T, ...]]:
    for place, item in enumerate(items):
        yield from ((*items[:place], other, *items[place + 1 :]) for other in simpler(item))


def smaller_dialect_types(type: Type) -> Iterator[Type]:
    return (other for other in smaller_types(type) if isinstance(other, SpirvType))


def smaller_types(type: Type) -> Iterator[Type]:
    """They break no rule that the type does not."""
    broken = set(broken_rules(type))
    return (other for other in _simpler(type) if other != type and broken.issuperset(broken_rules(other)))


def _simpler(type: Type) -> Iterator[Type]:
    if type != I32:
        yield I32
    yield from parts(type)
    match type:
        case FloatType() if type != F32:
            yield F32
        case IntegerType(width, "s" | "u"):
            yield from (other for other in (IntegerType(width), replace(type, width=32)) if other != type)
        case VectorType():
            if type.lanes > 2:
                yield VectorType((2,), type.element)
            yield from (replace(type, element=one) for one in _simpler(type.element))  # type: ignore[arg-type]
        case ArrayType() | RuntimeArrayType():
            if isinstance(type, RuntimeArrayType) or type.length > 1:
                yield ArrayType(1, type.element, type.stride)
            if isinstance(type, ArrayType) and type.length > 2:
                yield replace(type, length=2)
            if type.stride is not None:
                yield replace(type, stride=None)
            yield from (replace(type, element=one) for one in _simpler(type.element))
        case PointerType():
            yield from (replace(type, pointee=one) for one in _simpler(type.pointee))
        case StructType():
            yield from _simpler_structs(type)
        case MatrixType() if type != PLAIN_MATRIX:
            yield PLAIN_MATRIX
        case ImageType():
            plain = ImageType(F32)
            for name in ("element", "dim", "depth", "arrayed", "sampling", "sampler_use", "format"):
                if getattr(type, name) != getattr(plain, name):
                    yield replace(type, **{name: getattr(plain, name)})
        case SampledImageType():
            yield from (SampledImageType(one) for one in _simpler(type.image) if isinstance(one, ImageType))


def _simpler_structs(type: StructType) -> Iterator[Type]:
    def simpler_member(member: StructMember) -> Iterator[StructMember]:
        yield from (replace(member, decorations=fewer) for fewer in without_one(member.decorations))
        yield from (replace(member, type=one) for one in _simpler(member.type))

    if len(type.members) > 1:
        yield from (replace(type, members=fewer) for fewer in without_one(type.members))
    if type.name:
        yield replace(type, name=None)
    if type.decorations:
        yield replace(type, decorations=())
    if any(member.offset is not None for member in type.members):
        yield replace(type, members=tuple(replace(member, offset=None) for member in type.members))
    yield from (replace(type, members=members) for members in with_one_simpler(type.members, simpler_member))


def smaller_pointers(pointer: PointerType) -> Iterator[PointerType]:
    """A block stays a struct, and keeps a valid layout if it has one."""
    is_block = pointer.storage_class in BLOCK_CLASSES and isinstance(pointer.pointee, StructType)
    keeps_layout = is_block and pointer.pointee == laid_out(pointer.pointee)
    for other in smaller_types(pointer):
        if isinstance(other, PointerType) and other.storage_class == pointer.storage_class:
            other = replace(other, pointee=laid_out(other.pointee)) if keeps_layout else other
            if other != pointer and (isinstance(other.pointee, StructType) or not is_block):
                yield other
