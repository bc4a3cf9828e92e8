"""Fork servers for LLVM's tools, which take several times longer to load than to compile a small input."""

import atexit
import os
import socket
import struct
import subprocess
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NamedTuple

PLAIN_STARTS = 3
"""A program is started this often without a server, so that a short command pays for none."""
MOST_FORKS = 100
"""All forks of a server have its addresses, and some faults show only at certain ones."""
MOST_IDLE, MOST_BYTES = 12, 1 << 16
START_SECONDS, COMPILE_SECONDS = 30, 10

_INT = struct.Struct("i")


class _Inheritance(NamedTuple):
    """What a fork inherits."""

    program: str
    environment: tuple[tuple[str, str], ...]
    files: tuple[int, ...]
    """Tells one state of the program on disk, and one working directory, from another."""
    is_second: bool


_idle: list[tuple[_Inheritance, "ForkServer"]] = []
_starts: Counter[str] = Counter()
_unfit: set[_Inheritance] = set()
_lock = threading.Lock()
_is_second = ContextVar("is_second", default=False)


class ForkServer:
    """One command at a time. Its methods raise OSError once the server is lost."""

    def __init__(self, program: str, environment: Mapping[str, str], library: int) -> None:
        with ExitStack() as self._open:
            self._streams = [
                self._open.enter_context(open(os.memfd_create(name), "r+b", buffering=0))
                for name in ("stdin", "stdout", "stderr")
            ]
            self._connection, theirs = map(self._open.enter_context, socket.socketpair())
            self._process = subprocess.Popen(
                [program, str(theirs.fileno())],
                stdin=self._streams[0],
                stdout=self._streams[1],
                stderr=self._streams[2],
                pass_fds=[theirs.fileno(), library],
                env={**environment, "LD_PRELOAD": f"/proc/self/fd/{library}"},
                start_new_session=True,
            )
            theirs.close()
            self._open = self._open.pop_all()
        self.is_busy, self.forks = False, 0

    def start(self, command: Sequence[str], stdin: bytes) -> int:
        """Returns the id of the fork, which leads a process group."""
        for stream, content in zip(self._streams, (stdin, b"", b""), strict=True):
            stream.truncate(0)
            os.pwrite(stream.fileno(), content, 0)
            stream.seek(0)
        self.is_busy, self.forks, words = True, self.forks + 1, _packed(command)
        self._connection.sendall(_INT.pack(len(words)) + words)
        return self._receive(START_SECONDS)

    def wait(self, seconds: float) -> int:
        """The fork's exit status, as `subprocess` gives it. Raises TimeoutError."""
        status = self._receive(seconds)
        self.is_busy = False
        return os.waitstatus_to_exitcode(status)

    def output(self) -> tuple[bytes, bytes]:
        for stream in self._streams:
            stream.seek(0)
        return self._streams[1].readall(), self._streams[2].readall()

    def is_fit(self, program: str) -> bool:
        """Whether it is a tool of LLVM's that reads the words of each fork, and has no threads to lose."""
        with suppress(OSError):
            self.start([program, "--version"], b"")
            has_version = self.wait(START_SECONDS) == 0 and b"LLVM version" in self.output()[0]
            return has_version and len(os.listdir(f"/proc/{self._process.pid}/task")) == 1
        return False

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._open.close()

    def _receive(self, seconds: float) -> int:
        self._connection.settimeout(seconds)
        if len(answer := self._connection.recv(_INT.size)) < _INT.size:
            raise ConnectionResetError("the fork server has ended")
        return int(_INT.unpack(answer)[0])


@contextmanager
def lent(command: Sequence[str], env: Mapping[str, str]) -> Iterator[ForkServer | None]:
    """A server for this command, or None if the program has to be started anew."""
    server = None
    if len(_packed(command)) <= MOST_BYTES:
        with suppress(OSError):
            key = _key(command[0], env)
            server = _taken(key) or _started(key)
    try:
        yield server
    finally:
        if server and (server.is_busy or server.forks > MOST_FORKS):
            server.close()
        elif server:
            with _lock:
                _idle.append((key, server))
            close_idle(keep=MOST_IDLE)


@contextmanager
def other_addresses() -> Iterator[None]:
    """With second servers, so that a failure is confirmed at other addresses than it was found at."""
    token = _is_second.set(True)
    try:
        yield
    finally:
        _is_second.reset(token)


@atexit.register
def close_idle(keep: int = 0) -> None:
    with _lock:
        while len(_idle) > keep:
            _idle.pop(0)[1].close()


def _disown() -> None:
    """In a fork of this process. `subprocess` signals no process that is not its own child."""
    _lock.release()
    close_idle()


os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_disown)


def _key(program: str, env: Mapping[str, str]) -> _Inheritance:
    file, environment = os.stat(program), {**os.environ, **env}
    environment.pop("PYTEST_CURRENT_TEST", None)  # Else each test would need a server of its own.
    files = file.st_ino, file.st_ctime_ns, os.stat(".").st_ino
    return _Inheritance(program, tuple(environment.items()), files, _is_second.get())


def _packed(command: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(word) + b"\0" for word in command)


def _taken(key: _Inheritance) -> ForkServer | None:
    with _lock:
        return next((_idle.pop(at)[1] for at, (other, _) in enumerate(_idle) if other == key), None)


def _started(key: _Inheritance) -> ForkServer | None:
    program, environment = key.program, dict(key.environment)
    _starts[program] += 1
    if _starts[program] <= PLAIN_STARTS or key in _unfit:
        return None
    _unfit.add(key)
    with open(program, "rb") as file:
        is_binary = file.read(4) == b"\x7fELF"
    if not is_binary or "LD_PRELOAD" in environment or (library := _library()) is None:
        return None
    if not (server := ForkServer(program, environment, library)).is_fit(program):
        server.close()
        return None
    _unfit.discard(key)
    return server


@cache
def _library() -> int | None:
    """A descriptor of `fork_server.c`, compiled. None if there is no C compiler."""
    with suppress(OSError, subprocess.SubprocessError), tempfile.TemporaryDirectory() as folder:
        source, built = str(Path(__file__).with_suffix(".c")), f"{folder}/fork_server.so"
        command = ["cc", "-O2", "-shared", "-fPIC", f"-DMOST_BYTES={MOST_BYTES}", source, "-o", built, "-ldl"]
        subprocess.run(command, input=b"", capture_output=True, check=True, timeout=COMPILE_SECONDS)
        return os.open(built, os.O_RDONLY)
    return None
