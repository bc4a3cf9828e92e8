"""What is remembered of each cause, so that its later failures are recognised without being reduced."""

from collections.abc import Iterable
from dataclasses import dataclass

from spvcheck.campaign.finding import Finding
from spvcheck.oracles.verdict import Doubt, Failure, Kind

COSTLY: tuple[Kind, ...] = ("crash", "hang")
"""Kinds of failure that break a batch, and so cost a thousand times a case that passes."""


@dataclass(frozen=True)
class Pattern:
    id: str
    family: str
    kind: Kind
    property: str
    key: str
    blame: frozenset[str]
    doubt: Doubt | None = None
    """Set where the cross-checks did not confirm the failure: its likes get this verdict."""


def patterns_of(findings: Iterable[Finding]) -> list[Pattern]:
    return [
        Pattern(finding.id, sign.family, sign.kind, sign.property, sign.key, frozenset(sign.blame))
        for finding in findings
        for sign in finding.signs
    ]


class Patterns:
    """Patterns by property and key, the most specific first."""

    def __init__(self, patterns: Iterable[Pattern] = ()) -> None:
        self._groups: dict[tuple[str, str], list[Pattern]] = {}
        for pattern in patterns:
            self.add(pattern)

    def add(self, pattern: Pattern) -> None:
        group = self._groups.setdefault((pattern.property, pattern.key), [])
        if pattern not in group:
            group.append(pattern)
            group.sort(key=lambda one: (-len(one.blame), one.doubt is not None, one.id))

    def has_group(self, failure: Failure) -> bool:
        return (failure.property, failure.key) in self._groups

    def match(self, failure: Failure, traits: frozenset[str]) -> Pattern | None:
        group = self._groups.get((failure.property, failure.key), ())
        return next((pattern for pattern in group if pattern.blame <= traits), None)
