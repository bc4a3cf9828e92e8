"""Turning a kernel's inputs and outputs into buffers, loads and stores.

The plumbing keeps clear of storage that is doubtful in itself, such as emulated halves and vectors of
three lanes, so that a fault there does not spoil every kernel. Memory-access kernels test that.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count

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
from spvcheck.ir.kernel import (
    ARGUMENT,
    INPUT,
    OUTPUT,
    KernelCase,
    Op,
    Value,
    extents,
    next_id,
    scalar_of,
    walk,
)
from spvcheck.ir.target import Target


@dataclass(frozen=True)
class Buffer:
    memref: Value
    role: str
    """The pseudo-op that it serves."""
    values: tuple[Value, ...]
    """The kernel's values whose scalars fill it, in order."""


@dataclass(frozen=True)
class Program:
    """A kernel of real ops alone. Buffer i is argument i, at binding i."""

    buffers: tuple[Buffer, ...]
    ops: tuple[Op, ...]
    workgroup: tuple[int, int, int] = (1, 1, 1)


def native_half(target: Target) -> bool:
    stored = target.allows("StorageBuffer16BitAccess") and target.has_extension("SPV_KHR_16bit_storage")
    return target.allows("Float16") and (stored or target.is_kernel)


@lru_cache(maxsize=512)
def expand(case: KernelCase) -> Program:
    return _Plumber(case).program()


@dataclass
class _Slots:
    memref: Value
    values: list[Value] = field(default_factory=list)
    used: int = 0


class _Plumber:
    def __init__(self, case: KernelCase) -> None:
        self.case = case
        self.ids = count(next_id(case.ops))
        self.ops: list[Op] = []
        # Before the GPU pass, index ops convert only if no other dialect touches their values.
        wide = case.options.index_width == 64 and any(op.name.startswith("index.") for op in walk(case.ops))
        self.index_cast = "index.casts" if wide else "arith.index_cast"
        self.positions: dict[int, Value] = {}
        self.slots: dict[tuple[str, Type], _Slots] = {}

    def program(self) -> Program:
        crossings = [
            (op.name, (op.results or op.operands)[0]) for op in self.case.ops if op.name in (INPUT, OUTPUT)
        ]
        for role, value in crossings:
            slots = self.slots.setdefault((role, self._carrier(value.type)), _Slots(value))
            slots.values.append(value)
        for (_, carrier), slots in self.slots.items():
            length = sum(self._pieces(value.type) for value in slots.values)
            slots.memref = Value(next(self.ids), MemRefType((length,), carrier))
        buffers = [Buffer(op.result, ARGUMENT, op.results) for op in self.case.ops if op.name == ARGUMENT]
        buffers += [
            Buffer(slots.memref, role, tuple(slots.values)) for (role, _), slots in self.slots.items()
        ]
        for op in self.case.ops:
            if op.name == INPUT:
                self._read(op.result.type)
                self.ops[-1] = replace(self.ops[-1], results=op.results)
            elif op.name == OUTPUT:
                self._write(op.operands[0])
            elif op.name != ARGUMENT:
                self.ops.append(op)
        return Program(tuple(buffers), tuple(self.ops), self.case.launch.workgroup)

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

    def _emit(self, name: str, operands: list[Value], result: Type, *attributes: int) -> Value:
        self.ops.append(Op(name, tuple(operands), (Value(next(self.ids), result),), attributes))
        return self.ops[-1].result

    def _place(self, role: str, carrier: Type) -> list[Value]:
        slots = self.slots[role, carrier]
        if slots.used not in self.positions:
            self.positions[slots.used] = self._emit("arith.constant", [], INDEX, slots.used)
        slots.used += 1
        return [slots.memref, self.positions[slots.used - 1]]

    def _read(self, type_: Type) -> Value:
        if isinstance(type_, ComplexType) and self._by_lane(type_):
            return self._emit("complex.create", [self._read(type_.element) for _ in range(2)], type_)
        if isinstance(type_, VectorType) and self._by_lane(type_):
            vector = self._emit("vector.broadcast", [self._read(type_.element)], type_)
            for lane in range(1, type_.lanes):
                vector = self._emit("vector.insert", [self._read(type_.element), vector], type_, lane)
            return vector
        carrier = self._carrier(type_)
        loaded = self._emit("memref.load", self._place(INPUT, carrier), carrier)
        if carrier == type_:
            return loaded
        return self._emit(self.index_cast if type_ == INDEX else "arith.truncf", [loaded], type_)

    def _write(self, value: Value) -> None:
        type_ = value.type
        if isinstance(type_, ComplexType) and self._by_lane(type_):
            for part in ("complex.re", "complex.im"):
                self._write(self._emit(part, [value], type_.element))
        elif isinstance(type_, VectorType) and self._by_lane(type_):
            for lane in range(type_.lanes):
                self._write(self._emit("vector.extract", [value], type_.element, lane))
        else:
            carrier = self._carrier(type_)
            if carrier != type_:
                assert isinstance(carrier, ScalarType)
                value = self._emit(self.index_cast if type_ == INDEX else "arith.extf", [value], carrier)
            self.ops.append(Op("memref.store", (value, *self._place(OUTPUT, carrier))))
