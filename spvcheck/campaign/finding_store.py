"""A running campaign's findings: which are new, which are still there, and which have been fixed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from spvcheck.campaign.baseline_changes import BaselineChange
from spvcheck.campaign.folder import (
    FINDINGS,
    SUMMARY,
    UNTRIED,
    campaign_findings,
    is_complete,
    remove_finding,
    write_finding,
)
from spvcheck.campaign.replaying import Replayed
from spvcheck.campaign.store import Store
from spvcheck.campaign.summary import Mention, mention, read_summary
from spvcheck.triage.attribution import DRAFT
from spvcheck.triage.cause import Signature
from spvcheck.triage.finding import Finding, find_same, signatures_of
from spvcheck.triage.joining import find_cause, joined, leading_first


def _under_ids_of(stored: dict[str, Finding], known: dict[str, Finding]) -> dict[str, Finding]:
    """The known findings by id. One that the campaign has stored takes the id that it has there."""
    same = {id: found for id, one in stored.items() if (found := find_same(one.ids, known))}
    examples = {example.id for one in stored.values() for example in one.other_examples} - stored.keys()
    taken = {one.id for one in same.values()} | examples
    others = {id: one for id, one in known.items() if id not in taken}
    return others | {id: one.filed_as(id) for id, one in same.items()}


def _takes_the_lead(finding: Finding, earlier: Finding) -> bool:
    """So that a cause's id does not depend on which of its symptoms a worker met first."""
    return set(finding.ids).isdisjoint(earlier.ids) and leading_first(finding) < leading_first(earlier)


