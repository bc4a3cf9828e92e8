"""The SPIR-V specification as a runtime: it interprets a kernel's binary, which must be valid."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spvcheck.runtimes import cells, loop_limit
from spvcheck.runtimes.limited_run import MOST_ITERATIONS
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output, Runtime
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.spirv import scheduler
from spvcheck.semantics.spirv.concrete import ChosenValues, ComputedFloats
from spvcheck.semantics.spirv.invocation import LaunchState
from spvcheck.semantics.symbolic.terms import UnmodelledError

MOST_STEPS = 300_000
"""Instructions, over all invocations and trials: a few seconds."""


@dataclass(frozen=True)
class Interpreted(Runtime):
    """`hazards` and `floats` say what a run met. A race or an overrun raises UndefinedBehaviourError."""

    hazards: ChosenValues = field(default_factory=ChosenValues)
    floats: ComputedFloats = field(default_factory=ComputedFloats)
    name: str = "the interpreted binary"

    def refusal(self, executable: Executable) -> str | None:
        return None

    def run(self, executable: Executable, inputs: Sequence[Array]) -> Output:
        try:
            return self._output(executable, inputs)
        except UnmodelledError as error:
            raise CannotRunError(str(error)) from None

    def _output(self, executable: Executable, inputs: Sequence[Array]) -> Output:
        launch = executable.case.launch
        # Endless loops stop where they do on a device.
        binary, layouts = cells.load(executable.case, loop_limit.limited(executable.binary, MOST_ITERATIONS))
        run = LaunchState(binary, 0, MOST_STEPS, self.hazards, self.floats)
        contents = {
            id: one.host.encode(bits) for (id, one), bits in zip(layouts.items(), inputs, strict=True)
        }
        for row in range(len(inputs[0]) if inputs else 0):
            before = {id: one.read(contents[id][row]) for id, one in layouts.items()}
            for id, after in scheduler.launch(run, before, launch.groups, launch.workgroup).items():
                contents[id][row] = layouts[id].written(contents[id][row], [cell.number for cell in after])
        writes = (one.host.first_out_of_bounds(contents[id]) for id, one in layouts.items())
        return Output(
            [one.host.decode(contents[id]) for id, one in layouts.items()],
            [(number, *write) for number, write in enumerate(writes) if write],
        )
