"""Compiling kernels, and asking each oracle that applies."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from spvcheck.compilers.recipe import Halt, Recipe, Trace
from spvcheck.families.kernels import arguments, pipelines, witnesses
from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.kernel import ARGUMENT, KernelCase
from spvcheck.oracles import completion, contract, cpu_check, execution, proof, validity
from spvcheck.oracles.execution import Execution
from spvcheck.oracles.proof import Proof
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.validity import Validity
from spvcheck.oracles.verdict import HALTS, Failure, Judgement, Result, Skip
from spvcheck.reference.elements import Refusal
from spvcheck.reference.emitter import emit
from spvcheck.runtimes.cpu import UnavailableError
from spvcheck.runtimes.vulkan import Runner
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops.memory import ALLOCATORS, BUFFER, UNIFORM
from spvcheck.semantics.spirv.invocation import OUT_OF_BOUNDS

_CONTROL_FLOW = re.compile(r"OpPhi|dominate|merge block|construct")
_MOST_RECENT = 400
_RECENT: WeakKeyDictionary[Toolchain, dict[Recipe, Trace]] = WeakKeyDictionary()


def examine(cases: Sequence[KernelCase], toolchain: Toolchain) -> list[Result]:
    # A lone case is mostly the end of a reduction, whose trace the cross-checks will ask for.
    compiled: dict[Recipe, Trace] = {}
    traces = compile_all(cases, toolchain, compiled)
    if len(cases) == 1:
        _recent(toolchain).update(compiled)
    return [_judge(case, trace, toolchain) for case, trace in zip(cases, traces, strict=True)]


def attempt(cases: Sequence[KernelCase], toolchain: Toolchain) -> Callable[[KernelCase, Failure], Result]:
    """Candidates that differ from earlier ones in their inputs alone are not compiled again."""
    traces = dict(zip(cases, compile_all(cases, toolchain, _recent(toolchain)), strict=True))
    return lambda case, failure: _judge(case, traces[case], toolchain, failure)


def reduced_trace(case: KernelCase, toolchain: Toolchain) -> Trace:
    """A reduction has mostly just compiled it."""
    return compile_all([case], toolchain, dict(_RECENT.get(toolchain, {})))[0]


def _recent(toolchain: Toolchain) -> dict[Recipe, Trace]:
    recent = _RECENT.setdefault(toolchain, {})
    if len(recent) > _MOST_RECENT:
        recent.clear()
    return recent


def compile_all(
    cases: Sequence[KernelCase], toolchain: Toolchain, known: dict[Recipe, Trace] | None = None
) -> list[Trace]:
    if toolchain.mlir is None:
        return [_reference_trace(case) for case in cases]
    traces = {} if known is None else known
    recipes = [pipelines.recipe(case, toolchain.mlir.release) for case in cases]
    fresh = [recipe for recipe in dict.fromkeys(recipes) if recipe not in traces]
    traces.update(zip(fresh, toolchain.mlir.run(fresh), strict=True))
    return [traces[recipe] for recipe in recipes]


def _reference_trace(case: KernelCase) -> Trace:
    try:
        return Trace((emit(case),))
    except Refusal as refusal:
        return Trace((), Halt("rejected", 0, "the reference", str(refusal)))


def _judge(case: KernelCase, trace: Trace, toolchain: Toolchain, sought: Failure | None = None) -> Result:
    """With `sought`, stop at the oracle that gives that kind of failure."""
    result = _ask_oracles(case, trace, toolchain, sought)
    if case.prove and "proof" not in result.details:
        reason = "there is no valid binary with a sound layout"
        return replace(result, details={"proof": Proof("inconclusive", reason).to_json()})
    return result


def _ask_oracles(case: KernelCase, trace: Trace, toolchain: Toolchain, sought: Failure | None) -> Result:
    kind = sought and ("wrong-result" if sought.property == proof.DEFINED else sought.kind)
    if toolchain.mlir and _has_unsupported_argument(case):
        faults = [
            one
            for one in completion.judge(trace)
            if isinstance(one, Failure) and one.kind in ("crash", "hang")
        ]
        return Result(
            tuple(faults) or (Skip("inconclusive", "only buffers can be arguments: judged for crashes"),)
        )
    if trace.halt or trace.binary is None or kind in HALTS:
        return Result(tuple(completion.judge(trace)))
    checked = validity.examine(trace.binary, case.target, toolchain)
    checked = replace(checked, judgements=(*checked.judgements, *contract.judge(trace.binary)))
    if kind not in (None, "wrong-result", "layout") or checked.runnable is None:
        return Result(checked.judgements)
    short = _short_arrays(case, checked)
    # The host makes room for what a buffer's array lacks. Whatever follows a short local one is its doing.
    spoiled = any(arguments.is_local(case, one) for one in short)
    if kind == "layout" or (spoiled and sought):
        return Result((*checked.judgements, *short))
    ran = _run(case, checked, lambda: toolchain.runner, overruns=bool(short))
    if spoiled:
        return Result((*checked.judgements, *short), executed=ran.ran)
    said = [
        one if checked.valid or isinstance(one, Skip) else _if_invalid(one, case, checked)
        for one in ran.judgements
    ]
    tested = Result((*checked.judgements, *short, *said), executed=ran.ran)
    return _with_proof(case, checked, tested, toolchain, sought) if case.prove and not short else tested


def _short_arrays(case: KernelCase, checked: Validity) -> tuple[Failure, ...]:
    return (
        ()
        if case.target.is_kernel or not checked.runnable
        else tuple(arguments.judge(case, checked.runnable))
    )


def _run(case: KernelCase, checked: Validity, runner: Callable[[], Runner], *, overruns: bool) -> Execution:
    """A binary that is invalid or overruns its arrays could take a real GPU's driver down with it."""
    if case.target.is_kernel:
        reason = "Vulkan takes no Kernel modules"
    elif checked.runnable is None or ((overruns or not checked.valid) and runner().device.kind != "cpu"):
        reason = "a binary that is invalid or overruns an array is run only on a CPU device"
    else:
        return execution.execute(case, checked.runnable, checked.features, runner())
    return Execution((Skip("inconclusive", f"not run: {reason}"),))


