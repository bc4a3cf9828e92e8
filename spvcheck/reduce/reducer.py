"""The one reducer. It takes candidates from passes, and keeps the first for which a predicate still holds.

Several reductions go in lockstep, so that one start of the tools serves the candidates of them all.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any, Generic, TypeVar

from spvcheck.oracles.verdict import COSTLY, Failure, Result

Case = TypeVar("Case")

# Limits are in rounds and steps, never in seconds, so that a reduction is the same on every machine.
MAX_ROUNDS = 400
MAX_HANG_STEPS = 12
FIRST_ROUND = 4
"""After a step, a round is this many times smaller: all candidates behind the next step are wasted."""

Predicate = Callable[[Case, Failure], Result]
"""What the oracles say of a candidate, as far as that failure is concerned."""


class Passes(ABC, Generic[Case]):
    """How one kind of case is reduced."""

    @abstractmethod
    def smaller(self, case: Case, failure: Failure) -> Iterable[Case]:
        """Strictly simpler cases, the boldest first. Following them must come to an end."""

    def finer(self, case: Case, failure: Failure) -> Iterable[Case]:
        """Like `smaller`, for last touches: once one is taken, `smaller` is not asked again."""
        return ()

    def admits(self, case: Case, failure: Failure, candidate: Case) -> bool:
        """A costly test of a candidate. Most that are made are only skipped, and are spared it."""
        return True

    @abstractmethod
    def round_size(self, case: Case) -> int:
        """How many candidates are worth one start of the tools."""

    def bulk(self, case: Case) -> int:
        """When this falls, the candidates are other ones, and are tried from the first again."""
        return 0

    @abstractmethod
    def traits(self, case: Case, failure: Failure | None) -> frozenset[str]:
        """Everything about a case that could be to blame for this failure, or (None) for any."""

    @abstractmethod
    def blame(self, case: Case, failure: Failure) -> frozenset[str]:
        """The traits of a reduced case that its failure depends on."""

    @abstractmethod
    def screens(self, failure: Failure) -> bool:
        """Whether one run of the tools ends at the first candidate that fails like this."""


def same_fault(failure: Failure, result: Result) -> Iterator[Failure]:
    return (one for one in result.failures if (one.property, one.key) == (failure.property, failure.key))


def below(case: Case, candidates: Iterable[Case | None], size: Callable[[Case], Any]) -> Iterator[Case]:
    """Each candidate that is smaller than the case, once."""
    bound, seen = size(case), {case}
    for candidate in candidates:
        if candidate is not None and candidate not in seen:
            seen.add(candidate)
            if size(candidate) < bound:
                yield candidate


class Reduction(Generic[Case]):
    """The smallest case so far that shows one failure. `allowed` may veto a candidate that shows it too.

    All wrong results look alike, so a step can trade one fault for another. If the result then depends on a
    trait that the first case lacked, the reduction goes back, and does without that trait.
    """

    def __init__(
        self,
        passes: Passes[Case],
        case: Case,
        failure: Failure,
        allowed: Callable[[Case, Failure], bool] = lambda case, failure: True,
    ) -> None:
        self.case = case
        self.failure = failure
        self.finished = self.was_stopped = False
        self.is_screened = passes.screens(failure)
        self._passes = passes
        self._stages = [passes.smaller, passes.finer]
        self._allowed = allowed
        self._history = [(case, failure)]
        self._foreign: frozenset[str] = frozenset()
        self._tried = {case}
        self._rounds = self._steps = 0
        self._slice: list[tuple[int, Case]] = []
        self._width = 0
        self._start(0)

    @property
    def is_minimal(self) -> bool:
        """Whether it ended because no candidate was left."""
        return self.finished and not self.was_stopped and self._rounds <= MAX_ROUNDS

    def propose(self) -> list[Case]:
        """The next candidates. There are none once the reduction has finished."""
        self._rounds += 1
        spent = self._rounds > MAX_ROUNDS or (self.failure.kind == "hang" and self._steps >= MAX_HANG_STEPS)
        self._slice = [] if spent else sorted(islice(self._untried, self._width), key=lambda pair: pair[0])
        if not self._slice and len(self._stages) > 1:
            del self._stages[0]
            self._start(0)
            return self.propose()
        if not self._slice and self._go_back():
            return self.propose()
        self.finished = not self._slice
        return [candidate for _, candidate in self._slice]

    def stop(self) -> None:
        """Ends it early."""
        while self._go_back():
            pass
        self.finished = self.was_stopped = True

    def learn(self, predicate: Predicate[Case]) -> None:
        for place, candidate in self._slice:
            for failure in same_fault(self.failure, predicate(candidate, self.failure)):
                if self._allowed(candidate, failure) and not self._is_foreign(candidate, failure):
                    bold = self._passes.bulk(candidate) < self._passes.bulk(self.case)
                    self.case, self.failure = candidate, failure
                    self._history.append((candidate, failure))
                    self._steps += 1
                    self._start(0 if bold else place)
                    return
            self._tried.add(candidate)
        if self.failure.kind != "hang":
            self._width = min(2 * self._width, 4 * self._passes.round_size(self.case))

    def _is_foreign(self, case: Case, failure: Failure) -> bool:
        return bool(self._foreign and self._foreign & self._passes.traits(case, failure))

    def _go_back(self) -> bool:
        """To the case before the step that brought in another fault. Returns whether there was one."""
        if self.failure.kind != "wrong-result" or len(self._history) == 1:
            return False
        gained = self._passes.blame(self.case, self.failure) - self._passes.traits(*self._history[0])
        if gained <= self._foreign:
            return False
        self._foreign |= gained
        self._history = list(takewhile(lambda step: not self._is_foreign(*step), self._history))
        self.case, self.failure = self._history[-1]
        self._stages = [self._passes.smaller, self._passes.finer]
        self._start(0)
        return True

    def _start(self, place: int) -> None:
        # Every candidate that crashes or hangs is costly, and only the first is of use.
        costly = self.failure.kind in COSTLY and not self.is_screened
        self._width = 2 if costly else max(2, self._passes.round_size(self.case) // FIRST_ROUND)
        untried = (pair for pair in self._candidates(place) if pair[1] not in self._tried)
        self._untried = (pair for pair in untried if self._passes.admits(self.case, self.failure, pair[1]))

    def _candidates(self, place: int) -> Iterator[tuple[int, Case]]:
        """From where the last step succeeded, as the likes of the earlier ones have just failed."""
        candidates = enumerate(self._stages[0](self.case, self.failure))
        earlier = list(islice(candidates, place))
        yield from candidates
        yield from earlier


def advance(reductions: Sequence[Reduction[Case]], attempt: Callable[[list[Case]], Predicate[Case]]) -> None:
    """Takes each reduction one round further. `attempt` gives the predicate for a batch of candidates."""
    shared = [one for one in reductions if not one.is_screened]
    for group in (*([one] for one in reductions if one.is_screened), shared):
        if candidates := list(dict.fromkeys(case for reduction in group for case in reduction.propose())):
            predicate = attempt(candidates)
            for reduction in group:
                reduction.learn(predicate)
