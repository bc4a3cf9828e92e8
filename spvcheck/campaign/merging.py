"""Joining shards, or campaigns with different seeds, into one."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from pathlib import Path

from spvcheck.campaign.folder import campaign_findings
from spvcheck.campaign.settings import tool_differences
from spvcheck.campaign.stats import Stats
from spvcheck.campaign.summary import Mention, Summary, read_summary
from spvcheck.errors import InputError
from spvcheck.triage.finding import Finding, find_same, ranked
from spvcheck.triage.joining import by_cause, joined, leading_first

_DEVICE = ("device", "driver")
"""The machines of a CI matrix may differ in these, and still test one compiler."""
_MISSING = "Missing shards:"


def merge(folders: Sequence[Path]) -> tuple[Summary, list[Finding]]:
    summaries = [read_summary(folder) for folder in folders]
    first = summaries[0]
    stats = Stats()
    seen: dict[tuple[int, str, str], Path] = {}
    for folder, summary in zip(folders, summaries, strict=True):
        tools = {**summary.tools, **{name: first.tools[name] for name in _DEVICE if name in first.tools}}
        if differences := tool_differences(first.tools, tools):
            raise InputError(f"{folder} was run with other tools than {folders[0]}: {differences}")
        for part in product([summary.seed], summary.shards, summary.stats.verdicts):
            if part in seen:
                seed, shard, family = part
                raise InputError(
                    f"{seen[part]} and {folder} both hold the {family} of shard {shard} of seed {seed}, "
                    "which would be counted twice"
                )
            seen[part] = folder
        stats.add(summary.stats)

    findings = _distinct(one for folder in folders for one in campaign_findings(folder))
    shards = sorted(
        {shard for one in summaries for shard in one.shards}, key=lambda shard: (len(shard), shard)
    )
    rejected = _unseen((one for summary in summaries for one in summary.now_rejected), findings, ())
    fixed = _unseen((one for summary in summaries for one in summary.fixed), findings, rejected)
    untried = _unseen((one for summary in summaries for one in summary.untried), findings, fixed | rejected)
    notes = [note for summary in summaries for note in summary.notes if not note.startswith(_MISSING)]
    merged = replace(
        first,
        shards=tuple(shards),
        seconds=sum(summary.seconds for summary in summaries),
        stats=stats,
        unreduced=sum(summary.unreduced for summary in summaries),
        fixed=list(fixed.values()),
        now_rejected=list(rejected.values()),
        untried=list(untried.values()),
        notes=tuple(dict.fromkeys([*notes, *_missing(shards)])),
    )
    return merged, ranked(findings.values())


def _unseen(
    mentions: Iterable[Mention], findings: dict[str, Finding], listed: Container[str]
) -> dict[str, Mention]:
    """By id, those that no shard found and that are not listed already."""
    return {
        one["id"]: one for one in mentions if one["id"] not in listed and not find_same([one["id"]], findings)
    }


def _distinct(stored: Iterable[Finding]) -> dict[str, Finding]:
    """Each cause once, by id. Known findings keep their ids, as do those without aliases, which are older."""
    by_id: dict[str, Finding] = {}
    for finding in sorted(stored, key=lambda one: bool(one.examples[0].aliases)):
        earlier = find_same(finding.examples[0].ids, by_id)
        by_id[(earlier or finding).id] = _added(earlier, finding) if earlier else finding
    ordered = sorted(by_id.values(), key=lambda one: (not one.known, leading_first(one)))
    return {group[0].id: reduce(_added, group) for group in by_cause(ordered)}


def _added(earlier: Finding, later: Finding) -> Finding:
    return replace(joined(earlier, later), count=earlier.count + later.count)


def _missing(shards: Sequence[str]) -> list[str]:
    totals = Counter(shard.partition("/")[2] for shard in shards)
    return [
        f"{_MISSING} only {held} of {total} were merged."
        for total, held in totals.items()
        if total != str(held)
    ]
