"""Running jobs in a child that is replaced whenever it is lost or has grown."""

from dataclasses import replace

from spvcheck.errors import ToolError
from spvcheck.runtimes.vulkan.devices import is_lavapipe, other_lanes, start_driver
from spvcheck.runtimes.vulkan.jobs import DeviceInfo, DriverError, Job, UnsupportedError
from spvcheck.runtimes.vulkan.needs import read_needs
from spvcheck.tools.child import Child, ChildLostError
from spvcheck.tools.discovery import VulkanRuntime

# How much a child may grow after its first job. Drivers leak.
GROWTH_BYTES = 50 << 20


class Runner:
    """Runs jobs on `device`, one at a time, each within `seconds`. Use one runner for each thread.

    Each job gets a logical device with just the features that it needs. With `exact_features=False`, one
    device with all of them serves instead, which is much faster where they vary.

    A lavapipe has one subgroup size, so there is a further runner for each size that a job asks for.
    """

    def __init__(
        self, runtime: VulkanRuntime, device: DeviceInfo, *, seconds: float = 10, exact_features: bool = True
    ) -> None:
        self.device = device
        self._runtime = runtime
        self._seconds = seconds
        self._exact_features = exact_features
        self._child: Child | None = None
        self._ceiling: int | None = None
        self._lanes: int | None = None
        self._by_lanes: dict[int, Runner] = {}

    def run(self, job: Job) -> list[list[bytes]]:
        """The final bytes of each resource in each trial. Raises UnsupportedError or DriverError.

        A ToolError means that the device cannot be opened, or that the runner itself is at fault.
        """
        if not self._lanes and job.subgroup_size in other_lanes(self.device):
            return self._with_lanes(job.subgroup_size).run(job)
        child = self._child if self._child and self._child.alive else self._start()
        needs = read_needs(job.binary, job.entry)
        try:
            answer: list[list[bytes]] | str = child.ask((job, needs), self._seconds)
        except ChildLostError as error:
            raise DriverError(str(error)) from None
        if isinstance(answer, str):
            raise UnsupportedError(answer)
        if self._has_grown(child):
            self._stop()
        return answer

    def close(self) -> None:
        for runner in (self, *self._by_lanes.values()):
            runner._stop()

    def _with_lanes(self, lanes: int) -> "Runner":
        if lanes not in self._by_lanes:
            runner = Runner(
                self._runtime, self.device, seconds=self._seconds, exact_features=self._exact_features
            )
            runner._lanes, self._by_lanes[lanes] = lanes, runner
        return self._by_lanes[lanes]

    def _stop(self) -> None:
        if self._child:
            self._child.close()
        self._child = self._ceiling = None

    def _start(self) -> Child:
        self._stop()
        self._child, devices = start_driver(self._runtime, bundled=self.device.bundled, lanes=self._lanes)
        if self._lanes:  # Its name has the width of its vectors.
            devices = [replace(one, name=self.device.name) if is_lavapipe(one) else one for one in devices]
        if self.device not in devices:
            self._stop()
            raise ToolError(f"the Vulkan device {self.device.name} is gone. `spvcheck doctor` lists devices.")
        self._child.send((devices.index(self.device), self._exact_features))
        return self._child

    def _has_grown(self, child: Child) -> bool:
        resident = child.resident_bytes
        self._ceiling = self._ceiling or resident + GROWTH_BYTES
        return resident > self._ceiling
