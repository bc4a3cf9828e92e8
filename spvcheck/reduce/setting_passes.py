"""Passes over what goes with a program: its target and its pipeline."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from spvcheck.compilers.recipe import Optimize, Step
from spvcheck.ir import grammar
from spvcheck.ir.builtin import I1, I8, FloatType, IntegerType, MemRefType, Type
from spvcheck.ir.target import DEFAULT_TARGET, PRESETS, Target
from spvcheck.reduce.mending import runs
from spvcheck.reduce.simpler_types import shorter
from spvcheck.reduce.type_passes import scalar_in
from spvcheck.reference import requirements, spaces

T = TypeVar("T")

_CLIENTS = frozenset({"Shader", "Kernel", "Addresses"})
_FINISHING = re.compile(r"lower-abi-attrs|update-vce|--pass-pipeline")


def fewer(items: Sequence[T]) -> Iterator[tuple[T, ...]]:
    """Without all, half, a quarter and so on of the items."""
    for run in runs(range(len(items))):
        yield tuple(item for place, item in enumerate(items) if place not in run)


def plainer_targets(target: Target) -> Iterator[Target]:
    """The presets, the usual version, and fewer capabilities and extensions."""
    if target.is_kernel:
        yield from (replace(DEFAULT_TARGET, capabilities=_CLIENTS - {"Shader"}), PRESETS["opencl"])
    yield from (DEFAULT_TARGET, replace(target, version=DEFAULT_TARGET.version))
    optional = sorted(target.capabilities - {"Shader", "Kernel"})
    for kept in fewer(optional):
        lesser = replace(target, capabilities=target.capabilities.difference(optional).union(kept))
        yield from (_with_own_extensions(lesser), lesser)
    for name in optional:
        implied = grammar.enumerant("Capability", name).capabilities
        yield replace(target, capabilities=(target.capabilities - {name}).union(implied))
    yield replace(target, extensions=target.extensions | DEFAULT_TARGET.extensions)
    yield from (replace(target, extensions=frozenset(kept)) for kept in fewer(sorted(target.extensions)))


def equipped(types: Iterable[Type], within: Target | None = None) -> Target:
    """The default target with what makes the types' scalars native: all of it, or what `within` has."""
    wanted: set[str] = set()
    for type_ in types:
        stored = isinstance(type_, MemRefType)
        scalar = I8 if stored and scalar_in(type_) == I1 else scalar_in(type_)
        if isinstance(scalar, IntegerType | FloatType) and requirements.is_spirv_scalar(scalar):
            place = spaces.storage_class(getattr(type_, "space", None), opencl=False)
            needs = [*requirements.scalar_needs(scalar, None), *requirements.scalar_needs(scalar, place)]
            wanted.update(name for need in needs for name in need.capabilities[:1])
    kept = {name for name in wanted if within is None or within.allows(name)}
    return _with_own_extensions(replace(DEFAULT_TARGET, capabilities=DEFAULT_TARGET.capabilities | kept))


def _with_own_extensions(target: Target) -> Target:
    """With just the extensions that its capabilities come with."""
    names = {
        one for name in target.capabilities for one in grammar.enumerant("Capability", name).extensions[-1:]
    }
    return replace(
        target, extensions=frozenset(names).union(() if target.is_kernel else DEFAULT_TARGET.extensions)
    )


def fewer_passes(steps: tuple[Step, ...], *, finished: bool) -> Iterator[tuple[Step, ...]]:
    """And fewer options. A valid binary must be `finished` by the ABI and VCE passes: keep those."""

    def needed(arguments: tuple[str, ...]) -> list[str]:
        return [name for name in _FINISHING.findall(" ".join(arguments)) if finished or name.startswith("-")]

    for number, step in enumerate(steps):
        if isinstance(step, Optimize):
            for arguments in _fewer_arguments(step.arguments):
                if needed(arguments) == needed(step.arguments):
                    yield (*steps[:number], Optimize(arguments), *steps[number + 1 :])


def _fewer_arguments(arguments: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    yield from fewer(arguments)
    for number, argument in enumerate(arguments):
        name, _, value = argument.partition("=")
        # The brackets make a list of the passes where the release has no anchor around them.
        changed = [f"{name}={new[1:-1]}" for new in shorter(f"({value})")] if "pipeline" in name else [name]
        for new in changed:
            if not new.endswith("=") and "()" not in new:
                yield (*arguments[:number], new.replace("{}", ""), *arguments[number + 1 :])
