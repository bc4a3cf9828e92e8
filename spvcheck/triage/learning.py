"""Rules for steering, by covering: each miss gets the rule that fits it best.

A rule starts from one part's subject and the finding's blame. It gains labels of that part for as long as
they shut out cases that passed.
"""

import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from spvcheck.triage.cause import Signature
from spvcheck.triage.evidence import BatchEvidence, Miss, Parts
from spvcheck.triage.steering import Labels, Part, SteeringRule

ODDS = 2
"""A rule needs this many misses for each case that matches it and passed."""
LEAST_PROBES = 0.02
HARMLESS_PROBES = 0.1
"""For a cause that hides little: behind it lie all the other faults of such parts."""
BLAME_WEIGHT = 4
"""How many misses the blame of a wrong result counts as."""
FEW_MISSES = 3
"""With fewer, a rule does not extend to a quality that none of them has."""
KEPT_MISSES = 100
"""Of each cause, from which a rule is made anew if a case passes that matches it."""
SEEDS = 6
"""How many of a miss's parts are tried as the start of a rule."""

_Core = tuple[str, Labels]
"""A subject, and the labels that tell its misses from what passed."""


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
class _Misses:
    """Those of one cause, and the rules that they have given."""

    passed: dict[str, _Cases]
    """By subject, the cases that speak against a rule."""
    misses: deque[Miss] = field(default_factory=lambda: deque(maxlen=KEPT_MISSES))
    by_subject: dict[str, _Cases] = field(default_factory=lambda: defaultdict(_Cases))
    cores: dict[_Core, int] = field(default_factory=dict)
    """For each, how many cases that match it had passed when it was made."""
    qualities: set[str] = field(default_factory=set)
    hiding: int = 0
    """How many more of its misses hid the rest of their case than did not."""

    def passes(self, subject: str, labels: Labels) -> int:
        return self.passed[subject].count(self.passed[subject].having(labels))

    def covered(self, core: _Core) -> frozenset[int]:
        """The places of the misses that match."""
        subject, labels = core
        return frozenset(
            place
            for place, miss in enumerate(self.misses)
            for part in miss.parts
            if part.subject == subject and labels <= part.labels
        )


class Learner:
    """For one family. The rules depend on the evidence and its order alone."""

    def __init__(self) -> None:
        self._passed: dict[str, _Cases] = defaultdict(_Cases)
        self._accepted: dict[str, _Cases] = defaultdict(_Cases)
        self._causes = {"rejected": _Misses(self._accepted)}
        self._rules: dict[str, list[SteeringRule]] = {}
        self._seen: Labels = frozenset()

    def add(self, evidence: BatchEvidence) -> None:
        self._seen |= evidence.seen
        for parts in evidence.passed:
            _add(self._passed, parts)
        for parts in (*evidence.passed, *evidence.accepted):
            _add(self._accepted, parts)
        fresh: dict[str, list[Miss]] = defaultdict(list)
        for miss in evidence.misses:
            cause = self._causes.setdefault(miss.cause, _Misses(self._passed))
            cause.misses.append(replace(miss, parts=tuple(map(_interned, miss.parts))))
            cause.hiding += 1 if miss.hides else -1
            cause.qualities.update(*(part.qualities for part in miss.parts))
            _add(cause.by_subject, miss.parts)
            fresh[miss.cause].append(miss)
        for name, cause in self._causes.items():
            refuted = [core for core, passes in cause.cores.items() if cause.passes(*core) > passes]
            if refuted or fresh[name]:
                _cover(cause, fresh[name], refuted)
                self._rules[name] = [_rule(cause, *core) for core in cause.cores]

    def rules(self, signatures: Iterable[Signature] = ()) -> Iterator[SteeringRule]:
        """A wrong result's blame is all that mattered, so it is a rule until too many cases pass with it."""
        for cause, rules in self._rules.items():
            # The compiler may crash on one op before it refuses another.
            yield from (replace(rule, seen=self._seen) for rule in rules) if cause == "rejected" else rules
        for one in signatures:
            if one.kind == "wrong-result" and one.blame and not one.skip and one.id not in self._causes:
                passes = sum(cases.count(cases.having(one.blame)) for cases in self._passed.values())
                if ODDS * passes < BLAME_WEIGHT:
                    yield SteeringRule(one.blame, probes=_probes(BLAME_WEIGHT))


