"""From a user's bytes to generic IR. The subject's own mlir-opt parses the text, so any syntax works."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from spvcheck.compilers.batching import ENVIRONMENT
from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError, ToolError
from spvcheck.families.files import editing
from spvcheck.families.files.file_case import TARGET, own_target
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.reader import read_generic
from spvcheck.ir.target import Target
from spvcheck.tools import crashes, diagnostics, process

MAX_BYTES = 4 << 20
PARSE_SECONDS = 60

_SPLIT = re.compile(r"^[ \t]*// -----+[ \t]*$", re.MULTILINE)
_GENERIC = ("--mlir-print-op-generic", "--mlir-print-local-scope")
_CUSTOM = _GENERIC[1:]
_CUSTOM_LINE = re.compile(r"^ *(?:%[^=\n]* = )?([\w.]+)(.*)", re.MULTILINE)
_END = re.compile(
    r'^(?:"(?:builtin\.)?module"\(\) \( ?\{\n(?:\^bb0:\n)?\}\)|(?:builtin\.)?module attributes)'
    r" \{spvcheck\.end = (\d+) : i64\} *(?:: \(\) -> \(\)|\{\n\})$",
    re.MULTILINE,
)


class ExpectedError(InputError):
    """mlir-opt refuses a chunk that has an `expected-error` comment."""


@dataclass(frozen=True)
class Chunk:
    file: str
    text: str
    line: int
    """Of the file, where the chunk starts."""
    run_lines: str = ""
    """Those of the whole file."""

    @property
    def expects_error(self) -> bool:
        return bool(re.search(r"//.*\bexpected-error", self.text))


@dataclass(frozen=True)
class Parsed:
    chunk: Chunk
    module: Operation
    custom: str
    """As mlir-opt prints it; empty if it cannot."""

    @property
    def source(self) -> str:
        """The user's text. The module that MLIR would put around it is written out, which batches need."""
        code = re.sub(r"//.*", "", self.chunk.text).strip()
        if re.match(r'"?(?:builtin\.)?module\b', code) or re.search(
            r"^\s*(?:[#!][\w.$-]+\s*=|\{-#)", code, re.M
        ):
            return self.chunk.text.strip() + "\n"
        return f"module {{\n{self.chunk.text}\n}}\n"

    def line_of(self, op: Operation) -> str:
        """What follows an op's name in custom form, which names what generic form only numbers."""
        return self._lines.get(id(op), "")

    @cached_property
    def _lines(self) -> dict[int, str]:
        printed: dict[str, list[str]] = {}
        for name, rest in _CUSTOM_LINE.findall(self.custom):
            printed.setdefault(name, []).append(rest)
        lines = {name: iter(rests) for name, rests in printed.items()}
        return {id(op): next(lines[op.name], "") for op in walk(self.module) if op.name in lines}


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
    run_lines = "\n".join(re.findall(r"^[ \t]*// *RUN:.*", text, re.MULTILINE))
    parts = _SPLIT.split(text)
    # A test that is not run in pieces may have such lines inside its module.
    nested = any(code.count("{") != code.count("}") for code in (re.sub(r"//.*", "", one) for one in parts))
    for part in [text] if nested and run_lines and "split-input-file" not in run_lines else parts:
        if re.sub(r"//.*", "", part).strip():
            found.append(Chunk(name, part, line, run_lines))
        line += part.count("\n")
    if not found:
        raise InputError(f"{name}: empty, or only comments")
    return found


def read_file(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return read_text(stream, str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def normalise(chunk: Chunk, subject: MlirOpt, flags: tuple[str, ...] = ()) -> Operation:
    """The chunk's top module, without locations, aliases or a name."""
    return _module(_print(chunk, subject, *flags, *_GENERIC), chunk, subject)


def parse_all(
    chunks: Sequence[Chunk], subject: MlirOpt, flags: tuple[str, ...] = ()
) -> list[Parsed | InputError]:
    """Two runs of mlir-opt serve all chunks that parse. Each other one runs alone, for its diagnostic."""
    generic, custom = (_print_all(chunks, subject, *flags, *form) for form in (_GENERIC, _CUSTOM))
    parsed: list[Parsed | InputError] = []
    for number, chunk in enumerate(chunks):
        try:
            if generic.get(number) == "" and chunk.expects_error:
                raise ExpectedError(f"{chunk.file}:{chunk.line}: mlir-opt refuses it, as it expects")
            printed = generic.get(number) or _print(chunk, subject, *flags, *_GENERIC)
            module = _module(printed, chunk, subject)
            parsed.append(Parsed(chunk, module, custom.get(number) or tidy(chunk.text, subject, flags) or ""))
        except InputError as error:
            parsed.append(error)
    return parsed


def _module(printed: str, chunk: Chunk, subject: MlirOpt) -> Operation:
    try:
        module = read_generic(printed)
    except RecursionError:
        raise InputError(f"{chunk.file}: its regions nest too deeply") from None
    except ValueError as error:
        raise ToolError(f"cannot read what {subject.tools.opt} printed for {chunk.file}: {error}") from error
    return module.set("sym_name", None)


def _print_all(chunks: Sequence[Chunk], subject: MlirOpt, *flags: str) -> dict[int, str]:
    """By number: empty for a chunk that was refused, and absent where the run does not tell."""
    numbers = [number for number, chunk in enumerate(chunks) if "// ---" not in chunk.text]
    if len(numbers) < 2:
        return {}
    marked = (f"{chunks[n].text}\n// -----\nmodule attributes {{spvcheck.end = {n}}} {{}}\n" for n in numbers)
    command = [subject.tools.opt, "--mlir-disable-threading", "--split-input-file", *flags]
    stdin = "// -----\n".join(marked).encode(errors="replace")
    printed = process.run(command, stdin, seconds=PARSE_SECONDS, env=ENVIRONMENT).stdout
    parts = _END.split(_SPLIT.sub("", printed.decode(errors="replace")))
    ends = [int(number) for number in parts[1::2]]
    return dict(zip(ends, map(str.strip, parts[::2]), strict=False)) if ends == numbers[: len(ends)] else {}


def tidy(source: str, subject: MlirOpt, flags: tuple[str, ...] = ()) -> str | None:
    """In custom form, if mlir-opt can print that."""
    try:
        return _print(Chunk("", source, 1), subject, *flags, *_CUSTOM).strip() + "\n"
    except InputError:
        return None


def with_target(module: Operation, target: Target, release: Release) -> Operation:
    """The module with this target in the place of all its own."""
    text = release.spell(str(target))
    if not release.can_spell(str(target)):
        raise InputError(f"--target: MLIR {release.major} does not know all of {target.vce}")

    def change(op: Operation) -> Operation:
        op = op.set("targets", f"[{text}]") if op.get("targets") and own_target(op) else op
        return replace(
            op, attributes=tuple((k, text if TARGET.fullmatch(k) else v) for k, v in op.attributes)
        )

    return editing.map_ops(module, change).set(f"{release.prefix}.target_env", text)


def _print(chunk: Chunk, subject: MlirOpt, *flags: str) -> str:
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
        raise (ExpectedError if chunk.expects_error else InputError)(
            said.replace("<stdin>", chunk.file, 1) if said.startswith("<stdin>") else f"{chunk.file}: {said}"
        )
    return finished.stdout.decode(errors="replace")
