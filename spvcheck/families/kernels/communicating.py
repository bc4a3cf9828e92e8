"""A batch's kernels with subgroup ops and barriers, each in a target that has what it needs."""

import random
from collections.abc import Iterator
from dataclasses import replace

from spvcheck.families.kernels.schedule import EMULATING, NATIVE, OPENCL
from spvcheck.ir.kernel import KernelCase
from spvcheck.semantics.ops import entry_of
from spvcheck.strategies.communication import SUBGROUP_SIZES, barrier_kernels, subgroup_kernels
from spvcheck.strategies.sampling import samples
from spvcheck.triage.family import DrawConfig

_TRIES = 64
_BARRIERS = 0.2
"""Their share."""


def communicating(config: DrawConfig, without: frozenset[str], source: random.Random) -> Iterator[KernelCase]:
    """The user's target stays as it is, so it gets only the ops that it allows."""
    given, opencl = config.target, [OPENCL] if config.release and config.release.kernel_flavour else []
    sizes = [one for one in SUBGROUP_SIZES if not given or one == given.subgroup_size]
    for _ in range(_TRIES if config.emulate is None else 0):
        target = given or source.choice((*[NATIVE] * 5, EMULATING, EMULATING, *opencl))
        if source.random() < _BARRIERS or not sizes:
            strategy = barrier_kernels(target, without)
        else:
            strategy = subgroup_kernels(target, without, sizes)
        case = next(samples(strategy, source.getrandbits(64)))
        if not given:
            yield case
        elif all(given.allows(name) for op in case.ops for name in entry_of(op).capabilities(op)):
            yield replace(case, target=given)
