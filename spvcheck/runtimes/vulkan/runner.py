"""Running jobs on a Vulkan device, in a child process."""

from dataclasses import replace

from spvcheck.errors import ToolError
from spvcheck.runtimes.driver_process import DriverProcess
from spvcheck.runtimes.vulkan.devices import is_lavapipe, other_lanes, start_driver
from spvcheck.runtimes.vulkan.jobs import DeviceInfo, Job
from spvcheck.runtimes.vulkan.needs import read_needs
from spvcheck.tools.child import Child
from spvcheck.tools.discovery import VulkanRuntime

GROWTH_BYTES, GPU_GROWTH_BYTES = 50 << 20, 400 << 20
"""A GPU's driver is slow to start, and keeps what it has compiled."""


class Runner:
    """Runs jobs on `device`, one at a time, each within `seconds`. Use one runner for each thread.

    One logical device with every feature serves all jobs. With `exact_features`, each job gets one with
    just those that it needs, so that the validation layer can tell whether `read_needs` missed any.

    A lavapipe has one subgroup size, so there is a further runner for each size that a job asks for.
    """

    def __init__(
        self, runtime: VulkanRuntime, device: DeviceInfo, *, seconds: float = 10, exact_features: bool = False
    ) -> None:
        self.device = device
        self._runtime = runtime
        self._seconds = seconds
        self._exact_features = exact_features
        growth = GROWTH_BYTES if device.kind == "cpu" else GPU_GROWTH_BYTES
        self.process = DriverProcess(self._start, seconds, growth)
        self._lanes: int | None = None
        self._by_lanes: dict[int, Runner] = {}

    def run(self, job: Job) -> list[list[bytes]]:
        """The final bytes of each resource in each trial. Raises UnsupportedError or DriverError.

        A ToolError means that the device cannot be opened, or that the runner itself is at fault.
        """
        if not self._lanes and job.subgroup_size in other_lanes(self.device):
            return self._with_lanes(job.subgroup_size).run(job)
        return self.process.run((job, read_needs(job.binary, job.entry)))

    def close(self) -> None:
        for runner in (self, *self._by_lanes.values()):
            runner.process.close()

    def _with_lanes(self, lanes: int) -> "Runner":
        if lanes not in self._by_lanes:
            runner = Runner(
                self._runtime, self.device, seconds=self._seconds, exact_features=self._exact_features
            )
            runner._lanes, self._by_lanes[lanes] = lanes, runner
        return self._by_lanes[lanes]

    def _start(self) -> Child:
        child, devices = start_driver(self._runtime, bundled=self.device.bundled, lanes=self._lanes)
        if self._lanes:  # Its name has the width of its vectors.
            devices = [replace(one, name=self.device.name) if is_lavapipe(one) else one for one in devices]
        if self.device not in devices:
            child.close()
            raise ToolError(f"the Vulkan device {self.device.name} is gone. `spvcheck doctor` lists devices.")
        child.send((devices.index(self.device), self._exact_features))
        return child
