"""Looking for inputs that break a kernel's obligations: among its own input vectors, and then with z3."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import shake_128
from math import ceil

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.obligations import Goal, Obligations
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.symbolic.evaluation import Values, evaluate, ordered
from spvcheck.semantics.symbolic.smt import Solver, is_hard
from spvcheck.semantics.symbolic.terms import Term, UnmodelledError, all_of, any_of

EFFORT = 4_000_000
"""For all queries about one kernel, in z3's units of work: a second or two."""
MOST_TERMS = 30_000

Pinned = tuple[tuple[int, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Counterexample:
    pinned: Pinned
    goal: Goal
    certain: bool
    """False if it breaks the goal only for some reading of uninterpreted float arithmetic."""
    undefined: str | None
    """What is undefined in the binary, if that is why."""


class Search:
    """With `pinned_only`, it considers only the kernel's first input vector."""

    most_samples = 8

    def __init__(self, case: KernelCase, obligations: Obligations, *, pinned_only: bool = False) -> None:
        self.undecided: str | None = None
        """After the search: why it has not ruled everything out."""
        self._obligations, self._inputs = obligations, obligations.source.inputs
        self._expectation = interpret(case)
        self._trials = [0] if pinned_only else np.flatnonzero(self._expectation.runnable).tolist()
        variables = [term for terms in self._inputs.values() for term in terms]
        self._defined = obligations.source.premise
        if pinned_only:
            first = (bits for id in self._inputs for bits in self._bits(id, 0))
            self._defined &= all_of(map(Term.eq, variables, first))
        self._premise = self._defined & ~obligations.unfinished
        goals = (term for goal in obligations.goals for term in (goal.broken, goal.seen))
        self._terms = ordered([self._premise, *goals, *variables])
        if len(self._terms) > MOST_TERMS:
            raise UnmodelledError(f"the kernel and its binary come to more than {MOST_TERMS} terms")
        self._samples: list[Values] = []
        # The first trial, which may be pinned, and others from plain to extreme.
        for trial in self._trials[:: ceil(len(self._trials) / self.most_samples) or 1]:
            if (sample := simulate(self._terms, self._vector(trial), trial))[self._premise] != 0:
                self._samples.append(sample)
                if not obligations.goals:
                    break
        self._solver = Solver(EFFORT, self._samples)

    @property
    def has_opaque_floats(self) -> bool:
        return any(term.op == "opaque" and not term.name.startswith("to ") for term in self._terms)

    def __iter__(self) -> Iterator[Counterexample]:
        for goals in filter(None, self._obligations.stages):
            for sample in self._samples:
                if broken := [goal for goal in goals if sample[goal.broken] == 1]:
                    yield from filter(None, [self._found(broken[0], sample)])
                    break
            yield from self._attack(goals)
        if self.undecided is None:
            self.undecided = self._what_is_left()

    def _attack(self, goals: Sequence[Goal]) -> Iterator[Counterexample]:
        """All at once with products left free, which mostly suffices. Else in parts, and at last exactly."""
        claim = self._premise & any_of(goal.broken for goal in goals)
        terms = ordered([claim])
        answer = self._solver.check(claim, abstract=True, share=0.5)
        if answer.result == "unsat":
            return
        model = answer.model
        if model is None or (any(map(is_hard, terms)) and simulate(terms, model)[claim] == 0):
            if len(goals) > 1 and self._solver.effort > 0:
                yield from self._attack(goals[: len(goals) // 2])
                yield from self._attack(goals[len(goals) // 2 :])
                return
            vectors = map(self._vector, self._trials if self._solver.effort > 0 else ())
            model = next((one for one in vectors if simulate(terms, one)[claim] == 1), None)
        if model is None:
            answer = self._solver.check(claim)
            model = answer.model
        if model is not None:
            self.undecided = "a counterexample was not confirmed"
            values = simulate(self._terms, model)
            goal = max(goals, key=lambda goal: (0, None, 1).index(values[goal.broken]))
            yield from filter(None, [self._found(goal, values)])
        elif answer.result != "unsat":
            self.undecided = self.undecided or "z3 reached its limit"

    def _what_is_left(self) -> str | None:
        if self._solver.check(self._defined & self._obligations.unfinished).result != "unsat":
            return "a loop of the binary may run for more iterations than the source's"
        if self._samples:
            return None
        return {
            "sat": None,
            "unsat": "a proof would be vacuous: the source is defined for no input within the bounds",
            "unknown": "a proof may be vacuous: no input is known for which the source is defined",
        }[self._solver.check(self._defined).result]

    def _vector(self, trial: int) -> dict[Term, int]:
        parts = (self._obligations.source.assignment(id, self._bits(id, trial)) for id in self._inputs)
        return {term: bits for part in parts for term, bits in part.items()}

    def _bits(self, id: int, trial: int) -> list[int]:
        return list(np.ravel(self._expectation.inputs[id][trial]).tolist())

    def _found(self, goal: Goal, values: Values) -> Counterexample | None:
        return self._counterexample(self._blamed(goal, values), values, self._pinned(values))

    def _blamed(self, goal: Goal, values: Values) -> Goal:
        """Undefined behaviour explains whatever else goes wrong."""
        stage = next(goals for goals in self._obligations.stages if goal in goals)
        return next((one for one in stage if one.undefined and values[one.broken] == 1), goal)

    def _pinned(self, values: Values) -> Pinned:
        return tuple(
            (id, tuple(values[term] or 0 for term in terms)) for id, terms in sorted(self._inputs.items())
        )

    def _counterexample(self, goal: Goal, values: Values, pinned: Pinned) -> Counterexample:
        undefined = self._undefined_value(goal, values) or goal.undefined
        return Counterexample(pinned, goal, values[goal.broken] == 1, undefined)

    def _undefined_value(self, goal: Goal, values: Values) -> str | None:
        """Why some value is undefined on which the outcome depends, for these very inputs."""
        terms = ordered([goal.seen])
        reasons = {term: self._obligations.undefined_values.get(term) for term in terms}
        for why in dict.fromkeys(filter(None, reasons.values())):
            suspects = [term for term in terms if reasons[term] == why]
            for other in (0, -1, 1, None):
                changed = values | dict.fromkeys(suspects, other)
                if simulate(terms, changed, -1)[goal.seen] != values[goal.seen]:
                    return why
        return None


def simulate(terms: Sequence[Term], given: Mapping[Term, int | None], salt: int = 0) -> Values:
    """Variables that are not given are noise."""
    return evaluate(terms, lambda term: _noise(term, salt) if (bits := given.get(term)) is None else bits)


def _noise(term: Term, salt: int) -> int:
    words = " ".join(map(str, (term.name, salt, *(one.number for one in term.args))))
    bits = int.from_bytes(shake_128(words.encode()).digest(term.width // 8 + 1))
    # Read as floats, the elements of an array are of moderate size: one NaN would spoil the sample.
    return bits & ~(1 << term.width - 2) | 1 << term.width - 3 if term.args else bits
