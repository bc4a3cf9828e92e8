"""A batch's kernels: sweeps that take ops and types in turn, and batches that each mix their own few ops."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, islice

from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.kernels import opening, pass_orders, pipelines, schedule, whole_programs
from spvcheck.families.kernels.communicating import communicating
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.target import PRESETS, Target
from spvcheck.oracles.special_values import suits
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.ops import OPS, entry_of
from spvcheck.semantics.ops.launch import IDS
from spvcheck.semantics.ops.specials import FLOAT_CONTROLS
from spvcheck.strategies import combinators as st
from spvcheck.strategies.image_kernels import image_kernels
from spvcheck.strategies.kernels import SPIRV_PASSES, kernels, memory_kernels
from spvcheck.strategies.launches import launch_kernels
from spvcheck.strategies.matrix_kernels import EMULATING_TARGET, KHR_TARGET, NV_TARGET, matrix_kernels
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.targets import targets
from spvcheck.triage.family import NO_AIM, DrawConfig

_BATCH = 4
_ORDERS = 2
"""Of passes in one batch. Each costs a start of mlir-opt."""
_KINDS = (
    "sweep",
    "chains",
    "reordered",
    "unrestricted sweep",
    "memory",
    "launch",
    "folded",
    "unrestricted",
    "runnable",
    "opencl sweep",
    "communicating",
    "matrices",
    "images",
    "algorithms",
    "physical",
)
_EARLY_SHARES = (43, 3, 5, 5, 6, 2, 1, 1, 4, 1, 5, 1, 1, 1, 2)
_SHARES = (14, 3, 5, 7, 11, 1, 5, 4, 20, 2, 5, 1, 1, 2, 3)
"""Until every sweep has been drawn, and after: then ops that meet each other have more to show."""
_SMALL_BATCHES = 2
"""A campaign's first batches are too small for their share of sweeps, so they take the last ones."""
_OPENING = 10
"""Opening kernels in one batch. They take the places that the shares leave, and some of `communicating`."""
_OPENCL = {"runnable": 0.04, "memory": 0.12, "unrestricted": 0.3}
_SPECIAL_VALUES, _FLOAT_CONTROLS = (
    {"sweep": 1, "communicating": 1, "folded": 1, "launch": 0.5, "runnable": 0.3, "memory": 0.1},
    0.25,
)
_WEIGHTS = {"arith": 8, "vector": 5, "memref": 2, "scf": 2, "math": 2, "index": 2, "cf": 1, "affine": 1}
"""Small dialects, whose ops have many forms, weigh above their size."""
_PASSES = (SPIRV_PASSES[:1], SPIRV_PASSES, ("spirv-canonicalize-gl", "cse"), SPIRV_PASSES[2:])
"""A batch takes one row: where pipelines cannot share a start of mlir-opt, each costs one."""


def streams(config: DrawConfig, batch_size: int) -> list[tuple[int, Iterator[KernelCase]]]:
    source, chance = random.Random(config.seed), random.Random(f"special values {config.seed}")
    strides, starts = _schedule(config, batch_size)
    # Few targets a batch: on a GPU, each set of features needs a logical device of its own.
    vulkan = (
        [config.target] if config.target else list(islice(samples(targets(client="vulkan"), config.seed), 2))
    )
    # No sweep may lose its place, since the next batch starts after it.
    strides["communicating"] -= max(0, sum(strides.values()) + len(_opening(config)) - batch_size)
    return [
        (share, _finished(_stream(kind, starts[kind], vulkan, config, source), kind, config, chance))
        for kind, share in strides.items()
    ]


def opening_kernels(config: DrawConfig) -> Iterator[KernelCase]:
    source = random.Random(f"opening {config.seed}")
    cases = (next(samples(strategy, source.getrandbits(64))) for strategy in _opening(config))
    return _finished(cases, "opening", config, source)


def _opening(config: DrawConfig) -> list[opening.Strategy]:
    """Their targets and ops are fixed, so a user who chooses either gets none."""
    start = (config.number - _SMALL_BATCHES) * _OPENING
    if start < 0 or config.target or config.emulate is not None or config.aim != NO_AIM:
        return []
    return opening.strategies(config.release, _lacking(config))[start : start + _OPENING]


def _finished(
    cases: Iterable[KernelCase], kind: str, config: DrawConfig, chance: random.Random
) -> Iterator[KernelCase]:
    cases = (_with_special_values(_unsolved(case), kind, config, chance) for case in cases)
    if release := config.release:
        return (case for case in cases if _is_spelt(case, release))
    # The reference has no passes. It is the control for the prover too, so every kernel goes there.
    return (replace(case, passes=(), prove=config.prove and case.launch.invocations == 1) for case in cases)


