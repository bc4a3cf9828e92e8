"""The SPIR-V specification as a runtime: it interprets a kernel's binary, which must be valid."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from spvcheck.ir.kernel import KernelCase
from spvcheck.runtimes import cells, loop_limit
from spvcheck.runtimes.limited_run import iteration_limit
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output, Runtime
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.spirv import scheduler
from spvcheck.semantics.spirv.concrete import ChosenValues, ComputedFloats
from spvcheck.semantics.spirv.launch_state import LaunchState, Observer
from spvcheck.semantics.spirv.loading import LoadedBinary
from spvcheck.semantics.symbolic.terms import FALSE, UnmodelledError

MOST_STEPS = 300_000
"""Instructions, over all invocations and trials: a few seconds."""


@lru_cache(maxsize=2)
def loaded(case: KernelCase, binary: bytes) -> tuple[LoadedBinary, dict[int, cells.CellLayout]]:
    """Endless loops stop where they do on a device."""
    return cells.load(case, loop_limit.limited(binary, iteration_limit(case)))


@dataclass(frozen=True)
class Interpreted(Runtime):
    """`hazards` and `floats` say what a run met. A race or an overrun raises UndefinedBehaviourError."""

    hazards: ChosenValues = field(default_factory=ChosenValues)
    floats: ComputedFloats = field(default_factory=ComputedFloats)
    name: str = "the interpreted binary"
    most_steps: int = field(default_factory=lambda: MOST_STEPS)
    observe: Observer | None = None

    def refusal(self, executable: Executable) -> str | None:
        return None

    def run(self, executable: Executable, inputs: Sequence[Array]) -> Output:
        try:
            return self._output(executable, inputs)
        except UnmodelledError as error:
            raise CannotRunError(str(error)) from None

    def _output(self, executable: Executable, inputs: Sequence[Array]) -> Output:
        launch = executable.case.launch
        binary, layouts = loaded(executable.case, executable.binary)
        run = LaunchState(binary, 0, self.most_steps, self.hazards, self.floats, observe=self.observe)
        run.subgroup_size = executable.case.target.subgroup_size
        contents = {
            id: one.host.encode(bits) for (id, one), bits in zip(layouts.items(), inputs, strict=True)
        }
        # The same, but with ones in the cells that are no constants.
        others = {id: list(rows) for id, rows in contents.items()}
        for row in range(len(inputs[0]) if inputs else 0):
            before = {id: one.read(contents[id][row]) for id, one in layouts.items()}
            for id, after in scheduler.launch(run, before, launch.groups, launch.workgroup).items():
                for made, fill in ((contents, 0), (others, (1 << layouts[id].width) - 1)):
                    bits = [fill if cell.known is None else cell.number for cell in after]
                    made[id][row] = layouts[id].written(made[id][row], bits)
        if run.unfinished is not FALSE:
            raise CannotRunError("a loop depends on an undefined value")
        writes = (one.host.first_out_of_bounds(contents[id]) for id, one in layouts.items())
        zeros, ones = (
            [one.host.decode(made[id]) for id, one in layouts.items()] for made in (contents, others)
        )
        return Output(
            zeros,
            [(number, *write) for number, write in enumerate(writes) if write],
            unknown=[(a == 0) & (b != 0) for a, b in zip(zeros, ones, strict=True)],
        )
