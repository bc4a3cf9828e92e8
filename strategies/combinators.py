"""Hypothesis's combinators under their own names. Each result also has a generator for `samples`.

They return real Hypothesis strategies and accept any. A strategy's methods and `|` give no generator, so
write `builds(f, s)` for `s.map(f)`, and `filtered`, `flatmapped` and `one_of` for the others.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from hypothesis import strategies as st
from hypothesis.strategies import DrawFn as DrawFn
from hypothesis.strategies import SearchStrategy as SearchStrategy

from spvcheck.strategies.sampling import ATTEMPTS, GENERATORS, NoValueError, Sampler

T = TypeVar("T")
U = TypeVar("U")
P = ParamSpec("P")

_USUAL_SPREAD = 10
"""How far above `min_size` a generator goes for a collection that has no `max_size`."""


@st.composite
def _built(draw: DrawFn, build: Callable[[], SearchStrategy[T]], kept: list[SearchStrategy[T]]) -> T:
    if not kept:
        kept.append(build())
    return draw(kept[0])


def _paired(build: Callable[[], SearchStrategy[T]], generator: Callable[[Sampler], T]) -> SearchStrategy[T]:
    # Hypothesis shares equal strategies among its callers. This one is only ours, and is built on first use.
    strategy = _built(build, [])
    GENERATORS[strategy] = generator
    return strategy


def composite(function: Callable[Concatenate[DrawFn, P], T]) -> Callable[P, SearchStrategy[T]]:
    build = st.composite(function)

    @wraps(build)
    def paired(*args: P.args, **kwargs: P.kwargs) -> SearchStrategy[T]:
        strategy = build(*args, **kwargs)
        GENERATORS[strategy] = lambda sampler: function(cast(DrawFn, sampler.draw), *args, **kwargs)
        return strategy

    return paired


@lru_cache(maxsize=1024)
def integers(min_value: int, max_value: int) -> SearchStrategy[int]:
    return _paired(
        lambda: st.integers(min_value, max_value), lambda sampler: sampler.randrange(min_value, max_value + 1)
    )


@lru_cache(maxsize=1)
def booleans() -> SearchStrategy[bool]:
    return _paired(st.booleans, lambda sampler: sampler.random() < 0.5)


def sampled_from(elements: Sequence[T]) -> SearchStrategy[T]:
    kept = tuple(elements)
    return _paired(lambda: st.sampled_from(kept), lambda sampler: sampler.choice(kept))


@cache
def rarely(one_in: int) -> SearchStrategy[bool]:
    """True about once in so many draws; shrinks to False."""
    return sampled_from((False,) * (one_in - 1) + (True,))


def just(value: T) -> SearchStrategy[T]:
    return sampled_from((value,))


def permutations(values: Sequence[T]) -> SearchStrategy[list[T]]:
    kept = tuple(values)
    return _paired(lambda: st.permutations(kept), lambda sampler: sampler.sample(kept, len(kept)))


@dataclass(frozen=True)
class _Alternatives:
    strategies: tuple[SearchStrategy[Any], ...]

    def __call__(self, sampler: Sampler) -> Any:
        return sampler.draw(sampler.choice(self.strategies))


def one_of(*strategies: SearchStrategy[T]) -> SearchStrategy[T]:
    """The alternatives of a nested `one_of` count one by one, as they do in Hypothesis."""
    flat: list[SearchStrategy[T]] = []
    for strategy in strategies:
        generator = GENERATORS.get(strategy)
        flat += generator.strategies if isinstance(generator, _Alternatives) else [strategy]
    return _paired(lambda: st.one_of(flat), _Alternatives(tuple(flat)))


def builds(target: Callable[..., T], *arguments: SearchStrategy[Any]) -> SearchStrategy[T]:
    return _paired(
        lambda: st.builds(target, *arguments), lambda sampler: target(*map(sampler.draw, arguments))
    )


def flatmapped(strategy: SearchStrategy[T], expand: Callable[[T], SearchStrategy[U]]) -> SearchStrategy[U]:
    return _paired(
        lambda: strategy.flatmap(expand), lambda sampler: sampler.draw(expand(sampler.draw(strategy)))
    )


def filtered(strategy: SearchStrategy[T], condition: Callable[[T], object]) -> SearchStrategy[T]:
    def generator(sampler: Sampler) -> T:
        for _ in range(ATTEMPTS):
            if condition(value := sampler.draw(strategy)):
                return value
        raise NoValueError

    return _paired(lambda: strategy.filter(condition), generator)


def lists(
    elements: SearchStrategy[T], *, min_size: int = 0, max_size: int | None = None
) -> SearchStrategy[list[T]]:
    sizes = range(min_size, (min_size + _USUAL_SPREAD if max_size is None else max_size) + 1)
    return _paired(
        lambda: st.lists(elements, min_size=min_size, max_size=max_size),
        lambda sampler: [sampler.draw(elements) for _ in range(sampler.choice(sizes))],
    )


def sets(
    elements: SearchStrategy[T], *, min_size: int = 0, max_size: int | None = None
) -> SearchStrategy[set[T]]:
    drawn: SearchStrategy[set[T]] = builds(set, lists(elements, min_size=min_size, max_size=max_size))
    return filtered(drawn, lambda members: len(members) >= min_size)
