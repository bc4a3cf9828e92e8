"""The SPIR-V dialect's ops, to print and reduce. One without an entry is printed in generic form."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from spvcheck.ir.attribute_values import decoration_of, integers
from spvcheck.ir.builtin import I1, IntegerType, ScalarType, Type, VectorType
from spvcheck.ir.printer import REGION, dictionary
from spvcheck.ir.program import Operation, listed, signature, symbols_in, types_of, walk
from spvcheck.ir.rewriting import function_type, is_return
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    CooperativeMatrixType,
    PointerType,
    StructType,
    members_of,
    parts,
)
from spvcheck.ir.spirv_module import declared_type, keyword
from spvcheck.semantics.ops import spirv_branches
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.semantics.ops.spirv_signatures import generic, with_one_type
from spvcheck.semantics.ops.structure import function_head, other_attributes

_SPELT = ("alignment", "binding", "descriptor_set")
"""The attributes named after a decoration that a custom form has without their names."""


def says_all(custom: str, op: Operation) -> bool:
    """Whether its custom form holds all that the op does. Ours quote no symbol, and omit most decorations."""
    pairs = (*op.properties, *op.attributes)
    if any('@"' in text for _, text in pairs) or not re.fullmatch(r"|[A-Za-z_][\w$.]*", op.symbol, re.ASCII):
        return False
    if is_specialized(op):
        return not any(inner.properties or inner.attributes for inner in op.entry.ops)
    # The custom forms of ops with one operand differ in where they take attributes.
    is_placed = bool(op.symbol) or len(op.operands) > 1
    return all(
        name in _SPELT or not decoration_of(name) or (is_placed and name in custom) for name, _ in pairs
    )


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
    if visibility := op.get("sym_visibility"):
        others = f", {attributes.partition('{')[2]}" if attributes else "}"
        attributes = f" attributes {{sym_visibility = {visibility}{others}"
    return (
        f'{function_head(op)} "{keyword(op, "function_control")}"{attributes}' + f" {REGION}" * op.is_function
    )


def _plainer_functions(op: Operation) -> list[Operation]:
    """An imported one may do without its signature."""
    bare = (
        [op.set("function_type", signature((), ()))] if not op.is_function and any(function_type(op)) else []
    )
    return [*_plain_keywords(op, function_control="None"), *bare]


def _verify_function(op: Operation) -> bool:
    results = function_type(op)[1]
    returns = (one for one in walk(op) if is_return(one))
    fitting = all(types_of(one.operands) == results for one in returns)
    return fitting and spirv_branches.passes_fitting_values(op)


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


def _plain_access(op: Operation) -> list[Operation]:
    return [op.set("memory_access", None).set("alignment", None)] if op.get("memory_access") else []


def _spell_call(op: Operation) -> str:
    return f"@{op.callee}({listed(op.operands)}) : {signature(types_of(op.operands), types_of(op.results))}"


def _spell_insert(op: Operation) -> str:
    return f"{listed(op.operands)}{op.get('indices')} : {op.operands[0].type} into {op.result.type}"


def _verify_extract(op: Operation) -> bool:
    return _part_at(op.operands[0].type, op) == op.result.type


def _verify_insert(op: Operation) -> bool:
    part, whole = types_of(op.operands)
    return whole == op.result.type and _part_at(whole, op) == part


def _part_at(type: Type, op: Operation) -> Type:
    for index in integers(op.get("indices")):
        type = members_of(type)[index]
    return type


def _verify_construct(op: Operation) -> bool:
    """A vector may be made of shorter ones, and a cooperative matrix is made of one scalar."""
    type, given = op.result.type, types_of(op.operands)
    if isinstance(type, VectorType) and given[1:]:
        given = [one for part in given for one in members_of(part) or [part]]
    return given == ([type.element] if isinstance(type, CooperativeMatrixType) else members_of(type))


def _verify_chain(op: Operation) -> bool:
    """Which member of a struct it takes depends on the value of an index."""
    reachable = {_pointer(op).pointee}
    for _ in op.operands[1 + ("Ptr" in op.name) :]:
        reachable = {part for type in reachable for part in parts(type)}
    numbers = all(isinstance(one, IntegerType) and one != I1 for one in types_of(op.operands[1:]))
    result = op.result.type
    if not (
        numbers and isinstance(result, PointerType) and result.storage_class == _pointer(op).storage_class
    ):
        return False
    return result.pointee in reachable or isinstance(result.pointee, PointerType)


def _spell_specialized(op: Operation) -> str:
    inner = op.entry.ops[0]
    type = signature(types_of(inner.operands), [op.result.type])
    return f'wraps "{inner.name}"({listed(inner.operands)}) : {type}'


def _spell_result(op: Operation) -> str:
    """The symbol that it names, if any, and its type."""
    return f"{op.get('variable') or op.get('spec_const') or ''} : {op.result.type}".lstrip()


def _entry(name: str, spell: Callable[[Operation], str], feature: str = "", **more: Any) -> OpDef:
    """`feature` is what a title calls any instance."""
    entry = OpDef(f"spirv.{name}", spell, **more)
    return replace(entry, features=lambda op: [feature]) if feature else entry


_SPECIALIZABLE = """SConvert SNegate Not IAdd ISub IMul UDiv SDiv UMod SRem SMod ShiftRightLogical
    ShiftRightArithmetic ShiftLeftLogical BitwiseOr BitwiseXor BitwiseAnd LogicalOr LogicalAnd LogicalNot
    LogicalEqual LogicalNotEqual Select IEqual INotEqual ULessThan SLessThan UGreaterThan SGreaterThan
    ULessThanEqual SLessThanEqual UGreaterThanEqual SGreaterThanEqual"""
SPECIALIZABLE = frozenset(f"spirv.{name}" for name in _SPECIALIZABLE.split())
"""The ops on integers that a SpecConstantOperation may hold, in shaders and in kernels."""

OPS = [
    _entry("module", _spell_module, plainer=_plainer_models),
    _entry(
        "func",
        _spell_function,
        verify=_verify_function,
        plainer=_plainer_functions,
    ),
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
    _entry(
        "Variable",
        lambda op: f"{''.join(f'init({one}) ' for one in op.operands)}: {op.result.type}",
        verify=lambda op: set(types_of(op.operands)) <= set(parts(op.result.type)),
    ),
    _entry(
        "Constant",
        _spell_constant,
        features=_constant_features,
        plainer=lambda op: [Operation("spirv.Undef", results=op.results)] * len(_constant_features(op)),
    ),
    _entry(
        "Load", _spell_access, verify=_accesses, features=_load_features, plainer=_plain_access, access="read"
    ),
    _entry("Store", _spell_access, verify=_accesses, plainer=_plain_access, access="write"),
    _entry("FunctionCall", _spell_call, "call", access="update"),
    _entry(
        "CopyMemory",
        generic,
        "copy",
        verify=lambda op: parts(_pointer(op)) == parts(op.operands[1].type),
        plainer=_plain_access,
        access="write",
    ),
    *(_entry(f"{kind}AccessChain", generic, verify=_verify_chain) for kind in ("", "Ptr", "InBoundsPtr")),
    _entry("CompositeInsert", _spell_insert, "inserts", verify=_verify_insert),
    _entry(
        "CompositeExtract",
        lambda op: f"{op.operands[0]}{op.get('indices')} : {op.operands[0].type}",
        verify=_verify_extract,
    ),
    _entry("CompositeConstruct", generic, verify=_verify_construct),
    _entry(
        "EXT.ConstantCompositeReplicate",
        lambda op: f"[{op.get('value')}] : {op.result.type}",
        "replicated constant",
        verify=lambda op: bool(members_of(op.result.type)),
    ),
    _entry(
        "EXT.SpecConstantCompositeReplicate",
        lambda op: f"@{op.symbol} ({op.get('constituent')}) : {op.get('type')}",
        "replicated specialization constant",
    ),
    _entry(
        "SpecConstantOperation",
        _spell_specialized,
        "specialization constant operation",
        verify=lambda op: len(op.entry.ops) == 2,
    ),
    _entry("mlir.yield", with_one_type),
    *spirv_branches.OPS,
    _entry("Return", lambda op: ""),
    _entry("ReturnValue", with_one_type),
]


def is_constant(op: Operation) -> bool:
    return op.name == "spirv.Constant"


def is_specialized(op: Operation) -> bool:
    """Whether it holds an op that is evaluated when the module is specialized."""
    return op.name == "spirv.SpecConstantOperation"
