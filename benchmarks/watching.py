"""Runs a default campaign, and hands over its findings while it runs."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from spvcheck.errors import InputError
from spvcheck.triage.finding import FILE, Finding, read_finding

POLL_SECONDS = 0.5


def stored_findings(folder: Path, seen: set[Path] | None = None) -> list[Finding]:
    """The findings of a campaign that are not yet in `seen`, the earliest first."""
    seen, found = set() if seen is None else seen, []
    for path in set(folder.glob(f"findings/*/{FILE}")) - seen:
        try:
            found.append(read_finding(path))
        except (InputError, OSError):
            if path.exists():  # Else it was a draft, which the campaign has taken back.
                raise
        seen.add(path)
    return sorted(found, key=lambda finding: finding.first_seen)


def seconds_spent(folder: Path) -> float:
    summary = folder / "summary.json"
    return float(json.loads(summary.read_text())["seconds"]) if summary.exists() else 0.0


def ran_its_course(status: int, folder: Path) -> bool:
    """Status 3 also ends a sound run that has nothing new, and had no time to reduce all its failures."""
    summary = folder / "summary.json"
    unreduced = summary.exists() and json.loads(summary.read_text()).get("unreduced", 0) > 0
    return status in (0, 1) or (status == 3 and unreduced)


def watch(folder: Path, seconds: float, options: Sequence[object]) -> Iterator[Finding]:
    """Findings, until the campaign in `folder` has run this long in all. Closing the iterator stops it."""
    seen: set[Path] = set()
    yield from stored_findings(folder, seen)
    left = round(seconds - seconds_spent(folder))
    if left <= 0:
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    log = folder.with_name(f"{folder.name}.log")
    command = [sys.executable, "-m", "spvcheck", "fuzz", "--out", folder, "--time", f"{left}s", *options]
    with (
        log.open("a") as said,
        subprocess.Popen(list(map(str, command)), stdout=said, stderr=said) as campaign,
    ):
        try:
            while campaign.poll() is None:
                time.sleep(POLL_SECONDS)
                yield from stored_findings(folder, seen)
        finally:
            campaign.terminate()
    if not ran_its_course(campaign.returncode, folder):
        sys.exit(f"the campaign ended with status {campaign.returncode}: see {log}")
    yield from stored_findings(folder, seen)
