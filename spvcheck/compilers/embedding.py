"""Putting a pipeline into its input, in the form of MLIR's crash reproducers, so that one run takes many."""

import re
from functools import lru_cache

from spvcheck.compilers.batching import USAGE_ERROR
from spvcheck.compilers.recipe import Optimize

STEP = Optimize(("--run-reproducer",))
UNVERIFIED = "--verify-each=false"

_PIPELINE = re.compile(r"--pass-pipeline=(builtin\.module\([\w .,=(){}-]*\))")


@lru_cache(maxsize=1024)
def footer(step: Optimize) -> str | None:
    """The text after a module that replaces the step's arguments, or None if there is no such text."""
    if not step.arguments:
        return "\n"
    pipeline = _PIPELINE.fullmatch(step.arguments[0])
    if not pipeline or step.arguments[1:] not in ((), (UNVERIFIED,)):
        return None
    verify = "false" if step.arguments[1:] else "true"
    settings = f'pipeline: "{pipeline[1]}", verify_each: {verify}'
    return f"\n{{-# external_resources: {{mlir_reproducer: {{{settings}}}}} #-}}\n"


def embed(step: Optimize, text: str) -> str | None:
    """An input for `STEP`. None if the text has resources of its own, or does not end in a brace."""
    after = footer(step)
    return text + after if after and "{-#" not in text and text.rstrip().endswith("}") else None


def is_to_blame(diagnostic: str) -> bool:
    """Whether a failure may be due to the embedding, or would be reported more clearly without it."""
    return "mlir_reproducer" in diagnostic or bool(USAGE_ERROR.search(diagnostic))
