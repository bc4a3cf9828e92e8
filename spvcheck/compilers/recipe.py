"""A source text with the steps that compile it. Campaigns run recipes, and reproducers print them."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct


class _Step(Struct, frozen=True, tag_field="step"):
    """The tag is the step's name in finding.json."""


class Optimize(_Step, frozen=True, tag="optimize"):
    """Run mlir-opt with these arguments."""

    arguments: tuple[str, ...] = ()


PRINT_GENERIC = Optimize(("--mlir-print-op-generic", "--mlir-print-local-scope"))
"""Gives the text that `read_generic` reads."""


class CutModule(_Step, frozen=True, tag="cut-module"):
    """Keep only the `spirv.module`. A text without one was rejected."""


class WrapModule(_Step, frozen=True, tag="wrap-module"):
    """Put the body of the top module into a `spirv.module`. A body with unconverted ops was rejected."""

    addressing: str = "Logical"
    memory_model: str = "GLSL450"


class BindArguments(_Step, frozen=True, tag="bind-arguments"):
    """Mend the variables that the ABI pass makes of arguments for which Vulkan has no descriptor.

    A push constant loses its binding. A physical buffer's address is loaded from a uniform block.
    """


class Serialize(_Step, frozen=True, tag="serialize"):
    """Turn a lone `spirv.module` into a binary with mlir-translate."""


class Deserialize(_Step, frozen=True, tag="deserialize"):
    """Turn a binary into a `spirv.module` with mlir-translate."""


class CutLlvmModule(_Step, frozen=True, tag="cut-llvm-module"):
    """Keep only the module that a `spirv.module` was converted to. One with other ops left was rejected."""


class TranslateToLlvm(_Step, frozen=True, tag="translate-to-llvm"):
    """Turn a module of the LLVM dialect into LLVM IR with mlir-translate, which verifies that."""


class CompileTensors(_Step, frozen=True, tag="iree-compile"):
    """Run iree-compile with these arguments. It gives a module, its function's name and its binaries."""

    arguments: tuple[str, ...] = ()


Translation = Serialize | Deserialize | TranslateToLlvm
Step = Optimize | CutModule | CutLlvmModule | WrapModule | BindArguments | Translation | CompileTensors


@dataclass(frozen=True)
class Recipe:
    source: str
    """One top module, in the subject's own syntax, whose first line starts with `module `."""
    steps: tuple[Step, ...]
    binary: bytes | None = None
    """What the first step reads in place of the source, which is then its assembly, or empty."""

    @property
    def input(self) -> str | bytes:
        return self.source if self.binary is None else self.binary


@dataclass(frozen=True)
class Halt:
    """Why a recipe stopped early.

    `unparsed`: the source itself does not parse or verify. `invalid-ir`: a step's output does not.
    `unsupported`: the compiler lacks a pass or an option that the case needs, so nothing was tried.
    """

    how: Literal["rejected", "crash", "hang", "invalid-ir", "unparsed", "unsupported"]
    step: int
    tool: str
    diagnostic: str


@dataclass(frozen=True)
class Trace:
    """The output of each step that finished."""

    outputs: tuple[str | bytes, ...]
    halt: Halt | None = None
    source: str = field(default="", compare=False)

    @property
    def binary(self) -> bytes | None:
        return next((output for output in self.outputs if isinstance(output, bytes)), None)


def unsupported(reason: str) -> Trace:
    return Trace((), Halt("unsupported", 0, "", reason))


NO_DIALECT = unsupported("the subject has no SPIR-V dialect to test")
