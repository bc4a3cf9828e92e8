"""Our JSON files: written whole or not at all, and read with a message for whatever is wrong."""

import contextlib
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from spvcheck.errors import InputError
from spvcheck.ir.case import Json

MAX_BYTES = 64 << 20

T = TypeVar("T")

_NAMES = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "an object"}


def write_text(path: Path, text: str) -> None:
    """Replace `path` in one step. A `.sh` file is made executable."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        mode = 0o777 if path.suffix == ".sh" else 0o666
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            file.write(text.encode(errors="backslashreplace"))
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def json_text(value: Json) -> str:
    return json.dumps(value, indent=1) + "\n"


def read_record(path: Path, newest: int) -> "Record":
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
    record = Record(stored, str(path))
    found = record.count("format")
    if found > newest:
        raise InputError(f"{path}: format {found} is from a newer spvcheck; this one reads up to {newest}")
    if not found:
        raise record.wrong("format", "1 or more")
    return record


class Record:
    """A JSON object whose fields are checked as they are read."""

    def __init__(self, stored: object, file: str, path: str = "") -> None:
        if not isinstance(stored, dict):
            raise InputError(f"{file}: {path.rstrip('.') or 'the content'} must be an object")
        self.stored: Json = stored
        self._file = file
        self._path = path

    def wrong(self, name: str, expected: str) -> InputError:
        problem = f"must be {expected}" if name in self.stored else "is missing"
        return InputError(f"{self._file}: {self._path}{name} {problem}")

    def get(self, name: str, kind: type[T], default: T | None = None) -> T:
        value = self.stored.get(name, default)
        if type(value) is not kind:
            raise self.wrong(name, _NAMES[kind])
        return value

    def optional(self, name: str, kind: type[T]) -> T | None:
        return None if self.stored.get(name) is None else self.get(name, kind)

    def choice(self, name: str, choices: Collection[str]) -> Any:
        if self.get(name, str) not in choices:
            raise self.wrong(name, f"one of {', '.join(choices)}")
        return self.stored[name]

    def count(self, name: str, default: int | None = None) -> int:
        if not 0 <= (value := self.get(name, int, default)) < 2**63:
            raise self.wrong(name, "a whole number, not below 0")
        return value

    def seconds(self, name: str, default: float | None = None) -> float:
        value = self.stored.get(name, default)
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 2**63:
            raise self.wrong(name, "a number of seconds")
        return float(value)

    def texts(self, name: str, default: list[str] | None = None) -> tuple[str, ...]:
        values = self.get(name, list, default)
        if not all(isinstance(value, str) for value in values):
            raise self.wrong(name, "a list of texts")
        return tuple(values)

    def record(self, name: str) -> "Record":
        return Record(self.get(name, dict), self._file, f"{self._path}{name}.")

    def records(self, name: str, default: list[Json] | None = None) -> list["Record"]:
        return [
            Record(item, self._file, f"{self._path}{name}[{index}].")
            for index, item in enumerate(self.get(name, list, default))
        ]

    def counts(self, name: str) -> dict[str, int]:
        inner = self.record(name)
        return {key: inner.count(key) for key in inner.stored}
