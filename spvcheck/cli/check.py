"""`spvcheck check`."""

import argparse
import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from spvcheck.campaign.folder import FINDINGS, locked, read_known, write_finding
from spvcheck.cli import (
    BAD_INPUT,
    COULD_NOT,
    aiming,
    check_output,
    check_records,
    display,
    file_options,
    options,
)
from spvcheck.cli.options import STANDARD
from spvcheck.cli.reduction_progress import ReductionProgress
from spvcheck.errors import InputError, ToolError
from spvcheck.families.files import binary_reading, reading, runline
from spvcheck.families.files.binary_reading import BinaryFile
from spvcheck.families.files.reading import Chunk
from spvcheck.ir.case import Json, Options, TypeCase
from spvcheck.ir.parser import parse_type
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.triage.finding import Finding
from spvcheck.userfiles.checking import Checked, Input, check, conclude
from spvcheck.userfiles.comparing import compare
from spvcheck.userfiles.faults import Request

REDUCE_SECONDS = 60
MOST_PLACES = 3

_FILE_LIKE = re.compile(r"[^<]*/[^<]*|\w[^<]*\.\w+")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="a .mlir, .spv or .spvasm file, a folder of .mlir files, - for standard input, "
        "or a type like 'memref<4xvector<3xf32>>'",
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="exit with 3 if nothing new is found, but some kernel or function was not run or proved",
    )
    options.add_prove_option(parser)
    add_shared_options(parser)
    options.add_baseline_option(parser)
    options.add_tool_options(parser)


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    """Those that `prove FILE` takes too."""
    parser.add_argument(
        "--passes", metavar="'--PASS …'", help="arguments for mlir-opt (default: chosen from the contents)"
    )
    file_options.add(parser)
    parser.add_argument(
        "--reduce-time",
        metavar="TIME",
        type=options.duration,
        default=REDUCE_SECONDS,
        help=f"how long to reduce failures, all together (default: {REDUCE_SECONDS}s)",
    )
    options.add_known_option(parser)
    parser.add_argument("--out", metavar="DIR", type=Path, help="write each finding to DIR/findings/ID/")


def run(arguments: argparse.Namespace) -> int:
    return examine(arguments, _refuse_incomplete if arguments.strict else None)


def examine(
    arguments: argparse.Namespace, demand: Callable[[Sequence[Json], Sequence[Checked]], None] | None
) -> int:
    """If nothing new is found, `demand` may raise ToolError for answers that say too little."""
    steps = () if arguments.passes is None else (runline.given(arguments.passes),)
    request = file_options.request_from(arguments, steps)
    if arguments.inputs.count(STANDARD) > 1:
        raise InputError("standard input can be read only once")
    named = [pair for word in arguments.inputs for pair in _inputs(word, request)]
    inputs = [one for _, one in named]
    if len(inputs) == 1 and isinstance(inputs[0], InputError):
        raise inputs[0]
    if arguments.subject == "reference" and any(isinstance(one, Chunk | BinaryFile) for one in inputs):
        raise InputError("files need an mlir-opt: the reference subject reads only types")
    known = read_known(arguments.known)
    needed = {"files" if isinstance(one, Chunk | BinaryFile) else "types" for one in inputs}
    setup = options.setup_from(arguments, need_device=False, families=needed)
    for step in steps:
        aiming.refuse_misspelt(step, setup)
    for note in setup.notes:
        display.note(note)
    with contextlib.ExitStack() as held:
        if arguments.out:
            held.enter_context(locked(arguments.out, create=True))
        toolchain = held.enter_context(Toolchain(setup))
        said = check(inputs, request, toolchain)
        if setup.baseline:
            compare(inputs, said, request, toolchain)
        early = _records(named, said, arguments.out)
        for answer in filter(lambda answer: answer.refusal, said):
            first_line = check_records.clipped(str(answer.refusal).partition("\n")[0])
            print("spvcheck:", display.plain(first_line), file=sys.stderr)
        if not arguments.json:
            check_output.show_verdicts(early)
        _reduce(early, said, toolchain, known, arguments.reduce_time)
        findings = {finding.id: finding for answer in said for finding in answer.findings}
        if arguments.out:
            for finding in findings.values():
                write_finding(arguments.out / FINDINGS / finding.id, finding)
        records = _records(named, said, arguments.out)
    if arguments.json:
        for record in records:
            display.print_json(record)
    else:
        check_output.show_findings(early, records)
        check_output.show_totals(records)
    if any(answer.refusal for answer in said):
        return BAD_INPUT
    status = display.exit_status(list(findings.values()))
    if not status and demand:
        demand(records, said)
    return status or (COULD_NOT if any(answer.verdict == "error" for answer in said) else status)


def _records(named: Sequence[tuple[str, Input]], said: Sequence[Checked], out: Path | None) -> list[Json]:
    return [check_records.record(*pair, answer, out) for pair, answer in zip(named, said, strict=True)]


def _reduce(
    early: Sequence[Json],
    said: Sequence[Checked],
    toolchain: Toolchain,
    known: Sequence[Finding],
    seconds: float,
) -> None:
    failing = [record for record in early if record["verdict"] == "fail"]
    if any("notes" in record for record in failing):
        display.note(f"fail: {_places(failing)}. Reducing for up to {seconds:g} s.")
    progress = ReductionProgress(seconds)
    conclude(said, toolchain, known, seconds, progress)
    if failing and progress.ran_out:
        display.note("The time ran out, so findings may not be fully reduced. --reduce-time gives more.")


def _refuse_incomplete(records: Sequence[Json], said: Sequence[Checked]) -> None:
    if incomplete := [one for one, answer in zip(records, said, strict=True) if not answer.is_complete]:
        raise ToolError(f"--strict: not everything was run or proved in {display.plain(_places(incomplete))}")


def _places(records: Sequence[Json]) -> str:
    more = f" and {len(records) - MOST_PLACES} more" if len(records) > MOST_PLACES else ""
    return ", ".join(map(check_output.place, records[:MOST_PLACES])) + more


def _inputs(word: str, request: Request) -> Iterator[tuple[str, Input]]:
    """What a word of the command line stands for, each with the name that its answer bears."""
    if word == STANDARD:
        yield from _contents(word, None, request)
    elif not is_path(word):
        try:
            yield word, TypeCase(parse_type(word), request.target or DEFAULT_TARGET, Options(request.emulate))
        except InputError as error:
            yield word, error
    elif not os.path.isdir(word):
        yield from _contents(word, Path(word), request)
    elif paths := sorted(path for path in Path(word).rglob("*.mlir") if not path.is_dir()):
        for path in paths:
            yield from _contents(str(path), path, request)
    else:
        yield word, InputError(f"{word}: a folder without .mlir files")


def is_path(word: str) -> bool:
    """A word that could be either, such as `index`, is a type."""
    with contextlib.suppress(InputError):
        parse_type(word)
        return False
    return os.path.lexists(word) or word.strip().endswith(".mlir") or bool(_FILE_LIKE.fullmatch(word))


def _contents(name: str, path: Path | None, request: Request) -> list[tuple[str, Input]]:
    try:
        read = binary_reading.read(path)
        if isinstance(read, BinaryFile):
            request.require_none_for_binary(name)
            return [(name, read)]
        return [(name, chunk) for chunk in reading.chunks(read, name if path else reading.STANDARD_INPUT)]
    except InputError as error:
        return [(name, error)]
