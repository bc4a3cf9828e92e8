"""Measure how many functions and kernels in the manner of MLIR's conversion tests `check` runs or proves.

    python benchmarks/conversion_corpus.py [NAME ...]

A NAME is a file of benchmarks/conversions/ without its suffix, or the path of a file like them, whose name
starts with the dialect that its RUN line converts. Only what the compiler accepts counts. Nothing is reduced.
"""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from command import parser_for, run

from spvcheck.cli import options
from spvcheck.compilers.recipe import Step
from spvcheck.families.files import reading, runline
from spvcheck.families.files.file_case import FileCase, is_kernel
from spvcheck.families.files.reading import GENERIC, Chunk
from spvcheck.families.files.units import Unit
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.userfiles.checking import Checked, check
from spvcheck.userfiles.faults import Request
from spvcheck.userfiles.inspection import Examined

FOLDER = Path(__file__).with_name("conversions")
GOAL = 0.9
REACHED = ("proved", "refuted", "tested")
DECLINED, FAILED, NOT_RUN = "declined", "stopped by a fault", "not run"


@dataclass(frozen=True)
class Row:
    name: str
    outcome: str
    """One of those above."""
    reason: str


def _steps(chunk: Chunk) -> tuple[Step, ...]:
    command = shlex.split(chunk.run_lines.partition("RUN:")[2].partition("|")[0])
    return runline.with_flags(runline.steps_of([command]), (GENERIC,))


def accepted(units: list[tuple[Chunk, Unit]], dialect: str, toolchain: Toolchain) -> list[bool]:
    """Whether the RUN line's passes take each unit alone, and leave no op of the dialect in a function."""
    sizes = Counter(chunk for chunk, _ in units)
    cases = [
        FileCase(unit.module, _steps(chunk), chunk.source if sizes[chunk] == 1 else None)
        for chunk, unit in units
    ]
    return [
        not trace.halt and (is_kernel(unit.op) or f'"{dialect}.' not in str(trace.outputs[-1]))
        for (_, unit), trace in zip(units, toolchain.mlir.run([one.recipe for one in cases]), strict=True)
    ]


def _outcome(examined: Examined, answer: Checked) -> tuple[str, str]:
    if examined.checked != "compiled":
        return examined.checked, ""
    if examined.run and examined.run.proof and examined.run.proof["answer"] == "refuted":
        return "refuted", ""
    if answer.faults:
        return FAILED, answer.faults[0].message
    return NOT_RUN, "; ".join(dict.fromkeys(skip.reason for skip in answer.skips))


def measure(path: Path, toolchain: Toolchain) -> Iterator[Row]:
    """A row for each function or kernel that has a body."""
    chunks = reading.chunks(reading.read_text(path), str(path))
    found = [
        (chunk, examined.unit, _outcome(examined, answer))
        for chunk, whole in zip(chunks, check(chunks, Request(), toolchain), strict=True)
        for examined, answer in whole.units
        if examined.unit and examined.unit.op.blocks
    ]
    taken = accepted([(chunk, unit) for chunk, unit, _ in found], path.stem.partition("-")[0], toolchain)
    for (_, unit, outcome), is_taken in zip(found, taken, strict=True):
        yield Row(unit.op.symbol, *(outcome if is_taken else (DECLINED, "")))


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    options.add_tool_options(parser)
    given = parser.parse_args()
    known = {path.stem: path for path in sorted(FOLDER.glob("*.mlir"))}
    paths = [known.get(name, Path(name)) for name in given.names or known]
    for path in paths:
        reading.read_text(path)
    total = Counter[str]()
    with Toolchain(options.setup_from(given)) as toolchain:
        for path in paths:
            rows = list(measure(path, toolchain))
            counts = Counter(row.outcome for row in rows)
            total += counts
            print(f"{path.stem}: {', '.join(f'{n} {outcome}' for outcome, n in sorted(counts.items()))}")
            for row in rows:
                if row.outcome not in REACHED:
                    print(f"  @{row.name}: {row.outcome}: {row.reason[:240]}".rstrip(": "), flush=True)
    reached, taken = sum(total[outcome] for outcome in REACHED), total.total() - total[DECLINED]
    print(f"The compiler accepts {taken} of {total.total()}. Of those, {reached} are run or proved: ", end="")
    print(f"{reached / max(taken, 1):.0%}, with {total['proved']} proved. A fault stops {total[FAILED]}.")
    return int(reached < GOAL * taken)


if __name__ == "__main__":
    run(main)
