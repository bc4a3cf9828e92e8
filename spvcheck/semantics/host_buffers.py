"""Turning a kernel's arguments and results into buffers, loads and stores.

These avoid storage that is often lowered wrongly, such as emulated halves and vectors of
three lanes, so that a fault there does not spoil every kernel. Memory-access kernels test that.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache

from spvcheck.ir.builtin import (
    BF16,
    F16,
    F32,
    INDEX,
    ComplexType,
    IndexType,
    IntegerType,
    MemRefType,
    ScalarType,
    Type,
    VectorType,
)
from spvcheck.ir.kernel import KernelCase, extents, is_memref, scalar_of
from spvcheck.ir.program import Operation, Value, used_in
from spvcheck.ir.target import Target
from spvcheck.semantics.ops import OpWriter

ARGUMENT, INPUT, OUTPUT = "argument", "input", "output"

_PASSED_WITH = {
    "index": "Kernel", "i32": "Kernel", "f32": "Kernel",
    "i8": "Int8", "i16": "Int16", "i64": "Int64", "f16": "Float16", "f64": "Float64",
}  # fmt: skip
"""The capability with which a kernel takes a scalar by value."""


@dataclass(frozen=True)
class Buffer:
    memref: Value
    role: str
    """Whether it is an `ARGUMENT` of the kernel's own, or carries others (`INPUT`) or results (`OUTPUT`)."""
    values: tuple[Value, ...]
    """The kernel's values whose scalars fill it, in order."""
    by_value: bool = False
    """Whether the compiled kernel takes its one scalar as an argument, in the buffer's place."""


@dataclass(frozen=True)
class Program:
    """A kernel that takes only buffers, and returns nothing. Buffer i is argument i, at binding i."""

    buffers: tuple[Buffer, ...]
    ops: tuple[Operation, ...]
    callees: tuple[Operation, ...] = ()
    workgroup: tuple[int, int, int] = (1, 1, 1)

    def as_compiled(self) -> tuple[list[Value], list[Operation]]:
        """The arguments and the ops, without the buffers and loads of the scalars that go by value."""
        passed = {value for one in self.buffers if one.by_value for value in (one.memref, *one.values)}
        memrefs = set(filter(is_memref, passed))
        ops = [op for op in self.ops if passed.isdisjoint(op.results) and memrefs.isdisjoint(op.operands)]
        positions = {op.operands[-1] for op in self.ops if not memrefs.isdisjoint(op.operands)}
        if unused := positions and positions.difference(used_in(*ops)):
            ops = [op for op in ops if unused.isdisjoint(op.results)]
        return [one.values[0] if one.by_value else one.memref for one in self.buffers], ops


def native_half(target: Target) -> bool:
    stored = target.allows("StorageBuffer16BitAccess") and target.has_extension("SPV_KHR_16bit_storage")
    return target.allows("Float16") and (stored or target.is_kernel)


@lru_cache(maxsize=512)
def expand(case: KernelCase) -> Program:
    return _BufferWriter(case).program()


@dataclass
class _Slots:
    memref: Value
    values: list[Value] = field(default_factory=list)
    used: int = 0


