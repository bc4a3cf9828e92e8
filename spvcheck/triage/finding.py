"""One root cause with its smallest case, and its file, finding.json."""

import builtins
import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, get_args

from spvcheck.compilers.recipe import CutModule, Deserialize, Optimize, Recipe, Serialize, Step, WrapModule
from spvcheck.ir.case import Json
from spvcheck.oracles.verdict import Failure, Kind
from spvcheck.records import FORMAT, Record, read_record

KINDS: tuple[Kind, ...] = get_args(Kind)
FILE = "finding.json"

_FAMILIES = ("types", "kernels", "modules", "files")
_STEPS: dict[str, type[Step]] = {
    "optimize": Optimize,
    "cut-module": CutModule,
    "wrap-module": WrapModule,
    "serialize": Serialize,
    "deserialize": Deserialize,
}
_STEP_NAMES = {step: name for name, step in _STEPS.items()}


class Sign(NamedTuple):
    """One way in which a cause shows."""

    family: str
    kind: Kind
    property: str
    key: str
    blame: tuple[str, ...]


@dataclass(frozen=True)
class Finding:
    id: str
    family: str
    blame: tuple[str, ...]
    """The traits of the reduced case that name the cause, sorted."""
    title: str
    case: Json = field(hash=False)
    failure: Failure
    recipe: Recipe
    release: int | None
    """The release whose syntax the recipe is in. None for the reference subject."""
    tools: Json = field(hash=False)
    """`Toolchain.versions()` where it was found."""
    count: int = 1
    known: bool = False
    first_seen: float = 0.0
    """Seconds into the campaign."""
    affected: tuple[str, ...] = ()
    """The versions, like "19.1.7", on which `bisect` saw it, oldest first."""
    clean: tuple[str, ...] = ()
    """The versions on which `bisect` did not."""
    masked: tuple[str, ...] = ()
    """Those of `clean` that refuse the case, or fail on it in another way."""
    other_signs: tuple[Sign, ...] = ()
    """Those of other reduced cases that had this id, sorted."""

    @builtins.property
    def signs(self) -> tuple[Sign, ...]:
        return (Sign(self.family, self.kind, self.property, self.key, self.blame), *self.other_signs)

    def with_signs_of(self, *others: "Finding") -> "Finding":
        signs = {sign for one in (self, *others) for sign in one.signs}
        return replace(self, other_signs=tuple(sorted(signs - {self.signs[0]})))

    def with_releases_of(self, other: "Finding") -> "Finding":
        return replace(self, affected=other.affected, clean=other.clean, masked=other.masked)

    @builtins.property
    def kind(self) -> Kind:
        return self.failure.kind

    @builtins.property
    def property(self) -> str:
        return self.failure.property

    @builtins.property
    def key(self) -> str:
        return self.failure.key

    def brief(self) -> Json:
        """What `--json` and summary.json say of it."""
        return {
            "id": self.id,
            "kind": self.kind,
            "property": self.property,
            "title": self.title,
            "count": self.count,
            "known": self.known,
            "family": self.family,
            "first_seen": round(self.first_seen, 2),
        }

    def to_json(self) -> Json:
        return {
            "format": FORMAT,
            **self.brief(),
            "key": self.key,
            "blame": list(self.blame),
            "other_signs": [{**sign._asdict(), "blame": list(sign.blame)} for sign in self.other_signs],
            "message": self.failure.message,
            "expected": self.failure.expected,
            "actual": self.failure.actual,
            "evidence": dict(self.failure.evidence),
            "release": self.release,
            "tools": self.tools,
            "affected": list(self.affected),
            "clean": list(self.clean),
            "masked": list(self.masked),
            "case": self.case,
            "source": self.recipe.source,
            "steps": [{"step": _STEP_NAMES[type(step)], **asdict(step)} for step in self.recipe.steps],
        }


def identify(property: str, key: str, blame: Iterable[str]) -> str:
    """An id that depends on the cause alone, and is safe as a folder's name."""
    digest = hashlib.sha256(json.dumps([property, key, sorted(blame)]).encode()).hexdigest()
    slug = "-".join(re.findall(r"[a-z0-9]+", property.lower()))[:32].strip("-")
    return f"{slug or 'finding'}-{digest[:10]}"


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """New before known, faults before portability, the gravest kind first."""
    return sorted(findings, key=lambda one: (one.known, KINDS.index(one.kind), one.title, one.id))


def read_finding(path: Path) -> Finding:
    return finding_from(read_record(path))


def finding_from(record: Record) -> Finding:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", record.get("id", str), re.ASCII):
        raise record.wrong("id", "up to 100 letters, digits and hyphens")
    return Finding(
        id=record.get("id", str),
        family=record.choice("family", _FAMILIES),
        blame=tuple(sorted(record.texts("blame"))),
        title=record.get("title", str),
        case=record.get("case", dict),
        failure=Failure(
            kind=record.choice("kind", KINDS),
            property=record.get("property", str),
            key=record.get("key", str),
            message=record.get("message", str),
            expected=record.get("expected", str, ""),
            actual=record.get("actual", str, ""),
            evidence=record.get("evidence", dict, {}),
        ),
        recipe=Recipe(record.get("source", str), tuple(map(_step, record.records("steps")))),
        release=record.optional("release", int),
        tools=record.get("tools", dict, {}),
        count=record.count("count", 1),
        known=record.get("known", bool, False),
        first_seen=record.seconds("first_seen", 0),
        affected=record.texts("affected", []),
        clean=record.texts("clean", []),
        masked=record.texts("masked", []),
        other_signs=tuple(
            map(_sign, record.records("other_signs") if "other_signs" in record.stored else ())
        ),
    )


def _sign(record: Record) -> Sign:
    return Sign(
        record.choice("family", _FAMILIES),
        record.choice("kind", KINDS),
        record.get("property", str),
        record.get("key", str),
        tuple(sorted(record.texts("blame"))),
    )


def _step(record: Record) -> Step:
    step = _STEPS[record.choice("step", _STEPS)]
    if step is Optimize:
        return Optimize(record.texts("arguments"))
    if step is WrapModule:
        return WrapModule(record.get("addressing", str), record.get("memory_model", str))
    return step()
