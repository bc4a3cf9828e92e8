"""From a user's bytes to generic IR. The subject's own mlir-opt parses the text, so any syntax works."""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from spvcheck.compilers.batching import Command, Limits, Reply
from spvcheck.compilers.framing import OrderedModules, relocate
from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.errors import InputError, ToolError
from spvcheck.ir import program
from spvcheck.ir.program import Operation
from spvcheck.ir.reader import read_generic
from spvcheck.tools import crashes, diagnostics

MAX_BYTES = 4 << 20
PARSE_SECONDS = 60
STANDARD_INPUT = "standard input"
GENERIC = "--mlir-print-op-generic"

_UNVERIFIED = ("--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=0")
_LINE = re.compile(r'loc\("<stdin>":(\d+):\d+\)$')
_SPLIT = re.compile(r"^[ \t]*// -----+[ \t]*$", re.MULTILINE)


class ExpectedError(InputError):
    """mlir-opt refuses a chunk that has an `expected-error` comment."""


class ReadingCrashError(InputError):
    """mlir-opt crashes or hangs as it parses, verifies or prints a chunk."""


@dataclass(frozen=True)
class Chunk:
    file: str
    text: str
    line: int
    """Of the file, where the chunk starts."""
    run_lines: str = ""
    """Those of the whole file."""

    @property
    def source(self) -> str:
        """The user's text. The module that MLIR would put around it is written out, which batches need."""
        code = re.sub(r"//.*", "", self.text).strip()
        if re.match(r'"?(?:builtin\.)?module\b', code) or re.search(
            r"^\s*(?:[#!][\w.$-]+\s*=|\{-#)", code, re.M
        ):
            return self.text.strip() + "\n"
        return f"module {{\n{self.text}\n}}\n"


def read_text(path: Path) -> str:
    return decoded(read_bytes(path), str(path))


def read_bytes(path: Path | None) -> bytes:
    """A file's, or (None) that of standard input."""
    name = path or STANDARD_INPUT
    if not path and sys.stdin is None:
        raise InputError(f"{name} is closed")
    try:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MiB")
    return data


def decoded(data: bytes, name: str, language: str | None = None) -> str:
    """`language` is what the file should hold, if not MLIR."""
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        wanted = language or "MLIR text. For bytecode, `mlir-opt FILE` prints the text"
        raise InputError(f"{name}: a binary file, not {wanted}")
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


def normalise(chunk: Chunk, subject: MlirOpt, flags: tuple[str, ...] = ()) -> Operation:
    """The chunk's top module, without locations, aliases or a name."""
    (parsed,) = parse_all([chunk], subject, flags)
    if isinstance(parsed, InputError):
        raise parsed
    return parsed


def parse_all(
    chunks: Sequence[Chunk], subject: MlirOpt, flags: tuple[str, ...] = ()
) -> list[Operation | InputError]:
    replies = _print([chunk.text for chunk in chunks], subject, *flags, GENERIC)
    return [_parsed(chunk, reply, subject) for chunk, reply in zip(chunks, replies, strict=True)]


def unverified(chunk: Chunk, subject: MlirOpt, flags: tuple[str, ...] = ()) -> Operation:
    """Of a chunk that crashes mlir-opt. It is empty unless the build can read it without the verifier."""
    (parsed,) = parse_all([chunk], subject, (*flags, *_UNVERIFIED))
    return parsed if isinstance(parsed, Operation) else program.module(())


def line_of(
    op: Operation, module: Operation, chunk: Chunk, subject: MlirOpt, flags: tuple[str, ...]
) -> int | None:
    """Where the file has the first op of the chunk's module with this name and these values."""

    def after_regions(one: Operation) -> list[Operation]:
        return [*(last for block in one.blocks for inner in block.ops for last in after_regions(inner)), one]

    def key(one: Operation) -> list[object]:
        return [one.name, *(value.id for value in (*one.results, *one.operands))]

    # An op's location ends its last line.
    printed = str(_print([chunk.text], subject, *flags, GENERIC, "--mlir-print-debuginfo")[0].output)
    ends = [line for line in printed.splitlines() if line.endswith(")") and not line.lstrip().startswith("^")]
    found = next(
        (end for one, end in zip(after_regions(module), ends, strict=False) if key(one) == key(op)), ""
    )
    return int(line[1]) + chunk.line - 1 if (line := _LINE.search(found)) else None


def tidy(source: str, subject: MlirOpt, flags: tuple[str, ...] = ()) -> str | None:
    """In custom form, if mlir-opt can print that."""
    return str(_print([source], subject, *flags)[0].output) or None


def _print(texts: Sequence[str], subject: MlirOpt, *flags: str) -> list[Reply]:
    arguments = (subject.tools.opt, "--mlir-disable-threading", *flags, "--mlir-print-local-scope")
    return Command(arguments, OrderedModules(), Limits(PARSE_SECONDS, PARSE_SECONDS)).run(texts)


def _parsed(chunk: Chunk, reply: Reply, subject: MlirOpt) -> Operation | InputError:
    if reply.how in ("crash", "hang"):
        how = "hangs" if reply.how == "hang" else f"crashes ({crashes.key(reply.diagnostic)})"
        return ReadingCrashError(f"mlir-opt {how} as it reads the file, before any pass runs")
    if reply.how == "failed":
        # With the file's line numbers: its first line lies ahead of the chunk's.
        error = diagnostics.first_error(relocate(reply.diagnostic, first_line=2 - chunk.line))
        said = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", error[:600])
        return (ExpectedError if re.search(r"//.*\bexpected-error", chunk.text) else InputError)(
            said.replace("<stdin>", chunk.file, 1) if said.startswith("<stdin>") else f"{chunk.file}: {said}"
        )
    try:
        return read_generic(str(reply.output)).set("sym_name", None)
    except RecursionError:
        return InputError(f"{chunk.file}: its regions nest too deeply")
    except ValueError as error:
        raise ToolError(f"cannot read what {subject.tools.opt} printed for {chunk.file}: {error}") from error