class _BufferWriter(OpWriter):
    def __init__(self, case: KernelCase) -> None:
        super().__init__(case.module)
        self.case = case
        # Before the GPU pass, index ops convert only if no other dialect touches their values.
        wide = case.options.index_width == 64 and any(op.dialect == "index" for op in case.operations)
        self.index_cast = "index.casts" if wide else "arith.index_cast"
        self.positions: dict[int, Value] = {}
        self.slots: dict[tuple[str, Type], _Slots] = {}

    def program(self) -> Program:
        case = self.case
        passed = [value for value in case.arguments if self._goes_by_value(value.type)]
        inputs = [value for value in case.arguments if not is_memref(value) and value not in passed]
        for role, value in (*((INPUT, one) for one in inputs), *((OUTPUT, one) for one in case.results)):
            slots = self.slots.setdefault((role, self._carrier(value.type)), _Slots(value))
            slots.values.append(value)
        for (_, carrier), slots in self.slots.items():
            length = sum(self._pieces(value.type) for value in slots.values)
            slots.memref = self.value(MemRefType((length,), carrier))
        buffers = [
            Buffer(value, ARGUMENT, (value,)) if is_memref(value) else self._stand_in(value)
            for value in case.arguments
            if value not in inputs
        ]
        buffers += [
            Buffer(slots.memref, role, tuple(slots.values)) for (role, _), slots in self.slots.items()
        ]
        for value in inputs:
            self._read(value.type)
            self.ops[-1] = replace(self.ops[-1], results=(value,))
        self.ops += case.ops
        for value in case.results:
            self._write(value)
        return Program(tuple(buffers), tuple(self.ops), case.module.entry.body, case.launch.workgroup)

    def _goes_by_value(self, type_: Type) -> bool:
        """OpenCL's kernels take scalars. How the host would pass an emulated one is not specified."""
        if not (self.case.target.is_kernel and isinstance(type_, ScalarType)):
            return False
        capability = _PASSED_WITH.get(str(type_))
        return capability is not None and self.case.target.allows(capability)

    def _stand_in(self, value: Value) -> Buffer:
        memref = self.value(MemRefType((1,), carrier := self._carrier(value.type)))
        loaded = self.emit("memref.load", [memref, self._position(0)], carrier)
        if carrier != value.type:
            self.emit(self.index_cast, [loaded], value.type)
        self.ops[-1] = replace(self.ops[-1], results=(value,))
        return Buffer(memref, INPUT, (value,), by_value=True)

    def _carrier(self, type_: Type) -> Type:
        """The element type of the buffer that a value travels in."""
        if isinstance(type_, VectorType | ComplexType) and not self._by_lane(type_):
            return type_
        scalar = scalar_of(type_)
        if isinstance(scalar, IndexType):
            return IntegerType(self.case.options.index_width)
        if scalar == BF16 or (scalar == F16 and not native_half(self.case.target)):
            return F32
        return scalar

    @staticmethod
    def _by_lane(vector: VectorType | ComplexType) -> bool:
        """Vectors that SPIR-V lacks go whole, which keeps a report short; so do those that surely work."""
        if isinstance(vector, ComplexType):
            return vector.element.width < 32
        if len(vector.shape) != 1 or vector.lanes > 4 or vector.scalable:
            return False
        return vector.lanes in (1, 3) or isinstance(vector.element, IndexType) or vector.element.width < 32

    def _pieces(self, type_: Type) -> int:
        return (
            extents(type_)[0] if isinstance(type_, VectorType | ComplexType) and self._by_lane(type_) else 1
        )

    def _place(self, role: str, carrier: Type) -> list[Value]:
        slots = self.slots[role, carrier]
        slots.used += 1
        return [slots.memref, self._position(slots.used - 1)]

    def _position(self, number: int) -> Value:
        if number not in self.positions:
            self.positions[number] = self.emit("arith.constant", [], INDEX, [number])
        return self.positions[number]

    def _read(self, type_: Type) -> Value:
        if isinstance(type_, ComplexType) and self._by_lane(type_):
            return self.emit("complex.create", [self._read(type_.element) for _ in range(2)], type_)
        if isinstance(type_, VectorType) and self._by_lane(type_):
            vector = self.emit("vector.broadcast", [self._read(type_.element)], type_)
            for lane in range(1, type_.lanes):
                vector = self.emit("vector.insert", [self._read(type_.element), vector], type_, [lane])
            return vector
        carrier = self._carrier(type_)
        loaded = self.emit("memref.load", self._place(INPUT, carrier), carrier)
        if carrier == type_:
            return loaded
        return self.emit(self.index_cast if type_ == INDEX else "arith.truncf", [loaded], type_)

    def _write(self, value: Value) -> None:
        type_ = value.type
        if isinstance(type_, ComplexType) and self._by_lane(type_):
            for part in ("complex.re", "complex.im"):
                self._write(self.emit(part, [value], type_.element))
        elif isinstance(type_, VectorType) and self._by_lane(type_):
            for lane in range(type_.lanes):
                self._write(self.emit("vector.extract", [value], type_.element, [lane]))
        else:
            carrier = self._carrier(type_)
            if carrier != type_:
                assert isinstance(carrier, ScalarType)
                value = self.emit(self.index_cast if type_ == INDEX else "arith.extf", [value], carrier)
            self.ops.append(Operation("memref.store", (value, *self._place(OUTPUT, carrier))))
