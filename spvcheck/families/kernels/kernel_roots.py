"""The cause of a kernel's failure, once it is known who is wrong and what it follows from."""

import re
from dataclasses import replace

from msgspec import structs

from spvcheck.families.kernels import kernel_causes
from spvcheck.families.types import FAMILY as TYPES
from spvcheck.families.types import faulty_types
from spvcheck.ir.builtin import MemRefType, VectorType
from spvcheck.ir.case import Options, TypeCase
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.obligations import OF_POISON
from spvcheck.oracles.proof import DEFINED, ONLY_UNDEFINED, UNDEFINED
from spvcheck.oracles.refinement import as_tested
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.cause import Cause
from spvcheck.triage.finding import Trigger

_INSTANCE = re.compile(r"^Op\w+ | under \w+")
"""The instruction and the decoration, in what makes a binary undefined."""


def cause(case: KernelCase, failure: Failure) -> Cause:
    """The blame stays that of the symptom, so as to hide no other fault."""
    own = kernel_causes.cause(case, failure)
    if failure.evidence.get("culprit") == "driver":
        wording = f"The driver of {failure.evidence['device']} gives a wrong result for {{}}"
        return replace(own, root=Cause(failure.property, f"driver {own.id}"), wording=wording)
    if failure.evidence.get(ONLY_UNDEFINED) and failure.property != DEFINED:
        # This is what the prover reports where a device happens to give the right bytes.
        undefined = cause(case, replace(failure, property=DEFINED, key=failure.evidence[UNDEFINED]))
        return replace(own, root=undefined, wording=undefined.wording)
    if failure.property == DEFINED and failure.key.endswith(OF_POISON):
        # All ops that give poison for one reason are lowered by one rule.
        return replace(own, root=Cause(DEFINED, _INSTANCE.sub("", failure.key)))
    return own


def trigger(case: KernelCase, failure: Failure, toolchain: Toolchain) -> Trigger | None:
    if failure.kind == "layout":
        return None  # It is the finding about its type already.
    shaped = sorted({one for one in case.types if isinstance(one, MemRefType | VectorType)}, key=str)
    types = [TypeCase(one, case.target, Options(case.options.emulate)) for one in shaped]
    own = kernel_causes.trigger(*as_tested(case, failure))
    return structs.replace(own, root=faulty_types.leading_to(failure, types, TYPES, toolchain) or own.root)
