"""Putting the faults of users' input down to findings, new or known."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

from spvcheck.errors import InputError
from spvcheck.families.files import FAMILY as FILES
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import BASELINE, Result
from spvcheck.reduce.reducer import Reduction, same_fault
from spvcheck.triage.attribution import CUT_SHORT, Outcome, Suspect, Triage
from spvcheck.triage.baseline import Compared
from spvcheck.triage.cause import Signature
from spvcheck.triage.family import Family
from spvcheck.triage.finding import Finding, newest_first
from spvcheck.triage.joining import by_cause, find_cause, joined, leading_first
from spvcheck.userfiles.faults import Fault, size
from spvcheck.userfiles.restating import restated


def explain(
    faults: Iterable[Fault],
    toolchain: Toolchain,
    known: Sequence[Finding],
    *,
    seconds: float | None = None,
    progressed: Callable[[int, int, int], None] = lambda done, total, ops: None,
) -> tuple[dict[Fault, Outcome[Any]], dict[str, Finding]]:
    """What each fault was put down to; and for each id the finding, under the id of the known one that it is.

    After `seconds`, failures are reported as far as they were reduced. `progressed` hears how many failures
    are done, how many there are, and how many ops are left in the case that is being reduced.
    """
    start, outcomes = time.monotonic(), {fault: _outcome(fault) for fault in faults}

    def has_time(running: Sequence[Reduction[Any]]) -> bool:
        done = sum(all(one.cause for one in outcome.suspects) for outcome in outcomes.values())
        progressed(done, len(outcomes), max(size(reduction.case) for reduction in running))
        return seconds is None or time.monotonic() - start < seconds

    explainer = _Explainer(toolchain, known, has_time)
    explainer.settle(outcomes)
    explainer.restate([outcome for fault, outcome in outcomes.items() if fault.family is FILES])
    progressed(len(outcomes), len(outcomes), 0)
    ids = dict.fromkeys(id for outcome in outcomes.values() for id in outcome.finding_ids)
    findings = {id: explainer.findings[id] for id in ids}
    for group in by_cause(sorted((one for one in findings.values() if not one.known), key=leading_first)):
        findings |= dict.fromkeys((one.id for one in group), reduce(joined, group))
    return outcomes, findings


class _Explainer:
    """While there is time, known findings are matched with reduced cases only."""

    def __init__(
        self,
        toolchain: Toolchain,
        known: Sequence[Finding],
        has_time: Callable[[Sequence[Reduction[Any]]], bool],
    ) -> None:
        self._toolchain = toolchain
        self._known = {finding.id: replace(finding, known=True, first_seen=0) for finding in known}
        self._signatures = sorted(
            (one for finding in known for one in _signatures(finding)), key=lambda one: -len(one.blame)
        )
        self._has_time = has_time
        self.findings: dict[str, Finding] = {}

    def settle(self, outcomes: dict[Fault, Outcome[Any]]) -> None:
        for family in dict.fromkeys(fault.family for fault in outcomes):
            self._settle(family, [outcome for fault, outcome in outcomes.items() if fault.family is family])

    def restate(self, outcomes: Sequence[Outcome[Any]]) -> None:
        """Where a reduced file is also a kernel or a module, its finding is the one that campaigns make."""
        faults = {
            id: restated(FILES.from_json(one.case), one.failure, self._toolchain)
            for id, one in self.findings.items()
            if one.family == FILES.name
            and (one.failure.is_shared or not one.known)
            and not one.title.endswith(CUT_SHORT)
        }
        others = {fault: _outcome(fault) for fault in faults.values() if fault}
        self.settle(others)
        for suspect in (suspect for outcome in outcomes for suspect in outcome.suspects):
            fault = faults.get(suspect.cause.id) if isinstance(suspect.cause, Signature) else None
            if fault and isinstance(cause := others[fault].suspects[0].cause, Signature) and not cause.skip:
                suspect.cause = cause

    def _settle(self, family: Family[Any], outcomes: Sequence[Outcome[Any]]) -> None:
        def keep_going(running: Sequence[Reduction[Any]]) -> bool:
            if self._has_time(running):
                return True
            # As in a campaign, one of these now explains a case that has its traits, and passes without them.
            for signature in self._signatures:
                triage.signatures.add(signature)
            return False

        if self._toolchain.setup.baseline:
            family = Compared(family, thorough=True)
            _ask_baseline(family, outcomes, self._toolchain)
        triage = Triage(family, self._toolchain, keep_going=keep_going)
        # Types are so cheap to reduce that no type's findings need depend on another's.
        (triage.settle_each if family.name == "types" else triage.settle)(outcomes)
        for id in (id for outcome in outcomes for id in outcome.finding_ids):
            own, earlier = triage.findings.get(id), self.findings.get(id)
            if (
                not earlier
                or earlier.family == FILES.name
                or (own and newest_first(own) < newest_first(earlier))
            ):
                self.findings[id] = self._filed(own, family) if own else self._known[id]

    def _filed(self, finding: Finding, family: Family[Any]) -> Finding:
        """A known cause may have been met on another op, so the title and the case stay the user's."""
        same = find_cause(finding, self._known)
        if not same and not finding.title.endswith(CUT_SHORT):
            traits = family.traits(family.from_json(finding.case), finding.failure)
            same = next(
                (self._known[one.id] for one in self._signatures if _covers(one, finding, traits)), None
            )
        if not same:
            return finding
        return replace(
            finding.filed_as(same.id, same).with_releases_of(same), aliases=same.aliases, known=True
        )


def _ask_baseline(family: Family[Any], outcomes: Sequence[Outcome[Any]], toolchain: Toolchain) -> None:
    cases = list(dict.fromkeys(outcome.case for outcome in outcomes))
    results = dict(zip(cases, family.examine(cases, toolchain), strict=True))
    for suspect in (suspect for outcome in outcomes for suspect in outcome.suspects):
        if again := next(same_fault(suspect.failure, results[suspect.case]), None):
            suspect.failure = suspect.failure.with_evidence({BASELINE: again.baseline})


def _covers(signature: Signature, finding: Finding, traits: frozenset[str]) -> bool:
    """The reduced case must have the signature's traits, and its own blame must point at one of them."""
    if (signature.property, signature.key) != (finding.property, finding.key) or signature.blame - traits:
        return False
    if signature.blame:
        return not finding.blame or not signature.blame.isdisjoint(finding.blame)
    # Another family may blame nothing where this one does.
    return not finding.blame or signature.family not in (finding.family, FILES.name)


def _signatures(finding: Finding) -> Iterator[Signature]:
    """A stored finding about a file may blame nothing. Its reduced case says what to blame."""
    own, *others = finding.signatures
    if finding.family == FILES.name and not own.blame:
        with suppress(InputError, LookupError, TypeError, ValueError):
            own = replace(own, blame=FILES.blame(FILES.from_json(finding.case), finding.failure))
    yield from (own, *others)


def _outcome(fault: Fault) -> Outcome[Any]:
    return Outcome(fault.case, Result((fault.failure,)), [Suspect(fault.case, fault.failure)])
