"""A unit's kernels. Each batch enables its own few ops, targets and options, so rare ones get their turn."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from hypothesis import strategies as st

from spvcheck.families.family import Brief
from spvcheck.families.kernels import pipelines
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.target import PRESETS, Target
from spvcheck.reference.kernels.interpreter import interpret, obstacle
from spvcheck.reference.ops import OPS
from spvcheck.strategies.kernels import kernels, memory_kernels
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.targets import targets
from spvcheck.toolchain.releases import NEWEST, Release

_BATCH = 8
_KINDS = ("memory", "tame", "tame", "wild", *("tame",) * 3, "memory", *("tame",) * 5)
_OPENCL = {"tame": 0.015, "memory": 0.1, "wild": 0.25}
_WEIGHTS = {"arith": 8, "vector": 5, "memref": 2, "scf": 2, "math": 2, "index": 2}
"""Small dialects, whose ops have many forms, weigh above their size."""


def draw(brief: Brief) -> list[KernelCase]:
    source = random.Random(brief.seed)
    drawn: dict[KernelCase, None] = {}
    # Few targets a unit: each set of capabilities needs a Vulkan device of its own.
    vulkan = (
        [brief.target] if brief.target else list(islice(samples(targets(client="vulkan"), brief.seed), 2))
    )
    for batch in range(64 + brief.count):
        kind = (
            _KINDS[(brief.number * (brief.count // _BATCH or 1) + batch) % len(_KINDS)]
            if brief.release
            else "memory"
        )
        for case in islice(_batch(kind, vulkan, brief, source), _BATCH):
            if len(drawn) == brief.count:
                return list(drawn)
            if kind == "tame" and not _has_result(case) and source.random() < 0.9:
                continue
            if brief.release is None or brief.release.can_spell(pipelines.recipe(case, NEWEST).source):
                drawn[case] = None
    return list(drawn)


def _has_result(case: KernelCase) -> bool:
    """Kernels that no input suits are good for crashes only, so a few of them are enough."""
    return obstacle(case) is None and bool(interpret(case).promised.any())


def _batch(kind: str, vulkan: list[Target], brief: Brief, source: random.Random) -> Iterator[KernelCase]:
    release = brief.release
    wide = (release is None or release.wide_index) and brief.emulate is None and source.random() < 0.1
    wide = wide and (brief.target is None or brief.target.allows("Int64"))
    options = Options(brief.emulate is None and (wide or source.random() > 0.05), 64 if wide else 32)
    if not brief.target and kind != "wild":
        coherent = [_coherent(target) for target in vulkan] if options.emulate else [PRESETS["vulkan-full"]]
        vulkan = coherent if kind == "tame" else [*coherent, *coherent, *vulkan[:1]]
    choices = st.sampled_from(vulkan)
    if release and release.kernel_flavour and not brief.target and source.random() < _OPENCL[kind]:
        choices = targets(client="opencl")
    if kind == "memory" or release is None:
        strategy = memory_kernels(
            targets=choices, options=st.just(options), push_constants=release is None or source.random() < 0.1
        )
    else:
        without = lacking(release) | {
            name for name in OPS if wide and name.split(".")[0] in pipelines.BEYOND_GPU_PASS
        }
        names = [name for name, op in OPS.items() if name not in without and (kind == "wild" or not op.rare)]
        strategy = kernels(
            ops=_everything(names) if kind == "wild" else _swarm(names, source),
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


def _everything(names: list[str]) -> list[str]:
    """Wild kernels are few, so each may have any op. Odd types trouble lanewise ops all alike."""
    return [
        name
        for name in names
        for _ in range(1 if OPS[name].lanewise else 8 if OPS[name].effects or "load" in name else 4)
    ]
