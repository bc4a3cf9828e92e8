"""Searching for inputs that can show a fault, where those that were drawn first cannot.

Ranges are tried first, and z3 is asked for what they do not reach. The interpreter judges every guess.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from spvcheck.ir.builtin import FloatType
from spvcheck.ir.kernel import KernelCase, scalar_of
from spvcheck.semantics.expectation import Expectation, Outcome
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.outcomes import TRUTHS
from spvcheck.semantics.ranges import RANGES, RangeSampler
from spvcheck.semantics.symbolic.evaluation import evaluate, ordered
from spvcheck.semantics.symbolic.smt import Solver
from spvcheck.semantics.symbolic.source import Source
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError

ENOUGH_TRIALS = 8
"""In which each scalar of the outputs is informative. Of a kernel that gets fewer, in half."""
MOST_ROUNDS, TRIALS_PER_ROUND = 4, 32
MOST_QUERIES, EFFORT, MOST_TERMS = 4, 400_000, 4000
KEPT_SHARE = 0.6
"""Of the trials that a search ends with, up to this share are from the first draw."""

Run = Callable[[Inputs], Expectation]


def improved(case: KernelCase, first: Expectation, run: Run, most_trials: int) -> Expectation:
    """The first trial stays the first, since it may be pinned."""
    rounds = [first]
    if not (first.outputs and case.arguments and (first_lack := _lacks(rounds))):
        return first
    sampler, count = RangeSampler(case), min(TRIALS_PER_ROUND, most_trials)
    choices = sampler.chance.randint(len(RANGES), size=(count, len(case.arguments)))
    choices[: len(RANGES)] = np.arange(len(RANGES))[:count, None]
    lack = first_lack
    for _ in range(MOST_ROUNDS):
        rounds.append(run(sampler.draw(choices)))
        earlier, lack = lack, _lacks(rounds)
        # Where one argument needs a certain range, few trials have yet tried each range of the others.
        is_varied = sum(int(one.runnable.sum()) for one in rounds[1:]) >= count * 3 / 4
        if is_varied and (not lack or lack >= earlier):
            break
        choices = _varied(case, choices, _scores(rounds[-1]), sampler.chance)
    if case.solved_inputs and (solved := _solved(case, rounds, count)):
        rounds.append(run(solved))
    if first.runnable.any() and _lacks(rounds) >= first_lack:
        return first
    return run(_taken(rounds, _best(rounds, most_trials)))


def _lacks(rounds: Sequence[Expectation]) -> float:
    """How much the trials leave unchecked. It is 0 if they are good enough."""
    runnable = sum(int(one.runnable.sum()) for one in rounds)
    count = len(rounds[0].runnable)
    enough = ENOUGH_TRIALS if count >= ENOUGH_TRIALS else count / 2
    wanted = max(enough, count / 2)
    lack = len(_unreached(rounds)) + max(0.0, 1 - runnable / wanted)
    for value in rounds[0].outputs:
        shown = sum(one.informative[value].sum(axis=0) for one in rounds)
        written = sum(one.written(value).sum(axis=0) for one in rounds)
        lack += float(np.maximum(np.minimum(written, enough) - shown, 0).mean()) / enough
        lack += all(value in one.unchecked for one in rounds)
    return lack


def _scores(one: Expectation) -> Array:
    """For each trial, the share of what it writes that is informative."""
    shown = sum(informative.sum(axis=1) for informative in one.informative.values())
    written = sum(one.written(value).sum(axis=1) for value in one.outputs)
    return np.asarray(shown / np.maximum(written, 1))


def _reaching(rounds: Sequence[Expectation]) -> dict[Outcome, Array]:
    """For each outcome, the runnable trials of all rounds that reach it."""
    outcomes = dict.fromkeys(outcome for one in rounds for outcome in one.outcomes)
    return {
        outcome: np.concatenate([one.runnable & one.outcomes.get(outcome, False) for one in rounds])
        for outcome in outcomes
    }


def _unreached(rounds: Sequence[Expectation]) -> list[Outcome]:
    return [outcome for outcome, trials in _reaching(rounds).items() if not trials.any()]


def _varied(case: KernelCase, choices: Array, scores: Array, chance: np.random.RandomState) -> Array:
    """The choices of the best trials, with another range for one argument. If none was good, for all.

    Integers are often indices, which few ranges suit. So in half of the trials, floats go through the ranges.
    """
    others = chance.randint(len(RANGES), size=choices.shape)
    if not scores.any():
        return others
    parents = np.flatnonzero(scores >= scores.max() / 2)
    changed = np.arange(choices.shape[1]) == chance.randint(choices.shape[1], size=(len(choices), 1))
    floats = [isinstance(scalar_of(value.type), FloatType) for value in case.arguments]
    if any(floats) and not all(floats):
        half = len(choices) // 2
        changed[:half], others[:half] = floats, np.arange(half)[:, None] % len(RANGES)
    return np.where(changed, others, choices[chance.choice(parents, len(choices))])


def _best(rounds: Sequence[Expectation], most_trials: int) -> list[int]:
    """Trials that reach every outcome, then the informative ones of the first draw, then the later ones."""
    scores, drawn = np.concatenate([_scores(one) for one in rounds]), len(rounds[0].defined)
    runnable = np.concatenate([one.runnable for one in rounds])
    ranked = [int(trial) for trial in np.argsort(-np.round(scores * 4), kind="stable") if runnable[trial]]
    kept = [0]
    for trials in _reaching(rounds).values():
        kept += [] if trials[kept].any() else islice((trial for trial in ranked if trials[trial]), 2)
    kept += [trial for trial in ranked if trial < drawn and scores[trial]][: int(KEPT_SHARE * most_trials)]
    kept += [trial for trial in ranked if trial >= drawn]
    return sorted(list(dict.fromkeys([*kept, *ranked]))[:most_trials])


def _taken(rounds: Sequence[Expectation], trials: Sequence[int]) -> Inputs:
    return {id: np.concatenate([one.inputs[id] for one in rounds])[list(trials)] for id in rounds[0].inputs}


def _solved(case: KernelCase, rounds: Sequence[Expectation], most_trials: int) -> Inputs:
    """The best inputs so far, with those scalars changed that z3 names. In a launch, for one invocation."""
    inexact = _after_float_arithmetic(case)
    wanted = [(id, TRUTHS[name]) for id, name in _unreached(rounds) if name in TRUTHS and id not in inexact]
    is_stuck = not any(one.runnable.any() or one.races for one in rounds)
    if (
        not (wanted or is_stuck)
        or sum(bits[0].size for bits in rounds[0].inputs.values() if bits.ndim > 1) > MOST_TERMS
    ):
        return {}
    try:
        source = Source(case)
        goals = [TRUE] * is_stuck + [source.conditions.get(one, FALSE) for one in wanted]
        models = list(_models([goal & source.defined for goal in goals if goal is not FALSE]))
    except (UnmodelledError, RecursionError):
        return {}
    if not models:
        return {}
    best = np.argsort(-np.concatenate([_scores(one) for one in rounds]), kind="stable")
    copies = max(1, min(ENOUGH_TRIALS, (most_trials - 1) // len(models)))
    # The last trial stays as it is: outcomes are noted only for operands that vary.
    inputs = _taken(rounds, np.resize(best[:: max(len(best) // 16, 1)], copies * len(models) + 1).tolist())
    for number, model in enumerate(models):
        for id, terms in source.inputs.items():
            for place, term in enumerate(terms):
                parts = ordered([term])
                if any(part in model for part in parts):
                    bits = evaluate(parts, model.__getitem__)[term]
                    inputs[id].reshape(-1, len(terms))[number : -1 : len(models), place] = bits
    return inputs


def _after_float_arithmetic(case: KernelCase) -> set[int]:
    """The ids of the values about which z3 can say nothing."""
    found: set[int] = set()
    for op in case.operations:
        floats = all(isinstance(scalar_of(value.type), FloatType) for value in op.results)
        if (entry_of(op).computes and floats) or any(value.id in found for value in op.operands):
            found.update(value.id for value in op.results)
    return found


def _models(claims: Sequence[Term]) -> Iterator[dict[Term, int]]:
    solver = Solver(EFFORT)
    for claim in claims[:MOST_QUERIES]:
        terms = ordered([claim])
        # z3 knows nothing of float arithmetic here.
        is_plain = len(terms) <= MOST_TERMS and all(term.op != "opaque" for term in terms)
        if is_plain and (model := solver.check(claim, share=0.5).model):
            yield model
