"""A draft as a person would write it."""

import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import CutModule, Optimize, Recipe, Step
from spvcheck.ir.printer import module_text, text_of
from spvcheck.ir.program import Operation
from spvcheck.semantics.ops import custom_form, is_well_typed
from spvcheck.triage.reproducing.drafts import Draft, unmarked

NO_IMPLICIT_MODULE = "--no-implicit-module"


def spellings(draft: Draft, mlir: MlirOpt, *, printed: bool) -> Iterator[Recipe]:
    """The most natural first. Custom form can lose the fault, and a flag can run its pass elsewhere.

    Unless mlir-opt's own can be `printed`, the custom forms are those of the ops' entries.
    """
    module = unmarked(draft.module)
    generic = module_text(module)

    def texts() -> Iterator[str]:
        if printed:
            yield from mlir.printed([(Optimize(draft.settings), generic)], "--mlir-print-local-scope")
        yield text_of(module, partial(_custom, release=draft.release.major))
        yield generic

    for text in filter(None, texts()):
        for steps in dict.fromkeys(_steps(draft)):
            yield Recipe(bare(text), steps)


def _custom(op: Operation, release: int) -> str | None:
    """An op that the verifier should have refused may have no custom form."""
    with suppress(LookupError, ValueError):
        return custom_form(op, release) if is_well_typed(op) else None
    return None


def _steps(draft: Draft) -> Iterator[tuple[Step, ...]]:
    flags = (*draft.flags, *draft.settings)
    if CutModule() not in draft.tail:
        yield from ((Optimize(flags), *draft.tail), (draft.step, *draft.tail))
        return
    translations = tuple(step for step in draft.tail if step != CutModule())
    if draft.passes:
        yield Optimize((*[NO_IMPLICIT_MODULE] * bool(draft.release.translate_flags), *flags)), *translations
    else:
        yield translations


def bare(text: str) -> str:
    """Without a top module that says nothing. The tools put it back where they need it."""
    first, *body, _ = text.rstrip().splitlines(keepends=True)
    inside = textwrap.dedent("".join(body))
    return inside if first == "module {\n" and body and not inside.startswith("module ") else text
