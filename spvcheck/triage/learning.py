"""Rules for steering, by covering: each miss gets the rule that fits it best.

A rule starts from one part's subject and the finding's blame. It gains labels of that part for as long as
they shut out cases that passed.
"""

import struct
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spvcheck.oracles.verdict import Kind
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

_PLACE = struct.Struct("I")
_Core = tuple[str, Labels]
"""A subject, and the labels that tell its misses from what passed."""


class _Cases:
    """Cases, as sets of bits: one bit for each of a case's parts, and then one for the case."""

    def __init__(self) -> None:
        self._by_label: dict[str, int | bytes] = {}
        """Most labels are so rare that the places of their bits take less room than the set."""
        self._cases = self.parts = self.passed = 0

    def add(self, parts: Sequence[Part], *, passed: bool = False) -> int:
        """Gives the place of the case's own bit."""
        first, by_label = self._cases.bit_length(), self._by_label
        for place, part in enumerate(parts, first):
            bit, packed = 1 << place, _PLACE.pack(place)
            for label in (*part.qualities, *part.context):
                if (old := by_label.get(label)) is None:
                    by_label[sys.intern(label)] = packed
                elif isinstance(old, int):
                    by_label[label] = old | bit
                else:
                    by_label[label] = old + packed if 8 * len(old) < place else _bits(old) | bit
        own = first + len(parts)
        added = (1 << own) - (1 << first)
        self._cases |= 1 << own
        self.parts |= added
        self.passed |= added if passed else 0
        return own

    def having(self, labels: Iterable[str], among: int | None = None) -> int:
        """The parts with all these labels."""
        parts = self.parts if among is None else among
        for label in labels:
            if not (parts := parts & _bits(self._by_label.get(label, 0))):
                break
        return parts

    def by_label(self, labels: set[str]) -> dict[str, int]:
        """The parts with each of these labels, if any has it."""
        return {label: _bits(kept) for label, kept in self._by_label.items() if label in labels}

    def cases(self, parts: int) -> int:
        """Those that have one of these parts: adding to a case's bits then carries into its own."""
        return parts and (parts + self.parts) & self._cases

    def count(self, parts: int) -> int:
        return self.cases(parts).bit_count()


