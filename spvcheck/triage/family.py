"""What campaigns, triage and reduction need from a family."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from spvcheck.compilers.releases import Release
from spvcheck.ir.case import Json
from spvcheck.ir.target import Target
from spvcheck.oracles.judge import Judge
from spvcheck.oracles.verdict import Failure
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


class Family(Judge[Case]):
    """One kind of case. It declares its `oracles` and `cross_checks`, and `Judge` runs them."""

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

    @abstractmethod
    def coverage(self, case: Case) -> Iterable[tuple[str, str]]:
        """Pairs such as ("op", "arith.addi"), ("type", "i8") and ("storage class", "Uniform")."""

    @abstractmethod
    def to_json(self, case: Case) -> Json: ...

    @abstractmethod
    def from_json(self, stored: Json) -> Case: ...
