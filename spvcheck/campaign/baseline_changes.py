"""What differs from the baseline and is no fault: input newly rejected or accepted, and faults fixed."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from spvcheck.campaign.sketch import fingerprint
from spvcheck.compilers import shell
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.ir.case import Json
from spvcheck.oracles.verdict import Failure
from spvcheck.records import Count
from spvcheck.triage.attribution import Outcome
from spvcheck.triage.cause import Signature, Signatures
from spvcheck.triage.family import CHANGES, Case, Family, How

FIXED_AT_ONCE = 3
"""How many fixed failures of one property and key a batch hands on. They often share a cause."""


@dataclass(frozen=True)
class BaselineChange:
    how: How
    reason: str
    """The diagnostic without the case's own names and numbers; or a fixed fault's title, if confirmed."""
    family: str
    count: Count = 1
    example: str = ""
    command: str = ""
    reduced: bool = False
    case: str = ""
    """As JSON, while it waits to be reduced."""
    signature: Signature | None = None
    """Of a fixed fault, once it is reduced."""

    def showing(self, family: Family[Case], case: Case, release: Release | None) -> "BaselineChange":
        recipe = family.reproducer(case, release)
        command = " | ".join(map(shlex.join, shell.commands(recipe, release or NEWEST)))
        return replace(self, example=recipe.source, command=command)


class Changes:
    """One for each reason, with the best example so far."""

    def __init__(self, changes: Iterable[BaselineChange] = ()) -> None:
        self._by_reason: dict[tuple[How, str, Signature | None], BaselineChange] = {}
        self.add(changes)

    def __iter__(self) -> Iterator[BaselineChange]:
        return iter(sorted(self._by_reason.values(), key=lambda one: (-one.count, one.how, one.reason)))

    def add(self, changes: Iterable[BaselineChange]) -> None:
        for change in changes:
            if earlier := self._by_reason.get(_key(change)):
                best = min(
                    earlier,
                    change,
                    key=lambda one: (not one.reduced, bool(one.case), len(one.example), one.example),
                )
                change = replace(best, count=earlier.count + change.count)
            self._by_reason[_key(change)] = change

    @property
    def waiting(self) -> list[BaselineChange]:
        return [one for one in self if one.case]

    @property
    def fixed(self) -> list[Signature]:
        return [one.signature for one in self if one.signature]

    def stop_waiting(self, changes: Iterable[BaselineChange]) -> None:
        """A fixed failure comes back under its cause, and a refusal keeps its count."""
        for change in changes:
            if (ours := self._by_reason.pop(_key(change), None)) and ours.how != "fixed":
                self._by_reason[_key(change)] = replace(ours, case="")

    def listed(self, how: How) -> list[Json]:
        """As summary.json has them."""
        names = ("reason", "count", "family", "example", "command", "reduced")
        return [{name: getattr(one, name) for name in names} for one in self if one.how == how]


def _key(change: BaselineChange) -> tuple[How, str, Signature | None]:
    return change.how, change.reason, change.signature


def seen_in(
    family: Family[Case], outcomes: Sequence[Outcome[Case]], release: Release | None, fixed: Signatures
) -> Iterator[BaselineChange]:
    """The changes of a batch, each with its shortest case. Without those that a `fixed` fault explains."""
    groups: dict[tuple[How, str, str], list[tuple[str, Case, Failure]]] = defaultdict(list)
    for outcome in outcomes:
        for how, failure in outcome.result.details.get(CHANGES, ()):
            if how != "fixed" or not fixed.match(failure, family.traits(outcome.case, failure)):
                stored = json.dumps(family.to_json(outcome.case))
                groups[how, failure.property, failure.key].append((stored, outcome.case, failure))
    for (how, property, key), members in groups.items():
        members.sort(key=lambda member: (len(member[0]), member[0]))
        if how != "fixed":
            stored, case, _ = members[0]
            yield BaselineChange(how, key, family.name, len(members), case=stored).showing(
                family, case, release
            )
            continue
        for stored, _, _ in members[:FIXED_AT_ONCE]:
            yield BaselineChange(how, f"{property} {fingerprint([key, stored])}", family.name, case=stored)