def _is_spelt(case: KernelCase, release: Release) -> bool:
    """Ops are drawn as the newest release spells them. Printing is wasted on those that steering discards."""
    is_newest = release.major >= NEWEST.major
    return release.can_spell(str(case.target) if is_newest else pipelines.recipe(case, NEWEST).source)


def _unsolved(case: KernelCase) -> KernelCase:
    """z3 is slow to find what one kernel's inputs lack, and the next kernel with that op mostly has it."""
    return replace(case, solved_inputs=False) if case.solved_inputs else case


def _with_special_values(
    case: KernelCase, kind: str, config: DrawConfig, chance: random.Random
) -> KernelCase:
    """Every sweep of floats, and some other kernels. A few of them get a target with float controls."""
    if not suits(case) or chance.random() >= _SPECIAL_VALUES.get(kind, 0):
        return case
    target = case.target
    if not (config.target or target.is_kernel) and chance.random() < _FLOAT_CONTROLS:
        target = replace(target, capabilities=target.capabilities | {FLOAT_CONTROLS})
    return replace(case, target=target, special_values=True)


def _lacking(config: DrawConfig) -> frozenset[str]:
    return pipelines.lacking(config.release) if config.release else frozenset()


def _schedule(config: DrawConfig, batch_size: int) -> tuple[dict[str, int], dict[str, int]]:
    """How many kernels of each kind a full batch has, and how many the batches before this one had."""
    early, later = (
        {kind: max(1, share * batch_size // sum(shares)) for kind, share in zip(_KINDS, shares, strict=True)}
        for shares in (_EARLY_SHARES, _SHARES)
    )
    first_pass = -(-len(schedule.order(_lacking(config))) // early["sweep"])
    number = config.number - _SMALL_BATCHES
    starts = {
        kind: min(number, first_pass) * early[kind] + max(0, number - first_pass) * later[kind]
        for kind in early
    }
    return early if number < first_pass else later, starts


def _stream(
    kind: str, start: int, vulkan: list[Target], config: DrawConfig, source: random.Random
) -> Iterator[KernelCase]:
    release = config.release
    without = _lacking(config)
    sweeps = schedule.Sweeps(config, without, source)
    if kind == "sweep":
        yield from (_with_own_pass(case, release or NEWEST, source) for case in sweeps.runnable(start))
    elif kind == "opencl sweep":
        if release and release.kernel_flavour and not config.target:
            yield from sweeps.runnable(max(start, 0), opencl=True)
    elif kind == "unrestricted sweep":
        yield from sweeps.unrestricted(start)
    elif kind == "communicating":
        yield from communicating(config, without, source)
    elif kind == "chains":
        yield from sweeps.chains(start)
    elif kind == "reordered":
        yield from _reordered(start, config, source)
    elif kind == "algorithms":
        yield from whole_programs.algorithms(config, without, source)
    elif kind == "physical":
        yield from whole_programs.on_physical_buffers(config, without, source)
    elif kind == "folded":
        yield from sweeps.folded()
    elif kind == "matrices":
        if config.emulate is None and (target := _matrix_target(config, source)):
            yield from samples(matrix_kernels(target, without), source.getrandbits(64))
    elif kind == "images":
        if not config.target and (release is None or release.image_loads) and config.emulate is None:
            yield from samples(image_kernels(), source.getrandbits(64))
    elif kind == "launch":
        if without.isdisjoint(IDS) and config.emulate is None:
            target = config.target or source.choice((schedule.NATIVE, schedule.EMULATING))
            yield from samples(launch_kernels(target), source.getrandbits(64))
    else:
        passes = tuple(filter((release or NEWEST).has_pass, _PASSES[config.number % len(_PASSES)]))
        while True:
            for case in map(_unsolved, islice(_batch(kind, vulkan, config, source), _BATCH)):
                if kind != "runnable" or _has_result(case) or source.random() < 0.1:
                    yield replace(case, passes=passes) if case.passes else case


def _reordered(start: int, config: DrawConfig, source: random.Random) -> Iterator[KernelCase]:
    """Small kernels around one op of control flow, in turn, whose conversions run in a drawn order."""
    release, without = config.release or NEWEST, _lacking(config)
    names = [name for name, op in OPS.items() if name not in without and not op.rare]
    holders = [name for name in names if OPS[name].kind == "control"]
    # Branches have as many forms as the other ops together.
    holders = [one for name in holders for one in (name, *(name for name in holders if OPS[name].stands_for))]
    orders = [pass_orders.drawn(release, source) for _ in range(_ORDERS)]
    for place in count(start):
        ops = [holders[place % len(holders)]] * 3 + _swarm(names, config, source)[:1]
        target = config.target or source.choice((schedule.NATIVE, schedule.EMULATING))
        options = Options(config.emulate is None)
        strategy = kernels(
            ops=ops, targets=st.just(target), options=st.just(options), max_ops=2, without=without
        )
        case = next(samples(strategy, source.getrandbits(64)))
        yield replace(case, route="lean", before=orders[place // 2 % _ORDERS] if config.release else ())


def _matrix_target(config: DrawConfig, source: random.Random) -> Target | None:
    if config.release and not config.release.matrices:
        return None
    if target := config.target:
        return (
            target if target.allows("CooperativeMatrixKHR") or target.allows("CooperativeMatrixNV") else None
        )
    if config.release and config.release.can_spell(str(NV_TARGET)):
        return NV_TARGET
    return source.choice((KHR_TARGET,) * 7 + (EMULATING_TARGET,))


def _with_own_pass(case: KernelCase, release: Release, source: random.Random) -> KernelCase:
    """Now and then, with the passes that rewrite just what its ops lower to."""
    passes = tuple(
        dict.fromkeys(name for op in case.ops for name in entry_of(op).passes if release.has_pass(name))
    )
    return replace(case, passes=passes) if passes and source.random() < 0.4 else case


def _has_result(case: KernelCase) -> bool:
    """Kernels that no input suits are good for crashes only, so a few of them are enough."""
    return obstacle(case) is None and bool(interpret(case).promised.any())


def _batch(
    kind: str, vulkan: list[Target], config: DrawConfig, source: random.Random
) -> Iterator[KernelCase]:
    release = config.release
    wide = (release is None or release.wide_index) and config.emulate is None and source.random() < 0.1
    wide = wide and (config.target is None or config.target.allows("Int64"))
    options = Options(config.emulate is None and (wide or source.random() > 0.05), 64 if wide else 32)
    if not config.target and kind != "unrestricted":
        coherent = [_coherent(target) for target in vulkan] if options.emulate else [PRESETS["vulkan-full"]]
        vulkan = coherent if kind == "runnable" else [*coherent, *coherent, *vulkan[:1]]
    choices = st.sampled_from(vulkan)
    if release and release.kernel_flavour and not config.target and source.random() < _OPENCL[kind]:
        choices = targets(client="opencl")
    if kind == "memory":
        strategy = memory_kernels(
            targets=choices, options=st.just(options), push_constants=release is None or source.random() < 0.3
        )
    else:
        without = _lacking(config) | {
            name for name, op in OPS.items() if release and wide and op.dialect in pipelines.BEYOND_GPU_PASS
        }
        names = [name for name, op in OPS.items() if name not in without and not op.rare]
        every = schedule.unrestricted_order(without)
        every = [name for name in every if schedule.is_aimed(name, config)] or every
        strategy = kernels(
            ops=every if kind == "unrestricted" else _swarm(names, config, source),
            targets=choices,
            options=st.just(options),
            max_ops=source.choice((2, 5, 10) if kind == "unrestricted" else (2, 4, 4, 8, 12)),
            wild=kind == "unrestricted",
            without=without,
        )
    return samples(strategy, source.getrandbits(64))


def _coherent(target: Target) -> Target:
    """Without storage for integers that it cannot compute with: MLIR declines nearly every use of that."""
    widths = [width for width in ("8", "16") if not target.allows(f"Int{width}")]
    unusable = {
        name for name in target.capabilities if "Storage" in name and any(width in name for width in widths)
    }
    return replace(target, capabilities=target.capabilities - unusable)


def _swarm(names: list[str], config: DrawConfig, source: random.Random) -> list[str]:
    """A few ops from a few dialects. Under `--ops`, the first half are among those."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(OPS[name].dialect, []).append(name)
    weights = [_WEIGHTS.get(dialect, 0.5) for dialect in groups]
    chosen = source.choices(list(groups.values()), weights, k=source.choice((1, 2, 3)))
    picks = (source.choice(group) for group in chosen for _ in range(source.choice((2, 3, 5))))
    swarm = list(dict.fromkeys(picks))
    aimed = [name for name in names if schedule.is_aimed(name, config)] if config.aim.ops else []
    return [*source.choices(aimed, k=len(swarm)), *swarm] if aimed else swarm
