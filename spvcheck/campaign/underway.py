"""What unfinished batches have reported: shown but not stored, as a resumed campaign runs them again."""

from collections import Counter
from collections.abc import Iterable

from spvcheck.campaign.events import PartialResult
from spvcheck.campaign.store import Checkpoint
from spvcheck.campaign.tally import Tally
from spvcheck.triage.finding import Finding
from spvcheck.triage.signatures import Signatures


class Underway:
    def __init__(self, state: Checkpoint) -> None:
        self.batches: dict[int, PartialResult] = {}
        self._state = state

    @property
    def drafts(self) -> list[Finding]:
        return [draft for batch in self.batches.values() for draft in batch.drafts]

    def steers_no_further(self, number: int) -> bool:
        return number in self.batches and self.batches[number].steers_no_further

    def verdicts(self, families: Iterable[str]) -> dict[str, Counter[str]]:
        verdicts: dict[str, Counter[str]] = {name: Counter() for name in families}
        for tally in self._tallies():
            for name, counts in tally.verdicts.items():
                verdicts.setdefault(name, Counter()).update(counts)
        return verdicts

    def tally(self, signatures: Signatures) -> Tally:
        """Of the whole campaign."""
        tally = Tally()
        for part in self._tallies():
            tally.add(part)
        for batch in self.batches.values():
            for entry in batch.unreduced:
                entry.matched(signatures, tally)
        return tally

    def unreduced(self, signatures: Signatures) -> int:
        """The cases of the whole campaign that have a failure with no cause yet."""
        return len(self._state.backlog.entries) + sum(
            _open(batch, signatures) for batch in self.batches.values()
        )

    def keep_failures(self, signatures: Signatures) -> None:
        """End the batches with such cases where they stand, so that the backlog has every one."""
        for number, batch in list(self.batches.items()):
            if _open(batch, signatures):
                self._state.finish(number, batch.tally, batch.unreduced, signatures)
                del self.batches[number]

    def _tallies(self) -> list[Tally]:
        return [self._state.tally, *(batch.tally for batch in self.batches.values())]


def _open(batch: PartialResult, signatures: Signatures) -> int:
    return sum(any(not one.cause_in(signatures) for one in entry.symptoms) for entry in batch.unreduced)
