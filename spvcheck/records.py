"""Our JSON files: written whole or not at all, and checked against types when they are read."""

import contextlib
import json
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from spvcheck.errors import InputError
from spvcheck.ir.case import Json

MAX_BYTES = 64 << 20

T = TypeVar("T")

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Seconds = Annotated[float, msgspec.Meta(ge=0, lt=2.0**63)]


def write_text(path: Path, text: str | bytes) -> None:
    """Replace `path` in one step. A `.sh` file is made executable."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        mode = 0o777 if path.suffix == ".sh" else 0o666
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            file.write(text.encode(errors="backslashreplace") if isinstance(text, str) else text)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def json_text(value: Json) -> str:
    return json.dumps(value, indent=1) + "\n"


def read_record(path: Path, newest: int) -> Json:
    """The object in one of our files, whose format is from 1 to `newest`."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: not a plain file")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than {MAX_BYTES >> 20} MiB")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    try:
        stored = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    record = checked(stored, dict[str, Any], path)
    found = checked(record, _Header, path).format
    if found > newest:
        raise InputError(f"{path}: format {found} is from a newer spvcheck; this one reads up to {newest}")
    return record


def checked(stored: object, kind: type[T], file: object) -> T:
    """A JSON value as a `kind`, or an InputError that names the file and the field."""
    try:
        return msgspec.convert(stored, kind, dec_hook=_counter)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{file}: {error}") from error


class _Header(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


def _counter(kind: type, stored: object) -> Counter[str]:
    """`Counter[str]` is the one type in our files that msgspec does not know."""
    try:
        return Counter(msgspec.convert(stored, dict[str, Count]))
    except msgspec.ValidationError:
        raise ValueError("Expected an object of whole numbers, none below 0") from None
