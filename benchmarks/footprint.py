"""Runs a campaign, and prints its memory, its disk use and the coordinator's load over time.

    python benchmarks/footprint.py --out DIR --time 1h [--dask N] [other options of spvcheck fuzz]

Memory is resident, with shared pages counted in each process. A worker's children are its devices' processes
and whichever tool it is running. The exit status is 1 if the coordinator is busy after the first row, or if
the second half of the rows has more memory than the first.
"""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import psutil
from command import parser_for, positive, run
from watching import ran_its_course

MEMORY_NOISE = 1.1
"""Allocators and caches of a fixed size take a while to settle."""
MOST_COORDINATING = 5
"""The coordinator's percentage of all CPU time. With that, one core of it serves about 20 workers."""


class Sample(NamedTuple):
    """Megabytes, and seconds of CPU time since the start."""

    coordinator: int
    worker: int
    with_children: int
    dask: int
    coordinator_seconds: float
    all_seconds: float

    @staticmethod
    def peak(samples: Iterable["Sample"]) -> "Sample":
        return Sample(*map(max, zip(*samples, strict=True)))

    def coordinating_since(self, earlier: "Sample") -> float:
        ours = self.coordinator_seconds - earlier.coordinator_seconds
        return 100 * ours / max(self.all_seconds - earlier.all_seconds, 0.01)


def megabytes(processes: Iterable[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total >> 20


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """With that of their children that have ended."""
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def _sample(coordinator: psutil.Process, dask: Sequence[psutil.Process], earlier: float) -> Sample:
    """Of the workers, the largest counts. `earlier` is the CPU time from before the campaign."""
    alone = whole = 0
    for worker in (child for parent in (coordinator, *dask) for child in parent.children()):
        if "campaign.worker" in " ".join(command := worker.cmdline()):
            # Between vfork and exec a child still shows its parent's memory.
            own = [one for one in worker.children(recursive=True) if one.cmdline() != command]
            alone, whole = max(alone, megabytes([worker])), max(whole, megabytes([worker, *own]))
    everything = {coordinator, *coordinator.children(recursive=True), *dask}
    everything.update(*(parent.children(recursive=True) for parent in dask))
    own_seconds = sum(coordinator.cpu_times()[:2])
    return Sample(
        megabytes([coordinator]),
        alone,
        whole,
        megabytes(dask),
        own_seconds,
        cpu_seconds(everything) - earlier,
    )


def samples(folder: Path, options: Sequence[object], dask_threads: int, log: IO[str]) -> Iterator[Sample]:
    """Two a second, until the campaign ends. Raises CalledProcessError if it does not run its course."""
    with contextlib.ExitStack() as held:
        dask = []
        if dask_threads:
            from distributed import LocalCluster

            # The scheduler runs in this process, and the Dask worker in one of its own.
            cluster = LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=1, threads_per_worker=dask_threads, host="127.0.0.1", dashboard_address=None
            )
            held.enter_context(cluster)
            options = [*options, "--scheduler", cluster.scheduler_address]
            dask = [psutil.Process(), *(psutil.Process(one.pid) for one in cluster.workers.values())]
        command = [sys.executable, "-m", "spvcheck", "fuzz", "--out", str(folder), *map(str, options)]
        earlier = cpu_seconds(dask)
        campaign = held.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        while campaign.poll() is None:
            with contextlib.suppress(psutil.Error):
                yield _sample(psutil.Process(campaign.pid), dask, earlier)
            time.sleep(0.5)
    if not ran_its_course(campaign.returncode, folder):
        raise subprocess.CalledProcessError(campaign.returncode, command)


def _in_rows(stream: Iterator[Sample], seconds: int) -> Iterator[tuple[float, Sample]]:
    """The minute, and the peaks since the row before. A last row that is less than half full is left out."""
    started = row_started = time.monotonic()
    row: list[Sample] = []
    for sample in stream:
        row.append(sample)
        if time.monotonic() - row_started >= seconds:
            yield (time.monotonic() - started) / 60, Sample.peak(row)
            row, row_started = [], time.monotonic()
    if row and (row_started == started or time.monotonic() - row_started >= seconds / 2):
        yield (time.monotonic() - started) / 60, Sample.peak(row)


def _folder_megabytes(folder: Path) -> float:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 2**20


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--dask", type=positive, metavar="N", help="run on N threads of a local Dask cluster")
    parser.add_argument("--row", type=positive, default=300, metavar="SECONDS", help="(default: 300)")
    known, rest = parser.parse_known_args()
    print("minutes  peak MB: coordinator  worker  with children  Dask  folder  |  coordinator, % of CPU time")
    rows = [Sample(0, 0, 0, 0, 0, 0)]
    try:
        for minutes, row in _in_rows(samples(known.out, rest, known.dask or 0, sys.stderr), known.row):
            memory = f"{row.coordinator:21} {row.worker:7} {row.with_children:14} {row.dask:5}"
            disk, share = _folder_megabytes(known.out), row.coordinating_since(rows[-1])
            print(f"{minutes:7.1f} {memory} {disk:7.1f} {share:29.1f}", flush=True)
            rows.append(row)
    except subprocess.CalledProcessError as error:
        return error.returncode
    if len(rows := rows[1:]) < 2:
        return 0
    first, second = Sample.peak(rows[: len(rows) // 2]), Sample.peak(rows[len(rows) // 2 :])
    growth = max(after / before for before, after in zip(first[:4], second[:4], strict=True) if before)
    share = rows[-1].coordinating_since(rows[0])
    print(f"Peak memory in the second half: {growth:.2f} times that in the first (at most {MEMORY_NOISE}).")
    print(
        f"The coordinator after the first row: {share:.1f}% of the CPU time (at most {MOST_COORDINATING}%)."
    )
    return int(growth > MEMORY_NOISE or share > MOST_COORDINATING)


if __name__ == "__main__":
    run(main)
