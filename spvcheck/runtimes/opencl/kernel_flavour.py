"""OpenCL as a runtime: a binary of the Kernel flavour, with its arguments laid out as it declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from spvcheck.errors import ToolError
from spvcheck.ir.binary import Binary
from spvcheck.ir.kernel import ENTRY
from spvcheck.runtimes import cells
from spvcheck.runtimes.driver_process import Trials
from spvcheck.runtimes.limited_run import run_limited
from spvcheck.runtimes.opencl.addressing import for_addresses
from spvcheck.runtimes.opencl.environment import lack
from spvcheck.runtimes.opencl.messages import KernelJob
from spvcheck.runtimes.opencl.platforms import OpenClRunner
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output, Runtime
from spvcheck.semantics.dataflow import uses_subgroups
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.symbolic.terms import UnmodelledError


@dataclass(frozen=True)
class OpenCl(Runtime):
    runner: Callable[[], OpenClRunner]
    """Called only when a device is needed. Raises ToolError if there is none."""

    @property
    def name(self) -> str:
        return self.runner().device.name

    def refusal(self, executable: Executable) -> str | None:
        return None if executable.case.target.is_kernel else "OpenCL takes no shaders"

    def run(self, executable: Executable, inputs: Sequence[Array]) -> Output:
        # A CPU device is no safer: it would write to the memory of the process that runs later kernels.
        if not executable.safe:
            raise CannotRunError("OpenCL is given no binary that is invalid or overruns an array")
        if uses_subgroups(executable.case):
            raise CannotRunError("OpenCL cannot be asked for the target's subgroup size")
        try:
            return self._output(executable, inputs)
        except (UnmodelledError, ToolError) as error:
            raise CannotRunError(str(error)) from None

    def _output(self, executable: Executable, inputs: Sequence[Array]) -> Output:
        runner, launch, binary = self.runner(), executable.case.launch, Binary.decode(executable.binary)
        if reason := lack(binary, runner.device):
            raise CannotRunError(reason)
        layouts = list(cells.load(executable.case, executable.binary)[1].values())
        by_value = {number: one.width // 8 for number, one in enumerate(layouts) if one.buffer.by_value}

        def submit(limited: bytes, trials: Sequence[Sequence[bytes]]) -> Trials:
            return runner.run(KernelJob(limited, ENTRY, trials, launch.workgroup, launch.groups, by_value))

        fitted = for_addresses(binary, runner.device.address_bits).encode()
        return run_limited(executable.case, fitted, [one.host for one in layouts], inputs, submit)
