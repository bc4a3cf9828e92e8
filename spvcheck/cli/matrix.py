"""`spvcheck prove --ops`: what the prover says of each integer op and cast, as a matrix."""

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from spvcheck.cli import COULD_NOT, FOUND, NOTHING_NEW, options
from spvcheck.errors import InputError, ToolError
from spvcheck.families.kernels import FAMILY, sweep
from spvcheck.families.kernels.sweep import ANSWERS, COLUMNS, ORIGINS, Cell
from spvcheck.ir.scanner import suggestion

_MARKS = dict(zip(ANSWERS, "+X-?", strict=True))
_DETAIL_COLUMNS = 200

Row = tuple[Cell, str, str]
"""A cell, the prover's result for it, and the detail."""


def run(arguments: argparse.Namespace) -> int:
    known = sweep.swept_ops()
    for name in arguments.names:
        if name not in known:
            raise InputError(f"--ops cannot prove {name!r}{suggestion(name, known)}")
    if arguments.subject == "reference":
        raise InputError("--ops needs an mlir-opt: the reference lowers only memory accesses")
    setup = options.setup_from(arguments, families=[FAMILY.name])
    if setup.release is None or not FAMILY.supports(setup.release):
        raise ToolError(f"kernels cannot be tested on MLIR {setup.versions().get('mlir')}")
    cells = list(sweep.cells(list(dict.fromkeys(arguments.names)) or known, setup.release))
    if not cells:
        raise InputError(f"{', '.join(arguments.names)}: no integer variant in MLIR {setup.release.major}")
    print(f"Proving {len(cells):,} kernels on MLIR {setup.versions()['mlir']}.", file=sys.stderr)
    found = sweep.answers(
        [cell.case for cell in cells], setup, arguments.jobs or len(os.sched_getaffinity(0))
    )
    rows = [(cell, *answer) for cell, answer in zip(cells, found, strict=True)]
    for line in map(_as_json, rows) if arguments.json else _as_text(rows):
        print(line)
    given = {answer for _, answer, _ in rows}
    return FOUND if "refuted" in given else NOTHING_NEW if "proved" in given else COULD_NOT


def _as_json(row: Row) -> str:
    cell, answer, detail = row
    place = {"op": cell.op, "form": cell.form, "type": str(cell.type), "emulated": cell.emulated}
    return json.dumps(place | {"operands": cell.origin, "answer": answer, "detail": detail})


def _label(cell: Cell) -> str:
    return f"{cell.op} {cell.form}".rstrip()


def _heading(type_: object, emulated: bool) -> str:
    return f"{type_}{'*' if emulated else ''}"


def _as_text(rows: Sequence[Row]) -> Iterator[str]:
    marks = {
        (_label(cell), cell.type, cell.emulated, cell.origin): _MARKS[answer] for cell, answer, _ in rows
    }
    labels = list(dict.fromkeys(label for label, *_ in marks))
    width = max(map(len, labels)) + 2
    yield ("".ljust(width) + "".join(_heading(*column).ljust(6) for column in COLUMNS)).rstrip()
    for label in labels:
        groups = (
            "".join(marks.get((label, *column, origin), " ") for origin in ORIGINS) for column in COLUMNS
        )
        yield (label.ljust(width) + "".join(group.ljust(6) for group in groups)).rstrip()
    yield ""
    yield "A cell's three marks: operands that were loaded, truncated, or overflowed. * is an emulated type."
    counts = Counter(answer for _, answer, _ in rows)
    yield "   ".join(f"{_MARKS[answer]} {answer}: {counts[answer]:,}" for answer in ANSWERS)
    for wanted in ("refuted", "inconclusive"):
        firsts = {cell.op: (cell, detail) for cell, answer, detail in reversed(rows) if answer == wanted}
        if firsts:
            yield f"\nThe first {wanted} kernel of each op (--json lists all):"
        for cell, detail in reversed(firsts.values()):
            place = f"{_label(cell)}, {_heading(cell.type, cell.emulated)}, {cell.origin}"
            yield f"  {place}: {detail[:_DETAIL_COLUMNS]}"
