"""Running jobs in a child that is replaced whenever it is lost or has grown."""

from typing import Self

from spvcheck.errors import ToolError
from spvcheck.runtimes.vulkan.jobs import DeviceInfo, DeviceLost, DriverError, Job, Ran, Unsupported
from spvcheck.runtimes.vulkan.link import Link
from spvcheck.tools import process
from spvcheck.tools.discovery import VulkanRuntime, find_validation_layer

# How much a child may grow after its first job. Drivers leak.
GROWTH_BYTES = 50 << 20


class Runner:
    """Runs jobs on `device`, one at a time, each within `seconds`. Use one runner for each thread.

    Each job gets a logical device with just the features that it needs. With `exact_features=False`, one
    device with all of them serves instead, which is much faster where they vary.
    """

    def __init__(
        self,
        runtime: VulkanRuntime,
        device: DeviceInfo,
        *,
        validate: bool = False,
        seconds: float = 10,
        exact_features: bool = True,
    ) -> None:
        self.device = device
        self._runtime = runtime
        self._layer = find_validation_layer() if validate else None
        self._seconds = seconds
        self._exact_features = exact_features
        self._link: Link | None = None
        self._ceiling: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def pid(self) -> int | None:
        """The child's process id, while there is one."""
        return self._link.pid if self._link and self._link.alive else None

    def run(self, job: Job) -> Ran | Unsupported | DeviceLost:
        """Raises ToolError only if the device cannot be opened or the runner itself is at fault."""
        link = self._link if self._link and self._link.alive else self._start()
        try:
            result: Ran | Unsupported | DeviceLost = link.ask(job, self._seconds)
        except DriverError as error:
            result = DeviceLost(str(error))
        if isinstance(result, DeviceLost) or (isinstance(result, Ran) and self._has_grown(link)):
            self.close()
        return result

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = self._ceiling = None

    def _start(self) -> Link:
        self.close()
        link = Link(self._runtime, bundled=self.device.bundled, layer=self._layer)
        if self.device not in link.devices:
            link.close()
            raise ToolError(f"the Vulkan device {self.device.name} is gone. `spvcheck doctor` lists devices.")
        link.choose(self.device, exact_features=self._exact_features)
        self._link = link
        return link

    def _has_grown(self, link: Link) -> bool:
        resident = process.resident_bytes(link.pid)
        self._ceiling = self._ceiling or resident + GROWTH_BYTES
        return resident > self._ceiling
