"""SPIR-V dialect types, modules for the dialect's passes and its serializer, and memory spaces."""

import random
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from hypothesis.strategies import SearchStrategy

from spvcheck.compilers import dialect_passes
from spvcheck.compilers.compiler import RunRecipes
from spvcheck.compilers.dialect_passes import CANONICALIZE, DORMANT
from spvcheck.compilers.recipe import NO_DIALECT, Optimize, Recipe, Trace
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.files import runline
from spvcheck.families.modules import (
    binaries,
    binary_causes,
    binary_shrinking,
    binary_sources,
    llvm_cases,
    llvm_causes,
    module_causes,
    module_departure,
    module_recipes,
    module_shrinking,
    module_traits,
    module_trigger,
    near_misses,
)
from spvcheck.families.passes import MAP_SPACES
from spvcheck.ir import program
from spvcheck.ir.case import Json
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.printer import stored_text
from spvcheck.ir.reader import read_generic
from spvcheck.ir.spirv_dialect import PointerType, StructReference, walk
from spvcheck.ir.spirv_module import (
    DECORATE_LAYOUT,
    LOWER_ABI,
    TO_LLVM,
    UPDATE_VCE,
    BinaryCase,
    DialectTypeCase,
    ModuleCase,
    NearMiss,
    SpacesCase,
    written_types,
)
from spvcheck.oracles.completion import CompletionByStage, Survival
from spvcheck.oracles.deserialization import Deserialization, Reserialization
from spvcheck.oracles.llvm_conversion import SameResultInLlvm
from spvcheck.oracles.meaning import KeepsMeaning
from spvcheck.oracles.module_validity import BlockLayout, ValidModule
from spvcheck.oracles.reprinting import Reprinting
from spvcheck.oracles.round_trip import Acceptance, RoundTrip
from spvcheck.oracles.serialization import OWN_BINARY, Misprint, Refusals, Serialization
from spvcheck.oracles.space_map import SpaceMap
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.triple import TargetLookup
from spvcheck.oracles.verdict import Failure, Judgement
from spvcheck.reference.dialect import broken_rules
from spvcheck.reference.serializer import UnserializableError, serialize
from spvcheck.semantics.ops import ENTRIES, SPIRV_OPS
from spvcheck.strategies.combinators import builds, one_of
from spvcheck.strategies.dialect_types import dialect_types, near_miss_types
from spvcheck.strategies.memref_programs import memref_programs
from spvcheck.strategies.module_values import Scope
from spvcheck.strategies.module_variations import varied_cases
from spvcheck.strategies.modules import module_cases
from spvcheck.strategies.op_modules import op_cases
from spvcheck.strategies.sampling import samples
from spvcheck.tools.discovery import MlirTools
from spvcheck.triage.cause import Cause, Traits
from spvcheck.triage.departure import Departure
from spvcheck.triage.family import DrawConfig, Family
from spvcheck.triage.finding import Trigger

Case = module_recipes.Case | BinaryCase | NearMiss

PIPELINES: tuple[tuple[tuple[str, ...], ...], ...] = (
    ((UPDATE_VCE,), ()),
    ((LOWER_ABI, UPDATE_VCE), (DECORATE_LAYOUT,)),
    ((UPDATE_VCE,), (LOWER_ABI,)),
    ((), (DECORATE_LAYOUT, CANONICALIZE, LOWER_ABI, UPDATE_VCE)),
)
"""The usual ways to a binary. A batch takes one row, so that many of its cases share a run of mlir-opt."""
SINGLE_PASSES = 3
"""How many of the build's passes a batch runs alone, beside canonicalization."""
NEAR_MISSES = 12
"""Their share of a batch, of about 35. Most cost little, as the verifier refuses them."""

_MEANING: KeepsMeaning[Any] = KeepsMeaning(module_recipes.before_passes)
_OP = re.compile(r"\bspirv\.[A-Z][\w.]*")


