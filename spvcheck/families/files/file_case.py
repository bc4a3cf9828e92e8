"""A user's module with the steps that compile it."""

import re
from dataclasses import dataclass
from functools import cached_property

from spvcheck.compilers.recipe import Recipe, Step
from spvcheck.ir import brackets
from spvcheck.ir.program import Operation, module_text, walk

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


def is_kernel(op: Operation) -> bool:
    return op.name == "gpu.func" and (op.get("gpu.kernel"), op.get("kernel")) != (None, None)


def is_spirv_module(op: Operation) -> bool:
    return op.name in ("spirv.module", "spv.module")


def entry_point_abi(op: Operation) -> str | None:
    return op.get("spirv.entry_point_abi") or op.get("spv.entry_point_abi")
