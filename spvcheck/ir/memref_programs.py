"""Programs that do nothing but hold memref types, in every place where one can stand."""

from collections.abc import Mapping
from dataclasses import dataclass
from string import Template
from textwrap import indent
from typing import Literal

from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.target import Target

Client = Literal["vulkan", "opencl"]


@dataclass(frozen=True)
class Place:
    """In the text, `$M` is the memref and `$name` a fresh symbol."""

    group: Literal["signature", "op", "block", "indirect"]
    """`indirect`: no op has it as the type of an operand, a result or a function's argument."""
    text: str
    static: bool = False
    """Whether it takes only static shapes without a layout."""


def _body(*lines: str, arguments: str = "") -> str:
    return "\n".join([f"func.func $name({arguments}) {{", *(f"  {line}" for line in lines), "}"])


_MAKE = "%m = builtin.unrealized_conversion_cast to $M"

PLACES: Mapping[str, Place] = {
    "argument": Place("signature", "func.func private $name($M)"),
    "result": Place("signature", "func.func private $name(tensor<2xf32>, vector<3xi8>) -> (index, $M)"),
    "call": Place(
        "op", "func.func $name(%m: $M) -> $M {\n  %r = func.call $name(%m) : ($M) -> $M\n  return %r : $M\n}"
    ),
    "op result": Place("op", _body(_MAKE, "return")),
    "allocation": Place("op", _body("%m = memref.alloc() : $M", "memref.dealloc %m : $M", "return"), True),
    "copy": Place("op", _body("memref.copy %m, %m : $M to $M", "return", arguments="%m: $M")),
    "nested region": Place(
        "op",
        _body("scf.if %c {", "  scf.if %c {", f"    {_MAKE}", "  }", "}", "return", arguments="%c: i1"),
    ),
    "nested module": Place("signature", "builtin.module $name {\n  func.func private @inner($M)\n}"),
    "carried value": Place(
        "block",
        _body(
            "%r = scf.for %j = %i to %i step %i iter_args(%v = %m) -> ($M) {",
            "  scf.yield %v : $M",
            "}",
            "return",
            arguments="%i: index, %m: $M",
        ),
    ),
    "block argument": Place(
        "block", _body("cf.br ^next(%m : $M)", "^next(%v: $M):", "return", arguments="%m: $M")
    ),
    "unreachable block": Place("indirect", _body("return", "^dead(%v: $M):", "return")),
    "kernel argument": Place(
        "signature", "gpu.module $name {\n  gpu.func @inner(%m: $M) kernel {\n    gpu.return\n  }\n}"
    ),
    "global": Place("op", 'memref.global "private" $name : $M', True),
    "type attribute": Place("indirect", "func.func private $name() attributes {user.note = $M}"),
    "array attribute": Place(
        "indirect", "func.func private $name() attributes {user.note = [3, {inner = $M}]}"
    ),
    "argument attribute": Place("indirect", "func.func private $name(i32 {user.note = $M})"),
    "tuple": Place("indirect", "func.func private $name(tuple<i32, $M>)"),
    "function type": Place("indirect", "func.func private $name(($M) -> i32)"),
    "memref element": Place(
        "indirect", "func.func private $name(memref<7x$M, #spirv.storage_class<Function>>)"
    ),
}


@dataclass(frozen=True)
class Site:
    place: str
    type: MemRefType


@dataclass(frozen=True)
class SpacesCase:
    sites: tuple[Site, ...]
    client: Client = "vulkan"
    """The pass's option."""
    target: Target | None = None

    @property
    def opencl(self) -> bool:
        """Whether OpenCL's map applies. A target with Kernel or Shader overrides the option."""
        if self.target and (self.target.is_kernel or self.target.allows("Shader")):
            return self.target.is_kernel
        return self.client == "opencl"

    def __str__(self) -> str:
        head = f"module attributes {{spirv.target_env = {self.target}}}" if self.target else "module"
        texts = (
            Template(PLACES[site.place].text).substitute(M=site.type, name=f"@site{number}")
            for number, site in enumerate(self.sites)
        )
        return "\n".join([head + " {", *(indent(text, "  ") for text in texts), "}\n"])
