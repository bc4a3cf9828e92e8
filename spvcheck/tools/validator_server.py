"""SPIRV-Tools' shared library in a child process, which answers twenty times sooner than spirv-val.

It is not loaded into the parent because an invalid binary can crash it.
"""

import contextlib
import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spvcheck.tools.child import connect

LIBRARY = "libSPIRV-Tools-shared.so"

_OPTIONS = {
    "--uniform-buffer-standard-layout": "spvValidatorOptionsSetUniformBufferStandardLayout",
    "--scalar-block-layout": "spvValidatorOptionsSetScalarBlockLayout",
}


def library_of(spirv_val: str) -> Path | None:
    """The library that was installed with this program. None for a wrapper script, which must be run."""
    program = Path(spirv_val).resolve()
    library = program.parent.parent / "lib" / LIBRARY
    with contextlib.suppress(OSError), program.open("rb") as file:
        if file.read(4) == b"\x7fELF" and library.is_file():
            return library
    return None


def knows(flags: Sequence[str]) -> bool:
    return len(flags) >= 2 and flags[0] == "--target-env" and all(flag in _OPTIONS for flag in flags[2:])


class _Diagnostic(ctypes.Structure):
    _fields_ = (*((name, ctypes.c_size_t) for name in ("line", "column", "index")), ("text", ctypes.c_char_p))


class _Words(ctypes.Structure):
    _fields_ = (("code", ctypes.c_char_p), ("count", ctypes.c_size_t))


def _first_error(library: Any, binary: bytes, flags: Sequence[str]) -> str | None:
    environment = ctypes.c_int()
    if not library.spvParseTargetEnv(flags[1].encode(), ctypes.byref(environment)):
        raise ValueError(f"unknown environment {flags[1]}")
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


def main() -> None:
    """Answers the library's path with its version, and then each binary and flags with the first error."""
    connection = connect()
    library = ctypes.CDLL(connection.recv())
    library.spvContextCreate.restype = library.spvValidatorOptionsCreate.restype = ctypes.c_void_p
    library.spvParseTargetEnv.restype = ctypes.c_bool
    library.spvSoftwareVersionString.restype = ctypes.c_char_p
    connection.send(library.spvSoftwareVersionString().decode())
    while True:
        connection.send(_first_error(library, *connection.recv()))
