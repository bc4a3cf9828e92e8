"""Writes a `spirv.module` of the program IR, one symbol after the other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from spvcheck.ir.builtin import I1, I32, FloatType, Type, VectorType
from spvcheck.ir.program import Block, Operation, Value, listed, next_id, signature, symbol, types_of
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.spirv_dialect import ArrayType, PointerType, last_leaf, members_of
from spvcheck.ir.spirv_module import ENTRY_POINT_ABI, declared_type, interface_of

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


def linkage(name: str, how: str) -> str:
    """The decoration, where `how` is Export or Import."""
    return f'linkage_attributes = #spirv.linkage_attributes<linkage_name = "{name}", linkage_type = <{how}>>'


class ModuleBuilder:
    def __init__(self, start: Operation) -> None:
        """`start` is a module whose symbols are kept."""
        self.module = start
        self.ops: list[Operation] = []
        """Those of the block that is being written."""
        self.head = Block()
        """Its label and its arguments."""
        self.blocks: list[Block] = []
        """Those before it in its region."""
        self.prologue: list[Operation] = []
        """The ops that come first in its function."""
        self.terminator = spirv("Return")
        """That of a function of one block."""
        self.values_made, self._labels = next_id(start), count(1)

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
        self.begin()
        arguments = tuple(map(self.value, inputs))
        returned = [self.undef(result)] if result else []
        self.terminator = spirv("ReturnValue" if returned else "Return", returned)
        yield arguments
        self.end(self.terminator)
        self.add(
            self.define(name, arguments, types_of(returned), control, 2 if by_abi else None, bound=bound)
        )

    def begin(self) -> None:
        """A function's body."""
        self.prologue, self.blocks, self.head, self.ops = [], [], Block(), []

    def define(
        self,
        name: str,
        arguments: Sequence[Value],
        results: Sequence[Type],
        control: str = "None",
        workgroup_size: int | None = None,
        *,
        bound: bool = False,
    ) -> Operation:
        """A function of the blocks that have been written. A size gives it an entry point's ABI attribute."""
        inputs, (first, *others) = types_of(arguments), self.blocks
        op = spirv(
            "func", sym_name=f'"{name}"', function_type=signature(inputs, results), function_control=control
        )
        if workgroup_size:
            op = op.set(ENTRY_POINT_ABI, f"#{ENTRY_POINT_ABI}<workgroup_size = [{workgroup_size}, 1, 1]>")
        op = op.set("arg_attrs", f"[{listed(map(_binding, count(), inputs))}]" if bound and inputs else None)
        return replace(op, regions=((Block(tuple(arguments), (*self.prologue, *first.ops)), *others),))

    def label(self) -> str:
        return f"^bb{next(self._labels)}"

    def start(self, label: str, types: Sequence[Type] = ()) -> tuple[Value, ...]:
        """A block, after `end` has closed the one before. Gives its arguments."""
        self.head = Block(tuple(map(self.value, types)), label=label)
        return self.head.arguments

    def end(self, terminator: Operation) -> None:
        self.blocks.append(Block(self.head.arguments, (*self.ops, terminator), self.head.label))
        self.ops = []

    def entry_point(self, name: str, model: str = "GLCompute", modes: Sequence[str] = (LOCAL_SIZE,)) -> None:
        """Each mode comes with its operands."""
        self.add(spirv("EntryPoint", execution_model=model, fn=f"@{name}", interface=self.interface(name)))
        for mode, *operands in map(str.split, modes):
            values = f"[{listed(f'{one} : i32' for one in operands)}]"
            self.add(spirv("ExecutionMode", fn=f"@{name}", execution_mode=mode, values=values))

    def interface(self, name: str) -> str:
        return _symbol_list(interface_of(self.module, self.symbol(name), (1, 0)))

    def value(self, type: Type) -> Value:
        self.values_made += 1
        return Value(self.values_made - 1, type)

    def emit(self, name: str, type: Type, *operands: Value, **attributes: object) -> Value:
        """An op with one result."""
        self.ops.append(spirv(name, operands, [self.value(type)], **attributes))
        return self.ops[-1].result

    def undef(self, type: Type) -> Value:
        return self.emit("Undef", type)

    def constant(self, type: Type, number: int = 1) -> Value:
        return self.emit("Constant", type, value=literal(type, number))

    def splat(self, type: Type) -> Value:
        """Nested arrays of scalars are written as one tensor."""
        shape, element = "", type
        while isinstance(element, ArrayType):
            shape, element = f"{shape}{element.length}x", element.element
        scalar = literal(element.element if isinstance(element, VectorType) else element).partition(" ")[0]
        if bool(shape) == isinstance(element, VectorType):
            return self.constant(type)
        return self.emit(
            "Constant", type, value=f"dense<{scalar}> : {f'tensor<{shape}{element}>' if shape else type}"
        )

    def inserts(self, type: Type) -> None:
        """Each member in turn."""
        whole = self.undef(type)
        for place, member in enumerate(members_of(type)):
            whole = self.emit("CompositeInsert", type, self.undef(member), whole, indices=f"[{place} : i32]")
        self.store(self.local(type), whole)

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


def with_interfaces(module: Operation, version: tuple[int, int]) -> Operation:
    """With each entry point listing the variables that this version of SPIR-V asks for."""
    functions = {op.symbol: op for op in module.entry.ops if op.is_function}

    def listing(op: Operation) -> Operation:
        function = functions.get(symbol(op.get("fn"))) if op.get("interface") else None
        return op.set("interface", _symbol_list(interface_of(module, function, version))) if function else op

    return module.holding(map(listing, module.entry.ops))


def _symbol_list(names: Sequence[str]) -> str:
    return f"[{listed(f'@{name}' for name in names)}]"


def _binding(number: int, type: Type) -> str:
    storage_class = "" if isinstance(type, PointerType) else ", StorageBuffer"
    return f"{{spirv.interface_var_abi = #spirv.interface_var_abi<(1, {number}){storage_class}>}}"
