"""What a batch, a campaign or several shards tested. Tallies add up, and do not grow with the cases."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import get_args

from spvcheck.campaign.sketch import Sketch, fingerprint
from spvcheck.ir.case import Json
from spvcheck.oracles.verdict import Verdict
from spvcheck.records import Record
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
class Tally:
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

    def total(self, verdict: Verdict | None = None) -> int:
        return sum(counts[verdict] if verdict else counts.total() for counts in self.verdicts.values())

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

    def add(self, other: "Tally") -> None:
        for name, counts in other.verdicts.items():
            self.verdicts[name].update(counts)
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
            "proofs": commonest(self.proofs),
            "divergences": commonest(self.divergences),
            "reasons": {verdict: commonest(self.reasons[verdict], KEPT_REASONS) for verdict in SKIP_VERDICTS},
            "sketches": {name: self.sketches[name].to_json() for name in names},
        }

    @classmethod
    def from_record(cls, record: Record) -> "Tally":
        tally = cls(divergences=Counter(record.counts("divergences")))
        tally.proofs.update(record.counts("proofs") if "proofs" in record.stored else {})
        families = record.record("families")
        for name in families.stored:
            verdicts = families.record(name).record("verdicts")
            tally.verdicts[name].update({verdict: verdicts.count(verdict) for verdict in VERDICTS})
            tally.executed[name] = families.record(name).count("executed")
            tally.sketches[name] = Sketch.from_record(record.record("sketches").record(name))
        for name, counters in (("coverage", tally.coverage), ("reasons", tally.reasons)):
            inner = record.record(name)
            counters.update({key: Counter(inner.counts(key)) for key in inner.stored})
        return tally


def commonest(counts: Counter[str], most: int | None = None) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most])


def _add_bounded(ours: Counter[str], theirs: Counter[str], kept: int) -> None:
    ours.update(theirs)
    if len(ours) > 2 * kept:
        for key in ours.keys() - commonest(ours, kept).keys():
            del ours[key]
