"""The child process that loads IREE's runtime, and through it a driver.

It receives where to find them and which device to open. Then it answers each `ModuleCall` with the bytes of
the results, or with a text that says why the runtime refused.
"""

import ctypes
import os
import signal
import sys
from functools import lru_cache
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from spvcheck.errors import ToolError
from spvcheck.runtimes.vulkan.driver import load_loader
from spvcheck.tools.child import connect

_SET_PARENT_DEATH_SIGNAL = 1
_ELEMENTS = {
    "i1": "BOOL_8", "i8": "INT_8", "i16": "INT_16", "i32": "INT_32", "i64": "INT_64",
    "f16": "FLOAT_16", "bf16": "BFLOAT_16", "f32": "FLOAT_32", "f64": "FLOAT_64",
}  # fmt: skip


class ModuleCall(NamedTuple):
    module: bytes
    function: str
    arguments: list[tuple[str, Any]]
    """For each, its element's name and an array of its elements' bits, whose first axis is the trial."""
    trials: int


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Its parent stops it between calls, and then no thread of its own can see the parent end.
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    connection = connect()
    try:
        _serve(connection)
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        connection.send(ToolError(f"IREE's runtime does not start: {' '.join(str(error).split())}"))
    os._exit(0)  # A driver's exit handlers can hang.


def _serve(connection: Connection) -> None:
    packages, loaders, name = connection.recv()
    sys.path[:0] = packages
    load_loader(loaders)
    host = _IreeDevice(import_module("iree.runtime"), name)
    connection.send(None)
    while True:
        call = connection.recv()
        try:
            connection.send(host.run(call))
        except (RuntimeError, ValueError, IndexError, MemoryError) as error:
            connection.send(str(error))


class _IreeDevice:
    """The Vulkan device whose name starts so, or (None) the CPU."""

    def __init__(self, runtime: Any, name: str | None) -> None:
        self._runtime, self._instance = runtime, runtime.VmInstance()
        driver = runtime.get_driver("local-sync" if name is None else "vulkan")
        found = [one for one in driver.query_available_devices() if one["name"].startswith(name or "")]
        if not found:
            raise ToolError(f"it does not list the device {name}")
        self._device = driver.create_device(found[0])
        self._shared = int(runtime.MemoryType.HOST_LOCAL) | int(runtime.MemoryType.DEVICE_VISIBLE)
        self._loaded = lru_cache(maxsize=1)(self._load)

    def _load(self, data: bytes) -> tuple[Any, Any]:
        module = self._runtime.VmModule.copy_buffer(self._instance, data)
        hal = self._runtime.create_hal_module(self._instance, self._device)
        return self._runtime.VmContext(self._instance, [hal, module]), module

    def run(self, call: ModuleCall) -> list[list[bytes]]:
        trials = [self._invoke(call, trial) for trial in range(call.trials)]
        data = iter(self._read([view for views in trials for view in views]))
        return [[next(data) for _ in views] for views in trials]

    def _invoke(self, call: ModuleCall, trial: int) -> list[Any]:
        rt, device = self._runtime, self._device
        context, module = self._loaded(call.module)
        if (function := module.lookup_function(call.function)) is None:
            raise ValueError(f"the module does not export @{call.function}")
        arguments, results = rt.VmVariantList(len(call.arguments)), rt.VmVariantList(1)
        for element, bits in call.arguments:
            kind = getattr(rt.HalElementType, _ELEMENTS[element])
            usage = int(rt.BufferUsage.DEFAULT) | int(rt.BufferUsage.MAPPING)
            buffer = device.allocator.allocate_buffer_copy(
                self._shared, usage, device, bits[trial, ...], kind
            )
            arguments.push_ref(buffer)
        context.invoke(function, arguments, results)
        return [results.get_as_object(at, rt.HalBufferView) for at in range(len(results))]

    def _read(self, views: list[Any]) -> list[bytes]:
        """All in one submission. `DeviceArray.to_host` imports memory that Vulkan finds misaligned."""
        rt, device = self._runtime, self._device
        commands, done = rt.HalCommandBuffer(device), device.create_semaphore(0)
        usage = int(rt.BufferUsage.TRANSFER_TARGET) | int(rt.BufferUsage.MAPPING)
        copies = [device.allocator.allocate_buffer(self._shared, usage, view.byte_length) for view in views]
        for view, copy in zip(views, copies, strict=True):
            commands.copy(view.get_buffer(), copy, length=view.byte_length)
        commands.end()
        device.queue_execute(commands, rt.HalFence.create_at(done, 0), rt.HalFence.create_at(done, 1))
        rt.HalFence.create_at(done, 1).wait()
        byte = rt.HalElementType.map_to_dtype(rt.HalElementType.UINT_8)
        return [
            bytes(copy.map().asarray([view.byte_length], byte))
            for view, copy in zip(views, copies, strict=True)
        ]
