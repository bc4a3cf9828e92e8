"""The host's side of a kernel's buffers: data laid out as the binary declares, among guard bytes."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import FloatType, IntegerType, MemRefType, ScalarType, VectorType
from spvcheck.ir.case import Options
from spvcheck.ir.declarations import Variable, variables
from spvcheck.ir.kernel import KernelCase, extents, scalar_of, shape_of, width_of
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.reference import layout
from spvcheck.reference.placement import array_in, placement
from spvcheck.runtimes import addresses
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.ops.definition import Bits, wrap
from spvcheck.semantics.ops.memory import PUSH_CONSTANT
from spvcheck.semantics.ops.reals import DTYPES, Array, format_of

GUARD_BYTES = 64
LARGEST_BYTES = 1 << 22


@dataclass(frozen=True)
class HostBuffer:
    source: ScalarType
    source_width: int
    stored: IntegerType | FloatType
    """The type that the binary keeps each scalar in; for packed ones, of just their own bits."""
    starts: tuple[int, ...]
    """The first bit of each scalar, in row-major order."""
    size: int

    @cached_property
    def _gaps(self) -> Array:
        """For each byte, the bits that belong to no element."""
        bits = np.ones(8 * self.size, np.uint8)
        bits[self._places()] = 0
        return np.packbits(bits, bitorder="little")

    def _places(self) -> Array:
        """A row of positions of bits for each scalar."""
        return np.add.outer(np.array(self.starts, np.intp), np.arange(self.stored.width))

    def encode(self, bits: Array) -> list[bytes]:
        """One row of source bits for each trial. All else is guard bytes."""
        if isinstance(self.stored, FloatType) and isinstance(self.source, FloatType):
            bits = format_of(self.stored).to_bits(format_of(self.source).from_bits(bits))
        elif self.source_width > 1:
            bits = wrap(Bits(bits, self.source_width).s, self.stored.width)
        words = np.ascontiguousarray(bits, "<u8")[..., None].view(np.uint8)
        wholes = np.tile(np.unpackbits(_guard(self.size), bitorder="little"), (len(bits), 1))
        wholes[:, self._places()] = np.unpackbits(words, -1, self.stored.width, "little")
        return [whole.tobytes() for whole in np.packbits(wholes, 1, "little")]

    def decode(self, contents: Sequence[bytes]) -> Array:
        """One row for each trial: the values of floats, and the bits of all else."""
        wholes = np.unpackbits(self._rows(contents), 1, bitorder="little")
        packed = np.packbits(wholes.take(self._places(), axis=1), -1, "little")
        words = np.zeros((*packed.shape[:2], 8), np.uint8)
        words[..., : packed.shape[2]] = packed
        bits = words.view("<u8")[..., 0]
        if isinstance(self.stored, FloatType):
            return format_of(self.stored).from_bits(bits)
        bits = wrap(bits != 0 if self.source_width == 1 else bits.astype(object), self.source_width)
        return format_of(self.source).from_bits(bits) if isinstance(self.source, FloatType) else bits

    def first_out_of_bounds(self, contents: Sequence[bytes]) -> tuple[int, int] | None:
        """The trial and the byte of the first change that belongs to no element."""
        changed = (self._rows(contents) ^ _guard(self.size)) & self._gaps
        return divmod(int(np.flatnonzero(changed)[0]), self.size) if changed.any() else None

    def _rows(self, contents: Sequence[bytes]) -> Array:
        return np.frombuffer(b"".join(contents), np.uint8).reshape(len(contents), self.size)


@lru_cache(maxsize=64)
def _guard(size: int) -> Array:
    return np.frombuffer(random.Random(size).randbytes(size), np.uint8)


@lru_cache(maxsize=512)
def host_buffer(memref: MemRefType, declared: PointerType, options: Options) -> HostBuffer:
    """Strides come from the binary. Its length does not: the buffer holds whatever the source can reach."""
    array = array_in(declared)
    if array is None or not array.in_struct or not array.stride:
        raise CannotRunError(f"{memref} is not declared as one array with a stride")
    slot, source, lanes = array.slot, scalar_of(memref), prod(extents(memref.element))
    stored = slot.element if isinstance(slot, VectorType) else slot
    if (
        not isinstance(stored, IntegerType | FloatType)
        or prod(extents(slot)) != lanes
        or not 8 <= stored.width <= 64
    ):
        raise CannotRunError(f"{memref.element} is declared as {slot}")
    if isinstance(stored, FloatType) and not (isinstance(source, FloatType) and stored.name in DTYPES):
        raise CannotRunError(f"{memref.element} is declared as {slot}")
    if stored.width < (source_width := width_of(source, options.index_width)):
        raise CannotRunError(f"{memref.element} is declared narrower than it is")

    placed = placement(replace(memref, shape=shape_of(memref)), array, options)
    if placed is None or placed.offset is None or None in placed.strides:
        raise CannotRunError(f"{memref} has no static strides")
    positions = [placed.position(index) for index in np.ndindex(*shape_of(memref))]
    slot_bits, base = stored.width * lanes, array.offset or 0
    if 2 * placed.bits <= slot_bits:
        stored = IntegerType(placed.bits)
    firsts = [8 * base + placed.bit(position) for position in positions]
    starts = tuple(first + lane * stored.width for first in firsts for lane in range(lanes))
    reach = base + max(array.length or 0, placed.slot(max(positions)) + 1) * array.stride
    if reach > LARGEST_BYTES:
        raise CannotRunError(f"{memref} takes {reach} bytes: the limit is {LARGEST_BYTES}")
    if array.stride * 8 < slot_bits:
        raise CannotRunError(f"{memref} is declared with overlapping elements")
    guard = 0 if declared.storage_class == "PushConstant" else GUARD_BYTES
    return HostBuffer(source, source_width, stored, starts, layout.round_up(reach + guard, 16))


def buffer_variables(case: KernelCase, binary: Binary) -> list[tuple[MemRefType, Variable | None]]:
    """The type of each of the kernel's buffers, and the variable that the binary has for it."""
    found = variables(addresses.as_variables(binary))
    bound = {one.binding: one for one in found}
    pushed = next((one for one in found if one.type.storage_class == "PushConstant"), None)
    memrefs = [b.memref.type for b in expand(case).buffers if isinstance(b.memref.type, MemRefType)]
    return [(one, pushed if one.space == PUSH_CONSTANT else bound.get(at)) for at, one in enumerate(memrefs)]
