"""What each pass of one run did: the IR that it left, and the rewrite patterns that it applied."""

import os
import re
import tty
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from spvcheck.compilers.batching import ENVIRONMENT
from spvcheck.compilers.recipe import PRINT_GENERIC
from spvcheck.ir import brackets
from spvcheck.ir.program import split_signature
from spvcheck.tools import process

BEFORE_EACH = "--mlir-print-ir-before-all"
MOST_BYTES = 32 << 20
"""A pass that hangs may log without end."""
MOST_QUESTIONS = 3
"""Each costs two runs."""

_DUMPS = (
    *PRINT_GENERIC.arguments,
    "--mlir-print-debuginfo",
    "--mlir-print-ir-after-all",
    "--mlir-print-ir-after-change",
    "--mlir-print-ir-module-scope",
)
_DUMP = re.compile(
    r"^// -+// IR Dump (?P<when>Before|After) (?P<class>\S+?)(?: Failed)?(?: \(|: )(?P<pass>[\w-]+).*\n"
    r"(?P<ir>(?:[ \"}^].*\n)*)",
    re.M,
)
_ACTION = re.compile(
    r"Action `apply-pattern pattern: (.*?) \(((?:%\S+ = )?\".*)\)`$|completed `apply-pattern`", re.M
)
_ATTEMPT = "Action `apply-pattern pattern: "
_STARTED = re.compile(r"Action `pass-execution` running `([^`]*)`")
_HEAD = re.compile(r'\s*(?:%[^"]* = )?"([\w.]+)"\(')
_PLACE = re.compile(r'(<stdin>"?:)(\d+:\d+)')
_NAMESPACES = re.compile(r"(?:\(anonymous namespace\)|\{anonymous\}|\bmlir)::")


class LoggedOp(NamedTuple):
    name: str
    place: str = ""
    """Line and column in the source. What a pattern makes of an op has that op's."""
    operands: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    attributes: str = ""


class PatternRun(NamedTuple):
    pattern: str
    op: LoggedOp


@dataclass
class PassRun:
    name: str
    before: list[LoggedOp]
    after: list[LoggedOp] = field(default_factory=list)
    applied: list[PatternRun] = field(default_factory=list)
    unfinished: list[PatternRun] = field(default_factory=list)
    """The patterns in which the tool died, outermost first."""
    said: str = ""
    """The log and the diagnostics."""
    finished: bool = True


def watch(
    command: Sequence[str], source: str, earlier: Sequence[LoggedOp] = (), *, seconds: float, patterns: bool
) -> list[PassRun]:
    """The passes that changed the IR or failed. With `BEFORE_EACH`, also one that did not finish.

    `earlier` are the source's ops as an earlier run left them. They keep the places that they had there.
    """
    text = _output([*command, *_DUMPS], source, seconds=seconds, logs=patterns)
    first = _DUMP.search(text)
    now, then = (
        [op for op in ops if not op.name.endswith(".module")]
        for ops in (_ops(first["ir"] if first else ""), earlier)
    )
    if then and [op.name for op in now] == [op.name for op in then]:
        places = {new.place: old.place or "0:0" for new, old in zip(now, then, strict=True)}
        text = _PLACE.sub(lambda found: found[1] + places.get(found[2], "0:0"), text)
    questions = iter(range(MOST_QUESTIONS * (BEFORE_EACH in command)))

    def changes(number: int) -> bool:
        """Whether the dumps differ if patterns are switched off just before that attempt, and just after."""
        if next(questions, None) is None:
            return False
        counter = "--mlir-debug-counter=apply-pattern-skip=0,apply-pattern-count="
        stopped = ([*command, *_DUMPS, f"{counter}{count}"] for count in (number, number + 1))
        without, with_it = (
            _DUMP.findall(_output(one, source, seconds=seconds, logs=False)) for one in stopped
        )
        return without != with_it

    return _runs(text, " ".join(command), changes)


def _output(command: Sequence[str], source: str, *, seconds: float, logs: bool) -> str:
    """LLVM does not buffer what it writes to a terminal, so the log keeps in step and survives a crash."""
    reader, writer = os.openpty()
    tty.setraw(writer)
    terminal = os.ttyname(writer)
    with ThreadPoolExecutor(1) as pool:
        text = pool.submit(_drain, reader)
        try:
            whole = ["sh", "-c", 'exec "$@" >/dev/null 2>"$0"', terminal, *command]
            whole += [f"--log-actions-to={terminal}"] * logs
            process.run(whole, source.encode(), seconds=seconds, env={**ENVIRONMENT, "TERM": "dumb"})
        finally:
            os.close(writer)
    return text.result()