def _cover(cause: _Misses, fresh: list[Miss], refuted: list[_Core]) -> None:
    """Makes rules anew where they were refuted. One goes if another explains its misses, and more."""
    again = [cause.misses[place] for core in refuted for place in sorted(cause.covered(core))[-SEEDS:]]
    for core in refuted:
        del cause.cores[core]
    best = (_best(cause, miss) for miss in dict.fromkeys([*fresh, *again]))
    if made := [core for core in best if core and core not in cause.cores]:
        cause.cores.update((core, cause.passes(*core)) for core in made)
        covered = {core: cause.covered(core) for core in cause.cores}
        for core, places in covered.items():
            if places and any(places < covered[other] for other in made):
                del cause.cores[core]


def _best(cause: _Misses, miss: Miss) -> _Core | None:
    """Among equals, the part that is least known to pass, and then the oddest, is the likeliest."""

    def innocence(part: Part) -> tuple[int, ...]:
        return *(cause.passes(part.subject, one) for one in (part.labels, frozenset[str]())), -len(
            part.qualities
        )

    seeds = sorted(miss.parts, key=innocence)
    grown = [(*_grown(cause, part, miss.blame), part.subject) for part in seeds[:SEEDS]]
    score, core, subject = max(grown, key=lambda one: one[0], default=(0, miss.blame, ""))
    return (subject, core) if score else None


def _grown(cause: _Misses, part: Part, core: Labels) -> tuple[float, Labels]:
    """A cautious estimate of the share of misses, or 0 if they are too few, and the labels."""
    missed, passed = cause.by_subject[part.subject], cause.passed[part.subject]
    misses, passes = missed.having(core), passed.having(core)

    def score(*labels: str) -> float:
        bad, good = (
            cases.count(cases.having(labels, among)) for cases, among in ((missed, misses), (passed, passes))
        )
        return bad / (bad + good + 1)

    others = [*sorted(part.qualities - core), *sorted(part.context - core)]
    while passes and others and score(label := max(others, key=score)) > score():
        core, misses, passes = (
            core | {label},
            missed.having([label], misses),
            passed.having([label], passes),
        )
    return score() * (missed.count(misses) >= ODDS * passed.count(passes)), core


def _interned(part: Part) -> Part:
    """Its labels would otherwise take most of a coordinator's memory."""
    return Part(part.subject, *(frozenset(map(sys.intern, one)) for one in (part.qualities, part.context)))


def _add(by_subject: dict[str, _Cases], parts: Parts) -> None:
    for subject in dict.fromkeys(part.subject for part in parts):
        by_subject[subject].add(part for part in parts if part.subject == subject)


def _rule(cause: _Misses, subject: str, core: Labels) -> SteeringRule:
    """It needs the qualities that all its misses have, though no case that passed may call for them."""
    cases, example = cause.by_subject[subject], cause.misses[-1]
    parts = cases.having(core)
    count = cases.count(parts)
    tried = {one: having for one in cause.qualities if (having := cases.having([one], parts))}
    common = (one for one, having in tried.items() if having == parts)
    probes = max(_probes(count), 0 if cause.hiding > 0 else HARMLESS_PROBES)
    allowed = frozenset(tried) if count < FEW_MISSES else None
    return SteeringRule(core.union(common), subject, allowed, 0 if example.kind else probes, example.kind)


def _probes(misses: int) -> float:
    """The less is known of a rule, the more it is probed."""
    return max(LEAST_PROBES, 1 / (3 * misses + 3))
