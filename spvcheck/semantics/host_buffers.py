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
from spvcheck.ir.program import Operation, Value
from spvcheck.ir.target import Target
from spvcheck.semantics.ops import OpWriter

ARGUMENT, INPUT, OUTPUT = "argument", "input", "output"


@dataclass(frozen=True)
class Buffer:
    memref: Value
    role: str
    """Whether it is an `ARGUMENT` of the kernel's own, or carries others (`INPUT`) or results (`OUTPUT`)."""
    values: tuple[Value, ...]
    """The kernel's values whose scalars fill it, in order."""


@dataclass(frozen=True)
class Program:
    """A kernel that takes only buffers, and returns nothing. Buffer i is argument i, at binding i."""

    buffers: tuple[Buffer, ...]
    ops: tuple[Operation, ...]
    callees: tuple[Operation, ...] = ()
    workgroup: tuple[int, int, int] = (1, 1, 1)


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
        inputs = [value for value in case.arguments if not is_memref(value)]
        for role, value in (*((INPUT, one) for one in inputs), *((OUTPUT, one) for one in case.results)):
            slots = self.slots.setdefault((role, self._carrier(value.type)), _Slots(value))
            slots.values.append(value)
        for (_, carrier), slots in self.slots.items():
            length = sum(self._pieces(value.type) for value in slots.values)
            slots.memref = self.value(MemRefType((length,), carrier))
        buffers = [Buffer(value, ARGUMENT, (value,)) for value in case.arguments if is_memref(value)]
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
        if slots.used not in self.positions:
            self.positions[slots.used] = self.emit("arith.constant", [], INDEX, [slots.used])
        slots.used += 1
        return [slots.memref, self.positions[slots.used - 1]]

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
