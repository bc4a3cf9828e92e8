"""Reads the cases of format 1, which stored each value field by field and left out the defaults."""

from dataclasses import is_dataclass
from typing import Any

from spvcheck.families.modules import FAMILY
from spvcheck.families.modules.snippets import SNIPPETS
from spvcheck.ir import builtin, spirv_dialect, target
from spvcheck.ir.case import Json
from spvcheck.ir.program import Operation
from spvcheck.ir.spirv_module import DialectTypeCase, ModuleCase, SpacesCase
from spvcheck.strategies.memref_programs import program
from spvcheck.strategies.module_builder import ModuleBuilder

_CLASSES: Json = {
    name: value
    for module in (builtin, spirv_dialect, target)
    for name, value in vars(module).items()
    if is_dataclass(value)
}


def upgraded(stored: Json) -> Json:
    case = _decoded(stored)
    if stored["class"] == "DialectTypeCase":
        return FAMILY.to_json(DialectTypeCase(**case))
    if stored["class"] == "SpacesCase":
        sites = [(site["place"], site["type"]) for site in case.pop("sites")]
        return FAMILY.to_json(SpacesCase(program(sites), **case))
    return FAMILY.to_json(ModuleCase(_module(case.pop("module")), **case))


def _decoded(stored: Any) -> Any:
    """Types and targets as themselves, and other values as their fields."""
    if not isinstance(stored, dict):
        return tuple(map(_decoded, stored)) if isinstance(stored, list) else stored
    if "set" in stored:
        return frozenset(stored["set"])
    fields = {name: _decoded(value) for name, value in stored.items() if name != "class"}
    return _CLASSES.get(stored["class"], dict)(**fields)


def _module(old: Json) -> Operation:
    b = ModuleBuilder.empty(old.get("addressing", "Logical"), old.get("memory_model", "GLSL450"))
    for one in old.get("constants", ()):
        b.spec_constant(**one)
    for one in old.get("globals", ()):
        decorations = [*one.get("decorations", ())]
        decorations += [f'built_in = "{one["built_in"]}"'] if "built_in" in one else []
        decorations += [f"initializer = @{one['initializer']}"] if "initializer" in one else []
        b.variable(one["name"], one["type"], one.get("binding"), decorations)
    for one in old.get("functions", ()):
        arguments, entry = one.get("arguments", ()), one.get("entry", {})
        head = one["name"], [argument["type"] for argument in arguments], one.get("result")
        bound = any("binding" in argument for argument in arguments)
        with b.function(*head, one.get("control", "None"), by_abi="by_abi" in entry, bound=bound) as values:
            named = dict(zip((argument["name"] for argument in arguments), values, strict=True))
            for statement in one.get("body", ()):
                name = statement["name"]
                if "type" in statement:
                    SNIPPETS[name](b, statement["type"])
                else:
                    b.use(named.get(name) or b.symbol(name), statement.get("how", "mention"))
        if entry and "by_abi" not in entry:
            b.entry_point(one["name"], entry["model"], entry.get("modes", ()))
    return b.module
