"""Ask each release's mlir-opt which source ops it has and lowers to SPIR-V, and write docs/coverage.md.

    python benchmarks/op_coverage.py [MLIR_OPT ...]

It needs every release that runs kernels. It finds those that are not given, as `--mlir N` does.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from command import parser_for, run

from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.compilers.releases import RELEASES, Release
from spvcheck.errors import ToolError
from spvcheck.families.kernels.pipelines import lacking
from spvcheck.families.passes import space_mapping
from spvcheck.ir.parser import parse_target
from spvcheck.ir.target import Target
from spvcheck.semantics import kernel_text
from spvcheck.semantics.host_buffers import Program, expand
from spvcheck.semantics.ops import OPS
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples
from spvcheck.tools import diagnostics, process
from spvcheck.tools.discovery import find_mlir

PAGE = Path(__file__).parents[1] / "docs" / "coverage.md"
DIALECTS = ("arith", "index", "math", "complex", "vector", "memref", "tensor", "scf", "func")
PARTS = ("func.func", "func.return", "scf.condition", "scf.yield")
"""Ops that kernels contain only as parts of other ops."""

_KERNEL_RELEASES = [release for release in RELEASES.values() if release.kernels]
_INSTANCES = 6
_VULKAN, _OPENCL = (
    parse_target(f"#spirv.target_env<#spirv.vce<v1.3, [{names}, Int64], []>, #spirv.resource_limits<>>")
    for names in ("Shader", "Kernel, Addresses, GenericPointer")
)
# Every conversion pass folds what it can. This one has no pattern for our dialects, so it does only that.
_FOLDING = "convert-cf-to-spirv"

_INTRODUCTION = """# Op coverage

Which ops MLIR lowers to SPIR-V, and what the kernel family does with each. The table has every op of the
{dialects} dialects, and `ub.poison`.
Ops go by their newest names. `python benchmarks/op_coverage.py` writes this page, from releases
{releases}.

A release's ops are the names in its binary that its parser knows. An op counts as lowered if it is gone,
and not merely folded, after its dialect's conversion pass or `convert-scf-to-spirv`, which includes
several others. Each is tried for Vulkan and OpenCL, in the uses that `benchmarks/op_uses.txt` gives and,
if spvcheck generates it, in {instances} kernels. One lowered use is enough, so a release may still
decline some types or forms of an op.

