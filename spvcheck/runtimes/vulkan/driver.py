"""The child process that loads the Vulkan driver.

It receives the loaders to try and answers with its devices. Then it answers each job with the final bytes,
or with a text that says why the device cannot run it. An answer is an exception if the child cannot go on.
"""

import ctypes
import os
import signal
from multiprocessing.connection import Connection

from spvcheck.errors import ToolError
from spvcheck.runtimes.vulkan.jobs import DriverError, UnsupportedError
from spvcheck.tools.child import connect


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    connection = connect()
    try:
        _serve(connection)
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        known = isinstance(error, ToolError | DriverError)
        connection.send(ToolError(str(error) if known else f"the Vulkan runner failed: {error!r}"))
    os._exit(0)  # A driver's exit handlers can hang.


def load_loader(loaders: tuple[str, ...]) -> None:
    """Load the first loader that works. The binding then finds it by its library name."""
    for loader in loaders:
        try:
            ctypes.CDLL(loader)
            return
        except OSError as error:
            if loader == loaders[-1]:
                raise ToolError(f"cannot load the Vulkan loader: {error}") from error


def _serve(connection: Connection) -> None:
    loaders, bundled = connection.recv()
    load_loader(loaders)
    from spvcheck.runtimes.vulkan.dispatch import dispatch
    from spvcheck.runtimes.vulkan.logical import LogicalDevice
    from spvcheck.runtimes.vulkan.physical import usable_devices

    usable = usable_devices(bundled=bundled)
    connection.send([physical.info for physical in usable])
    index, exact_features = connection.recv()
    physical = usable[index]
    device: LogicalDevice | None = None
    while True:
        job, needs = connection.recv()
        try:
            needed = physical.to_enable(job, needs)
            enabled = needed if exact_features else physical.everything
            if device and device.enabled != enabled:
                device.close()
                device = None
            device = device or LogicalDevice(physical, enabled)
            # Only with that feature does a pipeline ask for its size.
            asked = job.subgroup_size if "subgroupSizeControl" in needed else None
            connection.send(dispatch(device, job, asked))
        except UnsupportedError as error:
            connection.send(str(error))
        except DriverError as error:
            connection.send(error)
