"""Drawn kernels through the user's `--passes`. The usual passes finish what those leave."""

import re
from dataclasses import replace
from itertools import takewhile

from spvcheck.compilers import dialect_passes
from spvcheck.compilers.recipe import Optimize
from spvcheck.compilers.releases import Release
from spvcheck.families.files import given_passes, runline
from spvcheck.families.kernels import pipelines
from spvcheck.families.passes import MAP_SPACES
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.spirv_module import DECORATE_LAYOUT, LOWER_ABI, TO_LLVM, UPDATE_VCE

_GPU_PASS = "convert-gpu-to-spirv"
_ALWAYS = (MAP_SPACES, "reconcile-unrealized-casts", LOWER_ABI, UPDATE_VCE)
"""Every kernel's pipeline has these in their places."""
_CONVERSION = re.compile(r".*-to-spirv")


def takes(arguments: tuple[str, ...]) -> bool:
    return {TO_LLVM, DECORATE_LAYOUT}.isdisjoint(name for name, _ in runline.passes([Optimize(arguments)]))


def applied(case: KernelCase, arguments: tuple[str, ...], release: Release) -> KernelCase | None:
    """None if the passes name the GPU pass, and that cannot take this kernel."""
    steps = [Optimize(arguments)]
    passes = [(name, options) for name, options in runline.passes(steps) if name not in _ALWAYS]
    conversions = [at for at, (name, _) in enumerate(passes) if _CONVERSION.fullmatch(name)]
    on_source = list(takewhile(lambda one: not dialect_passes.is_of_the_dialect(one[0]), passes))
    split = conversions[-1] + 1 if conversions else len(on_source)
    case = replace(
        case,
        before=tuple(
            f"--{name}={options}".rstrip("=") for name, options in passes[:split] if name != _GPU_PASS
        ),
        passes=tuple(f"{name}{{{options}}}" if options else name for name, options in passes[split:]),
    )
    if not conversions:
        return case
    options = replace(case.options, index_width=given_passes.index_width(steps))
    if _GPU_PASS not in dict(passes):
        return replace(case, options=options, route="lean")
    case = replace(case, options=options, route="gpu")
    return case if pipelines.route(case, release) == "gpu" else None
