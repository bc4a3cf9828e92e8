from itertools import islice

import pytest
from hypothesis import strategies as st

from spvcheck.strategies import sampling
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.targets import targets
from spvcheck.strategies.types import types

BITS = st.integers(0, 1)


@pytest.mark.parametrize(
    ("strategy", "values"),
    [
        (st.integers(-1, 1), {-1, 0, 1}),
        (st.booleans() | st.none(), {False, True, None}),
        (st.sampled_from(range(6)).filter(lambda n: n % 2).map(str), {"1", "3", "5"}),
        (st.tuples(BITS, BITS).filter(any).map(sum), {1, 2}),
        (BITS.flatmap(lambda n: st.just(n + 5)), {5, 6}),
        (st.builds(complex, BITS, imag=st.just(1)), {1j, 1 + 1j}),
        (st.permutations("ab").map("".join), {"ab", "ba"}),
        (st.lists(BITS, min_size=1, max_size=2).map(len), {1, 2}),
    ],
)
def test_samples_are_just_the_values_of_the_strategy(strategy, values):
    drawn = list(islice(samples(strategy, 1), 100))
    assert set(drawn) == values
    assert drawn == list(islice(samples(strategy, 1), 100))


def test_this_hypothesis_has_the_fields_that_make_drawing_quick(monkeypatch):
    """If this fails, campaigns are still right, but slower: bring `_KINDS` up to date."""
    monkeypatch.delattr(sampling, "_feeder")
    assert len(set(islice(samples(st.tuples(types(), targets()), 1), 100))) > 90
