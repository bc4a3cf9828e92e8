"""Starting the driver's process, listing its devices and choosing one."""

import os
from collections.abc import Sequence

from spvcheck.errors import InputError, ToolError
from spvcheck.runtimes.vulkan import driver
from spvcheck.runtimes.vulkan.jobs import DeviceInfo
from spvcheck.tools.child import Child, ChildLostError
from spvcheck.tools.discovery import DRIVER_VARIABLES, SYSTEM_LOADER, VulkanRuntime

PREFERENCE = ("discrete", "integrated", "virtual", "cpu", "other")
START_SECONDS = 60
LAVAPIPE_LANES = (4, 8, 16)
"""The subgroup sizes that lavapipe can be started with. Asked for 32, it runs only 16 at a time."""


def start_driver(
    runtime: VulkanRuntime, *, bundled: bool, lanes: int | None = None
) -> tuple[Child, list[DeviceInfo]]:
    """A child and its devices: either the bundled lavapipe or the system's drivers, never both.

    They bring different builds of the same libraries, and a broken system driver must not break lavapipe.
    `lanes` is the size of lavapipe's subgroups.
    """
    child, loaders = start_child("the driver", driver.__name__, runtime, bundled=bundled, lanes=lanes)
    try:
        return child, child.ask((loaders, bundled), START_SECONDS)
    except (ChildLostError, ToolError) as error:
        raise ToolError(f"Vulkan does not start: {error}") from error


def start_child(
    name: str, module: str, runtime: VulkanRuntime, *, bundled: bool, lanes: int | None
) -> tuple[Child, tuple[str, ...]]:
    """A process that sees those drivers, and the loaders for it to try."""
    width = {"LP_NATIVE_VECTOR_WIDTH": str(32 * lanes)} if lanes else {}
    child = Child(name, module, _environment(runtime.lavapipe if bundled else None) | width)
    return child, (runtime.loader,) if bundled else (SYSTEM_LOADER, runtime.loader)


def list_devices(runtime: VulkanRuntime) -> list[DeviceInfo]:
    """The devices that can compute with Vulkan 1.1 or later. Raises ToolError if there is none.

    The bundled lavapipe comes first, unless the user named drivers.
    """
    sources = [False, True] if any(map(os.environ.get, DRIVER_VARIABLES)) else [True, False]
    devices: list[DeviceInfo] = []
    failures: dict[bool, str] = {}
    for bundled in sources if runtime.lavapipe else [False]:
        try:
            child, found = start_driver(runtime, bundled=bundled)
        except ToolError as error:
            failures[bundled] = f" ({error})"
        else:
            child.close()
            # Our loader finds our lavapipe among the system's drivers too.
            seen = {(device.name, device.driver) for device in devices}
            devices += [device for device in found if (device.name, device.driver) not in seen]
    if not devices:
        cause = failures.get(runtime.lavapipe is not None, "")
        raise ToolError(f"there is no usable Vulkan device{cause}. Run `spvcheck doctor --install`.")
    return devices


def choose_device(devices: Sequence[DeviceInfo], name: str | None) -> DeviceInfo:
    """The first device whose name contains `name`. Without one: a real GPU, else lavapipe."""
    if name is None:
        return min(devices, key=lambda device: (PREFERENCE.index(device.kind), not is_lavapipe(device)))
    for device in devices:
        if name.lower() in device.name.lower() or (name.lower() == "lavapipe" and is_lavapipe(device)):
            return device
    listed = "; ".join(device.name for device in devices)
    raise InputError(f"no Vulkan device matches {name!r}. The devices are: {listed}")


def other_lanes(device: DeviceInfo) -> list[int]:
    """The subgroup sizes that it has only if it is started for them."""
    return [one for one in LAVAPIPE_LANES if is_lavapipe(device) and f"{32 * one} bits" not in device.name]


def is_lavapipe(device: DeviceInfo) -> bool:
    return device.name.startswith("llvmpipe")


def _environment(manifest: str | None) -> dict[str, str]:
    env = {
        # Lavapipe spends its time on compiling a kernel, not on running it. These save two fifths of that.
        "LP_NATIVE_VECTOR_WIDTH": "128",
        "GALLIVM_PERF": "nopt",
        **os.environ,
        "MESA_SHADER_CACHE_DISABLE": "true",
        "__GL_SHADER_DISK_CACHE": "0",
        # Lavapipe then computes on its queue's thread, with no pool.
        "LP_NUM_THREADS": "0",
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
    }
    if manifest:
        env["VK_DRIVER_FILES"] = env["VK_ICD_FILENAMES"] = manifest
        for name in ("VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"):
            env.pop(name, None)
    return env
