"""Failures that wait to be reduced. A timed run goes on testing meanwhile, and reduces each cause once."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, islice, zip_longest
from typing import NamedTuple

from spvcheck.campaign.stats import REASON_LENGTH, Stats
from spvcheck.oracles.verdict import BASELINE, SHARED, Baseline, Failure, Kind, Skip
from spvcheck.triage.attribution import Outcome, Triage
from spvcheck.triage.cause import Signature, Signatures
from spvcheck.triage.family import Case, Family
from spvcheck.triage.finding import KINDS

MOST_PER_GROUP = 4
"""How many failures of one group a task reduces at once. More would waste work if they share a cause."""

Group = tuple[str, str]
"""A property and a key."""


@dataclass(frozen=True)
class Symptom:
    """As much of a failure as a signature is matched against."""

    kind: Kind
    property: str
    key: str
    traits: frozenset[str]
    baseline: Baseline | None = None

    def failure(self) -> Failure:
        return Failure(self.kind, self.property, self.key, "", evidence={BASELINE: self.baseline})

    def cause_in(self, signatures: Signatures) -> Signature | None:
        return signatures.match(self.failure(), self.traits)


def group_of(failure: Failure | Symptom | Signature) -> Group:
    return failure.property, failure.key


@dataclass(frozen=True)
class Unreduced:
    """A case with failures that have no cause yet, and its verdict so far."""

    family: str
    case: str
    """As JSON."""
    symptoms: tuple[Symptom, ...]
    ids: frozenset[str]
    skip: Skip | None
    """None if it counts as `fail`, for the findings with these ids."""

    @property
    def may_be_new(self) -> bool:
        return any(one.baseline not in SHARED for one in self.symptoms)

    def explained(self, cause_of: Callable[[Symptom], Signature | Skip | None], stats: Stats) -> "Unreduced":
        """Without the symptoms that have a cause now. Updates `stats` to match."""
        causes = {symptom: cause for symptom in self.symptoms if (cause := cause_of(symptom))}
        if not causes:
            return self
        left = tuple(symptom for symptom in self.symptoms if symptom not in causes)
        ids = self.ids | {one.id for one in causes.values() if isinstance(one, Signature) and not one.skip}
        skip = None if ids else self.skip
        if not ids and not left:
            last = [*causes.values()][-1]
            skip = last.skip if isinstance(last, Signature) else last
        stats.hits.update(ids - self.ids)
        for counted, change in ((self.skip, -1), (skip, 1)):
            stats.verdicts[self.family][counted.verdict if counted else "fail"] += change
            if counted:
                stats.reasons[counted.verdict] += Counter({counted.reason[:REASON_LENGTH]: change})
        return replace(self, symptoms=left, ids=ids, skip=skip)

    def matched(self, signatures: Signatures, stats: Stats) -> "Unreduced":
        return self.explained(lambda symptom: symptom.cause_in(signatures), stats)


def unreduced(
    family: Family[Case], triage: Triage[Case], outcomes: Iterable[Outcome[Case]]
) -> Iterator[Unreduced]:
    for outcome in outcomes:
        symptoms = dict.fromkeys(
            Symptom(
                one.failure.kind,
                one.failure.property,
                one.failure.key,
                triage.traits(one),
                one.failure.baseline,
            )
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
        return {entry.family for entry in self.may_be_new or self.entries.values()}

    @property
    def may_be_new(self) -> list[Unreduced]:
        """All but those that the baseline gets wrong too."""
        return [entry for entry in self.entries.values() if entry.may_be_new]

    def add(self, entries: Iterable[Unreduced], signatures: Signatures, stats: Stats) -> None:
        for entry in entries:
            self._keep(next(self._numbers), entry.matched(signatures, stats))

    def match(self, signatures: Signatures, stats: Stats, group: Group | None = None) -> None:
        """Only the entries with a symptom of that group, if one is given."""
        for number, entry in list(self.entries.items()):
            if group is None or group in map(group_of, entry.symptoms):
                self._keep(number, entry.matched(signatures, stats))

    def settle(self, pick: Pick, cause: Signature | Skip, stats: Stats) -> None:
        if entry := self.entries.get(pick.entry):
            self._keep(pick.entry, entry.explained({pick.symptom: cause}.get, stats))

    def choose(self, family: str, most: int, taken: Iterable[Pick], signatures: Signatures) -> list[Pick]:
        """The smallest failure of each group, the most promising groups first. Other tasks have the `taken`.

        A group is left to one task, unless it has no key, or its known causes do not explain these failures.
        Then it has several causes, so failures with different traits are reduced side by side.
        """
        busy: dict[Group, list[Pick]] = defaultdict(list)
        for pick in taken:
            busy[group_of(pick.symptom)].append(pick)
        groups: dict[Group, list[Pick]] = defaultdict(list)
        postponed = SHARED if self.may_be_new else ()
        for number, entry in self.entries.items():
            for symptom in entry.symptoms:
                if entry.family == family and symptom.baseline not in postponed:
                    groups[group_of(symptom)].append(Pick(number, entry.case, symptom))

        def priority(picks: list[Pick]) -> tuple[bool, bool, int]:
            failure = picks[0].symptom.failure()
            return failure.kind != "wrong-result", signatures.has_group(failure), KINDS.index(failure.kind)

        free = (
            _dissimilar(picks, busy[group])
            for group, picks in sorted(groups.items(), key=lambda pair: priority(pair[1]))
            if not (busy[group] and group[1]) or signatures.has_group(picks[0].symptom.failure())
        )
        columns = islice(filter(None, free), most)
        return [pick for row in zip_longest(*columns) for pick in row if pick][:most]

    def _keep(self, number: int, entry: Unreduced) -> None:
        self.entries[number] = entry
        if not entry.symptoms:
            del self.entries[number]


def _dissimilar(picks: list[Pick], taken: list[Pick]) -> list[Pick]:
    """A key, such as a validator's rule, mostly identifies the cause, so one failure with it is enough."""
    most = 1 if picks[0].symptom.key else MOST_PER_GROUP
    chosen: list[Pick] = []
    for pick in sorted(picks, key=lambda one: (len(one.symptom.traits), len(one.case))):
        ours = pick.symptom.traits
        others = (one.symptom.traits for one in (*taken, *chosen))
        if all(2 * len(ours & theirs) < len(ours | theirs) for theirs in others):
            chosen.append(pick)
            if len(chosen) == most:
                break
    return chosen