class Modules(Family[Case]):
    name = "modules"
    batch_size = 200
    oracles = (
        CompletionByStage(),
        Survival(),
        Deserialization(),
        Reserialization(),
        Acceptance(),
        SpaceMap(),
        TargetLookup(),
        RoundTrip(),
        BlockLayout(),
        ValidModule(),
        Refusals(),
        SameResultInLlvm(),
        Reprinting(),
        Serialization(),
        _MEANING,
    )
    cross_checks = (
        Reserialization(),
        _MEANING,
        Serialization(),
        Misprint(),
    )

    def supports(self, release: Release | None) -> bool:
        return release is not None and release.modules

    def strategies(self, config: DrawConfig) -> list[tuple[int, Iterator[Case]]]:
        release, scope = config.release or NEWEST, Scope(favoured=config.aim.ops)

        def stream(strategy: SearchStrategy[module_recipes.Case], number: int) -> Iterator[Case]:
            drawn = (_aimed(case, config) for case in samples(strategy, config.seed + number))
            return (case for case in drawn if release.can_spell(module_recipes.source(case)))

        if config.aim.passes:
            own = own_passes(config.aim.passes, config.tools, release)
            aimed = [
                (3, module_cases(passes=own, knows=_knows(release), scope=scope)),
                (1, op_cases(passes=own, knows=_knows(release), favoured=config.aim.ops)),
            ]
            if own == (TO_LLVM,):
                aimed = llvm_cases.strategies(config.tools, release, _knows(release), config.aim.ops)
            return [(share, stream(strategy, number)) for number, (share, strategy) in enumerate(aimed)]

        # Some of a batch are types or, in half of the batches, programs of memrefs.
        shares: list[tuple[int, SearchStrategy[module_recipes.Case]]]
        shares = [(1, builds(DialectTypeCase, types())) for types in (dialect_types, near_miss_types)]
        if config.number % 2 != config.number // len(PIPELINES) % 2 and release.has_pass(MAP_SPACES):
            shares = [(2, memref_programs())]
        for passes in PIPELINES[config.number % len(PIPELINES)]:
            known = tuple(filter(release.has_pass, passes))
            shares.append((2, module_cases(passes=known, knows=_knows(release), scope=scope)))
        for share, passes in explored(config):
            shares.append((share, module_cases(passes=passes, knows=_knows(release), scope=scope)))
        if config.number % 2 and release.has_pass(TO_LLVM):
            shares += llvm_cases.strategies(config.tools, release, _knows(release), config.aim.ops)
        shares.append((1, varied_cases(_knows(release))))
        shares.append((2, op_cases(passes=(UPDATE_VCE,), knows=_knows(release), favoured=config.aim.ops)))
        shares.append(
            (
                1,
                op_cases(
                    passes=(CANONICALIZE,) * (config.number % 2),
                    knows=_knows(release),
                    favoured=config.aim.ops,
                ),
            )
        )
        streams = [(share, stream(strategy, number)) for number, (share, strategy) in enumerate(shares)]
        modules = samples(module_cases(knows=_knows(release)), config.seed + len(shares))
        streams.append((NEAR_MISSES, _near_misses(config, release)))
        return streams if release.iree else [*streams, (2, binary_sources.drawn(modules, config.seed))]

    def ops(self, release: Release | None) -> Collection[str]:
        names = (name for name in (*SPIRV_OPS, *ENTRIES) if name.startswith("spirv."))
        return {name for name in names if not release or release.has_dialect_op(name)}

    def ops_of(self, case: Case) -> Iterable[str]:
        held = case.origin if isinstance(case, BinaryCase) else case
        return [op.name for op in program.walk(held.module)] if held and hasattr(held, "module") else ()

    def takes(self, passes: tuple[str, ...], release: Release | None, tools: MlirTools | None) -> bool:
        return bool(own_passes(passes, tools, release or NEWEST))

    def run_recipes(self, cases: Sequence[Case], release: Release, run: RunRecipes) -> list[Trace]:
        return super().run_recipes(cases, release, run) if release.modules else [NO_DIALECT] * len(cases)

    def recipe(self, case: Case, release: Release | None) -> Recipe:
        if isinstance(case, NearMiss):
            return near_misses.recipe(case, release or NEWEST)
        if isinstance(case, BinaryCase):
            return binaries.recipe(case)
        return module_recipes.recipe(case, release or NEWEST)

    def reproducer(self, case: Case, release: Release | None) -> Recipe:
        return binaries.reproducer(case) if isinstance(case, BinaryCase) else self.recipe(case, release)

    def smaller(self, case: Case, failure: Failure) -> Iterable[Case]:
        if isinstance(case, NearMiss):
            return near_misses.smaller(case)
        if isinstance(case, BinaryCase):
            if case.origin:
                return binary_sources.of_smaller_modules(case.origin, failure)
            return binary_shrinking.smaller(case, failure)
        return module_shrinking.smaller(case, failure)

    def finer(self, case: Case, failure: Failure) -> Iterable[Case]:
        return binary_shrinking.renumbered(case) if isinstance(case, BinaryCase) else ()

    def traits(self, case: Case, failure: Failure | None) -> Traits:
        if isinstance(case, NearMiss):
            return near_misses.traits(case, failure)
        if isinstance(case := _at_fault(case, failure), BinaryCase):
            return binary_causes.traits(case)
        return module_traits.traits(case, failure)

    def confirm(self, case: Case, failure: Failure, toolchain: Toolchain) -> Judgement:
        if isinstance(case, ModuleCase) and case.converts and failure.kind == "wrong-result":
            # The conversion folds first.
            (folded,) = self.examine([replace(case, passes=(CANONICALIZE,))], toolchain)
            if wrong := next((one for one in folded.failures if one.kind == failure.kind), None):
                failure = failure.with_evidence({llvm_causes.FOLDED: wrong.message})
        return super().confirm(case, failure, toolchain)

    def cause(self, case: Case, failure: Failure) -> Cause:
        if isinstance(case, NearMiss):
            return near_misses.cause(case, failure)
        if isinstance(case := _at_fault(case, failure), BinaryCase):
            return binary_causes.cause(case, failure)
        return module_causes.cause(case, failure)

    def trigger(self, case: Case, failure: Failure, toolchain: Toolchain) -> Trigger | None:
        return module_trigger.trigger(case, failure) if isinstance(case, ModuleCase) else None

    def bulk(self, case: Case) -> int:
        if isinstance(case, NearMiss):
            return near_misses.bulk(case)
        if isinstance(case, BinaryCase):
            return binary_shrinking.bulk(case)
        return 0 if isinstance(case, DialectTypeCase) else len(case.module.entry.ops)

    def departure(self, case: Case, failure: Failure, toolchain: Toolchain) -> Departure | None:
        if isinstance(case, BinaryCase):
            return module_departure.of_binary(self.reproducer(case, toolchain.release).source, failure)
        return module_departure.of_module(case, failure, toolchain) if isinstance(case, ModuleCase) else None

    def coverage(self, case: Case) -> Iterator[tuple[str, str]]:
        if isinstance(case, NearMiss):
            yield "near miss", case.op
            return
        if isinstance(case, BinaryCase):
            yield from binaries.coverage(case)
            return
        if isinstance(case, SpacesCase):
            yield "pass", MAP_SPACES
            return
        yield from (("pass", dialect_passes.bare(name)) for name in getattr(case, "passes", ()))
        types = {case.type} if isinstance(case, DialectTypeCase) else set(written_types(case.module))
        for part in {part for type in types if not broken_rules(type) for part in walk(type)}:
            if isinstance(part, PointerType):
                yield "storage class", part.storage_class
            if not isinstance(part, StructReference):
                yield "type", str(part).partition("<")[0]

    def to_json(self, case: Case) -> Json:
        if isinstance(case, NearMiss):
            return near_misses.to_json(case)
        if isinstance(case, BinaryCase):
            return binaries.to_json(case)
        if isinstance(case, DialectTypeCase):
            return {"type": str(case.type)}
        stored = {"module": stored_text(case.module), "target": case.target and case.target.vce}
        if isinstance(case, SpacesCase):
            return {**stored, "client": case.client}
        return {**stored, "passes": list(case.passes), "placement": case.placement}

    def from_json(self, stored: Json) -> Case:
        if "binary" in stored:
            return binaries.from_json(stored)
        if "near_miss" in stored:
            return near_misses.from_json(stored)
        if "type" in stored:
            return DialectTypeCase(parse_type(stored["type"], strict=False))
        module, target = read_generic(stored["module"]), stored["target"]
        if "client" in stored:
            return SpacesCase(module, target and parse_target(target), stored["client"])
        return ModuleCase(module, parse_target(target), tuple(stored["passes"]), stored["placement"])


