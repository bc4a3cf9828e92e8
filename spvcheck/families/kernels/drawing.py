"""A batch's kernels: sweeps that take ops and types in turn, and batches that each mix their own few ops."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.kernels import pipelines, schedule
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.target import PRESETS, Target
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.ops import OPS
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernels import SPIRV_PASSES, kernels, memory_kernels
from spvcheck.strategies.launches import launch_kernels
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.targets import targets
from spvcheck.triage.family import DrawConfig

_BATCH = 4
_SHARES = {"sweep": 14, "wild sweep": 7, "memory": 11, "launch": 1, "folded": 5, "wild": 4, "tame": 22}
_EARLY_SHARES = {"sweep": 45, "wild sweep": 5, "memory": 6, "launch": 2, "folded": 1, "wild": 1, "tame": 4}
"""Until every sweep has had its turn. After that, ops that meet each other have more to show."""
_SMALL_BATCHES = 2
"""A campaign's first batches are too small for their turns, so they take those that come last."""
_OPENCL = {"tame": 0.04, "memory": 0.12, "wild": 0.3}
_WEIGHTS = {"arith": 8, "vector": 5, "memref": 2, "scf": 2, "math": 2, "index": 2}
"""Small dialects, whose ops have many forms, weigh above their size."""
_PASSES = (SPIRV_PASSES[:1], SPIRV_PASSES, ("spirv-canonicalize-gl", "cse"), SPIRV_PASSES[2:])
"""A batch takes one row: where pipelines cannot share a start of mlir-opt, each costs one."""
_WEBGPU = "spirv-webgpu-prepare"


def draw(config: DrawConfig, batch_size: int) -> list[KernelCase]:
    source = random.Random(config.seed)
    strides, starts = _schedule(config, batch_size)
    # Few targets a batch: on a GPU, each set of features needs a logical device of its own.
    vulkan = (
        [config.target] if config.target else list(islice(samples(targets(client="vulkan"), config.seed), 2))
    )
    streams = {kind: _stream(kind, starts.get(kind, 0), vulkan, config, source) for kind in strides}
    drawn: dict[KernelCase, None] = {}
    for kind in islice(cycle(_mixed(strides)), 256 + 16 * config.count):
        if len(drawn) == config.count:
            break
        case = next(streams[kind], None)
        if case and (
            config.release is None or config.release.can_spell(pipelines.recipe(case, NEWEST).source)
        ):
            drawn[case] = None
    return list(drawn)


