"""A user's module with the steps that compile it, and what can be read off it in any release's syntax."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from spvcheck.compilers.recipe import Recipe, Step
from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.ir import brackets
from spvcheck.ir.parser import parse_target
from spvcheck.ir.printer import module_text
from spvcheck.ir.program import Operation, Value, walk
from spvcheck.ir.reader import read_type
from spvcheck.ir.rewriting import map_ops, map_types
from spvcheck.ir.target import Target

TARGET = re.compile(r"sp(?:ir)?v\.target_env")


@dataclass(frozen=True, eq=False)
class FileCase:
    """In the syntax of the release that read it. Cases with the same text and steps are equal."""

    module: Operation
    steps: tuple[Step, ...]
    text: str | None = None
    """As the user wrote it. Without it, the module is compiled in generic form."""

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self.text or module_text(self.module), self.steps)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileCase) and self.recipe == other.recipe

    def __hash__(self) -> int:
        return hash(self.recipe)


def own_target(op: Operation) -> str | None:
    """The op's target environment, as an attribute or among a `gpu.module`'s targets."""
    listed = brackets.items((op.get("targets") or "[]")[1:-1])
    found = [*(text for name, text in op.attributes if TARGET.fullmatch(name)), *listed]
    return next((text for text in found if TARGET.match(text, 1)), None)


def target_text(module: Operation) -> str | None:
    """The first target environment in the module, in today's spelling."""
    return next((text.replace("#spv.", "#spirv.") for text in map(own_target, walk(module)) if text), None)


def read_target(text: str | None) -> Target | None:
    """None if there is none, or if only the subject can read it."""
    try:
        return parse_target(text or "")
    except InputError:
        return None


def without_target(op: Operation) -> Operation:
    kept = tuple((name, text) for name, text in op.attributes if not TARGET.fullmatch(name))
    return replace(op, attributes=kept).set("targets", None)


def with_target(module: Operation, target: Target, release: Release) -> Operation:
    """The module with this target in the place of all its own."""
    text = release.spell(str(target))
    if not release.can_spell(str(target)):
        raise InputError(f"--target: MLIR {release.major} does not know all of {target.vce}")

    def change(op: Operation) -> Operation:
        op = op.set("targets", f"[{text}]") if op.get("targets") and own_target(op) else op
        return op.set(name, text) if op.get(name) else op

    name = f"{release.prefix}.target_env"
    return map_ops(with_buffers_of(module, target), change).set(name, text)


def with_buffers_of(module: Operation, target: Target) -> Operation:
    """OpenCL has no storage buffers, so under such a target memrefs in them move to CrossWorkgroup."""
    old, new = (f"storage_class<{name}>" for name in ("StorageBuffer", "CrossWorkgroup"))
    if not target.is_kernel or old not in module_text(module):
        return module
    return map_types(module, lambda type_: read_type(str(type_).replace(old, new)))


def is_kernel(op: Operation) -> bool:
    return op.is_function and op.dialect == "gpu" and (op.get("gpu.kernel"), op.get("kernel")) != (None, None)


def entry_point_abi(op: Operation) -> str | None:
    return op.get("spirv.entry_point_abi") or op.get("spv.entry_point_abi")


def integer_constants(root: Operation) -> dict[Value, int]:
    texts = {op.result: op.get("value") or "" for op in walk(root) if op.results and not op.operands}
    return {
        value: int(found[0]) for value, text in texts.items() if (found := re.match(r"-?\d+(?= : i)", text))
    }
