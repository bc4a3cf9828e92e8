"""Modules, functions and terminators."""

from spvcheck.ir import brackets
from spvcheck.ir.printer import REGION, dictionary
from spvcheck.ir.program import Operation, listed, split_signature
from spvcheck.semantics.ops.definition import OpDef, Spelling
from spvcheck.semantics.ops.syntax import type_list

_ALWAYS = float("inf")
_IN_THE_HEAD = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "kernel")


def other_attributes(op: Operation, *spelt: str) -> str:
    """The `attributes {...}` of a module or a function, without those that its own syntax shows."""
    others = tuple(
        pair for pair in (*op.properties, *op.attributes) if pair[0] not in (*_IN_THE_HEAD, *spelt)
    )
    return f" attributes {dictionary(others)}" if others else ""


def function_head(op: Operation) -> str:
    """Its name, arguments and results."""
    inputs, results = split_signature(op.get("function_type") or "")
    if op.is_function:
        inputs = [f"{value}: {value.type}" for value in op.entry.arguments]
    notes = brackets.items((op.get("arg_attrs") or "[]")[1:-1]) or ["{}"] * len(inputs)
    arguments = listed(
        f"{text} {note}".removesuffix(" {}") for text, note in zip(inputs, notes, strict=False)
    )
    return f"@{op.symbol}({arguments})" + (f" -> ({listed(results)})" if results else "")


def _spell_module(op: Operation) -> str:
    return f"{'@' + op.symbol if op.symbol else ''}{other_attributes(op)} {REGION}".lstrip()


def _spell_function(op: Operation) -> str:
    visibility = (op.get("sym_visibility") or "").strip('"')
    head = f"{visibility} {function_head(op)}{'' if op.get('kernel') is None else ' kernel'}".lstrip()
    return head + other_attributes(op) + (f" {REGION}" if op.is_function else "")


def _spell_yield(op: Operation, skipped: int = 0) -> str:
    values = op.operands[skipped:]
    return f"{listed(values)} : {type_list(values)}" if values else ""


OPS = [
    OpDef("builtin.module", _spell_module, spellings=(Spelling(_ALWAYS, r"^builtin\.", ""),)),
    OpDef("gpu.module", _spell_module),
    OpDef("func.func", _spell_function),
    OpDef("gpu.func", _spell_function),
    OpDef("func.return", _spell_yield, spellings=(Spelling(_ALWAYS, r"^func\.", ""),)),
    OpDef("gpu.return", _spell_yield),
    OpDef("scf.yield", _spell_yield),
    OpDef(
        "scf.condition",
        lambda op: f"({op.operands[0]}) {_spell_yield(op, 1)}",
        spellings=(Spelling(_ALWAYS, r" \(", "("),),
    ),
]
