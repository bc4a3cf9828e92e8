"""The reference lowering as a compiler. It takes types and kernels as values, and reads no text."""

from collections.abc import Sequence
from functools import lru_cache

from spvcheck.compilers.compiler import AsText, Compiler
from spvcheck.compilers.recipe import NO_DIALECT, Halt, Trace
from spvcheck.ir.builtin import Type
from spvcheck.ir.case import TypeCase
from spvcheck.ir.kernel import KernelCase
from spvcheck.reference.elements import Decisions, Refusal
from spvcheck.reference.lowering import lower_type


class Reference(Compiler):
    buffer_arguments_only = False

    def __init__(self, tools: None = None, release: None = None) -> None:
        """It has neither."""

    def compile(self, cases: Sequence[object], as_text: AsText) -> list[Trace]:
        return [_trace(case) for case in cases]


@lru_cache(maxsize=8192)
def reference_type(case: TypeCase) -> tuple[Type | None, str]:
    """The lowered type and its text, or None and the reason. The oracles compare every compiler with it."""
    try:
        lowered = lower_type(case.type, Decisions(case.target, case.options))
    except Refusal as refusal:
        return None, str(refusal)
    return lowered, str(lowered)


def _trace(case: object) -> Trace:
    if isinstance(case, TypeCase):
        lowered, text = reference_type(case)
        return _rejected(text) if lowered is None else Trace((text,))
    if not isinstance(case, KernelCase):
        return NO_DIALECT
    # NumPy is slow to load, and types do not need it.
    from spvcheck.reference.emitter import emit

    try:
        return Trace((emit(case),))
    except Refusal as refusal:
        return _rejected(str(refusal))


def _rejected(reason: str) -> Trace:
    return Trace((), Halt("rejected", 0, "the reference", reason))
