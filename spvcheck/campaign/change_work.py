"""The task that reduces the examples of changes, and names the faults that were fixed."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from spvcheck import families
from spvcheck.campaign.baseline_changes import BaselineChange, Changes
from spvcheck.campaign.events import Done, Emit
from spvcheck.campaign.stats import Stats
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.reduce.reducer import Reduction, advance
from spvcheck.triage.attribution import Triage
from spvcheck.triage.cause import Signature
from spvcheck.triage.family import CHANGES, Case, Family
from spvcheck.triage.finding import Finding

WIDEST = 12


@dataclass(frozen=True)
class ReduceChanges:
    """Its changes are of one kind and one family. Its number is negative, as it is no batch."""

    number: int
    changes: tuple[BaselineChange, ...]
    fixed: tuple[Signature, ...]

    @classmethod
    def next_of(cls, number: int, changes: Changes) -> "ReduceChanges":
        """Newly rejected input goes first, as it may be a fault too."""
        first = min(changes.waiting, key=lambda one: one.how != "newly_rejected")
        alike = [one for one in changes.waiting if (one.how, one.family) == (first.how, first.family)]
        return cls(number, tuple(alike[:WIDEST]), tuple(changes.fixed))

    def run(self, toolchain: Toolchain, emit: Emit) -> Done:
        first, stats = self.changes[0], Stats()
        # If this fails, the examples stay as they were drawn.
        with suppress(Exception):
            family = families.for_campaign(first.family, toolchain)
            cases = [family.from_json(json.loads(one.case)) for one in self.changes]
            reduce = self._fixed if first.how == "fixed" else self._refusals
            stats.changes.add(reduce(family, cases, toolchain))
        return Done(self.number, stats)

    def _refusals(
        self, family: Family[Case], cases: list[Case], toolchain: Toolchain
    ) -> Iterator[BaselineChange]:
        reductions = {
            change: Reduction(family, case, failure)
            for change, case, result in zip(
                self.changes, cases, family.examine(cases, toolchain), strict=True
            )
            for how, failure in result.details[CHANGES]
            if how == change.how
        }
        refusing = toolchain if self.changes[0].how == "newly_rejected" else toolchain.baseline
        while running := [one for one in reductions.values() if not one.finished]:
            advance(running, partial(family.attempt, toolchain=refusing))
        for change, reduction in reductions.items():
            yield replace(change, count=0, reduced=True, case="").showing(
                family, reduction.case, toolchain.release
            )

    def _fixed(
        self, family: Family[Case], cases: list[Case], toolchain: Toolchain
    ) -> Iterator[BaselineChange]:
        found: list[tuple[Signature, Finding | None]] = []
        triage = Triage(family, toolchain.baseline, self.fixed, lambda *learned: found.append(learned))
        outcomes = triage.examine(list(dict.fromkeys(cases)))
        triage.settle(
            [
                replace(outcome, suspects=[one for one in outcome.suspects if not one.failure.is_shared])
                for outcome in outcomes
            ]
        )
        for signature, finding in found:
            title = finding.title if finding and not finding.failure.is_shared else ""
            yield BaselineChange("fixed", title, family.name, signature=signature)
