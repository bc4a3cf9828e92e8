"""The process that holds the driver.

It receives a `LoaderConfig` and answers with its devices, then receives the device to use, then answers each
job with a result. An answer is a ToolError where the child itself cannot go on.
"""

import ctypes
import os
import signal
import sys
import threading
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection

from spvcheck.errors import ToolError
from spvcheck.runtimes.vulkan.jobs import DriverError


@dataclass(frozen=True)
class LoaderConfig:
    loaders: tuple[str, ...]  # The first that loads is used.
    bundled: bool
    validate: bool


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    descriptor, parent = map(int, sys.argv[1:])
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    connection = Connection(descriptor)
    try:
        _serve(connection)
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        known = isinstance(error, ToolError | DriverError)
        connection.send(ToolError(str(error) if known else f"the Vulkan runner failed: {error!r}"))
    os._exit(0)  # A driver's exit handlers can hang.


def _end_with(parent: int) -> None:
    """Exit once orphaned, even during a hung driver call. PR_SET_PDEATHSIG would follow a thread instead."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


def _load(loaders: tuple[str, ...]) -> None:
    """Load a Vulkan loader, which the binding then finds by its library name."""
    for loader in loaders:
        try:
            ctypes.CDLL(loader)
            return
        except OSError as error:
            if loader == loaders[-1]:
                raise ToolError(f"cannot load the Vulkan loader: {error}") from error


def _serve(connection: Connection) -> None:
    setup: LoaderConfig = connection.recv()
    _load(setup.loaders)
    from spvcheck.runtimes.vulkan.instance import Instance
    from spvcheck.runtimes.vulkan.physical import PhysicalDevice
    from spvcheck.runtimes.vulkan.session import Session

    instance = Instance(validate=setup.validate)
    found = [PhysicalDevice(handle, bundled=setup.bundled) for handle in instance.physical_devices()]
    usable = [physical for physical in found if physical.usable]
    connection.send([physical.info for physical in usable])
    index, exact_features = connection.recv()
    session = Session(instance, usable[index], exact_features=exact_features)
    while True:
        connection.send(session.run(connection.recv()))
