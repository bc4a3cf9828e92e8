"""When a timed run works on its backlog, and the task that reduces a part of it."""

import json
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from spvcheck import families
from spvcheck.campaign.backlog import Backlog, Pick, group_of
from spvcheck.campaign.change_work import ReduceChanges
from spvcheck.campaign.events import Done, Emit, Learned, Task
from spvcheck.campaign.replaying import describe_error
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Skip
from spvcheck.triage.attribution import IRREDUCIBLE, NOT_REPEATED, Outcome, Triage
from spvcheck.triage.cause import Signature, Signatures
from spvcheck.triage.family import Case, Family

SHARE = 1 / 2
"""The share of the workers' time that goes to reducing, while there is a backlog."""
OPENING_SHARE, OPENING_SECONDS = 1 / 4, 60
"""Each family's share at the start of a run. Most failures are new then, but a short run must still test."""
SIDE_SHARE = 1 / 5
"""With a baseline: the share for faults that it shows too, and that for the examples of changes."""
LONGEST_BACKLOG = 1500
"""Beyond this many cases, reducing goes before testing, so that memory stays flat."""
FIRST_WIDTH, WIDEST = 2, 8
"""Reductions in one task. A wide task starts the tools less often, and a narrow one reports sooner."""


def overtime(budget: float) -> float:
    """How long a run with nothing new may go on reducing after its deadline, to learn its exit status."""
    return min(10 + budget / 20, 300)


@dataclass(frozen=True)
class Reduce:
    """Reduces failures from the backlog. Its number is negative, as it is no batch."""

    number: int
    family: str
    picks: tuple[Pick, ...]
    signatures: tuple[Signature, ...]

    def run(self, toolchain: Toolchain, emit: Emit) -> Done:
        try:
            return Done(
                self.number,
                causes=self._causes(families.for_campaign(self.family, toolchain), toolchain, emit),
            )
        except Exception as error:
            return self.failed(describe_error(error))

    def failed(self, reason: str) -> Done:
        return Done(self.number, causes=(Skip("error", IRREDUCIBLE + reason),) * len(self.picks))

    def _causes(self, family: Family[Case], toolchain: Toolchain, emit: Emit) -> tuple[Signature | Skip, ...]:
        triage = Triage(
            family, toolchain, self.signatures, lambda *learned: emit(Learned(self.number, *learned))
        )
        stored = list(dict.fromkeys(pick.case for pick in self.picks))
        examined = triage.examine([family.from_json(json.loads(case)) for case in stored])
        outcomes = []
        for pick in self.picks:
            outcome = examined[stored.index(pick.case)]
            alike = [one for one in outcome.suspects if group_of(one.failure) == group_of(pick.symptom)]
            alike.sort(key=lambda one: triage.traits(one) != pick.symptom.traits)
            outcomes.append(Outcome(outcome.case, outcome.result, alike[:1]))
        triage.settle(outcomes, at_once=len(outcomes))
        return tuple((one.suspects[0].cause if one.suspects else None) or NOT_REPEATED for one in outcomes)


class TimeSplit:
    """How the workers' time in this run has been split between testing and reducing."""

    def __init__(self) -> None:
        self._testing = self._changes = 0.0
        self._reducing: dict[str, float] = defaultdict(float)
        self._started = self._last_charged = time.monotonic()

    def charge(self, running: Collection[Task]) -> None:
        """Add the time since the last call for each running task."""
        earlier, self._last_charged = self._last_charged, time.monotonic()
        for task in running:
            if isinstance(task, Reduce):
                self._reducing[task.family] += self._last_charged - earlier
            elif isinstance(task, ReduceChanges):
                self._changes += self._last_charged - earlier
            else:
                self._testing += self._last_charged - earlier

    @property
    def changes_are_due(self) -> bool:
        return self._changes <= SIDE_SHARE * (self._changes + self._testing)

    def is_due(self, backlog: Backlog) -> bool:
        new = backlog.may_be_new
        if any(one.baseline == "passes" for entry in new for one in entry.symptoms):
            return True  # A regression is what a review is for.
        reducing = sum(self._reducing.values())
        share = SHARE if new else SIDE_SHARE
        if self._last_charged - self._started < OPENING_SECONDS:
            share = min(share, OPENING_SHARE * len(backlog.families))
        return reducing <= share * (reducing + self._testing) or len(backlog.entries) > LONGEST_BACKLOG

    def next_picks(
        self, backlog: Backlog, running: Collection[Task], signatures: Signatures, learned: int
    ) -> tuple[str, list[Pick]]:
        """Failures of the family that has had the least time. `learned` counts the causes that are known."""
        taken = [pick for task in running if isinstance(task, Reduce) for pick in task.picks]
        for family in sorted(backlog.families, key=lambda name: (self._had(name), name)):
            # iree-compile takes each candidate alone, so a wide task would only hold up the simple failures.
            width = FIRST_WIDTH if family in families.OF_IREE else min(WIDEST, FIRST_WIDTH + 4 * learned)
            if picks := backlog.choose(family, width, taken, signatures):
                return family, picks
        return "", []

    def _had(self, family: str) -> float:
        """As in testing, a family of IREE's own gets as much as the others together."""
        return self._reducing[family] / (len(families.NAMES) if family in families.OF_IREE else 1)
