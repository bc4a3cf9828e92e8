"""What oracles answer."""

import builtins
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from spvcheck.compilers.recipe import Halt

Verdict = Literal["pass", "fail", "rejected", "inconclusive", "error"]
Kind = Literal[
    "crash", "hang", "wrong-result", "layout", "wrong-type", "requirements",
    "invalid-ir", "invalid-binary", "round-trip", "portability",
]  # fmt: skip
COSTLY: tuple[Kind, ...] = ("crash", "hang")
"""Kinds of failure that break a batch, and so cost a thousand times a case that passes."""
HALTS: tuple[Kind, ...] = ("crash", "hang", "invalid-ir")
"""The kinds that stop a recipe short of its end."""
OF_BINARIES: tuple[Kind, ...] = ("invalid-binary", "requirements", "portability")
"""The kinds that the validator finds."""
Baseline = Literal["passes", "rejects", "fails", "same"]
"""What a baseline does with a failing case. `rejects`: it gives nothing to judge for that property.
`same`: it stops too, or has the same fault, and no regression can hide behind that."""
BASELINE = "baseline"
"""The key of that in a failure's evidence."""
SHARED: tuple[Baseline, ...] = ("fails", "same")

_PRECEDENCE: tuple[Verdict, ...] = ("fail", "error", "rejected", "inconclusive", "pass")


@dataclass(frozen=True)
class Failure:
    """One broken property of one case."""

    kind: Kind
    property: str
    key: str
    """What tells this fault from others of the property, free of the case's own names and numbers."""
    message: str
    """One line with the witness."""
    expected: str = ""
    actual: str = ""
    evidence: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Details for the report, as JSON values."""

    @builtins.property
    def baseline(self) -> Baseline | None:
        return self.evidence.get(BASELINE)

    @builtins.property
    def is_shared(self) -> bool:
        """Whether the baseline gets the case wrong too."""
        return self.baseline in SHARED

    def with_evidence(self, more: Mapping[str, Any]) -> "Failure":
        return replace(self, evidence={**self.evidence, **more})


@dataclass(frozen=True)
class Skip:
    """Why a property was neither met nor broken."""

    verdict: Literal["rejected", "inconclusive", "error"]
    reason: str


UNCHANGED = Skip("inconclusive", "not run, as the baseline emits the same")

Judgement = Failure | Skip
"""An oracle yields nothing where its property holds."""


@dataclass(frozen=True)
class Result:
    """All that the oracles said of one case."""

    judgements: tuple[Judgement, ...] = ()
    executed: bool = False
    divergence: str | None = None
    """Why the subject differs from the reference without evidence of a fault: one of a few fixed phrases."""
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)
    unsupported: Halt | None = None
    """The step from which on the compiler could not try the case."""

    @property
    def failures(self) -> list[Failure]:
        return [judgement for judgement in self.judgements if isinstance(judgement, Failure)]

    @property
    def skips(self) -> list[Skip]:
        return [judgement for judgement in self.judgements if isinstance(judgement, Skip)]

    @property
    def verdict(self) -> Verdict:
        if len(self.judgements) == 1 and isinstance(self.judgements[0], Skip):
            return self.judgements[0].verdict
        said = {"fail" if isinstance(one, Failure) else one.verdict for one in self.judgements} | {"pass"}
        return next(verdict for verdict in _PRECEDENCE if verdict in said)
