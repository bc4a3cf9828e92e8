"""The reference's lowering of ops on memrefs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from spvcheck.ir.builtin import I1, I32, INDEX, MemRefType, Type, VectorType
from spvcheck.ir.kernel import extents
from spvcheck.ir.program import Operation, Value
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.reference import layout, packing
from spvcheck.reference.assembler import Register
from spvcheck.reference.elements import Refusal
from spvcheck.reference.emitting.emission import Emission, Lanes, Row, attribute
from spvcheck.reference.emitting.float_ops import ON_FLOATS
from spvcheck.reference.emitting.integer_ops import ON_INTEGERS
from spvcheck.reference.emitting.scalars import Scalar, holder
from spvcheck.reference.lowering import lower
from spvcheck.reference.placement import array_in, element_bits
from spvcheck.reference.type_section import enum

_PHYSICAL = "PhysicalStorageBuffer"
_SCOPES = {"StorageBuffer": "Device", _PHYSICAL: "Device", "Workgroup": "Workgroup"}
"""For the storage classes that other invocations can write."""
_RELAXED = 0
_UPDATES: dict[str, Callable[..., Scalar]] = {**ON_INTEGERS, **ON_FLOATS, "assign": lambda old, new: new}
_ATOMICS = {
    "addi": "OpAtomicIAdd", "andi": "OpAtomicAnd", "ori": "OpAtomicOr", "xori": "OpAtomicXor",
    "maxs": "OpAtomicSMax", "maxu": "OpAtomicUMax", "mins": "OpAtomicSMin", "minu": "OpAtomicUMin",
    "assign": "OpAtomicExchange",
}  # fmt: skip


@dataclass(frozen=True)
class Memory:
    source: MemRefType
    variable: int
    storage_class: str
    slot: Type
    bits: int

    @property
    def packed(self) -> bool:
        return self.bits < 8 * layout.byte_size(self.slot)

    @property
    def shared(self) -> bool:
        return self.storage_class in _SCOPES


def declare(e: Emission, memref: Value, binding: int | None = None) -> Memory:
    assert isinstance(memref.type, MemRefType)
    lowering = lower(memref.type, e.case.target, e.case.options)
    pointer, array = lowering.type, lowering.type and array_in(lowering.type)
    if not isinstance(pointer, PointerType) or not array or not array.in_struct:
        raise Refusal(lowering.reason or f"{memref.type} is no array")
    if pointer.storage_class == _PHYSICAL:
        variable, address = e.assembler.physical_buffer(pointer)
    else:
        variable = address = e.assembler.variable(pointer)
    if binding is not None and pointer.storage_class != "PushConstant":
        e.assembler.decorate(variable, "DescriptorSet", 0)
        e.assembler.decorate(variable, "Binding", binding)
    if pointer.storage_class == "StorageBuffer" and prod(e.case.launch.workgroup) > 1:
        # Without it, a barrier does not make one invocation's stores visible to the others.
        e.assembler.decorate(variable, "Coherent")
    bits = element_bits(memref.type.element, array.slot, e.case.options)
    return Memory(memref.type, address, pointer.storage_class, array.slot, bits)


class _Location:
    """The place of one element: a pointer to its slot, and its lowest bit there."""

    def __init__(self, e: Emission, memory: Memory, indices: Sequence[Lanes], lane: int = 0) -> None:
        """`lane` is added to the last index."""
        self.assembler, self.memory = e.assembler, memory
        self.type, self.stored = e.sized(memory.source), e.sized(memory.slot)
        strides, offset = layout.strides_and_offset(memory.source) or ((), None)
        if offset is None or None in strides:
            raise Refusal("a dynamic stride or offset needs a runtime descriptor")
        position = e.constant(INDEX, offset + (lane and lane * (strides[-1] or 0))).register
        for index, stride in zip(indices, strides, strict=True):
            position += index.item().register * (stride or 0)
        shift = zero = e.assembler.constant(I32, 0)
        if memory.packed:
            position, shift = packing.locate(position, memory.bits, 8 * layout.byte_size(memory.slot))
        pointer = PointerType(memory.slot, memory.storage_class)
        self.address = e.assembler.compute("OpAccessChain", pointer, memory.variable, zero.id, position.id)
        self.shift = shift.converted(I32)
        aligned = enum("MemoryAccess", "Aligned"), layout.byte_size(self.stored)
        self._access = aligned if memory.storage_class == _PHYSICAL else ()

    def _fetch(self) -> Register:
        return self.assembler.compute("OpLoad", self.memory.slot, self.address.id, *self._access)

    def _within(self, word: Register) -> Scalar:
        return Scalar.of(
            self.type, packing.extract(word, self.shift, self.memory.bits) if self.memory.packed else word
        )

    def _masks(self, value: Scalar) -> tuple[Register, Register]:
        return packing.store_masks(value.read().converted(I32), self.shift, self.memory.bits)

    def _atomic(self, opname: str, *operands: Register) -> Register:
        scope = self.assembler.constant(I32, enum("Scope", _SCOPES[self.memory.storage_class]))
        words = (self.address, scope, self.assembler.constant(I32, _RELAXED), *operands)
        return self.assembler.compute(opname, I32, *(word.id for word in words))

    def load(self) -> list[Scalar]:
        slot = self.memory.slot
        if not isinstance(slot, VectorType):
            return [self._within(self._fetch())]
        # A storage capability allows converting a narrow vector, but not taking it apart.
        held = holder(self.assembler, self.type)
        vector = self._fetch().converted(held)
        return [Scalar.of(self.type, vector.part(lane, held)) for lane in range(slot.lanes)]

    def store(self, lanes: Sequence[Scalar]) -> None:
        slot = self.memory.slot
        if isinstance(slot, VectorType):
            type_ = VectorType(slot.shape, lanes[0].held)
            whole = self.assembler.compute("OpCompositeConstruct", type_, *(one.read().id for one in lanes))
        elif not self.memory.packed:
            whole = lanes[0].read()
        else:
            keep, put = self._masks(lanes[0])
            if self.memory.shared:
                # Other invocations may be storing to the same word's other elements.
                self._atomic("OpAtomicAnd", keep)
                self._atomic("OpAtomicOr", put)
                return
            whole = self._fetch() & keep | put
        self.assembler.act("OpStore", self.address.id, whole.converted(self.stored).id, *self._access)

    def update(self, kind: str, value: Scalar) -> Scalar:
        """Does an atomic, and gives the old value."""
        if not self.memory.shared:
            (old,) = self.load()
            self.store([_UPDATES[kind](old, value)])
            return old
        if self.memory.slot != I32:
            raise Refusal(f"Vulkan's core has no atomics on {self.memory.slot}")
        if kind in _ATOMICS and not self.memory.packed:
            return self._within(self._atomic(_ATOMICS[kind], value.register))
        with self.assembler.loop() as go_on_if:
            word = self._atomic("OpAtomicLoad")
            old = self._within(word)
            keep, put = self._masks(_UPDATES[kind](old, value))
            relaxed = self.assembler.constant(I32, _RELAXED)
            seen = self._atomic("OpAtomicCompareExchange", relaxed, word & keep | put, word)
            go_on_if(self.assembler.compute("OpINotEqual", I1, seen.id, word.id))
        return old


def address(e: Emission, memory: Memory, indices: Sequence[Lanes]) -> Register:
    return _Location(e, memory, indices).address


def _run(e: Emission, memory: Memory, indices: Sequence[Lanes], data: Value) -> list[_Location]:
    """The elements that an access covers: one, or one for each lane of a vector."""
    count = 1 if data.type == memory.source.element else extents(data.type)[0]
    return [_Location(e, memory, indices, lane) for lane in range(count)]


def _load(e: Emission, op: Operation, memory: Memory, *indices: Lanes) -> list[list[Scalar]]:
    return [element.load() for element in _run(e, memory, indices, op.result)]


def _store(e: Emission, op: Operation, value: Lanes, memory: Memory, *indices: Lanes) -> tuple[()]:
    elements = _run(e, memory, indices, op.operands[0])
    for element, lanes in zip(elements, np.reshape(value, (len(elements), -1)), strict=True):
        element.store(list(lanes))
    return ()


def _update(e: Emission, op: Operation, value: Lanes, memory: Memory, *indices: Lanes) -> Scalar:
    return _Location(e, memory, indices).update(attribute(op), value.item())


ROWS: dict[str, Row] = {
    "memref.alloc": lambda e, op: declare(e, op.result),
    "memref.alloca": lambda e, op: declare(e, op.result),
    "memref.load": _load,
    "memref.store": _store,
    "vector.load": _load,
    "vector.store": _store,
    "memref.atomic_rmw": _update,
    "memref.dealloc": lambda e, op, memory: (),
    "memref.cast": lambda e, op, memory: memory,
}
