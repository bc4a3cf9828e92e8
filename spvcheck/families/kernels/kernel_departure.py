"""Why a kernel's binary is wrong: it is interpreted on more inputs, and compared with hypotheses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from spvcheck.families.kernels import binary_trace, kernel_causes, kernel_traits
from spvcheck.families.kernels.binary_trace import BinaryTrace, Executed
from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.kernel import KernelCase, is_memref, is_returnable, kernel
from spvcheck.ir.program import Operation, Value, next_id
from spvcheck.oracles import comparison, proof
from spvcheck.oracles.obligations import OF_POISON
from spvcheck.oracles.refinement import as_tested
from spvcheck.oracles.verdict import Failure
from spvcheck.reference.requirements import is_emulated
from spvcheck.runtimes.interpreted import Interpreted, loaded
from spvcheck.runtimes.runtime import CannotRunError, Executable
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.spirv.calling import INVALID
from spvcheck.semantics.spirv.concrete import UndefinedBehaviourError
from spvcheck.semantics.symbolic.terms import UnmodelledError
from spvcheck.semantics.workload import is_large
from spvcheck.triage.departure import UNDEFINED, Departure, enumerated, undefined_code
from spvcheck.triage.experiment import Experiment, probes

MOST_TRIALS, MOST_STEPS = 80, 25_000
"""Instructions, over all trials: about a second."""
_OF_MEMREFS = ("an image", "permuted dimensions", "rank 0", "a dynamic shape")

Compile = Callable[[KernelCase], bytes | None]


@np.errstate(all="ignore")
def departure(case: KernelCase, failure: Failure, compile: Compile) -> Departure | None:
    """None if the binary cannot be followed, or is right."""
    reason = failure.key if failure.property == proof.DEFINED else failure.evidence.get(proof.UNDEFINED, "")
    case, failure = as_tested(case, failure)
    if (trial := failure.evidence.get("trial")) is None or is_large(case):
        return None
    failing = {id: bits[trial : trial + 1] for id, bits in interpret(case).inputs.items()}
    for tried, inputs in (*_unshared(case, failing), (case, failing)):
        try:
            if (binary := compile(tried)) and (found := _explained(tried, inputs, binary, failure, reason)):
                return found
        except (CannotRunError, UnmodelledError, *INVALID):
            continue
    return None


def _unshared(case: KernelCase, failing: Inputs) -> Iterator[tuple[KernelCase, Inputs]]:
    """Reduction gives an op the same operand twice, and on such operands too many ops agree."""
    arguments, inputs, ops = list(case.arguments), dict(failing), []
    for op in case.ops:
        operands: list[Value] = []
        for value in op.operands:
            if value in operands and value in case.arguments and is_returnable(value) and ENTRIES[op.name].kind != "access":
                arguments.append(Value(next_id(case.module) + len(arguments), value.type))
                inputs[arguments[-1].id], value = failing[value.id], arguments[-1]
            operands.append(value)
        ops.append(replace(op, operands=tuple(operands)))
    if len(arguments) > len(case.arguments) and not any(map(is_memref, case.arguments)):
        module = kernel(arguments, ops, case.results, list(case.callees.values()))
        yield replace(case, module=module, pinned=(), seed=None), inputs


def _run(case: KernelCase, inputs: Inputs, binary: bytes, reason: str) -> tuple[Experiment, list[BinaryTrace]]:
    """As many of the trials as the steps allow."""
    buffers, executable = expand(case).buffers, Executable(case, binary)
    trials = np.arange(max(map(len, inputs.values()), default=1))
    given = [comparison.initial_bits(case, one, trials, inputs) for one in buffers]
    traces: list[BinaryTrace] = []
    contents, stopped, faulty = [], [], []
    while len(traces) < len(trials) and sum(len(one.steps) for one in traces) < MOST_STEPS:
        rows = [one[len(traces) : len(traces) + 1] for one in given]
        traces.append(BinaryTrace(loaded(case, binary)[0].types.type_of))
        runtime = Interpreted(observe=traces[-1].note)
        try:
            output = runtime.run(executable, rows)
        except UndefinedBehaviourError:
            output = None
        contents.append(output.contents if output else [np.zeros(one.shape, int) for one in rows])
        stopped.append(output is None)
        met = (*runtime.hazards.behaviour, *runtime.hazards.met)
        faulty.append(output is None or bool(output.out_of_bounds) or reason.removesuffix(OF_POISON) in met)
    outputs = comparison.by_value(case, [np.concatenate(each) for each in zip(*contents, strict=True)])
    memrefs = [one for one in case.types if isinstance(one, MemRefType)]
    return Experiment(
        case,
        {id: bits[: len(traces)] for id, bits in inputs.items()},
        {value: got for value, got in outputs.items() if value in case.results or is_memref(value)},
        np.array(stopped),
        np.array(faulty),
        lambda scalar: any(is_emulated(one, case.target) for one in (scalar, *(m for m in memrefs if m.element == scalar))),
    ), traces


def _explained(
    case: KernelCase, failing: Inputs, binary: bytes, failure: Failure, reason: str
) -> Departure | None:
    count = max(MOST_TRIALS // case.launch.invocations, MOST_TRIALS // 8)
    experiment, traces = _run(case, probes(case, failing, count), binary, reason)
    if not experiment.wrong[0]:
        return None
    culprit = kernel_causes.culprit(case)
    suspects = sorted(reversed(kernel_traits.working_ops(case)), key=lambda op: op is not culprit)
    step, is_other_choice = binary_trace.first_wrong(experiment, traces)
    if address := binary_trace.address_fault(experiment, traces, loaded(case, binary)[1]):
        op = address.op or culprit
        found = _about(experiment, op, failure, address.kind, address.explanation)
        steps = [one for one in traces[0].steps if getattr(one.result, "variable", None) == address.variable]
        lines = tuple(map(traces[0].shown, [*steps[-2:], *list(traces[0].accesses(address.variable))[-1:]]))
        return structs.replace(found, instructions=tuple(dict.fromkeys(lines)), condition="")
    if hypothesis := experiment.best_hypothesis(suspects) if failure.property != proof.DEFINED else None:
        found = experiment.departure(culprit, failure, hypothesis)
        found = structs.replace(found, subject=_subject(experiment, hypothesis.op))
    elif reason:
        found = _about(experiment, culprit, failure, UNDEFINED, f"is lowered to {undefined_code(reason)}")
        step = _undefined_step(traces[0].steps, reason.removesuffix(OF_POISON))
    elif is_other_choice:
        found = _about(experiment, culprit, failure, "other-choice", "selects the wrong one of two results")
    elif failure.evidence.get("value") is None:
        found = _about(experiment, culprit, failure, "stray-write", "overwrites memory that it must leave alone")
    else:
        found = _about(experiment, culprit, failure)
    return structs.replace(found, instructions=traces[0].with_makers(step) if step else ())


def _undefined_step(steps: Sequence[Executed], reason: str) -> Executed | None:
    return next((one for one in steps if reason in one.undefined), None)


def _about(experiment: Experiment, op: Operation, failure: Failure, kind: str = "", said: str = "") -> Departure:
    if op.name in ENTRIES:
        found = experiment.departure(op, failure, None)
    else:  # The host's load of an argument, or its store of a result.
        facts = f"gives {failure.actual} instead of {failure.expected}"
        found = Departure(kernel_traits.subject(op), "", facts)
    subject = _subject(experiment, op)
    return structs.replace(found, subject=subject, hypothesis=kind, explanation=said or found.explanation)


def _subject(experiment: Experiment, op: Operation) -> str:
    """With what is unusual about its memref, and the passes without which it is right."""
    case, memrefs = experiment.case, list(filter(is_memref, op.operands))
    if op.name in ENTRIES:
        subject = experiment.subject(op)
    else:
        subject = f"{kernel_traits.subject(op)} on {experiment.type_name(op.operands[0].type)}"
    unusual = {name for one in memrefs for name in kernel_traits.qualities(one.type, case.target)}
    views = [one.name for one in case.operations if set(memrefs) & set(one.results) and any(map(is_memref, one.operands))]
    features = [one for one in kernel_traits.entry(op).features(op) if not one.startswith("`")]
    notes = [*features, *(name for name in _OF_MEMREFS if name in unusual)]
    passes = [one.lstrip("-") for one in (*case.before, *case.passes)]
    return "".join(
        [
            subject,
            f" ({', '.join(notes)})" * bool(notes),
            f" through {enumerated(views)}" * bool(views),
            f", with {enumerated(passes)}," * bool(passes),
        ]
    )
