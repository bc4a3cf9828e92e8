"""Listing devices and choosing one."""

import os
from collections.abc import Sequence

from spvcheck.errors import InputError, ToolError
from spvcheck.runtimes.vulkan.jobs import DeviceInfo
from spvcheck.runtimes.vulkan.link import Link
from spvcheck.tools.discovery import DRIVER_VARIABLES, VulkanRuntime

PREFERENCE = ("discrete", "integrated", "virtual", "cpu", "other")


def list_devices(runtime: VulkanRuntime) -> list[DeviceInfo]:
    """The devices that can compute with Vulkan 1.1 or later. Raises ToolError if there is none.

    The bundled lavapipe comes first, unless the user named drivers.
    """
    sources = [False, True] if any(map(os.environ.get, DRIVER_VARIABLES)) else [True, False]
    devices: list[DeviceInfo] = []
    failures: dict[bool, str] = {}
    for bundled in sources if runtime.lavapipe else [False]:
        try:
            link = Link(runtime, bundled=bundled)
        except ToolError as error:
            failures[bundled] = f" ({error})"
        else:
            link.close()
            # Our loader finds our lavapipe among the system's drivers too.
            seen = {(device.name, device.driver) for device in devices}
            devices += [device for device in link.devices if (device.name, device.driver) not in seen]
    if not devices:
        cause = failures.get(runtime.lavapipe is not None, "")
        raise ToolError(f"there is no usable Vulkan device{cause}. Run `spvcheck doctor --install`.")
    return devices


def choose_device(devices: Sequence[DeviceInfo], name: str | None) -> DeviceInfo:
    """The first device whose name contains `name`. Without one: a real GPU, else lavapipe."""
    if not devices:
        raise ToolError("there is no usable Vulkan device. Run `spvcheck doctor --install`.")
    if name is None:
        return min(devices, key=lambda device: (PREFERENCE.index(device.kind), not _is_lavapipe(device)))
    for device in devices:
        if name.lower() in device.name.lower() or (name.lower() == "lavapipe" and _is_lavapipe(device)):
            return device
    listed = "; ".join(device.name for device in devices)
    raise InputError(f"no Vulkan device matches {name!r}. The devices are: {listed}")


def _is_lavapipe(device: DeviceInfo) -> bool:
    return device.name.startswith("llvmpipe")
