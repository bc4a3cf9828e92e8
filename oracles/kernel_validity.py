"""A kernel's binary must be valid. The validator's answer gives later oracles the binary that they run."""

from collections.abc import Iterable

from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import types_of
from spvcheck.oracles import validity
from spvcheck.oracles.oracle import Context, Oracle, shared
from spvcheck.oracles.verdict import OF_BINARIES, Failure, Judgement, Skip
from spvcheck.semantics import push_constants
from spvcheck.semantics.images import IMAGE
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.memory import BUFFER, PHYSICAL, PUSH_CONSTANT, UNIFORM


@shared
def _is_unsupported(context: Context[KernelCase]) -> bool:
    case, release = context.case, context.toolchain.release
    images = [IMAGE] if release and release.image_loads else []
    bound = (
        (BUFFER, UNIFORM) if case.target.is_kernel else (BUFFER, UNIFORM, PUSH_CONSTANT, PHYSICAL, *images)
    )
    unbound = any(isinstance(one, MemRefType) and one.space not in bound for one in types_of(case.arguments))
    return context.toolchain.compiler.buffer_arguments_only and (unbound or bool(push_constants.misuse(case)))


@shared
def validated(context: Context[KernelCase]) -> validity.Validity | None:
    """None if there is no binary to judge."""
    trace = context.trace
    if trace.halt or trace.binary is None or _is_unsupported(context):
        return None
    case = context.case
    branches = (
        any(entry_of(op).unstructured for op in case.operations) or "--convert-scf-to-cf" in case.before
    )
    return validity.examine(trace.binary, case.target, context.toolchain, branches=branches)


class SupportedArguments(Oracle[KernelCase]):
    finds = ("invalid-ir",)

    def check(self, context: Context[KernelCase]) -> Iterable[Judgement]:
        died = any(isinstance(one, Failure) and one.kind in ("crash", "hang") for one in context.judgements)
        if not died and _is_unsupported(context):
            context.judgements.clear()
            yield Skip("inconclusive", "only buffers can be arguments: judged for crashes")


class ValidKernel(Oracle[KernelCase]):
    finds = OF_BINARIES

    def check(self, context: Context[KernelCase]) -> Iterable[Judgement]:
        checked = validated(context)
        return checked.judgements if checked else ()
