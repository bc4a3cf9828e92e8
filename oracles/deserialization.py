"""The deserializer must take a valid binary, or say what it does not support, and keep the meaning."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from spvcheck.compilers.recipe import Halt
from spvcheck.ir.spirv_module import BinaryCase
from spvcheck.oracles.equivalence import compare
from spvcheck.oracles.meaning import device_evidence, note_evidence
from spvcheck.oracles.oracle import Context, CrossCheck, Oracle
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.tools import diagnostics, producers
from spvcheck.tools.diagnostics import SILENT
from spvcheck.tools.validator import ValidatorFailedError
from spvcheck.tools.validator_diagnostic import ValidatorDiagnostic

ACCEPTS = "accepts-valid-binaries"
VERIFIES = "valid-deserialized-ir"
KEEPS_MEANING = "deserialization-keeps-meaning"
KEEPS_VALIDITY = "deserialization-keeps-validity"

STRUCTURIZATION = "failed control flow structurization"

_ABOUT_AN_OP = re.compile(r"'\w+\.[\w.]+' op ")


class Deserialization(Oracle[Any]):
    """What `Completion` takes for a rejection is one only if the diagnostic says "unsupported"."""

    finds = (ACCEPTS, VERIFIES)

    def check(self, context: Context[Any]) -> Iterator[Judgement]:
        halt = context.trace.halt
        refused = isinstance(context.case, BinaryCase) and halt and (halt.how, halt.step) == ("rejected", 0)
        if halt and refused and (failure := refusal(halt)):
            context.judgements.clear()
            yield failure


def refusal(halt: Halt) -> Failure | None:
    said = diagnostics.headline(halt.diagnostic)[:400]
    if re.search(diagnostics.UNSUPPORTED, said, re.IGNORECASE):
        return None
    if "error: " not in halt.diagnostic:
        message = "the deserializer refuses a valid binary, and does not say why"
        return Failure(
            "round-trip", ACCEPTS, SILENT, message, "a module", SILENT, {"tool": halt.tool, "step": halt.step}
        )
    # Some diagnostics end by quoting the binary's names.
    key = re.sub(r": .* vs\. .*", "", diagnostics.key(halt.diagnostic.replace("<id>", "id")))
    evidence = {"tool": halt.tool, "step": halt.step, "diagnostic": said}
    if STRUCTURIZATION in said:
        # It names whichever op it meets first.
        key = key[key.index(STRUCTURIZATION) :]
    elif about := _ABOUT_AN_OP.match(said):
        if "same type" in said:
            # Many ops share one constraint, which forbids the mixed signedness that SPIR-V allows.
            key = "an op needs operands and results of one type"
        elif diagnostics.misfit(said):
            # A conversion sends whole groups of ops a wrong type. Here it is one op that takes too few.
            key = f"{about[0]}refuses a valid type".replace("spv.", "spirv.")
        message = f"the deserializer's own output is invalid: {said}"
        return Failure("invalid-ir", VERIFIES, key, message, "IR that verifies", said, evidence)
    message = f"the deserializer refuses a valid binary: {said}"
    expected = "a module, or a diagnostic that names what is not supported"
    return Failure("round-trip", ACCEPTS, key, message, expected, said, evidence)


class Reserialization(Oracle[Any], CrossCheck[Any]):
    """The binary of the deserialized module must be valid too, and do the same."""

    finds = (KEEPS_VALIDITY, KEEPS_MEANING)
    confirms = (KEEPS_MEANING,)

    def confirm(self, context: Context[Any], failure: Failure) -> Judgement:
        before, after = context.case.data, context.trace.binary
        failure = failure.with_evidence({"emitted": str(context.trace.outputs[0])})
        if after and (found := compare(before, after)).difference:
            return failure.with_evidence(device_evidence(before, after, found, context.toolchain))
        return failure

    def check(self, context: Context[Any]) -> Iterable[Judgement]:
        case, binary = context.case, context.trace.binary
        if not isinstance(case, BinaryCase) or binary is None:
            return ()
        flags = producers.target_env(case.data)
        try:
            error = context.toolchain.validator.first_error(binary, flags)
        except ValidatorFailedError as failed:
            return [Skip("inconclusive", str(failed))]
        if error:
            found = ValidatorDiagnostic.parse(error)
            evidence = {
                "diagnostic": found.message,
                "instruction": found.instruction,
                "spirv_val_arguments": flags,
            }
            said = f"spirv-val: {found.message}"
            return [
                Failure("invalid-binary", KEEPS_VALIDITY, found.key, said, "a valid binary", said, evidence)
            ]
        if context.sought and context.sought.property != KEEPS_MEANING:
            return ()
        comparison = compare(case.data, binary)
        note_evidence(context, comparison)
        # A binary that computes nothing has passed all that applies to it.
        return comparison.judgements(KEEPS_MEANING) if comparison.difference or comparison.skipped else ()
