"""A planted fault is a rewrite of what mlir-opt reads or of what it prints, in MLIR 22's spelling."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

V = r"(%[^\s,:\[\]()]+)"
"""Matches a value's name, as a group."""

CONVERSION = r"convert-\w+-to-spirv"
EVERYTHING = "Shader, Int8, Int16, Int64, Float16, Float64"

_DIALECTS = ("tensor", "complex", "math", "ub", "index", "vector", "memref", "arith", "scf", "func")


class Example(NamedTuple):
    source: str
    passes: tuple[str, ...]


class Fault(NamedTuple):
    name: str
    """Its area, a dot, and what goes wrong."""
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]
    example: Example
    """An input whose output it changes."""
    reads: bool = False
    """Whether the input is rewritten, which makes one op's pattern do what another's does."""
    passes: str = CONVERSION
    """It acts only in runs whose arguments match this."""

    def acts_in(self, arguments: Sequence[str]) -> bool:
        return bool(re.search(self.passes, " ".join(arguments)))

    def rewrite(self, text: str) -> str:
        return re.sub(self.pattern, self.replacement, text)


def misread(name: str, pattern: str, replacement: str, example: Example) -> Fault:
    return Fault(name, pattern, replacement, example, reads=True)


def target(capabilities: str = EVERYTHING, extensions: str = "") -> str:
    triple = f"v1.3, [{capabilities}], [SPV_KHR_storage_buffer_storage_class{extensions}]"
    return f"spirv.target_env = #spirv.target_env<#spirv.vce<{triple}>, #spirv.resource_limits<>>"


def on(type_: str, body: str = "", capabilities: str = EVERYTHING, extensions: str = "") -> Example:
    """A function of %a and %b, which have this type, that also has an index %n, an i32 %x and an i1 %p."""
    source = f"""module attributes {{{target(capabilities, extensions)}}} {{
  func.func @f(%a: {type_}, %b: {type_}, %n: index, %x: i32, %p: i1) {{
    {body.replace("$T", type_)}
    return
  }}
}}
"""
    conversions = (f"--convert-{dialect}-to-spirv" for dialect in _DIALECTS)
    return Example(source, ("--map-memref-spirv-storage-class", *conversions, "--reconcile-unrealized-casts"))


def binary(op: str, type_: str) -> Example:
    return on(type_, f"%r = {op} %a, %b : $T")


def kernel(body: str = "") -> Example:
    abi = "spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 2, 1]>"
    arguments = ", ".join(f"%{name}: memref<8xi32>" for name in "abcd")
    source = f"""module attributes {{gpu.container_module, {target()}}} {{
  gpu.module @m {{
    gpu.func @k({arguments}) kernel attributes {{{abi}}} {{
      {body}
      gpu.return
    }}
  }}
}}
"""
    return Example(source, ("--convert-gpu-to-spirv", "--spirv-lower-abi-attrs"))


def module(body: str, pass_: str, capabilities: str = EVERYTHING, extensions: str = "") -> Example:
    attributes = target(capabilities, extensions)
    return Example(
        f"spirv.module Logical GLSL450 attributes {{{attributes}}} {{\n{body}\n}}\n", (f"--{pass_}",)
    )
