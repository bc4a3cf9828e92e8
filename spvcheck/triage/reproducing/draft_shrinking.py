"""Which passes reduce a draft, and the reduction itself."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from spvcheck.compilers.iree_stages import GPU_PASS, MAP_SPACES, Pass
from spvcheck.compilers.recipe import Serialize
from spvcheck.ir.printer import module_text
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.rewriting import map_ops, swap
from spvcheck.oracles.verdict import Failure, Result
from spvcheck.reduce import (
    attribute_passes,
    frame_passes,
    function_passes,
    op_passes,
    region_passes,
    type_passes,
)
from spvcheck.reduce.cutting import cuts
from spvcheck.reduce.mending import mend, without_unused_arguments
from spvcheck.reduce.reducer import Passes, Predicate, Reduction, advance, below
from spvcheck.reduce.setting_passes import fewer
from spvcheck.semantics.dataflow import without_dead_ops
from spvcheck.triage.reproducing.drafts import MARK, Draft
from spvcheck.triage.reproducing.predicates import Witness

_JUDGED_BY = re.compile(r"Shader|Kernel|VulkanMemoryModel|\w+Preserve|Denorm\w+|RoundingMode\w+")
"""Capabilities that decide what is right, though the instructions may be the same without them."""
_FRAME_ATTRIBUTE = re.compile(
    r"arg_attrs|gpu\.container_module|\w+\.entry_point_abi|vce_triple|sym_visibility|workgroup_attributions"
)


@dataclass(frozen=True)
class DraftPasses(Passes[Draft]):
    """The case is reduced already, so its scalars stay. Only what made it a case is left to go."""

    ops: bool = True
    """Whether ops may go, other than marked ones."""
    frame: bool = True
    """Whether modules, kernels and passes may."""
    validated: bool = False
    """Whether the validator says what the module's own triple and entry points are needed for."""
    anything: bool = False
    """Whether the fault needs no judging, so that any attribute, option or capability may go too."""
    dead: bool = False
    """Whether ops may go that add nothing to what the input computes."""
    suspects: frozenset[str] = frozenset()
    """The names of the ops to try alone first, where none is marked."""

    def smaller(self, case: Draft, failure: Failure) -> Iterator[Draft]:
        kept = len(case.marked)
        for one in below(case, self._candidates(case), size):
            if len(one.marked) == kept and self._is_judged_alike(case, one, failure):
                yield one

    def _candidates(self, case: Draft) -> Iterator[Draft]:
        kept = case.marked or [op for op in walk(case.module) if op.name in self.suspects]
        least = case.holding(_only(case.module, kept)) if self.ops and kept else case
        for start in dict.fromkeys((least, least if case.marked else case)) if self.frame else ():
            for draft in _plain_forms(start):
                yield from (*map(draft.holding, islice(frame_passes.lesser_targets(draft.module), 2)), draft)
        yield least
        if self.frame:
            yield from (replace(case, passes=one) for one in _fewer_passes(case, any_option=self.anything))
            yield case.holding(frame_passes.without_workgroup_sizes(case.module))
            yield case.holding(frame_passes.without_bindings(case.module))
        if self.dead:
            yield case.holding(without_dead_ops(op_passes.shared_constants(case.module)))
        if (self.anything or case.marked) and not case.passes:
            yield case.holding(frame_passes.without_function(case.module))
        yield from map(case.holding, self._modules(case.module, marked=bool(case.marked)))

    def _modules(self, module: Operation, *, marked: bool) -> Iterator[Operation]:
        yield from frame_passes.without_attributes(module, _FRAME_ATTRIBUTE)
        if self.validated:
            yield frame_passes.as_library(module)
        if self.anything:
            yield from map(_trimmed, function_passes.returns_for_stores(module))
        if self.ops:
            yield from _unmarked_cuts(module) if marked else cuts(module)
        if self.ops and not marked:
            yield from op_passes.fewer_operands(module)
            yield from attribute_passes.fewer_attributes(module, "interface".__eq__)
            yield from function_passes.constants_for_arguments(module)
            yield from region_passes.merged_blocks(module)
            yield from type_passes.without_layouts(module)
        if self.ops and not marked and not self.anything:
            yield from type_passes.fewer_types(module)
            if not self.frame:  # Otherwise it has been offered already.
                yield frame_passes.without_bindings(module)
        yield from frame_passes.lesser_targets(module)
        if self.validated:
            yield from frame_passes.lesser_triples(module)
        if self.anything:
            yield from op_passes.returning_earlier(module)
            yield from map(mend, region_passes.as_bodies(module))
            yield from map(mend, region_passes.fewer_block_arguments(module))
            yield from attribute_passes.fewer_attributes(module, _is_own_attribute)
            yield from attribute_passes.plainer_masks(module)

    def _is_judged_alike(self, case: Draft, other: Draft, failure: Failure) -> bool:
        """Without a target, the conversions take Shader."""
        if self.anything:
            return bool(other.module.entry.ops)
        if (case.passes and not other.passes) or not other.module.entry.ops:
            return False
        if self.validated and frame_passes.is_whole(case.module) and not frame_passes.is_whole(other.module):
            return False
        before, after = (self._judged_by(one, failure) for one in (case, other))
        if frame_passes.targets(other.module):
            return after == before
        return before <= {"Shader"} or not any(
            one.name.endswith(("-to-spirv", "-to-spv")) for one in case.passes
        )

    def _judged_by(self, case: Draft, failure: Failure) -> set[str]:
        """Of the target's words."""
        words = {
            word for _, _, text in frame_passes.targets(case.module) for word in re.findall(r"\w+", text)
        }
        named = re.findall(r"\b[A-Z]\w+", failure.message)
        return {word for word in words if word in named or _JUDGED_BY.fullmatch(word)}

    def round_size(self, case: Draft) -> int:
        return 24

    def bulk(self, case: Draft) -> int:
        return sum(1 for _ in walk(case.module))

    def traits(self, case: Draft, failure: Failure | None) -> frozenset[str]:
        return frozenset()

    def blame(self, case: Draft, failure: Failure) -> frozenset[str]:
        return frozenset()

    def screens(self, failure: Failure) -> bool:
        return True


