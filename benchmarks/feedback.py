"""Compares a campaign's kernels with kernels chosen by feedback, at the same cost in CPU time.

    python benchmarks/feedback.py [--seconds 30] [--seed N ...]

With feedback, a batch compiles several times its size, and validates and runs the kernels that bring
the most new combinations of source op, type, target and emitted instruction. What it knows is frozen between
batches, as a reproducible campaign needs. Both sides are scored on the kernels that ran.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

import psutil
from command import parser_for, positive, run
from planted import FAULTS
from planted_faults import RELEASE
from planted_survey import Run, is_changed, runs

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.semantics.interpreter import obstacle
from spvcheck.semantics.ops import OPS
from spvcheck.triage.family import DrawConfig

OFTEN = 3
"""About this many kernels must meet a fault for one to show it."""

_EMITTED = re.compile(r"spirv\.([A-Z][\w.]*)")


@dataclass
class Score:
    ran: int = 0
    combinations: set[tuple[object, ...]] = field(default_factory=set)
    triggered: Counter[str] = field(default_factory=Counter)


def cpu_seconds() -> float:
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


def combinations(case: KernelCase, made: Sequence[Run]) -> set[tuple[object, ...]]:
    emitted = set(_EMITTED.findall(made[-1][2])) if made else set()
    ops = {
        (op.name, OPS[op.name].variant(op), (*op.operands, *op.results)[0].type)
        for op in case.operations
        if op.name in OPS and (op.operands or op.results)
    }
    target = tuple(map(case.target.allows, ("Int8", "Int16", "Float16")))
    return {(*op, target, instruction) for op in ops for instruction in emitted}


def campaign(seed: int, seconds: float, surplus: int, toolchain: Toolchain) -> Score:
    """`surplus` is how many kernels are drawn for each one that is run."""
    score, spent, numbers = Score(), 0.0, count()
    while spent < seconds:
        started = cpu_seconds()
        configs = (DrawConfig(seed << 20 | n, n, FAMILY.batch_size, toolchain.release) for n in numbers)
        drawn = [case for _ in range(surplus) for case in FAMILY.draw(next(configs)) if not obstacle(case)]
        spent += cpu_seconds() - started

        started = cpu_seconds()
        made = dict(zip(drawn, runs(FAMILY, drawn, toolchain), strict=True))
        reached = {case: combinations(case, made[case]) for case in made}
        chosen = sorted(made, key=lambda case: -len(reached[case] - score.combinations))[
            : len(made) // surplus
        ]
        # The chosen ones are compiled again below, which a real campaign would not do.
        spent += (cpu_seconds() - started) * (1 - 1 / surplus)

        started = cpu_seconds()
        results = FAMILY.examine(chosen, toolchain)
        spent += cpu_seconds() - started
        for case, result in zip(chosen, results, strict=True):
            if result.executed:
                score.ran += 1
                score.combinations |= reached[case]
                score.triggered.update(
                    name for name, fault in FAULTS.items() if is_changed(fault, made[case])
                )
    return score


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seconds", type=positive, default=30, help="of CPU time for each row (default: 30)")
    parser.add_argument("--seed", type=int, action="append", help="repeatable (default: 1, 2 and 3)")
    parser.add_argument(
        "--surplus", type=positive, default=3, help="kernels drawn for each one run (default: 3)"
    )
    arguments = parser.parse_args()
    print(f"seed  feedback  kernels run  combinations  planted faults triggered  {OFTEN} times or more")
    with Toolchain(make_setup(mlir=RELEASE)) as toolchain:
        for seed in arguments.seed or (1, 2, 3):
            for label, surplus in (("without", 1), ("with", arguments.surplus)):
                score = campaign(seed, arguments.seconds, surplus, toolchain)
                often = sum(times >= OFTEN for times in score.triggered.values())
                figures = f"{score.ran:12} {len(score.combinations):13} {len(score.triggered):25} {often:16}"
                print(f"{seed:4}  {label:8} {figures}", flush=True)


if __name__ == "__main__":
    run(main)
