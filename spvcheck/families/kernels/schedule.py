"""The order in which a campaign sweeps ops and types, so that each gets its turn soon and none by luck."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import count

from spvcheck.ir.builtin import (
    F16,
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    INDEX,
    FloatType,
    IntegerType,
    ScalarType,
)
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase, Route
from spvcheck.ir.target import PRESETS, Target
from spvcheck.reference.lowering import lower
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.definition import FEATURES
from spvcheck.strategies.kernels import VECTORS, WILD_FLOATS, WILD_INTEGERS, WILD_VECTORS
from spvcheck.strategies.palette import Palette
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.sweeps import ONE_USE, Sweep, swept, takes, usual_uses
from spvcheck.triage.family import DrawConfig

NATIVE, EMULATING = replace(PRESETS["vulkan-full"], version=(1, 3)), PRESETS["vulkan1.1"]
OPENCL = replace(PRESETS["opencl"], capabilities=PRESETS["opencl"].capabilities | {"Float16", "Float64"})
ENOUGH_TRIALS = 6

Setting = tuple[tuple[ScalarType, ...], Target]

_ROUNDS: tuple[Setting, ...] = (
    ((I32, I8), NATIVE), ((F32, F16), NATIVE), ((I8,), EMULATING), ((I64, I16), NATIVE), ((F64,), NATIVE),
    ((I1,), NATIVE), ((IntegerType(4),), EMULATING), ((I16,), EMULATING), ((F16,), EMULATING),
    ((INDEX,), NATIVE),
)  # fmt: skip
"""Types share a kernel only where a compiler is likely to take both or neither."""
_ONE_WIDTH = ("math.ctlz", "memref.atomic_rmw", *ONE_USE)
"""Compilers or devices take these at some widths only."""
_LANES = VECTORS[:3]
"""Some ops decline one lane, so that is left to wild sweeps and to mixed kernels."""
_FLAGS = frozenset({"overflow flags", "truncation flags"})
"""One flagged use makes every trial that wraps undefined, for the other uses too."""
_ODDITIES = ("shapes", "shapes", "type", "type", "type", "both", "lacking")
"""What is odd about a wild sweep. A type that the target is lacking must be refused, or else be right."""
_SCALARS = {"shapes": ((I32,), (F32,)), "lacking": ((I64,), (F64,))}


@cache
def order(without: frozenset[str]) -> list[tuple[str, Setting]]:
    """Every op with its first types, then every op with its second, and so on."""
    source, turns = random.Random(0), []
    for name in (name for name in OPS if name not in without):
        suited = [
            (types, target) for types, target in _ROUNDS if takes(name)[isinstance(types[0], FloatType)]
        ]
        for number, setting in enumerate(suited[: 1 if OPS[name].rare else None] or _ROUNDS[:1]):
            turns.append((number + source.random(), name, setting))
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


def tame(
    start: int, config: DrawConfig, without: frozenset[str], source: random.Random
) -> Iterator[KernelCase]:
    turns = order(without)
    for place in count(start):
        name, setting = turns[place % len(turns)]
        if case := _runnable(name, setting, config, without, source):
            yield case


def folded(config: DrawConfig, without: frozenset[str], source: random.Random) -> Iterator[KernelCase]:
    turns = [(name, setting) for name, setting in order(without) if _may_fold(name)]
    while True:
        if case := _runnable(*source.choice(turns), config, without, source, fold=True):
            yield replace(case, passes=("inline", "canonicalize"))


def _may_fold(name: str) -> bool:
    return name.startswith(("arith.", "index.", "vector.")) and name not in ("vector.load", "vector.store")


def _runnable(
    name: str,
    setting: Setting,
    config: DrawConfig,
    without: frozenset[str],
    source: random.Random,
    *,
    fold: bool = False,
) -> KernelCase | None:
    """Made smaller until enough inputs suit it. None if the user's target lacks the type."""
    target, options = config.target or setting[1], Options(config.emulate is None)
    scalars = tuple(type_ for type_ in setting[0] if lower(type_, target, options).type)
    integers = tuple(type_ for type_ in (I32, I8, I64, I16) if lower(type_, target, options).type)
    floats = tuple(type_ for type_ in (F32, F16, F64) if lower(type_, target, options).type)
    if not (integers and floats and scalars):
        return None
    if name in _ONE_WIDTH:
        scalars = scalars[:1]
    if name == "arith.select" and not config.target:
        target = replace(target, version=(1, 4))  # The first in which one condition chooses between vectors.
    if source.random() < 0.8:
        without |= _FLAGS
    sweep = Sweep(
        name, scalars, Palette(integers, floats, _LANES), max(usual_uses(name), 3 * fold), folded=fold
    )
    if OPS[name].lanewise:
        sweep = replace(sweep, palette=Palette(integers, floats, (source.choice(_LANES),)))
    sweep = replace(sweep, compared=setting[1] == EMULATING)
    # One dialect at a time, a loop that carries an index or an emulated type is refused.
    routes: tuple[Route, ...] = ("gpu",) if name.startswith("scf.") else ("gpu", "gpu", "func")
    for kept in (scalars, (source.choice(scalars),), ()):
        case = _case(sweep, target, options, source.choice(routes), without, source)
        if obstacle(case):
            break
        if (promised := interpret(case).promised).sum() >= min(ENOUGH_TRIALS, len(promised)):
            break
        sweep = replace(sweep, scalars=kept, uses=(sweep.uses + 1) // 2, palette=Palette(integers, floats))
    return case


def wild(
    start: int, config: DrawConfig, without: frozenset[str], source: random.Random
) -> Iterator[KernelCase]:
    """Mostly odd shapes or an odd type, not both: whichever is refused first hides the other."""
    names = wild_order(without)
    opencl = [OPENCL] if config.release and config.release.kernel_flavour else []
    odd_vectors = tuple(one for one in WILD_VECTORS if one.shape or "rank-0 vectors" not in without)
    shaping = [name for name in dict.fromkeys(names) if name.startswith("vector.")]
    for place in count(start):
        name, odd, uses = names[place % len(names)], source.choice(_ODDITIES), source.choice((1, 2, 3))
        if place % 3 == 0 and shaping:
            # A refusal seldom hides a crash, so one kernel can try every shape for that.
            name, odd, uses = shaping[place // 3 % len(shaping)], "shapes", len(odd_vectors)
        integers, floats = _SCALARS.get(odd, (WILD_INTEGERS[1:], WILD_FLOATS[1:]))
        scalars: tuple[ScalarType, ...] = (*integers * takes(name)[0], *floats * takes(name)[1])
        palette = Palette(integers, floats, odd_vectors if odd in ("shapes", "both") else VECTORS)
        sweep = Sweep(name, (source.choice(scalars),), palette, uses, wild=odd != "lacking")
        targets = (EMULATING,) if odd == "lacking" else (NATIVE, EMULATING, EMULATING, *opencl)
        target = config.target or source.choice(targets)
        route: Route = source.choice(("gpu", "func", "func"))
        yield _case(sweep, target, Options(config.emulate is None), route, without, source)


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
