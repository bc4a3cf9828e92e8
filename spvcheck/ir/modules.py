"""Modules of the SPIR-V dialect, and the cases that are made of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from spvcheck.ir.builtin import Type
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.ir.target import Target

UPDATE_VCE = "spirv-update-vce"
LOWER_ABI = "spirv-lower-abi-attrs"
DECORATE_LAYOUT = "decorate-spirv-composite-type-layout"

BLOCK_CLASSES = ("StorageBuffer", "Uniform", "PushConstant")
"""The storage classes whose variables are structs with an explicit layout."""
STAGE_CLASSES = ("Input", "Output")


@dataclass(frozen=True)
class Global:
    name: str
    type: PointerType
    binding: int | None = None
    """In descriptor set 0."""
    built_in: str | None = None
    decorations: tuple[str, ...] = ()
    """Each as MLIR writes the attribute: "flat", "location = 1 : i32"."""
    initializer: str | None = None
    """The name of a specialization constant."""


@dataclass(frozen=True)
class SpecConstant:
    """A scalar, or a vector or array whose parts are all one scalar specialization constant."""

    name: str
    type: Type
    spec_id: int | None = None


@dataclass(frozen=True)
class Argument:
    name: str
    type: Type
    binding: int | None = None
    """In descriptor set 1, through `spirv.interface_var_abi`."""


@dataclass(frozen=True)
class Snippet:
    """A few ops from `ir.snippets`, at one type. They use no value from outside."""

    name: str
    type: Type


@dataclass(frozen=True)
class Use:
    """A mention of a global, a specialization constant or an argument.

    Through a pointer, `load` and `store` reach its last part, and `load whole` all of it.
    """

    name: str
    how: Literal["mention", "load", "store", "load whole"] = "mention"


@dataclass(frozen=True)
class Call:
    name: str


Statement = Snippet | Use | Call


@dataclass(frozen=True)
class Entry:
    model: str
    modes: tuple[str, ...] = ()
    """Each with its operands: "LocalSize 1 1 1"."""
    by_abi: bool = False
    """Whether it is an attribute for the ABI pass to lower, which chooses the model and the modes."""


@dataclass(frozen=True)
class Function:
    name: str
    arguments: tuple[Argument, ...] = ()
    body: tuple[Statement, ...] = ()
    result: Type | None = None
    control: str = "None"
    entry: Entry | None = None


@dataclass(frozen=True)
class Module:
    addressing: str = "Logical"
    memory_model: str = "GLSL450"
    constants: tuple[SpecConstant, ...] = ()
    globals: tuple[Global, ...] = ()
    functions: tuple[Function, ...] = ()
    """A function calls only earlier ones."""

    @property
    def is_kernel(self) -> bool:
        return self.memory_model == "OpenCL"

    def types(self) -> Iterator[Type]:
        """Every type that is written in the module, without its parts."""
        yield from (constant.type for constant in self.constants)
        yield from (variable.type for variable in self.globals)
        for function in self.functions:
            yield from (argument.type for argument in function.arguments)
            yield from (statement.type for statement in function.body if isinstance(statement, Snippet))
            if function.result is not None:
                yield function.result

    def reached(self, function: Function) -> list[Statement]:
        """The statements of a function and of all that it calls."""
        called = {statement.name for statement in function.body if isinstance(statement, Call)}
        callees = (other for other in self.functions if other.name in called)
        return [*function.body, *(statement for callee in callees for statement in self.reached(callee))]

    def used_globals(self, function: Function) -> list[Global]:
        names = {statement.name for statement in self.reached(function) if isinstance(statement, Use)}
        return [variable for variable in self.globals if variable.name in names]


Placement = Literal["module", "enclosing", "distant", "shadowing", "absent"]
"""Where the target stands: on the `spirv.module`, one or two modules further out, on the `spirv.module`
with a useless one outside, or nowhere."""


@dataclass(frozen=True)
class ModuleCase:
    module: Module
    target: Target
    passes: tuple[str, ...] = ()
    """Without any, the module is printed and parsed, then serialized and deserialized."""
    placement: Placement = "module"

    @property
    def deduces(self) -> bool:
        """Whether a pass supplies the module's triple. If not, it is written with the target's."""
        return UPDATE_VCE in self.passes


@dataclass(frozen=True)
class DialectTypeCase:
    """A SPIR-V dialect type, or a near miss, to parse and print."""

    type: Type
