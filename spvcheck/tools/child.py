"""A long-lived Python process that exchanges pickled messages with its parent, and ends when that does."""

import contextlib
import os
import pickle
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from spvcheck.errors import ToolError
from spvcheck.tools import process


class ChildLostError(Exception):
    """The child crashed or hung."""


class Child:
    """Runs `main` of a module, which calls `connect`. `name` stands for the child in messages."""

    def __init__(
        self, name: str, module: str, env: Mapping[str, str] | None = None, *, limit_memory: bool = True
    ) -> None:
        self._name = name
        self._has_answered = False
        ours, theirs = socket.socketpair()
        with ours, theirs:
            try:
                self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed in close)
                self._process = subprocess.Popen(
                    [*python_command(module), str(theirs.fileno()), str(os.getpid())],
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=[theirs.fileno()],
                    env=env,
                    start_new_session=True,
                )
            except OSError as error:
                raise ToolError(f"cannot start {name}: {error}") from error
            self.connection = Connection(ours.detach())
        self.pid = self._process.pid
        if limit_memory:
            process.limit(self.pid, memory=process.MEMORY_LIMIT)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def resident_bytes(self) -> int:
        """Without the pages of libraries and other files, which all processes share."""
        try:
            resident, shared = map(int, Path(f"/proc/{self.pid}/statm").read_bytes().split()[1:3])
        except OSError:
            return 0
        return (resident - shared) * os.sysconf("SC_PAGE_SIZE")

    def send(self, message: object) -> None:
        # What it printed before an answer does not explain a later crash. What it printed on starting may.
        if self._has_answered and self._log.tell():
            self._log.seek(0)
            self._log.truncate()
        with contextlib.suppress(OSError):  # `receive` reports a dead child.
            self.connection.send_bytes(pickle.dumps(message))

    def has_message(self, seconds: float = 0) -> bool:
        """Like `Connection.poll`, whose overhead is a tenth of the time that a validation takes."""
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        return bool(poller.poll(1000 * seconds))

    def receive(self, seconds: float) -> Any:
        """The next message. One that is an exception is raised."""
        try:
            if not self.has_message(seconds):
                raise ChildLostError(f"{self._name} hung: no answer within {seconds:g} s")
            message = self.connection.recv()
        except (EOFError, OSError):
            raise ChildLostError(self._crash_message()) from None
        self._has_answered = True
        if isinstance(message, Exception):
            raise message
        return message

    def ask(self, message: object, seconds: float) -> Any:
        """Any failure or interruption ends the child, or a late answer would be taken for the next one."""
        try:
            self.send(message)
            return self.receive(seconds)
        except BaseException:
            self.close()
            raise

    def kill(self) -> None:
        """Safe from any thread."""
        self._process.kill()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self.connection.close()
        self._log.close()

    def _crash_message(self) -> str:
        """How the child ended, and the last line that it printed."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        self._process.kill()
        ending = process.Finished(self._process.wait(), b"", "").ending
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 400))
        last_lines = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"{self._name} crashed ({ending})", *last_lines])


def python_command(module: str) -> list[str]:
    """A command that calls `main` in a module of this copy of spvcheck, whatever the working directory."""
    root = str(Path(__file__).parents[2])
    start = f"import sys; sys.path.insert(0, {root!r}); import spvcheck; del sys.path[0]"
    return [sys.executable, "-P", "-c", f"{start}; import {module}; {module}.main()"]


def connect(when_orphaned: Callable[[], object] = lambda: os._exit(1)) -> Connection:
    """The child's end of the connection.

    A thread watches the parent, so that the child ends even during a call that hangs. PR_SET_PDEATHSIG
    would not do: it fires when the thread that started the child ends.
    """
    descriptor, parent = map(int, sys.argv[1:])

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        when_orphaned()

    threading.Thread(target=watch, daemon=True).start()
    return Connection(descriptor)
