"""What a batch's outcomes say of the parts of its cases. Later batches are steered by it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from spvcheck.oracles.verdict import COSTLY, HALTS, Kind
from spvcheck.triage.attribution import Outcome
from spvcheck.triage.cause import COMPANION, Signature
from spvcheck.triage.family import Case, Family
from spvcheck.triage.steering import Labels, Part

Parts = tuple[Part, ...]


@dataclass(frozen=True)
class Miss:
    """A case that could show nothing new, because of at least one of these parts."""

    cause: str
    """A finding's id, or the verdict."""
    parts: Parts
    blame: Labels = frozenset()
    """Labels that all the parts have, and that reduction has shown to matter."""
    hides: bool = True
    """Whether it kept the oracles from judging the rest. An invalid binary is often repaired and run."""
    kind: Kind | None = None
    """Set for a crash or a hang."""


@dataclass(frozen=True)
class BatchEvidence:
    passed: tuple[Parts, ...] = ()
    accepted: tuple[Parts, ...] = ()
    """The other cases that the compiler took. They speak against a rule for refusals only."""
    misses: tuple[Miss, ...] = ()
    seen: Labels = frozenset()
    """The qualities of all parts."""


def evidence_of(family: Family[Case], outcomes: Sequence[Outcome[Case]]) -> BatchEvidence:
    """A failure that has no cause yet is not to be avoided, and neither is an `error`."""
    passed: list[Parts] = []
    accepted: list[Parts] = []
    misses: list[Miss] = []
    seen: set[str] = set()
    for outcome in outcomes:
        verdict, parts = outcome.verdict, family.parts(outcome.case, None)
        seen.update(*(part.qualities for part in parts))
        if verdict != "pass" and outcome.result.executed:
            accepted.append(_lasting(parts))
        if outcome.suspects:
            misses += dict.fromkeys(_failures(family, outcome))
        elif verdict == "pass":
            passed.append(_lasting(parts))
        elif verdict != "error":
            said = " ".join(skip.reason for skip in outcome.skips if skip.verdict == verdict)
            misses.append(Miss(verdict, _lasting(_named(parts, said)), hides=verdict == "rejected"))
    return BatchEvidence(tuple(passed), tuple(accepted), tuple(misses), frozenset(map(str, seen)))


def _failures(family: Family[Case], outcome: Outcome[Case]) -> Iterator[Miss]:
    for suspect in outcome.suspects:
        cause, failure = suspect.cause, suspect.failure
        if isinstance(cause, Signature) and not cause.skip and suspect.case is outcome.case:
            parts = family.parts(suspect.case, failure)
            # Some blame is of the inputs, or is spread over several parts.
            most = max((cause.blame & part.labels for part in parts), key=len, default=frozenset[str]())
            blamed = _lasting(part for part in parts if most <= part.labels)
            hides = failure.kind in HALTS or not outcome.result.executed
            yield Miss(
                cause.id,
                blamed,
                frozenset(map(str, most)).intersection(*(part.labels for part in blamed)),
                hides or (failure.kind == "wrong-result" and most == cause.blame),
                failure.kind if failure.kind in COSTLY else None,
            )


def _named(parts: Sequence[Part], diagnostic: str) -> Sequence[Part]:
    """Those with an op that the diagnostic names. It may name none, such as one that a pass has made."""
    names = set(re.findall(r"\w+(?:\.\w+)+", diagnostic))
    return [part for part in parts if part.subject in names] or parts


def _lasting(parts: Iterable[Part]) -> Parts:
    """Each once, and without the other ops of its case: among so many labels, some would fit by chance."""

    def kept(labels: Labels) -> Labels:
        return frozenset(str(one) for one in labels if getattr(one, "role", "") != COMPANION)

    return tuple(
        dict.fromkeys(
            replace(part, qualities=kept(part.qualities), context=kept(part.context))
            for part in dict.fromkeys(parts)
        )
    )