class FindingStore:
    """A finding is on disk from the moment that it is added. Its count follows at each `write_counts`."""

    def __init__(self, folder: Path, store: Store, known: Sequence[Finding]) -> None:
        self._folder = folder
        self._store = store
        stored = campaign_findings(folder)
        # Findings that have become another's example. Their folders are still there.
        self._absorbed = {
            one.id: one
            for holder in stored
            for one in stored
            if one.id != holder.id and not one.known and one.id in (each.id for each in holder.other_examples)
        }
        self._written = {finding.id: finding for finding in stored if finding.id not in self._absorbed}
        carried = {
            id: finding
            for id, finding in self._written.items()
            if finding.known and not finding.failure.is_shared
        }
        given = {one.id: one for one in (*campaign_findings(folder, UNTRIED), *store.known(), *known)}
        self.known = carried | _under_ids_of(self._written, given)
        self.by_id = {id: replace(one, known=self._is_known(one)) for id, one in self._written.items()}
        self._given = given
        # Those that no longer reproduce, by id. An earlier run's answer stands until there is another.
        earlier = read_summary(folder) if (folder / SUMMARY).exists() else None
        self._fixed = {one["id"]: one for one in (earlier.fixed if earlier else ())}
        self._rejected = {one["id"]: one for one in (earlier.now_rejected if earlier else ())}
        # A finding counts once even if the batch that found it never finished.
        self._least_counts = {id: min(1, finding.count) for id, finding in self._written.items()}

    def _is_known(self, finding: Finding) -> bool:
        return finding.id in self.known or finding.failure.is_shared

    def save(self) -> None:
        """Bring the store and the findings' folders up to date with what was read."""
        self._store.put("known", self._given)
        self._store.copy_findings(self._written.values())
        for id, finding in self._written.items():
            if not is_complete(place := self._folder / FINDINGS / id, finding):
                write_finding(place, finding)

    def add_replays(self, answers: Iterable[Replayed]) -> None:
        for answer in answers:
            self._fixed.pop(answer.id, None)
            self._rejected.pop(answer.id, None)
            if answer.reproduces is False:
                listed = self._rejected if answer.rejected else self._fixed
                listed[answer.id] = mention(self.known[answer.id])

    def add_fixed(self, changes: Iterable[BaselineChange]) -> None:
        """The baseline's faults whose reduced cases the subject gets right, or refuses."""
        for change in changes:
            if (one := change.signature) and change.reason:
                listed = self._rejected if one.baseline == "rejects" else self._fixed
                listed[one.id] = Mention(id=one.id, kind=one.kind, property=one.property, title=change.reason)

    def known_signatures(self) -> list[Signature]:
        """A fixed finding no longer explains failures, and cases like it are no longer avoided."""
        return signatures_of(self._standing())

    def add(self, finding: Finding, seconds: float) -> Finding | None:
        """Returns the finding if the campaign did not have it."""
        finding = replace(finding, first_seen=round(seconds, 2))
        standing = {one.id: one for one in self._standing()}
        same = find_same(finding.ids, self.known | self.by_id) or find_cause(finding, standing | self.by_id)
        if same and same.id not in self.known and _takes_the_lead(finding, same):
            self._lead_with(finding, same)
            return None
        id = (same or finding).id
        earlier = self.by_id.get(id)
        if id in self.known and not earlier:
            # The known case may be gone where this one shows.
            met = joined(self.known[id], finding, prefer_later=True)
            finding = replace(met, count=finding.count, first_seen=finding.first_seen)
        finding = replace(finding, known=id in self.known or finding.failure.is_shared)
        self._least_counts[id] = max(self._least_counts.get(id, 0), finding.count)
        self.by_id[id] = joined(earlier, finding) if earlier else finding
        self._write(self.by_id[id])
        return None if earlier and earlier.known == self.by_id[id].known else self.by_id[id]

    def _lead_with(self, finding: Finding, earlier: Finding) -> None:
        self.by_id[finding.id] = replace(joined(finding, earlier), count=earlier.count)
        self._least_counts[finding.id] = self._least_counts.pop(earlier.id)
        self._write(self.by_id[finding.id])
        del self.by_id[earlier.id]
        self._absorbed[earlier.id] = self._written.pop(earlier.id)

    def remove_absorbed(self) -> None:
        """Once the summary no longer lists them."""
        for id, finding in self._absorbed.items():
            holder = find_same([id], self.by_id)
            assert holder
            self._store.forget_finding(id)
            remove_finding(self._folder / FINDINGS / id, finding, keep_in=self._folder / FINDINGS / holder.id)
        self._absorbed.clear()

    def add_known(self, ids: Iterable[str], seconds: float) -> list[Finding]:
        """Add the known findings with these ids, which a case hit or a replay reproduced."""
        met = [self.known[id] for id in ids if id in self.known and id not in self.by_id]
        return [added for finding in met if (added := self.add(replace(finding, count=0), seconds))]

    def keep_drafts(self, drafts: Iterable[Finding], seconds: float) -> Iterator[Finding]:
        """When time runs out, add each unreduced hang, and a crash if nothing else is new."""
        for draft in drafts:
            findings = self.by_id.values()
            seen = any(
                (one.property, one.key) == (draft.property, draft.key) and not one.failure.is_shared
                for one in findings
            )
            if not seen and (draft.kind == "hang" or all(one.known for one in findings)):
                draft = replace(draft, title=draft.title + DRAFT)
                yield self.add(draft, seconds) or draft

    def fixed(self) -> list[Mention]:
        return self._unseen(self._fixed)

    def now_rejected(self) -> list[Mention]:
        return self._unseen(self._rejected)

    def untried(self) -> list[Finding]:
        """Known findings that this campaign has neither hit nor been able to replay."""
        return [one for one in self._standing() if one.id not in self.by_id]

    def _standing(self) -> list[Finding]:
        return [one for id, one in self.known.items() if id not in self._fixed and id not in self._rejected]

    def _unseen(self, mentions: dict[str, Mention]) -> list[Mention]:
        return [one for id, one in sorted(mentions.items()) if not find_same([id], self.by_id)]

    def write_counts(self, hits: Counter[str]) -> None:
        """Workers count a failure under the id that they give it, which may be an alias here."""
        counts: Counter[str] = Counter()
        for id, count in hits.items():
            if same := find_same([id], self.by_id):
                counts[same.id] += count
        for id, finding in self.by_id.items():
            self.by_id[id] = replace(finding, count=max(counts[id], self._least_counts[id]))
        self._write(*self.by_id.values())

    def _write(self, *findings: Finding) -> None:
        """The copies go into the store in one transaction, as each waits for the disk."""
        changed = [finding for finding in findings if self._written.get(finding.id) != finding]
        for finding in changed:
            write_finding(self._folder / FINDINGS / finding.id, finding)
        self._store.copy_findings(changed)
        self._written |= {finding.id: finding for finding in changed}
