"""Runs a campaign, and prints its memory and disk use over time.

    python benchmarks/footprint.py --out DIR --time 30m [other options of spvcheck fuzz]

A worker's memory includes its Vulkan process and whichever tool it is running.
"""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil
from command import parser_for, run
from watching import ran_its_course

ROW_SECONDS = 300


def megabytes(processes: list[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total >> 20


def sample(campaign: psutil.Process) -> tuple[int, int, int]:
    """The coordinator, the largest worker alone, and the largest worker with its children."""
    alone = whole = 0
    with contextlib.suppress(psutil.Error):
        for worker in campaign.children():
            alone = max(alone, megabytes([worker]))
            # Between vfork and exec a child still shows its parent's memory.
            own = [one for one in worker.children(recursive=True) if one.cmdline() != worker.cmdline()]
            whole = max(whole, megabytes([worker, *own]))
    return megabytes([campaign]), alone, whole


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--out", type=Path, required=True)
    known, rest = parser.parse_known_args()
    command = [sys.executable, "-m", "spvcheck", "fuzz", "--out", str(known.out), *rest]
    campaign = subprocess.Popen(command, stdout=sys.stderr)
    start = row = time.monotonic()
    peaks = (0, 0, 0)
    print("minutes  peak MB: coordinator  worker  with children  |  folder MB", flush=True)
    while campaign.poll() is None:
        peaks = tuple(map(max, peaks, sample(psutil.Process(campaign.pid))))
        time.sleep(1)
        if time.monotonic() - row >= ROW_SECONDS or campaign.poll() is not None:
            row = time.monotonic()
            with contextlib.suppress(FileNotFoundError):
                disk = sum(path.stat().st_size for path in known.out.rglob("*")) / 2**20
                print(
                    f"{(row - start) / 60:7.0f} {peaks[0]:21} {peaks[1]:7} {peaks[2]:14} {disk:13.1f}",
                    flush=True,
                )
            peaks = (0, 0, 0)
    return 0 if ran_its_course(campaign.returncode, known.out) else campaign.returncode


if __name__ == "__main__":
    run(main)
