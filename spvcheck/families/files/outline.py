"""A user's `spirv.module` without its functions' ops, as a case of the modules family."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from spvcheck.compilers.recipe import Step
from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.families.files import runline
from spvcheck.families.files.file_case import entry_point_abi
from spvcheck.families.files.reading import Parsed
from spvcheck.families.files.units import Unit
from spvcheck.ir.builtin import I1, Type
from spvcheck.ir.modules import (
    DECORATE_LAYOUT,
    UPDATE_VCE,
    Argument,
    Call,
    Entry,
    Function,
    Global,
    Module,
    ModuleCase,
    SpecConstant,
    Statement,
    Use,
)
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.program import Operation, split_signature, symbol, walk
from spvcheck.ir.spirv_dialect import PointerType

_OF_MODULES = re.compile(rf"spirv-[\w-]+|inline|canonicalize|{DECORATE_LAYOUT}")


def outlines(unit: Unit, parsed: Parsed, steps: Sequence[Step], release: Release) -> list[ModuleCase]:
    """With its target, and also without one if the file has none. None if only the subject can read it."""
    passes = tuple(name for name, _ in runline.passes(steps))
    if not release.modules or unit.target is None or not all(map(_OF_MODULES.fullmatch, passes)):
        return []
    try:
        module, triple = _Outliner(unit.op, parsed, release).module(), unit.op.get("vce_triple")
        target = parse_target(triple) if triple and UPDATE_VCE not in passes else unit.target
    except (InputError, ValueError):
        return []
    case = ModuleCase(module, target, passes)
    return [case] if unit.complete or not passes else [case, replace(case, placement="absent")]


class _Outliner:
    def __init__(self, op: Operation, parsed: Parsed, release: Release) -> None:
        self._op, self._parsed, self._release = op, parsed, release

    def module(self) -> Module:
        addressing, memory_model = re.findall(r" ([A-Z]\w+)", self._parsed.line_of(self._op))[:2]
        module = Module(
            addressing,
            memory_model,
            tuple(map(self._constant, self._all("SpecConstant", "SpecConstantComposite"))),
            tuple(map(self._global, self._all("GlobalVariable"))),
        )
        for op in self._all("func"):
            if op.is_function:
                module = replace(module, functions=(*module.functions, self._function(op, module)))
        return module

    def _all(self, *names: str) -> list[Operation]:
        return [op for block in self._op.blocks for op in block.ops if op.name.partition(".")[2] in names]

    def _type(self, text: str) -> Type:
        return parse_type(self._release.unspell(text))

    def _constant(self, op: Operation) -> SpecConstant:
        text = op.get("type") or (op.get("default_value") or "").partition(" : ")[2]
        return SpecConstant(_name(op), self._type(text) if text else I1, _number(op.get("spec_id")))

    def _global(self, op: Operation) -> Global:
        pointer = self._type(op.get("type") or "")
        if not isinstance(pointer, PointerType):
            raise ValueError("a variable is a pointer")
        built_in, initializer = (symbol(op.get(key)) or None for key in ("built_in", "initializer"))
        return Global(_name(op), pointer, _number(op.get("binding")), built_in, initializer=initializer)

    def _function(self, op: Operation, module: Module) -> Function:
        inputs, results = split_signature(op.get("function_type") or "")
        bound = "interface_var_abi" in (op.get("arg_attrs") or "")
        arguments = [
            Argument(f"arg{n}", self._type(text), n if bound else None) for n, text in enumerate(inputs)
        ]
        body = tuple(dict.fromkeys(self._statements(op, module)))
        result = self._type(results[0]) if results else None
        return Function(_name(op), tuple(arguments), body, result, entry=self._entry(op))

    def _statements(self, function: Operation, module: Module) -> Iterator[Statement]:
        declared = {one.name for one in module.globals} | {one.name for one in module.constants}
        for op in walk(function):
            if (name := symbol(op.get("variable") or op.get("spec_const"))) in declared:
                yield Use(name)
            if (callee := symbol(op.get("callee"))) in (one.name for one in module.functions):
                yield Call(callee)

    def _entry(self, function: Operation) -> Entry | None:
        if entry_point_abi(function):
            return Entry("GLCompute", by_abi=True)
        models, modes = (
            [
                " ".join(re.findall(r"\w+", re.sub(r"@[\w.$]+", "", self._parsed.line_of(op))))
                for op in self._all(name)
                if symbol(op.get("fn")) == _name(function)
            ]
            for name in ("EntryPoint", "ExecutionMode")
        )
        return Entry(models[0], tuple(modes)) if models else None


def _name(op: Operation) -> str:
    return symbol(op.get("sym_name"))


def _number(text: str | None) -> int | None:
    return int(text.partition(" ")[0]) if text else None
