"""Changing stored findings in place, with the store and the pages of the campaign that holds them."""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import reduce
from pathlib import Path

from spvcheck.campaign.folder import (
    FINDINGS,
    STORE,
    SUMMARY,
    campaign_findings,
    finding_paths,
    locked,
    remove_finding,
    require_whole,
    rewrite_finding,
    write_campaign,
)
from spvcheck.campaign.store import Store
from spvcheck.campaign.summary import read_summary
from spvcheck.errors import InputError
from spvcheck.triage.finding import FILE, Finding, read_finding
from spvcheck.triage.joining import by_cause, gathered, leading_first


class StoredFindings:
    """Some of the findings that lie side by side in one folder. The caller holds the lock."""

    def __init__(self, places: Sequence[Path], campaign: Path | None, store: Store | None) -> None:
        self.by_place = {place: read_finding(place / FILE) for place in places}
        self._campaign = campaign
        self._store = store

    def replace(self, place: Path, finding: Finding) -> None:
        rewrite_finding(place, self.by_place[place], finding)
        self.by_place[place] = finding
        if self._store:
            self._store.copy_findings([finding])

    def join(self, places: Sequence[Path]) -> None:
        """Into the first. The others go only once it holds their examples, and no summary lists them."""
        first, *others = places
        self.replace(first, reduce(gathered, (self.by_place[place] for place in places)))
        gone = {place: self.by_place.pop(place) for place in others}
        self.publish(without={one.id for one in gone.values()})
        for place, finding in gone.items():
            if self._store:
                self._store.forget_finding(finding.id)
            remove_finding(place, finding, keep_in=first)

    def join_causes(self, among: Iterable[Path]) -> None:
        ordered = sorted(
            ((place, self.by_place[place]) for place in among), key=lambda pair: _keeps_its_id_first(pair[1])
        )
        places = {id(finding): place for place, finding in ordered}
        for group in by_cause(finding for _, finding in ordered):
            if group[1:]:
                self.join([places[id(finding)] for finding in group])

    def publish(self, without: Container[str] = ()) -> None:
        if self._campaign:
            findings = [one for one in campaign_findings(self._campaign) if one.id not in without]
            summary = read_summary(self._campaign).to_json(findings)
            write_campaign(self._campaign, summary, findings)
            if self._store:
                self._store.put("summary", summary)


def _keeps_its_id_first(finding: Finding) -> tuple[object, ...]:
    return not finding.known, not finding.other_examples, leading_first(finding)


@contextmanager
def editing(paths: Sequence[Path]) -> Iterator[list[StoredFindings]]:
    """The findings in these paths, by the folder that holds them. Pages follow even after an interruption."""
    homes: dict[Path, dict[Path, None]] = {}
    for file in (file for path in paths for file in finding_paths(path)):
        if file.name != FILE:
            raise InputError(f"{file}: only a finding's own folder can be written again")
        place = file.parent.resolve()
        homes.setdefault(place.parent, {})[place] = None
    with ExitStack() as stack:
        opened = []
        for home, places in homes.items():
            campaign = home.parent if home.name == FINDINGS and (home.parent / SUMMARY).exists() else None
            stack.enter_context(locked(campaign or (home if len(places) > 1 else next(iter(places)))))
            store = None
            if campaign:
                require_whole(campaign)
            if campaign and (campaign / STORE).exists():
                store = stack.enter_context(closing(Store(campaign)))
            opened.append(StoredFindings(list(places), campaign, store))
            stack.callback(opened[-1].publish)
        yield opened
