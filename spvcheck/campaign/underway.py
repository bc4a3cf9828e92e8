"""What unfinished units have reported. It is shown but not stored, as a resumed campaign runs them again."""

from collections import Counter
from collections.abc import Iterable

from spvcheck.campaign.events import Progress
from spvcheck.campaign.finding import Finding
from spvcheck.campaign.patterns import Patterns
from spvcheck.campaign.store import State
from spvcheck.campaign.tally import Tally


class Underway:
    def __init__(self, state: State) -> None:
        self.units: dict[int, Progress] = {}
        self._state = state

    @property
    def drafts(self) -> list[Finding]:
        return [draft for unit in self.units.values() for draft in unit.drafts]

    def steers_no_further(self, number: int) -> bool:
        return number in self.units and self.units[number].steers_no_further

    def verdicts(self, families: Iterable[str]) -> dict[str, Counter[str]]:
        verdicts: dict[str, Counter[str]] = {name: Counter() for name in families}
        for tally in self._tallies():
            for name, counts in tally.verdicts.items():
                verdicts.setdefault(name, Counter()).update(counts)
        return verdicts

    def tally(self, patterns: Patterns) -> Tally:
        """Of the whole campaign."""
        tally = Tally()
        for part in self._tallies():
            tally.add(part)
        for unit in self.units.values():
            for entry in unit.unreduced:
                entry.matched(patterns, tally)
        return tally

    def unreduced(self, patterns: Patterns) -> int:
        """The cases of the whole campaign that have a failure with no cause yet."""
        return len(self._state.backlog.entries) + sum(_open(unit, patterns) for unit in self.units.values())

    def keep_failures(self, patterns: Patterns) -> None:
        """End the units with such cases where they stand, so that the backlog has every one."""
        for number, unit in list(self.units.items()):
            if _open(unit, patterns):
                self._state.finish(number, unit.tally, unit.unreduced, patterns)
                del self.units[number]

    def _tallies(self) -> list[Tally]:
        return [self._state.tally, *(unit.tally for unit in self.units.values())]


def _open(unit: Progress, patterns: Patterns) -> int:
    return sum(any(not patterns.match(*one) for one in entry.symptoms) for entry in unit.unreduced)
