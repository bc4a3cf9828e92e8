"""What `fuzz` needs in order to resume, in SQLite, with copies of the findings and the summary."""

import contextlib
import json
import shlex
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from msgspec import DecodeError, Struct, msgpack, to_builtins

from spvcheck.campaign.backlog import Backlog, Unreduced
from spvcheck.campaign.folder import FINDINGS, STORE, SUMMARY
from spvcheck.campaign.plan import Plan
from spvcheck.campaign.replaying import reading_case
from spvcheck.campaign.stats import Stats
from spvcheck.errors import InputError, ToolError
from spvcheck.ir.case import Json
from spvcheck.records import Seconds, checked
from spvcheck.triage.cause import Signature, Signatures
from spvcheck.triage.evidence import BatchEvidence
from spvcheck.triage.finding import Finding, read_signature

T = TypeVar("T")

FORMAT = 2

_SCHEMA = f"""
BEGIN;
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE signatures (signature TEXT PRIMARY KEY, batch INTEGER NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass
class Checkpoint:
    """The batches that are done, and their counts. It is saved in one transaction, so the two agree."""

    plan: Plan = field(default_factory=Plan)
    stats: Stats = field(default_factory=Stats)
    seconds: float = 0.0
    backlog: Backlog = field(default_factory=Backlog)

    def finish(
        self, batch: int, stats: Stats, unreduced: Iterable[Unreduced], signatures: Signatures
    ) -> None:
        self.plan.finish(batch, stats.total())
        self.stats.add(stats)
        self.backlog.add(unreduced, signatures, self.stats)


class _StoredCheckpoint(Struct, rename={"stats": "tally"}):
    plan: Plan
    stats: Json
    hits: Counter[str]
    seconds: Seconds
    backlog: tuple[Unreduced, ...] = ()


class _Packed(Struct):
    data: bytes


def require_campaign(folder: Path) -> None:
    """Refuse a folder that is neither empty nor a campaign's."""
    if (folder / STORE).exists() or not _has_files(folder):
        return
    if (folder / SUMMARY).exists():
        raise InputError(
            f"{folder} is not a campaign that can be resumed (it has no {STORE}). {_advice(folder)}"
        )
    raise InputError(f"{folder} is not empty, and is not a campaign (it has no {STORE})")


def _has_files(folder: Path) -> bool:
    return any(one.name != "lost+found" and not one.name.startswith(STORE) for one in folder.iterdir())


def _advice(folder: Path) -> str:
    known = shlex.join(["--known", str(folder / FINDINGS)])
    return f"Restore {STORE} from a backup, or start another campaign with a new --out and {known}."


