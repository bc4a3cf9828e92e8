"""`spvcheck reduce`."""

import argparse
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from spvcheck.campaign.folder import unaliased
from spvcheck.campaign.replaying import stored_case
from spvcheck.cli import FOUND, NOTHING_NEW, aiming, display, file_options, handling_signals, options
from spvcheck.cli.check_records import clipped
from spvcheck.cli.options import STANDARD
from spvcheck.cli.reduction_progress import ReductionProgress
from spvcheck.compilers.recipe import Recipe, Serialize
from spvcheck.errors import InputError
from spvcheck.families.files import binary_reading, npz, reading, runline
from spvcheck.families.files.binary_reading import ASSEMBLY, BINARY, BinaryFile
from spvcheck.ir.case import Json
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.spirv_module import BinaryCase
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.records import write_text
from spvcheck.render.lit_tests import assembly_test
from spvcheck.render.markup import lit_comment
from spvcheck.triage.attribution import Triage
from spvcheck.triage.diagnosis import diagnosed
from spvcheck.triage.finding import FILE, KINDS, Finding, read_finding
from spvcheck.userfiles import reducing, witnesses
from spvcheck.userfiles.faults import Fault, Request
from spvcheck.userfiles.reducing import Shrinking, Survey
from spvcheck.userfiles.supplying import MisfitError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        metavar="FILE",
        help="a .mlir, .spv or .spvasm file, a finding's folder, or - for standard input",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        required=True,
        help="where the result goes, or - for standard output",
    )
    parser.add_argument(
        "--passes",
        metavar="'--PASS …'",
        help="arguments for mlir-opt (default: the file's RUN line, else chosen from its contents)",
    )
    parser.add_argument(
        "--kind",
        choices=KINDS,
        metavar="KIND",
        help="the kind of fault to keep (default: the most serious one)",
    )
    file_options.add(parser)
    options.add_prove_option(parser)
    options.add_tool_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.subject == "reference":
        raise InputError("`reduce` needs an mlir-opt: the reference subject does not read files")
    given, finding = _read(arguments)
    text = given if isinstance(given, str) else ""
    chunks = reading.chunks(text, _name(arguments)) if isinstance(given, str) and not finding else []
    _check_output(arguments)
    steps = runline.read(text) if arguments.passes is None else (runline.given(arguments.passes),)
    request = file_options.request_from(arguments, steps)
    if isinstance(given, BinaryFile):
        request.require_none_for_binary(_name(arguments))
    setup = options.setup_from(arguments, need_device=False)
    if arguments.passes is not None:
        aiming.refuse_misspelt(steps[0], setup)
    for note in setup.notes:
        display.note(note)
    started = time.monotonic()
    with Toolchain(setup) as toolchain:
        if finding:
            line, found = 1, reducing.survey_finding(finding, toolchain)
        elif isinstance(given, BinaryFile):
            line, found = 1, reducing.survey_binary(given.case, toolchain, arguments.kind)
        else:
            line, found = _first_failing(chunks, request, arguments.kind, toolchain)
        answer: Json = {
            "input": arguments.input,
            "output": None,
            "finding": None,
            "notes": list(dict.fromkeys(map(clipped, found.notes))),
        }
        if not found.faults:
            headline = f"{_name(arguments)} shows no fault, so nothing was written."
            _say(answer, headline, answer["notes"], arguments)
            return NOTHING_NEW
        shrinking = Shrinking(found.faults[0], toolchain)
        if sys.stderr.isatty():
            message = clipped(found.faults[0].failure.message)
            display.note(f"Reducing {found.ops} ops: {message}. Ctrl-C keeps the best so far.")
        interrupted = _is_interrupted(lambda: shrinking.run(ReductionProgress()))
        fault, recipe = shrinking.best()
        stages = [Triage(fault.family, toolchain).describe(fault.case, fault.failure)]
        interrupted = interrupted or _is_interrupted(
            lambda: stages.append(diagnosed(stages[0], fault.family, fault.case, toolchain))
        )
        reduced = stages[-1]
        recipe = reducing.least_form(reduced, recipe)
        ops = reducing.count_ops(recipe, toolchain)
        witness = _witness(fault, arguments.output)
        if recipe.binary:
            _write(
                recipe.binary if _wants_binary(given, arguments) else assembly_test(reduced), arguments.output
            )
        else:
            _write(_text(fault, recipe, witness, toolchain), arguments.output)
    others = {f"{one.failure.kind}: {one.failure.message}": None for one in found.faults[1:]}
    answer |= {
        "output": arguments.output, "line": line,
        "finding": {**reduced.overview(), "key": reduced.key, "message": clipped(reduced.failure.message)},
        "ops_before": found.ops, "ops": ops, "seconds": round(time.monotonic() - started, 2),
        "interrupted": interrupted, "other_faults": list(map(clipped, others)),
        "witness": witness and str(witness),
    }  # fmt: skip
    details = [f"{fault.failure.kind}: {reduced.title}"]
    details += [f"witness, for --inputs: {witness}"] if witness else []
    details += [f"from the chunk at line {line}"] if len(chunks) > 1 else []
    details += [f"the input also shows (see --kind) {other}" for other in others]
    how = "Interrupted, having reduced" if interrupted else "Reduced"
    parts = "instructions" if recipe.binary else "ops"
    _say(
        answer,
        f"{how} {found.ops} {parts} to {ops} in {answer['seconds']:.1f} s: {arguments.output}",
        details,
        arguments,
    )
    return 128 + signal.SIGINT if interrupted else FOUND


