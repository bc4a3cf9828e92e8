"""What a reduced, confirmed case tells of its cause, once the tools have been asked a few more questions."""

from dataclasses import replace

from spvcheck.oracles.toolchain import Toolchain
from spvcheck.triage.family import Case, Family
from spvcheck.triage.finding import Finding
from spvcheck.triage.locating import locate


def diagnosed(finding: Finding, family: Family[Case], case: Case, toolchain: Toolchain) -> Finding:
    finding = replace(finding, trigger=family.trigger(case, finding.failure, toolchain))
    recipe, suspects = family.reproducer(case, toolchain.release), family.ops_at_fault(case, finding.failure)
    site = locate(finding, recipe, suspects, toolchain)
    finding = replace(finding, where=site.where)
    return replace(finding, integration_test=family.integration_test(case, finding.failure, toolchain))
