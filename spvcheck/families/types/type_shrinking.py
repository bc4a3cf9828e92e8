"""Simpler cases. None gains a trait, so that reduction cannot drift from one cause to another."""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.families.types.type_causes import traits
from spvcheck.ir import grammar
from spvcheck.ir.builtin import MemRefType, StorageClassAttr
from spvcheck.ir.case import Options, TypeCase
from spvcheck.ir.parser import parse_type
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce.setting_passes import equipped, plainer_targets
from spvcheck.reduce.simpler_types import SHAPES, oddness, replacements
from spvcheck.reduce.type_passes import magnitude
from spvcheck.reference import spaces

_NAMES = "f32 i32 i8 f16 i16 i1 i4 f64 i64 index bf16 f8E5M2 si32 ui32 ui8 i3 f80 i128"
_SCALARS = tuple(map(parse_type, _NAMES.split()))
"""A representative of each kind of scalar."""


def smaller(case: TypeCase, failure: Failure) -> list[TypeCase]:
    own, weight = traits(case, failure), _weight(case)
    ranked = []
    for candidate in dict.fromkeys(_candidates(case)):
        its_traits, its_weight = traits(candidate, failure), _weight(candidate)
        if its_traits < own or (its_traits == own and its_weight < weight):
            # A huge shape can fail for a reason of its own, so every small one is tried first.
            ranked.append((("huge" in its_traits, len(its_traits), its_weight), candidate))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])]


def _weight(case: TypeCase) -> tuple[int, ...]:
    """Orders cases that have the same traits."""
    type, target = case.type, case.target
    distance = (
        len(target.capabilities ^ DEFAULT_TARGET.capabilities)
        + len(target.extensions ^ DEFAULT_TARGET.extensions)
        + (target.version != DEFAULT_TARGET.version)
        + (case.options != Options())
    )
    wraps_to_0 = getattr(type, "shape", None) == SHAPES[-1]  # A length that wraps to 1 is a clearer example.
    return oddness(type), distance, wraps_to_0, magnitude(type), len(grammar.implied(target.capabilities))


def _candidates(case: TypeCase) -> Iterator[TypeCase]:
    types = [case.type, *replacements(case.type, lambda scalar: _SCALARS)]
    memref = case.type if isinstance(case.type, MemRefType) and case.target.is_kernel else None
    if memref and (name := spaces.storage_class(memref.space, opencl=True)):
        types.append(replace(memref, space=StorageClassAttr(name)))  # Means the same under Vulkan.
    for type in dict.fromkeys(types):
        for target in (DEFAULT_TARGET, equipped([type]), case.target):
            yield TypeCase(type, target, case.options)
    yield from (replace(case, target=target) for target in plainer_targets(case.target))
    for options in (replace(case.options, emulate=True), replace(case.options, index_width=32)):
        yield replace(case, options=options)
        yield TypeCase(case.type, DEFAULT_TARGET, options)
