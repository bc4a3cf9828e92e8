"""Vulkan as a runtime: a kernel's binary as a compute shader, with its buffers laid out as it declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from spvcheck.ir.binary import Binary
from spvcheck.ir.kernel import ENTRY
from spvcheck.runtimes import device_loss, loop_limit
from spvcheck.runtimes.buffers import buffer_variables, host_buffer
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output, Runtime
from spvcheck.runtimes.vulkan.jobs import DriverError, Job, Resource, UnsupportedError
from spvcheck.runtimes.vulkan.runner import Runner
from spvcheck.semantics import machine
from spvcheck.semantics.ops.reals import Array

MOST_ITERATIONS = 5 * machine.MOST_ITERATIONS
"""The binary's loops are stopped after this many, which no trial that is run comes near in the source."""

_KINDS: dict[str, Literal["storage", "uniform", "push"]] = {
    "StorageBuffer": "storage", "Uniform": "uniform", "PushConstant": "push",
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
        hosts, resources = [], []
        for binding, (memref, variable) in enumerate(buffer_variables(case, Binary.decode(binary))):
            if variable is None or variable.type.storage_class not in _KINDS:
                raise CannotRunError(f"the binary has no buffer for argument {binding}")
            hosts.append(host_buffer(memref, variable.type, case.options))
            resources.append(Resource(_KINDS[variable.type.storage_class], binding))
        if not hosts:
            raise CannotRunError("the kernel has no buffers")
        given = list(zip(*(host.encode(bits) for host, bits in zip(hosts, inputs, strict=True)), strict=True))
        limited = loop_limit.limited(binary, MOST_ITERATIONS)
        job = Job(limited, ENTRY, tuple(resources), given, executable.features, case.launch.groups)
        try:
            ran = self.runner().run(job)
        except UnsupportedError as error:
            raise CannotRunError(str(error)) from None
        except DriverError as error:
            raise device_loss.diagnosed(error, self.runner()) from None
        finals = list(zip(hosts, zip(*ran, strict=True), strict=True))
        writes = (host.first_out_of_bounds(final) for host, final in finals)
        return Output(
            [host.decode(final) for host, final in finals],
            [(number, *write) for number, write in enumerate(writes) if write],
            lambda: {} if limited == binary else self._stopped(job, binary, ran),
        )

    def _stopped(self, job: Job, binary: bytes, ran: list[list[bytes]]) -> dict[int, str]:
        """The trials whose results depend on where the loops are stopped."""
        try:
            others = self.runner().run(replace(job, binary=loop_limit.limited(binary, MOST_ITERATIONS + 1)))
        except (UnsupportedError, DriverError):
            return {}
        said = f"a loop was stopped after {MOST_ITERATIONS:,} iterations"
        return {row: said for row, final in enumerate(ran) if final != others[row]}
