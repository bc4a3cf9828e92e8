"""The order in which a campaign sweeps ops and types, so that each gets its turn soon and none by luck."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import count

from spvcheck.families.family import Brief
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase, Route
from spvcheck.ir.target import PRESETS, Target
from spvcheck.ir.types import F16, F32, F64, I1, I8, I16, I32, I64, INDEX, FloatType, IntegerType, ScalarType
from spvcheck.reference.kernels.interpreter import interpret, obstacle
from spvcheck.reference.lowering import lower
from spvcheck.reference.ops import OPS
from spvcheck.reference.ops.definition import FEATURES
from spvcheck.strategies.kernel_builder import Palette
from spvcheck.strategies.kernels import VECTORS, WILD_FLOATS, WILD_INTEGERS, WILD_VECTORS
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.sweeps import Sweep, swept, takes, usual_uses

NATIVE, EMULATING = replace(PRESETS["vulkan-full"], version=(1, 3)), PRESETS["vulkan1.1"]
ENOUGH_TRIALS = 6

Setting = tuple[ScalarType, Target]

_SOON: tuple[Setting, ...] = (
    *((scalar, NATIVE) for scalar in (I32, F32, I8, F16, I64, F64, I16, I1)), (I8, EMULATING),
)  # fmt: skip
_LATER: tuple[Setting, ...] = (
    (I16, EMULATING), (IntegerType(4), EMULATING), (F16, EMULATING), (INDEX, NATIVE),
)  # fmt: skip
_FLAGS = frozenset({"overflow flags", "truncation flags"})
"""One flagged use makes every trial that wraps undefined, for the other uses too."""


def _settings(name: str, settings: tuple[Setting, ...]) -> list[Setting]:
    return [setting for setting in settings if takes(name)[isinstance(setting[0], FloatType)]]


@cache
def order(without: frozenset[str]) -> list[tuple[str, Setting]]:
    """Each op with each of its types. An op's turns are evenly spread, and the commoner types come first."""
    source, turns = random.Random(0), []
    for name in (name for name in OPS if name not in without):
        soon, later = _settings(name, _SOON) or [(I32, NATIVE)], _settings(name, _LATER)
        for start, settings in ((0, soon[:1]),) if OPS[name].rare else ((0, soon), (1, later)):
            phase = source.random()
            for place, setting in enumerate(source.sample(settings, len(settings))):
                turns.append((start + (place + phase) / len(settings), name, setting))
    return [(name, setting) for _, name, setting in sorted(turns, key=lambda turn: turn[0])]


@cache
def wild_order(without: frozenset[str]) -> list[str]:
    """Odd types trouble lanewise ops all alike, and ops on memory the most."""
    names = [
        name
        for name, op in OPS.items()
        if name not in without and any(takes(name))
        for _ in range(1 if op.lanewise else 8 if op.effects or "load" in name else 3)
    ]
    return random.Random(0).sample(names, len(names))


def tame(start: int, brief: Brief, without: frozenset[str], source: random.Random) -> Iterator[KernelCase]:
    turns = order(without)
    for place in count(start):
        name, setting = turns[place % len(turns)]
        if case := _runnable(name, setting, brief, without, source):
            yield case


def folded(brief: Brief, without: frozenset[str], source: random.Random) -> Iterator[KernelCase]:
    turns = [(name, setting) for name, setting in order(without) if _may_fold(name)]
    while True:
        if case := _runnable(*source.choice(turns), brief, without, source, fold=True):
            yield replace(case, passes=("inline", "canonicalize"))


def _may_fold(name: str) -> bool:
    return name.startswith(("arith.", "index.", "vector.")) and name not in ("vector.load", "vector.store")


def _runnable(
    name: str,
    setting: Setting,
    brief: Brief,
    without: frozenset[str],
    source: random.Random,
    *,
    fold: bool = False,
) -> KernelCase | None:
    """Made smaller until enough inputs suit it. None if the user's target lacks the type."""
    scalar, target, options = setting[0], brief.target or setting[1], Options(brief.emulate is None)
    integers = tuple(type_ for type_ in (I32, I8, I64, I16) if lower(type_, target, options).type)
    floats = tuple(type_ for type_ in (F32, F16, F64) if lower(type_, target, options).type)
    if not (integers and floats and lower(scalar, target, options).type):
        return None
    if source.random() < 0.8:
        without |= _FLAGS
    sweep = Sweep(
        name, scalar, Palette(integers, floats, VECTORS), max(usual_uses(name), 3 * fold), folded=fold
    )
    if OPS[name].lanewise:
        sweep = replace(sweep, palette=Palette(integers, floats, (source.choice(VECTORS[:3]),)))
    sweep = replace(sweep, compared=target == EMULATING)
    for _ in range(3):
        case = _case(sweep, target, options, source.choice(("gpu", "gpu", "func")), without, source)
        if obstacle(case):
            break
        if (promised := interpret(case).promised).sum() >= min(ENOUGH_TRIALS, len(promised)):
            break
        sweep = replace(sweep, uses=(sweep.uses + 1) // 2, palette=Palette(integers, floats))
    return case


def wild(start: int, brief: Brief, without: frozenset[str], source: random.Random) -> Iterator[KernelCase]:
    """Mostly odd shapes or an odd type, not both: whichever is refused first hides the other."""
    names = wild_order(without)
    odd_vectors = tuple(one for one in WILD_VECTORS if one.shape or "rank-0 vectors" not in without)
    for place in count(start):
        name, odd = names[place % len(names)], source.choice(("shapes", "shapes", "type", "type", "both"))
        integers, floats = ((I32,), (F32,)) if odd == "shapes" else (WILD_INTEGERS[1:], WILD_FLOATS[1:])
        scalars: tuple[ScalarType, ...] = (*integers * takes(name)[0], *floats * takes(name)[1])
        palette = Palette(integers, floats, VECTORS if odd == "type" else odd_vectors)
        sweep = Sweep(name, source.choice(scalars), palette, source.choice((1, 2, 3)), wild=True)
        target = brief.target or source.choice((NATIVE, EMULATING, EMULATING))
        route: Route = source.choice(("gpu", "func", "func"))
        yield _case(sweep, target, Options(brief.emulate is None), route, without, source)


def _case(
    sweep: Sweep,
    target: Target,
    options: Options,
    route: Route,
    without: frozenset[str],
    source: random.Random,
) -> KernelCase:
    ops = next(samples(swept(sweep, frozenset((*OPS, *FEATURES)) - without), source.getrandbits(64)))
    return KernelCase(ops, target, options, route, seed=source.getrandbits(16))
