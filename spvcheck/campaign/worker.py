"""A worker process: both its ends. It runs one task at a time, and goes when its parent does."""

import contextlib
import gc
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, NoReturn

from spvcheck.campaign import orphans
from spvcheck.errors import ToolError
from spvcheck.tools import process
from spvcheck.tools.install import python_command

if TYPE_CHECKING:
    from spvcheck.campaign.events import Event, Task
    from spvcheck.oracles.toolchain import Setup

MAX_RESIDENT = 220 << 20
"""A worker that has grown past this is replaced between tasks."""
MAX_SILENCE = 1800
"""Seconds without a word, after which a worker is taken to be stuck."""


class Worker:
    """With `idle_seconds`, the process ends by itself when it has had no task for that long."""

    def __init__(self, setup: "Setup", idle_seconds: float | None = None) -> None:
        self.number: int | None = None
        """The task that it is running."""
        self._heard = time.monotonic()
        self._closed = False
        ours, theirs = socket.socketpair()
        with ours, theirs:
            try:
                self._scratch = tempfile.mkdtemp(prefix="spvcheck-")
                self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed in close)
                self._process = subprocess.Popen(
                    [*python_command(__name__), str(theirs.fileno()), str(os.getpid())],
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=[theirs.fileno()],
                    env=_environment(self._scratch),
                    start_new_session=True,
                )
            except OSError as error:
                raise ToolError(f"cannot start a worker: {error}") from error
            self.connection = Connection(ours.detach())
        self._send((setup, idle_seconds))

    @property
    def fit(self) -> bool:
        """Whether it can take another task."""
        if self._closed or self._process.poll() is not None:
            return False
        return process.resident_bytes(self._process.pid) < MAX_RESIDENT

    def submit(self, task: "Task") -> None:
        self.number, self._heard = task.number, time.monotonic()
        self._log.seek(0)
        self._log.truncate()
        self._send(task)

    def receive(self) -> "list[Event]":
        """What it has sent, without waiting."""
        from spvcheck.campaign.events import Done, WorkerLost

        events: list[Event] = []
        try:
            while self.number is not None and self.connection.poll():
                events.append(self.connection.recv())
                self._heard = time.monotonic()
                if isinstance(events[-1], Done):
                    self.number = None
            if self.number is None or time.monotonic() - self._heard < MAX_SILENCE:
                return events
            reason = f"a worker was silent for {MAX_SILENCE} s"
        except (EOFError, OSError):
            reason = self._cause_of_death()
        if self.number is not None:
            events.append(WorkerLost(self.number, reason))
        self.close()
        return events

    def kill(self) -> None:
        """Safe from any thread. `receive` then reports the task as lost."""
        self._process.kill()

    def close(self) -> None:
        if not self._closed:
            self._closed, self.number = True, None
            self._process.kill()
            self._process.wait()
            self.connection.close()
            self._log.close()
            orphans.sweep(self._scratch)

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # A death shows in `receive`.
            self.connection.send(message)

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        self._process.kill()
        return process.obituary("a worker died", self._process.wait(), self._log)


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
    """The child. Its arguments are a socket and the parent's process id."""
    connection = Connection(int(sys.argv[1]))
    threading.Thread(target=_end_with, args=[int(sys.argv[2])], daemon=True).start()
    # The collector's usual pace costs a tenth of the time.
    gc.set_threshold(50_000, 5, 5)
    from spvcheck import families
    from spvcheck.oracles.toolchain import Toolchain

    families.load("types")  # With most of what the others need, while the parent is still getting ready.
    gc.freeze()

    with contextlib.suppress(EOFError, ConnectionError):
        setup, idle_seconds = connection.recv()
        with Toolchain(setup) as toolchain:
            while connection.poll(idle_seconds):
                connection.send(connection.recv().run(toolchain, connection.send))
                gc.collect()  # A finished task's outcomes hang on a cycle.
    _end()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    _end()


def _end() -> NoReturn:
    """`exec` stops the other thread first, so that it cannot start one more tool."""
    command = python_command(orphans.__name__)
    os.execv(command[0], command)
