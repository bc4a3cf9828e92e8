"""How index.html groups and filters findings."""

from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from importlib.resources import files

from spvcheck.ir.case import Json
from spvcheck.render.facts import versions
from spvcheck.triage.finding import Finding

SCRIPT = files(__package__).joinpath("templates/filter.js").read_text("utf-8")
SCRIPT_HASH = f"sha256-{b64encode(sha256(SCRIPT.encode()).digest()).decode()}"
"""The page's policy lets this script run, and no other."""

ON_MAIN = {
    "shows": "Shows on main",
    "gone": "Gone on main",
    "masked": "Masked on main",
    "untried": "Not tried on main",
}


def on_main(finding: Finding) -> str:
    tried = versions(finding)
    if not tried.main:
        return "untried"
    return "shows" if tried.main in tried.affected else "gone" if tried.main in tried.sound else "masked"


def by_kind_and_pass(findings: Iterable[Finding | Json]) -> dict[str, dict[str, list[Finding | Json]]]:
    """Kinds keep their order, and passes are sorted. Of a fixed finding, only the summary's entry is left."""
    kinds: dict[str, dict[str, list[Finding | Json]]] = {}
    for one in findings:
        kind, place = (one.kind, one.where) if isinstance(one, Finding) else (one["kind"], None)
        kinds.setdefault(kind, {}).setdefault(place.pass_ if place else "", []).append(one)
    return {
        kind: dict(sorted(passes.items(), key=lambda item: (not item[0], item[0])))
        for kind, passes in kinds.items()
    }
