"""Drawing the passes that run ahead of a kernel's usual pipeline, which then converts what they have left."""

import random

from spvcheck.compilers.releases import Release

_CLEANUPS = ("canonicalize", "cse", "canonicalize", "inline", "scf-for-to-while", "convert-scf-to-cf")
_DIALECTS = ("arith", "cf", "func", "scf", "memref", "vector", "math", "index", "ub")
_COMMONEST = 4
"""This many of the dialects are in most kernels with control flow, so their order matters most."""


def drawn(release: Release, source: random.Random) -> tuple[str, ...]:
    """Some conversions in any order, now and then with other passes before, among or after them."""
    dialects = [
        *source.sample(_DIALECTS[:_COMMONEST], source.choice((2, 2, 3))),
        *source.sample(_DIALECTS, 2),
    ]
    passes = [f"convert-{name}-to-spirv" for name in dict.fromkeys(dialects)]
    for _ in range(source.choice((0, 1, 1, 2))):
        passes.insert(source.randrange(len(passes) + 1), source.choice(_CLEANUPS))
    return tuple(f"--{name}" for name in passes if release.has_pass(name))
