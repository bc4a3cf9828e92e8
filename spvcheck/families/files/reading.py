"""From a user's bytes to generic IR. The subject's own mlir-opt parses the text, so any syntax works."""

import json
import re
from dataclasses import dataclass, replace
from typing import BinaryIO

from spvcheck.errors import InputError, ToolError
from spvcheck.families.files import editing
from spvcheck.families.files.case import TARGET
from spvcheck.ir.generic import Operation
from spvcheck.ir.generic_reader import read_generic
from spvcheck.ir.target import Target
from spvcheck.subjects.batch import ENVIRONMENT
from spvcheck.subjects.mlir import MlirSubject
from spvcheck.toolchain import crashes, diagnostics, process
from spvcheck.toolchain.releases import Release

MAX_BYTES = 4 << 20
PARSE_SECONDS = 60

_SPLIT = re.compile(r"^[ \t]*// -----+[ \t]*$", re.MULTILINE)
_GENERIC = ("--mlir-print-op-generic", "--mlir-print-local-scope")


@dataclass(frozen=True)
class Chunk:
    file: str
    text: str
    line: int
    """Of the file, where the chunk starts."""


def read_text(stream: BinaryIO, name: str) -> str:
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MiB")
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        raise InputError(
            f"{name}: a binary file, not MLIR text. For bytecode, `mlir-opt FILE` prints the text"
        )
    return re.sub(r"\r\n?", "\n", text)


def chunks(text: str, name: str) -> list[Chunk]:
    """The parts between `// -----` lines that hold more than comments."""
    found, line = [], 1
    for part in _SPLIT.split(text):
        if re.sub(r"//.*", "", part).strip():
            found.append(Chunk(name, part, line))
        line += part.count("\n")
    if not found:
        raise InputError(f"{name}: empty, or only comments")
    return found


def normalise(chunk: Chunk, subject: MlirSubject, flags: tuple[str, ...] = ()) -> Operation:
    """The chunk's top module, without locations, aliases or a name."""
    printed = _print(chunk, subject, *flags, *_GENERIC)
    try:
        module = read_generic(printed)
    except RecursionError:
        raise InputError(f"{chunk.file}: its regions nest too deeply") from None
    except ValueError as error:
        raise ToolError(f"cannot read what {subject.tools.opt} printed for {chunk.file}: {error}") from error
    return module.set("sym_name", None)


def tidy(source: str, subject: MlirSubject, flags: tuple[str, ...] = ()) -> str | None:
    """In custom form, if mlir-opt can print that."""
    try:
        return _print(Chunk("", source, 1), subject, *flags, "--mlir-print-local-scope").strip() + "\n"
    except InputError:
        return None


def with_target(module: Operation, target: Target, release: Release) -> Operation:
    """The module with this target in the place of all its own."""
    text = release.spell(str(target))
    if not release.can_spell(str(target)):
        raise InputError(f"--target: MLIR {release.major} does not know all of {target.vce}")

    def change(op: Operation) -> Operation:
        return replace(
            op, attributes=tuple((k, text if TARGET.fullmatch(k) else v) for k, v in op.attributes)
        )

    return editing.map_ops(module, change).set(f"{release.prefix}.target_env", text)


def _print(chunk: Chunk, subject: MlirSubject, *flags: str) -> str:
    # Blank lines in front make the line numbers of diagnostics the user's own.
    stdin = ("\n" * (chunk.line - 1) + chunk.text).encode(errors="replace")
    command = [subject.tools.opt, "--mlir-disable-threading", *flags]
    finished = process.run(command, stdin, seconds=PARSE_SECONDS, env=ENVIRONMENT)
    if finished.timed_out or crashes.is_crash(finished.status, finished.stderr):
        key = crashes.key(f"{finished.signal}\n{finished.stderr}")
        how = "hangs" if finished.timed_out else f"crashes ({key})"
        raise InputError(f"{chunk.file}:{chunk.line}: mlir-opt {how} as it reads this, before any pass runs")
    if finished.status:
        said = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", diagnostics.first_error(finished.stderr)[:600])
        raise InputError(
            said.replace("<stdin>", chunk.file, 1) if said.startswith("<stdin>") else f"{chunk.file}: {said}"
        )
    return finished.stdout.decode(errors="replace")
