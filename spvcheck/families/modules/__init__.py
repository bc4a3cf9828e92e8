"""SPIR-V dialect types, modules for the dialect's passes and its serializer, and memory spaces."""

import random
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import islice

from hypothesis.strategies import SearchStrategy

from spvcheck.compilers.compiler import RunRecipes
from spvcheck.compilers.recipe import NO_DIALECT, Recipe, Trace
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.errors import InputError
from spvcheck.families.modules import recipes, reduction, titles, traits, type_reduction
from spvcheck.families.modules.recipes import Case
from spvcheck.families.passes import MAP_SPACES
from spvcheck.ir import stored
from spvcheck.ir.case import Json
from spvcheck.ir.memref_programs import SpacesCase
from spvcheck.ir.modules import DECORATE_LAYOUT, LOWER_ABI, UPDATE_VCE, DialectTypeCase
from spvcheck.ir.parser import parse_target
from spvcheck.oracles.completion import CompletionByStage
from spvcheck.oracles.module_validity import BlockLayout, ValidModule
from spvcheck.oracles.round_trip import Acceptance, RoundTrip
from spvcheck.oracles.space_map import SpaceMap
from spvcheck.oracles.triple import TargetLookup
from spvcheck.oracles.verdict import Failure
from spvcheck.strategies.combinators import builds
from spvcheck.strategies.dialect_types import dialect_types, near_miss_types
from spvcheck.strategies.memref_programs import memref_programs
from spvcheck.strategies.modules import module_cases
from spvcheck.strategies.sampling import samples
from spvcheck.triage.cause import Cause
from spvcheck.triage.family import DrawConfig, Family

PIPELINES = (
    ((UPDATE_VCE,), ()),
    ((LOWER_ABI, UPDATE_VCE), (DECORATE_LAYOUT,)),
    ((UPDATE_VCE,), (LOWER_ABI,)),
    (("inline", "canonicalize"), ("spirv-unify-aliased-resource",)),
    ((UPDATE_VCE,), ("spirv-rewrite-inserts",)),
    ((), (DECORATE_LAYOUT, "canonicalize", LOWER_ABI, UPDATE_VCE)),
)
"""Each batch takes one row, so that its batches stay large."""

_OP = re.compile(r"\bspirv\.[A-Z][\w.]*")


class Modules(Family[Case]):
    name = "modules"
    batch_size = 100
    oracles = (
        CompletionByStage(),
        Acceptance(),
        SpaceMap(),
        TargetLookup(),
        RoundTrip(),
        BlockLayout(),
        ValidModule(),
    )

    def supports(self, release: Release | None) -> bool:
        return release is not None and release.modules

    def draw(self, config: DrawConfig) -> list[Case]:
        release = config.release or NEWEST
        knows, seeds = _knows(release), random.Random(config.seed)
        # A third of a batch are types or, in half of the batches, programs of memrefs.
        side: list[SearchStrategy[Case]] = [_type_cases(dialect_types), _type_cases(near_miss_types)]
        if config.number % 2 != config.number // len(PIPELINES) % 2 and release.has_pass(MAP_SPACES):
            side = [memref_programs()]
        main = [
            module_cases(passes=tuple(filter(release.has_pass, passes)), knows=knows)
            for passes in PIPELINES[config.number % len(PIPELINES)]
        ]
        cases: dict[Case, None] = {}
        for strategies, total in ((side, config.count // 3), (main, config.count)):
            for left, strategy in zip(range(len(strategies), 0, -1), strategies, strict=True):
                drawn = (_aimed(case, config) for case in samples(strategy, seeds.getrandbits(64)))
                fresh = (case for case in drawn if case not in cases and _is_readable(case, release))
                for case in islice(fresh, (total - len(cases)) // left):
                    cases[case] = None
        return list(cases)

    def run_recipes(self, cases: Sequence[Case], release: Release, run: RunRecipes) -> list[Trace]:
        return super().run_recipes(cases, release, run) if release.modules else [NO_DIALECT] * len(cases)

    def recipe(self, case: Case, release: Release | None) -> Recipe:
        return recipes.recipe(case, release or NEWEST)

    def smaller(self, case: Case, failure: Failure) -> Iterable[Case]:
        match case:
            case DialectTypeCase():
                return map(DialectTypeCase, type_reduction.smaller_dialect_types(case.type))
            case SpacesCase():
                return reduction.smaller_programs(case)
        if failure.property == "sufficient-triple":
            return reduction.smaller_allowing(case, parse_target(failure.expected))
        return reduction.smaller_module_cases(case)

    def traits(self, case: Case, failure: Failure | None) -> frozenset[str]:
        return traits.traits(case, failure)

    def blame(self, case: Case, failure: Failure) -> frozenset[str]:
        return traits.blame(case, failure)

    def cause(self, failure: Failure, blame: frozenset[str]) -> Cause:
        return traits.cause(failure, blame)

    def title(self, case: Case, failure: Failure) -> str:
        return titles.title(case, failure)

    def coverage(self, case: Case) -> Iterable[tuple[str, str]]:
        return set(traits.coverage(case))

    def to_json(self, case: Case) -> Json:
        encoded: Json = stored.encode(case)
        return encoded

    def from_json(self, encoded: Json) -> Case:
        case = stored.decode(encoded)
        if not isinstance(case, Case):
            raise InputError("the stored case is no dialect type, module or program of memrefs")
        return case


@cache
def _type_cases(types: Callable[[], SearchStrategy[object]]) -> SearchStrategy[Case]:
    return builds(DialectTypeCase, types())


@cache
def _knows(release: Release) -> Callable[[str], bool]:
    @lru_cache(maxsize=1024)
    def knows(text: str) -> bool:
        return release.can_spell(text) and all(map(release.has_dialect_op, _OP.findall(text)))

    return knows


def _is_readable(case: Case, release: Release) -> bool:
    return release.can_spell(recipes.source(case))


def _aimed(case: Case, config: DrawConfig) -> Case:
    return (
        replace(case, target=config.target)
        if config.target and not isinstance(case, DialectTypeCase)
        else case
    )


FAMILY = Modules()
