"""Calling a compiled module with IREE's runtime, in a child process."""

import os
import signal
from functools import partial

from spvcheck.errors import ToolError
from spvcheck.runtimes.driver_process import DriverProcess, Trials
from spvcheck.runtimes.iree import iree_host
from spvcheck.runtimes.iree.iree_host import ModuleCall
from spvcheck.runtimes.vulkan.devices import START_SECONDS, is_lavapipe, start_child
from spvcheck.runtimes.vulkan.jobs import DeviceInfo
from spvcheck.tools.child import Child, ChildLostError
from spvcheck.tools.discovery import VulkanRuntime
from spvcheck.tools.iree import IreeTools

SECONDS, GROWTH_BYTES = 30, 300 << 20


class IreeRunner:
    """There is a process for each device, and for each size of lavapipe's subgroups."""

    def __init__(self, tools: IreeTools, vulkan: VulkanRuntime) -> None:
        self._tools, self._vulkan = tools, vulkan
        self.processes: dict[tuple[DeviceInfo | None, int | None], DriverProcess] = {}

    def run(self, call: ModuleCall, device: DeviceInfo | None, lanes: int | None = None) -> Trials:
        """On a Vulkan device, or (None) on the CPU. Raises UnsupportedError, DriverError or ToolError."""
        process = DriverProcess(partial(self._start, device, lanes), SECONDS, GROWTH_BYTES)
        process = self.processes.setdefault((device, lanes), process)
        _signal(process, signal.SIGCONT)
        try:
            return process.run(call)
        finally:
            # On lavapipe, two threads of an idle device each keep a core busy.
            _signal(process, signal.SIGSTOP)

    def close(self) -> None:
        for process in self.processes.values():
            process.close()

    def _start(self, device: DeviceInfo | None, lanes: int | None) -> Child:
        if not self._tools.packages:
            raise ToolError("this build of IREE has no Python bindings: set IREE_BUILD_PYTHON_BINDINGS")
        bundled = device is None or device.bundled
        child, loaders = start_child(
            "IREE's runtime", iree_host.__name__, self._vulkan, bundled=bundled, lanes=lanes
        )
        # Lavapipe's name has the width of its vectors.
        name = device and (device.name.partition(",")[0] if is_lavapipe(device) else device.name)
        try:
            child.ask((self._tools.packages, loaders, name), START_SECONDS)
        except ChildLostError as error:
            raise ToolError(f"IREE's runtime does not start: {error}") from error
        return child


def _signal(process: DriverProcess, number: int) -> None:
    if process.child and process.child.alive:
        os.kill(process.child.pid, number)
