"""Valid binaries that MLIR did not write: the reference's, glslang's, and what spirv-opt makes of those."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice

from spvcheck.errors import ToolError
from spvcheck.families.modules import module_shrinking
from spvcheck.families.modules.binary_shrinking import is_valid
from spvcheck.ir.program import Operation
from spvcheck.ir.spirv_module import BinaryCase, ModuleCase
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import emitter
from spvcheck.reference.elements import Refusal
from spvcheck.reference.serializer import UnserializableError, serialize
from spvcheck.strategies.glsl_shaders import shaders
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples
from spvcheck.tools import discovery, producers

REFERENCE, GLSLANG = "spvcheck's reference", "glslang"
_LAYOUTS = {False: REFERENCE, True: f"{REFERENCE}, with merged headers"}

_PASSES = (
    "--merge-blocks", "--ssa-rewrite", "--merge-return", "--inline-entry-points-exhaustive", "--ccp",
    "--scalar-replacement", "--eliminate-dead-code-aggressive", "--eliminate-dead-branches",
    "--loop-invariant-code-motion", "--loop-unswitch", "--loop-peeling", "--loop-unroll", "--code-sink",
    "--redundancy-elimination", "--simplify-instructions", "--combine-access-chains", "--private-to-local",
    "--convert-local-access-chains", "--fold-spec-const-op-composite", "--strip-debug", "--cfg-cleanup",
    "--eliminate-dead-members", "--upgrade-memory-model", "--if-conversion",
)  # fmt: skip
_USUAL = (("-O",), ("--ssa-rewrite", "--merge-blocks"))
_MOST_DRAWS = 200
"""From each producer, so that a broken one cannot hold up a batch for ever."""


def of_module(origin: ModuleCase) -> list[BinaryCase]:
    """The reference's binary in each of its layouts, and the usual optimizations of it."""
    written = _serialized(origin.module)
    optimized = (_optimized(case, passes) for case in written[:1] for passes in _USUAL)
    return list(dict.fromkeys([*written, *filter(None, optimized)]))


def of_smaller_modules(origin: ModuleCase, failure: Failure) -> Iterator[BinaryCase]:
    for smaller in module_shrinking.smaller(origin, failure):
        if isinstance(smaller, ModuleCase):
            yield from (replace(case, origin=smaller) for case in of_module(smaller))


def drawn(modules: Iterator[ModuleCase], seed: int) -> Iterator[BinaryCase]:
    """spirv-opt rewrites each of glslang's binaries, and half of the others."""
    chance = random.Random(seed)
    sources = [_from_modules(modules, chance), _from_shaders(seed), _from_kernels(seed)]
    for _ in range(_MOST_DRAWS):
        for case in islice(chance.choices(sources, (3, 4, 1))[0], 1):
            yield case
            if case.producer == GLSLANG or chance.random() < 0.5:
                passes = chance.choice((*_USUAL, chance.sample(_PASSES, chance.randint(1, 5))))
                yield from filter(None, [_optimized(case, passes)])


def _from_modules(modules: Iterator[ModuleCase], chance: random.Random) -> Iterator[BinaryCase]:
    for case in islice(modules, _MOST_DRAWS):
        if written := _serialized(case.module):
            # The first layout is much like MLIR's own, which the round trips try.
            yield written[0 if chance.random() < 0.25 else -1]


def _from_shaders(seed: int) -> Iterator[BinaryCase]:
    if glslang := _glslang():
        for shader in islice(samples(shaders(), seed), _MOST_DRAWS):
            # An older glslang lacks some options and extensions.
            with suppress(ToolError):
                case = BinaryCase(producers.compile_shader(glslang, shader.source, shader.options), GLSLANG)
                yield from filter(is_valid, [case])


def _from_kernels(seed: int) -> Iterator[BinaryCase]:
    for kernel in islice(samples(kernels(max_ops=3), seed), _MOST_DRAWS):
        with suppress(Refusal):
            yield from filter(is_valid, [BinaryCase(emitter.emit(kernel), REFERENCE)])


@cache
def _glslang() -> discovery.Glslang | None:
    """A campaign goes on without it, and says so."""
    with suppress(ToolError):
        return discovery.find_glslang()
    return None


def _serialized(module: Operation) -> list[BinaryCase]:
    """Under the module's own triple, or else a deduced one: tests state only what they are about."""
    for whole in (module, module.set("vce_triple", None)):
        with suppress(UnserializableError):
            layouts = (BinaryCase(serialize(whole, merged_headers=on), name) for on, name in _LAYOUTS.items())
            if valid := list(filter(is_valid, dict.fromkeys(layouts))):
                return valid
    return []


def _optimized(case: BinaryCase, passes: Sequence[str]) -> BinaryCase | None:
    data = producers.optimize(case.data, passes)
    new = BinaryCase(data, f"{case.producer}, then spirv-opt {' '.join(passes)}") if data else None
    return new if new and is_valid(new) else None