def explored(config: DrawConfig) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each pass of the build in turn, and a short sequence. The folders and the inliner always run."""
    usual = {name for row in PIPELINES for passes in row for name in passes}
    passes = dialect_passes.discovered(config.tools, config.release or NEWEST)
    others = [one for one in passes if dialect_passes.bare(one) not in {*usual, *DORMANT}]
    turns = [*((one,) for one in others), tuple(one for one in passes if one in DORMANT) or (CANONICALIZE,)]
    yield 4, (CANONICALIZE,)
    yield 2, ("inline",)
    for number in range(SINGLE_PASSES * config.number, SINGLE_PASSES * (config.number + 1)):
        yield 1, turns[number % len(turns)]
    chance = random.Random(config.seed)
    yield 1, tuple(chance.sample([CANONICALIZE, *others], chance.choice((2, 3))))


def own_passes(arguments: tuple[str, ...], tools: MlirTools | None, release: Release) -> tuple[str, ...]:
    """The user's `--passes` as a case has them. None, unless all are for a `spirv.module`."""
    given = runline.passes([Optimize(arguments)])
    if given == [(TO_LLVM, "")]:
        return (TO_LLVM,)
    anchored = {dialect_passes.bare(one): one for one in dialect_passes.discovered(tools, release)}
    if any(name not in anchored for name, _ in given):
        return ()
    return tuple(anchored[name].replace(name, f"{name}{{{more}}}" if more else name) for name, more in given)


