"""Putting the faults of users' input down to findings, new or known."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Result
from spvcheck.triage.attribution import Outcome, Suspect, Triage
from spvcheck.triage.cause import Signatures
from spvcheck.triage.finding import Finding, find_same, signatures_of
from spvcheck.userfiles.faults import Fault


def explain(
    faults: Iterable[Fault], toolchain: Toolchain, known: Sequence[Finding]
) -> tuple[dict[Fault, Outcome[Any]], dict[str, Finding]]:
    """What each fault was put down to; and for each id the finding, or the known one that it is."""
    outcomes = {
        fault: Outcome(fault.case, Result((fault.failure,)), [Suspect(fault.case, fault.failure)])
        for fault in faults
    }
    signatures = Signatures(signatures_of(known))
    known_by_id = {finding.id: replace(finding, known=True, first_seen=0) for finding in known}
    reported: dict[str, Finding] = {}
    for family in dict.fromkeys(fault.family for fault in outcomes):
        triage = Triage(family, toolchain)
        own = [outcome for fault, outcome in outcomes.items() if fault.family is family]
        # Types are so cheap to reduce that no type's findings need depend on another's.
        (triage.settle_each if family.name == "types" else triage.settle)(own)
        # Known findings are matched with reduced cases only, so that none can hide another fault.
        for id, finding in triage.findings.items():
            traits = family.traits(family.from_json(finding.case), finding.failure)
            signature = signatures.match(finding.failure, traits)
            reported.setdefault(
                id,
                find_same(finding.ids, known_by_id) or (known_by_id[signature.id] if signature else finding),
            )
    return outcomes, reported
