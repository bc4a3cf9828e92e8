"""Running compute shaders on a Vulkan device, in a process of its own."""

from spvcheck.toolchain.vulkan.devices import choose_device, list_devices
from spvcheck.toolchain.vulkan.jobs import DeviceInfo, Job, Lost, Ran, Resource, Unsupported
from spvcheck.toolchain.vulkan.runner import Runner

__all__ = [
    "DeviceInfo",
    "Job",
    "Lost",
    "Ran",
    "Resource",
    "Runner",
    "Unsupported",
    "choose_device",
    "list_devices",
]
