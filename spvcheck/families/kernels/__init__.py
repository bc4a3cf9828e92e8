"""The kernels family: programs that are compiled, validated and run."""

import random
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from spvcheck.compilers.recipe import Recipe
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.kernels import (
    drawing,
    earlier_passes,
    integration,
    kernel_avoiding,
    kernel_causes,
    kernel_departure,
    kernel_roots,
    kernel_shrinking,
    kernel_steering,
    kernel_traits,
    own_pipeline,
    pipelines,
)
from spvcheck.families.types import FAMILY as TYPES
from spvcheck.ir import kernel
from spvcheck.ir.builtin import FloatType, MemRefType
from spvcheck.ir.case import Json
from spvcheck.ir.kernel import KernelCase, scalar_of
from spvcheck.ir.program import Operation
from spvcheck.oracles.array_lengths import ArrayLengths, memrefs
from spvcheck.oracles.barriers import BarrierSemantics
from spvcheck.oracles.completion import Completion
from spvcheck.oracles.contract import Contract
from spvcheck.oracles.cross_checks import CpuCheck, EmittedModule
from spvcheck.oracles.culprit import FindCulprit
from spvcheck.oracles.execution import SameResult
from spvcheck.oracles.kernel_validity import SupportedArguments, ValidKernel, validated
from spvcheck.oracles.refinement import Refinement, as_tested
from spvcheck.oracles.special_values import SPECIAL
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.triple import OverlookedRequirement
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import spaces
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.ops import ENTRIES, OPS, entry_of
from spvcheck.semantics.ops.specials import has_signed_zeros
from spvcheck.tools.discovery import MlirTools
from spvcheck.triage.cause import COMPANION, Cause, Trait, Traits
from spvcheck.triage.departure import Departure
from spvcheck.triage.family import DrawConfig, Family

QUICK_PROOFS, SLOW_PROOFS = 1 / 6, 1 / 60
"""The shares of kernels that go to the prover. Together they take about a tenth of the family's time."""


def _proved_share(case: KernelCase) -> float:
    """Floats, memrefs and loops make a proof costlier, and less often decided."""
    slow = any(isinstance(one, MemRefType) or isinstance(scalar_of(one), FloatType) for one in case.types)
    return SLOW_PROOFS if slow or any(entry_of(op).repeats for op in case.operations) else QUICK_PROOFS


def _company(case: KernelCase) -> Traits:
    """An array that is too short only beside others must not excuse the failures of bare types."""
    return frozenset({Trait(COMPANION, "other arrays")} if len(memrefs(case)) > 1 else ())


