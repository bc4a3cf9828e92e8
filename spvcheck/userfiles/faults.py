"""What a user asks about a file, and the faults that come back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from spvcheck.compilers.recipe import Step
from spvcheck.errors import InputError
from spvcheck.families.files.npz import Archive
from spvcheck.families.files.units import Extent
from spvcheck.ir.binary import Binary
from spvcheck.ir.program import walk
from spvcheck.ir.spirv_module import BinaryCase
from spvcheck.ir.target import Target
from spvcheck.oracles.llvm_conversion import SAME_RESULT
from spvcheck.oracles.meaning import KEEPS_MEANING
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Result
from spvcheck.semantics.ops.reals import Array
from spvcheck.triage.baseline import examine_what_changed
from spvcheck.triage.cause import addresses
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

    def require_none_for_binary(self, name: str) -> None:
        if self.steps or self.target or self.inputs or self.groups:
            raise InputError(
                f"{name}: --passes, --target, --inputs and --groups are for MLIR text, and not for a binary. "
                "`mlir-translate --deserialize-spirv` gives its text"
            )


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
        if other.property in (KEEPS_MEANING, SAME_RESULT):
            return same and self.failure.message == other.message
        return same or self.failure.kind == other.kind == "crash"

    def is_same_fault(self, other: Failure) -> bool:
        """Crashes must have the same stack, too."""
        return self.is_like(other) and (other.kind != "crash" or addresses(self.failure) == addresses(other))


def examine(family: Family[Any], cases: Iterable[Any], toolchain: Toolchain) -> dict[Any, Result]:
    distinct = list(dict.fromkeys(cases))
    judge = partial(examine_what_changed, family) if toolchain.setup.baseline else family.examine
    return dict(zip(distinct, judge(distinct, toolchain) if distinct else [], strict=True))


def size(case: Any) -> int:
    """Its ops, or a binary's instructions. A type has none."""
    if isinstance(case, BinaryCase):
        return size(case.origin) if case.origin else len(Binary.decode(case.data).instructions)
    return sum(1 for _ in walk(case.module)) if hasattr(case, "module") else 0
