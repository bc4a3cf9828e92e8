"""Ending the tools that a killed worker leaves behind.

Tools run in sessions of their own, so no signal to a group reaches them all. Instead they inherit a
variable that names their worker, and only processes with that random name are ever killed.
"""

import contextlib
import os
import shutil
import signal
import time

MARK = "SPVCHECK_WORKER"
"""Holds the path of the worker's scratch folder."""


def kill_marked(scratch: str) -> None:
    """Kill every other process that carries the mark, and remove the folder."""
    for _ in range(20):
        orphans = _marked(os.fsencode(f"{MARK}={scratch}"))
        if not orphans:
            break
        for pid in orphans:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)
    shutil.rmtree(scratch, ignore_errors=True)


def _marked(entry: bytes) -> list[int]:
    found = []
    for name in os.listdir("/proc"):
        if name.isdigit() and int(name) != os.getpid():
            with contextlib.suppress(OSError), open(f"/proc/{name}/environ", "rb") as environment:
                if entry in environment.read().split(b"\0"):
                    found.append(int(name))
    return found


def main() -> None:
    """A worker whose parent has gone executes this."""
    kill_marked(os.environ[MARK])
