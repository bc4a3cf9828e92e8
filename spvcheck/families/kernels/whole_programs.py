"""A batch's algorithms, and its kernels on physical buffers."""

import random
from collections.abc import Iterator
from itertools import islice

from spvcheck.families.kernels import schedule
from spvcheck.ir.kernel import KernelCase, is_memref
from spvcheck.semantics.ops import OPS
from spvcheck.strategies import address_spaces
from spvcheck.strategies import combinators as st
from spvcheck.strategies.algorithms import algorithm_kernels
from spvcheck.strategies.kernels import kernels, memory_kernels
from spvcheck.strategies.sampling import samples
from spvcheck.triage.family import DrawConfig


def algorithms(config: DrawConfig, without: frozenset[str], source: random.Random) -> Iterator[KernelCase]:
    target = config.target or source.choice((schedule.NATIVE, schedule.EMULATING))
    if config.emulate is not None or (config.release and not config.release.gpu_pass_lowers_scf_and_vector):
        return
    for case in islice(samples(algorithm_kernels(target, without), source.getrandbits(64)), 16):
        if without.isdisjoint(op.name for op in case.operations):
            yield case


def on_physical_buffers(
    config: DrawConfig, without: frozenset[str], source: random.Random
) -> Iterator[KernelCase]:
    """Copies between memrefs of any type, or a few uses of one op that takes a memref."""
    target = config.target or address_spaces.with_addresses(
        source.choice((schedule.NATIVE, schedule.EMULATING))
    )
    if config.emulate is not None or target.is_kernel or not target.allows(address_spaces.CAPABILITY):
        return
    names = [name for name, op in OPS.items() if op.access and name not in without and not op.rare]
    for _ in range(32):
        strategy = kernels(ops=[source.choice(names)], targets=st.just(target), max_ops=2, without=without)
        strategy = source.choice((strategy, strategy, memory_kernels(targets=st.just(target))))
        case = next(samples(strategy, source.getrandbits(64)))
        if any(map(is_memref, case.arguments)):
            yield address_spaces.in_physical_buffers(case)
