"""What a reduced, confirmed case tells of its cause, once the tools have been asked a few more questions."""

from dataclasses import replace

from msgspec import structs, to_builtins

from spvcheck.oracles.proof import DEFINED, UNDEFINED
from spvcheck.oracles.tensor_culprit import UNPACKED
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.triage.departure import DEPARTURE, departure_of
from spvcheck.triage.family import Case, Family
from spvcheck.triage.finding import Finding
from spvcheck.triage.locating import FaultSite, locate
from spvcheck.triage.null_ids import with_id_zero
from spvcheck.triage.reproducing import input_of, least_reproducer, without_vulkan
from spvcheck.triage.titles import of_wrong_result, title


def diagnosed(finding: Finding, family: Family[Case], case: Case, toolchain: Toolchain) -> Finding:
    failure = finding.failure
    recipe, suspects = family.reproducer(case, toolchain.release), family.ops_at_fault(case, failure)
    finding = replace(finding, trigger=family.trigger(case, failure, toolchain))
    earlier = family.earlier_pass_at_fault(case, failure, toolchain) if failure.kind == "wrong-result" else ""
    site = locate(finding, recipe, suspects, toolchain, earlier)
    finding = _with_departure(replace(finding, where=site.where), family, case, toolchain)
    finding = without_vulkan(finding, recipe, toolchain)
    finding = replace(finding, reproducer=least_reproducer(finding, case, recipe, suspects, toolchain))
    if least := finding.reproducer:
        site = site.within(least.recipe, input_of(finding, toolchain))
        if least.shows == "validator" and (line := with_id_zero(finding, least, toolchain)):
            finding = replace(finding, reproducer=structs.replace(least, at_fault=(line,)))
            site = replace(site, instruction=line)
    if departure := departure_of(finding.failure):
        finding = replace(finding, title=of_wrong_result(finding.title, departure.op, site))
    else:
        finding = replace(finding, title=title(failure, family.cause(case, failure), site))
    if finding.family == "tensors" and finding.kind == "wrong-result" and not (departure and departure.op):
        # No pattern of the program's ops accesses its buffers, and any pass may have misplaced an element.
        is_of_slots = UNPACKED in failure.evidence or "out of bounds" in failure.evidence.get(UNDEFINED, "")
        site = FaultSite(site.pass_ * is_of_slots)
    finding = replace(finding, where=site.where)
    return replace(finding, integration_test=family.integration_test(case, finding.failure, toolchain))


def _with_departure(finding: Finding, family: Family[Case], case: Case, toolchain: Toolchain) -> Finding:
    """A wrong result of the compiler's takes its title from how it comes about."""
    is_wrong = finding.kind == "wrong-result" or finding.property == DEFINED
    if not is_wrong or finding.culprit != "compiler":
        return finding
    if not (found := family.departure(case, finding.failure, toolchain)):
        return finding
    failure = finding.failure.with_evidence({DEPARTURE: to_builtins(found)})
    return replace(finding, failure=failure, title=found.title)
