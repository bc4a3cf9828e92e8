"""The (version, capabilities, extensions) triple that MLIR deduces must be sufficient and minimal.

It must also be within the target. spirv-val confirms each failure.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from spvcheck.ir import grammar
from spvcheck.ir.binary import FULL_INTERFACES, Binary, MalformedError
from spvcheck.ir.spirv_module import ModuleCase
from spvcheck.ir.target import Target
from spvcheck.oracles import validity
from spvcheck.oracles.oracle import Context, CrossCheck, Oracle
from spvcheck.oracles.repairs import REQUIREMENT
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement, Result, Skip
from spvcheck.reference import deduction
from spvcheck.reference.deduction import Demand
from spvcheck.tools import diagnostics, validator
from spvcheck.tools.validator_diagnostic import ValidatorDiagnostic

UNENFORCED = "the triple lacks what the grammar asks for, but spirv-val does not insist"
ALTERNATIVE = "the triple has two capabilities that each allow the same thing"
OF_INSTRUCTION_SET = "the triple has the capability that an extended instruction set is meant for"

_MEANT_FOR = {"GLSL.std.450": "Shader", "OpenCL.std": "Kernel"}
_NO_TARGET = re.compile(r"missing '\w+\.target_env'")


class TargetLookup(Oracle[Any]):
    """The nearest target is found, and the absence of any gets a diagnostic."""

    finds = ("target-lookup",)

    def check(self, context: Context[Any]) -> Iterator[Failure]:
        case, halt = context.case, context.trace.halt
        if not isinstance(case, ModuleCase):
            return
        refusal = halt.diagnostic if halt and halt.step == 0 else None
        if case.placement == "absent" and case.deduces and refusal is None:
            message = "spirv-update-vce deduces a triple without any target"
            yield Failure("requirements", "target-lookup", "absent", message, "a diagnostic", "a triple")
        elif case.placement != "absent" and refusal and _NO_TARGET.search(refusal):
            said = diagnostics.headline(refusal)
            message = f"the target on an enclosing module is not found: {said}"
            yield Failure("requirements", "target-lookup", "not found", message, "the enclosing target", said)


def judge(data: bytes, target: Target, toolchain: Toolchain, *, deduced: bool) -> Result:
    """For the binary of a module that is valid, given a triple that is large enough.

    If the compiler `deduced` the triple, the binary is first validated with one that is, so that no other
    error hides behind a missing capability. A triple that was given, and is too small, proves nothing.
    """
    try:
        binary = Binary.decode(data)
    except MalformedError:
        return Result(validity.examine(data, target, toolchain, vulkan=False).judgements)
    triple, demands = deduction.triple_of(binary), deduction.demands(binary)
    enough = deduction.completed(triple, (one for one in demands if not one.optional), target)
    if enough != triple and not deduced:
        return Result()
    completed = data if enough == triple else deduction.with_triple(binary, enough).encode()
    checked = validity.examine(completed, enough, toolchain, requirements=True, vulkan=False)
    crossed = triple.version < FULL_INTERFACES <= enough.version
    judgements = [one for one in checked.judgements if not _is_caused_by_our_triple(one, deduced, crossed)]
    if not deduced:
        return Result(tuple(judgements))
    judgements += validity.outside_target(binary, target)
    check = _TripleCheck(
        Binary.decode(checked.runnable or completed), triple, enough, demands, target, toolchain
    )
    try:
        judgements += (*check.insufficient(), *(check.excessive() if checked.valid else ()))
    except validator.ValidatorFailedError as error:
        judgements.append(Skip("inconclusive", str(error)))
    details = {"triple": triple.vce, "reference_triple": deduction.deduce(binary, target).vce}
    return Result(tuple(judgements), divergence=min(check.divergences, default=None), details=details)


def judge_under_vulkan(
    data: bytes, target: Target, toolchain: Toolchain, about: re.Pattern[str]
) -> list[Judgement]:
    """The errors that match `about` under Vulkan's rules, not all of which the module need follow."""
    binary = Binary.decode(data)
    least = replace(deduction.deduce(binary, target), version=binary.version)
    checked = validity.examine(deduction.with_triple(binary, least).encode(), least, toolchain, vulkan=True)
    failures = (one for one in checked.judgements if isinstance(one, Failure))
    return [one for one in failures if one.kind == "portability" or about.search(one.message)]


class OverlookedRequirement(CrossCheck[Any]):
    """Adds to a validator's error the need that the deduction overlooked, if that is what it is about."""

    confirms = ("valid-binary",)

    def confirm(self, context: Context[Any], failure: Failure) -> Judgement:
        if failure.kind != "invalid-binary" or not REQUIREMENT.search(failure.message):
            return failure
        try:
            binary = Binary.decode(context.trace.binary or b"")
        except MalformedError:
            return failure
        triple, named = deduction.triple_of(binary), set(re.findall(r"\w+", failure.message))
        for demand in (*deduction.demands(binary), *deduction.own_demands(triple)):
            if not demand.met_by(triple) and named & {*demand.need.capabilities, *demand.need.extensions}:
                return failure.with_evidence({"overlooked": _key(demand)})
        return failure