def _is_interrupted(work: Callable[[], None]) -> bool:
    """SIGTERM, as from a CI job's time limit, acts as Ctrl-C does."""
    try:
        with handling_signals([signal.SIGTERM], signal.default_int_handler):
            work()
    except KeyboardInterrupt:
        return True
    return False


def _name(arguments: argparse.Namespace) -> str:
    return reading.STANDARD_INPUT if arguments.input == STANDARD else str(arguments.input)


def _read(arguments: argparse.Namespace) -> tuple[str | BinaryFile, Finding | None]:
    """The contents, or the finding if that is what the input is and no option changes how it is compiled."""
    if arguments.input == STANDARD:
        return binary_reading.read(None), None
    path = unaliased(Path(arguments.input))
    whole = path.is_dir() or path.name == FILE
    stored = path / FILE if path.is_dir() else path.with_name(FILE)
    if whole and not stored.is_file():
        raise InputError(f"{path}: not a finding's folder, as there is no {stored}")
    finding = read_finding(stored) if whole or (path.name == "repro.mlir" and stored.is_file()) else None
    if finding and whole and finding.recipe.binary:
        return BinaryFile(stored_case(finding), ASSEMBLY), None
    text = finding.recipe.source if finding and whole else binary_reading.read(path)
    if isinstance(text, BinaryFile):
        return text, None
    given = {arguments.passes, arguments.target, arguments.kind, arguments.buffers, arguments.groups}
    changed = given != {None} or not arguments.emulate
    sources = (finding.recipe, finding.reproducer or finding.recipe) if finding and not changed else ()
    return text, finding if any(_code(text) == _code(one.source) for one in sources) else None


def _wants_binary(given: str | BinaryFile, arguments: argparse.Namespace) -> bool:
    """The output's suffix decides between a binary and assembly, else the input does."""
    suffix = Path(arguments.output).suffix.lower()
    return (suffix if suffix in (BINARY, ASSEMBLY) else getattr(given, "suffix", "")) == BINARY


def _code(text: str) -> list[str]:
    return re.sub(r"//.*", "", text).split()


def _check_output(arguments: argparse.Namespace) -> None:
    """Before the work, so that none is wasted."""
    if arguments.output == STANDARD:
        if arguments.json:
            raise InputError("--json needs standard output for itself: give -o a file")
        return
    output = Path(arguments.output).resolve()
    if output.is_dir():
        raise InputError(f"{arguments.output}: a folder; -o takes a file")
    if output.exists():
        source = unaliased(Path(arguments.input))
        inputs = (
            [source / FILE, *source.glob("repro.*")] if source.is_dir() else [source, source.parent / FILE]
        )
        known = (
            [os.fstat(0)] if arguments.input == STANDARD else [one.stat() for one in inputs if one.exists()]
        )
        if output.is_file() and any(os.path.samestat(one, output.stat()) for one in known):
            raise InputError(f"{arguments.output}: that is the input, which is never overwritten")
    if not output.parent.is_dir():
        raise InputError(f"{arguments.output}: there is no folder {output.parent}")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise InputError(f"{arguments.output}: permission denied")


