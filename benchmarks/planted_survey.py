"""Says why a planted fault survives, at a fraction of the cost of a campaign for each.

    python benchmarks/planted_survey.py [--known DIR] [PATTERN ...]

It draws and compiles the cases of a typical minute once. For each fault it prints how many cases the fault
changes (none: the generators are blind), how many of a sample of those fail anew (none: the oracles are), and
how many of these no known finding would be blamed for (none: a finding is too wide).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

from command import parser_for, positive, run
from planted import FAULTS
from planted.fault import Fault
from planted.wrapper import install
from planted_faults import RELEASE, chosen_faults

from spvcheck import families
from spvcheck.campaign.folder import read_known
from spvcheck.cli.options import add_known_option
from spvcheck.compilers.recipe import Optimize
from spvcheck.ir.spirv_module import BinaryCase
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.cause import Signatures
from spvcheck.triage.family import DrawConfig, Family
from spvcheck.triage.finding import signatures_of

Run = tuple[tuple[str, ...], str, str]
"""The arguments, the input and the output of one run of mlir-opt."""


def draw(family: Family[Any], count: int, seed: int, toolchain: Toolchain) -> list[Any]:
    cases: list[Any] = []
    while (left := count - len(cases)) > 0:
        number = len(cases) // family.batch_size
        cases += family.draw(
            DrawConfig(seed << 20 | number << 2, number, min(left, family.batch_size), toolchain.release)
        )
    # The faults are planted in mlir-opt, which a binary never reaches.
    return [case for case in cases if not isinstance(case, BinaryCase)]


def runs(family: Family[Any], cases: Sequence[Any], toolchain: Toolchain) -> Iterator[list[Run]]:
    """For each case, the runs of mlir-opt that succeed."""
    recipes = []
    for recipe in (family.recipe(case, toolchain.release) for case in cases):
        last = max(number for number, step in enumerate(recipe.steps) if isinstance(step, Optimize))
        recipes.append(replace(recipe, steps=recipe.steps[: last + 1]))
    for recipe, trace in zip(recipes, toolchain.mlir.run(recipes), strict=True):
        steps = zip(recipe.steps, (recipe.source, *trace.outputs), trace.outputs, strict=False)
        yield [
            (step.arguments, str(read), str(made)) for step, read, made in steps if isinstance(step, Optimize)
        ]


def is_changed(fault: Fault, case_runs: Sequence[Run]) -> bool:
    texts = (read if fault.reads else made for arguments, read, made in case_runs if fault.acts_in(arguments))
    return any(fault.rewrite(text) != text for text in texts)


def _symptom(failure: Failure) -> tuple[str, str]:
    return failure.property, failure.key or failure.message


def judge(
    family: Family[Any], cases: Sequence[Any], real: Toolchain, planted: Toolchain, known: Signatures
) -> tuple[int, int]:
    """How many of the cases fail anew, and how many of those in a way that is not known."""
    anew = unknown = 0
    results = zip(cases, family.examine(cases, real), family.examine(cases, planted), strict=True)
    for case, before, after in results:
        earlier = set(map(_symptom, before.failures))
        fresh = [failure for failure in after.failures if _symptom(failure) not in earlier]
        anew += bool(fresh)
        unknown += any(not known.match(failure, family.traits(case, failure)) for failure in fresh)
    return anew, unknown


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("faults", nargs="*", metavar="PATTERN", help="such as 'scf.*' (default: all)")
    add_known_option(parser)
    for name, count in (("kernels", 1500), ("types", 20000), ("modules", 500)):
        parser.add_argument(f"--{name}", type=int, default=count, help=f"(default: {count})")
    parser.add_argument("--sample", type=positive, default=8, help="changed cases to judge in each family")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    names = chosen_faults(parser, arguments.faults)
    known = Signatures(signatures_of(read_known(arguments.known)))

    with Toolchain(make_setup(mlir=RELEASE)) as real, TemporaryDirectory() as folder:
        compiled = {}
        for family in map(families.load, ("kernels", "types", "modules")):
            cases = draw(family, getattr(arguments, family.name), arguments.seed, real)
            compiled[family] = list(zip(cases, runs(family, cases, real), strict=True))
        # The path stays the same, and so one toolchain serves every fault.
        with Toolchain(make_setup(mlir_opt=install(names[0], real.mlir.tools.opt, folder))) as planted:
            for name in names:
                install(name, real.mlir.tools.opt, folder)
                columns = []
                for family, pairs in compiled.items():
                    if changed := [case for case, made in pairs if is_changed(FAULTS[name], made)]:
                        sample = changed[:: max(1, len(changed) // max(1, arguments.sample))][
                            : arguments.sample
                        ]
                        anew, unknown = judge(family, sample, real, planted, known)
                        columns.append(
                            f"{family.name} {len(changed)}: {anew}/{len(sample)} fail, {unknown} new"
                        )
                print(f"{name:51} {'; '.join(columns) or 'NO CASE CHANGED'}", flush=True)


if __name__ == "__main__":
    run(main)
