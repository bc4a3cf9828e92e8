"""Whether a failure follows from a type that is converted wrongly, whatever op then meets it."""

from collections.abc import Sequence
from functools import partial

from spvcheck.ir.case import TypeCase
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce.reducer import Reduction, advance
from spvcheck.triage.family import Family


def leading_to(
    failure: Failure, cases: Sequence[TypeCase], types: Family[TypeCase], toolchain: Toolchain
) -> str:
    """The id of the finding about one of these types of a reduced case, if that explains the failure."""
    if not cases or failure.kind == "wrong-type":
        return ""
    for case, result in zip(cases, types.examine(cases, toolchain), strict=True):
        for fault in result.failures:
            if _leads_to(fault, failure):
                reduction = Reduction(types, case, fault)
                while not reduction.finished:
                    advance([reduction], partial(types.attempt, toolchain=toolchain))
                return types.cause(reduction.case, reduction.failure).id
    return ""


def _leads_to(fault: Failure, failure: Failure) -> bool:
    """A type that should have been refused can break anything, and reduction keeps it only where it does."""
    if "portability" in (fault.kind, failure.kind):
        return fault.kind == failure.kind and fault.key == failure.evidence.get("feature")
    return fault.kind == "wrong-type"