def _first_failing(
    chunks: list[reading.Chunk], request: Request, kind: str | None, toolchain: Toolchain
) -> tuple[int, Survey]:
    """A chunk that does not parse is an error only if no other shows a fault."""
    errors, notes = [], []
    for chunk in chunks:
        try:
            found = reducing.survey(chunk, request, toolchain, kind)
        except InputError as error:
            errors.append(error)
            continue
        if found.faults:
            return chunk.line, found
        notes += [f"line {chunk.line}: {note}" if len(chunks) > 1 else note for note in found.notes]
    # The user's inputs need fit only one chunk.
    fitted = len(errors) < len(chunks)
    if errors := [one for one in errors if not (fitted and isinstance(one, MisfitError))]:
        raise errors[0]
    return 1, Survey(notes=notes)


def _witness(fault: Fault, output: str) -> Path | None:
    """Inputs that are too large for a comment go to a file, beside the output if that is one."""
    if not isinstance(fault.case, KernelCase) or "inputs" not in fault.failure.evidence:
        return None
    beside = output != STANDARD and (Path(output).is_file() or not Path(output).exists())
    arrays = witnesses.of_buffers(fault.case, fault.failure)
    return npz.write(arrays, Path(output).parent if beside else None) if arrays else None


def _text(fault: Fault, recipe: Recipe, witness: Path | None, toolchain: Toolchain) -> str:
    failure, subject = fault.failure, toolchain.mlir
    inside = f" in IREE {iree.version}" if (iree := toolchain.setup.iree) else ""
    comments = [
        f"Reduced by spvcheck with MLIR {subject.tools.version}{inside}.",
        f"{failure.kind}: {failure.message}",
    ]
    if isinstance(fault.case, BinaryCase):
        comments.append(f"`spvcheck check` finds it in this module's binary from {fault.case.producer}.")
    if witness:
        comments.append(f"Given --inputs {witness.name}")
    elif inputs := failure.evidence.get("inputs"):
        comments += [f"Given {name} = {data}" for name, data in inputs.items()]
    if isinstance(fault.case, KernelCase) and fault.case.launch.groups != (1, 1, 1):
        comments.append(f"Given --groups {','.join(map(str, fault.case.launch.groups))}")
    notes = "".join(f"// {lit_comment(clipped(comment))}\n" for comment in comments)
    if isinstance(fault.case, BinaryCase):
        return f"{notes}\n{recipe.source}"
    flags = failure.evidence.get("spirv_val_arguments")
    validating = [["spirv-val", *flags, "-"]] if flags is not None and Serialize() in recipe.steps else []
    if validating:
        recipe = replace(recipe, steps=recipe.steps[: recipe.steps.index(Serialize()) + 1])
    return f"{runline.write(recipe, subject.release, *validating)}\n{notes}\n{recipe.source}"


def _write(content: str | bytes, output: str) -> None:
    path, data = Path(output), content.encode(errors="replace") if isinstance(content, str) else content
    if output != STANDARD and (path.is_file() or not path.exists()):
        write_text(path.resolve(), content)
    elif output != STANDARD:
        # A device or a pipe is written to, and not replaced.
        path.write_bytes(data)
    else:
        sys.stdout.buffer.write(data)


def _say(answer: Json, headline: str, details: list[str], arguments: argparse.Namespace) -> None:
    if arguments.json:
        display.print_json(answer)
        return
    out = display.console(stderr=arguments.output == STANDARD)
    for line in (headline, *(f"  {detail}" for detail in details)):
        out.print(clipped(display.plain(line)), soft_wrap=True)
