"""Drawing the passes that run ahead of a kernel's usual pipeline, which then converts what they have left."""

import random

from spvcheck.compilers.releases import Release

_USUAL = ("arith", "cf", "memref")
_OCCASIONAL = ("func", "scf", "vector", "math", "index", "ub")
"""The first two convert whole functions, after which the order of the others matters little."""
_OTHER_PASSES = ("canonicalize", "cse", "canonicalize", "inline", "scf-for-to-while", "convert-scf-to-cf")


def drawn(release: Release, source: random.Random) -> tuple[str, ...]:
    """Some conversions in any order, now and then with other passes before, among or after them."""
    dialects = [*_USUAL, *source.sample(_OCCASIONAL, source.choice((0, 1, 2)))]
    passes = [f"convert-{name}-to-spirv" for name in dialects]
    passes += source.sample(_OTHER_PASSES, source.choice((0, 0, 1, 2)))
    source.shuffle(passes)
    return tuple(f"--{name}" for name in passes if release.has_pass(name))
