"""Running jobs on one physical device, with a logical device for each recent set of features."""

from spvcheck.toolchain.vulkan.dispatch import dispatch
from spvcheck.toolchain.vulkan.instance import Instance
from spvcheck.toolchain.vulkan.jobs import DriverError, Job, Lost, Ran, Unsupported, UnsupportedError
from spvcheck.toolchain.vulkan.logical import LogicalDevice
from spvcheck.toolchain.vulkan.physical import PhysicalDevice

KEPT_DEVICES = 16


class Session:
    def __init__(self, instance: Instance, physical: PhysicalDevice) -> None:
        self._instance, self._physical = instance, physical
        self._devices: dict[frozenset[str], LogicalDevice] = {}  # The most recently used is last.

    def run(self, job: Job) -> Ran | Unsupported | Lost:
        try:
            trials = dispatch(self._device(self._physical.to_enable(job)), job)
        except UnsupportedError as error:
            return Unsupported(str(error))
        except DriverError as error:
            return Lost("; ".join([str(error), *self._instance.take_messages()]))
        return Ran(trials, self._instance.take_messages())

    def _device(self, enabled: frozenset[str]) -> LogicalDevice:
        device = self._devices.pop(enabled, None)
        if len(self._devices) >= KEPT_DEVICES:
            self._devices.pop(next(iter(self._devices))).close()
        self._devices[enabled] = device or LogicalDevice(self._physical, enabled)
        return self._devices[enabled]
