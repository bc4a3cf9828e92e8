"""Seeded draws from a strategy, outside any test."""

import random
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from hypothesis import HealthCheck, given, settings
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")

ATTEMPTS = 100
_BYTES_PER_DRAW = 4096


class NoValueError(Exception):
    """A filter refused every value that it was offered."""


class Sampler(random.Random):
    def draw(self, strategy: SearchStrategy[T], label: object = None) -> T:
        """By the strategy's generator if it has one, else by Hypothesis, which is far slower."""
        generator: Callable[[Sampler], T] | None = GENERATORS.get(strategy)
        if generator:
            return generator(self)
        drawn: list[T]
        feed, drawn = _feeder(strategy)
        for _ in range(ATTEMPTS):
            feed(self.randbytes(_BYTES_PER_DRAW))
            if drawn:
                return drawn.pop()
        raise NoValueError


GENERATORS: WeakKeyDictionary[SearchStrategy[Any], Callable[[Sampler], Any]] = WeakKeyDictionary()
"""For each strategy that `combinators` made, a function that draws the same values without Hypothesis."""


def samples(strategy: SearchStrategy[T], seed: int) -> Iterator[T]:
    """An endless stream that depends on the seed alone, with every choice uniform.

    `@given` also draws on constants from whichever modules are loaded, repeats itself on purpose, and
    spends most of its time on records for shrinking. A campaign wants none of that.
    """
    sampler = Sampler(seed)
    while True:
        try:
            yield sampler.draw(strategy)
        except NoValueError:
            continue


@lru_cache(maxsize=256)
def _feeder(strategy: SearchStrategy[T]) -> tuple[Callable[[bytes], object], list[T]]:
    """A function that makes a value of some bytes, if it can, and the list that it adds the value to."""
    drawn: list[T] = []

    @settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(strategy)
    def collect(value: T) -> None:
        drawn.append(value)

    return collect.hypothesis.fuzz_one_input, drawn  # type: ignore[attr-defined]
