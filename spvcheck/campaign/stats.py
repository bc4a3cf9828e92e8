"""What a batch, a campaign or several shards tested. These counts add up, and their size is bounded."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import get_args

from msgspec import to_builtins

from spvcheck.campaign.baseline_changes import BaselineChange, Changes
from spvcheck.campaign.sketch import Sketch, StoredSketch, fingerprint
from spvcheck.errors import InputError
from spvcheck.ir.case import Json
from spvcheck.oracles.verdict import UNCHANGED, Verdict
from spvcheck.records import Count, checked
from spvcheck.triage.attribution import Outcome
from spvcheck.triage.family import Case, Family

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
SKIP_VERDICTS: tuple[Verdict, ...] = ("rejected", "inconclusive", "error")
KEPT_REASONS = 50
KEPT_VALUES = 2000
REASON_LENGTH = 300


def _counters() -> defaultdict[str, Counter[str]]:
    return defaultdict(Counter)


@dataclass
class _StoredFamilyCounts:
    verdicts: dict[Verdict, Count]
    executed: Count


@dataclass
class _StoredStats:
    families: dict[str, _StoredFamilyCounts]
    sketches: dict[str, StoredSketch]
    coverage: dict[str, Counter[str]]
    reasons: dict[str, Counter[str]]
    divergences: Counter[str]
    proofs: Counter[str] = field(default_factory=Counter)
    unchanged: Count = 0
    changes: tuple[BaselineChange, ...] = ()
    steering: dict[str, Counter[str]] = field(default_factory=dict)


@dataclass
class Stats:
    verdicts: defaultdict[str, Counter[str]] = field(default_factory=_counters)
    """By family."""
    executed: Counter[str] = field(default_factory=Counter)
    sketches: defaultdict[str, Sketch] = field(default_factory=lambda: defaultdict(Sketch))
    coverage: defaultdict[str, Counter[str]] = field(default_factory=_counters)
    divergences: Counter[str] = field(default_factory=Counter)
    proofs: Counter[str] = field(default_factory=Counter)
    """Kernels by the prover's answer."""
    reasons: defaultdict[str, Counter[str]] = field(default_factory=_counters)
    hits: Counter[str] = field(default_factory=Counter)
    """Failing cases by finding."""
    unchanged: int = 0
    """Cases for which the baseline emits the same, or stops alike."""
    changes: Changes = field(default_factory=Changes)
    steering: defaultdict[str, Counter[str]] = field(default_factory=_counters)
    """By family: the cases that were `mended`, `discarded`, or kept as `probes`."""

    def total(self, verdict: Verdict | None = None) -> int:
        return sum(counts[verdict] if verdict else counts.total() for counts in self.verdicts.values())

    @property
    def not_run(self) -> int:
        """The `inconclusive` cases that had no need to be run, as the baseline emits the same."""
        return self.reasons.get("inconclusive", Counter())[UNCHANGED.reason]

    def count_cases(self, family: Family[Case], cases: Sequence[Case]) -> None:
        self.sketches[family.name].add(fingerprint(family.to_json(case)) for case in cases)
        pairs = Counter(chain.from_iterable(set(family.coverage(case)) for case in cases))
        for (axis, value), count in pairs.items():
            self.coverage[axis][value] += count

    def count_outcomes(self, family: str, outcomes: Iterable[Outcome[Case]]) -> None:
        for outcome in outcomes:
            verdict = outcome.verdict if outcome.result.judgements else "pass"
            self.verdicts[family][verdict] += 1
            self.executed[family] += outcome.result.executed
            self.unchanged += outcome.result.details.get("unchanged", 0)
            if verdict != "rejected" and (proof := outcome.result.details.get("proof")):
                self.proofs[proof["answer"]] += 1
            if outcome.result.divergence:
                self.divergences[outcome.result.divergence] += 1
            if verdict == "fail":
                self.hits.update(outcome.finding_ids)
            elif verdict != "pass":
                reason = next(skip.reason for skip in outcome.skips if skip.verdict == verdict)
                self.reasons[verdict][reason[:REASON_LENGTH]] += 1

    def count_errors(self, family: str, count: int, reason: str) -> None:
        if count:
            self.verdicts[family]["error"] += count
            self.reasons["error"][reason[:REASON_LENGTH]] += count

    def add(self, other: "Stats") -> None:
        for name, counts in other.verdicts.items():
            self.verdicts[name].update(counts)
        for name, counts in other.steering.items():
            self.steering[name].update(counts)
        for name, sketch in other.sketches.items():
            self.sketches[name].merge(sketch)
        for axis, counts in other.coverage.items():
            _add_bounded(self.coverage[axis], counts, KEPT_VALUES)
        for verdict, counts in other.reasons.items():
            _add_bounded(self.reasons[verdict], counts, KEPT_VALUES)
        _add_bounded(self.divergences, other.divergences, KEPT_VALUES)
        self.executed.update(other.executed)
        self.proofs.update(other.proofs)
        self.hits.update(other.hits)
        self.unchanged += other.unchanged
        self.changes.add(other.changes)

    def to_json(self) -> Json:
        """Its fields of summary.json. The hits are kept with the findings."""
        names = sorted(self.verdicts)
        return {
            "cases": {name: min(self.sketches[name].count(), self.verdicts[name].total()) for name in names},
            "executed": self.executed.total(),
            "verdicts": {verdict: self.total(verdict) for verdict in VERDICTS},
            "families": {
                name: {
                    "verdicts": {verdict: self.verdicts[name][verdict] for verdict in VERDICTS},
                    "executed": self.executed[name],
                }
                for name in names
            },
            "coverage": {axis: commonest(self.coverage[axis]) for axis in sorted(self.coverage)},
            "steering": {name: commonest(self.steering[name]) for name in names if self.steering[name]},
            "proofs": commonest(self.proofs),
            "divergences": commonest(self.divergences),
            "reasons": {verdict: commonest(self.reasons[verdict], KEPT_REASONS) for verdict in SKIP_VERDICTS},
            "sketches": {name: self.sketches[name].to_json() for name in names},
            **({"unchanged": self.unchanged} if self.unchanged else {}),
            **(
                {"changes": to_builtins(changes, order="deterministic")}
                if (changes := list(self.changes))
                else {}
            ),
        }

    @classmethod
    def from_json(cls, record: Json, file: Path) -> "Stats":
        stored = checked(record, _StoredStats, file)
        stats = cls(divergences=stored.divergences, proofs=stored.proofs, unchanged=stored.unchanged)
        stats.changes.add(stored.changes)
        stats.coverage.update(stored.coverage)
        stats.reasons.update(stored.reasons)
        stats.steering.update(stored.steering)
        for name, counts in stored.families.items():
            stats.executed[name] = counts.executed
            try:
                stats.verdicts[name].update({verdict: counts.verdicts[verdict] for verdict in VERDICTS})
                stats.sketches[name] = Sketch.from_json(stored.sketches[name])
            except (KeyError, ValueError, zlib.error) as error:
                raise InputError(
                    f"{file}: the verdicts or the sketch of {name} are damaged: {error}"
                ) from error
        return stats


def commonest(counts: Counter[str], most: int | None = None) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most])


def _add_bounded(ours: Counter[str], theirs: Counter[str], kept: int) -> None:
    ours.update(theirs)
    if len(ours) > 2 * kept:
        for key in ours.keys() - commonest(ours, kept).keys():
            del ours[key]
