"""Rebuilding a campaign's lost files from the copies in its store."""

from itertools import count
from pathlib import Path
from shlex import quote
from typing import Any

from spvcheck.campaign.folder import (
    FINDINGS,
    STORE,
    SUMMARY,
    UNTRIED,
    damaged,
    is_lost,
    lost_files,
    write_finding,
)
from spvcheck.campaign.store import Store
from spvcheck.records import json_text, write_text
from spvcheck.triage.finding import FILE


def rebuild(folder: Path, store: Store, *, resuming: bool) -> list[str]:
    """A note on what was rebuilt. If anything cannot be, it raises InputError and changes nothing.

    A campaign that is resuming writes its summary and its untried findings afresh.
    """
    summary = store.get("summary", dict[str, Any])
    copies = {folder / FINDINGS / one.id / FILE: one for one in store.findings()}
    known = {folder / UNTRIED / one.id / FILE: one for one in store.known()}
    untried = {one["id"] for one in summary["untried"]} if summary and not resuming else set()
    expected = [*copies, *(path for path, one in known.items() if one.id in untried)]
    lost = list(dict.fromkeys([*lost_files(folder), *filter(is_lost, expected)]))
    copies |= known
    if beyond := [path for path in lost if path not in copies and path.name != SUMMARY]:
        raise damaged(folder, beyond)
    if folder / SUMMARY in lost and not (summary or resuming):
        raise damaged(
            folder, lost, f"Resume it to rebuild that: spvcheck fuzz --cases 1 --out {quote(str(folder))}"
        )
    for path in lost:
        _set_aside(path)
        if path in copies:
            write_finding(path.parent, copies[path])
        elif summary:
            write_text(path, json_text(summary))
    names = ", ".join(str(path.relative_to(folder)) for path in lost[:3])
    more = f" and {len(lost) - 3} more" if lost[3:] else ""
    return [f"Rebuilt from {STORE}: {names}{more}."] if lost else []


def _set_aside(path: Path) -> None:
    """What is left of a file may be a user's edit."""
    if path.exists() and path.stat().st_size:
        names = (path.with_name(f"{path.name}.damaged{f'-{number}' if number else ''}") for number in count())
        path.rename(next(name for name in names if not name.exists()))
