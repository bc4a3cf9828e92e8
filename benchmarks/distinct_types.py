"""Puts distinct generated types before mlir-opt and the reference, each under one drawn target.

    python benchmarks/distinct_types.py [--types 100000] [--mlir 22]

A campaign tests each type under several targets, and counts the pairs. This counts the types.
"""

from collections import Counter
from itertools import count

from command import parser_for, positive, run

from spvcheck.families.types import FAMILY
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.triage.attribution import Triage
from spvcheck.triage.family import DrawConfig


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--types", type=positive, default=100_000)
    parser.add_argument("--mlir", type=positive, default=22)
    arguments = parser.parse_args()
    benches = [
        Toolchain(make_setup(subject, arguments.mlir, need_device=False)) for subject in ("mlir", "reference")
    ]
    triages = [Triage(FAMILY, toolchain) for toolchain in benches]
    tallies = [Counter(), Counter()]
    seen = set()
    for batch in count():
        if len(seen) == arguments.types:
            break
        cases = []
        for case in FAMILY.draw(DrawConfig(3 * batch, batch, 12_000, benches[0].release)):
            if case.type not in seen and len(seen) < arguments.types:
                seen.add(case.type)
                cases.append(case)
        for triage, tally in zip(triages, tallies, strict=True):
            for outcome in triage.judge(cases):
                tally.update(filter(None, (outcome.verdict, outcome.result.divergence)))
    for toolchain, triage, tally in zip(benches, triages, tallies, strict=True):
        print(toolchain.versions().get("mlir", "reference"), dict(tally))
        for finding in triage.findings.values():
            print(" ", finding.id, finding.title)


if __name__ == "__main__":
    run(main)
