"""What a user asks about a file, and the faults that come back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from spvcheck.compilers.recipe import Step
from spvcheck.families.files.npz import Archive
from spvcheck.families.files.units import Extent
from spvcheck.ir.target import Target
from spvcheck.oracles.meaning import KEEPS_MEANING
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Result
from spvcheck.semantics.ops.reals import Array
from spvcheck.triage.family import Family


@dataclass(frozen=True)
class Request:
    steps: tuple[Step, ...] = ()
    """The user's. With none, they are chosen from the contents."""
    target: Target | None = None
    emulate: bool = True
    prove: bool = True
    inputs: Archive | None = None
    groups: Extent | None = None


@dataclass(frozen=True)
class Fault:
    family: Family[Any]
    case: Any
    failure: Failure
    source_message: str | None = None
    """The message in the terms of the user's function, where the case is a kernel that wraps it."""
    witness: tuple[Array, ...] = field(default=(), compare=False)
    """The function's arguments, if they are too large to be shown."""

    @property
    def message(self) -> str:
        return self.source_message or self.failure.message

    def is_like(self, other: Failure) -> bool:
        """A stack names whoever trips over a fault, so another spelling may crash elsewhere."""
        same = (self.failure.property, self.failure.key) == (other.property, other.key)
        if other.property == KEEPS_MEANING:
            return same and self.failure.message == other.message
        return same or self.failure.kind == other.kind == "crash"


def examine(family: Family[Any], cases: Iterable[Any], toolchain: Toolchain) -> dict[Any, Result]:
    distinct = list(dict.fromkeys(cases))
    return dict(zip(distinct, family.examine(distinct, toolchain) if distinct else [], strict=True))
