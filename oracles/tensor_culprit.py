"""Who is wrong when a device gives a wrong tensor: the interpreter, IREE's SPIR-V back end, or the driver."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from spvcheck.compilers import iree_compile
from spvcheck.errors import ToolError
from spvcheck.ir.reader import read_generic
from spvcheck.ir.tensor_case import VULKAN_TARGETS, WORD_BYTES, TensorCase
from spvcheck.oracles import tensor_results
from spvcheck.oracles.oracle import Context, CrossCheck
from spvcheck.oracles.tensor_results import WrongElement, expectation_of, recipe_of, run_module
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.runtimes.iree.iree_interpreted import TO_HAL, FollowedModule
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.semantics.spirv.concrete import ChosenValues, ComputedFloats, UndefinedBehaviourError
from spvcheck.semantics.symbolic.terms import UnmodelledError
from spvcheck.semantics.tensor_programs import has_partial_word

CONTROL_IS_WRONG = Skip(
    "inconclusive", "IREE's llvm-cpu back end differs from the interpreter too, so this is not about SPIR-V"
)
PADDED = "with_whole_words"
"""In the evidence, if the binary is right once its buffers' ranges are rounded up."""
UNPACKED = "emulated_vectors"
"""In the evidence, the narrow vectors in a buffer that the target cannot store, and gets 32-bit lanes for."""

_BEFORE_LOWERING = "--mlir-print-ir-before=iree-convert-to-spirv"
_OF_VECTORS = re.compile(r"memref<(?:[\d?]+x)*(vector<\d+x[if](8|16)>), #spirv.storage_class<StorageBuffer>")
_OTHER_BITS = (0, -1, 1)


def _wrong(case: TensorCase, failure: Failure, outputs: Sequence[bytes]) -> WrongElement | None:
    found = tensor_results.wrong_elements(case, expectation_of(case), [failure.evidence["trial"]], [outputs])
    return next((one for one in found if one.result == failure.evidence["result"]), None)


class CpuControl(CrossCheck[TensorCase]):
    """The two back ends share everything up to the dispatches."""

    confirms = ("wrong-result",)

    def confirm(self, context: Context[TensorCase], failure: Failure) -> Judgement:
        (trace,) = iree_compile.run(context.toolchain.iree, [recipe_of(context.case, on_cpu=True)])
        if trace.halt:
            return failure.with_evidence({"control": "does not compile it"})
        try:
            (outputs,) = run_module(context, trace, [failure.evidence["trial"]], None)
        except CannotRunError as error:
            return failure.with_evidence({"control": f"gives no result: {error}"})
        if _wrong(context.case, failure, outputs):
            return CONTROL_IS_WRONG
        return failure.with_evidence({"control": "gives the expected result"})


class FindTensorCulprit(CrossCheck[TensorCase]):
    """The binaries are interpreted on the same input. Where they cannot be, a second device decides."""

    confirms = ("wrong-result",)

    def confirm(self, context: Context[TensorCase], failure: Failure) -> Judgement:
        if context.trace.halt:  # Its reduction was cut short before an op that is refused had gone.
            return Skip("inconclusive", "a result is wrong only once an op that IREE refuses is taken out")
        is_right, evidence = _interpreted(context, failure)
        wrong_too = False
        other = context.toolchain.setup.second_device
        if other and other.name != failure.evidence["device"] and tensor_results.may_run_on(context, other):
            try:
                if "undefined" not in evidence or other.kind == "cpu":  # An overrun may harm a GPU.
                    (outputs,) = run_module(context, context.trace, [failure.evidence["trial"]], other)
                    wrong_too = bool(_wrong(context.case, failure, outputs))
                    said = "is wrong too" if wrong_too else "gives the right result"
                    evidence["second_device"] = f"{other.name} {said}"
            except (CannotRunError, ToolError):
                pass
        # Without the control, the interpreter may be the one that is wrong.
        is_controlled = failure.evidence.get("control", "").endswith("expected result")
        # If reduction had to keep another result, that one's stores may be what spoils this one.
        if is_right and not wrong_too and tensor_results.is_valid(context) and not context.case.results[1:]:
            evidence["culprit"] = "driver"
        elif is_right is not False and not (is_right is None and wrong_too and is_controlled):
            evidence["culprit"] = "unknown"
        return failure.with_evidence(evidence)


def _interpreted(context: Context[TensorCase], failure: Failure) -> tuple[bool | None, dict[str, Any]]:
    """Whether the binaries are right, if that can be told, and the evidence."""
    case, recipe = context.case, recipe_of(context.case)
    finished = iree_compile.call(
        context.toolchain.iree, recipe.source, *iree_compile.step(case).arguments, *TO_HAL, _BEFORE_LOWERING
    )
    ops = read_generic(finished.stdout.decode()).entry.ops if finished.status == 0 else ()
    function = next((op for op in ops if op.is_function and op.symbol == case.function.symbol), None)
    if function is None:
        return None, {"interpreted": "could not be followed: iree-compile does not print its host program"}
    arguments = tensor_results.arguments_of(case, expectation_of(case), [failure.evidence["trial"]])
    binaries = tensor_results.binaries_of(context.trace)
    module = FollowedModule(function, binaries, VULKAN_TARGETS[case.target].subgroup_size)

    def wrong(followed: FollowedModule) -> WrongElement | None:
        return _wrong(case, failure, followed.call([bits[0, ...] for _, bits in arguments]))

    def variant(choices: dict[str, int], padding: int = 0) -> FollowedModule:
        return replace(
            module, hazards=ChosenValues(choices=choices), floats=ComputedFloats(), padding=padding
        )

    undefined = {"interpreted": "is undefined for these inputs"}
    for vector, width in _OF_VECTORS.findall(finished.stderr):
        if int(width) not in VULKAN_TARGETS[case.target].stores:
            undefined[UNPACKED] = vector
    try:
        try:
            usual = wrong(module)
        except UndefinedBehaviourError as error:
            undefined["undefined"] = str(error)
            with suppress(UndefinedBehaviourError):
                if has_partial_word(case) and not wrong(variant({}, WORD_BYTES)):
                    undefined[PADDED] = "the binary gives the right result"
            return False, undefined
        for why in module.hazards.met:
            if any(wrong(variant({why: bits})) != usual for bits in _OTHER_BITS):
                return False, undefined | {"undefined": why}
    except UndefinedBehaviourError as error:
        return False, undefined | {"undefined": str(error)}
    except UnmodelledError as error:
        return None, {"interpreted": f"could not be followed: {error}"}
    if usual:
        return False, {"interpreted": "is wrong too"}
    if module.floats.unpromised or module.floats.inexact:
        return None, {"interpreted": "is right, but what Vulkan leaves open of floats may explain the result"}
    return True, {"interpreted": "gives the right result"}
