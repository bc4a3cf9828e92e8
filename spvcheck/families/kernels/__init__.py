"""The kernels family: programs that are compiled, validated and run."""

import random
from collections.abc import Iterable
from dataclasses import replace

from spvcheck.compilers.recipe import Recipe
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.kernels import (
    arguments,
    causes,
    drawing,
    identity,
    pipelines,
    shrinking,
    traits,
    witnesses,
)
from spvcheck.families.types import FAMILY as TYPES
from spvcheck.ir import kernel
from spvcheck.ir.builtin import FloatType, MemRefType
from spvcheck.ir.case import Json
from spvcheck.ir.kernel import KernelCase, scalar_of, values_of, walk
from spvcheck.oracles.array_lengths import ArrayLengths
from spvcheck.oracles.completion import Completion
from spvcheck.oracles.contract import Contract
from spvcheck.oracles.cross_checks import CpuCheck, EmittedModule, SecondDevice
from spvcheck.oracles.kernel_validity import SupportedArguments, ValidKernel
from spvcheck.oracles.proof import DEFINED
from spvcheck.oracles.refinement import Refinement, as_tested
from spvcheck.oracles.same_result import SameResult
from spvcheck.oracles.triple import OverlookedRequirement
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import spaces
from spvcheck.semantics.ops import OPS
from spvcheck.triage.cause import Cause
from spvcheck.triage.family import DrawConfig, Family

QUICK_PROOFS, SLOW_PROOFS = 1 / 6, 1 / 60
"""The shares of kernels that go to the prover. Together they take about a tenth of the family's time."""


def _proved_share(case: KernelCase) -> float:
    """Floats, memrefs and loops make a proof costlier, and less often decided."""
    if case.launch.invocations > 1:
        return 0
    ops = list(walk(case.ops))
    types = {value.type for op in ops for value in op.results}
    slow = any(isinstance(type_, MemRefType) or isinstance(scalar_of(type_), FloatType) for type_ in types)
    return SLOW_PROOFS if slow or any(op.name in ("scf.for", "scf.while") for op in ops) else QUICK_PROOFS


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
        Refinement(),
    )
    cross_checks = (OverlookedRequirement(), EmittedModule(), CpuCheck(), SecondDevice())

    def supports(self, release: Release | None) -> bool:
        return release is None or release.kernels

    def draw(self, config: DrawConfig) -> list[KernelCase]:
        cases, chance = drawing.draw(config, self.batch_size), random.Random(f"prove {config.seed}")
        return [
            replace(case, prove=True) if config.prove and chance.random() < _proved_share(case) else case
            for case in cases
        ]

    def recipe(self, case: KernelCase, release: Release | None) -> Recipe:
        return pipelines.recipe(case, release or NEWEST)

    def smaller(self, case: KernelCase, failure: Failure) -> Iterable[KernelCase]:
        return (arguments.smaller if failure.kind == "layout" else shrinking.smaller)(
            *as_tested(case, failure)
        )

    def finer(self, case: KernelCase, failure: Failure) -> Iterable[KernelCase]:
        return shrinking.finer(*as_tested(case, failure))

    def traits(self, case: KernelCase, failure: Failure | None) -> frozenset[str]:
        if failure and failure.kind == "layout":
            return TYPES.traits(arguments.type_case(case, failure), failure)
        if failure:
            case, failure = as_tested(case, failure)
        ops, trial = shrinking.suspects(case, failure), failure.evidence.get("trial") if failure else None
        return traits.traits(case, ops) | traits.trial_traits(case, ops, trial)

    def blame(self, case: KernelCase, failure: Failure) -> frozenset[str]:
        if failure.kind == "layout":
            return TYPES.blame(arguments.type_case(case, failure), failure)
        blame = causes.blame(*as_tested(case, failure))
        return witnesses.undefined_blame(blame) if failure.property == DEFINED else blame

    def cause(self, failure: Failure, blame: frozenset[str]) -> Cause:
        return (TYPES.cause if failure.kind == "layout" else identity.cause)(failure, blame)

    def title(self, case: KernelCase, failure: Failure) -> str:
        if failure.kind == "layout":
            return TYPES.title(arguments.type_case(case, failure), failure)
        title = causes.title(*as_tested(case, failure))
        return witnesses.undefined_title(title, failure) if failure.property == DEFINED else title

    def coverage(self, case: KernelCase) -> Iterable[tuple[str, str]]:
        ops = list(walk(case.ops))
        types = {value.type for op in ops for value in values_of(op)}
        memrefs = [type_ for type_ in types if isinstance(type_, MemRefType)]
        return {
            *(("op", op.name) for op in ops if op.name in OPS),
            *(("type", str(scalar_of(type_))) for type_ in types),
            *(
                ("storage class", str(spaces.storage_class(m.space, opencl=case.target.is_kernel)))
                for m in memrefs
            ),
        }

    def to_json(self, case: KernelCase) -> Json:
        return kernel.to_json(case)

    def from_json(self, stored: Json) -> KernelCase:
        return kernel.from_json(stored)


FAMILY = Kernels()
