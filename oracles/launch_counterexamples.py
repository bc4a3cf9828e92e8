"""From an invocation that breaks a launch's obligations to inputs of the whole launch on which it does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import comparison
from spvcheck.oracles.counterexamples import Counterexample, Pinned, Search, simulate
from spvcheck.oracles.launch_obligations import LaunchObligations
from spvcheck.oracles.obligations import Goal
from spvcheck.oracles.shared_images import SharedImage
from spvcheck.semantics.ops.interfaces import term_of
from spvcheck.semantics.spirv.storage import ATOMICS
from spvcheck.semantics.symbolic.any_position import WIDTH
from spvcheck.semantics.symbolic.evaluation import Substitution, Values, ordered
from spvcheck.semantics.symbolic.shared_memory import WRITE
from spvcheck.semantics.symbolic.terms import (
    FALSE,
    TRUE,
    Term,
    UnmodelledError,
    all_of,
    any_of,
    constant,
    ite,
)

MOST_INVOCATIONS_TRIED = 8
MOST_STEPS = 200_000
"""For following values back through barriers, and again for making a counterexample plainer."""


class LaunchSearch(Search):
    _obligations: LaunchObligations
    most_samples = 2

    def __init__(
        self, case: KernelCase, obligations: LaunchObligations, *, pinned_only: bool = False
    ) -> None:
        super().__init__(case, obligations, pinned_only=pinned_only)
        if not self._trials:
            raise UnmodelledError("a proof may be vacuous: no input is known for which the launch is defined")
        self._case, self._pinned_only = case, pinned_only
        self._unfolding = Unfolding(obligations)

    def _attack(self, goals: Sequence[Goal]) -> Iterator[Counterexample]:
        if not self._is_ruled_out(any_of(goal.broken for goal in goals), share=0.25):
            yield from super()._attack(goals)

    def _is_ruled_out(self, claim: Term, share: float) -> bool:
        """Without the assumptions about floats and loops, which are most of the premise."""
        defined = self._obligations.source.defined
        return self._solver.check(defined & claim, abstract=True, share=share).result == "unsat"

    def _what_is_left(self) -> str | None:
        for reason, when in self._obligations.doubts.items():
            if not self._is_ruled_out(when, share=0.5):
                answer = self._solver.check(self._premise & when).result
                if answer != "unsat":
                    return reason if answer == "sat" else f"z3 reached its limit, so {reason}"
        return super()._what_is_left()

    def _vector(self, trial: int) -> dict[Term, int]:
        counts = self._obligations.position.counts
        return super()._vector(trial) | {one: (count - 1 + trial) % count for one, count in counts.items()}

    def _found(self, goal: Goal, values: Values) -> Counterexample | None:
        """None if memory cannot come to hold what breaks the goal, in any invocation that is tried."""
        goal, others = self._blamed(goal, values), TRUE
        model: Mapping[Term, int | None] | None = values
        for _ in range(MOST_INVOCATIONS_TRIED):
            if model is None:
                break
            chosen = {one: constant(model.get(one) or 0, one.width) for one in self._obligations.choices}
            if found := self._in_launch(goal, self._unfolding.of(chosen), model):
                return found
            others &= ~all_of(one.eq(chosen[one]) for one in self._obligations.position.counts)
            model = self._solver.check(self._premise & goal.broken & others, abstract=True, share=0.5).model
        return None

    def _in_launch(
        self, goal: Goal, exact: Substitution, model: Mapping[Term, int | None]
    ) -> Counterexample | None:
        """The inputs are those of a trial that runs, with few changes, so that all else stays defined."""
        goal, premise = replace(goal, broken=exact(goal.broken), seen=exact(goal.seen)), exact(self._premise)
        terms = ordered([premise, goal.broken, goal.seen])

        def breaks(given: Mapping[Term, int | None]) -> bool:
            values = simulate(terms, given)
            return values[goal.broken] == 1 and values[premise] != 0

        given = {**{one: model.get(one) for one in self._obligations.undefined_values}, **self._plain}
        if not breaks(given):
            solved = None if self._pinned_only else self._solver.check(premise & goal.broken, share=0.5).model
            if solved is None:
                return None
            given |= solved
            changed = [one for one, bits in solved.items() if self._plain.get(one, bits) != bits]
            for one in changed[: MOST_STEPS // (len(terms) + len(given) // 64)]:
                if breaks(plainer := given | {one: self._plain[one]}):
                    given = plainer
        return self._counterexample(goal, simulate(terms, given), self._pinned_launch(given))

    @cached_property
    def _buffers(self) -> list[SharedImage]:
        return [image for image in self._obligations.shared.values() if image.binary.is_buffer]

    @cached_property
    def _plain(self) -> dict[Term, int]:
        """The first trial that runs."""
        given = super()._vector(self._trials[0])
        for image in self._buffers:
            bits = comparison.initial_bits(self._case, image.layout.buffer, np.array(self._trials[:1]))
            cells = image.layout.read(image.layout.host.encode(bits)[0])
            given |= {image.cell(0, constant(at, WIDTH)): cell.number for at, cell in enumerate(cells)}
        return given

    def _pinned_launch(self, given: Mapping[Term, int | None]) -> Pinned:
        scalars = ordered(term for terms in self._inputs.values() for term in terms)
        pinned = dict(self._pinned(simulate(scalars, given)))
        for image in self._buffers:
            layout, id = image.layout, image.layout.buffer.memref.id
            bits = self._bits(id, self._trials[0])
            for number, (at, low) in enumerate(layout.places):
                if given[cell := image.cell(0, constant(at, WIDTH))] != self._plain[cell]:
                    field = constant((given[cell] or 0) >> low, layout.host.stored.width)
                    bits[number] = image.decoded(field).number
            pinned[id] = tuple(bits)
        return tuple(sorted(pinned.items()))


class Unfolding:
    """Replaces what a phase begins with by what the invocations of the workgroup wrote before it."""

    def __init__(self, obligations: LaunchObligations) -> None:
        self._position, self._images = obligations.position, obligations.shared.values()
        self._workgroups: dict[tuple[Term, ...], list[Substitution]] = {}
        self._contents: dict[Term, Term] = {}
        self._steps = 0

    def of(self, ids: Mapping[Term, Term]) -> Substitution:
        return Substitution(ids, self._resolve)

    def _resolve(self, cell: Term) -> Term:
        image = next(one for one in self._images if cell.name in one.phases)
        if image.phases[cell.name] and cell not in self._contents:
            self._contents[cell] = self._written(image, image.phases[cell.name], cell.args[0], cell.args[1:])
        return self._contents.get(cell, cell)

    def _written(self, image: SharedImage, phase: int, address: Term, group: tuple[Term, ...]) -> Term:
        if group not in self._workgroups:
            self._workgroups[group] = [self.of(ids) for ids in self._position.workgroup(group)]
        writes = (one for one in reversed(image.binary.writes) if one.phase < phase)
        hits = []
        for write, own in ((write, own) for write in writes for own in self._workgroups[group]):
            self._steps += 1
            if self._steps > MOST_STEPS:
                raise UnmodelledError(
                    f"following a counterexample back through the barriers takes more than {MOST_STEPS} steps"
                )
            if (hit := own(write.address).eq(address)) is not FALSE and (
                hit := hit & own(write.reached)
            ) is not FALSE:
                hits.append((hit, write, own))
                if hit is TRUE and write.kind == WRITE:
                    break
        value = image.cell(0, address, group)
        for hit, write, own in reversed(hits):
            if write.kind == WRITE:
                value = ite(hit, own(term_of(write.left)), value)
            else:
                value = ite(hit, ATOMICS[write.kind](value, *map(own, write.operands)), value)
        return value
