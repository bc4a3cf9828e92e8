"""A user's module with the steps that compile it."""

import re
from dataclasses import dataclass
from functools import cached_property

from spvcheck.ir.generic import Operation, module_text, walk
from spvcheck.subjects.recipe import Recipe, Step

TARGET = re.compile(r"sp(?:ir)?v\.target_env")


@dataclass(frozen=True, eq=False)
class FileCase:
    """In the syntax of the release that read it. Cases with the same text and steps are equal."""

    module: Operation
    steps: tuple[Step, ...]

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(module_text(self.module), self.steps)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileCase) and self.recipe == other.recipe

    def __hash__(self) -> int:
        return hash(self.recipe)


def target_text(module: Operation) -> str | None:
    """The first target environment in the module, in today's spelling."""
    found = (text for op in walk(module) for name, text in op.attributes if TARGET.fullmatch(name))
    return next((text.replace("#spv.", "#spirv.") for text in found), None)
