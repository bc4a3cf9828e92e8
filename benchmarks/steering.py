"""Says how many of a campaign's kernels were useful, and what its steering does to their variety.

    spvcheck fuzz --out DIR --family kernels --known reports --time 5m
    python benchmarks/steering.py DIR [--batches N]

The next batches are drawn twice, with and without the rules that the campaign has learnt. None is run.
The exit status is 1 if the share of useful kernels misses its target.
"""

import statistics
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from command import parser_for, positive, run

from spvcheck.campaign.experience import Experience
from spvcheck.campaign.folder import campaign_findings, locked
from spvcheck.campaign.plan import Slot
from spvcheck.campaign.store import Store
from spvcheck.campaign.summary import read_summary
from spvcheck.compilers.releases import RELEASES
from spvcheck.errors import InputError
from spvcheck.families.kernels import FAMILY
from spvcheck.ir.kernel import KernelCase
from spvcheck.reference.requirements import is_emulated
from spvcheck.triage.family import DrawConfig
from spvcheck.triage.finding import signatures_of
from spvcheck.triage.steering import Steering, costly_rules

LEAST_USEFUL = 0.75

Measure = Callable[[Sequence[KernelCase]], float]


def _distinct(axis: str) -> Measure:
    return lambda cases: len({value for case in cases for own, value in FAMILY.coverage(case) if own == axis})


def _percent(holds: Callable[[KernelCase], bool]) -> Measure:
    return lambda cases: 100 * statistics.mean(map(holds, cases))


MEASURES: dict[str, Measure] = {
    "ops in a kernel, mean": lambda cases: statistics.mean(len(case.operations) for case in cases),
    "distinct ops": _distinct("op"),
    "distinct scalar types": _distinct("type"),
    "distinct storage classes": _distinct("storage class"),
    "distinct targets": lambda cases: len({case.target for case in cases}),
    "distinct pairs of an op and a quality": lambda cases: len(
        {one for case in cases for part in FAMILY.parts(case, None) for one in part.qualities}
    ),
    "% with an emulated type": _percent(
        lambda case: any(is_emulated(one, case.target) for one in case.types)
    ),
    "% with several invocations": _percent(lambda case: case.launch.invocations > 1),
    "% for OpenCL": _percent(lambda case: case.target.is_kernel),
    "% for SPIR-V 1.4 or later": _percent(lambda case: case.target.version >= (1, 4)),
}


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a campaign with kernels")
    parser.add_argument("--batches", type=positive, default=10, help="how many to draw (default: 10)")
    arguments = parser.parse_args()
    summary, findings = read_summary(arguments.folder), campaign_findings(arguments.folder)
    if (useful := summary.useful(findings).get(FAMILY.name)) is None:
        raise InputError(f"{arguments.folder}: it has tested no kernels")
    verdicts = summary.stats.verdicts[FAMILY.name]
    print(f"{verdicts.total():,} kernels, {useful:.1%} useful (at least {LEAST_USEFUL:.0%})")
    for name, count in (*verdicts.items(), *summary.stats.steering[FAMILY.name].items()):
        print(f"  {name:<14}{count / verdicts.total():>7.1%}")

    signatures = signatures_of(findings)
    with locked(arguments.folder), closing(Store(arguments.folder)) as store:
        plan = store.load().plan
        slot = Slot(plan.issued, FAMILY.name, plan.ordinals[FAMILY.name], FAMILY.batch_size)
        rules = [
            *costly_rules(signatures, FAMILY.name),
            *Experience(store).rules(slot, slot.number, signatures),
        ]
    plain: list[KernelCase] = []
    steered: list[KernelCase] = []
    for number in range(slot.ordinal, slot.ordinal + arguments.batches):
        config = DrawConfig(number, number, slot.count, RELEASES.get(summary.tools.get("release", 0)))
        parts, mended = partial(FAMILY.parts, failure=None), partial(FAMILY.mended, config=config)
        plain += FAMILY.draw(config)
        steered += FAMILY.draw(config, Steering(rules, parts, mended, config.seed, config.count))
    print(f"\n{f'The next {len(plain):,} kernels':<40}{'plain':>8}{'steered':>9}")
    for name, measure in MEASURES.items():
        print(f"{name:<40}{round(measure(plain), 1):>8}{round(measure(steered), 1):>9}")
    return int(useful < LEAST_USEFUL)


if __name__ == "__main__":
    run(main)
