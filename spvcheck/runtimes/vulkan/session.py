"""Running jobs on one physical device, with a logical device for each recent set of features."""

from spvcheck.runtimes.vulkan.dispatch import dispatch
from spvcheck.runtimes.vulkan.instance import Instance
from spvcheck.runtimes.vulkan.jobs import DeviceLost, DriverError, Job, Ran, Unsupported, UnsupportedError
from spvcheck.runtimes.vulkan.logical import LogicalDevice
from spvcheck.runtimes.vulkan.physical import PhysicalDevice

# Each takes megabytes: about 13 on lavapipe.
KEPT_DEVICES = 4


class Session:
    def __init__(self, instance: Instance, physical: PhysicalDevice, *, exact_features: bool) -> None:
        self._instance, self._physical, self._exact = instance, physical, exact_features
        self._devices: dict[frozenset[str], LogicalDevice] = {}  # The most recently used is last.

    def run(self, job: Job) -> Ran | Unsupported | DeviceLost:
        try:
            trials = dispatch(self._device(self._physical.to_enable(job)), job)
        except UnsupportedError as error:
            return Unsupported(str(error))
        except DriverError as error:
            return DeviceLost("; ".join([str(error), *self._instance.take_messages()]))
        return Ran(trials, self._instance.take_messages())

    def _device(self, enabled: frozenset[str]) -> LogicalDevice:
        if not self._exact:
            enabled = enabled.union(*self._devices or [self._physical.all_features()])
        device = self._devices.pop(enabled, None)
        if len(self._devices) >= (KEPT_DEVICES if self._exact else 1):
            self._devices.pop(next(iter(self._devices))).close()
        self._devices[enabled] = device or LogicalDevice(self._physical, enabled)
        return self._devices[enabled]
