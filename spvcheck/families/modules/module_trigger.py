"""What a reduced module needs in order to crash a pass, or to give a wrong result."""

from spvcheck.families import meaning_causes
from spvcheck.families.modules import llvm_causes
from spvcheck.families.modules.module_traits import type_traits
from spvcheck.ir.spirv_module import ModuleCase, written_types
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.cause import SUBJECT
from spvcheck.triage.finding import Trigger


def trigger(case: ModuleCase, failure: Failure) -> Trigger | None:
    """A diagnostic names its cause itself."""
    if failure.kind not in ("crash", "wrong-result"):
        return None
    unusual = {trait for type in written_types(case.module) for trait in type_traits(type)}
    if case.converts and failure.kind == "wrong-result":
        unusual |= llvm_causes.layouts(case.module)
    found = meaning_causes.traits(case.module, case.passes, failure)
    ops = sorted(one for one in found if one.role == SUBJECT and not meaning_causes.PLUMBING.fullmatch(one))
    first, *others = [str(one) for one in ops] or [""]
    return Trigger(first, tuple(sorted(one.name for one in unusual)), tuple(others))
