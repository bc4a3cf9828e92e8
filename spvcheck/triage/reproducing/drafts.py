"""A reproducer in the making: a module, one run of passes, and the translations after it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from spvcheck.compilers.iree_stages import Pass, passes_of
from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import PRINT_GENERIC, CutModule, Optimize, Recipe, Step
from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.ir.printer import module_text, text_of
from spvcheck.ir.program import Operation, module, walk
from spvcheck.ir.reader import read_generic
from spvcheck.ir.rewriting import map_ops

EMPTY = module(())
MARK = "spvcheck.at_fault"
"""An op with this attribute is printed with a location of this name instead, which its lowering inherits."""

_MARKED = re.compile(rf"(?: \{{{MARK}\}}|, {MARK}(?=[,}}])|(?<=\{{){MARK}, )(.*)")
_UNVERIFIED = ("--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=0")


@dataclass(frozen=True, eq=False)
class Draft:
    """In the syntax of its release. Drafts with the same text and steps are equal."""

    module: Operation
    release: Release
    passes: tuple[Pass, ...] = ()
    tail: tuple[Step, ...] = ()
    settings: tuple[str, ...] = ()
    """The arguments of mlir-opt that are no passes."""

    @cached_property
    def step(self) -> Optimize:
        """A pipeline, as runs of different ones can share a start of mlir-opt."""
        if all(one.flag for one in self.passes):
            return Optimize((*self.flags, *self.settings))
        parts = []
        for anchors, group in groupby(self.passes, lambda one: one.anchors):
            inner = ",".join(map(_in_pipeline, group))
            parts.append("".join(f"{anchor}(" for anchor in anchors) + inner + ")" * len(anchors))
        return Optimize((self.release.pipeline(*parts), *self.settings))

    @property
    def flags(self) -> tuple[str, ...]:
        return tuple(one.flag or self.release.flag(_in_pipeline(one)) for one in self.passes)

    @cached_property
    def recipe(self) -> Recipe:
        if not self.passes and self.tail[:1] == (CutModule(),) and not self.release.iree:
            return Recipe(
                "".join(text_of(op, lambda op: None) for op in self.module.entry.ops), self.tail[1:]
            )
        source = _MARKED.sub(rf'\1 loc("{MARK}")', module_text(self.module))
        return Recipe(source, (self.step, *self.tail))

    @property
    def marked(self) -> list[Operation]:
        return [op for op in walk(self.module) if op.get(MARK) is not None]

    def holding(self, module: Operation) -> "Draft":
        return replace(self, module=module)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Draft) and self.recipe == other.recipe

    def __hash__(self) -> int:
        return hash(self.recipe)


def _in_pipeline(one: Pass) -> str:
    return one.name + (f"{{{one.options}}}" if one.flag and one.options else one.options)


def passes_in(steps: Iterable[Step]) -> tuple[Pass, ...]:
    return tuple(one for step in steps if isinstance(step, Optimize) for one in passes_of(step))


def settings_in(steps: Sequence[Step]) -> tuple[str, ...]:
    given = (word for step in steps if isinstance(step, Optimize) for word in step.arguments)
    return tuple(dict.fromkeys(word for word in given if not any(passes_of(Optimize((word,))))))


def marking(module: Operation, ops: Iterable[Operation]) -> Operation:
    chosen = {id(op) for op in ops}

    def marked(op: Operation) -> Operation:
        inner = op.with_blocks(lambda block: replace(block, ops=tuple(map(marked, block.ops))))
        return inner.set(MARK, "") if id(op) in chosen else inner

    return marked(module)


def unmarked(module: Operation) -> Operation:
    return map_ops(module, lambda op: op.set(MARK, None))


def parsed(text: str, settings: Sequence[str], mlir: MlirOpt, *, verified: bool = True) -> Operation | None:
    """As the subject reads it."""
    step = Optimize((*settings, *(() if verified else _UNVERIFIED)))
    (generic,) = mlir.printed([(step, text)], *PRINT_GENERIC.arguments)
    try:
        return read_generic(generic).set("sym_name", None) if generic else None
    except (InputError, ValueError, RecursionError):
        return None
