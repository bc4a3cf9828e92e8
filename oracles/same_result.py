"""Testing as an oracle. It is asked after the validator, and after the lengths of arrays are known."""

import re
from collections.abc import Iterable
from dataclasses import replace

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.array_lengths import is_local, short_arrays
from spvcheck.oracles.execution import Execution, execute
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context, Oracle, shared
from spvcheck.oracles.validity import Validity
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.semantics.ops.memory import ALLOCATORS

_CONTROL_FLOW = re.compile(r"OpPhi|dominate|merge block|construct")


class SameResult(Oracle[KernelCase]):
    finds = ("wrong-result",)

    def check(self, context: Context[KernelCase]) -> Iterable[Judgement]:
        context.executed = tested(context).ran
        return tested(context).judgements


@shared
def tested(context: Context[KernelCase]) -> Execution:
    case, checked, short = context.case, validated(context), short_arrays(context)
    # The host makes room for what a buffer's array lacks. Whatever follows a short local one is its doing.
    spoiled = any(is_local(case, one) for one in short)
    if not checked or checked.runnable is None or (spoiled and context.sought):
        return Execution(())
    ran = execute(case, checked, context.toolchain.runtimes, overruns=bool(short))
    said = (
        one if checked.valid or isinstance(one, Skip) else _if_invalid(one, case, checked)
        for one in ran.judgements
    )
    return Execution(() if spoiled else tuple(said), ran.ran)


def _if_invalid(failure: Failure, case: KernelCase, checked: Validity) -> Judgement:
    """Buffers have a declared layout, which gives even a cast pointer a meaning. Local memory has none."""
    if any(op.name in ALLOCATORS.values() for op in case.ops):
        return Skip("inconclusive", "an invalid binary with local memory gave a wrong result")
    if any(isinstance(one, Failure) and _CONTROL_FLOW.search(one.key) for one in checked.judgements):
        return Skip("inconclusive", "a binary with invalid control flow gave a wrong result")
    return replace(failure, message=f"{failure.message} (spirv-val refuses this binary too)")
