"""Khronos's SPIR-V grammar, read on first use."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

Version = tuple[int, int]


@dataclass(frozen=True)
class Operand:
    kind: str
    quantifier: Literal["", "?", "*"] = ""
    name: str = ""


@dataclass(frozen=True)
class GrammarEntry:
    """An enumerant or an instruction."""

    name: str
    value: int
    """The enumerant's value, or the opcode."""
    aliases: tuple[str, ...]
    version: Version | None
    """The first version that has it without an extension; None if no version does."""
    capabilities: tuple[str, ...]
    """Any one of these enables it. For a capability: all that it implies directly."""
    extensions: tuple[str, ...]
    """Any one of these enables it before `version`."""
    operands: tuple[Operand, ...]
    """An instruction's operands, or an enumerant's parameters."""


_EXTENDED_SETS = {"GLSL.std.450": "extinst.glsl.std.450", "OpenCL.std": "extinst.opencl.std.100"}


@cache
def _document(name: str = "spirv.core") -> dict[str, Any]:
    path = Path(__file__).with_name("khronos") / f"{name}.grammar.json"
    document: dict[str, Any] = json.loads(path.read_bytes())
    return document


@cache
def _kinds() -> dict[str, dict[str, Any]]:
    return {kind["kind"]: kind for kind in _document()["operand_kinds"]}


def _version(text: str) -> Version | None:
    major, _, minor = text.partition(".")
    return (int(major), int(minor)) if minor else None


def _entry(row: dict[str, Any]) -> GrammarEntry:
    value = row["opcode"] if "opcode" in row else row["value"]
    return GrammarEntry(
        name=row.get("opname") or row["enumerant"],
        value=int(value, 0) if isinstance(value, str) else value,
        aliases=tuple(row.get("aliases", ())),
        version=_version(row.get("version", "1.0")),
        capabilities=tuple(row.get("capabilities", ())),
        extensions=tuple(row.get("extensions", ())),
        operands=tuple(
            Operand(operand["kind"], operand.get("quantifier", ""), operand.get("name", ""))
            for operand in row.get("operands", row.get("parameters", ()))
        ),
    )


def _index(rows: Iterable[dict[str, Any]]) -> dict[str | int, GrammarEntry]:
    index: dict[str | int, GrammarEntry] = {}
    for entry in map(_entry, rows):
        index[entry.value] = entry
        index.update(dict.fromkeys((entry.name, *entry.aliases), entry))
    return index


def category(kind: str) -> str:
    """An operand kind's category: BitEnum, ValueEnum, Id, Literal or Composite."""
    return str(_kinds()[kind]["category"])


def bases(kind: str) -> tuple[str, ...]:
    """The kinds that a Composite operand kind is made of."""
    return tuple(_kinds()[kind].get("bases", ()))


@cache
def enumerants(kind: str) -> Mapping[str | int, GrammarEntry]:
    """The enumerants of a kind such as "StorageClass", by name, alias and value."""
    return _index(_kinds()[kind].get("enumerants", ()))


def enumerant(kind: str, key: str | int) -> GrammarEntry:
    """An enumerant by name, alias or value. Raises KeyError if there is none."""
    return enumerants(kind)[key]


@cache
def names(kind: str) -> frozenset[str]:
    """Every name and alias of a kind's enumerants."""
    return frozenset(key for key in enumerants(kind) if isinstance(key, str))


@cache
def instructions() -> Mapping[str | int, GrammarEntry]:
    return _index(_document()["instructions"])


def instruction(key: str | int) -> GrammarEntry:
    """An instruction by name ("OpLoad"), alias or opcode. Raises KeyError if there is none."""
    return instructions()[key]


@cache
def extended_instructions(name: str) -> Mapping[str, int]:
    """The numbers of the instructions in GLSL.std.450 or OpenCL.std."""
    return {row["opname"]: row["opcode"] for row in _document(_EXTENDED_SETS[name])["instructions"]}


@lru_cache(maxsize=4096)
def implied(capabilities: frozenset[str]) -> frozenset[str]:
    """These capabilities and all that they imply, under every name and alias."""
    known = enumerants("Capability")
    found: set[str] = set()
    pending = list(capabilities)
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            if entry := known.get(name):
                pending += (entry.name, *entry.aliases, *entry.capabilities)
    return frozenset(found)


@cache
def extensions() -> Mapping[str, Version | None]:
    """Every extension that the grammar names, with the version whose core has all of it, if one does."""
    enumerant_rows = (row for kind in _kinds().values() for row in kind.get("enumerants", ()))
    versions: dict[str, set[Version | None]] = {}
    for row in (*_document()["instructions"], *enumerant_rows):
        for name in row.get("extensions", ()):
            versions.setdefault(name, set()).add(_version(row.get("version", "1.0")))
    return {name: None if None in seen else max(filter(None, seen)) for name, seen in versions.items()}
