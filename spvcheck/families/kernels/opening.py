"""A campaign's opening kernels: those that sweeps leave to luck, with many ops or variants side by side."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

from spvcheck.compilers.releases import Release
from spvcheck.families.kernels.schedule import NATIVE, opencl_order
from spvcheck.ir.builtin import F16, F32, I8, I32
from spvcheck.ir.kernel import KernelCase
from spvcheck.semantics.ops import OPS, collectives, matrices
from spvcheck.semantics.ops.collectives import ALL_REDUCE, SHUFFLE, SUBGROUP_REDUCE, GroupReduction
from spvcheck.semantics.ops.launch import IDS
from spvcheck.semantics.ops.memory import BUFFER, WORKGROUP
from spvcheck.strategies import combinators as st
from spvcheck.strategies.communication import barrier_kernels, each_reduction, each_shuffle
from spvcheck.strategies.image_kernels import each_texel
from spvcheck.strategies.kernels import each_atomic, each_read_only_space
from spvcheck.strategies.matrix_kernels import KHR_TARGET, NV_TARGET, each_step
from spvcheck.strategies.sweeps import side_by_side

Strategy = st.SearchStrategy[KernelCase]

_OPENCL_OPS = 9
"""In one kernel. PoCL is slow to build each, but one refused op loses the others."""


@lru_cache(maxsize=4)
def strategies(release: Release | None, without: frozenset[str]) -> list[Strategy]:
    """One for each kernel."""
    found = _on_opencl(without) if release and release.kernel_flavour else []
    if without.isdisjoint(IDS):
        found += _communicating(without)
    if release is None or release.image_loads:
        found += map(each_texel, (32, 16))
    found += (each_read_only_space(NATIVE, element) for element in (I32, I8, F16))
    found += (each_atomic(NATIVE, space) for space in (BUFFER, WORKGROUP))
    if (release is None or release.matrices) and matrices.MORE_STEPS.name not in without:
        target = NV_TARGET if release and release.can_spell(str(NV_TARGET)) else KHR_TARGET
        elements = (F32,) if matrices.INTEGERS.name in without else (F32, I32)
        found += (each_step(target, element) for element in elements)
    return found


def _on_opencl(without: frozenset[str]) -> list[Strategy]:
    """The ops on floats, for most of which OpenCL has instructions of its own."""
    steps = [
        (name, target)
        for name, (types, target) in opencl_order(without)
        if F32 in types and OPS[name].kind == "elementwise" and not OPS[name].rare
    ]
    # The newest are the likeliest to be refused, so they keep together.
    names = sorted((name for name, _ in steps), key=lambda name: OPS[name].since)
    starts = range(0, len(names), _OPENCL_OPS)
    return [side_by_side(names[at : at + _OPENCL_OPS], F32, steps[at][1], without) for at in starts]


def _communicating(without: frozenset[str]) -> Iterator[Strategy]:
    """Each form of reduction has its own kernels, since a fault in one may keep a kernel from running."""
    names = [name for name in (SUBGROUP_REDUCE, ALL_REDUCE) if name not in without]
    for name, uniform, size, element in product(names, (True, False), (None, 2), (I32, F32)):
        forms = [collectives.UNIFORM.name] * uniform + [collectives.CLUSTERS.name] * bool(size)
        if without.isdisjoint(forms) and not (size and name == ALL_REDUCE):
            yield each_reduction(NATIVE, name, GroupReduction(uniform=uniform, size=size), element, without)
    if SHUFFLE not in without:
        yield each_shuffle(NATIVE, without)
    yield barrier_kernels(NATIVE, without)
