"""Writes a `spirv.module` of the program IR, one symbol after the other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from spvcheck.ir.builtin import I1, I32, FloatType, Type, VectorType
from spvcheck.ir.program import Block, Operation, Value, listed, next_id, signature, types_of
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.spirv_dialect import ArrayType, PointerType, last_leaf, members_of
from spvcheck.ir.spirv_module import ENTRY_POINT_ABI, STAGE_CLASSES, declared_type, used_variables

LOCAL_SIZE = "LocalSize 2 1 1"
_ENUM_KINDS = {
    "execution_scope": "scope", "memory_scope": "scope", "semantics": "memory_semantics",
    "format": "packed_vector_format", "fp_fast_math_mode": "fastmath_mode",
}  # fmt: skip
"""For the attributes that are not named after their kind of enumerant."""


def spirv(
    name: str, operands: Sequence[Value] = (), results: Sequence[Value] = (), **attributes: object
) -> Operation:
    """An op of the dialect. An attribute that is None is left out, and a capitalized word is an enumerant."""

    def text(key: str, value: object) -> str:
        if isinstance(value, int):
            return f"{value} : i32"
        return f"#spirv.{_ENUM_KINDS.get(key, key)}<{value}>" if str(value)[:1].isupper() else str(value)

    pairs = tuple((key, text(key, value)) for key, value in attributes.items() if value is not None)
    return Operation(f"spirv.{name}", tuple(operands), tuple(results), attributes=pairs)


def literal(type: Type, number: int = 1) -> str:
    """The value of a constant scalar, vector or array. Its elements count up from `number`."""
    if isinstance(type, ArrayType):
        return f"[{listed(literal(type.element, number + place) for place in range(type.length))}]"
    if isinstance(type, VectorType):
        lanes = (literal(type.element, number + lane).partition(" ")[0] for lane in range(type.lanes))
        return f"dense<[{listed(lanes)}]> : {type}"
    if type == I1:
        return "true" if number % 2 else "false"
    return f"{number}{'.5' if isinstance(type, FloatType) else ''} : {type}"


class ModuleBuilder:
    def __init__(self, start: Operation) -> None:
        """`start` is a module whose symbols are kept."""
        self.module = start
        self.ops: list[Operation] = []
        """Those of the block that is being written."""
        self.terminator = spirv("Return")
        """That of the function that is being written."""
        self._ids = count(next_id(start))

    @classmethod
    def empty(cls, addressing: str = "Logical", memory_model: str = "GLSL450") -> "ModuleBuilder":
        return cls(spirv("module", addressing_model=addressing, memory_model=memory_model).holding(()))

    def add(self, op: Operation) -> Operation:
        self.module = self.module.holding((*self.module.entry.ops, op))
        return op

    def symbol(self, name: str) -> Operation:
        return {op.symbol: op for op in self.module.entry.ops}[name]

    def spec_constant(self, name: str, type: Type, spec_id: int | None = None) -> Operation:
        """A scalar, or a vector or an array whose parts are all one scalar specialization constant."""
        if not (parts := members_of(type)):
            return self.add(
                spirv("SpecConstant", sym_name=f'"{name}"', default_value=literal(type), spec_id=spec_id)
            )
        part = self.spec_constant(f"{name}_part", parts[0], spec_id)
        constituents = f"[{listed([f'@{part.symbol}'] * len(parts))}]"
        return self.add(
            spirv("SpecConstantComposite", sym_name=f'"{name}"', type=type, constituents=constituents)
        )

    def variable(
        self, name: str, type: Type, binding: int | None = None, decorations: Sequence[str] = ()
    ) -> Operation:
        """In descriptor set 0. A decoration is as MLIR writes it: "flat", "location = 1 : i32"."""
        op = spirv("GlobalVariable", sym_name=f'"{name}"', type=type, binding=binding)
        for decoration in (*decorations, *["descriptor_set = 0 : i32"] * (binding is not None)):
            op = op.set(*decoration.partition(" = ")[::2])
        return self.add(op)

    @contextmanager
    def function(
        self,
        name: str,
        inputs: Sequence[Type] = (),
        result: Type | None = None,
        control: str = "None",
        *,
        by_abi: bool = False,
        bound: bool = False,
    ) -> Iterator[tuple[Value, ...]]:
        """Gives the arguments. `by_abi` adds the entry point's ABI attribute, and `bound` the arguments'."""
        arguments, self.ops = tuple(map(self.value, inputs)), []
        returned = [self.undef(result)] if result else []
        self.terminator = spirv("ReturnValue" if returned else "Return", returned)
        yield arguments
        type = signature(inputs, types_of(returned))
        op = spirv("func", sym_name=f'"{name}"', function_type=type, function_control=control)
        op = op.set(ENTRY_POINT_ABI, f"#{ENTRY_POINT_ABI}<workgroup_size = [2, 1, 1]>" if by_abi else None)
        op = op.set("arg_attrs", f"[{listed(map(_binding, count(), inputs))}]" if bound and inputs else None)
        self.add(replace(op, regions=((Block(arguments, (*self.ops, self.terminator)),),)))

    def entry_point(self, name: str, model: str = "GLCompute", modes: Sequence[str] = (LOCAL_SIZE,)) -> None:
        """Each mode comes with its operands."""
        self.add(spirv("EntryPoint", execution_model=model, fn=f"@{name}", interface=self.interface(name)))
        for mode, *operands in map(str.split, modes):
            values = f"[{listed(f'{one} : i32' for one in operands)}]"
            self.add(spirv("ExecutionMode", fn=f"@{name}", execution_mode=mode, values=values))

    def interface(self, name: str) -> str:
        used = used_variables(self.module, self.symbol(name))
        return f"[{listed(f'@{one}' for one, type in used.items() if type.storage_class in STAGE_CLASSES)}]"

    def value(self, type: Type) -> Value:
        return Value(next(self._ids), type)

    def emit(self, name: str, type: Type, *operands: Value, **attributes: object) -> Value:
        """An op with one result."""
        self.ops.append(spirv(name, operands, [self.value(type)], **attributes))
        return self.ops[-1].result

    def undef(self, type: Type) -> Value:
        return self.emit("Undef", type)

    def constant(self, type: Type, number: int = 1) -> Value:
        return self.emit("Constant", type, value=literal(type, number))

    def local(self, type: Type) -> Value:
        return self.emit("Variable", PointerType(type, "Function"), storage_class="Function")

    def store(self, pointer: Value, value: Value) -> None:
        self.ops.append(spirv("Store", (pointer, value)))

    def last_part(self, base: Value) -> Value:
        """A pointer to the last part of what `base` points at."""
        pointer = base.type
        assert isinstance(pointer, PointerType)
        path, leaf = last_leaf(pointer.pointee)
        indices = [self.constant(I32, index) for index in path]
        return self.emit("AccessChain", replace(pointer, pointee=leaf), base, *indices) if path else base

    def use(self, used: Value | Operation, how: str = "mention") -> None:
        """Of an argument or a symbol. `load` and `store` reach a pointer's last part; `load whole` all."""
        if isinstance(used, Operation) and used.is_function:
            inputs, results = function_type(used)
            values = list(map(self.undef, inputs)), list(map(self.value, results))
            self.ops.append(spirv("FunctionCall", *values, callee=f"@{used.symbol}"))
            return
        if isinstance(used, Operation):
            type, name = declared_type(used), f"@{used.symbol}"
            if isinstance(type, PointerType):
                used = self.emit("mlir.addressof", type, variable=name)
            else:
                used = self.emit("mlir.referenceof", type, spec_const=name)
        if not isinstance(used.type, PointerType):
            self.store(self.local(used.type), used)
        elif how != "mention":
            pointer = used if how == "load whole" else self.last_part(used)
            assert isinstance(pointer.type, PointerType)
            loaded = self.emit("Load", pointer.type.pointee, pointer)
            if how == "store":
                self.store(pointer, loaded)


def _binding(number: int, type: Type) -> str:
    storage_class = "" if isinstance(type, PointerType) else ", StorageBuffer"
    return f"{{spirv.interface_var_abi = #spirv.interface_var_abi<(1, {number}){storage_class}>}}"