def _near_misses(config: DrawConfig, release: Release) -> Iterator[Case]:
    passes, knows = dialect_passes.discovered(config.tools, release), _knows(release)
    modules = [
        module_cases(passes=(one,), knows=knows, scope=Scope(favoured=config.aim.ops)) for one in passes
    ]
    seeds = samples(
        one_of(*modules, *[op_cases(passes=(), knows=knows, favoured=config.aim.ops)] * len(modules)),
        config.seed - 1,
    )
    readable = (case for case in seeds if release.can_spell(module_recipes.source(case)))
    return near_misses.drawn(readable, (*passes, *filter(release.has_pass, [TO_LLVM])), config.seed)


@cache
def _knows(release: Release) -> Callable[[str], bool]:
    @lru_cache(maxsize=1024)
    def knows(text: str) -> bool:
        return release.can_spell(text) and all(map(release.has_dialect_op, _OP.findall(text)))

    return knows


def _at_fault(
    case: module_recipes.Case | BinaryCase, failure: Failure | None
) -> module_recipes.Case | BinaryCase:
    """The deserializer's refusal has one id, whoever wrote the binary."""
    if isinstance(case, ModuleCase) and failure and OWN_BINARY in failure.evidence:
        with suppress(UnserializableError):
            return BinaryCase(serialize(case.module))
    return case


def _aimed(case: module_recipes.Case, config: DrawConfig) -> module_recipes.Case:
    if config.target is None or isinstance(case, DialectTypeCase):
        return case
    return replace(case, target=config.target)


FAMILY = Modules()
