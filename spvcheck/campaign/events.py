"""What workers are given, and what they send back. Every event names its task by number."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from spvcheck.campaign.backlog import Unreduced
from spvcheck.campaign.replaying import Replayed
from spvcheck.campaign.stats import Stats
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Skip
from spvcheck.triage.cause import Signature
from spvcheck.triage.evidence import BatchEvidence
from spvcheck.triage.finding import Finding


@dataclass(frozen=True)
class PartialResult:
    """What a batch has tested so far. It counts only if the campaign stops before the batch is done."""

    number: int
    stats: Stats
    drafts: tuple[Finding, ...] = ()
    """Crashes and hangs that match no signature, before reduction."""
    unreduced: tuple[Unreduced, ...] = ()


@dataclass(frozen=True)
class Learned:
    number: int
    signature: Signature
    finding: Finding | None


@dataclass(frozen=True)
class Done:
    number: int
    stats: Stats = field(default_factory=Stats)
    replayed: tuple[Replayed, ...] = ()
    unreduced: tuple[Unreduced, ...] = ()
    """For the backlog."""
    causes: tuple[Signature | Skip, ...] = ()
    """The causes of the failures that were taken from the backlog, in order."""
    evidence: BatchEvidence | None = None


@dataclass(frozen=True)
class WorkerLost:
    """The task's worker died."""

    number: int
    reason: str


Event = PartialResult | Learned | Done | WorkerLost
Emit = Callable[[Event], None]


class Task(Protocol):
    @property
    def number(self) -> int: ...

    def run(self, toolchain: Toolchain, emit: Emit) -> Done:
        """Never raises for a fault of a family or a tool."""


class Pool(Protocol):
    """Local workers, or a cluster's. Each task ends in one `Done` or one `WorkerLost`."""

    notes: list[str]
    """Messages for the user. The campaign removes each as it shows it."""

    def has_room(self) -> bool: ...

    def submit(self, task: Task) -> None: ...

    def receive(self, seconds: float) -> list[Event]:
        """The events that have come, after waiting at most `seconds` for one."""

    def close(self) -> None:
        """Stop every task at once."""


class Watcher(Protocol):
    def note(self, text: str) -> None: ...

    def found(self, finding: Finding) -> None: ...

    def advanced(self, verdicts: dict[str, Counter[str]], seconds: float) -> None:
        """The verdicts by family, and the time that this run has taken."""
