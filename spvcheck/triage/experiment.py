"""A kernel that gives a wrong result, run on more inputs: which hypothesis predicts all that it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spvcheck.ir.builtin import INDEX, ComplexType, FloatType, MemRefType, ScalarType, Type, VectorType
from spvcheck.ir.kernel import KernelCase, scalar_of
from spvcheck.ir.program import Operation, Value, types_of
from spvcheck.oracles.comparison import differing
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.expectation import Expectation, by_trial
from spvcheck.semantics.inputs import Inputs, inputs_of, with_special_values
from spvcheck.semantics.interpreter import executed
from spvcheck.semantics.machine import Interpreter
from spvcheck.semantics.ops import ENTRIES, entry_of
from spvcheck.semantics.ops.definition import LEAST, NEGATIVE, Bits
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.symbolic.terms import UnmodelledError
from spvcheck.triage import input_conditions
from spvcheck.triage.departure import MISPLACED, UPPER_BITS, Departure, enumerated, instead, operand_name
from spvcheck.triage.hypotheses import Hypothesis, IsEmulated, hypotheses, variant_name
from spvcheck.triage.input_conditions import FEWEST_TRIALS, Condition, Operand

MOST_SUSPECTS, MOST_LANES_SHOWN = 4, 8
MOST_IMPRECISE = 0.02
"""A float that is off by a greater share is wrong in another way."""
FEWEST_VALUES = 3
"""A hypothesis that holds only under a condition must predict this many different wrong values."""


def probes(case: KernelCase, failing: Inputs, count: int, *, splats: bool = False) -> Inputs:
    """The failing input, and then by turns a new one and the failing one with one argument changed.

    Only those stay for which the source is defined.
    """
    seeded = replace(case, seed=1, pinned=())
    drawn = inputs_of(seeded)
    for id, bits in inputs_of(replace(seeded, ranges=())).items():
        drawn[id][::2] = bits[::2]
    if case.special_values and drawn:
        drawn = with_special_values(seeded, drawn, np.ones(len(next(iter(drawn.values()))), bool))
    made = {}
    for place, (id, bits) in enumerate(drawn.items()):
        new = bits[np.random.default_rng(0).permutation(len(bits))]
        if splats:
            new = np.repeat(by_trial(new)[:, :1], by_trial(new).shape[1], axis=1).reshape(new.shape)
        near = np.repeat(failing[id], len(new), axis=0)
        near[place :: len(drawn)] = new[place :: len(drawn)]
        made[id] = np.concatenate([failing[id], np.stack([new, near], axis=1).reshape(-1, *new.shape[1:])])
        made[id] = made[id][: 2 * count]
    runnable = executed(case, made).expectation().runnable
    keys = {
        tuple(tuple(by_trial(bits)[at]) for bits in made.values()): at
        for at in np.flatnonzero(runnable)[::-1]
    }
    kept = sorted({0, *keys.values()})[:count]
    return {id: bits[kept] for id, bits in made.items()}


@dataclass(frozen=True)
class Experiment:
    """The first trial is the finding's."""

    case: KernelCase
    inputs: Inputs
    outputs: dict[Value, Array]
    """The numbers that the compiled kernel left in its results and memrefs, in a row for each trial."""
    stopped: Array
    """The trials in which it could not run to its end."""
    faulty: Array
    """Those in which it is undefined in the finding's way, or writes where it must not."""
    is_emulated: IsEmulated

    @cached_property
    def source(self) -> Interpreter:
        return executed(self.case, self.inputs)

    @cached_property
    def expectation(self) -> Expectation:
        return self.source.expectation()

    @cached_property
    def _judged(self) -> dict[Value, Array]:
        return {one: ~by_trial(self.expectation.exempt(one)) & ~self.stopped[:, None] for one in self.outputs}

    @cached_property
    def wrong_scalars(self) -> dict[Value, Array]:
        values = self.expectation.values
        return {
            one: differing(scalar_of(one.type), by_trial(values[one]), got) & self._judged[one]
            for one, got in self.outputs.items()
        }

    @cached_property
    def wrong(self) -> Array:
        """By trial."""
        return np.asarray(np.any([self.faulty, *(one.any(axis=1) for one in self.wrong_scalars.values())], 0))

    @property
    def is_permuted(self) -> bool:
        """Whether each output of the first trial has just the right scalars, in any order."""
        values = self.expectation.values
        return all(
            sorted(map(str, got[0])) == sorted(map(str, _numbers(by_trial(values[one]))[0]))
            for one, got in self.outputs.items()
        )

    def best_hypothesis(self, suspects: Sequence[Operation]) -> Hypothesis | None:
        """The first that holds for all inputs; else one that holds for the failing ones."""
        ranked: dict[tuple[int, bool], Hypothesis] = {}
        for op in suspects[:MOST_SUSPECTS]:
            for one in hypotheses(self.case.module, op, self.is_emulated):
                if (rank := self._rank(one)) is not None and not (one.control and self._departs(one.control)):
                    if rank == 0:
                        return one
                    # On a few inputs, some other op is likely to agree by chance.
                    ranked.setdefault((rank, one.kind == "other-op"), one)
        return ranked[min(ranked)] if ranked else None

    def _prediction(self, module: Operation) -> tuple[Array, dict[Value, tuple[Array, Array]]] | None:
        """The trials that it is undefined for, and its outputs with the scalars that are exempt."""
        case = replace(self.case, module=module)
        try:
            theirs = executed(case, self.inputs).expectation()
        except (UnmodelledError, ValueError, TypeError, LookupError, AssertionError):
            return None  # A hypothesis need not be well-typed.
        same = dict(
            zip((*self.case.arguments, *self.case.results), (*case.arguments, *case.results), strict=True)
        )
        return ~theirs.runnable, {
            one: (by_trial(theirs.values[same[one]]), by_trial(theirs.exempt(same[one])))
            for one in self.outputs
        }

    def _departs(self, module: Operation) -> bool:
        if not (predicted := self._prediction(module)):
            return True
        return any(
            (differing(scalar_of(one.type), by_trial(self.expectation.values[one]), _numbers(theirs))
             & self._judged[one] & ~predicted[0][:, None]).any()
            for one, (theirs, _) in predicted[1].items()
        )  # fmt: skip

    def _rank(self, hypothesis: Hypothesis) -> int | None:
        """0: it predicts every result. 1: every wrong one. 2: it is undefined where the result is wrong."""
        if not (predicted := self._prediction(hypothesis.module)):
            return None
        lost, contradicted, met = predicted[0], np.zeros_like(self.wrong), np.zeros_like(self.wrong)
        seen: set[str] = set()
        for one, (theirs, exempt) in predicted[1].items():
            got, judged = self.outputs[one], self._judged[one] & ~lost[:, None]
            unlike = differing(scalar_of(one.type), theirs, got)
            contradicted |= (unlike & ~exempt & judged).any(axis=1)
            hits = (_numbers(theirs) == got) | (~unlike & ~exempt)
            met |= (hits & judged & self.wrong_scalars[one]).any(axis=1)
            seen.update(map(str, got[self.wrong_scalars[one]]))
        if met[0] and not contradicted.any():
            is_constant = len(seen) == 1 and self.wrong.mean() > 0.5 and hypothesis.kind == "other-op"
            return 1 if is_constant and self.source.width(hypothesis.op.result.type) > 1 else 0
        if met[0] and not (contradicted & self.wrong).any() and len(seen) >= FEWEST_VALUES:
            return 1 if self.condition(hypothesis.op) else None
        is_tested = bool(hypothesis.control) or not lost.all()
        return 2 if lost[0] and is_tested and not contradicted.any() and self.wrong[lost].all() else None

    def operand(self, value: Value) -> Operand | None:
        """In a loop, as it was in the last iteration."""
        if (
            not isinstance(value.type, ScalarType | VectorType | ComplexType)
            or value not in self.source.values
        ):
            return None
        array = self.source.values[value]
        if array.size % len(self.wrong):
            return None
        rows = _numbers(array.reshape(len(self.wrong), -1))
        return (
            rows
            if isinstance(scalar_of(value.type), FloatType)
            else Bits(rows, self.source.width(value.type))
        )

    def condition(self, op: Operation) -> str:
        return input_conditions.condition(self.wrong, list(map(self.operand, op.operands)), self._corners(op))

    def _corners(self, op: Operation) -> Iterator[Condition]:
        """Those that its entry knows, such as a loop without iterations."""
        entry = ENTRIES.get(op.name)
        integers = [one for one in map(self.operand, op.operands) if isinstance(one, Bits)]
        for name in (one for one in entry.corners(op, None) if one not in (NEGATIVE, LEAST)) if entry else ():
            rows = ([Bits(one.u[at, :1], one.width) for one in integers] for at in range(len(self.wrong)))
            yield f"with {name}", np.array([name in entry_of(op).corners(op, row) for row in rows])

    def subject(self, op: Operation) -> str:
        """Such as "arith.extui from emulated i8 to i16"."""
        name = variant_name(op)
        memrefs = [one for one in types_of(op.operands) if isinstance(one, MemRefType)]
        data = [*memrefs, *(one for one in types_of(op.operands or op.results) if one != INDEX)]
        data = [one for one in data if op.regions == () or self.is_emulated(scalar_of(one))]
        if entry_of(op).converts:
            old, new = (self.type_name(scalar_of(one.type)) for one in (op.operands[0], op.result))
            return f"{name} from {old} to {new.removeprefix('emulated ' * old.startswith('emulated'))}"
        moved = [one for one in types_of(op.results) if entry_of(op).moves and not memrefs]
        chosen = (
            sorted([*moved, *data], key=lambda one: not isinstance(one, VectorType)) if not memrefs else data
        )
        return f"{name} on {self.type_name(chosen[0])}" if chosen else name

    def constants(self, op: Operation) -> list[str]:
        """Its scalar operands that no input changes, of an op that computes."""
        operands = map(self.operand, op.operands) if entry_of(op).computes and self.wrong[1:].size else ()
        rows = (_readable(one) for one in operands if one is not None)
        return [str(one.flat[0]) for one in rows if (one == one.flat[0]).all()]

    def type_name(self, type_: Type) -> str:
        shown = type_ if isinstance(type_, VectorType) else scalar_of(type_)
        return f"{'emulated ' * self.is_emulated(scalar_of(type_))}{shown}"

    def failing_operands(self, op: Operation) -> list[str | None]:
        """Their values in the first trial, where they are few."""
        texts: list[str | None] = []
        for value, operand in zip(op.operands, map(self.operand, op.operands), strict=True):
            lanes = [] if operand is None else _readable(operand)[0].tolist()
            lanes = (
                lanes[:1] if len({*map(str, lanes)}) == 1 and isinstance(value.type, ScalarType) else lanes
            )
            texts.append(
                str(lanes if lanes[1:] else lanes[0]) if 0 < len(lanes) <= MOST_LANES_SHOWN else None
            )
        return texts

    def _misplaced(self, op: Operation) -> tuple[str, str] | None:
        """In every trial the wrong scalar is one scalar of its operands, and the right one is another."""
        value = next(
            (one for one in op.results if one in self.outputs and self.wrong_scalars[one][0].any()), None
        )
        if value is None or len(self.wrong) < FEWEST_TRIALS:
            return None
        lane, ran = self.wrong_scalars[value][0].argmax(), ~self.stopped
        columns = {
            f"{f'element {number} of ' * (rows.shape[1] > 1)}{operand_name(place, len(op.operands))}": column[
                ran
            ]
            for place, operand in enumerate(map(self.operand, op.operands))
            if operand is not None
            for rows in [operand.u if isinstance(operand, Bits) else operand]
            for number, column in enumerate(rows.T)
        }
        got, right = (
            next((name for name, column in columns.items() if (column == numbers[ran, lane]).all()), None)
            for numbers in (self.outputs[value], _numbers(by_trial(self.expectation.values[value])))
        )
        return (
            (
                MISPLACED,
                f"takes {got} for {right.removesuffix(got[got.find(' of ') :]) if ' of ' in got else right}",
            )
            if got and right
            else None
        )

    def _imprecise(self) -> tuple[str, str] | None:
        errors = [
            abs(got[wrong] / by_trial(self.expectation.values[one])["value"][wrong] - 1).astype(float)
            if isinstance(scalar_of(one.type), FloatType)
            else np.full(wrong.sum(), np.inf)
            for one, got in self.outputs.items()
            for wrong in [self.wrong_scalars[one]]
        ]
        worst = np.concatenate([[0], *errors]).max()
        return (
            ("imprecise", f"is imprecise, with a relative error of up to {worst:.2g}")
            if 0 < worst < MOST_IMPRECISE
            else None
        )

    def departure(self, op: Operation, failure: Failure, hypothesis: Hypothesis | None) -> Departure:
        """Without a hypothesis, the explanation is the wrong value."""
        at_fault = hypothesis.op if hypothesis else op
        wrong_op = op if hypothesis is None or hypothesis.kind == UPPER_BITS else at_fault
        operands = self.failing_operands(wrong_op)
        condition = self.condition(at_fault)
        given = f" for {enumerated([one for one in operands if one])}" * (any(operands) and not condition)
        kind, said = hypothesis[:2] if hypothesis else self._misplaced(op) or self._imprecise() or ("", "")
        typed = (
            f"{one} : {value.type}" if one else str(value.type)
            for one, value in zip(operands, wrong_op.operands, strict=True)
        )
        return Departure(
            entry_of(at_fault).stands_for or at_fault.name,
            self.subject(at_fault),
            said or f"gives {instead(failure)}{given}",
            kind,
            condition,
            (int(self.wrong.sum()), len(self.wrong)),
            f"{variant_name(wrong_op)}({', '.join(typed)})" if any(operands) else "",
        )


def _numbers(array: Array) -> Array:
    return array if array.dtype == object else np.asarray(array["value"])


def _readable(operand: Operand) -> Array:
    return (operand.s if operand.width > 1 else operand.u) if isinstance(operand, Bits) else operand
