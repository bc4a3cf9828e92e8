"""Which of the SPIR-V dialect's ops the modules family generates: the last section of docs/coverage.md."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain, islice

from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.families.modules import FAMILY, _knows
from spvcheck.ir.program import walk
from spvcheck.ir.spirv_module import ModuleCase
from spvcheck.semantics.ops import SPIRV_OPS
from spvcheck.strategies.modules import Scope, module_cases
from spvcheck.strategies.sampling import samples
from spvcheck.triage.family import DrawConfig

HEADING = "## SPIR-V ops"
BATCHES, EXECUTABLE = 40, 2000
_LEFT_ASIDE = re.compile(r"spirv\.(?:ARM|INTEL|NV|AMD|ALTERA|Tosa)\.")
_SECTION = """{heading}

These are the ops of MLIR {newest}'s SPIR-V dialect. One counts as generated if it is in a module that
the verifier accepts, among {batches} batches of the [modules family](modules.md) and {executable} further
executable modules.
`python benchmarks/op_coverage.py --only-spirv` rewrites this section alone.

| Op | Releases | spvcheck |
|---|---|---|
{rows}"""


def _accepted_ops(subject: MlirOpt, cases: Iterable[ModuleCase]) -> set[str]:
    """Only modules with an op that no earlier one had are compiled."""
    found: set[str] = set()
    waiting = [(case, {op.name for op in walk(case.module)}) for case in cases]
    while waiting:
        hoped, tried, rest = set(found), [], []
        for case, names in waiting:
            (rest if names <= hoped else tried).append((case, names))
            hoped |= names
        sources = (FAMILY.recipe(case, subject.release).source for case, _ in tried)
        traces = subject.run([Recipe(source, (Optimize(),)) for source in sources])
        found = found.union(
            *(names for (_, names), trace in zip(tried, traces, strict=True) if not trace.halt)
        )
        waiting = [(case, names) for case, names in rest if not names <= found]
    return found


def _drawn(subject: MlirOpt, number: int) -> Iterable[ModuleCase]:
    """The modules of one batch. Streams of other cases are left at their first."""
    config = DrawConfig(number * 100, number, FAMILY.batch_size, subject.release, tools=subject.tools)
    streams = FAMILY.strategies(config)
    for share, stream in streams:
        count = config.count * share // sum(one for one, _ in streams)
        for case in islice(stream, count):
            if not isinstance(case, ModuleCase):
                break
            yield case


def _treatment(name: str, generated: set[str], run: set[str]) -> str:
    if name in run:
        return "Runs it."
    if name not in generated:
        return "Omits it." if name not in SPIRV_OPS else "Has an entry, which these batches did not draw."
    why = name in SPIRV_OPS and SPIRV_OPS[name].why_not_run
    return f"Only compiles it: {why}." if why else "Only compiled it in these batches."


def section(subject: MlirOpt, releases: Mapping[str, str]) -> str:
    """`releases` has each op of the subject, with those that have it."""
    generated = _accepted_ops(subject, chain.from_iterable(_drawn(subject, one) for one in range(BATCHES)))
    counted = [name for name in releases if not _LEFT_ASIDE.match(name)]
    drawn = len(generated.intersection(counted))
    print(f"{BATCHES} batches have {drawn} of the {len(counted)} SPIR-V ops that are no vendor's")
    strategy = module_cases(knows=_knows(subject.release), scope=Scope(executable=True))
    run = _accepted_ops(subject, islice(samples(strategy, 0), EXECUTABLE))
    print(f"{EXECUTABLE} executable modules have {len(run.intersection(counted))}")
    rows = (
        f"| `{name}` | {releases[name]} | {_treatment(name, generated, run)} |\n" for name in sorted(releases)
    )
    return _SECTION.format(
        heading=HEADING,
        newest=subject.release.major,
        batches=BATCHES,
        executable=f"{EXECUTABLE:,}",
        rows="".join(rows),
    )
