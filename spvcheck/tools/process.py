"""Running one child process under a time and a memory limit."""

import contextlib
import os
import re
import resource
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spvcheck.errors import ToolError
from spvcheck.tools import fork_server

MEMORY_LIMIT = 4 << 30
_SANITIZER_LIMITED = re.compile(r"Sanitizer(?: failed to allocate|: out of memory)|ERROR: Failed to mmap")
_sanitized: set[str] = set()
"""Programs that run without the limit: ASan reserves terabytes of address space, which would count."""


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: bytes
    stderr: str
    timed_out: bool = False

    @property
    def signal(self) -> str | None:
        """The name of the signal that ended the child, also where a shell wrapper reports it as 128 + N."""
        number = -self.status if self.status < 0 else self.status - 128
        return signal.Signals(number).name if 0 < number < signal.SIGRTMIN - 2 else None

    @property
    def ending(self) -> str:
        return self.signal or f"exit status {self.status}"


def run(
    command: Sequence[str],
    stdin: bytes = b"",
    *,
    seconds: float,
    memory: int = MEMORY_LIMIT,
    env: Mapping[str, str] | None = None,
    forks: bool = False,
) -> Finished:
    """Run `command` to its end, or kill it and its children after `seconds`. `env` adds variables.

    With `forks`, it is a tool of LLVM's that runs often, and may be forked from a server.
    """
    start = _fork if forks else _run
    if command[0] not in _sanitized:
        finished = start(command, stdin, seconds, memory, env)
        if not _SANITIZER_LIMITED.search(finished.stderr):
            return finished
        _sanitized.add(command[0])
    return start(command, stdin, seconds, resource.RLIM_INFINITY, env)


def _fork(
    command: Sequence[str], stdin: bytes, seconds: float, memory: int, env: Mapping[str, str] | None
) -> Finished:
    """A server that is lost says nothing of the input, which then gets a start of its own."""
    with contextlib.suppress(OSError), fork_server.lent(command, env or {}) as server:
        if server:
            pid, status = server.start(command, stdin), None
            try:
                limit(pid, memory=memory, cpu_seconds=_cpu_seconds(seconds))
                with contextlib.suppress(TimeoutError):
                    status = server.wait(seconds)
            finally:
                if server.is_busy:
                    _kill_group(pid)
            ending = server.wait(fork_server.START_SECONDS) if status is None else status
            stdout, stderr = server.output()
            return Finished(ending, stdout, stderr.decode(errors="replace"), timed_out=status is None)
    return _run(command, stdin, seconds, memory, env)


def _run(
    command: Sequence[str], stdin: bytes, seconds: float, memory: int, env: Mapping[str, str] | None
) -> Finished:
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **env} if env else None,
            start_new_session=True,
        )
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}") from error
    with child:
        try:
            limit(child.pid, memory=memory, cpu_seconds=_cpu_seconds(seconds))
            stdout, stderr = child.communicate(stdin, timeout=seconds)
        except subprocess.TimeoutExpired as expired:
            partial = (expired.stderr or b"").decode(errors="replace")
            return Finished(-signal.SIGKILL, expired.stdout or b"", partial, timed_out=True)
        finally:
            if child.returncode is None:
                _kill_group(child.pid)
    return Finished(child.returncode, stdout, stderr.decode(errors="replace"))


def _cpu_seconds(seconds: float) -> int:
    return 4 * int(seconds) + 4


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def limit(pid: int, *, memory: int, cpu_seconds: int | None = None) -> None:
    """Cap a running child. The CPU limit ends a spinning child even if this process is killed first.

    Setting limits from outside, not between fork and exec, lets Python use vfork, which is much faster.
    """
    limits = {resource.RLIMIT_DATA: memory, resource.RLIMIT_CORE: 0}
    if cpu_seconds is not None:
        limits[resource.RLIMIT_CPU] = cpu_seconds
    for kind, value in limits.items():
        # The child may be gone already, or be under a tighter limit than ours.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            resource.prlimit(pid, kind, (value, value))