def reduced(first: Draft, passes: DraftPasses, witness: Witness) -> Draft:
    def attempt(drafts: list[Draft]) -> Predicate[Draft]:
        holds = witness.judge(drafts)
        return lambda draft, failure: Result((failure,) if holds(draft) else ())

    reduction = Reduction(passes, first, witness.failure)
    while not reduction.finished:
        advance([reduction], attempt)
    return reduction.case


def size(draft: Draft) -> tuple[int, ...]:
    """It makes no difference whether a function returns its last result."""
    nesting = sum(len(one.options) + len(one.anchors) for one in draft.passes)
    text = module_text(frame_passes.returning_results(draft.module))
    return sum(1 for _ in walk(draft.module)), len(draft.passes), nesting, len(text)


def _is_own_attribute(name: str) -> bool:
    return name not in (MARK, "vce_triple") and not frame_passes.TARGET.fullmatch(name)


def _only(module: Operation, kept: list[Operation]) -> Operation:
    places = set(map(id, kept))
    gone = [op for _, op in op_passes.work(module) if places.isdisjoint(map(id, walk(op)))]
    return frame_passes.returning_results(_trimmed(mend(swap(module, {id(op): () for op in gone}))))


def _unmarked_cuts(module: Operation) -> Iterator[Operation]:
    yield from (_trimmed(mend(cut)) for cut in op_passes.delete_ops(module))
    yield from function_passes.fewer_arguments(module)


def _trimmed(module: Operation) -> Operation:
    called = {op.callee for op in walk(module)}
    return map_ops(
        module, lambda op: without_unused_arguments(op) if op.is_function and op.symbol not in called else op
    )


def _plain_forms(draft: Draft) -> Iterator[Draft]:
    """Plain functions under one pass, or under few."""
    if Serialize() in draft.tail:
        return
    opencl = any("Kernel" in text for _, _, text in frame_passes.targets(draft.module))
    passes = [replace(one, anchors=()) for one in draft.passes]
    modules = [frame_passes.as_functions(draft.module)]
    if any(one.name in (MAP_SPACES, GPU_PASS) for one in passes) and draft.release.storage_class_attributes:
        modules.insert(0, frame_passes.with_storage_classes(modules[0], opencl=opencl))
    for module in modules:
        own = [new for one in passes for new in (_by_dialect(one, draft) if one.name == GPU_PASS else [one])]
        own = list({one.name: one for one in own}.values())
        needed = [one for one in own if one.name != MAP_SPACES or module is modules[-1]]
        for chosen in chain(
            ([one] for one in needed), [[one for one in needed if "-func-" not in one.name], needed]
        ):
            yield replace(draft, module=module, passes=tuple(chosen))
    if "memref<" in module_text(draft.module):
        rest = tuple(one for one in draft.passes if one.name != MAP_SPACES)
        if rest != draft.passes:
            yield replace(
                draft, module=frame_passes.with_storage_classes(draft.module, opencl=opencl), passes=rest
            )


def _by_dialect(gpu: Pass, draft: Draft) -> list[Pass]:
    """The conversions that the GPU pass includes."""
    dialects = {op.dialect for op in walk(draft.module)} | {"func"}
    names = (name for name in ("vector", "memref", "arith", "scf", "func") if name in dialects)
    return [
        Pass(draft.release.spell(f"convert-{name}-to-spirv"), gpu.options * (name == "memref"), ())
        for name in names
    ]


def _fewer_passes(draft: Draft, *, any_option: bool) -> Iterator[tuple[Pass, ...]]:
    """Without emulation, the same output may be wrong where with it it is right."""
    yield from ((one,) for one in draft.passes)
    yield from fewer(draft.passes)
    for at, one in enumerate(draft.passes):
        for kept in (
            fewer(one.options.strip("{}").split()) if any_option or "emulate" not in one.options else ()
        ):
            plain = replace(one, options=f"{{{' '.join(kept)}}}" if kept else "", flag=None)
            yield (*draft.passes[:at], plain, *draft.passes[at + 1 :])
