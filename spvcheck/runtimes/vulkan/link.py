"""The parent's end of one child process.

A child sees either the bundled lavapipe or the system's drivers, never both. They bring different builds
of the same libraries, and a broken system driver must not take lavapipe with it.
"""

import os
import socket
import subprocess
import tempfile
from multiprocessing.connection import Connection
from typing import Any

from spvcheck.errors import ToolError
from spvcheck.runtimes.vulkan.child import LoaderConfig
from spvcheck.runtimes.vulkan.jobs import DeviceInfo, DriverError
from spvcheck.tools import process
from spvcheck.tools.discovery import SYSTEM_LOADER, VulkanRuntime
from spvcheck.tools.install import python_command

START_SECONDS = 60


class Link:
    """Starts a child and learns its `devices`, or raises ToolError. `layer` is a folder of manifests."""

    def __init__(self, runtime: VulkanRuntime, *, bundled: bool, layer: str | None = None) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            try:
                self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed in close)
                self._child = subprocess.Popen(
                    [*python_command(LoaderConfig.__module__), str(theirs.fileno()), str(os.getpid())],
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=[theirs.fileno()],
                    env=_environment(runtime.lavapipe if bundled else None, layer),
                    start_new_session=True,
                )
            except OSError as error:
                raise ToolError(f"cannot start the Vulkan runner: {error}") from error
            self._connection = Connection(ours.detach())
        self.pid = self._child.pid
        process.limit(self.pid, memory=process.MEMORY_LIMIT)
        loaders = (runtime.loader,) if bundled else (SYSTEM_LOADER, runtime.loader)
        try:
            self.devices: list[DeviceInfo] = self.ask(
                LoaderConfig(loaders, bundled, bool(layer)), START_SECONDS
            )
        except (DriverError, ToolError) as error:
            raise ToolError(f"Vulkan does not start: {error}") from error

    def choose(self, device: DeviceInfo, *, exact_features: bool) -> None:
        self._connection.send((self.devices.index(device), exact_features))

    def ask(self, message: object, seconds: float) -> Any:
        """The child's answer. Any failure closes the link; a crash or a hang raises DriverError."""
        try:
            answer = self._exchange(message, seconds)
            if isinstance(answer, ToolError):
                raise answer
        except BaseException:
            # After an interruption too: a late answer would be taken for that of the next job.
            self.close()
            raise
        return answer

    def _exchange(self, message: object, seconds: float) -> Any:
        self._log.seek(0)
        self._log.truncate()
        try:
            self._connection.send(message)
            if not self._connection.poll(seconds):
                raise DriverError(f"the driver hung: no answer within {seconds:g} s")
            return self._connection.recv()
        except (EOFError, OSError):
            raise DriverError(self._cause_of_death()) from None

    def _cause_of_death(self) -> str:
        self._child.kill()  # This does not change the status of a child that is already dying.
        return process.obituary("the driver crashed", self._child.wait(), self._log)

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._connection.close()
        self._log.close()


def _environment(driver: str | None, layer: str | None) -> dict[str, str]:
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
    if driver:
        env["VK_DRIVER_FILES"] = env["VK_ICD_FILENAMES"] = driver
        for name in ("VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"):
            env.pop(name, None)
    if layer:
        env["VK_LAYER_PATH"] = layer
        env["VK_KHRONOS_VALIDATION_CHECK_SHADERS_CACHING"] = "false"
        env["VK_KHRONOS_VALIDATION_ENABLE_MESSAGE_LIMIT"] = "false"
    return env
