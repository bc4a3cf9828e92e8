"""Input vectors for a kernel, from the plainest to the most extreme."""

import random
import threading
from functools import cache
from itertools import cycle
from math import prod

import numpy as np

from spvcheck.ir.builtin import FloatType, ScalarType
from spvcheck.ir.kernel import KernelCase, extents, scalar_of, width_of
from spvcheck.ir.program import Value
from spvcheck.semantics.ops import reals
from spvcheck.semantics.ops.reals import Array

TRIALS = 48

Inputs = dict[int, Array]
"""For each value that the host supplies, its bits: the first axis is the trial."""

# What each trial's scalars are drawn from. Small values meet and stay defined; edges and noise reach far.
_PLAN = ("small",) * 4 + ("signed", "edge", "signed", "noise", "mixed", "edge", "mixed", "small") * 6


_EDGES = (0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 3.0, -3.0, -4.0, 1.5)
_SPECIALS = (np.nan, np.inf, -np.inf, np.nan) * 3 + _EDGES
_SPRINKLINGS = (
    (_EDGES, 1.0), (_SPECIALS, 1.0), (_SPECIALS[:1], 0.3), (_SPECIALS, 0.5), (_SPECIALS[:3], 0.0),
    (_SPECIALS[1:3], 0.3), (_EDGES[:2], 0.7), (_SPECIALS, 1.0),
)  # fmt: skip
"""What replaces some of a trial's floats, and their share. One of them does on average, or a third."""
SPECIAL_TRIALS = 32

_ALIKE = (3, 9, 14, 21)
_FEW = (0, 4, 7, 6, 1, 5, 8)
"""The trials for a kernel that gets few."""
# Seeding a generator again is twenty times cheaper than making one.
_SOURCE, _SOURCE_LOCK = np.random.RandomState(), threading.Lock()


@cache
def pools(type_: ScalarType, index_width: int) -> dict[str, Array]:
    """Bit patterns of one type, by kind. Floats are nearly all normal: Vulkan promises nothing of others."""
    width, source = width_of(type_, index_width), random.Random(0)
    noise = [source.getrandbits(width) for _ in range(1024)]
    if isinstance(type_, FloatType) and type_.name in reals.DTYPES:
        kinds = _float_pools(reals.format_of(type_), source)
    else:
        top = 1 << width - 1
        powers = [
            (1 << bit) + step for bit in (3, 7, 8, 15, 16, 24, 31, 32) if bit < width for step in (-1, 0)
        ]
        edges = [0, 1, -1, top - 1, top, top + 1, -2, -1, top, top - 1, width - 1, *powers]
        numbers = {"small": [0, 1, 2, 3, 1, 2, 5], "signed": range(-8, 9), "edge": edges, "noise": noise}
        kinds = {kind: np.array([n % (1 << width) for n in pool], object) for kind, pool in numbers.items()}
    return kinds | {"mixed": np.concatenate([np.resize(pool, 256) for pool in kinds.values()])}


def _float_pools(format_: reals.Format, source: random.Random) -> dict[str, Array]:
    edges = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.49999997, 127.0, 128.0, -128.0, 200.0, 255.0, 32767.0]
    edges += [40000.0, 2.0**23 + 1, 2.0**24, 2.0**31, -(2.0**31), 3e9, format_.largest, format_.tiny]
    numbers = {
        "small": [1.0, 2.0, 3.0, 0.5, 0.25, 1.5, 0.0],
        "signed": [n / 4 for n in range(-12, 13)],
        "edge": [n for n in edges if abs(n) <= format_.largest] * 4 + [np.inf, np.nan],
        "noise": [source.uniform(-1, 1) * 2 ** source.randint(-1, 8) for _ in range(1024)],
    }
    with np.errstate(all="ignore"):
        return {kind: format_.to_bits(np.array(pool)) for kind, pool in numbers.items()}


def inputs_of(case: KernelCase, count: int = TRIALS) -> Inputs:
    """Each value's data depends on the seed and its own id alone, so reducing a kernel leaves it be."""
    pinned, inputs = dict(case.pinned), {}
    ranges = dict(case.ranges)
    count = 1 if case.seed is None else min(count, TRIALS)
    trials = _FEW[:count] if count <= len(_FEW) else tuple(range(count))
    for value in case.arguments:
        data = _draw(value, ranges.get(value.id), case, list(trials))
        first = pinned.get(value.id, ())
        if len(first) == data.shape[1]:
            data[0] = first
        width = width_of(scalar_of(value.type), case.options.index_width)
        inputs[value.id] = (data % (1 << width)).reshape(len(data), *extents(value.type))
    return inputs


def with_special_values(case: KernelCase, inputs: Inputs, runnable: Array) -> Inputs:
    """The same trials, and then copies of the runnable ones with special values and the edges of domains."""
    if case.seed is None:
        return inputs
    count = min(SPECIAL_TRIALS, len(runnable))
    copied, made = np.resize(np.flatnonzero(runnable) if runnable.any() else [0], count), {}
    for value in case.arguments:
        more, scalar = inputs[value.id][copied], scalar_of(value.type)
        if isinstance(scalar, FloatType) and reals.format_of(scalar).has_specials:
            chance, rows = np.random.default_rng([case.seed, value.id]), more.reshape(count, -1)
            for row, (pool, share) in zip(rows, cycle(_sprinklings(scalar))):
                places = chance.random(len(row)) < max(share, min(1 / len(row), 1 / 3))
                if chosen := np.count_nonzero(places):
                    row[places] = pool[chance.integers(len(pool), size=chosen if chosen > 1 else None)]
            more = rows.reshape(more.shape)
        made[value.id] = np.concatenate([inputs[value.id], more])
    return made


@cache
def _sprinklings(type_: FloatType) -> list[tuple[Array, float]]:
    return [(reals.format_of(type_).to_bits(np.array(pool)), share) for pool, share in _SPRINKLINGS]


def _draw(value: Value, bounds: tuple[int, ...] | None, case: KernelCase, trials: list[int]) -> Array:
    count = prod(extents(value.type))
    with _SOURCE_LOCK:
        _SOURCE.seed([case.seed or 0, value.id])
        picks = _SOURCE.randint(1 << 30, size=(TRIALS, count))
    # Independent draws seldom meet, so in a few trials every value of a type gets the same one.
    picks[_ALIKE, :] = ((case.seed or 0) * 7 + 3) * (np.array(_ALIKE)[:, None] + 1)
    picks = picks[trials]
    if bounds:
        low, high = bounds
        return np.asarray(low + (picks % (high - low + 1)).astype(object))
    pool, starts, sizes = _by_trial(scalar_of(value.type), case.options.index_width)
    drawn: Array = pool[starts[trials] + picks % sizes[trials]]
    return drawn


@cache
def _by_trial(type_: ScalarType, index_width: int) -> tuple[Array, Array, Array]:
    """All pools end to end, and for each trial the start and the size of its own."""
    kinds = pools(type_, index_width)
    ends = dict(zip(kinds, np.cumsum([len(pool) for pool in kinds.values()]), strict=True))
    sizes = np.array([[len(kinds[kind])] for kind in _PLAN[:TRIALS]])
    return (
        np.concatenate(list(kinds.values())),
        np.array([[ends[kind]] for kind in _PLAN[:TRIALS]]) - sizes,
        sizes,
    )
