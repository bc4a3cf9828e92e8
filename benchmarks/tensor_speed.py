"""How many programs on tensors one worker tests in a second of CPU time, its child processes included."""

import argparse
import os
from collections import Counter

from spvcheck.cli.options import whole_number
from spvcheck.families.tensors import FAMILY, SWEPT
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.triage.family import DrawConfig


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=whole_number(1), default=len(SWEPT), help="how many to test")
    parser.add_argument("--iree", help="a release, or a build's folder")
    arguments = parser.parse_args()
    setup = make_setup(subject="iree", iree=arguments.iree)
    verdicts: Counter[str] = Counter()
    started = sum(os.times()[:4])
    # A child's time counts once it has ended.
    with Toolchain(setup) as toolchain:
        for number in range(arguments.batches):
            cases = FAMILY.draw(DrawConfig(number, number, FAMILY.batch_size, setup.release))
            verdicts.update(result.verdict for result in FAMILY.examine(cases, toolchain))
    seconds = sum(os.times()[:4]) - started
    print(f"{verdicts.total()} programs in {seconds:.1f} s: {verdicts.total() / seconds:.2f} a second")
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))


if __name__ == "__main__":
    main()
