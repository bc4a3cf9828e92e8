"""The types that a kernel chooses from, and the way that its strategies choose."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from spvcheck.ir.builtin import F32, I32, FloatType, IndexType, IntegerType, VectorType
from spvcheck.strategies import combinators as st

T = TypeVar("T")


@cache
def _below(size: int) -> st.SearchStrategy[int]:
    return st.integers(0, size - 1)


def pick(draw: st.DrawFn, options: Sequence[T]) -> T:
    """Shrinks towards the first. Much faster than building a `sampled_from` for every choice."""
    return options[draw(_below(len(options))) if len(options) > 1 else 0]


@dataclass(frozen=True)
class Palette:
    """The few types of one kernel: with few, one op's results fit the next one's operands."""

    integers: tuple[IntegerType | IndexType, ...] = (I32,)
    floats: tuple[FloatType, ...] = (F32,)
    vectors: tuple[VectorType, ...] = (VectorType((2,), I32),)
    """Only their shapes count."""
    lanewise: bool = False
    """Whether ops that take scalars or vectors mostly get vectors."""