def _bits(kept: int | bytes) -> int:
    if isinstance(kept, int):
        return kept
    places = memoryview(kept).cast("I")
    bits = bytearray(places[-1] // 8 + 1)
    for place in places:
        bits[place >> 3] |= 1 << (place & 7)
    return int.from_bytes(bits, "little")


class _KeptMiss(NamedTuple):
    """With tuples of interned labels. As sets, they would take most of a coordinator's memory."""

    parts: tuple[tuple[str, int, tuple[str, ...], tuple[str, ...]], ...]
    """The subject, the place of the miss's bit among that subject's, the qualities and the context."""
    blame: tuple[str, ...]

    def unpacked(self) -> tuple[Parts, Labels]:
        parts = (Part(subject, *map(frozenset, labels)) for subject, _, *labels in self.parts)
        return tuple(parts), frozenset(self.blame)


@dataclass
class _Misses:
    """Those of one cause, and the rules that they have given."""

    accepted: dict[str, _Cases]
    """By subject. All speak against a rule for refusals, and those that passed against any other."""
    of_refusals: bool = False
    misses: deque[_KeptMiss] = field(default_factory=lambda: deque(maxlen=KEPT_MISSES))
    by_subject: dict[str, _Cases] = field(default_factory=lambda: defaultdict(_Cases))
    cores: dict[_Core, int] = field(default_factory=dict)
    """For each, how many cases that match it had passed when it was made."""
    qualities: set[str] = field(default_factory=set)
    hiding: int = 0
    """How many more of its misses hid the rest of their case than did not."""
    kind: Kind | None = None

    def add(self, miss: Miss) -> _KeptMiss:
        places = _add(self.by_subject, miss.parts)
        parts = tuple(
            (sys.intern(one.subject), places[one.subject], _interned(one.qualities), _interned(one.context))
            for one in miss.parts
        )
        self.misses.append(_KeptMiss(parts, _interned(miss.blame)))
        self.qualities.update(*(qualities for _, _, qualities, _ in parts))
        self.hiding += 1 if miss.hides else -1
        self.kind = miss.kind
        return self.misses[-1]

    def against(self, subject: str, labels: Labels) -> int:
        """The parts that speak against a rule."""
        cases = self.accepted[subject]
        return cases.having(labels, cases.parts if self.of_refusals else cases.passed)

    def passes(self, subject: str, labels: Labels) -> int:
        return self.accepted[subject].count(self.against(subject, labels))

    def covered(self, core: _Core) -> frozenset[int]:
        """The places of the misses that match."""
        subject, labels = core
        cases = self.by_subject[subject].cases(self.by_subject[subject].having(labels))
        return frozenset(
            place
            for place, miss in enumerate(self.misses)
            for own, bit, _, _ in miss.parts
            if own == subject and cases >> bit & 1
        )


class Learner:
    """For one family. The rules depend on the evidence and its order alone."""

    def __init__(self) -> None:
        self._accepted: dict[str, _Cases] = defaultdict(_Cases)
        self._causes = {"rejected": _Misses(self._accepted, of_refusals=True)}
        self._rules: dict[str, list[SteeringRule]] = {}
        self._seen: Labels = frozenset()

    def add(self, evidence: BatchEvidence) -> None:
        self._seen = self._seen.union(_interned(evidence.seen))
        for parts in evidence.passed:
            _add(self._accepted, parts, passed=True)
        for parts in evidence.accepted:
            _add(self._accepted, parts)
        fresh: dict[str, list[_KeptMiss]] = defaultdict(list)
        for miss in evidence.misses:
            fresh[miss.cause].append(self._causes.setdefault(miss.cause, _Misses(self._accepted)).add(miss))
        for name, cause in self._causes.items():
            refuted = [core for core, passes in cause.cores.items() if cause.passes(*core) > passes]
            if refuted or fresh[name]:
                _cover(cause, fresh[name], refuted)
                self._rules[name] = list(_rules_of(cause))

    def rules(self, signatures: Iterable[Signature] = ()) -> Iterator[SteeringRule]:
        """A wrong result's blame is all that mattered, so it is a rule until too many cases pass with it."""
        for rules in self._rules.values():
            # An op on new ground may crash the compiler first, or be wrong in a way of its own.
            yield from (rule if rule.kind else replace(rule, seen=self._seen) for rule in rules)
        for one in signatures:
            if one.kind == "wrong-result" and one.blame and not one.skip and one.id not in self._causes:
                passes = sum(
                    cases.count(cases.having(one.blame, cases.passed)) for cases in self._accepted.values()
                )
                if ODDS * passes < BLAME_WEIGHT:
                    yield SteeringRule(one.blame, probes=_probes(BLAME_WEIGHT))


def _cover(cause: _Misses, fresh: list[_KeptMiss], refuted: list[_Core]) -> None:
    """Makes rules anew where they were refuted. One goes if another explains its misses, and more."""
    again = [cause.misses[place] for core in refuted for place in sorted(cause.covered(core))[-SEEDS:]]
    for core in refuted:
        del cause.cores[core]
    best = (_best(cause, *miss) for miss in dict.fromkeys(one.unpacked() for one in (*fresh, *again)))
    if made := [core for core in best if core and core not in cause.cores]:
        cause.cores.update((core, cause.passes(*core)) for core in made)
        covered = {core: cause.covered(core) for core in cause.cores}
        for core, places in covered.items():
            if places and any(places < covered[other] for other in made):
                del cause.cores[core]


def _best(cause: _Misses, parts: Parts, blame: Labels) -> _Core | None:
    """Among equals, the part that is least known to pass, and then the oddest, is the likeliest."""

    def innocence(part: Part) -> tuple[int, ...]:
        return *(cause.passes(part.subject, one) for one in (part.labels, frozenset[str]())), -len(
            part.qualities
        )

    seeds = sorted(parts, key=innocence)
    grown = [(*_grown(cause, part, blame), part.subject) for part in seeds[:SEEDS]]
    score, core, subject = max(grown, key=lambda one: one[0], default=(0, blame, ""))
    return (subject, core) if score else None


def _grown(cause: _Misses, part: Part, core: Labels) -> tuple[float, Labels]:
    """A cautious estimate of the share of misses, or 0 if they are too few, and the labels."""
    missed, passed = cause.by_subject[part.subject], cause.accepted[part.subject]
    misses, passes = missed.having(core), cause.against(part.subject, core)
    others = [*sorted(part.qualities - core), *sorted(part.context - core)] if passes else []
    having = {one: (missed.having([one], misses), passed.having([one], passes)) for one in others}

    def score(these_misses: int, these_passes: int) -> float:
        bad, good = missed.count(misses & these_misses), passed.count(passes & these_passes)
        return bad / (bad + good + 1)

    while passes and others:
        label = max(others, key=lambda one: score(*having[one]))
        if score(*having[label]) <= score(misses, passes):
            break
        core, misses, passes = core | {label}, misses & having[label][0], passes & having[label][1]
    return score(misses, passes) * (missed.count(misses) >= ODDS * passed.count(passes)), core


def _interned(labels: Labels) -> tuple[str, ...]:
    return tuple(map(sys.intern, labels))


def _add(by_subject: dict[str, _Cases], parts: Parts, *, passed: bool = False) -> dict[str, int]:
    """By subject, the place of the case's bit."""
    return {
        subject: by_subject[subject].add([one for one in parts if one.subject == subject], passed=passed)
        for subject in dict.fromkeys(sys.intern(part.subject) for part in parts)
    }


def _rules_of(cause: _Misses) -> Iterator[SteeringRule]:
    """Each needs the qualities that all its misses have, though no case that passed may call for them."""
    subjects = {subject for subject, _ in cause.cores}
    qualities = {one: cause.by_subject[one].by_label(cause.qualities) for one in subjects}
    for subject, core in cause.cores:
        parts = cause.by_subject[subject].having(core)
        count = cause.by_subject[subject].count(parts)
        tried = {one: having for one, bits in qualities[subject].items() if (having := bits & parts)}
        common = (one for one, having in tried.items() if having == parts)
        probes = max(_probes(count), 0 if cause.hiding > 0 else HARMLESS_PROBES)
        allowed = frozenset(tried) if count < FEW_MISSES else None
        yield SteeringRule(core.union(common), subject, allowed, 0 if cause.kind else probes, cause.kind)


def _probes(misses: int) -> float:
    """The less is known of a rule, the more it is probed."""
    return max(LEAST_PROBES, 1 / (3 * misses + 3))
