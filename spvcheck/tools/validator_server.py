"""SPIRV-Tools' shared library in a long-lived child, which answers twenty times sooner than spirv-val.

The child runs this file by itself, so that it stays small. An invalid binary can crash the library, which
is why it is a child at all.
"""

import contextlib
import ctypes
import marshal
import os
import select
import signal
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

LIBRARY = "libSPIRV-Tools-shared.so"

_OPTIONS = {
    "--uniform-buffer-standard-layout": "spvValidatorOptionsSetUniformBufferStandardLayout",
    "--scalar-block-layout": "spvValidatorOptionsSetScalarBlockLayout",
}
_LENGTH = struct.Struct("<I")


class NoAnswerError(Exception):
    """The library does not know these flags, or it crashed or hung. spirv-val has the last word."""


def library_of(spirv_val: str) -> Path | None:
    """The library that was installed with this program. A script may do anything, so it has none."""
    program = Path(spirv_val).resolve()
    library = program.parent.parent / "lib" / LIBRARY
    with contextlib.suppress(OSError), program.open("rb") as file:
        if file.read(4) == b"\x7fELF" and library.is_file():
            return library
    return None


class Server:
    """The parent's end. The child ends when its input is closed."""

    def __init__(self, library: Path) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, str(library)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.pid = self._child.pid

    def ask(self, request: object, seconds: float) -> Any:
        """Any failure closes the server, lest a late answer be taken for that of the next request."""
        assert self._child.stdin
        assert self._child.stdout
        try:
            _send(self._child.stdin, request)
            waiting = select.poll()
            waiting.register(self._child.stdout, select.POLLIN)
            if not waiting.poll(1000 * seconds):
                raise TimeoutError
            return _receive(self._child.stdout)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError | EOFError | ValueError):
                raise NoAnswerError from error
            raise

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def close(self) -> None:
        self._child.kill()
        with contextlib.suppress(OSError), self._child:
            pass


def knows(flags: Sequence[str]) -> bool:
    return len(flags) >= 2 and flags[0] == "--target-env" and all(flag in _OPTIONS for flag in flags[2:])


def _send(pipe: IO[bytes], value: Any) -> None:
    data = marshal.dumps(value)
    pipe.write(_LENGTH.pack(len(data)) + data)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    header = pipe.read(_LENGTH.size)
    if len(header) < _LENGTH.size:
        raise EOFError
    return marshal.loads(pipe.read(*_LENGTH.unpack(header)))


class _Diagnostic(ctypes.Structure):
    _fields_ = (*((name, ctypes.c_size_t) for name in ("line", "column", "index")), ("text", ctypes.c_char_p))


class _Words(ctypes.Structure):
    _fields_ = (("code", ctypes.c_char_p), ("count", ctypes.c_size_t))


def _first_error(library: Any, binary: bytes, flags: Sequence[str]) -> str | None:
    environment = ctypes.c_int()
    if not library.spvParseTargetEnv(flags[1].encode(), ctypes.byref(environment)):
        raise NoAnswerError
    context = ctypes.c_void_p(library.spvContextCreate(environment))
    options = ctypes.c_void_p(library.spvValidatorOptionsCreate())
    for flag in flags[2:]:
        getattr(library, _OPTIONS[flag])(options, True)
    words, diagnostic = _Words(binary, len(binary) // 4), ctypes.POINTER(_Diagnostic)()
    status = library.spvValidateWithOptions(context, options, ctypes.byref(words), ctypes.byref(diagnostic))
    error = None
    if status:
        said = diagnostic.contents
        error = f"error: line {said.index}: {said.text.decode(errors='replace')}".rstrip()
    library.spvDiagnosticDestroy(diagnostic)
    library.spvValidatorOptionsDestroy(options)
    library.spvContextDestroy(context)
    return error


def _serve(path: str) -> None:
    """Answers None with the library's version, and a binary with its flags with their first error."""
    library = ctypes.CDLL(path)
    library.spvContextCreate.restype = library.spvValidatorOptionsCreate.restype = ctypes.c_void_p
    library.spvParseTargetEnv.restype = ctypes.c_bool
    library.spvSoftwareVersionString.restype = ctypes.c_char_p
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while True:
        request = _receive(sys.stdin.buffer)
        signal.alarm(120)  # A hang must end even if the parent is killed first.
        version = library.spvSoftwareVersionString().decode()
        _send(answers, _first_error(library, *request) if request else version)
        signal.alarm(0)


if __name__ == "__main__":
    with contextlib.suppress(EOFError):
        _serve(sys.argv[1])
