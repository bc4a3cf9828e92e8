"""Running compute shaders on a Vulkan device, in a process of its own."""

from spvcheck.runtimes.vulkan.devices import choose_device, list_devices
from spvcheck.runtimes.vulkan.jobs import DeviceInfo, DeviceLost, Job, Ran, Resource, Unsupported
from spvcheck.runtimes.vulkan.runner import Runner

__all__ = [
    "DeviceInfo",
    "DeviceLost",
    "Job",
    "Ran",
    "Resource",
    "Runner",
    "Unsupported",
    "choose_device",
    "list_devices",
]
