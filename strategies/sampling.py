"""Seeded draws from a strategy, outside any test."""

import random
from collections.abc import Iterator
from typing import TypeVar

from hypothesis import HealthCheck, given, settings
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")

_BYTES_PER_DRAW = 4096


def samples(strategy: SearchStrategy[T], seed: int) -> Iterator[T]:
    """An endless stream that depends on the seed alone.

    `@given` also draws on constants from whichever modules are loaded, and repeats itself on purpose.
    Feeding it seeded bytes avoids both, and is twice as fast.
    """
    drawn: list[T] = []

    @settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(strategy)
    def collect(value: T) -> None:
        drawn.append(value)

    feed = collect.hypothesis.fuzz_one_input  # type: ignore[attr-defined]
    source = random.Random(seed)
    while True:
        feed(source.randbytes(_BYTES_PER_DRAW))
        if drawn:
            yield drawn.pop()
