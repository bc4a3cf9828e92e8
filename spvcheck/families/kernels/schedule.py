"""The order in which a campaign sweeps ops and types, so that each comes soon and none by luck."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, islice

from spvcheck.ir.builtin import F32, F64, I32, I64, FloatType, ScalarType
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase, Route, kernel
from spvcheck.ir.parser import types_named
from spvcheck.ir.target import PRESETS, Target
from spvcheck.semantics.dataflow import narrowed, without_dead_ops
from spvcheck.semantics.interpreter import interpret, obstacle, unspoiled
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.definition import RANK_0_VECTORS, OpDef
from spvcheck.strategies.chains import chained
from spvcheck.strategies.kernel_builder import Palette
from spvcheck.strategies.kernels import ALL_FLOATS, ALL_INTEGERS, ALL_VECTORS, VECTORS, lowerable
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.sweeps import Sweep, swept, takes, usual_uses
from spvcheck.triage.family import DrawConfig

NATIVE, EMULATING = replace(PRESETS["vulkan-full"], version=(1, 3)), PRESETS["vulkan1.1"]
OPENCL = replace(PRESETS["opencl"], capabilities=PRESETS["opencl"].capabilities | {"Float16", "Float64"})
ENOUGH_TRIALS = 6
_CHAINED_OPS = 2

Setting = tuple[tuple[ScalarType, ...], Target]

_ROUNDS: list[Setting] = [
    (types_named(names), target)
    for names, target in (
        ("i32 i8", NATIVE), ("f32 f16", NATIVE), ("i8", EMULATING), ("i64 i16", NATIVE), ("f64", NATIVE),
        ("i1", NATIVE), ("i4", EMULATING), ("i16", EMULATING), ("f16", EMULATING), ("index", NATIVE),
    )
]  # fmt: skip
"""Types share a kernel only where a compiler is likely to take both or neither."""
_OPENCL_ROUNDS: list[Setting] = [
    (types_named(names), replace(OPENCL, capabilities=OPENCL.capabilities - {"Float16"} | {"GenericPointer"}))
    for names in ("f32 f64", "i32 i64")
]
"""PoCL has no f16."""
_LANES = VECTORS[:3]
"""Some ops decline one lane, so that is left to unrestricted sweeps and to mixed kernels."""
_FLAGS = frozenset({"overflow flags", "truncation flags"})
"""One flagged use makes every trial that wraps undefined, for the other uses too."""
_ODDITIES = ("shapes", "shapes", "type", "type", "type", "both", "lacking")
"""What is odd about an unrestricted sweep. A type that the target lacks must be refused, or be right."""
_INTEGERS, _FLOATS = types_named("i32 i8 i64 i16"), types_named("f32 f16 f64")
_SCALARS = {"shapes": ((I32,), (F32,)), "lacking": ((I64,), (F64,))}


@cache
def order(without: frozenset[str]) -> list[tuple[str, Setting]]:
    """Every op with its first types, then every op with its second, and so on."""
    source, plan = random.Random(0), []
    for name in (name for name in OPS if name not in without):
        suited = [
            (types, target) for types, target in _ROUNDS if takes(name)[isinstance(types[0], FloatType)]
        ]
        for number, setting in enumerate(suited[: 1 if OPS[name].rare else None] or _ROUNDS[:1]):
            plan.append((number + source.random(), name, setting))
    return [(name, setting) for _, name, setting in sorted(plan, key=lambda step: step[0])]


@cache
def opencl_order(without: frozenset[str]) -> list[tuple[str, Setting]]:
    """The math dialect comes first: it has instructions of its own for OpenCL, and some ops only there."""
    plan = [
        (name, (types, target))
        for name in OPS
        for types, target in _OPENCL_ROUNDS
        if name not in without and takes(name)[isinstance(types[0], FloatType)]
    ]
    random.Random(0).shuffle(plan)
    return sorted(plan, key=lambda step: (OPS[step[0]].dialect != "math", not OPS[step[0]].rare))


@cache
def unrestricted_order(without: frozenset[str]) -> list[str]:
    """Odd types trouble lanewise ops all alike, and ops on memory the most."""
    names = [
        name
        for name, op in OPS.items()
        if name not in without and any(takes(name))
        for _ in range(1 if op.lanewise else 8 if op.access else 3)
    ]
    return random.Random(0).sample(names, len(names))


@dataclass(frozen=True)
class Sweeps:
    """The streams of one batch. `start` is how many sweeps of that kind the batches before it had."""

    config: DrawConfig
    without: frozenset[str]
    source: random.Random

    def runnable(self, start: int, *, opencl: bool = False) -> Iterator[KernelCase]:
        plan = (opencl_order if opencl else order)(self.without)
        plan = [step for step in plan if is_aimed(step[0], self.config)]
        return _until_none_suits(
            (self._runnable(*plan[place % len(plan)]) for place in count(start)), len(plan)
        )

    def folded(self) -> Iterator[KernelCase]:
        plan = [(name, setting) for name, setting in order(self.without) if _may_fold(OPS[name])]
        plan = [step for step in plan if is_aimed(step[0], self.config)]
        cases = (self._runnable(*self.source.choice(plan), fold=True) for _ in count())
        for case in _until_none_suits(cases, 8 * len(plan)):
            yield replace(case, passes=("inline", "canonicalize"))

    def chains(self, start: int) -> Iterator[KernelCase]:
        """The ops that may fold, a few at a time and in turn."""
        names = _chained_ops(self.without)
        if not (aimed := [name for name in names if is_aimed(name, self.config)]):
            return
        target = self.config.target or NATIVE
        options = Options(self.config.emulate is None)
        for place in count(start * _CHAINED_OPS, _CHAINED_OPS):
            own = [aimed[(place + step) % len(aimed)] for step in range(_CHAINED_OPS)]
            integers = lowerable((I32, self.source.choice(_INTEGERS)), target, options)
            palette = Palette(integers, vectors=(self.source.choice(_LANES),))
            strategy = chained(own, names, palette, self.without | _FLAGS)
            passes = self.source.choice((("canonicalize",), ("canonicalize",), ("cse", "canonicalize")))
            # A chain of divisors may always end in zero.
            drawn = (self._settled(case, target) for case in samples(strategy, self.source.getrandbits(64)))
            case, results = next((case, results) for case in drawn if (results := unspoiled(case)))
            module = without_dead_ops(kernel(case.arguments, case.ops, results))
            yield replace(narrowed(case, module.entry.ops[-1].entry.body, results), passes=passes)

    def unrestricted(self, start: int) -> Iterator[KernelCase]:
        """Mostly odd shapes or an odd type, not both: whichever is refused first hides the other."""
        config, without, choice = self.config, self.without, self.source.choice
        if not (names := [name for name in unrestricted_order(without) if is_aimed(name, config)]):
            return
        opencl = [OPENCL] if config.release and config.release.kernel_flavour else []
        odd_vectors = tuple(one for one in ALL_VECTORS if one.shape or RANK_0_VECTORS.name not in without)
        shaping = [name for name in dict.fromkeys(names) if OPS[name].dialect == "vector"]
        for place in count(start):
            name, odd, uses = names[place % len(names)], choice(_ODDITIES), choice((1, 2, 3))
            if place % 3 == 0 and shaping:
                # A refusal seldom hides a crash, so one kernel can try every shape for that.
                name, odd, uses = shaping[place // 3 % len(shaping)], "shapes", len(odd_vectors)
            integers, floats = _SCALARS.get(odd, (ALL_INTEGERS[1:], ALL_FLOATS[1:]))
            scalar = choice((*integers * takes(name)[0], *floats * takes(name)[1]))
            palette = Palette(integers, floats, odd_vectors if odd in ("shapes", "both") else VECTORS)
            sweep = Sweep(name, (scalar,), palette, uses, unrestricted=odd != "lacking")
            targets = (EMULATING,) if odd == "lacking" else (NATIVE, EMULATING, EMULATING, *opencl)
            yield self._case(sweep, config.target or choice(targets), ("gpu", "func", "func"), without)

    def _runnable(self, name: str, setting: Setting, *, fold: bool = False) -> KernelCase | None:
        """Made smaller until enough inputs suit it. None if the user's target lacks the type."""
        entry, (types, usual), source = OPS[name], setting, self.source
        target = self.config.target or replace(usual, version=max(usual.version, entry.version))
        options = Options(self.config.emulate is None)
        scalars, integers, floats = (lowerable(one, target, options) for one in (types, _INTEGERS, _FLOATS))
        if not (integers and floats and scalars):
            return None
        scalars = scalars[:1] if entry.one_width else scalars
        without = self.without | _FLAGS if source.random() < 0.8 else self.without
        palette = Palette(integers, floats, (source.choice(_LANES),) if entry.lanewise else _LANES)
        uses = max(usual_uses(name), 3 * fold)
        sweep = Sweep(name, scalars, palette, uses, folded=fold, compared=usual == EMULATING)
        # One dialect at a time, a loop that carries an index or an emulated type is refused.
        routes: tuple[Route, ...] = ("gpu",) if entry.dialect in ("scf", "affine") else ("gpu", "gpu", "func")
        for kept in (scalars, (source.choice(scalars),), ()):
            case = self._case(sweep, target, routes, without)
            if obstacle(case) or (promised := interpret(case).promised).sum() >= min(
                ENOUGH_TRIALS, len(promised)
            ):
                break
            sweep = replace(
                sweep, scalars=kept, uses=(sweep.uses + 1) // 2, palette=Palette(integers, floats)
            )
        return case

    def _case(
        self, sweep: Sweep, target: Target, routes: Sequence[Route], without: frozenset[str]
    ) -> KernelCase:
        route = self.source.choice(routes)
        case = next(samples(swept(sweep, without), self.source.getrandbits(64)))
        return self._settled(case, target, route)

    def _settled(self, case: KernelCase, target: Target, route: Route = "gpu") -> KernelCase:
        options, seed = Options(self.config.emulate is None), self.source.getrandbits(16)
        return replace(case, target=target, options=options, route=route, seed=seed, solved_inputs=False)


def is_aimed(name: str, config: DrawConfig) -> bool:
    """Without `--ops`, every op is."""
    return not config.aim.ops or (OPS[name].stands_for or name) in config.aim.ops


def _until_none_suits(cases: Iterator[KernelCase | None], tries: int) -> Iterator[KernelCase]:
    while case := next(filter(None, islice(cases, tries)), None):
        yield case


def _may_fold(entry: OpDef) -> bool:
    return entry.dialect in ("arith", "index", "vector") and not entry.access


@cache
def _chained_ops(without: frozenset[str]) -> list[str]:
    """Those that compute lane by lane. Ops of the index dialect become the same instructions."""
    entries = (
        op for name, op in OPS.items() if name not in without and op.dialect == "arith" and not op.rare
    )
    return [op.name for op in entries if op.kind == "elementwise"]
