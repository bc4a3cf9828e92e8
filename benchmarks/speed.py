"""Measures campaigns beside the bare tools and the usual way. Run it on a quiet machine.

    python benchmarks/speed.py [types] [kernels] [workers] [first] [scale] [--jobs N] [--mlir N]

Campaigns are real `spvcheck fuzz` runs without the prover, and their rate is `cases` over `seconds` in
summary.json: distinct cases, with drawing, the oracles, reduction and the start of the workers included.
The exit status is 1 if a figure misses its target.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil
from command import parser_for, positive, run
from footprint import sample
from speed_baselines import bare_rate, usual_rate
from watching import ran_its_course

from spvcheck.oracles.toolchain import Setup, make_setup

REPORTS = Path(__file__).resolve().parents[1] / "reports"
SECONDS = 60
"""That of a default run."""
OF_BARE = {"types": 0.15, "kernels": 0.5}
OF_USUAL = {"types": 50, "kernels": 10}
USUAL_SECONDS = 20
FEW_CASES = 12_000
MEMORY_NOISE = 1.1
"""Allocators and caches of a fixed size are still settling in the short run."""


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


@dataclass(frozen=True)
class Run:
    cases: int
    seconds: float
    megabytes: int
    """The peak of the coordinator, and that of the largest worker without its tools."""

    @property
    def rate(self) -> float:
        return self.cases / self.seconds


class Benchmark:
    def __init__(self, scratch: Path, jobs: int, mlir: int | None) -> None:
        self._scratch, self._jobs, self._mlir = scratch, jobs, mlir
        self._runs: dict[tuple[object, ...], Run] = {}

    def family(self, name: str) -> Iterator[Figure]:
        bare = bare_rate(name, self._setup, self._jobs)
        yield Figure(f"{name} a second, bare tools", bare)
        usual = usual_rate(name, self._setup, self._jobs, USUAL_SECONDS)
        yield Figure(f"{name} a second, the usual way", usual)
        for how, options in (("from scratch", ()), ("with --known reports", ("--known", REPORTS))):
            run = self._timed(name, self._jobs, *options)
            yield Figure(f"{name} a second, {how}", run.rate)
            yield Figure("  as a share of the bare tools", run.rate / bare, least=OF_BARE[name])
            yield Figure("  times the usual way", run.rate / usual, least=OF_USUAL[name])

    def workers(self) -> Iterator[Figure]:
        for name in OF_BARE:
            gain = self._timed(name, 2).rate / self._timed(name, 1).rate
            yield Figure(f"{name}, two workers against one", gain, least=1.8)

    def first(self) -> Iterator[Figure]:
        median = statistics.median(self._first_finding(seed) for seed in (1, 2, 3))
        yield Figure("seconds to the first finding on the screen, median of 3 seeds", median, most=5)

    def scale(self) -> Iterator[Figure]:
        few, many = (
            self._fuzz("--family", "types", "--jobs", self._jobs, "--cases", cases)
            for cases in (FEW_CASES, 10 * FEW_CASES)
        )
        yield Figure("ten times the types, times the time", many.seconds / few.seconds, most=11)
        what = f"  times the memory ({few.megabytes} and {many.megabytes} MB)"
        yield Figure(what, many.megabytes / few.megabytes, most=MEMORY_NOISE)

    @cached_property
    def _setup(self) -> Setup:
        return make_setup(mlir=self._mlir)

    def _command(self, folder: Path, *options: object) -> list[str]:
        release = ("--mlir", self._mlir) if self._mlir else ()
        words = ("-m", "spvcheck", "fuzz", "--seed", 1, "--out", folder, *release, *options)
        return [sys.executable, *map(str, words)]

    def _timed(self, family: str, jobs: int, *options: object) -> Run:
        return self._fuzz("--family", family, "--jobs", jobs, "--time", f"{SECONDS}s", *options)

    def _fuzz(self, *options: object) -> Run:
        if options not in self._runs:
            folder, peaks = self._scratch / str(len(self._runs)), (0, 0)
            with tempfile.TemporaryFile("w+") as log:
                fuzz = subprocess.Popen(self._command(folder, "--no-prove", *options), stdout=log, stderr=log)
                watched = psutil.Process(fuzz.pid)
                while fuzz.poll() is None:
                    coordinator, worker, _ = sample(watched)
                    peaks = max(peaks[0], coordinator), max(peaks[1], worker)
                    time.sleep(0.5)
                if not ran_its_course(fuzz.returncode, folder):
                    log.seek(0)
                    sys.exit(f"the campaign ended with status {fuzz.returncode}:\n{log.read()}")
            summary = json.loads((folder / "summary.json").read_text())
            self._runs[options] = Run(sum(summary["cases"].values()), summary["seconds"], sum(peaks))
        return self._runs[options]

    def _first_finding(self, seed: int) -> float:
        """From the start of a default run."""
        started = time.monotonic()
        command = self._command(self._scratch / f"first-{seed}", "--seed", seed)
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
}


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument(
        "--jobs", type=positive, default=1, help="workers, for the baselines too (default: 1)"
    )
    parser.add_argument("--mlir", type=positive, help="a release (default: the newest)")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"unknown parts: {', '.join(unknown)}")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(Path(scratch), arguments.jobs, arguments.mlir)
        for part in arguments.parts or PARTS:
            for figure in PARTS[part](benchmark):
                print(figure, flush=True)
                missed |= figure.missed
    return int(missed)


if __name__ == "__main__":
    run(main)
