"""Why a program on tensors is wrong: it is run on more inputs, and compared with hypotheses."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from spvcheck.families.tensors import tensor_causes
from spvcheck.ir.builtin import I32, INDEX, FloatType, TensorType
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.program import types_of
from spvcheck.ir.tensor_case import TensorCase, element_bytes
from spvcheck.oracles import proof, tensor_results
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.tensor_culprit import PADDED
from spvcheck.oracles.verdict import Failure
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.reals import format_of
from spvcheck.semantics.tensor_programs import scalar_ops
from spvcheck.triage.departure import MISPLACED, UNDEFINED, Departure, code_that
from spvcheck.triage.experiment import Experiment, probes

MOST_TRIALS, MOST_SCALARS = 48, 20_000
"""The scalars are those of the arguments, over all trials."""


@np.errstate(all="ignore")
def departure(context: Context[TensorCase], failure: Failure) -> Departure | None:
    case = context.case
    if failure.key == tensor_results.OF_SIZES:
        return None
    if reason := failure.evidence.get(proof.UNDEFINED):
        return _undefined(case, reason, is_short=PADDED in failure.evidence)
    ops = [op for op in case.kernel.operations if entry_of(op).lanewise]
    moving = tensor_causes.moving_ops(case)
    # A cast of an index to its own 32 bits only gets it into a tensor.
    ops = [op for op in ops if types_of((*op.operands, *op.results)) != [INDEX, I32]] or ops
    if not (ops or moving):
        return None
    try:
        experiment = _run(context, failure.evidence["trial"])
    except CannotRunError:
        return None
    if not experiment or not experiment.wrong[0]:
        return None
    if moving:  # Reduction has tried each scalar op alone, so none is wrong by itself.
        subject = f"{moving[-1].name} of a computed tensor" if _computes(case) else moving[-1].name
        said = "puts the right elements in the wrong places"
        return Departure("", subject, said, MISPLACED) if experiment.is_permuted else None
    found = experiment.departure(ops[-1], failure, experiment.best_hypothesis(ops[::-1]))
    return structs.replace(found, subject=found.subject + _setting(case))


def _run(context: Context[TensorCase], trial: int) -> Experiment | None:
    case, expectation = context.case, tensor_results.expectation_of(context.case)
    failing = {id: bits[trial : trial + 1] for id, bits in expectation.inputs.items()}
    count = min(MOST_TRIALS, MOST_SCALARS // max(sum(one.size for one in failing.values()), 1))
    splats = all(len(set(one.flat)) == 1 for one in failing.values())
    inputs = probes(case.kernel, failing, max(count, 1), splats=splats)
    trials = range(max(map(len, inputs.values()), default=1))
    device = tensor_results.device_for(context)
    ran = tensor_results.run_module(
        context, context.trace, trials, device, replace(expectation, inputs=inputs)
    )
    outputs = {}
    for number, value in enumerate(case.kernel.results):
        scalar = scalar_of(value.type)
        bits = np.array([np.frombuffer(one[number], f"u{element_bytes(scalar)}") for one in ran]).astype(
            object
        )
        if bits.shape[1] != expectation.values[value][0].size:
            return None
        outputs[value] = format_of(scalar).from_bits(bits) if isinstance(scalar, FloatType) else bits
    nowhere = np.zeros(len(ran), bool)
    return Experiment(case.kernel, inputs, outputs, nowhere, nowhere, case.emulates)


def _computes(case: TensorCase) -> bool:
    return any(op.name.startswith("linalg.") for op in case.ops)


def _setting(case: TensorCase) -> str:
    return " in a reduction" * (tensor_causes.REDUCTION in tensor_causes.traits(case))


def _undefined(case: TensorCase, reason: str, *, is_short: bool) -> Departure:
    tensors = [one for one in case.kernel.types if isinstance(one, TensorType)]
    emulated = next((one for one in tensors if case.emulates(scalar_of(one))), None)
    on = f"emulated {scalar_of(emulated)}" if emulated else str(scalar_of(tensors[0]))
    if is_short:
        said = "is accessed in whole 32-bit words, past the end of its buffer"
        return Departure("", f"A tensor of {on}", said, "partial-word")
    said, ops = f"becomes {code_that(reason.partition(', with ')[0])}", scalar_ops(case)
    # No scalar op computes an address.
    is_access = reason.startswith(("OpLoad", "OpStore", "OpAtomic"))
    if not ops or is_access or tensor_causes.LACKING_FLOATS in tensor_causes.of_buffers(case):
        return Departure("", f"Access to a tensor of {on}", said, UNDEFINED)
    return Departure(ops[-1].name, f"{ops[-1].name} on {on}{_setting(case)}", said, UNDEFINED)
