"""Ask each release's mlir-opt which source ops it has and lowers to SPIR-V, and write docs/coverage.md.

    python benchmarks/op_coverage.py [--only-spirv] [MLIR_OPT ...]

It needs every release that runs kernels. It finds those that are not given, as `--mlir N` does.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import attribute_coverage
import op_trials
import option_coverage
import spirv_coverage
from command import parser_for, run
from op_trials import OPENCL, VULKAN, Trial

from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.errors import ToolError
from spvcheck.ir.target import Target
from spvcheck.semantics.ops import ENTRIES
from spvcheck.tools import diagnostics, process
from spvcheck.tools.discovery import find_mlir

PAGE = Path(__file__).parents[1] / "docs" / "coverage.md"
DIALECTS = (
    "arith", "index", "math", "complex", "vector", "memref", "tensor", "scf", "cf", "affine", "func", "gpu",
    "ub",
)  # fmt: skip
SOURCE_OPS = {
    name: entry for name, entry in ENTRIES.items() if entry.dialect in DIALECTS and entry.kind != "tensor"
}

_PAGE = """# Op coverage

Which ops, attributes and pass options MLIR takes on the way to SPIR-V, and what spvcheck does with each.
`python benchmarks/op_coverage.py` writes this page, from spvcheck's entries and from releases {releases}.

## Ops

The table has every op of the {dialects} dialects, by its newest name.

A release's ops are the names in its binary that its parser knows. An op counts as lowered if it is gone,
and not merely folded, after its dialect's conversion pass or `convert-scf-to-spirv`, which includes
several others. For an affine op, all that `lower-affine` makes of it must be gone. Each is tried for Vulkan
and OpenCL, in the uses that `benchmarks/op_uses.txt` gives and, if spvcheck generates it, in {instances}
kernels. One lowered use is enough, so a release may still decline some types or forms of an op.

| Ops | Lowered by | spvcheck |
|---|---|---|
{ops}
## Attributes

These are the properties that the parser of MLIR {newest} names for the ops that it lowers and spvcheck runs.
Each keyword of an enum, or a simple value of any other attribute, is tried on the same uses.
An attribute is left off only if it restates the op, or if all it does is to make more inputs undefined.

| Attribute | Values | Ops | spvcheck |
|---|---|---|---|
{attributes}
## Passes

The passes and options are those that MLIR {newest} lists. The other columns come from {batches} batches
of kernels, drawn as in a campaign. `check --passes` takes any pass and option.

