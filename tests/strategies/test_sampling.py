import ast
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import find, given
from hypothesis import strategies as st

from spvcheck import families
from spvcheck.compilers.releases import NEWEST
from spvcheck.strategies import combinators as ours
from spvcheck.strategies import sampling
from spvcheck.strategies.sampling import samples
from spvcheck.triage.family import DrawConfig

ROOT = Path(__file__).parents[2]
BITS = ours.integers(0, 1)


@ours.composite
def doubled(draw, numbers):
    return 2 * draw(numbers)


VALUES = [
    (ours.integers(-1, 1), {-1, 0, 1}),
    (ours.one_of(ours.booleans(), ours.just(None)), {False, True, None}),
    (ours.builds(str, ours.filtered(ours.sampled_from(range(6)), lambda n: n % 2)), {"1", "3", "5"}),
    (ours.flatmapped(BITS, lambda n: ours.just(n + 5)), {5, 6}),
    (ours.builds("".join, ours.permutations("ab")), {"ab", "ba"}),
    (ours.builds(len, ours.lists(BITS, min_size=1, max_size=2)), {1, 2}),
    (ours.builds(len, ours.sets(ours.integers(0, 2), min_size=2)), {2, 3}),
    (doubled(BITS), {0, 2}),
    (doubled(st.sampled_from((3, 4))), {6, 8}),
    (st.tuples(BITS, BITS).filter(any).map(sum), {1, 2}),
]


@pytest.mark.parametrize(("strategy", "values"), VALUES)
def test_samples_are_just_the_values_of_the_strategy(strategy, values):
    drawn = list(islice(samples(strategy, 1), 100))
    assert set(drawn) == values
    assert drawn == list(islice(samples(strategy, 1), 100))


@pytest.mark.parametrize(("strategy", "values"), VALUES)
def test_hypothesis_draws_the_same_values(strategy, values):
    drawn = set()

    @given(strategy)
    def collect(value):
        drawn.add(value)

    collect()
    assert drawn == values


def test_hypothesis_shrinks_them():
    lists = ours.lists(doubled(ours.sampled_from(range(50))))
    assert find(lists, lambda numbers: max(numbers, default=0) > 20) == [22]


def test_choices_are_uniform():
    nested = ours.one_of(ours.just(0), ours.one_of(ours.just(1), ours.just(2)))
    for strategy in (ours.integers(0, 2), ours.sampled_from(range(3)), nested):
        counts = Counter(islice(samples(strategy, 0), 9000))
        assert all(abs(counts[value] - 3000) < 300 for value in range(3))  # Over six standard deviations.


@pytest.mark.parametrize("name", families.NAMES)
@pytest.mark.slow
def test_campaigns_draw_without_hypothesis(name, monkeypatch):
    """If this fails, a strategy is made by a method or by Hypothesis's own function: see `combinators`."""
    monkeypatch.delattr(sampling, "_feeder")
    for number in range(12):
        assert families.load(name).draw(DrawConfig(number, number, 48, NEWEST))


def private_uses(source):
    """Imports of Hypothesis's internals and, where it is imported, private attributes of other objects."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = [
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    names = [name for name in imported if name.startswith(("hypothesis", "spvcheck.strategies"))]
    attributes = [
        f".{node.attr}"
        for node in nodes
        if names and isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()")
    ]
    return [name for name in names + attributes if re.search(r"\.(_(?!_)|internal\b)", name)]


@pytest.mark.parametrize(
    "source",
    [
        "from hypothesis.internal.conjecture import data",
        "from hypothesis import internal",
        "import hypothesis.strategies._internal.lazy",
        "from hypothesis import strategies as st\nst.just(1)._transformations",
        "from spvcheck.strategies.types import types\ntypes()._LazyStrategy__args",
    ],
)
def test_a_private_use_is_seen(source):
    assert private_uses(source)


def test_no_source_file_uses_a_private_part_of_hypothesis():
    files = [
        file for folder in ("spvcheck", "strategies", "oracles") for file in (ROOT / folder).rglob("*.py")
    ]
    assert Path(sampling.__file__).resolve() in map(Path.resolve, files)
    assert {file: uses for file in files if (uses := private_uses(file.read_text()))} == {}
