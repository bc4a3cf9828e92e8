"""What a campaign has learnt from its batches, and the rules that steer the next one."""

from collections import defaultdict
from collections.abc import Iterable

from spvcheck.campaign.plan import Slot
from spvcheck.campaign.store import Store
from spvcheck.triage.cause import Signature
from spvcheck.triage.evidence import BatchEvidence
from spvcheck.triage.learning import Learner
from spvcheck.triage.steering import SteeringRule

TEACHING_BATCHES = 120
"""Of each family. What later ones would add is rare, and the campaign's memory stays bounded."""


class Experience:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._learners: dict[str, Learner] = defaultdict(Learner)
        self._unread = store.batches_with_evidence()

    def add(self, batch: int, family: str, evidence: BatchEvidence) -> None:
        self._store.put_evidence(batch, family, evidence)
        self._unread[batch] = family

    def rules(self, slot: Slot, below: int, signatures: Iterable[Signature]) -> tuple[SteeringRule, ...]:
        """From the finished batches below a number, which never falls. They are read in their order."""
        learner = self._learners[slot.family]
        for batch in sorted(
            one for one, family in self._unread.items() if one < below and family == slot.family
        ):
            learner.add(self._store.evidence(batch, self._unread.pop(batch)))
        return tuple(learner.rules(one for one in signatures if one.family == slot.family))
