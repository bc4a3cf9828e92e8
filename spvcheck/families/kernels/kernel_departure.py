"""Why a kernel's binary is wrong: it is interpreted on more inputs, and compared with hypotheses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import structs

from spvcheck.families.kernels import binary_trace, kernel_causes, kernel_traits
from spvcheck.families.kernels.binary_trace import BinaryTrace, Executed
from spvcheck.ir.builtin import MemRefType, ScalarType
from spvcheck.ir.kernel import KernelCase, is_memref, is_returnable, kernel, scalar_of
from spvcheck.ir.program import Operation, Value, next_id
from spvcheck.oracles import barriers, comparison, proof
from spvcheck.oracles.obligations import OF_POISON
from spvcheck.oracles.refinement import as_tested
from spvcheck.oracles.verdict import Failure
from spvcheck.reference.requirements import is_emulated
from spvcheck.runtimes.interpreted import Interpreted, loaded
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.launch import BARRIER
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.spirv.calling import INVALID
from spvcheck.semantics.spirv.concrete import UndefinedBehaviourError
from spvcheck.semantics.symbolic.terms import UnmodelledError
from spvcheck.semantics.workload import is_large
from spvcheck.triage.departure import SIGNEDNESS, UNDEFINED, Departure, code_that, enumerated, instead
from spvcheck.triage.experiment import Experiment, probes
from spvcheck.triage.hypotheses import variant_name

MOST_TRIALS, MOST_STEPS = 80, 15_000
"""Instructions, over all trials: about a second."""
ENDLESS = 1000
"""If the failing input takes an invocation more steps, others that do are taken to fail like it."""
_IMAGE = "an image"
_OF_MEMREFS = ("permuted dimensions", "rank 0", "a dynamic shape")

Compile = Callable[[KernelCase], bytes | None]


@np.errstate(all="ignore")
def departure(case: KernelCase, failure: Failure, compile: Compile) -> Departure | None:
    """None if the binary cannot be followed, or is right."""
    reason = failure.key if failure.property == proof.DEFINED else failure.evidence.get(proof.UNDEFINED, "")
    case, failure = as_tested(case, failure)
    is_of_barrier = kernel_causes.culprit_of(case).name == BARRIER
    if is_of_barrier and (binary := compile(case)) and (why := barriers.why_none_waits(binary)):
        return Departure(BARRIER, BARRIER, f"does not wait: {why}", "no-barrier")
    if (trial := failure.evidence.get("trial")) is None or is_large(case):
        return None
    failing = {id: bits[trial : trial + 1] for id, bits in interpret(case).inputs.items()}
    for tried, inputs in (*_unshared(case, failing), (case, failing)):
        try:
            if (binary := compile(tried)) and (found := _explained(tried, inputs, binary, failure, reason)):
                return found
        except (CannotRunError, UnmodelledError, *INVALID):
            continue
    if {failure.expected, failure.actual} == {"0.0", "-0.0"}:
        op = kernel_causes.culprit_of(case)
        return Departure(op.name, op.name, f"gives a zero the wrong sign: {instead(failure)}", "zero-sign")
    return _of_unfollowed(case)


def _of_unfollowed(case: KernelCase) -> Departure | None:
    """A cast pointer keeps a binary from being interpreted, and takes elements to lie as their type says."""
    op = kernel_causes.culprit_of(case)
    if not kernel_traits.overlooking(op, case.target):
        return None
    element = next(scalar_of(one.type) for one in op.operands if is_memref(one))
    subject = f"{op.name} on a memref of {'emulated ' * _is_emulated(case, element)}{element}"
    return Departure(
        op.name, subject, "ignores that its elements are stored as another type", "packing-ignored"
    )


def _unshared(case: KernelCase, failing: Inputs) -> Iterator[tuple[KernelCase, Inputs]]:
    """Reduction gives an op the same operand twice, and on such operands too many ops agree."""
    arguments, inputs, ops = list(case.arguments), dict(failing), []
    for op in case.ops:
        operands: list[Value] = []
        for value in op.operands:
            if (
                value in operands
                and value in case.arguments
                and is_returnable(value)
                and ENTRIES[op.name].kind != "access"
            ):
                arguments.append(Value(next_id(case.module) + len(arguments), value.type))
                inputs[arguments[-1].id], value = failing[value.id], arguments[-1]
            operands.append(value)
        ops.append(replace(op, operands=tuple(operands)))
    if len(arguments) > len(case.arguments) and not any(map(is_memref, case.arguments)):
        module = kernel(arguments, ops, case.results, list(case.callees.values()))
        yield replace(case, module=module, pinned=(), seed=None), inputs


class _TracedRun(NamedTuple):
    trial: int
    trace: BinaryTrace
    output: Output | None
    """None if it was stopped."""
    undefined: frozenset[str]


def _runs(case: KernelCase, given: Sequence[Array], binary: bytes) -> Iterator[_TracedRun]:
    """As many as the steps allow. One that is undefined in another way than the first has another fault."""
    executable, endless = Executable(case, binary), ENDLESS * case.launch.invocations
    first, spent = None, 0
    for trial in range(len(given[0]) if given else 1):
        trace, output = BinaryTrace(loaded(case, binary)[0].types.type_of), None
        runtime = Interpreted(observe=trace.note)
        if is_limited := first is not None and len(first.trace.steps) > endless:
            runtime = replace(runtime, most_steps=endless)
        try:
            output = runtime.run(executable, [one[trial : trial + 1] for one in given])
        except UndefinedBehaviourError as error:
            runtime.hazards.met[str(error)] = False
        except CannotRunError:
            if not is_limited:
                raise
        run = _TracedRun(trial, trace, output, frozenset((*runtime.hazards.behaviour, *runtime.hazards.met)))
        first, spent = first or run, spent + len(trace.steps) * bool(first)
        yield from [run] * (run.undefined <= first.undefined)
        if spent > MOST_STEPS:
            break


def _experiment(
    case: KernelCase, inputs: Inputs, binary: bytes, reason: str
) -> tuple[Experiment, list[BinaryTrace]]:
    trials = np.arange(max(map(len, inputs.values()), default=1))
    given = [comparison.initial_bits(case, one, trials, inputs) for one in expand(case).buffers]
    runs = list(_runs(case, given, binary))
    contents = (
        one.output.contents if one.output else [np.zeros(bits[:1].shape, int) for bits in given]
        for one in runs
    )
    outputs = comparison.by_value(case, [np.concatenate(each) for each in zip(*contents, strict=True)])
    faulty = [not one.output or bool(one.output.out_of_bounds) or reason in one.undefined for one in runs]
    return Experiment(
        case,
        {id: bits[[one.trial for one in runs]] for id, bits in inputs.items()},
        {value: got for value, got in outputs.items() if value in case.results or is_memref(value)},
        np.array([one.output is None for one in runs]),
        np.array(faulty),
        partial(_is_emulated, case),
    ), [one.trace for one in runs]


def _is_emulated(case: KernelCase, scalar: ScalarType) -> bool:
    memrefs = (one for one in case.types if isinstance(one, MemRefType) and one.element == scalar)
    return any(is_emulated(one, case.target) for one in (scalar, *memrefs))


def _explained(
    case: KernelCase, failing: Inputs, binary: bytes, failure: Failure, reason: str
) -> Departure | None:
    count = max(MOST_TRIALS // case.launch.invocations, MOST_TRIALS // 8)
    experiment, traces = _experiment(
        case, probes(case, failing, count), binary, reason.removesuffix(OF_POISON)
    )
    if not experiment.wrong[0] and not reason and (met := traces[0].steps[-1].undefined):
        # The device gave other bits for an undefined value than the interpreter does.
        return _explained(case, failing, binary, failure, min(met))
    if not experiment.wrong[0]:
        return None
    culprit = kernel_causes.culprit_of(case)
    suspects = sorted(kernel_traits.working_ops(case), key=lambda op: op is culprit)[::-1]
    step, is_other_choice = binary_trace.first_wrong(experiment, traces)
    if address := binary_trace.address_fault(experiment, traces, loaded(case, binary)[1]):
        op = address.op or culprit
        found = _about(experiment, op, failure, address.kind, address.explanation)
        steps = [one for one in traces[0].steps if getattr(one.result, "variable", None) == address.variable]
        lines = tuple(map(traces[0].shown, [*steps[-2:], *list(traces[0].accesses(address.variable))[-1:]]))
        return structs.replace(found, instructions=tuple(dict.fromkeys(lines)), condition="")
    if hypothesis := experiment.best_hypothesis(suspects) if failure.property != proof.DEFINED else None:
        found = experiment.departure(culprit, failure, hypothesis)
        subject = found.op if hypothesis.kind == SIGNEDNESS else _subject(experiment, hypothesis.op)
        found = structs.replace(found, subject=subject)
    elif reason:
        found = _about(experiment, culprit, failure, UNDEFINED, f"becomes {code_that(reason)}")
        step = _undefined_step(traces[0].steps, reason.removesuffix(OF_POISON))
    elif is_other_choice:
        found = _about(experiment, culprit, failure, "other-choice", "selects the wrong one of two results")
    elif failure.evidence.get("value") is None:
        found = _about(
            experiment, culprit, failure, "stray-write", "overwrites memory that it must leave alone"
        )
    else:
        found = _about(experiment, culprit, failure)
        makers = [op for op in suspects if set(op.results) & set(culprit.operands)]
        if step and step.name == "OpLoad" and makers and not found.hypothesis:
            found = structs.replace(
                found, explanation=f"is dropped along with the {makers[0].name} before it"
            )
        elif step and not found.hypothesis and kernel_traits.entry(culprit).computes:
            said = f"ends in {code_that(f'{step.name} {found.explanation}')}"
            found = structs.replace(found, explanation=said)
    if step and step.name == "OpLoad" and not reason and not any(map(is_memref, culprit.operands)):
        step = None  # It only fetches an operand, which the op then gives unchanged.
    return structs.replace(found, instructions=traces[0].with_makers(step) if step else ())


def _undefined_step(steps: Sequence[Executed], reason: str) -> Executed | None:
    return next((one for one in steps if reason in one.undefined), None)


def _about(
    experiment: Experiment, op: Operation, failure: Failure, kind: str = "", said: str = ""
) -> Departure:
    if op.name in ENTRIES:
        found = experiment.departure(op, failure, None)
    else:  # The host's load of an argument, or its store of a result.
        found = Departure(kernel_traits.subject(op), "", f"gives {instead(failure)}")
    subject = _subject(experiment, op, typed=kind != UNDEFINED)
    return structs.replace(
        found, subject=subject, hypothesis=kind or found.hypothesis, explanation=said or found.explanation
    )


def _subject(experiment: Experiment, op: Operation, *, typed: bool = True) -> str:
    """With what is unusual about its memref, and the passes without which it is right."""
    case, memrefs = experiment.case, list(filter(is_memref, op.operands))
    if op.name in ENTRIES:
        subject = experiment.subject(op)
        subject = subject if typed or "emulated" in subject else variant_name(op)
        subject += "".join(f" with the constant {one}" for one in experiment.constants(op)[:1])
    else:
        subject = f"{kernel_traits.subject(op)} on {experiment.type_name(op.operands[0].type)}"
    unusual = {name for one in memrefs for name in kernel_traits.qualities(one.type, case.target)}
    views = [
        one.name
        for one in case.operations
        if set(memrefs) & set(one.results) and any(map(is_memref, one.operands))
    ]
    features = [one for one in kernel_traits.entry(op).features(op) if not one.startswith("`")]
    notes = [name for name in _OF_MEMREFS if name in unusual]
    if notes or views or _IMAGE in unusual:
        # It is the memref that matters, and its element only if that is emulated.
        name, _, element = subject.partition(" on ")
        memref = (_IMAGE if _IMAGE in unusual else "a memref") + f" of {element}" * ("emulated" in element)
        subject = f"{name} on {memref}" + f" with {enumerated(notes)}" * bool(notes)
    passes = [f"--{one.lstrip('-')}" for one in (*case.before, *case.passes)]
    return "".join(
        [
            subject,
            f" ({', '.join(features)})" * bool(features),
            f" from {enumerated(views)}" * bool(views),
            f" under {enumerated(passes)}" * bool(passes),
        ]
    )
