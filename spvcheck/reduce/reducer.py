"""Shrinking failures in lockstep, so that one start of the tools serves the candidates of them all."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Generic

from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Result
from spvcheck.triage.family import Case, Family
from spvcheck.triage.signatures import COSTLY

# Limits are in rounds and steps, never in seconds, so that a reduction is the same on every machine.
MAX_ROUNDS = 400
MAX_HANG_STEPS = 12
SMALLEST_SLICE = 12
SLICES_PER_BATCH = 64


def same_fault(failure: Failure, result: Result) -> Iterator[Failure]:
    return (one for one in result.failures if (one.property, one.key) == (failure.property, failure.key))


class Reduction(Generic[Case]):
    """The smallest case so far that shows one failure. `allowed` may veto a candidate that shows it too."""

    def __init__(
        self,
        family: Family[Case],
        case: Case,
        failure: Failure,
        allowed: Callable[[Case, Failure], bool] = lambda case, failure: True,
    ) -> None:
        self.case = case
        self.failure = failure
        self.finished = False
        self._family = family
        self._stages = [family.smaller, family.finer]
        self._allowed = allowed
        self._tried = {case}
        self._rounds = 0
        self._steps = 0
        self._width = 0
        self._slice: list[tuple[int, Case]] = []
        self._start(0)

    @property
    def dies_at_once(self) -> bool:
        return self.failure.kind == "crash" and self.failure.evidence.get("step") == 0

    def propose(self) -> list[Case]:
        """The next candidates. There are none once the reduction has finished."""
        self._rounds += 1
        spent = self._rounds > MAX_ROUNDS or (self.failure.kind == "hang" and self._steps >= MAX_HANG_STEPS)
        self._slice = [] if spent else sorted(islice(self._untried, self._width), key=lambda pair: pair[0])
        if not self._slice and len(self._stages) > 1:
            del self._stages[0]
            self._start(0)
            return self.propose()
        self.finished = not self._slice
        return [candidate for _, candidate in self._slice]

    def learn(self, judge: Callable[[Case, Failure], Result]) -> None:
        for place, candidate in self._slice:
            for failure in same_fault(self.failure, judge(candidate, self.failure)):
                if self._allowed(candidate, failure):
                    self.case, self.failure = candidate, failure
                    self._steps += 1
                    self._start(place)
                    return
            self._tried.add(candidate)
        if self.failure.kind != "hang":
            self._width = min(2 * self._width, 4 * self._usual_width())

    def _usual_width(self) -> int:
        return max(SMALLEST_SLICE, self._family.batch_size // SLICES_PER_BATCH)

    def _start(self, place: int) -> None:
        # Every candidate that crashes or hangs is costly, and only the first is of use.
        self._width = 2 if self.failure.kind in COSTLY and not self.dies_at_once else self._usual_width()
        self._untried = (pair for pair in self._candidates(place) if pair[1] not in self._tried)

    def _candidates(self, place: int) -> Iterator[tuple[int, Case]]:
        """From where the last step succeeded, as the likes of the earlier ones have just failed."""
        candidates = enumerate(self._stages[0](self.case, self.failure))
        earlier = list(islice(candidates, place))
        yield from candidates
        yield from earlier


def advance(family: Family[Case], reductions: Sequence[Reduction[Case]], toolchain: Toolchain) -> None:
    """Take each reduction one round further. All but crashes share a single batch."""
    for reduction in (crashing := [one for one in reductions if one.dies_at_once]):
        reduction.learn(family.attempt(reduction.propose(), toolchain))
    reductions = [one for one in reductions if one not in crashing]
    candidates = list(dict.fromkeys(case for reduction in reductions for case in reduction.propose()))
    if candidates:
        judge = family.attempt(candidates, toolchain)
        for reduction in reductions:
            reduction.learn(judge)