class Kernels(Family[KernelCase]):
    name = "kernels"
    batch_size = 96
    oracles = (
        Completion(),
        SupportedArguments(),
        ValidKernel(),
        Contract(),
        ArrayLengths(),
        SameResult(),
        BarrierSemantics(),
        Refinement(),
    )
    cross_checks = (OverlookedRequirement(), EmittedModule(), CpuCheck(), FindCulprit())

    def supports(self, release: Release | None) -> bool:
        return release is None or release.kernels

    def strategies(self, config: DrawConfig) -> list[tuple[int, Iterator[KernelCase]]]:
        chance = random.Random(f"prove {config.seed}")

        def proving(case: KernelCase) -> KernelCase:
            return (
                replace(case, prove=True) if config.prove and chance.random() < _proved_share(case) else case
            )

        def piped(cases: Iterator[KernelCase]) -> Iterator[KernelCase]:
            """A stream ends if the user's passes take none of its kernels."""
            while passes := config.aim.passes:
                tried = (
                    own_pipeline.applied(one, passes, config.release or NEWEST) for one in islice(cases, 8)
                )
                if not (case := next(filter(None, tried), None)):
                    return
                yield case
            yield from cases

        streams = drawing.streams(config, self.batch_size)
        return [(share, map(proving, piped(cases))) for share, cases in streams]

    def ops(self, release: Release | None) -> Collection[str]:
        lacking = pipelines.lacking(release) if release else ()
        entries = (op for name, op in ENTRIES.items() if name not in lacking and op.kind != "tensor")
        names = {op.stands_for or op.name for op in entries}
        frames = (".module", ".func", ".return")
        return {name for name in names if not (name.startswith("spirv.") or name.endswith(frames))}

    def ops_of(self, case: KernelCase) -> Iterable[str]:
        written = {op.name for op in pipelines.ops_in_text(expand(case))}
        return written | {entry_of(op).stands_for or op.name for op in case.operations}

    def takes(self, passes: tuple[str, ...], release: Release | None, tools: MlirTools | None) -> bool:
        return own_pipeline.takes(passes)

    def recipe(self, case: KernelCase, release: Release | None) -> Recipe:
        return pipelines.recipe(case, release or NEWEST)

    def smaller(self, case: KernelCase, failure: Failure) -> Iterable[KernelCase]:
        return kernel_shrinking.smaller(*as_tested(case, failure))

    def finer(self, case: KernelCase, failure: Failure) -> Iterable[KernelCase]:
        return kernel_shrinking.finer(*as_tested(case, failure))

    def admits(self, case: KernelCase, failure: Failure, candidate: KernelCase) -> bool:
        return kernel_shrinking.stays_defined(as_tested(case, failure)[0], candidate)

    opening = staticmethod(drawing.opening_kernels)
    avoiding = staticmethod(kernel_avoiding.avoiding)
    trigger = staticmethod(kernel_roots.trigger)
    parts = staticmethod(kernel_steering.parts)
    mended = staticmethod(kernel_steering.mended)
    integration_test = staticmethod(integration.integration_test)

    def traits(self, case: KernelCase, failure: Failure | None) -> Traits:
        if failure and failure.kind == "layout":
            return TYPES.traits(kernel_shrinking.type_case(case, failure), failure) | _company(case)
        if failure:
            case, failure = as_tested(case, failure)
        trial = failure.evidence.get("trial") if failure else None
        found = kernel_traits.traits(case, kernel_shrinking.suspects(case, failure), trial)
        # A known fault for special values must not explain a wrong result for ordinary ones.
        is_special = failure is None or SPECIAL in failure.evidence or has_signed_zeros(case.target)
        return found if is_special else found - {kernel_traits.SPECIAL_VALUES}

    def cause(self, case: KernelCase, failure: Failure) -> Cause:
        if failure.kind == "layout":
            own = TYPES.cause(kernel_shrinking.type_case(case, failure), failure)
            return replace(own, blame=own.blame | _company(case))
        return kernel_roots.cause(*as_tested(case, failure))

    def departure(self, case: KernelCase, failure: Failure, toolchain: Toolchain) -> Departure | None:
        def binary(one: KernelCase) -> bytes | None:
            checked = validated(self.compiled(one, toolchain))
            return checked.runnable if checked else None

        return kernel_departure.departure(case, failure, binary)

    def earlier_pass_at_fault(self, case: KernelCase, failure: Failure, toolchain: Toolchain) -> str:
        examine = partial(self.examine, toolchain=toolchain)
        return earlier_passes.at_fault(as_tested(case, failure)[0], examine, toolchain)

    def ops_at_fault(self, case: KernelCase, failure: Failure) -> list[Operation]:
        return kernel_causes.ops_at_fault(*as_tested(case, failure))

    def coverage(self, case: KernelCase) -> Iterable[tuple[str, str]]:
        memrefs = [type_ for type_ in case.types if isinstance(type_, MemRefType)]
        classes = (spaces.storage_class(memref.space, opencl=case.target.is_kernel) for memref in memrefs)
        return {
            *(("op", op.name) for op in case.operations if op.name in OPS),
            *(("type", str(scalar_of(type_))) for type_ in case.types),
            *(("storage class", str(name)) for name in classes),
        }

    def to_json(self, case: KernelCase) -> Json:
        return kernel.to_json(case)

    def from_json(self, stored: Json) -> KernelCase:
        return kernel.from_json(stored)


FAMILY = Kernels()