| Pass | Campaigns run it | Options that they set | Options that they leave alone |
|---|---|---|---|
{passes}"""

Lowered = dict[Target, list[Trial]]
"""The uses that a release lowers. For OpenCL, only those of ops that it does not lower for Vulkan."""


def binary_of(subject: MlirOpt) -> bytes:
    program = Path(subject.tools.opt).resolve()
    files = {program, *(path.resolve() for path in program.parents[1].glob("lib/libMLIR.so*"))}
    return b"\0".join(map(Path.read_bytes, files))


def known_ops(subject: MlirOpt) -> set[str]:
    """The strings in the binary that look like ops and that the parser does not call unknown."""
    content, names = binary_of(subject), {*SOURCE_OPS, *op_trials.uses()}
    for dialect in DIALECTS:
        names |= {name.decode() for name in re.findall(rb"%s\.[a-z][\w.]*" % dialect.encode(), content)}
    spelled = {name: name for name in names} | {
        op_trials.spelled(name, subject.release): name for name, entry in SOURCE_OPS.items() if entry.build
    }
    return _parsed(subject, spelled)


def spirv_ops(subject: MlirOpt) -> set[str]:
    found = re.findall(rb"%s\.[A-Za-z][\w.]*" % subject.release.prefix.encode(), binary_of(subject))
    return _parsed(subject, {name: subject.release.unspell(name) for name in map(bytes.decode, found)})


def _parsed(subject: MlirOpt, spelled: Mapping[str, str]) -> set[str]:
    source = "\n// -----\n".join(f"{name} =" for name in spelled).encode()
    said = process.run([subject.tools.opt, "--split-input-file"], source, seconds=120).stderr
    unknown = diagnostics.unknown_ops(said)
    if not unknown:
        raise ToolError(f"{subject.tools.opt} does not say which ops it lacks: {said[:200]}")
    return {name for spelling, name in spelled.items() if spelling not in unknown}


def ask(subject: MlirOpt, names: Iterable[str]) -> Lowered:
    wanted, found = set(names) - set(op_trials.untried()), Lowered()
    for target in (VULKAN, OPENCL):
        given = [one for name in sorted(wanted) for one in op_trials.trials(name, target, subject.release)]
        answers = op_trials.lowered(subject, given, target)
        if target == VULKAN and (untried := wanted - {name for name, _ in answers}):
            listed = ", ".join(sorted(untried))
            raise ToolError(
                f"MLIR {subject.release.major}: no valid use of {listed}. Add one to op_uses.txt."
            )
        found[target] = [trial for trial, is_lowered in answers.items() if is_lowered]
        wanted -= {name for name, _ in found[target]}
    return found


def names_of(lowered: Lowered) -> dict[str, Target]:
    return {name: target for target, trials in lowered.items() for name, _ in trials}


def _spans(majors: list[int], tried: list[int]) -> str:
    """Such as "15, 19 to 22"."""
    runs: list[list[int]] = []
    for major in majors:
        if runs and tried.index(major) == tried.index(runs[-1][-1]) + 1:
            runs[-1].append(major)
        else:
            runs.append([major])
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)


def treatment(name: str, *, is_lowered: bool) -> str:
    if name in op_trials.untried():
        return f"Omits it: {op_trials.untried()[name]}."
    if (entry := SOURCE_OPS.get(name)) is None:
        return (
            "Omits it: **not yet in the table of ops**." if is_lowered else "Omits it: no release lowers it."
        )
    if entry.why_not_run:
        return f"Only compiles it: {entry.why_not_run}."
    if entry.meaning is None:
        return "Runs it, as part of functions, branches and loops."
    if entry.rare:
        return "Compiles it in kernels that look for crashes, and runs it where it reaches a binary."
    return "Runs it."


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _op_rows(known: set[str], answers: Mapping[int, Mapping[str, Target]]) -> str:
    tried = sorted(answers)
    rows: dict[tuple[str, str], list[str]] = {}
    for name in sorted(known):
        spans = [
            _spans(majors, tried) + only
            for target, only in ((VULKAN, ""), (OPENCL, " for OpenCL only"))
            if (majors := [major for major in tried if answers[major].get(name) == target])
        ]
        by = "not tried" if name in op_trials.untried() else "; ".join(spans) or "none"
        rows.setdefault((treatment(name, is_lowered=bool(spans)), by), []).append(name)
    order = sorted(rows, key=lambda row: ("RCO".index(row[0][0]), row[0].startswith("Omits"), row))
    return "".join(f"| {_listed(rows[row])} | {row[1]} | {row[0]} |\n" for row in order)


def attribute_rows(subject: MlirOpt, lowered: Lowered) -> str:
    run = {name for name, entry in SOURCE_OPS.items() if entry.meaning}
    given = {target: list[Trial]() for target in lowered}
    for name, target in names_of(lowered).items():
        given[target] += op_trials.trials(name, target, subject.release) if name in run else []
    rows = attribute_coverage.survey(subject, binary_of(subject), given)
    return "".join(
        f"| `{row.attribute}` | {', '.join(row.values)} | {_listed(rows[row])} | {row.treatment} |\n"
        for row in sorted(rows)
    )


def _spirv_section(subjects: list[MlirOpt]) -> str:
    have = {subject.release.major: spirv_ops(subject) for subject in subjects}
    tried = sorted(have)
    releases = {name: _spans([one for one in tried if name in have[one]], tried) for name in have[tried[-1]]}
    return spirv_coverage.section(max(subjects, key=lambda subject: subject.release.major), releases)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("paths", nargs="*", metavar="MLIR_OPT")
    parser.add_argument("--only-spirv", action="store_true", help="keep the page but for its last section")
    arguments = parser.parse_args()
    given = {tools.major: tools for tools in (find_mlir(path=path) for path in arguments.paths)}
    subjects = [MlirOpt(given.get(one.major) or find_mlir(one.major)) for one in op_trials.KERNEL_RELEASES]
    head = PAGE.read_text().partition(spirv_coverage.HEADING)[0] if arguments.only_spirv else _head(subjects)
    PAGE.write_text(f"{head.rstrip()}\n\n{_spirv_section(subjects)}")


def _head(subjects: list[MlirOpt]) -> str:
    known, answers = set(SOURCE_OPS), dict[int, Lowered]()
    for subject in subjects:
        names, major = known_ops(subject), subject.release.major
        known |= names
        answers[major] = ask(subject, names)
        print(f"MLIR {major} lowers {len(names_of(answers[major]))} of {len(names)} ops", flush=True)
    newest = max(subjects, key=lambda subject: subject.release.major)
    return _PAGE.format(
        releases=", ".join(map(str, sorted(answers))),
        dialects=", ".join(DIALECTS),
        instances=op_trials.INSTANCES,
        ops=_op_rows(known, {major: names_of(lowered) for major, lowered in answers.items()}),
        newest=newest.release.major,
        attributes=attribute_rows(newest, answers[newest.release.major]),
        batches=option_coverage.BATCHES,
        passes="".join(option_coverage.rows(newest)),
    )


if __name__ == "__main__":
    run(main)
