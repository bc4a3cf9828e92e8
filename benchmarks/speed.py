"""Measures campaigns beside the bare tools and the usual way, and with many workers.

    python benchmarks/speed.py [types] [kernels] [workers] [first] [scale] [dask] [--jobs N] [--seconds N]

Campaigns run without the prover. Drawing, the oracles, reduction, the replay of known findings and the start
of the workers all count. `types` and `kernels` give one worker's distinct cases in a second of CPU time, that
of all processes together. The other parts go by the clock, so run them on a quiet machine. Each part takes up
to five minutes. The exit status is 1 if a figure misses its target.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from unittest.mock import Mock

from command import parser_for, positive, run
from footprint import MEMORY_NOISE, MOST_COORDINATING, Sample, samples
from speed_baselines import Ready, cases_of, spent, usual_rate

from spvcheck import families
from spvcheck.campaign.coordinator import Campaign
from spvcheck.campaign.events import Done, Event, Task
from spvcheck.campaign.folder import read_known
from spvcheck.campaign.pool import LocalPool
from spvcheck.campaign.settings import Settings
from spvcheck.campaign.store import Store
from spvcheck.campaign.tasks import Batch
from spvcheck.oracles.toolchain import Setup, Toolchain, make_setup

REPORTS = Path(__file__).resolve().parents[1] / "reports"
KNOWN = {"from scratch": (), "with --known reports": (REPORTS,)}
OF_BARE = {"types": (0.35, 0.35), "kernels": (0.6, 0.8)}
OF_USUAL = {"types": 50, "kernels": 10}
OF_ONE_WORKER = 0.8
FEW_CASES = 5000


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    least: float | None = None
    most: float | None = None

    @property
    def missed(self) -> bool:
        return self.value < (self.least or 0) or (self.most is not None and self.value > self.most)

    def __str__(self) -> str:
        target = f"at least {self.least}" if self.least else f"at most {self.most}" if self.most else ""
        shown = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.2f}"
        return f"{self.what:<66}{shown:>8}  {target}{'  MISSED' if self.missed else ''}".rstrip()


class NotingPool(LocalPool):
    """One worker. It notes each batch with the number of cases that it tested, and the CPU time."""

    def __init__(self, setup: Setup) -> None:
        self._started, self.spent, self.spent_on_batches = spent(), 0.0, 0.0
        super().__init__(setup, 1)
        self.finished: list[tuple[Batch, int]] = []

    def submit(self, task: Task) -> None:
        self._task, self._submitted = task, spent()
        super().submit(task)

    def receive(self, seconds: float) -> list[Event]:
        for event in (events := super().receive(seconds)):
            if isinstance(event, Done) and isinstance(self._task, Batch):
                self.finished.append((self._task, event.stats.total()))
                self.spent_on_batches += spent() - self._submitted
        return events

    def close(self) -> None:
        self.spent = spent() - self._started
        super().close()


@dataclass(frozen=True)
class Run:
    cases: int
    seconds: float
    peak: Sample


class Benchmark:
    def __init__(self, scratch: Path, jobs: int, seconds: int, mlir: int | None, device: str | None) -> None:
        self._folders = (scratch / str(number) for number in count())
        self._jobs, self._seconds, self._mlir, self._device = jobs, seconds, mlir, device

    def family(self, name: str) -> Iterator[Figure]:
        usual = usual_rate(name, self._setup, self._seconds / 4)
        yield Figure(f"{name} a second of CPU time, the usual way", usual)
        for (how, known), least in zip(KNOWN.items(), OF_BARE[name], strict=True):
            rate, pool = self._noted(name, known)
            yield Figure(f"{name} a second of CPU time, {how}", rate)
            with Toolchain(self._setup) as toolchain:
                ready = Ready()
                for batch, tested in pool.finished:
                    ready.add(families.load(name), cases_of(batch, toolchain)[:tested], toolchain)
                bare = ready.rate(toolchain)
            yield Figure(f"  the bare tools on those {ready.cases:,}, of which {len(ready.jobs):,} run", bare)
            yield Figure("  as a share of the bare tools", rate / bare, least=least)
            in_batches = ready.cases / pool.spent_on_batches
            yield Figure("  the same without the start, the replay and the backlog", in_batches / bare)
            yield Figure("  times the usual way", rate / usual, least=OF_USUAL[name])

    def workers(self) -> Iterator[Figure]:
        for name in OF_BARE:
            one, many = (
                self._fuzz(jobs, "--family", name, "--time", f"{self._seconds}s") for jobs in (1, self._jobs)
            )
            yield Figure(f"{name} a second, one worker", alone := one.cases / one.seconds)
            least = round(OF_ONE_WORKER * self._jobs, 1)
            yield Figure(
                f"  times that, {self._jobs} workers", many.cases / many.seconds / alone, least=least
            )

    def first(self) -> Iterator[Figure]:
        median = statistics.median(self._first_finding(seed) for seed in (1, 2, 3))
        yield Figure("seconds to the first finding on the screen, median of 3 seeds", median, most=5)

    def scale(self, *, dask: bool = False) -> Iterator[Figure]:
        few, many = (self._fuzz(self._jobs, "--cases", n, dask=dask) for n in (FEW_CASES, 10 * FEW_CASES))
        where = f"{self._jobs} workers{' on Dask' * dask}"
        yield Figure(f"ten times the cases, times the time, {where}", many.seconds / few.seconds, most=11)
        small, large = few.peak.coordinator, many.peak.coordinator
        what = f"  times the coordinator's memory ({small} and {large} MB)"
        yield Figure(what, large / small, most=MEMORY_NOISE)
        share = many.peak.coordinating_since(few.peak)
        yield Figure("  the coordinator's percentage of the added CPU time", share, most=MOST_COORDINATING)

    @cached_property
    def _setup(self) -> Setup:
        return make_setup(mlir=self._mlir, device=self._device)

    @property
    def _tools(self) -> list[str]:
        named = {"--mlir": self._mlir, "--device": self._device}
        return [word for flag, value in named.items() if value for word in (flag, str(value))]

    def _noted(self, family: str, known: Sequence[Path]) -> tuple[float, NotingPool]:
        """A campaign's rate, and what its worker did."""
        (folder := next(self._folders)).mkdir()
        settings, pool = Settings(seed=1, families=(family,), prove=False), NotingPool(self._setup)
        with closing(Store(folder)) as store:
            campaign = Campaign(folder, store, self._setup, settings, read_known(known))
            # As after Ctrl-C, so that no reduction goes on past the deadline.
            deadline = time.monotonic() + self._seconds
            summary = campaign.run(
                pool, Mock(), seconds=None, cases=None, stopped=lambda: time.monotonic() > deadline
            )
        if not pool.finished:
            sys.exit(f"no batch of {family} finished in {self._seconds} s")
        return summary.stats.to_json()["cases"][family] / pool.spent, pool

    def _fuzz(self, jobs: int, *options: object, dask: bool = False) -> Run:
        """With the known findings, so that the time goes into testing, and the reports are large."""
        folder = next(self._folders)
        words = ["--seed", 1, "--no-prove", "--known", REPORTS, *self._tools, *options]
        with tempfile.TemporaryFile("w+") as log:
            try:
                seen = list(samples(folder, [*words, *(() if dask else ("--jobs", jobs))], jobs * dask, log))
            except subprocess.CalledProcessError as error:
                log.seek(0)
                sys.exit(f"the campaign ended with status {error.returncode}:\n{log.read()}")
        summary = json.loads((folder / "summary.json").read_text())
        return Run(sum(summary["cases"].values()), summary["seconds"], Sample.peak(seen))

    def _first_finding(self, seed: int) -> float:
        """From the start of a default run."""
        started = time.monotonic()
        words = ("-m", "spvcheck", "fuzz", "--seed", seed, "--out", next(self._folders), *self._tools)
        command = [sys.executable, *map(str, words)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as fuzz:
            assert fuzz.stderr
            found = any(line.startswith("found ") for line in fuzz.stderr)
            seconds = time.monotonic() - started
            fuzz.terminate()
            fuzz.communicate()
        return seconds if found else float("inf")


PARTS: dict[str, Callable[[Benchmark], Iterator[Figure]]] = {
    "types": lambda benchmark: benchmark.family("types"),
    "kernels": lambda benchmark: benchmark.family("kernels"),
    "workers": Benchmark.workers,
    "first": Benchmark.first,
    "scale": Benchmark.scale,
    "dask": partial(Benchmark.scale, dask=True),
}


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    cores = len(os.sched_getaffinity(0))
    parser.add_argument(
        "--jobs", type=positive, default=cores, help="for workers, scale and dask (default: all cores)"
    )
    parser.add_argument("--seconds", type=positive, default=60, help="of a timed campaign (default: 60)")
    parser.add_argument("--device", help="as for fuzz")
    parser.add_argument("--mlir", type=positive, help="a release (default: the newest)")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"unknown parts: {', '.join(unknown)}")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(
            Path(scratch), arguments.jobs, arguments.seconds, arguments.mlir, arguments.device
        )
        for part in arguments.parts or PARTS:
            for figure in PARTS[part](benchmark):
                print(figure, flush=True)
                missed |= figure.missed
    return int(missed)


if __name__ == "__main__":
    run(main)
