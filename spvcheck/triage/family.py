"""What campaigns, triage and reduction need from a family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from spvcheck.compilers.recipe import Recipe
from spvcheck.compilers.releases import Release
from spvcheck.ir.case import Json
from spvcheck.ir.target import Target
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement, Result
from spvcheck.triage.cause import Cause, cause_of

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


class Family(ABC, Generic[Case]):
    name: str
    batch_size: int
    """How many cases take about a second or two."""

    @abstractmethod
    def supports(self, release: Release | None) -> bool:
        """Whether this family can test that release, or (None) the reference."""

    @abstractmethod
    def draw(self, config: DrawConfig) -> list[Case]:
        """Exactly `config.count` distinct, hashable cases."""

    @abstractmethod
    def examine(self, cases: Sequence[Case], toolchain: Toolchain) -> list[Result]:
        """Lower the cases as one batch, and ask every oracle."""

    def attempt(self, cases: Sequence[Case], toolchain: Toolchain) -> Callable[[Case, Failure], Result]:
        """For reduction: lower the cases as one batch, and answer whether one shows a certain failure.

        A family whose oracles are costly can ask just the one in question, and only when asked itself.
        """
        results = dict(zip(cases, self.examine(cases, toolchain), strict=True))
        return lambda case, failure: results[case]

    @abstractmethod
    def recipe(self, case: Case, release: Release | None) -> Recipe:
        """The text and the steps that reproduce one case."""

    @abstractmethod
    def smaller(self, case: Case, failure: Failure) -> Iterable[Case]:
        """Valid, strictly simpler cases, the boldest first. Following them must come to an end."""

    def finer(self, case: Case, failure: Failure) -> Iterable[Case]:
        """Like `smaller`, for last touches: once one is taken, `smaller` is not asked again."""
        return ()

    @abstractmethod
    def traits(self, case: Case, failure: Failure | None) -> frozenset[str]:
        """Everything about a case that could be to blame for this failure, or (None) for any."""

    @abstractmethod
    def blame(self, case: Case, failure: Failure) -> frozenset[str]:
        """The traits of a reduced case that name the cause.

        A later failure with the same property and key, whose traits include these, is taken for the same
        finding without being reduced.
        """

    def cause(self, failure: Failure, blame: frozenset[str]) -> Cause:
        """A finding's identity. Symptoms that one change to the compiler would mend may share one."""
        return cause_of(failure, blame)

    @abstractmethod
    def title(self, case: Case, failure: Failure) -> str:
        """A line that names the cause, for a reduced case."""

    def confirm(self, case: Case, failure: Failure, toolchain: Toolchain) -> Judgement:
        """Run the costly cross-checks on a reduced case: the failure with more evidence, or a skip."""
        return failure

    @abstractmethod
    def coverage(self, case: Case) -> Iterable[tuple[str, str]]:
        """Pairs such as ("op", "arith.addi"), ("type", "i8") and ("storage class", "Uniform")."""

    @abstractmethod
    def to_json(self, case: Case) -> Json: ...

    @abstractmethod
    def from_json(self, stored: Json) -> Case: ...
