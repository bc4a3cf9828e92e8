"""What a kernel's binary computes on the way to a wrong result: its values and its addresses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from spvcheck.ir.binary import Instruction
from spvcheck.ir.builtin import F16, F32, F64, INDEX, FloatType, IntegerType, MemRefType, Type
from spvcheck.ir.kernel import is_memref, scalar_of
from spvcheck.ir.program import Operation
from spvcheck.reference import layout
from spvcheck.runtimes.cells import CellLayout
from spvcheck.semantics.ops.definition import Bits
from spvcheck.semantics.spirv.concrete import float_of
from spvcheck.semantics.spirv.launch_state import LaunchState
from spvcheck.semantics.spirv.storage import Pointer
from spvcheck.semantics.symbolic.terms import Term
from spvcheck.triage.experiment import Experiment

MOST_LANES = 4
_FLOATS = {one.width: one for one in (F16, F32, F64)}
_ON_PARTS = ("OpLoad", "OpAtomicLoad", "OpAtomicAnd", "OpAtomicOr", "OpAtomicCompareExchange")
"""With these, a binary can read or change a part of a word."""


class Executed(NamedTuple):
    name: str
    id: int | None
    operands: Mapping[int, Any]
    """By their ids."""
    order: Sequence[int]
    result: Any
    undefined: frozenset[str]
    """All that was undefined up to here."""


@dataclass
class BinaryTrace:
    """Of one trial."""

    type_of: Callable[[int], Type]
    steps: list[Executed] = field(default_factory=list)

    def note(self, run: LaunchState, one: Instruction, values: Mapping[int, Any]) -> None:
        ids = [one.operands[at] for at in one.uses()]
        known = {
            id: values[id] if id in values else run.binary.constant(id)
            for id in ids
            if id in values or id in run.binary.types.definitions
        }
        order = [id for id in ids if known.get(id) is not None]
        name = run.binary.computation(one).name if one.opname == "OpExtInst" else one.opname
        undefined = frozenset((*run.hazards.behaviour, *getattr(run.hazards, "met", ())))
        self.steps.append(Executed(name, one.result, known, order, values.get(one.result or 0), undefined))

    def shown(self, step: Executed) -> str:
        """Such as "OpShiftRightLogical(0xffffffff, 1) = 0x7fffffff"."""
        operands = ", ".join(self._text(id, step.operands[id]) for id in step.order)
        is_data = step.id is not None and step.result is not None and not isinstance(step.result, Pointer)
        return f"{step.name}({operands})" + (f" = {self._text(step.id or 0, step.result)}" if is_data else "")

    def _text(self, id: int, value: Any) -> str:
        if isinstance(value, Pointer):
            return "pointer"
        if isinstance(value, tuple):
            lanes = [self._text(id, one) for one in value[:MOST_LANES]]
            return f"[{', '.join(lanes)}{', ...' * (len(value) > MOST_LANES)}]"
        if not isinstance(value, Term) or value.known is None:
            return "undefined"
        type_ = self.type_of(id)
        if isinstance(scalar := getattr(type_, "element", type_), FloatType):
            return f"{float_of(scalar, value.number):.9g}"
        if value.width == 1:
            return str(bool(value.number)).lower()
        return str(value.number) if value.number < 1 << 16 else hex(value.number)

    def with_makers(self, step: Executed) -> tuple[str, ...]:
        """It and, before it, the instructions that computed its operands."""
        earlier = {one.id: one for one in self.steps[: self.steps.index(step)] if one.name != "OpLoad"}
        makers = [earlier[id] for id in dict.fromkeys(step.order) if id in earlier]
        return tuple(map(self.shown, [*(one for one in makers if one.name != "OpVariable"), step]))

    def discarded(self) -> set[int]:
        """The values that only go into the choices that selections pass over."""
        used: set[int] = set()
        unused: set[int] = set()
        for step in reversed(self.steps):
            is_lost = step.id in unused and step.id not in used
            taken = () if is_lost else step.order
            if taken and step.name == "OpSelect" and isinstance(test := step.operands[taken[0]], Term):
                taken = taken if test.known is None else (taken[0], taken[1 if test.known else -1])
            used.update(taken)
            unused.update(step.order)
        return unused - used

    def positions(self, variable: int) -> set[int]:
        """The places in the variable's array that its access chains add up to."""
        found: dict[int | None, int] = {}
        for step in self.steps:
            if "AccessChain" in step.name and step.result.variable == variable:
                base, *indices = step.order
                found[step.id] = found.get(base, 0) + sum(step.operands[one].known or 0 for one in indices)
        bases = {step.order[0] for step in self.steps if "AccessChain" in step.name}
        return {position for id, position in found.items() if id not in bases}

    def accesses(self, variable: int) -> Iterator[Executed]:
        for step in self.steps:
            pointers = (one for one in step.operands.values() if isinstance(one, Pointer))
            if "AccessChain" not in step.name and any(one.variable == variable for one in pointers):
                yield step


