"""Failures that wait to be reduced. A timed run goes on testing meanwhile, and reduces each cause once."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, zip_longest
from typing import NamedTuple

from spvcheck.campaign.tally import REASON_LENGTH, Tally
from spvcheck.oracles.verdict import Failure, Kind, Skip
from spvcheck.triage.attribution import Outcome, Triage
from spvcheck.triage.family import Case, Family
from spvcheck.triage.finding import KINDS
from spvcheck.triage.signatures import Signature, Signatures

ABREAST = 4
"""The most failures of one group that are reduced together. They may prove to have one cause."""

Group = tuple[str, str]
"""A property and a key."""


@dataclass(frozen=True)
class Symptom:
    """As much of a failure as a signature is matched against."""

    kind: Kind
    property: str
    key: str
    traits: frozenset[str]

    def group(self) -> Group:
        return self.property, self.key

    def failure(self) -> Failure:
        return Failure(self.kind, self.property, self.key, "")

    def cause_in(self, signatures: Signatures) -> Signature | None:
        return signatures.match(self.failure(), self.traits)


@dataclass(frozen=True)
class Unreduced:
    """A case with failures that have no cause yet, and how a tally counts it so far."""

    family: str
    case: str
    """As JSON."""
    symptoms: tuple[Symptom, ...]
    ids: frozenset[str]
    skip: Skip | None
    """None if it counts as `fail`, for the findings with these ids."""

    def explained(self, cause_of: Callable[[Symptom], Signature | Skip | None], tally: Tally) -> "Unreduced":
        """Without the symptoms that have a cause now. Corrects the tally to match."""
        causes = {symptom: cause for symptom in self.symptoms if (cause := cause_of(symptom))}
        if not causes:
            return self
        left = tuple(symptom for symptom in self.symptoms if symptom not in causes)
        ids = self.ids | {one.id for one in causes.values() if isinstance(one, Signature) and not one.skip}
        skip = None if ids else self.skip
        if not ids and not left:
            last = [*causes.values()][-1]
            skip = last.skip if isinstance(last, Signature) else last
        tally.hits.update(ids - self.ids)
        for counted, change in ((self.skip, -1), (skip, 1)):
            tally.verdicts[self.family][counted.verdict if counted else "fail"] += change
            if counted:
                tally.reasons[counted.verdict] += Counter({counted.reason[:REASON_LENGTH]: change})
        return replace(self, symptoms=left, ids=ids, skip=skip)

    def matched(self, signatures: Signatures, tally: Tally) -> "Unreduced":
        return self.explained(lambda symptom: symptom.cause_in(signatures), tally)


def unreduced(
    family: Family[Case], triage: Triage[Case], outcomes: Iterable[Outcome[Case]]
) -> Iterator[Unreduced]:
    for outcome in outcomes:
        symptoms = dict.fromkeys(
            Symptom(one.failure.kind, one.failure.property, one.failure.key, triage.traits(one))
            for one in outcome.suspects
            if one.cause is None
        )
        if symptoms:
            case, verdict = json.dumps(family.to_json(outcome.case)), outcome.verdict
            skip = next((one for one in outcome.skips if one.verdict == verdict), None)
            yield Unreduced(family.name, case, tuple(symptoms), frozenset(outcome.finding_ids), skip)


class Pick(NamedTuple):
    """A failure to reduce."""

    entry: int
    case: str
    symptom: Symptom


class Backlog:
    def __init__(self, entries: Iterable[Unreduced] = ()) -> None:
        self._numbers = count()
        self.entries = {next(self._numbers): entry for entry in entries}

    @property
    def families(self) -> set[str]:
        return {entry.family for entry in self.entries.values()}

    def add(self, entries: Iterable[Unreduced], signatures: Signatures, tally: Tally) -> None:
        for entry in entries:
            self._keep(next(self._numbers), entry.matched(signatures, tally))

    def match(self, signatures: Signatures, tally: Tally) -> None:
        for number, entry in list(self.entries.items()):
            self._keep(number, entry.matched(signatures, tally))

    def settle(self, pick: Pick, cause: Signature | Skip, tally: Tally) -> None:
        if entry := self.entries.get(pick.entry):
            self._keep(pick.entry, entry.explained({pick.symptom: cause}.get, tally))

    def choose(self, family: str, most: int, taken: Collection[Group], signatures: Signatures) -> list[Pick]:
        """The smallest failure of each group that is not `taken`, the most promising groups first.

        A group that tends to have many causes gives a few more, which are unlike each other.
        """
        groups: dict[Group, list[Pick]] = defaultdict(list)
        for number, entry in self.entries.items():
            for symptom in entry.symptoms:
                if entry.family == family and symptom.group() not in taken:
                    groups[symptom.group()].append(Pick(number, entry.case, symptom))

        def promise(picks: list[Pick]) -> tuple[bool, bool, int]:
            failure = picks[0].symptom.failure()
            return failure.kind != "wrong-result", signatures.has_group(failure), KINDS.index(failure.kind)

        columns = [_unlike(picks) for picks in sorted(groups.values(), key=promise)[:most]]
        return [pick for row in zip_longest(*columns) for pick in row if pick][:most]

    def _keep(self, number: int, entry: Unreduced) -> None:
        self.entries[number] = entry
        if not entry.symptoms:
            del self.entries[number]


def _unlike(picks: list[Pick]) -> list[Pick]:
    """Where a failure has a key, such as a validator's rule, that mostly tells its cause already."""
    most = 1 if picks[0].symptom.key else ABREAST
    chosen: list[Pick] = []
    for pick in sorted(picks, key=lambda one: (len(one.symptom.traits), len(one.case))):
        ours = pick.symptom.traits
        if len(chosen) < most and all(
            2 * len(ours & one.symptom.traits) < len(ours | one.symptom.traits) for one in chosen
        ):
            chosen.append(pick)
    return chosen
