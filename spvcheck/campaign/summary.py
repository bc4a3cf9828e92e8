"""summary.json: what a campaign tested and found."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypedDict

from spvcheck.campaign.folder import STORE, SUMMARY, require_whole
from spvcheck.campaign.stats import Stats, commonest
from spvcheck.compilers import COMPILERS
from spvcheck.errors import InputError
from spvcheck.ir.case import Json
from spvcheck.oracles.verdict import Kind
from spvcheck.records import Count, Seconds, checked, read_record
from spvcheck.triage.attribution import IRREDUCIBLE, NOT_REDUCED
from spvcheck.triage.finding import Finding, ranked
from spvcheck.version import __version__

FORMAT = 1
MANY_ERRORS = 0.01
MANY_REJECTED = 30
"""A working compiler may reject every one of fewer cases of a family."""
_UNREDUCED = "Failing cases not yet reduced:"


class Mention(TypedDict):
    """An entry of `fixed`, `now_rejected` or `untried`."""

    id: str
    kind: Kind
    property: str
    title: str


@dataclass(frozen=True)
class Summary:
    seed: Count
    shards: tuple[str, ...]
    seconds: Seconds
    subject: str
    tools: Json
    stats: Stats
    fixed: list[Mention]
    untried: list[Mention]
    notes: tuple[str, ...]
    unreduced: Count = 0
    """Cases with a failure that has no cause yet, whatever their verdict."""
    now_rejected: list[Mention] = field(default_factory=list)

    def why_nothing_was_tested(self) -> str | None:
        stats = self.stats
        if stats.total("pass") or stats.total("fail") or stats.not_run:
            return None
        if not stats.total():
            return "no case was finished"
        verdict = max(stats.reasons, key=lambda name: stats.reasons[name].total(), default="error")
        reason = next(iter(commonest(stats.reasons[verdict])), "no reason was given")
        return f"none of {stats.total():,} cases passed or failed; most were `{verdict}`: {reason}"

    def why_a_family_was_not_tested(self) -> str | None:
        """One family's passes must not cover for another that the device or the compiler has failed."""
        for name, counts in sorted(self.stats.verdicts.items()):
            if counts["error"] > counts["pass"] + (counts["inconclusive"] if self.stats.not_run else 0):
                reason = next(iter(commonest(self.stats.reasons["error"])), "no reason was given")
                return f"{counts['error']:,} {name} ended in `error` and {counts['pass']:,} passed: {reason}"
            if counts["rejected"] == counts.total() >= MANY_REJECTED:
                return f"all {counts.total():,} {name} were rejected"
        return None

    def warnings(self) -> list[str]:
        said = [
            f"WARNING: {counts['error']:,} of {counts.total():,} {name} ended in `error` and were not tested."
            for name, counts in sorted(self.stats.verdicts.items())
            if counts["error"] > MANY_ERRORS * counts.total()
        ]
        if said and (reasons := commonest(self.stats.reasons["error"], 1)):
            said.append(f"WARNING: the commonest error: {next(iter(reasons))}")
        lost = Counter({why: n for why, n in self.stats.reasons["error"].items() if IRREDUCIBLE in why})
        if lost:
            why = next(iter(commonest(lost)))
            said.append(f"WARNING: findings may be missing. In {lost.total():,} of the cases, {why}")
        if not self.why_nothing_was_tested() and (lack := self.why_a_family_was_not_tested()):
            said.append(f"WARNING: too little was tested: {lack}")
        if self.unreduced:
            said.append(f"{_UNREDUCED} {self.unreduced:,}. They may hold new findings.")
        return said

    def useful(self, findings: Iterable[Finding]) -> dict[str, float]:
        """By family, the share of the cases that passed, or were the first to show a new finding."""
        new = Counter(finding.family for finding in findings if not finding.known)
        return {
            name: round((counts["pass"] + min(new[name], counts["fail"])) / counts.total(), 4)
            for name, counts in sorted(self.stats.verdicts.items())
            if counts.total()
        }

    def to_json(self, findings: Iterable[Finding]) -> Json:
        ordered = ranked(findings)
        counts = self.stats.to_json()
        sketches = counts.pop("sketches")
        return {
            "format": FORMAT,
            "spvcheck": __version__,
            "seed": self.seed,
            "shards": list(self.shards),
            "seconds": round(self.seconds, 2),
            "subject": self.subject,
            "tools": self.tools,
            **counts,
            "useful": self.useful(ordered),
            "findings": [finding.overview() for finding in ordered],
            "new": [finding.id for finding in ordered if not finding.known],
            "still_there": [finding.id for finding in ordered if finding.known],
            "fixed": self.fixed,
            "now_rejected": self.now_rejected,
            "untried": self.untried,
            **(self._against_baseline(ordered) if "baseline" in self.tools else {}),
            "unreduced": self.unreduced,
            "notes": list(dict.fromkeys([*self.notes, *self.warnings()])),
            "sketches": sketches,
        }

    def _against_baseline(self, findings: Iterable[Finding]) -> Json:
        new = [finding for finding in findings if not finding.known]
        return {
            "regressions": [finding.id for finding in new if finding.baseline != "rejects"],
            "in_newly_accepted": [finding.id for finding in new if finding.baseline == "rejects"],
            "newly_rejected": self.stats.changes.listed("newly_rejected"),
            "newly_accepted": self.stats.changes.listed("newly_accepted"),
            "unchanged": self.stats.unchanged,
        }


def mention(finding: Finding) -> Mention:
    return {"id": finding.id, "kind": finding.kind, "property": finding.property, "title": finding.title}


def read_summary(folder: Path) -> Summary:
    require_whole(folder)
    if not (folder / SUMMARY).exists():
        problem = f"not a campaign (it has no {SUMMARY})" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {problem}")
    path = folder / SUMMARY
    stored = read_record(path, FORMAT)
    try:
        stats = Stats.from_json(stored, path)
        counted = stats.reasons["inconclusive"][NOT_REDUCED.reason]
        summary = checked({"unreduced": counted, **stored, "stats": stats}, Summary, path)
    except InputError as error:
        advice = (
            "Move it away to have it rebuilt" if (folder / STORE).exists() else "Restore it from a backup"
        )
        raise InputError(f"{error}. {advice}.") from None
    if summary.subject not in COMPILERS:
        raise InputError(f"{path}: subject must be one of {', '.join(COMPILERS)}")
    # Warnings are worked out again from the counts.
    warnings = summary.warnings()
    notes = (one for one in summary.notes if one not in warnings and not one.startswith(_UNREDUCED))
    return replace(summary, notes=tuple(notes))
