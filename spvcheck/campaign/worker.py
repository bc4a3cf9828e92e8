"""A worker process, which runs one task at a time, and the parent's handle on it."""

import contextlib
import ctypes
import gc
import os
import tempfile
import time
from itertools import cycle
from typing import TYPE_CHECKING, NoReturn

from spvcheck.campaign import orphans
from spvcheck.tools.child import Child, ChildLostError, connect, python_command

if TYPE_CHECKING:
    from spvcheck.campaign.events import Event, Task
    from spvcheck.oracles.toolchain import Setup

MAX_RESIDENT = 300 << 20
"""A worker that has grown past this is replaced between tasks, and its devices with it."""
MAX_SILENCE = 1800
"""Seconds without a message, after which a worker is taken to be stuck."""


class Worker(Child):
    """With `idle_seconds`, the process ends by itself when it has had no task for that long."""

    def __init__(self, setup: "Setup", idle_seconds: float | None = None) -> None:
        self.number: int | None = None
        """The task that it is running."""
        self._last_message = time.monotonic()
        self._scratch = tempfile.mkdtemp(prefix="spvcheck-")
        super().__init__("a worker", __name__, _environment(self._scratch), limit_memory=False)
        self.send((setup, idle_seconds))

    @property
    def reusable(self) -> bool:
        return self.alive and self.resident_bytes < MAX_RESIDENT

    def submit(self, task: "Task") -> None:
        self.number, self._last_message = task.number, time.monotonic()
        self.send(task)

    def events(self) -> "list[Event]":
        """What it has sent, without waiting."""
        from spvcheck.campaign.events import Done, WorkerLost

        events: list[Event] = []
        while self.number is not None:
            try:
                if not self.has_message():
                    if time.monotonic() - self._last_message < MAX_SILENCE:
                        break
                    raise ChildLostError(f"a worker was silent for {MAX_SILENCE} s")
                events.append(self.receive(0))
            except ChildLostError as error:
                events.append(WorkerLost(self.number, str(error)))
                self.close()
            self._last_message = time.monotonic()
            if isinstance(events[-1], Done):
                self.number = None
        return events

    def close(self) -> None:
        if not self.connection.closed:
            self.number = None
            super().close()
            orphans.kill_marked(self._scratch)


def _environment(scratch: str) -> dict[str, str]:
    return {
        **os.environ,
        orphans.MARK: scratch,
        "TMPDIR": scratch,
        # The order of sets, and so of anything drawn from one, is then the same in every worker.
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",
        "HYPOTHESIS_STORAGE_DIRECTORY": os.path.join(scratch, "hypothesis"),
    }


def main() -> None:
    connection = connect(when_orphaned=_end)
    # With its default thresholds, the garbage collector takes a tenth of the time.
    gc.set_threshold(200_000, 5, 5)
    from spvcheck import families
    from spvcheck.oracles.toolchain import Toolchain

    families.load("types")  # This imports most of what any task needs, while the parent is still starting.
    gc.freeze()

    with contextlib.suppress(EOFError, ConnectionError):
        setup, idle_seconds = connection.recv()
        with Toolchain(setup) as toolchain:
            generations = cycle([1] * 7 + [2])  # The oldest is mostly caches, and slow to go through.
            while connection.poll(idle_seconds):
                done = connection.recv().run(toolchain, connection.send)
                gc.collect(next(generations))
                _release_memory()
                connection.send(done)
    _end()


def _release_memory() -> None:
    """glibc keeps what a large kernel or z3 has freed, for which the worker would be replaced."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _end() -> NoReturn:
    """`exec` stops the other thread first, so that it cannot start one more tool."""
    command = python_command(orphans.__name__)
    os.execv(command[0], command)
