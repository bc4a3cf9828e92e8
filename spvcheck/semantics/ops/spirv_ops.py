"""The SPIR-V dialect's ops, to print and reduce. One without an entry is printed in generic form."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from spvcheck.ir.builtin import ScalarType
from spvcheck.ir.printer import REGION, dictionary
from spvcheck.ir.program import Operation, Value, listed, signature, symbols_in, types_of
from spvcheck.ir.spirv_dialect import ArrayType, PointerType, StructType
from spvcheck.ir.spirv_module import declared_type, keyword
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.semantics.ops.spirv_signatures import with_one_type
from spvcheck.semantics.ops.structure import function_head, other_attributes
from spvcheck.semantics.ops.syntax import type_list


def _optional(op: Operation, name: str, template: str) -> str:
    """An attribute that may be absent. A number is shown without its type."""
    text = op.get(name)
    return "" if text is None else template.format(text if "#" in text else text.partition(" : ")[0])


def _decorations(op: Operation, *spelt: str) -> str:
    others = tuple(pair for pair in (*op.properties, *op.attributes) if pair[0] not in spelt)
    return f" {dictionary(others)}" if others else ""


def _plain_keywords(op: Operation, **plain: str) -> list[Operation]:
    return [
        op.set(name, f"#spirv.{name}<{word}>") for name, word in plain.items() if keyword(op, name) != word
    ]


def _spell_module(op: Operation) -> str:
    models = f"{keyword(op, 'addressing_model')} {keyword(op, 'memory_model')}"
    attributes = other_attributes(op, "addressing_model", "memory_model", "vce_triple")
    return f"{models}{_optional(op, 'vce_triple', ' requires {}')}{attributes} {REGION}"


def _plainer_models(op: Operation) -> list[Operation]:
    if keyword(op, "memory_model") == "OpenCL":
        return []
    return _plain_keywords(op, addressing_model="Logical", memory_model="GLSL450")


def _spell_function(op: Operation) -> str:
    attributes = other_attributes(op, "function_control")
    return f'{function_head(op)} "{keyword(op, "function_control")}"{attributes} {REGION}'


def _spell_global(op: Operation) -> str:
    head = f"@{op.symbol}{_optional(op, 'initializer', ' initializer({})')}"
    head += _optional(op, "binding", f" bind({_optional(op, 'descriptor_set', '{}') or 0}, {{}})")
    head += _optional(op, "built_in", " built_in({})")
    spelt = ("sym_name", "type", "initializer", "binding", "descriptor_set", "built_in")
    return f"{head}{_decorations(op, *spelt)} : {op.get('type')}"


def _spell_entry_point(op: Operation) -> str:
    names = (f"@{name}" for name in symbols_in(f"{op.get('fn')} {op.get('interface')}"))
    return f'"{keyword(op, "execution_model")}" {listed(names)}'


def _spell_mode(op: Operation) -> str:
    values = (op.get("values") or "[]")[1:-1].replace(" : i32", "")
    return f'{op.get("fn")} "{keyword(op, "execution_mode")}"' + (f", {values}" if values else "")


def _spell_constant(op: Operation) -> str:
    return f"{op.get('value')}" + (f" : {op.result.type}" if isinstance(op.result.type, ArrayType) else "")


def _constant_features(op: Operation) -> list[str]:
    splat = "[" not in (op.get("value") or "")
    return [] if isinstance(op.result.type, ScalarType) else ["dense constant" if splat else "constant"]


def _pointer(op: Operation) -> PointerType:
    """The type of the first operand."""
    if not isinstance(type := op.operands[0].type, PointerType):
        raise ValueError(f"{op.name} takes a pointer")
    return type


def _spell_access(op: Operation) -> str:
    access = f' ["{keyword(op, "memory_access")}"{_optional(op, "alignment", ", {}")}]'
    place = f'"{_pointer(op).storage_class}" {listed(op.operands)}'
    return f"{place}{access if op.get('memory_access') else ''} : {_pointer(op).pointee}"


def _accesses(op: Operation) -> bool:
    return types_of((*op.operands[1:], *op.results)) == [_pointer(op).pointee]


def _load_features(op: Operation) -> list[str]:
    if _pointer(op).storage_class == "Function":
        return [] if op.get("memory_access") else ["variable"]
    return ["load of a whole variable"] if isinstance(op.result.type, ArrayType | StructType) else []


def _spell_call(op: Operation) -> str:
    return f"@{op.callee}({listed(op.operands)}) : {signature(types_of(op.operands), types_of(op.results))}"


def _spell_insert(op: Operation) -> str:
    return f"{listed(op.operands)}{op.get('indices')} : {op.operands[0].type} into {op.result.type}"


def _spell_successor(label: str, values: Sequence[Value]) -> str:
    return label + (f"({listed(values)} : {type_list(values)})" if values else "")


def _spell_conditional(op: Operation) -> str:
    condition, *passed = op.operands
    first = int((op.get("operandSegmentSizes") or "1, 0").split(",")[1])
    return listed([condition, *map(_spell_successor, op.successors, (passed[:first], passed[first:]))])


def _spell_result(op: Operation) -> str:
    """The symbol that it names, if any, and its type."""
    return f"{op.get('variable') or op.get('spec_const') or ''} : {op.result.type}".lstrip()


def _entry(name: str, spell: Callable[[Operation], str], feature: str = "", **more: Any) -> OpDef:
    """`feature` is what a title calls any instance."""
    entry = OpDef(f"spirv.{name}", spell, **more)
    return replace(entry, features=lambda op: [feature]) if feature else entry


OPS = [
    _entry("module", _spell_module, plainer=_plainer_models),
    _entry("func", _spell_function, plainer=lambda op: _plain_keywords(op, function_control="None")),
    _entry("GlobalVariable", _spell_global, verify=lambda op: isinstance(declared_type(op), PointerType)),
    _entry(
        "SpecConstant",
        lambda op: f"@{op.symbol}{_optional(op, 'spec_id', ' spec_id({})')} = {op.get('default_value')}",
        verify=lambda op: isinstance(declared_type(op), ScalarType),
    ),
    _entry(
        "SpecConstantComposite",
        lambda op: f"@{op.symbol} ({(op.get('constituents') or '')[1:-1]}) : {op.get('type')}",
        verify=lambda op: not isinstance(declared_type(op), ScalarType),
    ),
    _entry("EntryPoint", _spell_entry_point),
    _entry("ExecutionMode", _spell_mode),
    *(_entry(name, _spell_result) for name in ("mlir.addressof", "mlir.referenceof", "Undef")),
    _entry("Variable", lambda op: f"{''.join(f'init({one}) ' for one in op.operands)}: {op.result.type}"),
    _entry(
        "Constant",
        _spell_constant,
        features=_constant_features,
        plainer=lambda op: [Operation("spirv.Undef", results=op.results)] * len(_constant_features(op)),
    ),
    _entry("Load", _spell_access, verify=_accesses, features=_load_features, access="read"),
    _entry("Store", _spell_access, verify=_accesses, access="write"),
    _entry("FunctionCall", _spell_call, "call", access="update"),
    _entry("CompositeInsert", _spell_insert, "inserts"),
    *(_entry(name, lambda op: "") for name in ("Return", "mlir.merge")),
    _entry("Branch", lambda op: _spell_successor(op.successors[0], op.operands)),
    _entry("BranchConditional", _spell_conditional),
    *(_entry(f"mlir.{name}", lambda op: REGION, name) for name in ("selection", "loop")),
    _entry("ReturnValue", with_one_type),
]
