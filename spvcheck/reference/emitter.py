"""The reference compiler: memory-access kernels as SPIR-V, with the reference's types."""

from collections.abc import Sequence
from dataclasses import dataclass

from spvcheck.ir.builtin import F32, I32, INDEX, FloatType, IntegerType, MemRefType, Type
from spvcheck.ir.kernel import KernelCase, scalar_of
from spvcheck.ir.program import Operation, Value
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.reference import layout, packing
from spvcheck.reference.assembler import Assembler, Register, enum
from spvcheck.reference.elements import Refusal
from spvcheck.reference.lowering import lower
from spvcheck.reference.placement import array_in, element_bits
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.attributes import ELEMENTS
from spvcheck.semantics.ops.memory import LOADS_AND_STORES

_SCOPES = {"StorageBuffer": "Device", "Workgroup": "Workgroup"}
_RELAXED = 0


def emit(case: KernelCase) -> bytes:
    """Raises Refusal for a kernel that does more than access memory, or whose types are refused."""
    if case.target.is_kernel:
        raise Refusal("the reference emits Vulkan shaders only")
    emitter, program = _Emitter(case), expand(case)
    for binding, buffer in enumerate(program.buffers):
        emitter.declare(buffer.memref, binding)
    for op in program.ops:
        emitter.emit(op)
    return emitter.assembler.finish()


@dataclass(frozen=True)
class _Memory:
    source: MemRefType
    variable: int
    storage_class: str
    slot: Type
    bits: int

    @property
    def packed(self) -> bool:
        return self.bits < 8 * layout.byte_size(self.slot)


class _Emitter:
    """Values narrower than 32 bits are widened as they are loaded, so storage capabilities suffice."""

    def __init__(self, case: KernelCase) -> None:
        self.case = case
        self.assembler = Assembler(case.target)
        self.index = IntegerType(case.options.index_width)
        self.registers: dict[Value, Register] = {}
        self.memories: dict[Value, _Memory] = {}

    def declare(self, memref: Value, binding: int | None = None) -> None:
        assert isinstance(memref.type, MemRefType)
        lowering = lower(memref.type, self.case.target, self.case.options)
        pointer, array = lowering.type, lowering.type and array_in(lowering.type)
        if not isinstance(pointer, PointerType) or not array or not array.in_struct:
            raise Refusal(lowering.reason or f"{memref.type} is no array")
        variable = self.assembler.variable(pointer)
        if binding is not None and pointer.storage_class != "PushConstant":
            self.assembler.decorate(variable, "DescriptorSet", 0)
            self.assembler.decorate(variable, "Binding", binding)
        bits = element_bits(memref.type.element, array.slot, self.case.options)
        self.memories[memref] = _Memory(memref.type, variable, pointer.storage_class, array.slot, bits)

    def emit(self, op: Operation) -> None:
        entry = entry_of(op)
        if entry.kind == "allocation":
            self.declare(op.result)
        elif entry.kind == "constant" and op.result.type == INDEX:
            self.registers[op.result] = self.assembler.constant(self.index, ELEMENTS.of(op)[0])
        elif entry.kind == "cast" and (op.operands[0].type, op.result.type) == (self.index, INDEX):
            self.registers[op.result] = self.registers[op.operands[0]]
        elif entry.group == LOADS_AND_STORES and entry.access == "read":
            self.registers[op.result] = self._load(self.memories[op.operands[0]], op.operands[1:])
        elif entry.group == LOADS_AND_STORES:
            self._store(self.registers[op.operands[0]], self.memories[op.operands[1]], op.operands[2:])
        else:
            raise Refusal(f"the reference does not emit {op.name}")

    def _address(self, memory: _Memory, indices: Sequence[Value]) -> tuple[Register, Register]:
        """A pointer to the element's slot, and its lowest bit there."""
        strides, offset = layout.strides_and_offset(memory.source) or ((), None)
        if offset is None or None in strides:
            raise Refusal("a dynamic stride or offset needs a runtime descriptor")
        position = self.assembler.constant(self.index, offset)
        for index, stride in zip(indices, strides, strict=True):
            position += self.registers[index] * (stride or 0)
        shift = zero = self.assembler.constant(I32, 0)
        if memory.packed:
            position, shift = packing.locate(position, memory.bits, 8 * layout.byte_size(memory.slot))
        pointer = PointerType(memory.slot, memory.storage_class)
        address = self.assembler.compute("OpAccessChain", pointer, memory.variable, zero.id, position.id)
        return address, shift.converted(I32)

    def _fetch(self, memory: _Memory, address: Register) -> Register:
        loaded, scalar = self.assembler.compute("OpLoad", memory.slot, address.id), _lane(memory.slot)
        return (
            loaded.converted(F32 if isinstance(scalar, FloatType) else I32) if scalar.width < 32 else loaded
        )

    def _load(self, memory: _Memory, indices: Sequence[Value]) -> Register:
        address, shift = self._address(memory, indices)
        word = self._fetch(memory, address)
        return packing.extract(word, shift, memory.bits) if memory.packed else word

    def _store(self, value: Register, memory: _Memory, indices: Sequence[Value]) -> None:
        address, shift = self._address(memory, indices)
        if memory.packed:
            keep, put = packing.store_masks(value, shift, memory.bits)
            if memory.storage_class in _SCOPES:
                # Other invocations may be storing to the same word's other elements.
                scope = self.assembler.constant(I32, enum("Scope", _SCOPES[memory.storage_class]))
                relaxed = self.assembler.constant(I32, _RELAXED)
                for opname, mask in (("OpAtomicAnd", keep), ("OpAtomicOr", put)):
                    self.assembler.compute(opname, memory.slot, address.id, scope.id, relaxed.id, mask.id)
                return
            value = self._fetch(memory, address) & keep | put
        self.assembler.store(address, value.converted(_lane(memory.slot)))


def _lane(slot: Type) -> IntegerType | FloatType:
    scalar = scalar_of(slot)
    assert isinstance(scalar, IntegerType | FloatType)
    return scalar
