"""What campaigns, triage and reduction need from a family."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Literal, TypeVar

from spvcheck.compilers.recipe import Recipe
from spvcheck.compilers.releases import Release
from spvcheck.ir.case import Json
from spvcheck.ir.program import Operation
from spvcheck.ir.target import Target
from spvcheck.oracles.judge import Judge
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce.reducer import Passes, same_fault
from spvcheck.tools.discovery import MlirTools
from spvcheck.triage.cause import SUBJECT, Cause, Traits
from spvcheck.triage.departure import Departure
from spvcheck.triage.finding import Trigger
from spvcheck.triage.steering import Labels, Part, Steering

Case = TypeVar("Case")

How = Literal["newly_rejected", "newly_accepted", "fixed"]
CHANGES = "changes"
"""In a result's details, with a baseline: pairs of a `How` and the refusal, or the baseline's failure."""


MISSES = 3
"""A stream whose cases lack the aimed ops this many times for each that has one is set aside."""


@dataclass(frozen=True)
class Aim:
    """What `--ops` and `--passes` ask of every case."""

    ops: tuple[str, ...] = ()
    """It holds one of these."""
    passes: tuple[str, ...] = ()
    """Arguments for mlir-opt."""


NO_AIM = Aim()


@dataclass(frozen=True)
class DrawConfig:
    """All that a batch's cases depend on."""

    seed: int
    """Differs from batch to batch."""
    number: int
    """The batch's place among those of its family."""
    count: int
    release: Release | None
    """None for the reference subject."""
    target: Target | None = None
    """The user's `--target`."""
    emulate: bool | None = None
    """False under `--no-emulate`; None leaves it to vary."""
    prove: bool = True
    """False under `--no-prove`."""
    tools: MlirTools | None = None
    """The build, for what a strategy has to ask it."""
    aim: Aim = NO_AIM

    def __post_init__(self) -> None:
        if (release := self.release) and release.unavailable:
            object.__setattr__(
                self, "release", replace(release, missing=release.missing | release.unavailable)
            )