def _drain(reader: int) -> str:
    data = bytearray()
    with open(reader, "rb", buffering=0) as terminal, suppress(OSError):
        while chunk := terminal.read(1 << 16):
            data += chunk if len(data) < MOST_BYTES else b""
    return data.decode(errors="replace")


def _runs(text: str, command: str, changes: Callable[[int], bool]) -> list[PassRun]:
    """What a pass runs inside itself, as the inliner does, counts as its own."""
    dumps = list(_DUMP.finditer(text))
    named = [dump for dump in dumps if dump["pass"] in re.findall(r"\w[\w-]*", command)] or dumps
    runs: list[PassRun] = []
    ops: list[LoggedOp] = []
    start = 0
    # A wrapper that holds the dumps back lets the whole log come first.
    _, *parts = _STARTED.split(text[: dumps[0].start()] if dumps else "")
    early = {name: log for name, log in zip(parts[::2], parts[1::2], strict=True) if _ACTION.search(log)}
    for dump in named:
        now = list(_ops(dump["ir"]))
        if dump["when"] == "After":
            said = text[start : dump.start()]
            held = early.pop(dump["class"], "")
            offset = text.count(_ATTEMPT, 0, text.find(held) if held else start)
            applied = _applied(held + said, ops, now, partial(_counted_from, offset, changes))
            runs.append(PassRun(dump["pass"], ops, now, applied, said=said))
        ops, start = now, dump.end()
    if named and named[-1]["when"] == "Before":
        rest = text[start:]
        runs.append(PassRun(named[-1]["pass"], ops, ops, [], _unfinished(rest), rest, finished=False))
    return runs


def _counted_from(offset: int, changes: Callable[[int], bool], number: int) -> bool:
    return changes(offset + number)


def _applied(
    log: str, before: list[LoggedOp], after: list[LoggedOp], changes: Callable[[int], bool]
) -> list[PatternRun]:
    """The log has every attempt. Attempts on an op end with the one that replaces it.

    The greedy driver may also fold or erase an op on which all failed. So where nothing but constants is
    left in its place, `changes` is asked about the attempt with that number.
    """
    left = {(op.name, op.place, op.results) for op in after}
    attempts = filter(None, map(_rewrite, _ACTION.finditer(log)))
    last = {one.op[:2]: (number, one) for number, one in enumerate(attempts)}
    gone = [(n, one) for n, one in last.values() if (one.op.name, one.op.place, one.op.results) not in left]
    if "GreedyPatternRewriteIteration" not in log or "apply-conversion" in log:
        return [one for _, one in gone]
    new = {*last, *(op[:2] for op in after)} - {op[:2] for op in before}
    places = {place for name, place in new if not name.lower().endswith(".constant")}
    return [one for number, one in gone if one.op.place in places or changes(number)]


def _unfinished(log: str) -> list[PatternRun]:
    stack: list[PatternRun] = []
    for rewrite in map(_rewrite, _ACTION.finditer(log)):
        stack = [*stack, rewrite] if rewrite else stack[:-1]
    return stack


def _rewrite(action: re.Match[str]) -> PatternRun | None:
    return PatternRun(_NAMESPACES.sub("", action[1]), read_op(action[2])) if action[1] else None


def _ops(dump: str) -> Iterator[LoggedOp]:
    """Without the source that the GPU pass leaves beside its output."""
    opened: list[str] = []
    is_converted = '"spirv.func"' in dump or '"spv.func"' in dump
    for line in map(str.strip, dump.splitlines()):
        if line.startswith("})") and opened:
            line = opened.pop() + line[2:]
        elif line.endswith("({") and _HEAD.match(line):
            opened.append(line[:-2])
            continue
        if _HEAD.match(line) and not (is_converted and any(one.startswith('"gpu.func"') for one in opened)):
            yield read_op(line)


def read_op(line: str) -> LoggedOp:
    """From generic form, without regions."""
    head = _HEAD.match(line)
    name, rest = (re.sub(r"^spv\.", "spirv.", head[1]), line[head.end() :]) if head else ("", "")
    located = list(re.finditer(r" loc\(", rest))
    end = next((one.start() for one in located if _closes(rest, one.end() - 1)), len(rest))
    attributes, _, signature = rest[:end].partition(")")[2].rpartition(" : (")
    with suppress(ValueError, IndexError):
        operands, results = split_signature(f"({signature}")
        return LoggedOp(name, place_in(rest[end:]), tuple(operands), tuple(results), attributes.strip())
    return LoggedOp(name, place_in(rest[end:]))


def _closes(text: str, start: int) -> bool:
    with suppress(ValueError):
        return brackets.closing(text, start) == len(text)
    return False


def place_in(text: str) -> str:
    found = _PLACE.search(text)
    return found[2] if found else ""
