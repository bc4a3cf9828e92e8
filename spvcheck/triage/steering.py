"""Steering a batch's cases round the faults and the refusals that a campaign knows, but for a few probes."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from spvcheck.oracles.verdict import COSTLY, Kind
from spvcheck.triage.cause import Signature

Case = TypeVar("Case")

Labels = frozenset[str]

CRASH_PROBES = 0.25
"""How often a batch keeps one case that matches a known crash, as the signature may be too broad."""
TRIES = 3
"""How many cases of a stream are drawn for one place in the batch."""
MOST_MENDS = 3
MOST_DISCARDS = 4
"""For each case of the batch. Beyond that, the rules leave too little, and cases are kept as they come."""


@dataclass(frozen=True)
class Part:
    """What can be at fault in a case: one op of a kernel, or else the whole case."""

    subject: str
    """What is learnt of one subject says nothing of another."""
    qualities: Labels
    """How it departs from the plainest."""
    context: Labels = frozenset()
    """What else may tell one that fails from one that passes."""

    @cached_property
    def labels(self) -> Labels:
        return self.qualities | self.context


@dataclass(frozen=True)
class SteeringRule:
    """A part with these labels is likely to give a verdict that the campaign has had before."""

    required: Labels
    subject: str | None = None
    """None for the blame of a finding, which names its own."""
    tried: Labels | None = None
    """The qualities that such parts have had. A part with another is new ground, and does not match."""
    probes: float = 0.0
    """The share of the matching cases that are tested all the same."""
    kind: Kind | None = None
    """Set for a crash or a hang."""
    seen: Labels | None = None
    """If set, a case that cannot be mended is kept if any of its parts has a quality outside these."""

    def matches(self, part: Part) -> bool:
        return self.required <= part.labels and (self.tried is None or part.qualities <= self.tried)

    def spares(self, parts: Iterable[Part]) -> bool:
        return self.seen is not None and not all(part.qualities <= self.seen for part in parts)


def costly_rules(signatures: Iterable[Signature], family: str) -> list[SteeringRule]:
    """A crash or a hang breaks a batch, so its blame is avoided without further evidence."""
    return [
        SteeringRule(one.blame, kind=one.kind)
        for one in signatures
        if one.kind in COSTLY and one.family == family and one.baseline != "same"
    ]


class Steering(Generic[Case]):
    """For one batch. `mended` gives cases like one, without some parts and the labels that they matched."""

    def __init__(
        self,
        rules: Sequence[SteeringRule],
        parts: Callable[[Case], Sequence[Part]],
        mended: Callable[[Case, Mapping[int, Labels]], Iterable[Case]],
        seed: int,
        count: int,
    ) -> None:
        self.counts: Counter[str] = Counter()
        """How many cases were `mended`, `discarded`, or kept as `probes`."""
        self.avoids_crashes = all(rule.required for rule in rules if rule.kind)
        self._parts, self._mended = parts, mended
        self._chance = random.Random(f"steering {seed}")
        self._may_crash = self._chance.random() < CRASH_PROBES
        self._most_discards = MOST_DISCARDS * count
        self._rules: dict[str | None, list[SteeringRule]] = {}
        for rule in rules:
            if rule.required or rule.subject is not None:
                self._rules.setdefault(rule.subject, []).append(rule)

    def next_of(self, stream: Iterator[Case]) -> Case | None:
        """None if the stream has ended, or gives up its turn."""
        for _ in range(TRIES):
            if (case := next(stream, None)) is None or not self._rules:
                return case
            if self.counts["discarded"] >= self._most_discards:
                self.avoids_crashes = False
                return case
            if (steered := self._steered(case)) is not None:
                return steered
            self.counts["discarded"] += 1
        return None

    def is_costly(self, case: Case) -> bool:
        """Whether it matches a known crash or hang."""
        return any(rule.kind for _, rule in self._matches(case))

    def _steered(self, drawn: Case) -> Case | None:
        case, matches = drawn, self._matches(drawn)
        if not matches:
            return case
        probed = {rule for rule in dict.fromkeys(rule for _, rule in matches) if self._probes(rule)}

        def faults(matches: list[tuple[int, SteeringRule]]) -> dict[int, Labels]:
            found: dict[int, Labels] = {}
            for place, rule in matches:
                if rule not in probed:
                    found[place] = rule.required.union(found.get(place, ()))
            return found

        for _ in range(MOST_MENDS):
            left = faults(matches)
            candidates = ((one, self._matches(one)) for one in (self._mended(case, left) if left else ()))
            if not (better := next((one for one in candidates if len(faults(one[1])) < len(left)), None)):
                break
            case, matches = better
        if not all(rule in probed or rule.spares(self._parts(case)) for _, rule in matches):
            return None
        self.counts.update(["mended"] * (case is not drawn) + ["probes"] * bool(matches))
        return case

    def _matches(self, case: Case) -> list[tuple[int, SteeringRule]]:
        parts = self._parts(case)
        distinct = set(parts)
        labels = frozenset[str]().union(*(part.labels for part in distinct))
        likely = {
            subject: [rule for rule in self._rules.get(subject, ()) if rule.required <= labels]
            for subject in {None, *(part.subject for part in distinct)}
        }
        matching = {
            part: [rule for rule in likely[None] + likely[part.subject] if rule.matches(part)]
            for part in distinct
        }
        return [(place, rule) for place, part in enumerate(parts) for rule in matching[part]]

    def _probes(self, rule: SteeringRule) -> bool:
        if rule.kind == "crash":
            probes, self._may_crash = self._may_crash, False
            return probes
        return self._chance.random() < rule.probes
