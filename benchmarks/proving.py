"""How many loop-free integer kernels of up to 20 ops the prover decides within 2 s, and whether it is right.

Every kernel that is proved is also run on the device, on fresh inputs. Exits 1 if under 90% are decided in
time, or if a proved kernel mismatches.
"""

import random
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

from command import parser_for, run

from spvcheck.cli import options
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.kernels import FAMILY, pipelines
from spvcheck.ir.builtin import FloatType
from spvcheck.ir.kernel import KernelCase, scalar_of
from spvcheck.ir.target import PRESETS
from spvcheck.oracles import execution
from spvcheck.oracles.array_lengths import short_arrays
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.proof import ask_prover
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.ops import OPS, floats, functions
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples
from spvcheck.triage.family import DrawConfig

MOST_OPS = 20
SECONDS = 2.0
TARGET = 0.9
SEEDS = 3
"""How often a proved kernel is run, each time on up to 32 input vectors."""

_LOOPS = ("scf.for", "scf.while")


def size(case: KernelCase) -> int:
    return len(case.operations)


def is_wanted(case: KernelCase) -> bool:
    types = set(map(scalar_of, case.types))
    if size(case) > MOST_OPS or any(isinstance(type_, FloatType) for type_ in types) or obstacle(case):
        return False
    return not any(op.name in _LOOPS for op in case.operations) and bool(interpret(case).promised.any())


def of_a_campaign(seed: int, release: Release) -> Iterator[KernelCase]:
    """As `fuzz` draws them: mostly small, and many that only move memory."""
    for number in count():
        drawn = FAMILY.draw(DrawConfig(seed << 20 | number, number, FAMILY.batch_size, release, prove=False))
        yield from filter(is_wanted, drawn)


def by_size(seed: int, release: Release) -> Iterator[KernelCase]:
    """Each size as often as any other, half of them with narrow integers emulated."""
    chance = random.Random(seed)
    without = pipelines.lacking(release) | set(_LOOPS)
    unwanted = without | {op.name for op in (*floats.OPS, *functions.OPS)}
    names = [name for name, op in OPS.items() if not op.rare and name not in unwanted]
    targets = st.sampled_from([PRESETS["vulkan1.1"], PRESETS["vulkan-full"]])
    drawn_by_size = dict.fromkeys(range(1, MOST_OPS, 5), 0)
    while True:
        least = min(drawn_by_size, key=drawn_by_size.__getitem__)
        strategy = kernels(
            ops=chance.sample(names, 12),
            targets=targets,
            min_ops=1 + least // 3,
            max_ops=least + 3,
            without=without,
        )
        drawn = islice(samples(strategy, chance.getrandbits(64)), 24)
        wanted = (case for case in drawn if least <= size(case) < least + 5 and is_wanted(case))
        spelt = (case for case in wanted if release.can_spell(pipelines.recipe(case, NEWEST).source))
        for case in islice(spelt, 2):
            drawn_by_size[least] += 1
            yield case


def measure(cases: list[KernelCase], toolchain: Toolchain) -> Iterator[tuple[KernelCase, str, float]]:
    for case, trace in zip(cases, FAMILY.compile(cases, toolchain), strict=True):
        context = Context(case, trace, toolchain)
        checked = validated(context)
        if not (checked and checked.valid and checked.runnable) or short_arrays(context):
            continue
        started = time.monotonic()
        proof = ask_prover(context)
        seconds = time.monotonic() - started
        answer = f"inconclusive: {proof.detail}" if proof.answer == "inconclusive" else proof.answer
        for seed in range(SEEDS if answer == "proved" else 0):
            fresh = replace(case, seed=1 << 16 | seed)
            ran = execution.execute(fresh, checked, toolchain.runtimes)
            if any(isinstance(one, Failure) for one in ran.judgements):
                answer = "proved, yet it mismatches"
        yield case, answer, seconds


def report(cases: list[KernelCase], toolchain: Toolchain) -> bool:
    """Whether the targets are met."""
    rows = list(measure(cases, toolchain))
    print(f"{len(rows)} of {len(cases)} kernels have a valid binary with a sound layout")
    if not rows:
        return False
    answers = Counter(answer for _, answer, _ in rows)
    for answer, number in answers.most_common():
        print(f"{number:>6}  {answer}")
    in_time = [
        (size(case), answer in ("proved", "refuted") and took <= SECONDS) for case, answer, took in rows
    ]
    for least in range(1, MOST_OPS, 5):
        band = [decided for ops, decided in in_time if least <= ops < least + 5]
        print(f"{least:>2} to {least + 4:>2} ops: {sum(band)} of {len(band)} decided within {SECONDS:g} s")
    share, times = sum(decided for _, decided in in_time) / len(rows), sorted(took for _, _, took in rows)
    mismatches = answers["proved, yet it mismatches"]
    print(f"decided within {SECONDS:g} s: {share:.1%} (target {TARGET:.0%})")
    print(f"seconds: median {times[len(times) // 2]:.3f}, longest {times[-1]:.2f}")
    print(f"proved kernels that mismatch on the device: {mismatches}")
    return share >= TARGET and not mismatches


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--kernels", type=options.whole_number(1), default=300, help="of each sample (default: 300)"
    )
    parser.add_argument("--seed", type=options.whole_number(0), default=0)
    options.add_tool_options(parser)
    given, met = parser.parse_args(), True
    with Toolchain(options.setup_from(given)) as toolchain:
        print(f"MLIR {toolchain.versions().get('mlir')} on {toolchain.runner.device.name}")
        for heading, draw in (("As a campaign draws them", of_a_campaign), ("Evenly by size", by_size)):
            print(f"\n{heading}", flush=True)
            met &= report(
                list(islice(draw(given.seed, toolchain.release or NEWEST), given.kernels)), toolchain
            )
    return int(not met)


if __name__ == "__main__":
    run(main)
