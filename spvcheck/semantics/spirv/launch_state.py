"""What the invocations of one launch share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from spvcheck.ir.binary import Instruction
from spvcheck.ir.builtin import Type
from spvcheck.semantics.spirv.loading import LoadedBinary
from spvcheck.semantics.spirv.races import RaceDetector
from spvcheck.semantics.spirv.storage import Cells
from spvcheck.semantics.spirv.values import (
    Arithmetic,
    Hazards,
    Value,
)
from spvcheck.semantics.symbolic.terms import FALSE, Term, UnmodelledError

Observer = Callable[["LaunchState", Instruction, Mapping[int, Value]], None]


class StepLimitError(UnmodelledError):
    """The run was stopped."""


@dataclass
class LaunchState:
    binary: LoadedBinary
    most_iterations: int
    """How often a loop with a symbolic exit is unrolled."""
    most_steps: int = 20_000
    hazards: Hazards = field(default_factory=Hazards)
    arithmetic: Arithmetic = field(default_factory=Arithmetic)
    races: RaceDetector | None = None
    """None where there is one invocation."""
    unfinished: Term = FALSE
    """The condition under which a loop runs for more than `most_iterations`."""
    steps: int = 0
    subgroup_size: int | None = None
    """None if it is not known. A subgroup has consecutive invocations."""
    arguments: Mapping[int, Value] = field(default_factory=dict)
    """Of the function that runs, apart from pointers."""
    result: Value = None
    """What it has returned."""
    specialization: Mapping[int, Term] = field(default_factory=dict)
    """By the ids that a host knows the constants by."""
    call_import: Callable[[int, Sequence[Type], Sequence[Value]], Value] | None = None
    """From a function without a body, and what its arguments are or point at, to its result."""
    write_through: Callable[[int, Cells, dict[int, Cells]], None] | None = None
    """Is given a variable that was written, what it held before, and all memory, to update its aliases."""
    observe: Observer | None = None
    """Is given each instruction that has run, with the values of its invocation."""

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.most_steps:
            raise StepLimitError(f"the binary takes more than {self.most_steps} steps")
