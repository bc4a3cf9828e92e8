"""How the elements of a memref or tensor lie in the type that some compiler made of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from spvcheck.ir.builtin import FloatType, IndexType, IntegerType, MemRefType, Size, TensorType, Type
from spvcheck.ir.case import Options
from spvcheck.ir.spirv_dialect import ArrayType, PointerType, RuntimeArrayType, StructType
from spvcheck.reference import layout


class Array(NamedTuple):
    """The array inside a lowered type, without its wrappers. Its elements are called slots."""

    slot: Type
    length: int | None
    """None for a runtime array, and for a pointer to the first slot."""
    stride: int | None
    storage_class: str | None = None
    in_struct: bool = False
    offset: int | None = None
    """Of the array, in its struct."""


@dataclass(frozen=True)
class Placement:
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    offset: Size
    length: int | None
    bits: int
    """Of one element: a whole slot, unless elements are packed."""
    slot_bits: int
    pitch: int
    """The bytes from one slot to the next."""

    @property
    def capacity(self) -> int | None:
        """How many positions the array has."""
        return None if self.length is None else self.length * self.slot_bits // self.bits

    def position(self, index: Sequence[int]) -> int:
        """Dynamic strides and offsets count as 0."""
        return (self.offset or 0) + sum(i * (step or 0) for i, step in zip(index, self.strides, strict=True))

    def slot(self, position: int) -> int:
        return position * self.bits // self.slot_bits

    def bit(self, position: int) -> int:
        """Where the element at a position starts, from the start of the array."""
        return self.slot(position) * self.pitch * 8 + position * self.bits % self.slot_bits


def array_in(lowered: Type) -> Array | None:
    """None for a type that is neither an array nor a pointer."""
    storage_class, offset, in_struct = None, None, False
    if isinstance(lowered, PointerType):
        storage_class, lowered = lowered.storage_class, lowered.pointee
        if isinstance(lowered, StructType) and len(lowered.members) == 1:
            offset, lowered, in_struct = lowered.members[0].offset, lowered.members[0].type, True
    if isinstance(lowered, ArrayType | RuntimeArrayType):
        length = lowered.length if isinstance(lowered, ArrayType) else None
        return Array(lowered.element, length, lowered.stride, storage_class, in_struct, offset)
    if storage_class is None:
        return None
    return Array(lowered, 1 if in_struct else None, None, storage_class, in_struct, offset)


def element_bits(element: Type, slot: Type, options: Options) -> int:
    """The bits of a slot that one element of a memref takes.

    Scalar integers, booleans and 8-bit floats are packed into integer slots. All else takes a slot.
    """
    slot_bits = layout.storage_bits(slot, options)
    if isinstance(slot, IntegerType) and isinstance(element, IntegerType | IndexType | FloatType):
        return max(1, min(slot_bits, layout.storage_bits(element, options)))
    return slot_bits


def placement(source: MemRefType | TensorType, array: Array, options: Options) -> Placement | None:
    """For an array of SPIR-V scalars or vectors. None if the source is unranked or not strided."""
    if source.shape is None:
        return None
    slot_bits = layout.storage_bits(array.slot, options)
    if isinstance(source, TensorType):
        found: layout.Strides | None = layout.row_major(source.shape), 0
        bits = slot_bits
    else:
        found, bits = layout.strides_and_offset(source), element_bits(source.element, array.slot, options)
    if found is None:
        return None
    pitch = slot_bits // 8 if array.stride is None else array.stride
    return Placement(source.shape, *found, array.length, bits, slot_bits, pitch)