| Ops | Lowered by | spvcheck |
|---|---|---|
"""


def known_ops(subject: MlirOpt) -> set[str]:
    """The strings in the binary that look like ops and that the parser does not call unknown."""
    program = Path(subject.tools.opt).resolve()
    files = {program, *(path.resolve() for path in program.parents[1].glob("lib/libMLIR.so*"))}
    names = {*OPS, *uses()}
    for content in map(Path.read_bytes, files):
        for dialect in DIALECTS:
            names |= {name.decode() for name in re.findall(rb"%s\.[a-z][\w.]*" % dialect.encode(), content)}
    spelled = {name: name for name in names} | {_spelled(name, subject.release): name for name in OPS}
    source = "\n// -----\n".join(f"{name} =" for name in spelled).encode()
    said = process.run([subject.tools.opt, "--split-input-file"], source, seconds=120).stderr
    unknown = diagnostics.unknown_ops(said)
    if not unknown:
        raise ToolError(f"{subject.tools.opt} does not say which ops it lacks: {said[:200]}")
    return {name for spelling, name in spelled.items() if spelling not in unknown}


def _spelled(name: str, release: Release) -> str:
    return OPS[name].respelled(name, release.major) if name in OPS else name


@cache
def uses() -> dict[str, list[str]]:
    """For each op of the data file, its uses as top-level functions."""
    arguments, found = {}, dict[str, list[str]]()
    for line in Path(__file__).with_name("op_uses.txt").read_text().splitlines():
        if line.startswith("%"):
            arguments[line.partition(":")[0]] = line
        elif line and not line.startswith("#"):
            names, _, body = line.partition(" |")
            taken = ", ".join(arguments[name] for name in sorted(set(re.findall(r"%[a-z]+", body))))
            function = f"func.func @use({taken}) {{\n{body}\nreturn\n}}"
            if "@global" in body:
                function += '\nmemref.global "private" @global : memref<4xf32>'
            for name in names.split():
                found.setdefault(name, []).append(function)
    return found


@cache
def _instances(name: str) -> list[Program]:
    without = lacking(_KERNEL_RELEASES[0]) - {name}
    strategy = kernels(ops=[name], targets=st.just(_VULKAN), max_ops=1, without=without)
    return [expand(case) for case in islice(samples(strategy, 0), _INSTANCES)]


def _sources(name: str, target: Target, release: Release) -> list[str]:
    modules = (
        [kernel_text.function_module(program, target) for program in _instances(name)] if name in OPS else []
    )
    return [kernel_text.text(module, release.major) for module in modules] + [
        f"module attributes {{spirv.target_env = {target}}} {{\n{use}\n}}\n" for use in uses().get(name, ())
    ]


def _count(name: str, output: object) -> int:
    """Inside functions, ops of the func dialect are printed without its name."""
    pattern = re.escape(name).replace(r"func\.", r"(?:func\.)?", 1)
    return len(re.findall(rf"(?<![\w.#@]){pattern}(?![\w.])", str(output)))


def _lowered_for(subject: MlirOpt, names: Iterable[str], target: Target) -> set[str]:
    release = subject.release
    first = space_mapping(release, opencl=target.is_kernel)

    def counts(trials: Sequence[tuple[str, str]], passes: Iterable[str]) -> list[int | None]:
        recipes = [
            Recipe(source, (Optimize((release.pipeline(*first, one),)),))
            for (_, source), one in zip(trials, passes, strict=True)
        ]
        return [
            None if trace.halt else _count(_spelled(name, release), trace.outputs[0])
            for (name, _), trace in zip(trials, subject.run(recipes), strict=True)
        ]

    trials = [(name, release.spell(source)) for name in names for source in _sources(name, target, release)]
    before = {
        trial: n for trial, n in zip(trials, counts(trials, [_FOLDING] * len(trials)), strict=True) if n
    }
    if not target.is_kernel and (untried := set(names) - {name for name, _ in before}):
        raise ToolError(
            f"MLIR {release.major}: no valid use of {', '.join(sorted(untried))}. Add one to op_uses.txt."
        )
    lowered: set[str] = set()
    for pattern in ("convert-{}-to-spirv", "convert-scf-to-spirv"):
        wanted = {trial: pattern.format(trial[0].partition(".")[0]) for trial in before}
        wanted = {
            trial: one for trial, one in wanted.items() if trial[0] not in lowered and release.has_pass(one)
        }
        for trial, after in zip(wanted, counts(list(wanted), wanted.values()), strict=True):
            if after is not None and after < before[trial]:
                lowered.add(trial[0])
    return lowered


def ask(subject: MlirOpt, names: set[str]) -> dict[str, str]:
    """The ops that are lowered, each with "Vulkan", or with "OpenCL" if it is only for that."""
    vulkan = _lowered_for(subject, sorted(names), _VULKAN)
    opencl = _lowered_for(subject, sorted(names - vulkan), _OPENCL)
    return dict.fromkeys(vulkan, "Vulkan") | dict.fromkeys(opencl, "OpenCL")


def _spans(majors: list[int], tried: list[int]) -> str:
    """Such as "15, 19 to 22"."""
    runs: list[list[int]] = []
    for major in majors:
        if runs and tried.index(major) == tried.index(runs[-1][-1]) + 1:
            runs[-1].append(major)
        else:
            runs.append([major])
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)


def treatment(name: str, clients: set[str]) -> str:
    if name in PARTS:
        return "Runs it, as part of functions, branches and loops."
    if name not in OPS:
        return "Omits it: **not yet in the table of ops**." if clients else "Omits it: no release lowers it."
    if OPS[name].meaning is None:
        return f"Only compiles it: {OPS[name].why_not_run}."
    if not OPS[name].rare:
        return "Runs it."
    return "Compiles it, and would run it on a build that gets it to a Vulkan binary."


def page(known: set[str], answers: dict[int, dict[str, str]]) -> str:
    tried = sorted(answers)
    rows: dict[tuple[str, str], list[str]] = {}
    for name in sorted(known):
        spans = {
            client: _spans(majors, tried)
            for client in ("Vulkan", "OpenCL")
            if (majors := [major for major in tried if answers[major].get(name) == client])
        }
        by = "; ".join(
            span + (" for OpenCL only" if client == "OpenCL" else "") for client, span in spans.items()
        )
        rows.setdefault((treatment(name, set(spans)), by or "none"), []).append(name)
    order = sorted(rows, key=lambda row: ("RCO".index(row[0][0]), row[0].startswith("Omits"), row))
    table = "".join(
        f"| {', '.join(f'`{name}`' for name in rows[row])} | {row[1]} | {row[0]} |\n" for row in order
    )
    releases = ", ".join(map(str, tried))
    return _INTRODUCTION.format(dialects=", ".join(DIALECTS), instances=_INSTANCES, releases=releases) + table


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("paths", nargs="*", metavar="MLIR_OPT")
    given = {tools.major: tools for tools in (find_mlir(path=path) for path in parser.parse_args().paths)}
    builds = [given.get(one.major) or find_mlir(one.major) for one in _KERNEL_RELEASES]
    known, answers = set(OPS), {}
    for subject in map(MlirOpt, builds):
        names = known_ops(subject)
        known |= names
        answers[subject.release.major] = lowered = ask(subject, names)
        print(f"MLIR {subject.release.major} lowers {len(lowered)} of {len(names)} ops", flush=True)
    PAGE.write_text(page(known, answers))


if __name__ == "__main__":
    run(main)
