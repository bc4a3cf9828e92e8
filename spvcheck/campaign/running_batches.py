"""What unfinished batches have reported: shown but not stored, as a resumed campaign runs them again."""

from collections import Counter
from collections.abc import Iterable

from spvcheck.campaign.events import PartialResult
from spvcheck.campaign.stats import Stats
from spvcheck.campaign.store import Checkpoint
from spvcheck.oracles.verdict import SHARED
from spvcheck.triage.cause import Signatures
from spvcheck.triage.finding import Finding


class RunningBatches:
    def __init__(self, state: Checkpoint) -> None:
        self.batches: dict[int, PartialResult] = {}
        self._state = state

    @property
    def drafts(self) -> list[Finding]:
        return [draft for batch in self.batches.values() for draft in batch.drafts]

    def verdicts(self, families: Iterable[str]) -> dict[str, Counter[str]]:
        verdicts: dict[str, Counter[str]] = {name: Counter() for name in families}
        for stats in self._all_stats():
            for name, counts in stats.verdicts.items():
                verdicts.setdefault(name, Counter()).update(counts)
        return verdicts

    def stats(self, signatures: Signatures) -> Stats:
        """The counts of the whole campaign, unfinished batches included."""
        stats = Stats()
        for part in self._all_stats():
            stats.add(part)
        for batch in self.batches.values():
            for entry in batch.unreduced:
                entry.matched(signatures, stats)
        return stats

    def unreduced(self, signatures: Signatures) -> int:
        """The cases of the whole campaign that have a failure with no cause yet, which may be new."""
        return len(self._state.backlog.may_be_new) + sum(
            _open(batch, signatures) for batch in self.batches.values()
        )

    def keep_failures(self, signatures: Signatures) -> None:
        """Count each batch with unreduced failures as finished, so that those go into the backlog."""
        for number, batch in list(self.batches.items()):
            if _open(batch, signatures):
                self._state.finish(number, batch.stats, batch.unreduced, signatures)
                del self.batches[number]

    def _all_stats(self) -> list[Stats]:
        return [self._state.stats, *(batch.stats for batch in self.batches.values())]


def _open(batch: PartialResult, signatures: Signatures) -> int:
    return sum(
        any(one.baseline not in SHARED and not one.cause_in(signatures) for one in entry.symptoms)
        for entry in batch.unreduced
    )
