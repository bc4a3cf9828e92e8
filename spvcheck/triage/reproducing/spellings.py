"""A draft as a person would write it."""

import textwrap
from collections.abc import Iterator

from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import CutModule, Optimize, Recipe, Step
from spvcheck.ir.printer import module_text
from spvcheck.triage.reproducing.drafts import Draft, unmarked

NO_IMPLICIT_MODULE = "--no-implicit-module"


def spellings(draft: Draft, original: str, mlir: MlirOpt, *, custom: bool) -> Iterator[Recipe]:
    """The most natural first. Custom form can lose the fault, and a flag can run its pass elsewhere."""
    generic = module_text(unmarked(draft.module))
    (printed,) = mlir.printed([(Optimize(draft.settings), generic)], "--mlir-print-local-scope") if custom else [""]
    for text in filter(None, (printed, original, generic)):
        for steps in dict.fromkeys(_steps(draft)):
            yield Recipe(_bare(text), steps)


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


def _bare(text: str) -> str:
    """Without a top module that says nothing. The tools put it back where they need it."""
    first, *body, _ = text.rstrip().splitlines(keepends=True)
    inside = textwrap.dedent("".join(body))
    return inside if first == "module {\n" and body and not inside.startswith("module ") else text