def _is_caused_by_our_triple(judgement: Judgement, deduced: bool, crossed: bool) -> bool:
    """Whether an error comes from a triple that we wrote, and not from the compiler."""
    if not isinstance(judgement, Failure):
        return False
    return (judgement.kind == "requirements" and not deduced) or (crossed and "nterface" in judgement.key)


def _key(demand: Demand) -> str:
    """MLIR lists requirements op by op, so each op has its own key. Other demands share one by origin."""
    return demand.need.cause if demand.origin == "op" else demand.origin


@dataclass
class _TripleCheck:
    """Tries one binary under other triples."""

    binary: Binary
    triple: Target
    enough: Target
    demands: list[Demand]
    target: Target
    toolchain: Toolchain
    divergences: set[str] = field(default_factory=set)

    def insufficient(self) -> Iterator[Failure]:
        required = (one for one in (*self.demands, *deduction.own_demands(self.triple)) if not one.optional)
        unmet = [demand for demand in required if not demand.met_by(self.triple)]
        for key, demand in {_key(demand): demand for demand in reversed(unmet)}.items():
            lacking = self._all_but(demand, unmet)
            diagnostic = self._validate(lacking)
            if (
                diagnostic is None
                or not REQUIREMENT.search(diagnostic.message)
                or diagnostic == self._validate(self.enough)
            ):
                self.divergences.add(UNENFORCED)
                continue
            message = f"the deduced {self.triple.vce} lacks {demand.need}, for {demand.need.cause}"
            evidence = {
                "diagnostic": diagnostic.message,
                "instruction": diagnostic.instruction,
                "spirv_val_arguments": self._flags(lacking),
                "cause": demand.need.cause,
            }
            yield Failure(
                "requirements", "sufficient-triple", key, message, self.enough.vce, self.triple.vce, evidence
            )

    def excessive(self) -> Iterator[Failure]:
        everything = [*self.demands, *deduction.own_demands(self.triple)]
        met = [demand for demand in self.demands if demand.met_by(self.triple)]
        meant = {_MEANT_FOR.get(one.string(1)) for one in self.binary.find("OpExtInstImport")}
        for capability in sorted(self.triple.capabilities):
            others = self.triple.capabilities - {capability}
            implied = frozenset(grammar.enumerant("Capability", capability).capabilities)
            smaller = replace(self.triple, capabilities=others | implied)
            if capability in grammar.implied(others) or not all(one.met_by(smaller) for one in met):
                continue
            if any(capability in one.need.capabilities for one in everything):
                self.divergences.add(ALTERNATIVE)
            elif capability in meant:
                self.divergences.add(OF_INSTRUCTION_SET)
            else:
                needed = self.enough.capabilities - {capability} | implied
                yield from self._needless("capability", capability, capabilities=needed)
        for extension in sorted(self.triple.extensions):
            if not any(extension in one.need.extensions for one in everything):
                fewer = self.enough.extensions - {extension}
                yield from self._needless("extension", extension, extensions=fewer)
        version = max(((one.need.version or (1, 0)) for one in everything), default=(1, 0))
        if version < self.triple.version:
            yield from self._needless("version", "{}.{}".format(*self.triple.version), version=version)

    def _needless(self, what: str, name: str, **change: Any) -> Iterator[Failure]:
        """A failure, if spirv-val accepts the sufficient triple after the change that takes `name` away."""
        without = replace(self.enough, **change)
        if self._validate(without) is None:
            fewer, deduced = without.vce, self.triple.vce
            message = f"the deduced triple has {what} {name}, which nothing needs: spirv-val accepts {fewer}"
            yield Failure("requirements", "minimal-triple", what, message, fewer, deduced, {"cause": name})

    def _all_but(self, lacking: Demand, unmet: list[Demand]) -> Target:
        """The deduced triple, with all that it lacks added but for one thing."""
        triple = self.triple
        for demand in unmet:
            larger = deduction.completed(triple, [demand], self.target)
            triple = triple if lacking.met_by(larger) else larger
        return triple

    def _flags(self, triple: Target) -> list[str]:
        return ["--target-env", validator.environment(triple.version, vulkan=False)]

    def _validate(self, triple: Target) -> ValidatorDiagnostic | None:
        data = deduction.with_triple(self.binary, triple).encode()
        error = self.toolchain.validator.first_error(data, self._flags(triple))
        return replace(ValidatorDiagnostic.parse(error), line=0) if error else None
