"""The types family: one type, lowered as the argument of a function."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse, islice
from typing import TypeVar

from spvcheck.compilers.compiler import RunRecipes
from spvcheck.compilers.recipe import Recipe, Trace
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.errors import InputError
from spvcheck.families.types import faulty_types, probe, type_causes, type_shrinking
from spvcheck.families.types.divergences import Divergences
from spvcheck.ir.builtin import MemRefType, ScalarType, TensorType, lane_of
from spvcheck.ir.case import Json, Options, TypeCase
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.target import Target
from spvcheck.oracles.completion import Completion
from spvcheck.oracles.lowered_type import ArrayLayout, ElementTypes, MemorySpace, ReadableType
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import spaces
from spvcheck.strategies import combinators as st
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.targets import options, targets
from spvcheck.strategies.types import types
from spvcheck.triage.family import DrawConfig, Family
from spvcheck.triage.finding import Trigger

T = TypeVar("T")

TARGETS_PER_TYPE = 10
"""Drawing a type and solving its queries cost more than testing it, so each meets several targets."""
TARGETS_PER_LONE_TYPE = 3
"""For a type that needs a module of its own, which costs as much as ten other types."""
FEWEST_TYPES = 32
"""A small batch finds more with many types than with many targets."""


class Types(Family[TypeCase]):
    name = "types"
    batch_size = 6000
    learns = False
    oracles = (Completion(), ReadableType(), MemorySpace(), ElementTypes(), ArrayLayout(), Divergences())

    def supports(self, release: Release | None) -> bool:
        return True

    def strategies(self, config: DrawConfig) -> list[tuple[int, Iterator[TypeCase]]]:
        return [(1, _crossed(config))]

    def run_recipes(self, cases: Sequence[TypeCase], release: Release, run: RunRecipes) -> list[Trace]:
        return probe.ask(cases, release, run)

    def recipe(self, case: TypeCase, release: Release | None) -> Recipe:
        return probe.recipe([case], release or NEWEST)

    smaller = staticmethod(type_shrinking.smaller)
    traits = staticmethod(type_causes.traits)
    cause = staticmethod(type_causes.cause)

    def trigger(self, case: TypeCase, failure: Failure, toolchain: Toolchain) -> Trigger | None:
        may_follow = failure.kind == "requirements"
        root = may_follow and faulty_types.leading_to(failure, [case], self, toolchain)
        return Trigger(root=root) if root else None

    def coverage(self, case: TypeCase) -> Iterable[tuple[str, str]]:
        source = case.type
        scalar = lane_of(source.element if isinstance(source, MemRefType | TensorType) else source)
        if isinstance(scalar, ScalarType):
            yield "type", str(scalar)
        if not isinstance(source, ScalarType):
            yield "type", type(source).__name__.removesuffix("Type").lower()
        if isinstance(source, MemRefType):
            yield "storage class", spaces.storage_class(source.space, opencl=case.target.is_kernel) or "none"

    def to_json(self, case: TypeCase) -> Json:
        return {
            "type": str(case.type),
            "target": case.target.vce,
            "emulate": case.options.emulate,
            "index_width": case.options.index_width,
        }

    def from_json(self, stored: Json) -> TypeCase:
        chosen = Options(bool(stored["emulate"]), int(stored["index_width"]))
        return TypeCase(parse_type(stored["type"]), parse_target(stored["target"]), chosen)


def _crossed(config: DrawConfig) -> Iterator[TypeCase]:
    """A module's worth of types at a time, with each of several targets."""
    drawn_types, settings = _spellable(samples(types(), config.seed), config.release), _settings(config)
    per_module = min(probe.PER_MODULE, max(config.count // TARGETS_PER_TYPE, FEWEST_TYPES))
    while batch := list(islice(drawn_types, per_module)):
        for number, (target, chosen) in enumerate(islice(settings, TARGETS_PER_TYPE)):
            crossed = (TypeCase(type, target, chosen) for type in batch)
            yield from crossed if number < TARGETS_PER_LONE_TYPE else filterfalse(probe.goes_alone, crossed)


def _spellable(stream: Iterator[T], release: Release | None) -> Iterator[T]:
    return (value for value in stream if release is None or release.can_spell(str(value)))


def _settings(config: DrawConfig) -> Iterator[tuple[Target, Options]]:
    release = config.release
    if config.target and release and not release.can_spell(str(config.target)):
        raise InputError(f"MLIR {release.major} does not know all of the target {config.target.vce}")
    both = release is None or release.kernel_flavour
    drawn = (
        st.just(config.target) if config.target else targets(client=None if both else "vulkan", unusual=True)
    )
    widths = (probe.INDEX_WIDTH,) if release else (32, 64)
    chosen = samples(options(index_widths=widths), config.seed + 2)
    if config.emulate is not None:
        chosen = (Options(config.emulate, one.index_width) for one in chosen)
    return zip(_spellable(samples(drawn, config.seed + 1), release), chosen, strict=True)


FAMILY = Types()
