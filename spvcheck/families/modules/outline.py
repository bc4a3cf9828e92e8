"""A user's `spirv.module` with just what the reference has rules for: symbols, uses and entry points."""

import re
from dataclasses import replace

from spvcheck.compilers.releases import Release
from spvcheck.ir.builtin import OpaqueType
from spvcheck.ir.parser import parse_target
from spvcheck.ir.printer import stored_text
from spvcheck.ir.program import Operation, references, symbol
from spvcheck.ir.reader import read_generic
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.spirv_module import (
    DECORATE_LAYOUT,
    ENTRY_POINT_ABI,
    UPDATE_VCE,
    ModuleCase,
    declared_type,
    keyword,
    members,
    written_types,
)
from spvcheck.ir.target import Target
from spvcheck.strategies.module_builder import ModuleBuilder

_OF_MODULES = re.compile(rf"spirv-[\w-]+|inline|canonicalize|{DECORATE_LAYOUT}")


def outlines(
    op: Operation, target: Target | None, passes: tuple[str, ...], release: Release, *, complete: bool
) -> list[ModuleCase]:
    """With its target, and also without unless the file is `complete`. Empty if we cannot read it."""
    if not release.modules or target is None or not all(map(_OF_MODULES.fullmatch, passes)):
        return []
    triple = None if UPDATE_VCE in passes else op.get("vce_triple")
    try:
        module = _outline(read_generic(release.unspell(stored_text(op))))
        case = ModuleCase(module, parse_target(triple) if triple else target, passes)
    except (ValueError, LookupError):
        return []
    if any(isinstance(type, OpaqueType) for type in written_types(module)):
        return []
    return [case] if complete or not passes else [case, replace(case, placement="absent")]


def _outline(module: Operation) -> Operation:
    b = ModuleBuilder.empty(keyword(module, "addressing_model"), keyword(module, "memory_model"))
    for op in (*members(module, "spirv.SpecConstant"), *members(module, "spirv.SpecConstantComposite")):
        b.spec_constant(op.symbol, declared_type(op))
    for op in members(module, "spirv.GlobalVariable"):
        kept = (name for name in ("binding", "descriptor_set", "built_in", "initializer") if op.get(name))
        b.variable(op.symbol, declared_type(op), None, [f"{name} = {op.get(name)}" for name in kept])
    for op in filter(lambda op: op.is_function, module.entry.ops):
        (inputs, results), earlier = function_type(op), {one.symbol: one for one in b.module.entry.ops}
        by_abi, bound = bool(op.get(ENTRY_POINT_ABI)), "interface_var_abi" in (op.get("arg_attrs") or "")
        with b.function(op.symbol, inputs, next(iter(results), None), by_abi=by_abi, bound=bound):
            for name in filter(earlier.__contains__, dict.fromkeys(references(op))):
                b.use(earlier[name])
    for op in members(module, "spirv.EntryPoint"):
        modes = (one for one in members(module, "spirv.ExecutionMode") if one.get("fn") == op.get("fn"))
        words = [
            " ".join([keyword(one, "execution_mode"), *re.findall(r"\b\d+", one.get("values") or "")])
            for one in modes
        ]
        b.entry_point(symbol(op.get("fn")), keyword(op, "execution_model"), words)
    return b.module
