"""The one path from cases to findings: examine, attribute, else reduce, confirm and identify.

A cause explains a failure only if the case passes once that cause is avoided. What still fails then is a
further suspect of the same case.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic

from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import COSTLY, Failure, Result, Skip, Verdict
from spvcheck.reduce.reducer import Reduction, advance
from spvcheck.tools import fork_server
from spvcheck.triage.cause import Cause, Signature, Signatures, at_failed_check
from spvcheck.triage.diagnosis import diagnosed
from spvcheck.triage.family import Case, Family
from spvcheck.triage.finding import Finding, newest_first
from spvcheck.triage.locating import FaultSite
from spvcheck.triage.titles import title

NOT_REPEATED = Skip("inconclusive", "the failure did not repeat when its case ran alone")
NOT_REDUCED = Skip("inconclusive", "stopped before the failure was reduced")
IRREDUCIBLE = "a failure could not be reduced: "
"""Begins the reason of an `error` that may hide a finding."""
CUT_SHORT = " (not fully reduced)"
"""Ends the title of a finding whose reduction ran out of time."""
DRAFT = " (not reduced)"
"""Ends the title of a crash or a hang that a campaign had no time to reduce."""


@dataclass(eq=False)
class Suspect(Generic[Case]):
    """One failure of one case, and what it has been put down to."""

    case: Case
    failure: Failure
    cause: Signature | Skip | None = None
    traits: frozenset[str] | None = None
    avoided: Signature | None = None
    """The cause without which the case has been tried."""


@dataclass(frozen=True)
class Outcome(Generic[Case]):
    case: Case
    result: Result
    suspects: list[Suspect[Case]] = field(default_factory=list)

    @property
    def finding_ids(self) -> list[str]:
        causes = (suspect.cause for suspect in self.suspects)
        return list(dict.fromkeys(one.id for one in causes if isinstance(one, Signature) and not one.skip))

    @property
    def skips(self) -> list[Skip]:
        if not self.suspects:
            return self.result.skips
        said = [*(suspect.cause or NOT_REDUCED for suspect in self.suspects), *self.result.judgements]
        skips = (one.skip if isinstance(one, Signature) else one for one in said)
        return [one for one in skips if isinstance(one, Skip)]

    @property
    def verdict(self) -> Verdict:
        """`fail` only where a failure ended in a finding."""
        if not self.suspects:
            return self.result.verdict
        return "fail" if self.finding_ids else Result(tuple(self.skips)).verdict


class Triage(Generic[Case]):
    """`learned` hears of each cause as soon as it is reduced: with its finding, or None if unconfirmed.

    `progressed` is called whenever more failures have been given a cause. `keep_going` is asked before each
    round, with the reductions under way. Once it says no, failures are reported as far as they were reduced.
    """

    def __init__(
        self,
        family: Family[Case],
        toolchain: Toolchain,
        signatures: Iterable[Signature] = (),
        learned: Callable[[Signature, Finding | None], None] = lambda signature, finding: None,
        progressed: Callable[[], None] = lambda: None,
        keep_going: Callable[[Sequence[Reduction[Case]]], bool] = lambda running: True,
    ) -> None:
        self.findings: dict[str, Finding] = {}
        self.signatures = Signatures(signatures)
        self._family = family
        self._toolchain = toolchain
        self._attempt = partial(family.attempt, toolchain=toolchain)
        self._learned = learned
        self._progressed = progressed
        self._keep_going = keep_going
        self._drafts: set[Signature] = set()
        """Of cases that were not reduced to the end. Their blame is a guess, and not worth avoiding."""

    def judge(self, cases: Sequence[Case]) -> list[Outcome[Case]]:
        outcomes = self.examine(cases)
        self.settle(outcomes)
        return outcomes

    def examine(self, cases: Sequence[Case]) -> list[Outcome[Case]]:
        """Ask the oracles, and attribute the failures that known signatures explain."""
        results = self._family.examine(cases, self._toolchain) if cases else []
        outcomes = [
            Outcome(case, result, [Suspect(case, failure) for failure in result.failures])
            for case, result in zip(cases, results, strict=True)
        ]
        for outcome in outcomes:
            for suspect in outcome.suspects:
                self._attribute(suspect)
        self._avoid_causes(outcomes)
        return outcomes

    def settle(
        self, outcomes: Sequence[Outcome[Case]], audit: random.Random | None = None, *, at_once: int = 1
    ) -> None:
        """Give every failure a cause. With `audit`, also reduce one that has one, lest it hide another."""
        audited = _audited(_suspects(outcomes), audit) if audit else None
        while (unexplained := [one for one in _suspects(outcomes) if one.cause is None]) or audited:
            # A hang in a shared batch would hold up the others.
            self._reduce([one for one in unexplained if one.failure.kind != "hang"], audited, at_once)
            self._reduce([one for one in unexplained if one.failure.kind == "hang"], None)
            self._avoid_causes(outcomes)
            audited = None

    def settle_each(self, outcomes: Iterable[Outcome[Case]]) -> None:
        """Reduce every failure, so that no case's findings depend on the other cases."""
        suspects = _suspects(outcomes)
        reductions = [Reduction(self._family, suspect.case, suspect.failure) for suspect in suspects]
        while running := [reduction for reduction in reductions if not reduction.finished]:
            self._advance(running)
        causes: dict[tuple[Case, Failure], Signature | Skip] = {}
        for suspect, reduction in zip(suspects, reductions, strict=True):
            if (end := (reduction.case, reduction.failure)) not in causes:
                causes[end] = self._conclude(reduction)
            suspect.cause = causes[end]

    def describe(self, case: Case, failure: Failure) -> Finding:
        """The finding that a case makes as it stands."""
        return self._finding(case, failure, self._family.cause(case, failure))

    def _finding(self, case: Case, failure: Failure, cause: Cause) -> Finding:
        release, cause = self._toolchain.release, at_failed_check(cause, failure)
        return Finding(
            known=failure.is_shared,
            id=cause.id,
            family=self._family.name,
            blame=tuple(sorted(map(str, cause.blame))),
            title=title(failure, cause, FaultSite()),
            case=self._family.to_json(case),
            failure=failure,
            recipe=self._family.reproducer(case, release),
            release=release.major if release else None,
            tools=self._toolchain.versions(failure.evidence.get("device")),
        )

    def traits(self, suspect: Suspect[Case]) -> frozenset[str]:
        if suspect.traits is None:
            suspect.traits = self._family.traits(suspect.case, suspect.failure)
        return suspect.traits

    def _attribute(self, suspect: Suspect[Case]) -> None:
        if self.signatures.has_group(suspect.failure):
            suspect.cause = self.signatures.match(suspect.failure, self.traits(suspect))

    def _avoid_causes(self, outcomes: Sequence[Outcome[Case]]) -> None:
        """Try each case without the cause that it was put down to, and add what fails all the same."""
        while tries := [(outcome, *pair) for outcome in outcomes for pair in self._untried(outcome)]:
            remaining = self._family.remaining([(case, sought) for _, case, sought in tries], self._toolchain)
            for (outcome, case, _), failures in zip(tries, remaining, strict=True):
                for failure in failures:
                    if all((one.case, one.failure) != (case, failure) for one in outcome.suspects):
                        outcome.suspects.append(Suspect(case, failure))
                        self._attribute(outcome.suspects[-1])

    def _untried(self, outcome: Outcome[Case]) -> Iterator[tuple[Case, Failure]]:
        for suspect in outcome.suspects:
            cause = suspect.cause
            if isinstance(cause, Signature) and cause != suspect.avoided and cause not in self._drafts:
                suspect.avoided = cause
                for case in self._family.avoiding(suspect.case, suspect.failure, cause.blame):
                    yield case, suspect.failure

    def _reduce(
        self, unexplained: list[Suspect[Case]], audited: Suspect[Case] | None, at_once: int = 1
    ) -> None:
        """Reduce `at_once` failures of each property and key at a time: they may explain the rest."""
        queues: dict[tuple[str, str], list[Suspect[Case]]] = {}
        for suspect in sorted(unexplained, key=lambda one: -len(self.traits(one))):
            queues.setdefault((suspect.failure.property, suspect.failure.key), []).append(suspect)
        running: dict[Suspect[Case], Reduction[Case]] = {}

        def start_next(queue: list[Suspect[Case]], *, recheck: bool = False) -> None:
            for suspect in queue:
                self._attribute(suspect)
            while queue:
                suspect = queue.pop()
                if recheck and suspect.cause is None and not self._alone(suspect.case, suspect.failure):
                    suspect.cause = NOT_REPEATED
                if suspect.cause is None:
                    running[suspect] = Reduction(self._family, suspect.case, suspect.failure, self._unknown)
                    return

        for queue in [*queues.values()] * at_once:
            start_next(queue)
        if audited:
            running[audited] = Reduction(self._family, audited.case, audited.failure)
        while running:
            self._advance(list(running.values()))
            for suspect in [suspect for suspect, reduction in running.items() if reduction.finished]:
                suspect.cause = self._conclude(running.pop(suspect))
                if suspect is not audited:
                    queue = queues[suspect.failure.property, suspect.failure.key]
                    start_next(queue, recheck=suspect.cause is NOT_REPEATED)
                self._progressed()
                # One that the new cause explains could take no further step, and would try them all.
                for other, reduction in list(running.items()):
                    is_over = other is audited or reduction.finished
                    if not (is_over or self._unknown(reduction.case, reduction.failure)):
                        del running[other]
                        (queue := queues[other.failure.property, other.failure.key]).append(other)
                        start_next(queue)

    def _advance(self, running: Sequence[Reduction[Case]]) -> None:
        if self._keep_going(running):
            advance(running, self._attempt)
        else:
            for reduction in running:
                reduction.stop()

    def _unknown(self, case: Case, failure: Failure) -> bool:
        """Keeps an unexplained failure from slipping into a known one, which would hide it."""
        if not self.signatures.has_group(failure):
            return True
        return self.signatures.match(failure, self._family.traits(case, failure)) is None

    def _alone(self, case: Case, failure: Failure) -> Failure | None:
        with fork_server.other_addresses():
            return self._family.alone(case, failure, self._toolchain)

    def _conclude(self, reduction: Reduction[Case]) -> Signature | Skip:
        case, failure = reduction.case, reduction.failure
        if reduction.was_stopped and (
            known := self.signatures.match(failure, self._family.traits(case, failure))
        ):
            return known
        if not self._alone(case, failure):
            return NOT_REPEATED
        judgement = self._family.confirm(case, failure, self._toolchain)
        confirmed, skip = (judgement, None) if isinstance(judgement, Failure) else (failure, judgement)
        cause = self._family.cause(case, confirmed)
        finding = None if skip else self._finding(case, confirmed, cause)
        # The signature has to match what `examine` says, whatever `confirm` makes of it.
        alike = all(
            getattr(confirmed, name) == getattr(failure, name) for name in ("kind", "property", "key")
        )
        seen = cause if alike else self._family.cause(case, failure)
        blame = frozenset(map(str, seen.blame))
        id = (finding or cause).id
        signature = Signature(
            id, self._family.name, failure.kind, seen.property, seen.key, blame, skip, failure.baseline
        )
        if signature in self.signatures:
            return signature
        if finding:
            stopped = replace(finding, title=finding.title + CUT_SHORT)
            finding = stopped if reduction.was_stopped else self._diagnosed(finding, case)
            self.findings[id] = min(self.findings.get(id, finding), finding, key=newest_first)
        if not reduction.is_minimal:
            self._drafts.add(signature)
        if not reduction.was_stopped:
            self.signatures.add(signature)
        self._learned(signature, finding)
        return signature

    def _diagnosed(self, finding: Finding, case: Case) -> Finding:
        """Batches that do not know of each other often reduce a cause to the same case."""
        made: dict[object, Finding] = self._toolchain.diagnosed
        if (key := (finding.id, case, finding.failure)) not in made:
            made[key] = diagnosed(finding, self._family, case, self._toolchain)
        return made[key]


def _suspects(outcomes: Iterable[Outcome[Case]]) -> list[Suspect[Case]]:
    return [suspect for outcome in outcomes for suspect in outcome.suspects]


def _audited(suspects: Sequence[Suspect[Case]], chance: random.Random) -> Suspect[Case] | None:
    """An attributed failure. Each signature has the same chance, so that floods do not take every audit."""
    by_signature: dict[str, list[Suspect[Case]]] = {}
    for suspect in suspects:
        if isinstance(suspect.cause, Signature) and suspect.failure.kind not in COSTLY:
            by_signature.setdefault(suspect.cause.id, []).append(suspect)
    return chance.choice(by_signature[chance.choice(sorted(by_signature))]) if by_signature else None
