"""A campaign's folder: its lock, its findings and its reports."""

import contextlib
import fcntl
import itertools
import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from spvcheck.errors import InputError
from spvcheck.ir.case import Json
from spvcheck.records import MAX_BYTES, checked, json_text, write_text
from spvcheck.render import campaign_files, finding_files
from spvcheck.render.privacy import public_finding
from spvcheck.triage.finding import EXAMPLES, FILE, Finding, read_finding

SUMMARY = "summary.json"
STORE = "campaign.sqlite"
FINDINGS = "findings"
UNTRIED = "untried"
DEFAULT_PARENT = Path("spvcheck-out")

_RENDERED = ("repro.mlir", "repro.sh", "report.md")
_ID = re.compile(r"[a-z-]+-[0-9a-f]{10}")
"""The name that spvcheck gives a finding's folder."""


class _Listed(Struct):
    id: Annotated[str, Meta(pattern=r"\A[\w.-]{1,100}\Z")]


class _Listing(Struct):
    findings: tuple[_Listed, ...] = ()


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


def unaliased(path: Path) -> Path:
    """For the path of an alias, the folder of its finding."""
    beside = path.parent.glob(f"[!.]*/{FILE}") if _ID.fullmatch(path.name) and not path.exists() else ()
    return next((file.parent for file in sorted(beside) if path.name in read_finding(file).aliases), path)


def finding_paths(path: Path) -> list[Path]:
    """Each finding.json of a finding, a folder of findings, or a campaign. An alias names its finding."""
    if not (path := unaliased(path)).exists():
        raise InputError(f"{path}: no such file or folder")
    if path.stem == "repro" and path.with_name(FILE).exists():
        return [path.with_name(FILE)]
    if not path.is_dir():
        return [path]
    if (path / FILE).exists():
        return [path / FILE]
    require_whole(path)
    patterns = (f"*/{FILE}", f"{FINDINGS}/*/{FILE}")
    found = sorted(file for each in patterns for file in path.glob(each) if file.parent.name[0] != ".")
    visible = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    if not found and visible and not (path / SUMMARY).exists() and not (path / FINDINGS).is_dir():
        raise InputError(f"{path}: neither a campaign nor a folder of findings (no {FILE})")
    return found


def is_lost(path: Path) -> bool:
    """Whether one of our JSON files is gone, emptied or cut short. Its reader names any other damage."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return not path.exists()
    try:
        json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return True
    return False


def lost_files(folder: Path) -> list[Path]:
    """Those of a campaign, or of a folder of findings, that its summary or its other files imply."""
    summary = folder / SUMMARY
    parents = (folder, folder / FINDINGS, folder / UNTRIED)
    places = {place for parent in parents for place in parent.glob("*/") if _ID.fullmatch(place.name)}
    if summary.exists() and not is_lost(summary):
        listed = checked(json.loads(summary.read_bytes()), _Listing, summary).findings
        places |= {folder / FINDINGS / one.id for one in listed}
    expected = [summary] if summary.exists() or (folder / STORE).exists() else []
    return list(filter(is_lost, [*expected, *sorted(place / FILE for place in places)]))


def require_whole(folder: Path) -> None:
    """A finding that is gone must not pass for one that was never found."""
    if lost := lost_files(folder):
        rebuild = f"`{shlex.join(['spvcheck', 'report', str(folder)])}` rebuilds it."
        raise damaged(folder, lost, rebuild if (folder / STORE).exists() else None)


def damaged(folder: Path, lost: Sequence[Path], advice: str | None = None) -> InputError:
    what = "not valid JSON" if lost[0].exists() else "missing"
    more = f" (and {len(lost) - 1} more)" if lost[1:] else ""
    if advice is None and (folder / SUMMARY).exists():
        advice = (
            "Restore it from a backup, or run or merge the campaign again. "
            f"`replay` and --known take the findings that are left as {folder / FINDINGS}."
        )
    advice = advice or "Restore it from a backup, or delete that finding's folder."
    return InputError(f"{folder} is damaged: {lost[0].relative_to(folder)}: {what}{more}. {advice}")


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
    stored = public_finding(finding).to_json()
    for record, example in zip([stored, *stored.get(EXAMPLES, ())], finding.examples, strict=True):
        record["key"] = example.key  # It stays whole, as a replay compares it.
    files = {**_rendered(finding), FILE: json_text(stored)}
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


def _rendered(finding: Finding) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {"repro.spv": finding.recipe.binary} if finding.recipe.binary else {}
    for number, example in enumerate(finding.other_examples, 2):
        files |= {f"example-{number}/{name}": text for name, text in _rendered(example).items()}
    return files | finding_files(finding)


def rewrite_finding(place: Path, stored: Finding, finding: Finding) -> None:
    """Write `finding` over `stored`, and remove the files that only `stored` had. A user's files stay."""
    write_finding(place, finding)
    for name in _rendered(stored).keys() - _rendered(finding).keys():
        _remove_file(place / name)


def remove_finding(place: Path, finding: Finding, *, keep_in: Path) -> None:
    """The folder goes in one step. If a user has put files there, they are moved into `keep_in`."""
    names = (keep_in / f"from-{place.name}{f'-{number}' * (number > 1)}" for number in itertools.count(1))
    aside = place.rename(next(name for name in names if not name.exists()))
    for name in (FILE, *_rendered(finding)):
        _remove_file(aside / name)


def _remove_file(path: Path) -> None:
    """And its folder, if that leaves it empty."""
    path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        path.parent.rmdir()


def is_complete(place: Path, finding: Finding) -> bool:
    """Whether a finding's folder has all that is rendered from its finding.json."""
    names = (*_RENDERED, *(("repro.spv", "repro.spvasm") if finding.recipe.binary else ()))
    return all((place / name).is_file() and (place / name).stat().st_size for name in names)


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


def _write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_text(folder / name, text)
