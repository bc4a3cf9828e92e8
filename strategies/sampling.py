"""Seeded draws from a strategy, outside any test."""

import random
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

from hypothesis import HealthCheck, given, settings
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")

_BYTES_PER_DRAW = 4096
_ATTEMPTS = 100


def samples(strategy: SearchStrategy[T], seed: int) -> Iterator[T]:
    """An endless stream that depends on the seed alone, with every choice uniform.

    `@given` also draws on constants from whichever modules are loaded, repeats itself on purpose, and
    spends most of its time on records for shrinking. A campaign wants none of that.
    """
    draw = _Drawer(random.Random(seed)).draw
    while True:
        try:
            yield draw(strategy)
        except _NoValueError:
            continue


class _NoValueError(Exception):
    """A filter refused every value that it was offered."""


class _Drawer:
    """Follows the commonest kinds of strategy itself, and leaves the others to Hypothesis.

    It reads their private fields. A kind whose name or fields have changed is merely drawn slowly.
    """

    def __init__(self, source: random.Random) -> None:
        self._source = source

    def draw(self, strategy: Any, label: object = None) -> Any:
        way = _ways.get(type(strategy)) or _way_for(strategy)
        return way(self, strategy)

    def lazy(self, strategy: Any) -> Any:
        return self.draw(strategy.wrapped_strategy)

    def composite(self, strategy: Any) -> Any:
        return strategy.definition(self.draw, *strategy.args, **strategy.kwargs)

    def integer(self, strategy: Any) -> Any:
        if strategy.start is None or strategy.end is None:
            return self.by_hypothesis(strategy)
        return self._source.randrange(strategy.start, strategy.end + 1)

    def boolean(self, strategy: Any) -> bool:
        return self._source.random() < 0.5

    def sampled(self, strategy: Any) -> Any:
        for _ in range(_ATTEMPTS):
            value = self._source.choice(strategy.elements)
            for kind, function, *_ in strategy._transformations:
                if kind == "map":
                    value = function(value)
                elif not function(value):
                    break
            else:
                return value
        return self.by_hypothesis(strategy)

    def one_of(self, strategy: Any) -> Any:
        return self.draw(self._source.choice(strategy.element_strategies))

    def mapped(self, strategy: Any) -> Any:
        return strategy.pack(self.draw(strategy.mapped_strategy))

    def flatmapped(self, strategy: Any) -> Any:
        return self.draw(strategy.expand(self.draw(strategy.base)))

    def filtered(self, strategy: Any) -> Any:
        for _ in range(_ATTEMPTS):
            value = self.draw(strategy.filtered_strategy)
            if all(condition(value) for condition in strategy.flat_conditions):
                return value
        raise _NoValueError

    def built(self, strategy: Any) -> Any:
        arguments = [self.draw(one) for one in strategy.args]
        return strategy.target(*arguments, **{name: self.draw(one) for name, one in strategy.kwargs.items()})

    def tupled(self, strategy: Any) -> tuple[Any, ...]:
        return tuple(self.draw(one) for one in strategy.element_strategies)

    def permuted(self, strategy: Any) -> list[Any]:
        return self._source.sample(list(strategy.values), len(strategy.values))

    def by_hypothesis(self, strategy: Any) -> Any:
        feed, drawn = _feeder(strategy)
        for _ in range(_ATTEMPTS):
            feed(self._source.randbytes(_BYTES_PER_DRAW))
            if drawn:
                return drawn.pop()
        raise _NoValueError


_Way = Callable[[_Drawer, Any], Any]
_KINDS: dict[str, tuple[_Way, tuple[str, ...]]] = {
    "LazyStrategy": (_Drawer.lazy, ("wrapped_strategy",)),
    "CompositeStrategy": (_Drawer.composite, ("definition", "args", "kwargs")),
    "IntegersStrategy": (_Drawer.integer, ("start", "end")),
    "BooleansStrategy": (_Drawer.boolean, ()),
    "SampledFromStrategy": (_Drawer.sampled, ("elements", "_transformations")),
    "JustStrategy": (_Drawer.sampled, ("elements", "_transformations")),
    "OneOfStrategy": (_Drawer.one_of, ("element_strategies",)),
    "MappedStrategy": (_Drawer.mapped, ("pack", "mapped_strategy")),
    "FlatMapStrategy": (_Drawer.flatmapped, ("expand", "base")),
    "FilteredStrategy": (_Drawer.filtered, ("filtered_strategy", "flat_conditions")),
    "BuildsStrategy": (_Drawer.built, ("target", "args", "kwargs")),
    "TupleStrategy": (_Drawer.tupled, ("element_strategies",)),
    "PermutationStrategy": (_Drawer.permuted, ("values",)),
}
_ways: dict[type, _Way] = {}


def _way_for(strategy: Any) -> _Way:
    way, fields = _KINDS.get(type(strategy).__name__, (_Drawer.by_hypothesis, ()))
    if not all(hasattr(strategy, field) for field in fields):
        way = _Drawer.by_hypothesis
    _ways[type(strategy)] = way
    return way


@lru_cache(maxsize=256)
def _feeder(strategy: SearchStrategy[T]) -> tuple[Callable[[bytes], object], list[T]]:
    """A function that makes a value of some bytes, if it can, and the list that it adds the value to."""
    drawn: list[T] = []

    @settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(strategy)
    def collect(value: T) -> None:
        drawn.append(value)

    return collect.hypothesis.fuzz_one_input, drawn  # type: ignore[attr-defined]
