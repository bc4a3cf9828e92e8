"""How many mechanical mutants of the compiler a default campaign finds within a minute.

    python benchmarks/mechanical_mutants.py --out DIR --known reports [--half tuning] [PATTERN ...]

One real campaign runs for the minute, and its kernels are recorded in DIR. Each mutant then gets them in
order, until one fails in a way that no known finding explains. A mutant that survives counts as missed,
unless mutation/harmless.toml says why it keeps meaning and validity. Exits 1 if under 90% are found.
"""

import pickle
import random
import statistics
import time
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from command import parser_for, positive, run
from mutators import Mutant, mutants, sites
from recording import recorded

from spvcheck.campaign.folder import read_known
from spvcheck.cli import options
from spvcheck.compilers.batching import Reply
from spvcheck.compilers.mlir_opt import MlirOpt, Work
from spvcheck.compilers.recipe import Serialize
from spvcheck.families.kernels import FAMILY
from spvcheck.families.kernels.drawing import opening_kernels
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.triage.attribution import Outcome, Triage
from spvcheck.triage.cause import Signature
from spvcheck.triage.family import DrawConfig
from spvcheck.triage.finding import signatures_of

HARMLESS = Path(__file__).with_name("mutation") / "harmless.toml"
TARGET = 0.9
MOST_TRIES = 96
"""Kernels for one mutant. The campaign has more for most, so the result is a lower bound."""
CORPUS_BATCHES, CORPUS_SEED = 24, 1 << 30
"""The mutants come from other kernels than the campaign's, so that it may never emit what one changes."""


class Mutated(MlirOpt):
    """Remembers what the real tools said, so that they see each text once."""

    mutant: Mutant | None = None

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.mlir, setup.release)
        self._said: dict[Work, Reply] = {}

    def _run_step(self, work: Sequence[Work]) -> list[Reply]:
        if new := [one for one in dict.fromkeys(work) if one not in self._said]:
            self._said.update(zip(new, super()._run_step(new), strict=True))
        replies = [self._said[one] for one in work]
        if not (self.mutant and work[0][0] == Serialize()):
            return replies
        return [
            replace(one, output=self.mutant.applied(one.output)) if one.how == "done" else one
            for one in replies
        ]


def _corpus(config: DrawConfig) -> list[KernelCase]:
    """Without the opening kernels, whose every instruction the campaign is sure to emit."""
    opening = set(opening_kernels(config))
    return [case for case in FAMILY.draw(config) if case not in opening]


def halves(out: Path, toolchain: Toolchain) -> dict[str, list[Mutant]]:
    """A mutant's half depends on its name alone."""
    if not (kept := out / "binaries").exists():
        configs = (
            DrawConfig(CORPUS_SEED + n, n, FAMILY.batch_size, toolchain.release)
            for n in range(CORPUS_BATCHES)
        )
        traces = (trace for config in configs for trace in FAMILY.compile(_corpus(config), toolchain))
        kept.write_bytes(pickle.dumps([trace.binary for trace in traces if trace.binary]))
    found: dict[str, list[Mutant]] = {"tuning": [], "held-out": []}
    for mutant in mutants(pickle.loads(kept.read_bytes())):
        found[random.Random(mutant.name).choice(list(found))].append(mutant)
    return found


