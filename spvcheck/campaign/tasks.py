"""The work that a campaign hands out. A task's findings depend on its fields and the tools alone."""

import random
import traceback
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from spvcheck import families
from spvcheck.campaign.backlog import Unreduced, unreduced
from spvcheck.campaign.baseline_changes import seen_in
from spvcheck.campaign.events import Done, Emit, Learned, PartialResult
from spvcheck.campaign.replaying import Replayed, describe_error, replay
from spvcheck.campaign.stats import Stats
from spvcheck.ir.target import Target
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import COSTLY, Failure, Skip
from spvcheck.triage.attribution import IRREDUCIBLE, Outcome, Suspect, Triage
from spvcheck.triage.cause import Signature, Signatures
from spvcheck.triage.evidence import BatchEvidence, evidence_of
from spvcheck.triage.family import NO_AIM, Aim, Case, DrawConfig, Family
from spvcheck.triage.finding import Finding
from spvcheck.triage.steering import Steering, SteeringRule, costly_rules

FIRST_BATCH = 16
FLOOD = 6
"""With this many crashes, or one hang, a batch is flooded: it reduces before it tests more."""


@dataclass(frozen=True)
class Batch:
    number: int
    family: str
    seed: int
    ordinal: int
    """Its place among the batches of its family."""
    count: int
    signatures: tuple[Signature, ...] = ()
    target: Target | None = None
    emulate: bool | None = None
    early: bool = False
    """Whether too few batches have finished to know that crashes are rare."""
    exact: bool = True
    """Whether every case must be tested, even in a flood, and every failure reduced by the batch itself."""
    prove: bool = True
    audits: bool = True
    """Whether it may reduce a failure that matches a signature, to see if its cause is really another."""
    aim: Aim = NO_AIM
    fixed: tuple[Signature, ...] = ()
    """Faults of the baseline that are known to be fixed."""
    rules: tuple[SteeringRule, ...] = ()
    """What to steer round, beside the crashes and hangs among the signatures."""
    teaches: bool = False
    """Whether its outcomes are wanted as evidence."""

    def run(self, toolchain: Toolchain, emit: Emit) -> Done:
        drawn = Stats()
        outcomes: list[Outcome[Any]] = []
        left: tuple[Unreduced, ...] = ()
        evidence: BatchEvidence | None = None
        try:
            family = families.for_campaign(self.family, toolchain)
            left = self._test(family, toolchain, emit, drawn, outcomes)
            if self.teaches and self._learns(family):
                evidence = evidence_of(family, outcomes)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            reason = f"{describe_error(error)} ({Path(place.filename).name}:{place.lineno})"
            for outcome in outcomes:
                for suspect in outcome.suspects:
                    suspect.cause = suspect.cause or Skip("error", IRREDUCIBLE + reason)
            drawn.count_errors(self.family, self.count - len(outcomes), reason)
        drawn.count_outcomes(self.family, outcomes)
        outcomes.clear()  # They are in a reference cycle, which the garbage collector is slow to free.
        return Done(self.number, drawn, unreduced=left, evidence=evidence)

    def _test(
        self,
        family: Family[Case],
        toolchain: Toolchain,
        emit: Emit,
        drawn: Stats,
        outcomes: list[Outcome[Case]],
    ) -> tuple[Unreduced, ...]:
        chance = random.Random(self.seed)

        def learned(signature: Signature, finding: Finding | None) -> None:
            emit(Learned(self.number, signature, finding))

        def progressed() -> None:
            so_far = Stats()
            so_far.add(drawn)
            so_far.count_outcomes(self.family, outcomes)
            costly = [one for outcome in outcomes for one in outcome.suspects if one.failure.kind in COSTLY]
            # Once a crash from another family is seen here, this family avoids it too.
            for cause in dict.fromkeys(suspect.cause for suspect in costly):
                if isinstance(cause, Signature) and cause.family != self.family:
                    learned(replace(cause, family=self.family), None)
            left = tuple(unreduced(family, triage, outcomes))
            emit(PartialResult(self.number, so_far, _drafts(triage, costly), left))

        triage = Triage(family, toolchain, self.signatures, learned, progressed)
        cases, steered = self._draw(family, toolchain, drawn)
        if not cases and self.aim != NO_AIM:
            drawn.count_errors(self.family, self.count, "no program could be drawn for --ops and --passes")
        # Where crashes may be common, start with few cases: each crash restarts the tools.
        size = len(cases) if steered and not self.early else FIRST_BATCH
        while len(outcomes) < len(cases):
            batch = triage.examine(cases[len(outcomes) : len(outcomes) + size])
            drawn.count_cases(family, [outcome.case for outcome in batch])
            drawn.changes.add(seen_in(family, batch, toolchain.release, Signatures(self.fixed)))
            outcomes += batch
            flooded = _flooded(outcomes)
            if flooded and not self.exact:
                del cases[len(outcomes) :]
            progressed()
            if flooded and len(outcomes) < len(cases):
                triage.settle(outcomes)
            size = FIRST_BATCH if _flooded(batch) else 8 * size
        audit = self.audits and chance.random() < 1 / (10 + self.ordinal / 10)
        triage.settle(self._to_settle(outcomes), chance if audit else None)
        return tuple(unreduced(family, triage, outcomes))

    def _to_settle(self, outcomes: list[Outcome[Case]]) -> list[Outcome[Case]]:
        """In a timed run, failures wait in the backlog, but for those that would slow down later batches.

        Nor does one wait that the baseline has in just the same way, which is not reduced.
        """
        if self.exact:
            return outcomes
        suspects = [one for outcome in outcomes for one in outcome.suspects]
        crashes = Counter(
            one.failure.key for one in suspects if one.failure.kind == "crash" and not one.cause
        )
        flood = dict(crashes.most_common(1)) if _flooded(outcomes) else {}

        def is_urgent(failure: Failure) -> bool:
            is_flood = failure.kind == "crash" and failure.key in flood
            return is_flood or failure.kind == "hang" or failure.baseline == "same"

        return [
            replace(
                outcome, suspects=[one for one in outcome.suspects if one.cause or is_urgent(one.failure)]
            )
            for outcome in outcomes
            if outcome.suspects
        ]

    def _draw(self, family: Family[Case], toolchain: Toolchain, drawn: Stats) -> tuple[list[Case], bool]:
        """The cases, and whether they avoid all known crashes and hangs."""
        settings = self.target, self.emulate, self.prove, toolchain.setup.mlir, self.aim
        config = DrawConfig(self.seed, self.ordinal, self.count, toolchain.release, *settings)
        rules = [*costly_rules(self.signatures, self.family), *(self.rules if self._learns(family) else ())]
        parts, mended = partial(family.parts, failure=None), partial(family.mended, config=config)
        steering = Steering(rules, parts, mended, self.seed, self.count)
        cases = family.draw(config, steering)
        drawn.steering[self.family].update(steering.counts)
        return cases, steering.avoids_crashes

    def _learns(self, family: Family[Case]) -> bool:
        """A user who aims at some ops or passes wants all their forms, whatever is known of them."""
        return family.learns and self.aim == NO_AIM


