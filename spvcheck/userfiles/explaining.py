"""Putting the faults of users' input down to findings, new or known."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from spvcheck.ir.program import walk
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Result
from spvcheck.reduce.reducer import Reduction
from spvcheck.triage.attribution import Outcome, Suspect, Triage
from spvcheck.triage.cause import Signatures
from spvcheck.triage.finding import Finding, find_same, signatures_of
from spvcheck.userfiles.faults import Fault


def explain(
    faults: Iterable[Fault],
    toolchain: Toolchain,
    known: Sequence[Finding],
    *,
    seconds: float | None = None,
    progressed: Callable[[int, int, int], None] = lambda done, total, ops: None,
) -> tuple[dict[Fault, Outcome[Any]], dict[str, Finding]]:
    """What each fault was put down to; and for each id the finding, or the known one that it is.

    After `seconds`, failures are reported as far as they were reduced. `progressed` hears how many failures
    are done, how many there are, and how many ops are left in the case that is being reduced.
    """
    start = time.monotonic()
    outcomes = {
        fault: Outcome(fault.case, Result((fault.failure,)), [Suspect(fault.case, fault.failure)])
        for fault in faults
    }

    def keep_going(running: Sequence[Reduction[Any]]) -> bool:
        done = sum(outcome.suspects[0].cause is not None for outcome in outcomes.values())
        progressed(done, len(outcomes), max(_ops(reduction.case) for reduction in running))
        return seconds is None or time.monotonic() - start < seconds

    signatures = Signatures(signatures_of(known))
    known_by_id = {finding.id: replace(finding, known=True, first_seen=0) for finding in known}
    reported: dict[str, Finding] = {}
    for family in dict.fromkeys(fault.family for fault in outcomes):
        triage = Triage(family, toolchain, keep_going=keep_going)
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
    progressed(len(outcomes), len(outcomes), 0)
    return outcomes, reported


def _ops(case: Any) -> int:
    """A type has none."""
    return sum(1 for _ in walk(case.module)) if hasattr(case, "module") else 0
