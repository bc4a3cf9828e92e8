"""Where the functions of a generated module get their inputs, keep values and put their outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from spvcheck.ir.builtin import F16, F32, F64, I1, I8, I16, I32, I64, ScalarType, Type, VectorType
from spvcheck.ir.program import Operation, Value
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    CooperativeMatrixType,
    PointerType,
    RuntimeArrayType,
    StructMember,
    StructType,
    members_of,
)
from spvcheck.ir.spirv_module import BLOCK_CLASSES, declared_type, variables
from spvcheck.reference.module_rules import laid_out, tightly_laid_out
from spvcheck.semantics.ops import SPIRV_OPS
from spvcheck.semantics.ops.syntax import like
from spvcheck.strategies.module_builder import spirv
from spvcheck.strategies.module_values import UnsuitableError, Values, has_constants, is_number, scalar_in

Role = Literal["plain", "entry", "entry by ABI"]
Path = tuple[int, ...]

RUNTIME_LENGTH = 4
"""How many elements of a runtime array are used, unless each invocation has its own."""
_MOST_ARGUMENTS = 4
_ALIASED_SCALARS = (F32, I32, F32, I32, I64, F16, I16, F64, I8)


class _Reachable(NamedTuple):
    """A part of a buffer. Where there are several invocations, each has its own."""

    root: Operation | Value
    path: Path
    type: PointerType


def _struct(*types: Type) -> StructType:
    return StructType(tuple(map(StructMember, types)))


def _members(type: Type) -> list[Type]:
    return [type.element] * RUNTIME_LENGTH if isinstance(type, RuntimeArrayType) else members_of(type)


def paths(whole: Type, start: Path = ()) -> Iterator[tuple[Path, Type]]:
    """A type and each of its parts, with the indices that lead there."""
    yield start, whole
    for place, member in enumerate(_members(whole)):
        yield from paths(member, (*start, place))


def pointee(pointer: Value) -> Type:
    assert isinstance(pointer.type, PointerType)
    return pointer.type.pointee


class Variables(Values):
    """Every pointer that it hands out points at initialized memory that no other invocation touches."""

    role: Role
    invocations: int
    has_buffers: bool
    awaits_layout: bool
    """Whether buffers are left for a pass to lay out."""
    arguments: list[Value]
    pointers: list[Value]
    """The visible ones that may be written."""
    variables: list[Value]
    """Those of the innermost block's pointers whose contents nobody outside the function sees."""
    inputs: list[_Reachable]
    outputs: list[_Reachable]
    """Those that are still free."""

    def argument(self, type: Type) -> Value:
        self.arguments.append(self.b.value(type))
        return self.arguments[-1]

    def fresh(self, type: Type) -> Value:
        if isinstance(type, PointerType):
            return self.cell(type.pointee, type.storage_class)
        if isinstance(type, CooperativeMatrixType):
            return self._tile("Load", type) if self.rarely(2) else self.constant(type)
        by_value = self.role == "plain" or (
            isinstance(type, ScalarType) and type != I1 and self._takes_arguments and self.rarely(4)
        )
        if by_value and not (self.has_buffers and self.rarely(6)):
            same = [one for one in self.arguments if one.type == type]
            return self.pick(same) if same and self.arguments[_MOST_ARGUMENTS:] else self.argument(type)
        if is_number(type):
            return self.load(self._address(self._input(type), reads=True))
        if isinstance(type, ScalarType | VectorType):
            numbers = like(type, I32)
            return self.b.emit(
                "SLessThan", type, self.unknown(numbers), self.exactly(numbers, self.pick((1, 4)))
            )
        return self.constructed(type, self.supply)

    def observe(self, value: Value) -> None:
        type = value.type
        if isinstance(type, CooperativeMatrixType):
            self._tile("Store", type, value)
        elif self.role == "plain" and not (self.has_buffers and is_number(type) and self.rarely(4)):
            self.store(self.argument(PointerType(type, "Function")), value)
        elif is_number(type):
            self.store(self._address(self._output(type)), value)
        elif isinstance(type, ScalarType | VectorType):
            numbers = like(type, I32)
            self.observe(
                self.b.emit("Select", numbers, value, self.index(1, numbers), self.index(0, numbers))
            )
        else:
            flat = [one for one in paths(type) if isinstance(one[1], ScalarType | VectorType)]
            whole = [path for path, _ in flat]
            for path, part in self.shuffled([one for one in flat if one[0][:-1] not in whole])[:3]:
                self.computed(self.extract(value, path, part))

    def settle(self) -> None:
        for pointer in self.variables:
            self.computed(self.load(pointer))
        self.variables = []
        super().settle()

    def extract(self, whole: Value, path: Path, type: Type) -> Value:
        return self.b.emit("CompositeExtract", type, whole, indices=indices(path))

    def load(self, pointer: Value) -> Value:
        return self.b.emit("Load", pointee(pointer), pointer, **self.memory_operands(pointer))

    def store(self, pointer: Value, value: Value) -> None:
        self.b.ops.append(spirv("Store", (pointer, value), (), **self.memory_operands(pointer)))

    def memory_operands(self, pointer: Value, one_in: int = 16) -> dict[str, object]:
        if not self.rarely(one_in):
            return {}
        access = self.pick(("Volatile", "None", "Aligned", "Nontemporal", "Volatile|Aligned"))
        size = getattr(scalar_in(pointer.type), "width", 8) // 8
        aligned = "Aligned" in access and is_number(pointee(pointer))
        return (
            {"memory_access": access, "alignment": size}
            if aligned
            else {"memory_access": access}
            if "Aligned" not in access
            else {}
        )

    def cell(self, type: Type, where: str | None = None) -> Value:
        """A pointer to write through. What it points at in the end is observed."""
        others = ("Workgroup", "CrossWorkgroup") if self.kernel else ("Private", "Workgroup", "StorageBuffer")
        where = where or (self.pick(others) if self.rarely(3) else "Function")
        if where in ("StorageBuffer", "CrossWorkgroup"):
            if not (is_number(type) and self.has_buffers):
                raise UnsuitableError
            pointer = self._address(self._output(type))
        elif where == "Function" and self.role == "plain" and self.rarely(2):
            pointer = self.argument(PointerType(type, where))
        else:
            pointer = self.local(type) if where == "Function" else self._global(type, where)
            self.variables.append(pointer)
        self.pointers.append(pointer)
        return pointer

    def local(self, type: Type) -> Value:
        """SPIR-V has a function's variables in its first block."""
        b, initialized = self.b, has_constants(type) and self.rarely(2)
        ops, b.ops = b.ops, b.prologue
        initializer = [self.literal(type)] if initialized else []
        pointer = b.emit("Variable", PointerType(type, "Function"), *initializer, storage_class="Function")
        b.ops = ops
        if not initialized:
            self.store(pointer, self.supply(type))
        return pointer

    def _global(self, type: Type, where: str) -> Value:
        """Functions share these, so that a call can change what its caller reads."""
        own = where == "Workgroup" and self.invocations > 1
        declared = PointerType(ArrayType(self.invocations, type) if own else type, where)
        same = [name for name, one in variables(self.b.module).items() if one == declared]
        if where == "Private" and self.specializes and isinstance(type, ScalarType) and self.rarely(2):
            return self.address(self.declare(declared, f"initializer = @{self.spec_constant(type).symbol}"))
        pointer = self.address(self.b.symbol(self.pick(same)) if same else self.declare(declared))
        pointer = self.chain(pointer, [self.invocation()], type) if own else pointer
        self.store(pointer, self.supply(type))
        return pointer

    def declare(self, type: PointerType, *decorations: str, binding: int | None = None) -> Operation:
        number = len(self.b.module.entry.ops)
        if binding is None and type.storage_class in ("StorageBuffer", "Uniform"):
            binding = number
        return self.b.variable(f"g{number}", type, binding, decorations)

    def address(self, root: Operation | Value) -> Value:
        if isinstance(root, Value):
            return root
        if root.symbol not in self.shared or self.rarely(8):
            type, name = declared_type(root), f"@{root.symbol}"
            self.shared[root.symbol] = self.b.emit("mlir.addressof", type, variable=name)
        return self.shared[root.symbol]

    def invocation(self) -> Value:
        """Its place in the workgroup."""
        if "invocation" not in self.shared:
            ids = VectorType((3,), I64 if self.kernel else I32)
            found = (op for op in self.b.module.entry.ops if op.get("built_in"))
            variable = next(found, None) or self.declare(
                PointerType(ids, "Input"), 'built_in = "LocalInvocationId"'
            )
            self.shared["invocation"] = self.extract(
                self.b.emit("Load", ids, self.address(variable)), (0,), ids.element
            )
        return self.shared["invocation"]

    def chain(self, base: Value, steps: Sequence[Value], type: Type) -> Value:
        assert isinstance(base.type, PointerType)
        return self.b.emit("AccessChain", replace(base.type, pointee=type), base, *steps)

    def part(self, base: Value, path: Sequence[int | Value], *, anywhere: bool = False) -> Value:
        """By one access chain or several. `anywhere`: or the same part of any other element."""
        type, steps = pointee(base), list[Value]()
        for step in path:
            if steps and self.rarely(24 if self.awaits_layout else 5):
                base, steps = self.chain(base, steps, type), []
            members = _members(type)
            if isinstance(step, Value):
                steps.append(step)
            elif isinstance(type, StructType):
                steps.append(self.index(step))
            elif (
                anywhere and self.rarely(4) and (numbers := [one for one in self.visible if one.type == I32])
            ):
                steps.append(self.b.emit("UMod", I32, self.pick(numbers), self.index(len(members))))
            elif self.kernel and step and isinstance(type, ArrayType) and self.rarely(3):
                base, steps, type = self.chain(base, [*steps, self.index(0)], type.element), [], type.element
                name = self.pick(("PtrAccessChain", "InBoundsPtrAccessChain"))
                base = self.b.emit(name, base.type, base, self.index(step))
                continue
            else:
                steps.append(self.index(step, self.integer_type() if self.rarely(8) else I32))
            type = members[0 if isinstance(step, Value) else step]
        return self.chain(base, steps, type) if steps else base

    @property
    def _takes_arguments(self) -> bool:
        return self.role == "entry by ABI" or (self.role == "entry" and self.kernel)

    def _address(self, slot: _Reachable, *, reads: bool = False) -> Value:
        path: list[int | Value] = list(slot.path)
        if self.invocations > 1:
            path.insert(0 if self.kernel else 1, self.invocation())
        return self.part(self.address(slot.root), path, anywhere=reads)

    def _input(self, type: Type) -> _Reachable:
        if not any(one.type.pointee == type for one in self.inputs):
            pushed = any(one.storage_class == "PushConstant" for one in variables(self.b.module).values())
            where = self.pick(
                ("StorageBuffer", "StorageBuffer", "Uniform", "Uniform" if pushed else "PushConstant")
            )
            self.inputs += self._buffer(type, where)
        return self.pick([one for one in self.inputs if one.type.pointee == type])

    def _output(self, type: Type) -> _Reachable:
        if not any(one.type.pointee == type for one in self.outputs):
            self.outputs += self._buffer(type, "StorageBuffer")
        return self.outputs.pop(next(at for at, one in enumerate(self.outputs) if one.type.pointee == type))

    def _buffer(self, type: Type, where: str) -> list[_Reachable]:
        """A new one, and its parts of this type."""
        other = self.pick([F32, *filter(is_number, self.palette)])
        shapes = [ArrayType(4, type), ArrayType(4, type), type, _struct(type, other, type)]
        shapes += [ArrayType(2, ArrayType(2, type)), ArrayType(2, _struct(other, type))]
        shapes += [VectorType((4,), type)] if isinstance(type, ScalarType) else []
        if where == "StorageBuffer" and not self.kernel and self.invocations == 1:
            shapes += [RuntimeArrayType(type)] * 3
        shape = self.pick(shapes)
        whole = ArrayType(self.invocations, shape) if self.invocations > 1 else shape
        start = () if self.kernel else (0,)
        if self.kernel:
            where = "CrossWorkgroup"
        elif self.invocations == 1 and isinstance(shape, StructType):
            start = ()
        else:
            whole = _struct(whole)
        root = self._root(PointerType(whole, where))
        return [
            _Reachable(root, path, PointerType(type, where))
            for path, one in paths(shape, start)
            if one == type
        ]

    def _root(self, pointer: PointerType) -> Operation | Value:
        """Few arguments have gaps in their layout, as the ABI pass then casts a logical pointer."""
        tight = tightly_laid_out(pointer) if not self.rarely(4) else None
        is_argument = self._takes_arguments and pointer.storage_class != "PushConstant"
        is_argument = is_argument and self.rarely(6) != bool(self.kernel or tight)
        if pointer.storage_class in BLOCK_CLASSES and (is_argument or not self.awaits_layout):
            pointer = replace(pointer, pointee=tight or laid_out(pointer.pointee))
        return self.argument(pointer) if is_argument else self.declare(pointer)

    def _tile(self, how: str, type: CooperativeMatrixType, *stored: Value) -> Value:
        """Loads a cooperative matrix from a buffer of its own, or stores one."""
        if not self.has_buffers:
            raise UnsuitableError
        entry, block = SPIRV_OPS[f"spirv.KHR.CooperativeMatrix{how}"], _struct(ArrayType(64, type.element))
        first = PointerType(type.element, "StorageBuffer")
        buffer = replace(first, pointee=tightly_laid_out(replace(first, pointee=block)) or block)
        pointer = self.chain(self.address(self.declare(buffer)), [self.index(0)] * 2, type.element)
        given = {one.type: one for one in (pointer, self.index(type.columns), *stored)}
        signature = self.pick([one for one in entry.signatures if {first, type} <= set(one.types)])
        return self.instances.write(entry, signature, given.__getitem__) or pointer

    def use_variable(self) -> None:
        """Loads, stores or copies it, or a part of it."""
        pointer = (
            self.pick(self.pointers) if self.pointers and not self.rarely(3) else self.cell(self.any_type())
        )
        for _ in self.some(1, 1, 2, 3):
            part = self.part(pointer, self.pick(list(paths(pointee(pointer))))[0], anywhere=True)
            if self.rarely(2):
                self.computed(self.load(part))
            elif self.rarely(6):
                source = self.cell(pointee(part), "Function")
                self.b.ops.append(spirv("CopyMemory", (part, source), (), **self.memory_operands(part, 2)))
            else:
                self.store(part, self.supply(pointee(part)))

    def use_aliases(self) -> None:
        """Buffers of different elements behind one binding, which are read and written in turn."""
        if self.kernel or self.invocations > 1 or not self.has_buffers:
            raise UnsuitableError
        scalars = _ALIASED_SCALARS[: self.pick((2, 4, len(_ALIASED_SCALARS)))]
        binding, views = len(self.b.module.entry.ops), []
        array = partial(ArrayType, RUNTIME_LENGTH) if self.rarely(8) else RuntimeArrayType
        for _ in self.some(2, 2, 3):
            scalar, lanes = self.pick(scalars), self.pick((1, 1, 1, 2, 4, 4, 2, 3))
            element = scalar if lanes == 1 else VectorType((lanes,), scalar)
            bare = PointerType(_struct(array(element)), "StorageBuffer")
            laid = replace(bare, pointee=tightly_laid_out(bare) or bare.pointee)
            views.append((self.declare(laid, "aliased", binding=binding), element))
        for view, element in self.shuffled(views * self.pick((1, 1, 2))):
            lane = (
                (self.pick(range(element.lanes)),)
                if isinstance(element, VectorType) and self.rarely(6)
                else ()
            )
            pointer = self.part(
                self.address(view), (0, self.pick(range(RUNTIME_LENGTH)), *lane), anywhere=True
            )
            if self.rarely(3):
                self.store(pointer, self.supply(pointee(pointer)))
            else:
                self.computed(self.load(pointer))

    def exchange(self) -> None:
        """Each invocation reads what another has written before a barrier."""
        type = self.flat_type()
        array = self.address(self.declare(PointerType(ArrayType(self.invocations, type), "Workgroup")))
        self.store(self.chain(array, [self.invocation()], type), self.supply(type))
        scopes = {"execution_scope": "Workgroup", "memory_scope": "Workgroup"}
        barrier = spirv("ControlBarrier", (), (), **scopes, memory_semantics="AcquireRelease|WorkgroupMemory")
        self.b.ops.append(barrier)
        self.computed(self.load(self.chain(array, [self.index(self.pick(range(self.invocations)))], type)))
        self.b.ops.append(barrier)


def indices(path: Path) -> str:
    return f"[{', '.join(f'{one} : i32' for one in path)}]"