@dataclass(frozen=True)
class Replay:
    """Tries known findings again. Its number is negative, as it is no batch."""

    number: int
    findings: tuple[Finding, ...]

    def run(self, toolchain: Toolchain, emit: Emit) -> Done:
        hangs = all(finding.kind == "hang" for finding in self.findings)
        try:
            with toolchain.compiler.hurrying() if hangs else nullcontext():
                return Done(self.number, replayed=tuple(replay(self.findings, toolchain, confirm=False)))
        except Exception as error:
            reason = describe_error(error)
            return Done(self.number, replayed=tuple(Replayed(one.id, None, reason) for one in self.findings))


def _flooded(outcomes: Sequence[Outcome[Case]]) -> bool:
    kinds = [
        suspect.failure.kind
        for outcome in outcomes
        for suspect in outcome.suspects
        if not suspect.failure.is_shared
    ]
    return "hang" in kinds or kinds.count("crash") >= FLOOD


def _drafts(triage: Triage[Case], costly: Sequence[Suspect[Case]]) -> tuple[Finding, ...]:
    """A finding for each crash or hang without a signature: it needs no cross-check, and reduces slowly."""
    firsts = {
        (suspect.failure.property, suspect.failure.key): suspect
        for suspect in reversed(costly)
        if suspect.cause is None
        and not suspect.failure.is_shared
        and (suspect.failure.baseline or not triage.signatures.has_group(suspect.failure))
    }
    return tuple(triage.describe(suspect.case, suspect.failure) for suspect in firsts.values())
