"""A kernel's buffers as a run of its binary sees them: as rows of the scalars that it declares, or cells."""

from math import prod

from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import FloatType, IntegerType, MemRefType, Type, lane_of
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase, extents
from spvcheck.ir.spirv_dialect import PointerType, RuntimeArrayType, StructMember, StructType
from spvcheck.reference.placement import array_in
from spvcheck.runtimes import addresses
from spvcheck.runtimes.buffers import buffer_variables, host_buffer
from spvcheck.runtimes.opencl.parameters import through_pointers
from spvcheck.runtimes.texels import texels_of
from spvcheck.semantics.host_buffers import Buffer, expand
from spvcheck.semantics.spirv.loading import LoadedBinary
from spvcheck.semantics.spirv.storage import Cells
from spvcheck.semantics.symbolic.terms import UnmodelledError, constant


class CellLayout:
    """Raises UnmodelledError or CannotRunError for a declaration that cannot hold the buffer."""

    def __init__(self, buffer: Buffer, declared: Type, options: Options) -> None:
        memref = buffer.memref.type
        assert isinstance(memref, MemRefType)
        self.texels = texels_of(memref, declared)
        if self.texels:
            memref, declared = self.texels.memref, self.texels.buffer
        array = array_in(declared)
        lane = array and lane_of(array.slot)
        if array is None or not isinstance(lane, IntegerType | FloatType):
            raise UnmodelledError(f"a buffer that is declared as {declared} is not modelled")
        self.buffer, self.width = buffer, lane.width
        self._lanes, self._base = prod(extents(array.slot)), array.offset or 0
        # OpenCL's arrays are dense, with three lanes in the room of four.
        self._stride = array.stride or lane.width // 8 * (4 if self._lanes == 3 else self._lanes)
        laid_out = StructType((StructMember(RuntimeArrayType(array.slot, self._stride), self._base),))
        self.host = host_buffer(memref, PointerType(laid_out, "StorageBuffer"), options)
        self.places = [self._place(start) for start in self.host.starts]
        """The cell and the lowest bit of each of the source's scalars."""
        self.count = (array.length or 1 + max(self.places)[0] // self._lanes) * self._lanes

    def start(self, cell: int) -> int:
        """In bits, from the start of the buffer."""
        slot, lane = divmod(cell, self._lanes)
        return 8 * (self._base + slot * self._stride) + lane * self.width

    def read(self, content: bytes) -> Cells:
        starts, size = (self.start(cell) // 8 for cell in range(self.count)), self.width // 8
        return tuple(constant(int.from_bytes(content[at : at + size], "little"), self.width) for at in starts)

    def written(self, content: bytes, cells: list[int]) -> bytes:
        changed, size = bytearray(content), self.width // 8
        for cell, bits in enumerate(cells):
            at = self.start(cell) // 8
            changed[at : at + size] = bits.to_bytes(size, "little")
        return bytes(changed)

    def _place(self, start: int) -> tuple[int, int]:
        slot, within = divmod(start - 8 * self._base, 8 * self._stride)
        return slot * self._lanes + within // self.width, within % self.width


def load(case: KernelCase, data: bytes) -> tuple[LoadedBinary, dict[int, CellLayout]]:
    """The binary, and its buffers in order, by the ids of their variables or parameters."""
    decoded, buffers = through_pointers(Binary.decode(data)), expand(case).buffers
    binary = LoadedBinary(addresses.as_variables(decoded), case.target.subgroup_size)
    # Only a Kernel module takes its buffers as parameters.
    ids = binary.entry.parameters or [one.id for _, one in buffer_variables(case, decoded) if one]
    if len(ids) != len(buffers):
        raise UnmodelledError("the binary's arguments do not match the kernel's")
    layouts = {
        id: CellLayout(buffer, binary.types.type_of(id), case.options)
        for id, buffer in zip(ids, buffers, strict=True)
    }
    binary.images = {id: one.texels.arrays for id, one in layouts.items() if one.texels}
    return binary, layouts
