"""A campaign's folder: its lock, its findings and its reports."""

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from spvcheck.errors import InputError
from spvcheck.ir.case import Json
from spvcheck.records import json_text, write_text
from spvcheck.render import campaign_files, finding_files
from spvcheck.render.privacy import public_finding
from spvcheck.triage.finding import FILE, Finding, read_finding

SUMMARY = "summary.json"
FINDINGS = "findings"
UNTRIED = "untried"
DEFAULT_PARENT = Path("spvcheck-out")


def fresh_folder() -> Path:
    """A new, empty folder under spvcheck-out/, named by the time."""
    name = time.strftime("%Y%m%d-%H%M%S")
    DEFAULT_PARENT.mkdir(exist_ok=True)
    suffix, attempt = "", 1
    while True:
        with contextlib.suppress(FileExistsError):
            (DEFAULT_PARENT / (name + suffix)).mkdir()
            return DEFAULT_PARENT / (name + suffix)
        attempt += 1
        suffix = f"-{attempt}"


@contextlib.contextmanager
def locked(folder: Path, *, create: bool = False) -> Iterator[None]:
    """Lock the folder itself, so that no lock file is needed. The lock ends with the process."""
    try:
        if create and not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except (NotADirectoryError, FileExistsError):
        raise InputError(f"{folder}: not a folder") from None
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder} is in use by another spvcheck") from None
        yield
    finally:
        os.close(descriptor)


def finding_paths(path: Path) -> list[Path]:
    """Each finding.json of a finding, a folder of findings, or a campaign."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.name == "repro.mlir" and path.with_name(FILE).exists():
        return [path.with_name(FILE)]
    if not path.is_dir():
        return [path]
    if (path / FILE).exists():
        return [path / FILE]
    patterns = (f"*/{FILE}", f"{FINDINGS}/*/{FILE}")
    found = sorted(file for each in patterns for file in path.glob(each) if file.parent.name[0] != ".")
    visible = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    if not found and visible and not (path / SUMMARY).exists() and not (path / FINDINGS).is_dir():
        raise InputError(f"{path}: neither a campaign nor a folder of findings (no {FILE})")
    return found


def read_findings(paths: Iterable[Path]) -> list[Finding]:
    """The findings in these folders, each id once."""
    findings: dict[str, Finding] = {}
    for path in paths:
        for finding in map(read_finding, finding_paths(path)):
            findings.setdefault(finding.id, finding)
    return list(findings.values())


def read_known(paths: Sequence[Path]) -> list[Finding]:
    """A baseline: these findings, and those that a campaign among them knew of but could not try."""
    untried = [one for path in paths for one in campaign_findings(path, UNTRIED)]
    return list({one.id: one for one in (*untried, *read_findings(paths))}.values())


def campaign_findings(folder: Path, part: str = FINDINGS) -> list[Finding]:
    return read_findings([folder / part]) if any((folder / part).glob("[!.]*/*.json")) else []


def keep_untried(folder: Path, findings: Sequence[Finding]) -> None:
    """Make untried/ hold just these findings, so that they stay known if this campaign is a baseline."""
    for finding in findings:
        write_finding(folder / UNTRIED / finding.id, finding)
    for finding in campaign_findings(folder, UNTRIED):
        if all(finding.id != one.id for one in findings):
            shutil.rmtree(folder / UNTRIED / finding.id, ignore_errors=True)


def write_finding(place: Path, finding: Finding) -> None:
    """Write a finding's own folder. A new one appears with all its files at once."""
    # The key stays whole, as a replay compares it.
    stored = {**public_finding(finding).to_json(), "key": finding.key}
    files = {**finding_files(finding), FILE: json_text(stored)}
    if place.is_dir():
        _write_files(place, files)
        return
    draft = place.with_name(f".{place.name}.part")
    try:
        draft.mkdir(parents=True, exist_ok=True)
        _write_files(draft, files)
        draft.rename(place)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_campaign(folder: Path, summary: Json, findings: Sequence[Finding]) -> None:
    """Write the summary and the pages. The findings' own folders are written by `write_finding`."""
    (folder / FINDINGS).mkdir(exist_ok=True)
    write_text(folder / SUMMARY, json_text(summary))
    _write_files(folder, campaign_files(summary, findings))


def remove_drafts(folder: Path) -> None:
    """Remove the half-written files of a run that was killed."""
    within = (f"{part}/{pattern}" for part in (FINDINGS, UNTRIED) for pattern in (".*.part", "*/.*.part"))
    for pattern in (".*.part", *within):
        for draft in list(folder.glob(pattern)):
            if draft.is_dir():
                shutil.rmtree(draft)
            else:
                draft.unlink()


def _write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        write_text(folder / name, text)