class Hunt:
    def __init__(
        self, toolchain: Toolchain, known: Sequence[Signature], kernels: Sequence[KernelCase]
    ) -> None:
        self._toolchain, self._known = toolchain, known
        self._compiler = toolchain.compiler = Mutated(toolchain.setup)
        batches = (kernels[at : at + FAMILY.batch_size] for at in range(0, len(kernels), FAMILY.batch_size))
        traces = (trace for batch in batches for trace in FAMILY.compile(batch, toolchain))
        self._sites = {
            case: sites(one.binary).keys() for case, one in zip(kernels, traces, strict=True) if one.binary
        }
        self._fails_anyway: dict[KernelCase, bool] = {}

    def changed_by(self, mutant: Mutant) -> list[KernelCase]:
        return [case for case, found in self._sites.items() if not found.isdisjoint(mutant.sites)]

    def first_failure(self, mutant: Mutant) -> Outcome[KernelCase] | None:
        for case in self.changed_by(mutant)[:MOST_TRIES]:
            if outcome := self._unexplained(case, mutant):
                if case not in self._fails_anyway:
                    self._fails_anyway[case] = bool(self._unexplained(case, None))
                if not self._fails_anyway[case]:
                    return outcome
        return None

    def is_reported(self, mutant: Mutant, outcome: Outcome[KernelCase]) -> bool:
        """Whether reduction and the cross-checks end in a finding that is not known."""
        triage = self._triage(mutant)
        triage.settle([outcome])
        return bool(triage.findings.keys() - {one.id for one in self._known})

    def _triage(self, mutant: Mutant | None) -> Triage[KernelCase]:
        self._compiler.mutant = mutant
        self._toolchain.recent.clear()
        return Triage(FAMILY, self._toolchain, self._known)

    def _unexplained(self, case: KernelCase, mutant: Mutant | None) -> Outcome[KernelCase] | None:
        try:
            (outcome,) = self._triage(mutant).examine([case])
        except Exception as error:  # A campaign gives the verdict `error`, and no finding.
            print(f"error for {mutant and mutant.name}: {error!r}")
            return None
        return outcome if any(suspect.cause is None for suspect in outcome.suspects) else None


def is_harmless(mutant: Mutant) -> bool:
    groups = tomllib.loads(HARMLESS.read_text())["harmless"]
    return any(fnmatchcase(mutant.name, pattern) for group in groups for pattern in group["mutants"])


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="such as 'drop *' (default: all)")
    parser.add_argument("--out", type=Path, required=True, help="a second run reuses its campaign")
    parser.add_argument("--half", choices=("tuning", "held-out"), default="held-out")
    parser.add_argument(
        "--reduce", metavar="N", type=positive, default=25, help="also reduce every Nth failure"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=positive, default=2)
    options.add_known_option(parser)
    options.add_tool_options(parser)
    given = parser.parse_args()
    known, setup = read_known(given.known), options.setup_from(given)
    kernels = recorded(given.out, setup, known, given.seed, given.jobs)
    times, reductions, missed, harmless = [], [], 0, 0
    with Toolchain(setup) as toolchain:
        chosen = [
            mutant
            for mutant in halves(given.out, toolchain)[given.half]
            if any(fnmatchcase(mutant.name, pattern) for pattern in given.patterns or ["*"])
        ]
        hunt = Hunt(toolchain, signatures_of(known), list(kernels))
        print(f"{len(chosen)} mutants, {len(kernels)} kernels", flush=True)
        for mutant in chosen:
            if is_harmless(mutant):
                harmless += 1
            elif outcome := hunt.first_failure(mutant):
                times.append(kernels[outcome.case])
                if len(times) % given.reduce == 0:
                    started = time.monotonic()
                    reductions.append((hunt.is_reported(mutant, outcome), time.monotonic() - started))
            else:
                missed += 1
                print(f"missed {mutant.name}, in {len(hunt.changed_by(mutant))} kernels", flush=True)
    share = len(times) / max(1, len(times) + missed)
    print(f"found {len(times)} of {len(times) + missed} ({share:.1%}); {harmless} more are harmless")
    if reductions:
        reported, seconds = zip(*reductions, strict=True)
        print(f"the first failing kernel came after a median of {statistics.median(times):.0f} s")
        print(
            f"{sum(reported)} of {len(reductions)} reductions ended in a new finding, "
            f"after a median of {statistics.median(seconds):.1f} s and at most {max(seconds):.1f} s"
        )
    return int(share < TARGET)


if __name__ == "__main__":
    run(main)
