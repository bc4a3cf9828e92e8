"""An entry point that makes a finding's call of a SPIR-V function, and stores the wrong scalar."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spvcheck.ir import brackets
from spvcheck.ir.builtin import FloatType, IntegerType, Type
from spvcheck.ir.parser import parse_type
from spvcheck.ir.spirv_dialect import PointerType, members_of
from spvcheck.semantics.ops.reals import format_of
from spvcheck.triage.finding import Finding

_WRONG = re.compile(r"\): (?:scalar (\d+) of )?(?:the result|argument (\d+)) should be")
_CAPABILITIES = {
    "i8": "Int8, StorageBuffer8BitAccess", "i16": "Int16, StorageBuffer16BitAccess", "i64": "Int64",
    "f16": "Float16, StorageBuffer16BitAccess", "f64": "Float64",
}  # fmt: skip


class Caller(NamedTuple):
    scalar: str
    """The type of the one element of the buffer at binding 0."""
    edits: list[tuple[str, str]]
    """They make a shader of the emitted module."""


def number(text: str) -> float:
    """As a message or the evidence shows it."""
    if text in ("true", "false", "True", "False"):
        return int(text.lower() == "true")
    return int(text) if re.fullmatch(r"-?\d+", text) else float(text)


def signature(source: str, name: str) -> tuple[list[Type], str]:
    """The types of a function's parameters, and that of its result as text. Raises ValueError."""
    start = source.index(f"func @{name}(") + len(f"func @{name}")
    end = brackets.closing(source, start)
    texts = (one.partition(": ")[2].partition(" {")[0] for one in brackets.items(source[start + 1 : end - 1]))
    result = re.match(r' -> \(?(.*?)\)? "', source[end:])
    return list(map(parse_type, texts)), result[1] if result else ""


def caller(finding: Finding) -> Caller:
    """Raises ValueError if the call depends on more than its arguments."""
    source, name = finding.recipe.source, str(finding.failure.evidence["function"])
    call = re.fullmatch(r"\w+\(([^;]*)\)", str(finding.failure.evidence["call"]))
    if not (call and (wrong := _WRONG.search(finding.failure.message))) or "@kernel" in source:
        raise ValueError("the runner cannot make this call")
    parameters, result = signature(source, name)
    writer, numbers = _EntryWriter(), map(number, re.findall(r"[^][, ]+", call[1]))
    arguments = [writer.value(one, numbers) for one in parameters]
    types = ", ".join(map(str, parameters))
    called = f"spirv.FunctionCall @{name}({', '.join(arguments)}) : ({types}) -> ({result})"
    value = writer.op(called) if result else ""
    writer.lines += [] if result else [called]
    type_ = parameters[int(wrong[2])] if wrong[2] else parse_type(result)
    if wrong[2] and isinstance(type_, PointerType):
        value, type_ = (
            writer.op(f'spirv.Load "Function" {arguments[int(wrong[2])]} : {type_.pointee}'),
            type_.pointee,
        )
    return writer.finish(value, type_, int(wrong[1] or 0), source)


def _leaves(type_: Type) -> Iterator[tuple[tuple[int, ...], Type]]:
    if not (members := members_of(type_)):
        yield (), type_
    for at, member in enumerate(members):
        yield from (((at, *path), leaf) for path, leaf in _leaves(member))


class _EntryWriter:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def op(self, text: str) -> str:
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}"

    def value(self, type_: Type, numbers: Iterator[float]) -> str:
        if isinstance(type_, PointerType) and type_.storage_class == "Function":
            held, variable = self.value(type_.pointee, numbers), self.op(f"spirv.Variable : {type_}")
            self.lines.append(f'spirv.Store "Function" {variable}, {held} : {type_.pointee}')
            return variable
        if members := members_of(type_):
            parts = ", ".join([self.value(one, numbers) for one in members])
            return self.op(f"spirv.CompositeConstruct {parts} : ({', '.join(map(str, members))}) -> {type_}")
        if (given := next(numbers, None)) is None or not isinstance(type_, IntegerType | FloatType):
            raise ValueError(f"the runner cannot pass {type_}")
        if isinstance(type_, FloatType):
            return self.op(
                f"spirv.Constant {int(format_of(type_).to_bits(np.array([float(given)]))[0]):#x} : {type_}"
            )
        if type_.width == 1:
            return self.op(f"spirv.Constant {'true' if given else 'false'}")
        return self.op(
            f"spirv.Constant {int(given) % 2**type_.width if 'u' in str(type_) else given} : {type_}"
        )

    def finish(self, value: str, type_: Type, index: int, source: str) -> Caller:
        path, scalar = list(_leaves(type_))[index]
        if not isinstance(scalar, IntegerType | FloatType):
            raise ValueError(f"the runner cannot read {scalar}")
        if path:
            value = self.op(
                f"spirv.CompositeExtract {value}[{', '.join(f'{at} : i32' for at in path)}] : {type_}"
            )
        zero = self.op("spirv.Constant 0 : i32")
        if scalar.width == 1:
            one = self.op("spirv.Constant 1 : i32")
            value, scalar = self.op(f"spirv.Select {value}, {one}, {zero} : i1, i32"), IntegerType(32)
        block = f"!spirv.ptr<!spirv.struct<({scalar} [0])>, StorageBuffer>"
        buffer = self.op(f"spirv.mlir.addressof @kernel_result : {block}")
        slot = self.op(
            f'"spirv.AccessChain"({buffer}, {zero}) : ({block}, i32) -> !spirv.ptr<{scalar}, StorageBuffer>'
        )
        entry = [
            f"spirv.GlobalVariable @kernel_result bind(0, 0) : {block}",
            'spirv.func @kernel() "None" {',
            *(
                f"  {line}"
                for line in (*self.lines, f'spirv.Store "StorageBuffer" {slot}, {value} : {scalar}')
            ),
            "  spirv.Return",
            "}",
            'spirv.EntryPoint "GLCompute" @kernel',
            'spirv.ExecutionMode @kernel "LocalSize", 1, 1, 1',
        ]
        capabilities = ", ".join(
            ["Shader", *(needs for name, needs in _CAPABILITIES.items() if name in source)]
        )
        extensions = "SPV_KHR_8bit_storage" * ("i8" in source)
        triple = f"#spirv.vce<v1.3, [{capabilities}], [{extensions}]>"
        return Caller(
            str(scalar),
            [
                (r"spirv\.module .*", f"spirv.module Logical GLSL450 requires {triple} {{"),
                (r"spirv\.(EntryPoint|ExecutionMode) .*", ""),
                (r"\}\s*\Z", "\n".join([*entry, "}"]).replace("\\", r"\\")),
            ],
        )
