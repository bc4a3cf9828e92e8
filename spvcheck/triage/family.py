"""What campaigns, triage and reduction need from a family."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import TypeVar

from spvcheck.compilers.recipe import Recipe
from spvcheck.compilers.releases import Release
from spvcheck.ir.case import Json
from spvcheck.ir.target import Target
from spvcheck.oracles.judge import Judge
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce.reducer import Passes
from spvcheck.tools.discovery import MlirTools
from spvcheck.triage.cause import Cause, Traits

Case = TypeVar("Case")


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

    @abstractmethod
    def supports(self, release: Release | None) -> bool:
        """Whether this family can test that release, or (None) the reference."""

    @abstractmethod
    def strategies(self, config: DrawConfig) -> Sequence[tuple[int, Iterator[Case]]]:
        """Streams of hashable cases for one batch, each with its share of the batch."""

    def draw(self, config: DrawConfig) -> list[Case]:
        """`config.count` distinct cases, with those of each stream evenly spread."""
        streams = self.strategies(config)
        places = [((n + 0.5) / share, at) for at, (share, _) in enumerate(streams) for n in range(share)]
        drawn: dict[Case, None] = {}
        for _, at in islice(cycle(sorted(places)), 256 + 16 * config.count):
            if len(drawn) == config.count:
                break
            if (case := next(streams[at][1], None)) is not None:
                drawn[case] = None
        return list(drawn)

    def reproducer(self, case: Case, release: Release | None) -> Recipe:
        """The recipe as people are shown it."""
        return self.recipe(case, release)

    def round_size(self, case: Case) -> int:
        return max(12, self.batch_size // 64)

    @abstractmethod
    def traits(self, case: Case, failure: Failure | None) -> Traits: ...

    @abstractmethod
    def cause(self, case: Case, failure: Failure) -> Cause:
        """Of a reduced case. It blames some of the case's traits."""

    def blame(self, case: Case, failure: Failure) -> Traits:
        return self.cause(case, failure).blame

    def avoiding(self, case: Case, failure: Failure, blame: frozenset[str]) -> Iterable[Case]:
        """The case without what is blamed, and with as much else as can stay. None if that is all of it."""
        return ()

    @abstractmethod
    def coverage(self, case: Case) -> Iterable[tuple[str, str]]:
        """Pairs such as ("op", "arith.addi"), ("type", "i8") and ("storage class", "Uniform")."""

    @abstractmethod
    def to_json(self, case: Case) -> Json: ...

    @abstractmethod
    def from_json(self, stored: Json) -> Case: ...
