"""The cause of a wrong or undefined binary, once it is known who is wrong and what is undefined."""

import re
from dataclasses import replace

from spvcheck.families.kernels import kernel_causes
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.obligations import OF_POISON
from spvcheck.oracles.proof import DEFINED, ONLY_UNDEFINED, UNDEFINED
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.cause import Cause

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