def ask_prover(
    case: KernelCase, checked: Validity, toolchain: Toolchain, *, pinned_only: bool = False
) -> Proof:
    if not checked.valid or checked.runnable is None:
        errors = [one.message for one in checked.judgements if isinstance(one, Failure)]
        return Proof("inconclusive", ": ".join(["the binary is invalid", *errors[-1:]]))

    def run(pinned: KernelCase, overruns: bool) -> Execution:
        return _run(pinned, checked, lambda: toolchain.runner, overruns=overruns)

    return proof.prove(case, checked.runnable, run, pinned_only=pinned_only)


def _with_proof(
    case: KernelCase, checked: Validity, tested: Result, toolchain: Toolchain, sought: Failure | None
) -> Result:
    """A reduction asks the prover only if the prover met the fault, and only while the device will not do."""
    if sought and "trial" not in sought.evidence:
        # Any wrong result is sought, and none has been met yet.
        sought = None
    if sought and proof.COUNTEREXAMPLE not in sought.evidence:
        return tested
    wrong = [one for one in tested.failures if one.kind == "wrong-result"]
    if wrong and not (sought and sought.property == proof.DEFINED):
        if sought:
            return replace(tested, judgements=tuple(witnesses.with_witness(case, one) for one in wrong))
        return replace(tested, details={"proof": proof.refuted(wrong, ran=True).to_json()})
    # A reduction ends by making its one input plainer, which other inputs must not undo.
    settled = sought is not None and case.seed is None
    if sought and settled and not witnesses.needs_prover(sought):
        return tested
    answer = ask_prover(case, checked, toolchain, pinned_only=settled)
    said = tested.judgements if answer.answer == "inconclusive" else checked.judgements
    return Result(
        (*said, *answer.failures), tested.executed or answer.ran, details={"proof": answer.to_json()}
    )


def _if_invalid(failure: Failure, case: KernelCase, checked: Validity) -> Judgement:
    """Buffers have a declared layout, which gives even a cast pointer a meaning. Local memory has none."""
    if any(op.name in ALLOCATORS.values() for op in case.ops):
        return Skip("inconclusive", "an invalid binary with local memory gave a wrong result")
    if any(isinstance(one, Failure) and _CONTROL_FLOW.search(one.key) for one in checked.judgements):
        return Skip("inconclusive", "a binary with invalid control flow gave a wrong result")
    return replace(failure, message=f"{failure.message} (spirv-val refuses this binary too)")


def _has_unsupported_argument(case: KernelCase) -> bool:
    """MLIR gives every argument a binding, which Vulkan allows only on buffers."""
    memrefs = [op.result.type for op in case.ops if op.name == ARGUMENT]
    return any(isinstance(memref, MemRefType) and memref.space not in (BUFFER, UNIFORM) for memref in memrefs)


def with_emitted(case: KernelCase, failure: Failure, toolchain: Toolchain) -> Failure:
    """With the module that was serialized, so that a reader can rule the driver out."""
    texts = [one for one in reduced_trace(case, toolchain).outputs if isinstance(one, str)]
    return replace(failure, evidence={**failure.evidence, "emitted": texts[-1]}) if texts else failure


def confirm(case: KernelCase, failure: Failure, toolchain: Toolchain) -> Judgement:
    """Ask the CPU whether the interpreter is right, and a second device whether the driver is."""
    evidence = dict(failure.evidence)
    judge = "the binary" if proof.NOT_RUN in evidence else "the device"
    if toolchain.mlir:
        try:
            differing = cpu_check.mismatches(
                case, interpret(case), np.array([evidence["trial"]]), toolchain.mlir
            )
        except UnavailableError as error:
            evidence["cpu"] = f"could not run it: {error}"
        else:
            if any(one.actual == failure.actual for one in differing):
                return Skip("error", f"the CPU agrees with {judge}, not the interpreter: {failure.message}")
            if differing:
                return Skip(
                    "inconclusive", f"the interpreter, the CPU and {judge} all differ: {failure.message}"
                )
            evidence["cpu"] = f"agrees with the interpreter, and not with {judge}"
    if other := toolchain.second_runner:
        trace = reduced_trace(case, toolchain)
        checked = validity.examine(trace.binary or b"", case.target, toolchain)
        overruns = bool(_short_arrays(case, checked)) or str(evidence.get(proof.UNDEFINED)).endswith(
            OUT_OF_BOUNDS
        )
        second, name = _run(case, checked, lambda: other, overruns=overruns), other.device.name
        if second.ran and not second.judgements:
            blamed = (
                "the binary is undefined, or the prover is wrong"
                if judge == "the binary"
                else "a driver is to blame, or the binary is undefined"
            )
            evidence["second_device"] = f"{name} gives the right result: {blamed}"
        elif second.ran:
            evidence["second_device"] = f"{name} is wrong too: the compiler is to blame"
    return replace(failure, evidence=evidence)
