"""Plants one fault at a time in mlir-opt, and prints how soon a default campaign reports it as new.

    python benchmarks/planted_faults.py --out DIR [--known DIR] [PATTERN ...]

A finding counts if it is new and does not reproduce on the real compiler. A second run with the same --out
goes on where the first stopped.
"""

import argparse
import json
import shutil
import statistics
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

from command import parser_for, positive, run
from planted import FAULTS
from planted.wrapper import install
from watching import watch

from spvcheck.campaign.folder import read_known
from spvcheck.campaign.replaying import replay
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.triage.finding import Finding

RELEASE = 22
"""The faults are written in its spelling."""


def chosen_faults(parser: argparse.ArgumentParser, patterns: list[str]) -> list[str]:
    if unknown := [pattern for pattern in patterns if not any(fnmatch(name, pattern) for name in FAULTS)]:
        parser.error(f"no fault matches {', '.join(unknown)}. The faults are: {', '.join(FAULTS)}")
    return [name for name in FAULTS if any(fnmatch(name, pattern) for pattern in patterns or ["*"])]


def is_planted(finding: Finding, real: Toolchain) -> bool:
    return not finding.known and replay([finding], real)[0].reproduces is False


def hunt(name: str, folder: Path, seconds: float, options: list[object], real: Toolchain) -> Finding | None:
    """The first finding that is due to the fault. An interrupted hunt starts afresh, to be timed fairly."""
    shutil.rmtree(folder / "campaign", ignore_errors=True)
    wrapper = install(name, real.mlir.tools.opt, str(folder))
    with closing(watch(folder / "campaign", seconds, ["--mlir-opt", wrapper, *options])) as findings:
        return next((one for one in findings if one.first_seen <= seconds and is_planted(one, real)), None)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("faults", nargs="*", metavar="PATTERN", help="such as 'scf.*' (default: all)")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--known", type=Path, action="append", help="the real compiler's findings (default: find them)"
    )
    parser.add_argument("--baseline-seconds", type=positive, default=300, help="for that (default: 300)")
    parser.add_argument("--seconds", type=positive, default=60, help="for each fault (default: 60)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=positive)
    arguments = parser.parse_args()
    names = chosen_faults(parser, arguments.faults)
    read_known(arguments.known or ())  # A wrong folder is named before any campaign starts.
    jobs = ["--jobs", arguments.jobs] if arguments.jobs else []
    known = arguments.known or [arguments.out / "baseline"]
    if not arguments.known:
        options = ["--mlir", RELEASE, "--seed", arguments.seed + 1, *jobs]
        baseline = list(watch(known[0], arguments.baseline_seconds, options))
        print(f"The real compiler has {len(baseline)} findings.")
    options = ["--seed", arguments.seed, *jobs, *(part for folder in known for part in ("--known", folder))]

    times = []
    with Toolchain(make_setup(mlir=RELEASE)) as real:
        for name in names:
            folder = arguments.out / f"seed-{arguments.seed}" / name
            kept = folder / f"after-{arguments.seconds}s.json"
            if not kept.exists():
                found = hunt(name, folder, arguments.seconds, options, real)
                kept.write_text(json.dumps(found and found.overview()))
            row = json.loads(kept.read_text())
            times += [row["first_seen"]] if row else []
            said = f"{row['first_seen']:5.1f} s  {row['title'][:90]}" if row else "SURVIVED"
            print(f"{name:51} {said}", flush=True)
    median = f", after a median of {statistics.median(times):.0f} s" if times else ""
    print(
        f"{len(times)} of {len(names)} ({len(times) / len(names):.0%}) within {arguments.seconds} s{median}"
    )


if __name__ == "__main__":
    run(main)
