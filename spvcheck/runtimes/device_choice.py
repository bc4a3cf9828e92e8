"""Which devices the user's `--device` options name, among Vulkan's and OpenCL's."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from spvcheck.errors import InputError, ToolError
from spvcheck.runtimes.opencl.messages import OpenClDevice
from spvcheck.runtimes.opencl.platforms import opencl_devices
from spvcheck.runtimes.vulkan.devices import choose_device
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
    return list(dict.fromkeys(_named(name, vulkan, install) for name in names))


def _named(name: str, vulkan: Sequence[DeviceInfo], install: bool) -> DeviceInfo:
    with suppress(InputError):
        return choose_device(vulkan, name)
    if name.lower() == "pocl":
        find_pocl(install=install)
    opencl = choose_opencl(install=False).devices
    for device in opencl:
        if name.lower() in device.name.lower():
            return device
    listed = "; ".join(device.name for device in (*vulkan, *opencl))
    raise InputError(f"no Vulkan or OpenCL device matches {name!r}. The devices are: {listed}")
