"""What a kernel must compute for some inputs, and how much those inputs can show."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spvcheck.ir.program import Operation, Value
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.marks import POISON
from spvcheck.semantics.ops.reals import Array

WIDEST_SHARE, WIDEST_AT_ZERO = 1 / 4, 2**-10
"""A float's bound says too little if it exceeds this share of the value, or this size around zero."""

Outcome = tuple[int, str]
"""The id of an op's first result, and one way in which its operands compare or its test comes out."""


class Loss(NamedTuple):
    """Why a trial was left out, or a scalar exempted."""

    op: Operation | None
    how: str
    """What the op does, as the rest of a sentence."""


@dataclass(frozen=True)
class Expectation:
    """In each array, the first axis is the trial."""

    inputs: Inputs
    values: dict[Value, Array]
    """Every value, memrefs as they are at the end. In a region: from the last time that it ran."""
    marks: dict[Value, Array]
    """For those outputs that have any, the marks of their scalars."""
    outputs: dict[Value, Array]
    """For each result, and each argument that an op writes to: the scalars that the kernel gives a value."""
    defined: Array
    """The trials without undefined behaviour."""
    runnable: Array
    """The defined trials in which no loop, index or divisor depends on what Vulkan does not promise."""
    outcomes: dict[Outcome, Array]
    """For the ops whose operands vary with the inputs: the trials that reach each outcome."""
    dropped: Loss | None = None
    """What left out the most trials."""
    exempted: Loss | None = None
    """What marked scalars in the most trials."""
    races: bool = False
    """Whether some trials do not count as defined only because invocations race in them."""
    iterations: int = 0
    """The most that one invocation's loops ran in a defined trial."""

    @cached_property
    def promised(self) -> Array:
        """The runnable trials in which no output is exempt."""
        exempt = [by_trial(self.outputs[value] & (marks != 0)) for value, marks in self.marks.items()]
        return np.asarray(self.runnable & ~np.any([one.any(axis=1) for one in exempt], axis=0))

    def exempt(self, value: Value, *, only_poison: bool = False) -> Array:
        """The scalars of an argument or a result that may hold anything."""
        marks = self.marks.get(value, np.zeros(self.values[value].shape, np.int8))
        return np.asarray((marks & POISON if only_poison else marks) != 0)

    def written(self, value: Value) -> Array:
        """The scalars of an output that runnable trials give a value, in a row for each trial."""
        return np.asarray(by_trial(self.outputs[value]) & self.runnable[:, None])

    def compared(self, value: Value) -> Array:
        """Those of them that are held to a value or a bound."""
        return np.asarray(self.written(value) & ~by_trial(self.exempt(value)))

    @cached_property
    def informative(self) -> dict[Value, Array]:
        """For each output, the compared scalars whose bound is narrow enough to show a fault."""
        found = {value: self.compared(value) for value in self.outputs}
        for value, compared in found.items():
            if (floats := by_trial(self.values[value])).dtype != object:
                size = abs(floats["value"])
                compared &= ~(floats["error"] > np.where(size == 0, WIDEST_AT_ZERO, WIDEST_SHARE * size))
        return found

    @property
    def evidence(self) -> dict[str, int]:
        compared = sum(int(self.compared(value).sum()) for value in self.outputs)
        written = sum(int(self.written(value).sum()) for value in self.outputs)
        return {"inputs": int(self.runnable.sum()), "compared": compared, "exempt": written - compared}

    @cached_property
    def unchecked(self) -> dict[Value, str]:
        """The outputs in which these inputs could not show a fault, and why."""
        found = {}
        for value, informative in self.informative.items():
            if informative.any():
                if self._is_trivial(value):
                    found[value] = "varies only for inputs on which it cannot be compared"
            elif self.compared(value).any():
                found[value] = "has bounds so wide that a wrong result would pass"
            elif self.written(value).any():
                found[value] = "is exempt for every input that was tried"
            else:
                found[value] = "is written for no input that was tried"
        return found

    def _is_trivial(self, value: Value) -> bool:
        numbers, shown = by_trial(self.values[value]), self.informative[value]
        if shown.all():
            return False
        meant = by_trial(self.outputs[value] & ~self.exempt(value, only_poison=True)) & self.defined[:, None]
        if numbers.dtype != object:
            numbers = numbers["value"]
            meant &= np.isfinite(numbers)
        usual = np.take_along_axis(numbers, shown.argmax(axis=0)[None], 0)
        other = (numbers != usual) & shown.any(axis=0)
        return bool((other & meant).any() and not (other & shown).any())


def by_trial(array: Array) -> Array:
    """A row of scalars for each trial."""
    return array.reshape(len(array), -1)
