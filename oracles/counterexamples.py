"""Looking for inputs that break a kernel's obligations: among its own input vectors, and then with z3."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import shake_128

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.obligations import Goal, Obligations
from spvcheck.oracles.solver import Solver, is_hard
from spvcheck.reference.kernels.interpreter import interpret
from spvcheck.reference.symbolic.evaluation import Values, evaluate, ordered
from spvcheck.reference.symbolic.terms import Term, UnmodelledError, all_of, any_of

EFFORT = 4_000_000
"""For all queries about one kernel, in z3's units of work: a second or two."""
MOST_TERMS = 30_000
MOST_SAMPLES = 8

Pinned = tuple[tuple[int, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Counterexample:
    pinned: Pinned
    goal: Goal
    certain: bool
    """False if it breaks the goal only for some reading of uninterpreted float arithmetic."""
    undefined: str | None
    """What is undefined in the binary, if that is why."""
    values: Values


class Search:
    """With `pinned_only`, it speaks of the kernel's first input vector alone."""

    def __init__(self, case: KernelCase, obligations: Obligations, *, pinned_only: bool = False) -> None:
        self.undecided: str | None = None
        """After the search: why it has not ruled everything out."""
        self._obligations, self._inputs = obligations, obligations.source.inputs
        expectation = interpret(case)
        vectors = [
            {
                term.name: bits
                for id, terms in self._inputs.items()
                for term, bits in zip(terms, np.ravel(expectation.inputs[id][trial]).tolist(), strict=True)
            }
            for trial in ([0] if pinned_only else _spread(np.flatnonzero(expectation.promised).tolist()))
        ]
        variables = [term for terms in self._inputs.values() for term in terms]
        self._defined = obligations.source.premise
        if pinned_only:
            self._defined &= all_of(term.eq(vectors[0][term.name]) for term in variables)
        self._premise = self._defined & ~obligations.unfinished
        goals = (term for goal in obligations.goals for term in (goal.broken, goal.seen))
        cells = (cell for cells in obligations.after for cell in cells) if obligations.goals else ()
        self._terms = ordered([self._premise, *goals, *cells, *variables])
        if len(self._terms) > MOST_TERMS:
            raise UnmodelledError(f"the kernel and its binary come to more than {MOST_TERMS} terms")
        self._samples: list[Values] = []
        for salt, vector in enumerate(vectors):
            if (sample := self._evaluate(vector, salt))[self._premise] != 0:
                self._samples.append(sample)
                if not obligations.goals:
                    break
        self._solver = Solver(EFFORT, self._samples)

    @property
    def has_opaque_floats(self) -> bool:
        return any(term.op == "opaque" and not term.name.startswith("to ") for term in self._terms)

    def __iter__(self) -> Iterator[Counterexample]:
        goals = self._obligations.goals
        for sample in self._samples:
            if broken := [goal for goal in goals if sample[goal.broken] == 1]:
                yield self._found(broken[0], sample)
                break
        whole = self._premise & any_of(goal.broken for goal in goals)
        if len(goals) < 2 or self._solver.check(whole, abstract=True, share=0.25).result != "unsat":
            for goal in goals:
                yield from self._attack(goal)
        if self.undecided is None:
            self.undecided = self._what_is_left()

    def _attack(self, goal: Goal) -> Iterator[Counterexample]:
        claim = self._premise & goal.broken
        for abstract in (True, False) if any(map(is_hard, ordered([claim]))) else (False,):
            answer = self._solver.check(claim, abstract=abstract, share=0.5 if abstract else 1)
            if answer.result == "unsat":
                return
            values = self._evaluate(answer.model, None) if answer.result == "sat" else None
            if values and (not abstract or 0 not in (values[self._premise], values[goal.broken])):
                self.undecided = "a counterexample was not confirmed"
                yield self._found(goal, values)
                return
        self.undecided = self.undecided or "z3 reached its limit"

    def _what_is_left(self) -> str | None:
        if self._solver.check(self._defined & self._obligations.unfinished).result != "unsat":
            return "a loop of the binary may turn more often than the source's"
        if self._samples:
            return None
        return {
            "sat": None,
            "unsat": "a proof would be vacuous: the source is defined for no input within the bounds",
            "unknown": "a proof may be vacuous: no input is known for which the source is defined",
        }[self._solver.check(self._defined).result]

    def _evaluate(self, given: Mapping[str, int], salt: int | None) -> Values:
        """What is not given is noise, or without `salt` zero."""
        other: Callable[[Term], int] = (lambda term: 0) if salt is None else (lambda term: _noise(term, salt))
        return evaluate(self._terms, lambda term: given[term.name] if term.name in given else other(term))

    def _found(self, goal: Goal, values: Values) -> Counterexample:
        # Undefined behaviour explains whatever else goes wrong.
        goal = next(
            (one for one in self._obligations.goals if one.undefined and values[one.broken] == 1), goal
        )
        pinned = tuple(
            (id, tuple(values[term] or 0 for term in terms)) for id, terms in sorted(self._inputs.items())
        )
        undefined = self._undefined_value(goal, values) or goal.undefined
        return Counterexample(pinned, goal, values[goal.broken] == 1, undefined, values)

    def _undefined_value(self, goal: Goal, values: Values) -> str | None:
        """Why some value is undefined on which the outcome depends, for these very inputs."""
        terms = ordered([goal.seen])
        reasons = {term: self._obligations.undefined_values.get(term) for term in terms}
        for why in dict.fromkeys(filter(None, reasons.values())):
            suspects = [term for term in terms if reasons[term] == why]
            for other in (lambda term: 0, lambda term: -1, lambda term: 1, lambda term: _noise(term, -1)):
                changed = values | {term: other(term) for term in suspects}
                if evaluate(terms, _reader(changed))[goal.seen] != values[goal.seen]:
                    return why
        return None


def _reader(values: Values) -> Callable[[Term], int]:
    return lambda term: values[term] or 0


def _noise(term: Term, salt: int) -> int:
    return int.from_bytes(shake_128(f"{term.name} {salt}".encode()).digest(term.width // 8 + 1))


def _spread(trials: list[int]) -> list[int]:
    """The first, which may be pinned, and others from plain to wild."""
    return trials[:: -(-len(trials) // MOST_SAMPLES) or 1]
