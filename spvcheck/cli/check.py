"""`spvcheck check`."""

import argparse
import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from spvcheck.campaign.folder import FINDINGS, locked, read_known, write_finding
from spvcheck.cli import BAD_INPUT, COULD_NOT, check_output, display, options
from spvcheck.cli.options import STANDARD
from spvcheck.errors import InputError
from spvcheck.families.files import reading, runline
from spvcheck.families.files.reading import Chunk
from spvcheck.ir.case import Options, TypeCase
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.userfiles.checking import Input, check
from spvcheck.userfiles.faults import Request

_FILE_LIKE = re.compile(r"[^<]*/[^<]*|\w[^<]*\.\w+")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="a .mlir file, a folder of them, - for standard input, or a type like 'memref<4xvector<3xf32>>'",
    )
    parser.add_argument(
        "--passes", metavar="'--PASS …'", help="arguments for mlir-opt (default: chosen from the contents)"
    )
    options.add_prove_option(parser)
    options.add_target_options(parser)
    options.add_known_option(parser)
    parser.add_argument("--out", metavar="DIR", type=Path, help="write each finding to DIR/findings/ID/")
    options.add_tool_options(parser)


def run(arguments: argparse.Namespace) -> int:
    steps = () if arguments.passes is None else (runline.given(arguments.passes),)
    target = None if arguments.target is None else parse_target(arguments.target)
    request = Request(steps, target, arguments.emulate, arguments.prove)
    if arguments.inputs.count(STANDARD) > 1:
        raise InputError("standard input can be read only once")
    named = [pair for word in arguments.inputs for pair in _inputs(word, request)]
    inputs = [one for _, one in named]
    if len(inputs) == 1 and isinstance(inputs[0], InputError):
        raise inputs[0]
    if arguments.subject != "mlir" and any(isinstance(one, Chunk) for one in inputs):
        raise InputError("files need an mlir-opt: the reference subject reads only types")
    known = read_known(arguments.known)
    setup = options.setup_from(arguments, need_device=False)
    for note in setup.notes:
        display.note(note)
    with contextlib.ExitStack() as held:
        if arguments.out:
            held.enter_context(locked(arguments.out, create=True))
        said = check(inputs, request, held.enter_context(Toolchain(setup)), known)
        findings = {finding.id: finding for answer in said for finding in answer.findings}
        if arguments.out:
            for finding in findings.values():
                write_finding(arguments.out / FINDINGS / finding.id, finding)
    records = []
    for (name, one), answer in zip(named, said, strict=True):
        records.append(check_output.record(name, one, answer, arguments.out))
        if answer.refusal:
            print("spvcheck:", *map(display.plain, str(answer.refusal).splitlines()[:1]), file=sys.stderr)
        (display.print_json if arguments.json else check_output.show)(records[-1])
    if not arguments.json:
        check_output.show_totals(records)
    if any(answer.refusal for answer in said):
        return BAD_INPUT
    status = display.exit_status(list(findings.values()))
    return status or (COULD_NOT if any(answer.verdict == "error" for answer in said) else status)


def _inputs(word: str, request: Request) -> Iterator[tuple[str, Input]]:
    """What a word of the command line stands for, each with the name that its answer bears."""
    if word == STANDARD:
        yield from _chunks(word, None)
    elif not _is_path(word):
        try:
            yield word, TypeCase(parse_type(word), request.target or DEFAULT_TARGET, Options(request.emulate))
        except InputError as error:
            yield word, error
    elif not os.path.isdir(word):
        yield from _chunks(word, Path(word))
    elif paths := sorted(path for path in Path(word).rglob("*.mlir") if not path.is_dir()):
        for path in paths:
            yield from _chunks(str(path), path)
    else:
        yield word, InputError(f"{word}: a folder without .mlir files")


def _is_path(word: str) -> bool:
    """A word that could be either, such as `index`, is a type."""
    with contextlib.suppress(InputError):
        parse_type(word)
        return False
    return os.path.lexists(word) or word.strip().endswith(".mlir") or bool(_FILE_LIKE.fullmatch(word))


def _chunks(name: str, path: Path | None) -> list[tuple[str, Input]]:
    try:
        chunks = reading.chunks(reading.read_text(path), name if path else reading.STANDARD_INPUT)
        return [(name, chunk) for chunk in chunks]
    except InputError as error:
        return [(name, error)]
