"""What is remembered of each cause, so that its later failures are recognised without being reduced."""

from collections.abc import Iterable
from dataclasses import dataclass

from spvcheck.ir.case import Json
from spvcheck.oracles.verdict import Failure, Kind, Skip

COSTLY: tuple[Kind, ...] = ("crash", "hang")
"""Kinds of failure that break a batch, and so cost a thousand times a case that passes."""


@dataclass(frozen=True)
class Signature:
    """One way in which the cause with this id shows."""

    id: str
    family: str
    kind: Kind
    property: str
    key: str
    blame: frozenset[str]
    skip: Skip | None = None
    """Set where the cross-checks did not confirm the failure: the failures that match get this verdict."""

    def to_json(self) -> Json:
        """What a failure is matched by."""
        fields = {name: getattr(self, name) for name in ("family", "kind", "property", "key")}
        return {**fields, "blame": sorted(self.blame)}


class Signatures:
    """Signatures by property and key, the most specific first."""

    def __init__(self, signatures: Iterable[Signature] = ()) -> None:
        self._groups: dict[tuple[str, str], list[Signature]] = {}
        for signature in signatures:
            self.add(signature)

    def add(self, signature: Signature) -> None:
        group = self._groups.setdefault((signature.property, signature.key), [])
        if signature not in group:
            group.append(signature)
            group.sort(key=lambda one: (-len(one.blame), one.skip is not None, one.id))

    def has_group(self, failure: Failure) -> bool:
        return (failure.property, failure.key) in self._groups

    def match(self, failure: Failure, traits: frozenset[str]) -> Signature | None:
        group = self._groups.get((failure.property, failure.key), ())
        return next((signature for signature in group if signature.blame <= traits), None)