class Store:
    """Open only under the folder's lock. A new campaign needs an empty folder."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / STORE
        require_campaign(folder)
        with self._guarded():
            self._database = sqlite3.connect(self._path)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def _prepare(self) -> None:
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise InputError(f"{self._path}: format {version} is from a newer spvcheck")
        if not version and self._database.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise InputError(f"{self._path}: not spvcheck's")
        (soundness,) = self._database.execute("PRAGMA quick_check(1)").fetchone()
        if soundness != "ok":
            raise self._damaged(soundness.splitlines()[-1])
        # A run that was killed before it stored its settings has written nothing else.
        if not (version and self.get("settings", dict[str, Any])) and _has_files(self._path.parent):
            raise self._damaged("it is empty")
        if version == 1:
            self._migrate()
        elif version != FORMAT:
            self._database.executescript(_SCHEMA)

    def _migrate(self) -> None:
        """From format 1, in one transaction: the file is in one format or the other, whatever happens."""
        with self._database:
            execute = self._database.execute
            execute("BEGIN IMMEDIATE")
            execute("ALTER TABLE patterns RENAME TO signatures")
            execute("ALTER TABLE signatures RENAME COLUMN pattern TO signature")
            execute("ALTER TABLE signatures RENAME COLUMN unit TO batch")
            for (text,) in execute("SELECT signature FROM signatures").fetchall():
                renamed = json.dumps(_with_skip(self._record(text)))
                execute("UPDATE signatures SET signature = ? WHERE signature = ?", [renamed, text])
            if progress := self.get("progress", dict[str, Any]):
                with reading_case(f"{self._path}: a case that waits to be reduced"):
                    backlog = [_upgraded_entry(entry) for entry in progress.get("backlog", [])]
                text = json.dumps({**progress, "backlog": backlog})
                execute("UPDATE state SET value = ? WHERE name = 'progress'", [text])
            execute("PRAGMA user_version = 2")

    def close(self) -> None:
        self._database.close()

    def get(self, name: str, kind: type[T]) -> T | None:
        with self._guarded():
            row = self._database.execute("SELECT value FROM state WHERE name = ?", [name]).fetchone()
        return checked(self._record(row[0]), kind, self._path) if row else None

    def put(self, name: str, value: object) -> None:
        self._put_all({name: value})

    def _put_all(self, values: Mapping[str, object]) -> None:
        # A `Trait` is stored as its label.
        rows = [(name, json.dumps(to_builtins(value, enc_hook=str))) for name, value in values.items()]
        with self._guarded(), self._database:
            self._database.executemany("REPLACE INTO state VALUES (?, ?)", rows)

    def load(self) -> Checkpoint:
        stored = self.get("progress", _StoredCheckpoint)
        if stored is None:
            return Checkpoint()
        stats = replace(Stats.from_json(stored.stats, self._path), hits=stored.hits)
        return Checkpoint(stored.plan, stats, stored.seconds, Backlog(stored.backlog))

    def save(self, state: Checkpoint) -> None:
        stats, backlog = state.stats, tuple(state.backlog.entries.values())
        self.put(
            "progress", _StoredCheckpoint(state.plan, stats.to_json(), stats.hits, state.seconds, backlog)
        )

    def signatures(self) -> dict[Signature, int]:
        """Each signature, with the lowest batch that found it."""
        with self._guarded():
            rows = self._database.execute("SELECT signature, batch FROM signatures").fetchall()
        return {read_signature(self._record(text), self._path): batch for text, batch in rows}

    def add_signature(self, signature: Signature, batch: int) -> None:
        stored = {"id": signature.id, **signature.to_json(), "skip": signature.skip and vars(signature.skip)}
        with self._guarded(), self._database:
            self._database.execute("REPLACE INTO signatures VALUES (?, ?)", [json.dumps(stored), batch])

    def batches_with_evidence(self) -> dict[int, str]:
        """With their families. A store that an earlier version wrote has none."""
        with self._guarded():
            rows = self._database.execute("SELECT name FROM state WHERE name GLOB 'evidence *'").fetchall()
        try:
            return {int(batch): family for _, family, batch in (name.split() for (name,) in rows)}
        except ValueError as error:
            raise self._damaged(error) from error

    def put_evidence(self, batch: int, family: str, evidence: BatchEvidence) -> None:
        """Compressed, as most labels come again and again."""
        self.put(f"evidence {family} {batch}", _Packed(zlib.compress(msgpack.encode(evidence), 1)))

    def evidence(self, batch: int, family: str) -> BatchEvidence:
        packed = self.get(f"evidence {family} {batch}", _Packed)
        try:
            return (
                msgpack.decode(zlib.decompress(packed.data), type=BatchEvidence)
                if packed
                else BatchEvidence()
            )
        except (zlib.error, DecodeError) as error:
            raise self._damaged(error) from error

    def findings(self) -> list[Finding]:
        """The copies. A store that an earlier version wrote has none."""
        with self._guarded():
            rows = self._database.execute("SELECT value FROM state WHERE name GLOB 'finding *'").fetchall()
        return [checked(self._record(text), Finding, self._path) for (text,) in rows]

    def copy_findings(self, findings: Iterable[Finding]) -> None:
        self._put_all({f"finding {finding.id}": finding for finding in findings})

    def forget_finding(self, id: str) -> None:
        with self._guarded(), self._database:
            self._database.execute("DELETE FROM state WHERE name = ?", [f"finding {id}"])

    def known(self) -> list[Finding]:
        """All that were ever given as `--known`."""
        return list((self.get("known", dict[str, Finding]) or {}).values())

    def _damaged(self, cause: object) -> InputError:
        return InputError(f"{self._path} is damaged: {cause}. {_advice(self._path.parent)}")

    def _record(self, text: str) -> Json:
        try:
            stored = json.loads(text)
        except (ValueError, TypeError) as error:
            raise self._damaged(error) from error
        return checked(stored, dict[str, Any], self._path)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise ToolError(f"{self._path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise self._damaged(error) from error


def _with_skip(record: Json) -> Json:
    """Format 1 had another name for that field."""
    return {"skip" if name == "doubt" else name: value for name, value in record.items()}


def _upgraded_entry(entry: Json) -> Json:
    from spvcheck.families.format1 import upgraded  # It is slow to import.

    case = upgraded(entry["family"], json.loads(entry["case"]))
    return {**_with_skip(entry), "case": json.dumps(case)}
