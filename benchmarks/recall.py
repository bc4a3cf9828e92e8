"""Prints how long a default campaign takes to find each public fault, on that fault's release.

    python benchmarks/recall.py --out DIR [--release N] [--seed N] [PATTERN ...]
    python benchmarks/recall.py --score CAMPAIGN [--score CAMPAIGN ...]

One campaign for each release and seed serves all of the release's faults, and stops once they are found. A
second run with the same --out goes on where the first stopped.
"""

import csv
import json
import statistics
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatch
from math import inf
from pathlib import Path

from command import parser_for, positive, run
from recall_criteria import CRITERIA, WIDER
from watching import stored_findings, watch

from spvcheck.campaign.replaying import replay
from spvcheck.compilers.releases import NEWEST
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.triage.finding import Finding

FOLDERS = [Path(__file__).resolve().parents[1] / "tests" / name for name in ("known_faults", "later_faults")]


@dataclass(frozen=True)
class KnownFault:
    name: str
    folder: Path
    release: int
    mended_in: int | None
    """The newest release, if that is clean."""

    def is_shown_by(self, finding: Finding) -> bool:
        if not CRITERIA[self.name].matches(finding):
            return False
        if self.mended_in is None:
            return True
        with Toolchain(make_setup(mlir=self.mended_in)) as clean:
            return not replay([finding], clean)[0].reproduces


def known_faults() -> list[KnownFault]:
    faults = []
    for folder in FOLDERS:
        for row in csv.DictReader((folder / "faults.tsv").read_text().splitlines(), delimiter="\t"):
            # Without that column, the fault was tried on the newest release.
            clean = set(row.get("clean", str(NEWEST.major)).split()) - set(row["affected"].split())
            release, newest = int(row["release"]), max(map(int, clean), default=0)
            faults.append(KnownFault(row["id"], folder, release, newest if newest > release else None))
    return faults


def first_seen(faults: list[KnownFault], findings: Iterable[Finding], label: str) -> dict[str, float]:
    """When each fault was found, or infinity. Reads no further than it must."""
    times = {fault.name: inf for fault in faults}
    wider = {}
    for finding in findings:
        for fault in faults:
            if times[fault.name] == inf and fault.is_shown_by(finding):
                times[fault.name] = finding.first_seen
                print(f"{label}  {fault.name:26} {finding.first_seen:6.1f} s  {finding.id}", flush=True)
            elif fault.name in WIDER and WIDER[fault.name].matches(finding):
                wider[fault.name] = finding.id
        if all(time < inf or name in wider for name, time in times.items()):
            break
    for name in (name for name, time in times.items() if time == inf):
        print(
            f"{label}  {name:26} " + (f"only within {wider[name]}" if name in wider else "MISSED"), flush=True
        )
    return times


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("faults", nargs="*", metavar="PATTERN", help="such as 'emulated-*' (default: all)")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--out", type=Path)
    source.add_argument("--score", type=Path, action="append", help="a campaign that has been run")
    parser.add_argument("--release", type=int, action="append", help="repeatable (default: all)")
    parser.add_argument("--seed", type=int, action="append", help="repeatable (default: 1, 2 and 3)")
    parser.add_argument("--seconds", type=positive, default=300, help="the limit (default: 300)")
    parser.add_argument("--jobs", type=positive)
    arguments = parser.parse_args()
    by_release = defaultdict(list)
    for fault in known_faults():
        named = any(fnmatch(fault.name, pattern) for pattern in arguments.faults or ["*"])
        if named and fault.release in (arguments.release or [fault.release]):
            by_release[fault.release].append(fault)
    if not by_release:
        parser.error(f"no fault is chosen. The faults are: {', '.join(CRITERIA)}")

    results = []
    for folder in arguments.score or ():
        if not (folder / "summary.json").exists():
            parser.error(f"{folder} holds no campaign")
        faults = by_release[json.loads((folder / "summary.json").read_text())["tools"].get("release")]
        results.append(first_seen(faults, stored_findings(folder), folder.name))
    jobs = ["--jobs", arguments.jobs] if arguments.jobs else []
    for seed in (arguments.seed or (1, 2, 3)) if arguments.out else ():
        for release, faults in sorted(by_release.items(), reverse=True):
            folder, options = arguments.out / f"mlir{release}-seed{seed}", ["--mlir", release, "--seed", seed]
            with closing(watch(folder, arguments.seconds, [*options, *jobs])) as findings:
                results.append(first_seen(faults, findings, folder.name))
    print_medians(results, arguments.seconds)


def print_medians(results: list[dict[str, float]], limit: int) -> None:
    def shown(time: float) -> str:
        return f"{time:7.0f}" if time < inf else "      -"

    rows = {name: times for name in CRITERIA if (times := [one[name] for one in results if name in one])}
    print(f"\n{'seconds':26}  median | each campaign")
    for name, times in rows.items():
        print(f"{name:26} {shown(statistics.median(times))} |{''.join(map(shown, times))}")
    for folder in FOLDERS:
        names = [fault.name for fault in known_faults() if fault.folder == folder and fault.name in rows]
        found = sum(statistics.median(rows[name]) <= limit for name in names)
        print(f"{folder.name}: {found} of {len(names)} within {limit} s")


if __name__ == "__main__":
    run(main)
