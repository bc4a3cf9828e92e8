"""Rules for steering, by sequential covering: a miss that no rule covers gets the rule that fits it best.

A rule starts from one part's subject and the finding's blame. It gains labels of that part for as long as
they shut out cases that passed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from spvcheck.triage.cause import Signature
from spvcheck.triage.evidence import Evidence, Miss, Parts
from spvcheck.triage.steering import Labels, Part, Rule

ODDS = 2
"""A rule needs this many misses for each case that matches it and passed."""
LEAST_PROBES = 0.02
HARMLESS_PROBES = 0.2
"""For a cause that hides little: behind it lie all the other faults of such parts."""
BLAME_WEIGHT = 4
"""How many misses the blame of a wrong result counts as."""
SEEDS = 6
"""How many of a miss's parts are tried as the start of a rule."""


class _Cases:
    """Cases, as sets of bits: one bit for each of a case's parts, and then one for the case."""

    def __init__(self) -> None:
        self._by_label: dict[str, int] = defaultdict(int)
        self._parts = self._cases = 0

    def add(self, parts: Iterable[Part]) -> None:
        bit = 1 << self._cases.bit_length()
        for part in parts:
            for label in part.labels:
                self._by_label[label] |= bit
            self._parts |= bit
            bit <<= 1
        self._cases |= bit

    def having(self, labels: Iterable[str], among: int | None = None) -> int:
        """The parts with all these labels."""
        parts = self._parts if among is None else among
        for label in labels:
            if not (parts := parts & self._by_label.get(label, 0)):
                break
        return parts

    def count(self, parts: int) -> int:
        """The cases that have one of these parts: adding to a case's bits then carries into its own."""
        return ((parts + self._parts) & self._cases).bit_count() if parts else 0


@dataclass
class _Cause:
    misses: list[Miss] = field(default_factory=list)
    by_subject: dict[str, _Cases] = field(default_factory=lambda: defaultdict(_Cases))
    cores: dict[tuple[str, Labels], int] = field(default_factory=dict)
    """Each rule's subject and labels, with how many cases that match it had passed when it was made."""
    qualities: set[str] = field(default_factory=set)

    def covers(self, miss: Miss) -> bool:
        return any(
            part.subject == subject and core <= part.labels
            for part in miss.parts
            for subject, core in self.cores
        )


class Learner:
    """For one family. The rules depend on the evidence and its order alone."""

    def __init__(self) -> None:
        self._passed: dict[str, _Cases] = defaultdict(_Cases)
        self._causes: dict[str, _Cause] = defaultdict(_Cause)
        self._rules: dict[str, list[Rule]] = {}

    def add(self, evidence: Evidence) -> None:
        for parts in evidence.passed:
            _add(self._passed, parts)
        fresh: dict[str, list[Miss]] = defaultdict(list)
        for miss in evidence.misses:
            cause = self._causes[miss.cause]
            cause.misses.append(miss)
            cause.qualities.update(*(part.qualities for part in miss.parts))
            _add(cause.by_subject, miss.parts)
            fresh[miss.cause].append(miss)
        for name, cause in self._causes.items():
            refuted = [key for key, passes in cause.cores.items() if self._passes(*key) > passes]
            for key in refuted:
                del cause.cores[key]
            again = [
                miss
                for miss in (cause.misses if refuted else ())
                if any(
                    part.subject == subject and core <= part.labels
                    for subject, core in refuted
                    for part in miss.parts
                )
            ]
            for miss in dict.fromkeys([*fresh[name], *again]):
                if not cause.covers(miss) and (key := self._best(cause, miss)):
                    cause.cores[key] = self._passes(*key)
            if refuted or fresh[name]:
                self._rules[name] = [_rule(cause, *key) for key in cause.cores]

    def rules(self, signatures: Iterable[Signature] = ()) -> Iterator[Rule]:
        """A wrong result's blame is all that mattered, so it is a rule until too many cases pass with it."""
        for rules in self._rules.values():
            yield from rules
        for one in signatures:
            if one.kind == "wrong-result" and one.blame and not one.skip and one.id not in self._causes:
                passes = sum(cases.count(cases.having(one.blame)) for cases in self._passed.values())
                if ODDS * passes < BLAME_WEIGHT:
                    yield Rule(one.blame, probes=_probes(BLAME_WEIGHT))

    def _passes(self, subject: str, labels: Labels) -> int:
        return self._passed[subject].count(self._passed[subject].having(labels))

    def _best(self, cause: _Cause, miss: Miss) -> tuple[str, Labels] | None:
        """Among equals, the oddest part is the likeliest to be at fault."""
        seeds = sorted(
            miss.parts, key=lambda part: (self._passes(part.subject, part.labels), -len(part.qualities))
        )
        grown = [(*self._grown(cause, part, miss.blame), part.subject) for part in seeds[:SEEDS]]
        score, core, subject = max(grown, key=lambda one: one[0], default=(0, miss.blame, ""))
        return (subject, core) if score else None

    def _grown(self, cause: _Cause, part: Part, core: Labels) -> tuple[float, Labels]:
        """The labels, and the least share of misses that the counts suggest. That is 0 if they are too few."""
        missed, passed = cause.by_subject[part.subject], self._passed[part.subject]
        misses, passes = missed.having(core), passed.having(core)

        def score(*labels: str) -> float:
            bad, good = (
                cases.count(cases.having(labels, among))
                for cases, among in ((missed, misses), (passed, passes))
            )
            return bad / (bad + good + 1)

        others = [*sorted(part.qualities - core), *sorted(part.context - core)]
        while passes and others and score(label := max(others, key=score)) > score():
            core, misses, passes = core | {label}, missed.having([label], misses), passed.having([label], passes)
        return score() * (missed.count(misses) >= ODDS * passed.count(passes)), core


def _add(by_subject: dict[str, _Cases], parts: Parts) -> None:
    for subject in dict.fromkeys(part.subject for part in parts):
        by_subject[subject].add(part for part in parts if part.subject == subject)


def _rule(cause: _Cause, subject: str, core: Labels) -> Rule:
    """No wider than its misses: it needs the qualities that all of them have, and allows those that any has."""
    cases, example = cause.by_subject[subject], cause.misses[-1]
    parts = cases.having(core)
    count = cases.count(parts)
    tried = {one: having for one in cause.qualities if (having := cases.having([one], parts))}
    common = (one for one, having in tried.items() if cases.count(having) == count)
    probes = _probes(count) if any(one.hides for one in cause.misses[-3:]) else HARMLESS_PROBES
    return Rule(core.union(common), subject, frozenset(tried), 0 if example.kind else probes, example.kind)


def _probes(misses: int) -> float:
    """The less is known of a rule, the more it is probed."""
    return max(LEAST_PROBES, 1 / (2 * misses + 2))
