"""Running jobs in a child that is replaced whenever it is lost or has grown."""

from spvcheck.errors import ToolError
from spvcheck.runtimes.vulkan.devices import start_driver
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

    def run(self, job: Job) -> list[list[bytes]]:
        """The final bytes of each resource in each trial. Raises UnsupportedError or DriverError.

        A ToolError means that the device cannot be opened, or that the runner itself is at fault.
        """
        child = self._child if self._child and self._child.alive else self._start()
        needs = read_needs(job.binary, job.entry)
        try:
            answer: list[list[bytes]] | str = child.ask((job, needs), self._seconds)
        except ChildLostError as error:
            raise DriverError(str(error)) from None
        if isinstance(answer, str):
            raise UnsupportedError(answer)
        if self._has_grown(child):
            self.close()
        return answer

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = self._ceiling = None

    def _start(self) -> Child:
        self.close()
        self._child, devices = start_driver(self._runtime, bundled=self.device.bundled)
        if self.device not in devices:
            self.close()
            raise ToolError(f"the Vulkan device {self.device.name} is gone. `spvcheck doctor` lists devices.")
        self._child.send((devices.index(self.device), self._exact_features))
        return self._child

    def _has_grown(self, child: Child) -> bool:
        resident = child.resident_bytes
        self._ceiling = self._ceiling or resident + GROWTH_BYTES
        return resident > self._ceiling