def _holds(value: Any, type_: Type, number: Any) -> bool:
    """Whether some lane of a SPIR-V value is this number, of a type that may be narrower."""
    if isinstance(value, tuple):
        return any(_holds(one, type_, number) for one in value)
    if not isinstance(value, Term) or value.known is None:
        return False
    if isinstance(scalar := scalar_of(type_), FloatType):
        own = float_of(_FLOATS[value.width], value.number) if value.width in _FLOATS else None
        return own is not None and bool(own == number or (np.isnan(own) and np.isnan(number)))
    width = getattr(scalar, "width", value.width)
    return value.width >= width and bool(value.number % (1 << width) == number)


def first_wrong(experiment: Experiment, traces: Sequence[BinaryTrace]) -> tuple[Executed | None, bool]:
    """The first instruction that, in every trial, gives the wrong output's value.

    And whether it is a selection that had the right value as its other choice.
    """
    value = next((one for one, wrong in experiment.wrong_scalars.items() if wrong[0].any()), None)
    if value is None:
        return None, False
    wrong, got = experiment.wrong_scalars[value], experiment.outputs[value]
    right = experiment.expectation.values[value].reshape(got.shape)
    right = right if right.dtype == object else right["value"]
    exempt = experiment.expectation.exempt(value).reshape(got.shape)
    lanes = {
        trial: wrong[trial if wrong[trial].any() else 0].argmax()
        for trial in range(len(traces))
        if not experiment.stopped[trial] and not exempt[trial].any()
    } | {0: wrong[0].argmax()}
    givers = {
        trial: {
            step.id: step for step in traces[trial].steps if _holds(step.result, value.type, got[trial, lane])
        }
        for trial, lane in lanes.items()
    }
    common = givers[0].keys() - traces[0].discarded()
    common.intersection_update(*givers.values())
    step = next((one for id, one in givers[0].items() if id in common), None)
    if step is None or step.name != "OpSelect" or getattr(scalar_of(value.type), "width", 0) == 1:
        return step, False
    choices = (
        (tuple(givers[trial][step.id].operands[id] for id in step.order[1:]), right[trial, lane])
        for trial, lane in lanes.items()
    )
    return step, all(_holds(both, value.type, number) for both, number in choices)


class AddressFault(NamedTuple):
    kind: str
    explanation: str
    op: Operation | None
    variable: int


def address_fault(
    experiment: Experiment, traces: Sequence[BinaryTrace], buffers: Mapping[int, CellLayout]
) -> AddressFault | None:
    """How the elements that the binary reaches differ from those that the source names."""
    for variable, buffer in buffers.items():
        element = scalar_of(buffer.buffer.memref.type)
        stored = (
            max(element.width, 8 * (element.width == 1)) if isinstance(element, IntegerType) else buffer.width
        )
        packed, ops = max(buffer.width // stored, 1), list(_accesses(experiment, buffer))
        sharing = f"though {packed} elements share each"
        if packed > 1 and any(one.name not in _ON_PARTS for one in traces[0].accesses(variable)):
            return AddressFault(
                "packing-ignored", f"accesses whole words, {sharing}", next(iter(ops[-1:]), None), variable
            )
        for op in ops if not buffer.texels else ():
            memref = next(one.type for one in op.operands if isinstance(one.type, MemRefType))
            strides, offset = layout.strides_and_offset(memref) or ((None,), None)
            indices = [experiment.operand(one) for one in op.operands if one.type == INDEX][-len(strides) :]
            columns = [one.u[:, 0] for one in indices if isinstance(one, Bits)] if strides else []
            if offset is None or None in strides or len(columns) != len(strides) or memref.element != element:
                continue
            plain, dense = (
                sum(
                    (one * (stride or 0) for one, stride in zip(columns, each, strict=True)),
                    np.zeros(len(traces), object),
                )
                for each in (strides, layout.row_major(memref.shape or ()))
            )
            guesses = {
                ("", ""): (plain + offset) // packed,
                ("offset-ignored", "leaves out the offset"): plain // packed,
                ("offset-twice", "adds the offset twice"): (plain + 2 * offset) // packed,
                ("strides-ignored", "ignores the strides"): (dense + offset) // packed,
                ("packing-ignored", f"indexes words by element, {sharing}"): plain + offset,
            }
            reached = [one.positions(variable) for one in traces]
            for (kind, said), guess in guesses.items():
                if reached[0] and all(
                    number in own for number, own in zip(guess, reached, strict=True) if own
                ):
                    if not kind:
                        break
                    return AddressFault(kind, said, op, variable)
    return None


def _accesses(experiment: Experiment, buffer: CellLayout) -> Iterator[Operation]:
    """The source's ops that reach the buffer, also through views."""
    views = set(filter(is_memref, buffer.buffer.values))
    for op in experiment.case.operations:
        if views.intersection(op.operands):
            views.update(filter(is_memref, op.results))
            yield from [op] * (not any(map(is_memref, op.results)))