class Family(Judge[Case], Passes[Case]):
    """One kind of case. It declares its strategies, its oracles, its reduction passes and its traits."""

    name: str
    batch_size: int
    """How many cases take about a second or two."""
    learns = True
    """Whether a case costs enough for steering round more than crashes and hangs to pay."""

    @abstractmethod
    def supports(self, release: Release | None) -> bool:
        """Whether this family can test that release, or (None) the reference."""

    @abstractmethod
    def strategies(self, config: DrawConfig) -> Sequence[tuple[int, Iterator[Case]]]:
        """Streams of hashable cases for one batch, each with its share of the batch."""

    def opening(self, config: DrawConfig) -> Iterable[Case]:
        """This batch's part of the cases that a campaign tests once, unless they would crash or hang."""
        return ()

    def draw(self, config: DrawConfig, steering: Steering[Case] | None = None) -> list[Case]:
        """`config.count` distinct cases, with those of each stream evenly spread."""
        streams = self.strategies(config)
        places = [((n + 0.5) / share, at) for at, (share, _) in enumerate(streams) for n in range(share)]
        opening = (case for case in self.opening(config) if not (steering and steering.is_costly(case)))
        drawn = dict.fromkeys(islice(opening, config.count))
        aimed, credit = set(config.aim.ops), [MISSES] * len(streams)
        turns = (at for _, at in cycle(sorted(places)) if credit[at] > 0)
        for at in islice(turns, 256 + 16 * config.count):
            if len(drawn) == config.count:
                break
            case = steering.next_of(streams[at][1]) if steering else next(streams[at][1], None)
            if case is not None and not (aimed and aimed.isdisjoint(self.ops_of(case))):
                drawn[case] = None
                credit[at] += MISSES
            elif aimed:
                credit[at] -= 1
                if not any(credit):
                    credit[:] = [MISSES] * len(streams)
        return list(drawn)

    def parts(self, case: Case, failure: Failure | None) -> Sequence[Part]:
        """What steering tells apart in a case; with a failure, those that can have caused it."""
        return [Part(self.name, self.traits(case, None))]

    def mended(self, case: Case, faults: Mapping[int, Labels], config: DrawConfig) -> Iterable[Case]:
        """Cases like it, in which the parts at these places are gone, or lack one of these labels."""
        return ()

    def ops(self, release: Release | None) -> Collection[str]:
        """The names of the ops that its cases can hold."""
        return ()

    def ops_of(self, case: Case) -> Iterable[str]:
        return (name for axis, name in self.coverage(case) if axis == "op")

    def takes(self, passes: tuple[str, ...], release: Release | None, tools: MlirTools | None) -> bool:
        """Whether its cases can go through the user's passes."""
        return False

    def why_not(self, aim: Aim, release: Release | None, tools: MlirTools | None) -> str:
        """Why it has no case for this aim, if it has none."""
        if aim.ops and set(aim.ops).isdisjoint(self.ops(release)):
            return "hold none of --ops"
        return (
            "cannot go through --passes" if aim.passes and not self.takes(aim.passes, release, tools) else ""
        )

    def reproducer(self, case: Case, release: Release | None) -> Recipe:
        """The recipe as people are shown it."""
        return self.recipe(case, release)

    def integration_test(self, case: Case, failure: Failure, toolchain: Toolchain) -> str | None:
        """A test that shows a wrong result on MLIR's own Vulkan runtime, if that can run the case."""
        return None

    def departure(self, case: Case, failure: Failure, toolchain: Toolchain) -> Departure | None:
        """How a reduced case's wrong result comes about, if that can be told."""
        return None

    def compiled(self, case: Case, toolchain: Toolchain) -> Context[Case]:
        return Context(case, self.compile([case], toolchain, self._recent(toolchain))[0], toolchain)

    def round_size(self, case: Case) -> int:
        return max(12, self.batch_size // 64)

    @abstractmethod
    def traits(self, case: Case, failure: Failure | None) -> Traits: ...

    @abstractmethod
    def cause(self, case: Case, failure: Failure) -> Cause:
        """Of a reduced case. It blames some of the case's traits."""

    def blame(self, case: Case, failure: Failure) -> Traits:
        return self.cause(case, failure).blame

    def trigger(self, case: Case, failure: Failure, toolchain: Toolchain) -> Trigger | None:
        """Of a reduced case, if the family can tell."""
        return None

    def ops_at_fault(self, case: Case, failure: Failure) -> list[Operation]:
        """The ops that a reduced case is about, the likeliest first. They may have nothing but a name."""
        return [Operation(one.name) for one in sorted(self.blame(case, failure)) if one.role == SUBJECT]

    def earlier_pass_at_fault(self, case: Case, failure: Failure, toolchain: Toolchain) -> str:
        """Of a wrong result: the pass ahead of the lowering that changes the meaning, if one does."""
        return ""

    def avoiding(self, case: Case, failure: Failure, blame: frozenset[str]) -> Iterable[Case]:
        """The case without what is blamed, and with as much else as can stay. None if that is all of it."""
        return ()

    def remaining(self, tries: Sequence[tuple[Case, Failure]], toolchain: Toolchain) -> list[list[Failure]]:
        """For each case from `avoiding`: how it still fails, of what the failure could have hidden."""
        predicate = self.attempt(list(dict.fromkeys(case for case, _ in tries)), toolchain)
        return [list(same_fault(sought, predicate(case, sought))) for case, sought in tries]

    def alone(self, case: Case, failure: Failure, toolchain: Toolchain) -> Failure | None:
        """The failure, if it repeats when its case is compiled afresh and by itself."""
        return next(same_fault(failure, self.examine([case], toolchain)[0]), None)

    @abstractmethod
    def coverage(self, case: Case) -> Iterable[tuple[str, str]]:
        """Pairs such as ("op", "arith.addi"), ("type", "i8") and ("storage class", "Uniform")."""

    @abstractmethod
    def to_json(self, case: Case) -> Json: ...

    @abstractmethod
    def from_json(self, stored: Json) -> Case: ...
