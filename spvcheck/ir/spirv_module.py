"""Reading a `spirv.module` of the program IR, and the cases of the modules family."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from spvcheck.ir import grammar
from spvcheck.ir.binary import FULL_INTERFACES
from spvcheck.ir.builtin import I1, Type
from spvcheck.ir.program import Operation, references, walk
from spvcheck.ir.reader import read_type
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.ir.target import Target

UPDATE_VCE = "spirv-update-vce"
LOWER_ABI = "spirv-lower-abi-attrs"
DECORATE_LAYOUT = "decorate-spirv-composite-type-layout"
TO_LLVM = "convert-spirv-to-llvm"
ASSUME_FINITE = frozenset({"spirv-webgpu-prepare"})
"""These passes are for a client that has no infinities and no NaNs, whatever the target."""
ENTRY_POINT_ABI = "spirv.entry_point_abi"

BLOCK_CLASSES = ("StorageBuffer", "Uniform", "PushConstant")
"""The storage classes whose variables are structs with an explicit layout."""
STAGE_CLASSES = ("Input", "Output")

Placement = Literal["module", "enclosing", "distant", "shadowing", "absent"]
"""Which module has the target attribute: the `spirv.module`, its parent, its grandparent, the `spirv.module`
while its parent has an empty target, or none."""
Client = Literal["vulkan", "opencl"]


@dataclass(frozen=True)
class ModuleCase:
    module: Operation
    """A `spirv.module` without a target or a triple, with attributes as MLIR 22 writes them."""
    target: Target
    passes: tuple[str, ...] = ()
    """Without any, the module is printed and parsed, then serialized and deserialized."""
    placement: Placement = "module"

    @property
    def deduces(self) -> bool:
        """Whether a pass supplies the module's triple. If not, it is written with the target's."""
        return UPDATE_VCE in self.passes

    @property
    def converts(self) -> bool:
        """Whether its one pass is the conversion to the LLVM dialect, with or without options."""
        return any(name.partition("{")[0] == TO_LLVM for name in self.passes)


@dataclass(frozen=True)
class NearMiss:
    """A module with one op changed, to be judged for crashes only."""

    module: Operation
    """A `spirv.module` with its triple and its target, as MLIR 22 writes them. It need not verify."""
    passes: tuple[str, ...] = ()
    op: str = field(default="", compare=False)
    """The name of the op that was changed."""
    change: str = field(default="", compare=False)


@dataclass(frozen=True)
class DialectTypeCase:
    """A SPIR-V dialect type, or a near miss, to parse and print."""

    type: Type


@dataclass(frozen=True)
class SpacesCase:
    """A builtin module that holds memrefs, for the pass that maps their memory spaces."""

    module: Operation
    target: Target | None = None
    client: Client = "vulkan"
    """The pass's option."""

    @property
    def opencl(self) -> bool:
        """Whether OpenCL's map applies. A target with Kernel or Shader overrides the option."""
        if self.target and (self.target.is_kernel or self.target.allows("Shader")):
            return self.target.is_kernel
        return self.client == "opencl"


@dataclass(frozen=True)
class BinaryCase:
    """A binary that MLIR did not write, for its deserializer."""

    data: bytes
    """Little-endian."""
    producer: str = field(default="", compare=False)
    """Such as "glslang"."""
    serializes: bool = True
    """Whether the deserialized module is serialized again. A reduction may have no need of that."""
    origin: ModuleCase | None = None
    """The module that it was made from, if a reduction is to make that smaller, and not the binary."""


def keyword(op: Operation, name: str) -> str:
    """The enumerant in an attribute such as `memory_model`. MLIR 15 writes its number."""
    text = op.get(name) or ""
    if number := re.match(r"\d+", text):
        return grammar.enumerant(name.title().replace("_", ""), int(number[0])).name
    return text.partition("<")[2].removesuffix(">")


def is_spirv(op: Operation) -> bool:
    """Whether it is of the SPIR-V dialect, under any release's prefix."""
    return op.dialect in ("spirv", "spv")


def is_spirv_module(op: Operation) -> bool:
    return op.is_module and is_spirv(op)


def is_opencl(module: Operation) -> bool:
    return keyword(module, "memory_model") == "OpenCL"


def members(module: Operation, name: str) -> list[Operation]:
    return [op for op in module.entry.ops if op.name == name]


def declared_type(symbol: Operation) -> Type:
    """Of a global variable or a specialization constant."""
    return read_type(symbol.get("type") or (symbol.get("default_value") or "").partition(" : ")[2] or "i1")


def variables(module: Operation) -> dict[str, PointerType]:
    types = {op.symbol: declared_type(op) for op in members(module, "spirv.GlobalVariable")}
    return {name: type for name, type in types.items() if isinstance(type, PointerType)}


def local_types(function: Operation) -> Iterator[Type]:
    """The result types of a function's constants, undefs and local variables."""
    for op in walk(function):
        for result in () if op.operands or references(op) else op.results:
            type = result.type
            if type != I1:  # Conditions are everywhere.
                yield type.pointee if isinstance(type, PointerType) and op.get("storage_class") else type


def written_types(module: Operation) -> Iterator[Type]:
    """The types of a module's symbols, signatures and local values. Their parts are not listed."""
    for op in module.entry.ops:
        if op.get("function_type"):
            yield from (type for group in (*function_type(op), local_types(op)) for type in group)
        elif op.symbol:
            yield declared_type(op)


def reached(module: Operation, function: Operation) -> list[Operation]:
    """The symbols that a function refers to, directly or through the functions that it calls."""
    symbols = {op.symbol: op for op in module.entry.ops if op.symbol}
    names = list(dict.fromkeys(references(function)))
    for name in names:
        if name in symbols and symbols[name].is_function:
            names += [new for new in dict.fromkeys(references(symbols[name])) if new not in names]
    return [op for name, op in symbols.items() if name in names]


def used_variables(module: Operation, function: Operation) -> dict[str, PointerType]:
    return variables(module.holding(reached(module, function)))


def interface_of(module: Operation, function: Operation, version: tuple[int, int]) -> list[str]:
    """The variables that an entry point lists."""
    used = used_variables(module, function).items()
    return [name for name, one in used if version >= FULL_INTERFACES or one.storage_class in STAGE_CLASSES]