def _schedule(config: DrawConfig, batch_size: int) -> tuple[dict[str, int], dict[str, int]]:
    """How many kernels of each kind a full batch has, and how many the batches before this one had."""
    if config.release is None:
        return {"memory": batch_size}, {}
    early, later = (
        {kind: max(1, share * batch_size // sum(shares.values())) for kind, share in shares.items()}
        for shares in (_EARLY_SHARES, _SHARES)
    )
    first_pass = -(-len(schedule.order(frozenset(lacking(config.release)))) // early["sweep"])
    number = config.number - _SMALL_BATCHES
    starts = {
        kind: min(number, first_pass) * early[kind] + max(0, number - first_pass) * later[kind]
        for kind in early
    }
    return early if number < first_pass else later, starts


def _mixed(strides: dict[str, int]) -> list[str]:
    """The kinds of a full batch, evenly spread."""
    places = [((number + 0.5) / stride, kind) for kind, stride in strides.items() for number in range(stride)]
    return [kind for _, kind in sorted(places)]


def _stream(
    kind: str, start: int, vulkan: list[Target], config: DrawConfig, source: random.Random
) -> Iterator[KernelCase]:
    release = config.release
    without = frozenset(lacking(release) if release else ())
    if kind == "sweep":
        yield from (
            _for_webgpu(case, config, source) for case in schedule.tame(start, config, without, source)
        )
    elif kind == "wild sweep":
        yield from schedule.wild(start, config, without, source)
    elif kind == "folded":
        yield from schedule.folded(config, without, source) if "func.call" not in without else ()
    elif kind == "launch":
        if release and release.has_op("gpu.global_id") and config.emulate is None:
            target = config.target or source.choice((schedule.NATIVE, schedule.EMULATING))
            yield from samples(launch_kernels(target), source.getrandbits(64))
    else:
        passes = tuple(filter((release or NEWEST).has_pass, _PASSES[config.number % len(_PASSES)]))
        while True:
            for case in islice(_batch(kind, vulkan, config, source), _BATCH):
                if kind != "tame" or _has_result(case) or source.random() < 0.1:
                    yield replace(case, passes=passes) if case.passes else case


def _for_webgpu(case: KernelCase, config: DrawConfig, source: random.Random) -> KernelCase:
    """That pass spells out extended arithmetic. It also assumes away NaN, so it is kept from floats."""
    extended = any(op.name.endswith("_extended") for op in case.ops)
    wanted = extended and (config.release or NEWEST).has_pass(_WEBGPU) and source.random() < 0.4
    return replace(case, passes=(_WEBGPU,)) if wanted else case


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
    if not config.target and kind != "wild":
        coherent = [_coherent(target) for target in vulkan] if options.emulate else [PRESETS["vulkan-full"]]
        vulkan = coherent if kind == "tame" else [*coherent, *coherent, *vulkan[:1]]
    choices = st.sampled_from(vulkan)
    if release and release.kernel_flavour and not config.target and source.random() < _OPENCL[kind]:
        choices = targets(client="opencl")
    if kind == "memory" or release is None:
        strategy = memory_kernels(
            targets=choices, options=st.just(options), push_constants=release is None or source.random() < 0.1
        )
    else:
        without = lacking(release) | {
            name for name in OPS if wide and name.split(".")[0] in pipelines.BEYOND_GPU_PASS
        }
        names = [name for name, op in OPS.items() if name not in without and not op.rare]
        strategy = kernels(
            ops=schedule.wild_order(frozenset(without)) if kind == "wild" else _swarm(names, source),
            targets=choices,
            options=st.just(options),
            max_ops=source.choice((2, 5, 10) if kind == "wild" else (2, 4, 4, 8, 12)),
            wild=kind == "wild",
            without=without,
        )
    return samples(strategy, source.getrandbits(64))


def _coherent(target: Target) -> Target:
    """Without storage for integers that it cannot compute with: MLIR declines nearly every use of that."""
    widths = [width for width in ("8", "16") if not target.allows(f"Int{width}")]
    lame = {
        name for name in target.capabilities if "Storage" in name and any(width in name for width in widths)
    }
    return replace(target, capabilities=target.capabilities - lame)


def lacking(release: Release) -> set[str]:
    """The ops and forms of ops that a release cannot parse, or has no pass for."""
    forms = {
        "overflow flags": release.overflow_flags,
        "dynamic positions": release.dynamic_positions,
        "integer loops": release.integer_loops,
        "poison lanes": release.poison_positions,
        "truncation flags": release.truncation_flags,
        "rounding modes": release.rounding_modes,
        "fastmath flags": release.fastmath_flags,
        "unsigned loops": release.unsigned_loops,
        "atomic xor": release.atomic_xor,
        "rank-0 vectors": release.rank0_arithmetic,
        "rank-0 casts": release.rank0_shape_casts,
    }
    ops = {
        name
        for name in OPS
        if not release.has_op(name) or not release.has_pass(f"convert-{name.split('.')[0]}-to-spirv")
    }
    return ops | {form for form, known in forms.items() if not known}


def _by_dialect(names: list[str]) -> tuple[list[list[str]], list[float]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(name.split(".")[0], []).append(name)
    return list(groups.values()), [_WEIGHTS.get(dialect, 0.5) for dialect in groups]


def _swarm(names: list[str], source: random.Random) -> list[str]:
    """A few ops from a few dialects."""
    chosen = source.choices(*_by_dialect(names), k=source.choice((1, 2, 3)))
    picks = (source.choice(group) for group in chosen for _ in range(source.choice((2, 3, 5))))
    return list(dict.fromkeys(picks))
