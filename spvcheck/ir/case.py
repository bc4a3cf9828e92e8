"""What every case has, and the simplest case: one type."""

from dataclasses import dataclass
from typing import Any

from spvcheck.ir.builtin import Type
from spvcheck.ir.target import Target

Json = dict[str, Any]


@dataclass(frozen=True)
class Options:
    emulate: bool = True
    """Whether narrow types that the target lacks are emulated, or refused."""
    index_width: int = 32


@dataclass(frozen=True)
class TypeCase:
    type: Type
    target: Target
    options: Options = Options()
