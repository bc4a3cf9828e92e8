"""Vulkan as a runtime: a kernel's binary as a compute shader, with its buffers laid out as it declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from spvcheck.ir.binary import Binary
from spvcheck.ir.kernel import ENTRY
from spvcheck.runtimes import device_loss, subgroup_layout
from spvcheck.runtimes.buffers import buffer_variables, host_buffer
from spvcheck.runtimes.driver_process import Trials
from spvcheck.runtimes.float_controls import preserving
from spvcheck.runtimes.limited_run import run_limited
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output, Runtime
from spvcheck.runtimes.texels import texels_of
from spvcheck.runtimes.vulkan.jobs import DriverError, Image, Job, Resource
from spvcheck.runtimes.vulkan.runner import Runner
from spvcheck.semantics.dataflow import uses_subgroups
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.specials import FLOAT_CONTROLS

_KINDS: dict[str, Literal["storage", "uniform", "push", "physical"]] = {
    "StorageBuffer": "storage", "Uniform": "uniform", "PushConstant": "push",
    "PhysicalStorageBuffer": "physical",
}  # fmt: skip


@dataclass(frozen=True)
class Vulkan(Runtime):
    runner: Callable[[], Runner]
    """Called only when a device is needed."""

    @property
    def name(self) -> str:
        return self.runner().device.name

    def refusal(self, executable: Executable) -> str | None:
        if executable.case.target.is_kernel:
            return "Vulkan takes no Kernel modules"
        # It could take a real GPU's driver down with it.
        if not executable.safe and self.runner().device.kind != "cpu":
            return "a binary that is invalid or overruns an array is run only on a CPU device"
        return None

    def run(self, executable: Executable, inputs: Sequence[Array]) -> Output:
        case, binary = executable.case, executable.binary
        lanes = self._subgroup_size(executable)
        hosts, resources = [], []
        for binding, (memref, variable) in enumerate(buffer_variables(case, Binary.decode(binary))):
            if variable and (texels := texels_of(memref, variable.type)):
                hosts.append(host_buffer(texels.memref, texels.buffer, case.options))
                resources.append(Resource("image", binding, Image(texels.format, texels.extent)))
                continue
            if variable is None or variable.type.storage_class not in _KINDS:
                raise CannotRunError(f"the binary has no buffer for argument {binding}")
            hosts.append(host_buffer(memref, variable.type, case.options))
            resources.append(Resource(_KINDS[variable.type.storage_class], binding))

        def submit(limited: bytes, trials: Sequence[Sequence[bytes]]) -> Trials:
            job = Job(
                limited, ENTRY, tuple(resources), trials, executable.features, case.launch.groups, lanes
            )
            try:
                return self.runner().run(job)
            except DriverError as error:
                raise device_loss.diagnosed(error, self.runner()) from None

        if case.target.allows(FLOAT_CONTROLS):
            binary = preserving(binary)
        return run_limited(case, binary, hosts, inputs, submit)

    def _subgroup_size(self, executable: Executable) -> int | None:
        """None if it does not matter."""
        if not uses_subgroups(case := executable.case):
            return None
        if not executable.safe:
            raise CannotRunError("a binary with subgroup ops is invalid or overruns an array")
        if reason := subgroup_layout.why_unfit(
            self.runner(), case.launch.workgroup, case.target.subgroup_size
        ):
            raise CannotRunError(reason)
        return case.target.subgroup_size
