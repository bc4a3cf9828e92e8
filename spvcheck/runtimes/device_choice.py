"""Which devices the user's `--device` options name, among Vulkan's and OpenCL's."""

from collections.abc import Sequence
from dataclasses import dataclass

from spvcheck.errors import ToolError
from spvcheck.runtimes.opencl.messages import OpenClDevice
from spvcheck.runtimes.opencl.platforms import opencl_devices
from spvcheck.runtimes.vulkan.devices import choose_device, is_named
from spvcheck.runtimes.vulkan.jobs import DeviceInfo
from spvcheck.tools.pocl import find_pocl


@dataclass(frozen=True)
class OpenClChoice:
    devices: tuple[OpenClDevice, ...] = ()
    """The first one runs the kernels."""
    why_none: str = ""


def choose_opencl(*, install: bool, named: Sequence[DeviceInfo] = ()) -> OpenClChoice:
    """Having no OpenCL is no error, as only the Kernel flavour needs it."""
    try:
        devices = opencl_devices(install=install)
    except ToolError as error:
        return OpenClChoice(why_none=str(error))
    first = [device for device in named if isinstance(device, OpenClDevice)]
    return OpenClChoice(tuple(dict.fromkeys([*first, *devices])))


def named_devices(
    names: Sequence[str], vulkan: Sequence[DeviceInfo], *, install: bool = True
) -> list[DeviceInfo]:
    """For each name the first device that has it, of Vulkan or else of OpenCL. "pocl" installs PoCL."""
    devices = list(vulkan)
    if unmatched := [name for name in names if not any(is_named(device, name) for device in vulkan)]:
        if "pocl" in map(str.lower, unmatched):
            find_pocl(install=install)
        devices += choose_opencl(install=False).devices
    return list(dict.fromkeys(choose_device(devices, name) for name in names))
