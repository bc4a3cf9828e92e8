"""What a reduced kernel needs in order to fail, in terms that other ops and other symptoms can share."""

from spvcheck.families.kernels import kernel_traits as traits
from spvcheck.families.kernels.kernel_causes import _FOLDING, _companions, _culprit, _emulation, _particulars
from spvcheck.families.types import FAMILY as TYPES
from spvcheck.families.types import faulty_types
from spvcheck.ir.builtin import INDEX, MemRefType, VectorType
from spvcheck.ir.case import Options, TypeCase
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.refinement import as_tested
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.cause import COMPANION, QUALITY
from spvcheck.triage.finding import Trigger

_UNTELLING = {"vectors", str(INDEX), traits.LACKING}
"""Many ops cannot do without these."""


def trigger(case: KernelCase, failure: Failure, toolchain: Toolchain) -> Trigger | None:
    if failure.kind == "layout":
        return None  # It is the finding about its type.
    case, failure = as_tested(case, failure)
    shaped = sorted({one for one in case.types if isinstance(one, MemRefType | VectorType)}, key=str)
    types = [TypeCase(one, case.target, Options(case.options.emulate)) for one in shaped]
    op = _culprit(case)
    companions = _companions(case, op, failure)
    root = faulty_types.leading_to(failure, types, TYPES, toolchain)
    particulars = _particulars(case, op, companions, failure)
    inputs = particulars & traits.corners(case, op, failure.evidence.get("trial"))
    if not particulars & _FOLDING:  # If it does, other ops only make the operands constant.
        inputs |= {one for one in particulars if one.role == COMPANION}
    condition = {one.name for one in particulars - inputs if one.role == QUALITY} - _UNTELLING
    return Trigger(
        traits.entry(op).stands_for or op.name,
        tuple(sorted(condition)),
        tuple(sorted(one.name for one in inputs)),
        root or str(_emulation(case, op, companions, failure) or ""),
    )
