"""Compiling kernels, and asking each oracle that applies."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from spvcheck.families.kernels import arguments, pipelines
from spvcheck.ir.kernel import ARGUMENT, KernelCase
from spvcheck.ir.types import MemRefType
from spvcheck.oracles import completion, cpu, execution, validity
from spvcheck.oracles.bench import Bench
from spvcheck.oracles.verdict import Doubt, Failure, Judgement, Kind, Result
from spvcheck.reference.elements import Refusal
from spvcheck.reference.kernels.emitter import emit
from spvcheck.reference.kernels.interpreter import interpret
from spvcheck.reference.ops.memory import ALLOCATORS, BUFFER, UNIFORM
from spvcheck.subjects.recipe import Halt, Recipe, Trace
from spvcheck.toolchain.cpu import UnavailableError

_MOST_RECENT = 400
_RECENT: WeakKeyDictionary[Bench, dict[Recipe, Trace]] = WeakKeyDictionary()


def examine(cases: Sequence[KernelCase], bench: Bench) -> list[Result]:
    return [_judge(case, trace, bench) for case, trace in zip(cases, compile_all(cases, bench), strict=True)]


def attempt(cases: Sequence[KernelCase], bench: Bench) -> Callable[[KernelCase, Failure], Result]:
    """Candidates that differ from earlier ones in their inputs alone are not compiled again."""
    recent = _RECENT.setdefault(bench, {})
    if len(recent) > _MOST_RECENT:
        recent.clear()
    traces = dict(zip(cases, compile_all(cases, bench, recent), strict=True))
    return lambda case, failure: _judge(case, traces[case], bench, failure.kind)


def compile_all(
    cases: Sequence[KernelCase], bench: Bench, known: dict[Recipe, Trace] | None = None
) -> list[Trace]:
    if bench.mlir is None:
        return [_reference_trace(case) for case in cases]
    traces = {} if known is None else known
    recipes = [pipelines.recipe(case, bench.mlir.release) for case in cases]
    fresh = [recipe for recipe in dict.fromkeys(recipes) if recipe not in traces]
    traces.update(zip(fresh, bench.mlir.run(fresh), strict=True))
    return [traces[recipe] for recipe in recipes]


def _reference_trace(case: KernelCase) -> Trace:
    try:
        return Trace((emit(case),))
    except Refusal as refusal:
        return Trace((), Halt("rejected", 0, "the reference", str(refusal)))


def _judge(case: KernelCase, trace: Trace, bench: Bench, sought: Kind | None = None) -> Result:
    """With `sought`, stop at the oracle that gives that kind of failure."""
    if bench.mlir and _has_unsupported_argument(case):
        faults = [
            one
            for one in completion.judge(trace)
            if isinstance(one, Failure) and one.kind in ("crash", "hang")
        ]
        return Result(
            tuple(faults) or (Doubt("inconclusive", "only buffers can be arguments: judged for crashes"),)
        )
    if trace.halt or trace.binary is None or sought in ("crash", "hang", "invalid-ir"):
        return Result(tuple(completion.judge(trace)))
    checked = validity.examine(trace.binary, case.target, bench)
    if sought not in (None, "wrong-result", "layout"):
        return Result(checked.judgements)
    if case.target.is_kernel:
        return Result((*checked.judgements, Doubt("inconclusive", "not run: Vulkan takes no Kernel modules")))
    if checked.runnable is None:
        return Result(checked.judgements)
    short = tuple(arguments.judge(case, checked.runnable))
    # A binary that is invalid or overruns its arrays could take a real GPU's driver down with it.
    if sought == "layout" or ((short or not checked.valid) and bench.runner.device.kind != "cpu"):
        return Result((*checked.judgements, *short))
    ran = execution.execute(case, checked.runnable, checked.features, bench.runner)
    said = [
        one if checked.valid or isinstance(one, Doubt) else _if_invalid(one, case) for one in ran.judgements
    ]
    return Result((*checked.judgements, *short, *said), executed=ran.ran)


def _if_invalid(failure: Failure, case: KernelCase) -> Judgement:
    """Buffers have a declared layout, which gives even a cast pointer a meaning. Local memory has none."""
    if any(op.name in ALLOCATORS.values() for op in case.ops):
        return Doubt("inconclusive", "an invalid binary with local memory gave a wrong result")
    return replace(failure, message=f"{failure.message} (spirv-val refuses this binary too)")


def _has_unsupported_argument(case: KernelCase) -> bool:
    """MLIR gives every argument a binding, which Vulkan allows only on buffers."""
    memrefs = [op.result.type for op in case.ops if op.name == ARGUMENT]
    return any(isinstance(memref, MemRefType) and memref.space not in (BUFFER, UNIFORM) for memref in memrefs)


def confirm(case: KernelCase, failure: Failure, bench: Bench) -> Judgement:
    """Ask the CPU whether the interpreter is right, and a second device whether the driver is."""
    evidence = dict(failure.evidence)
    if bench.mlir:
        try:
            differing = cpu.mismatches(case, interpret(case), np.array([evidence["trial"]]), bench.mlir)
        except UnavailableError as error:
            evidence["cpu"] = f"could not run it: {error}"
        else:
            if any(one.actual == failure.actual for one in differing):
                return Doubt(
                    "error", f"the CPU agrees with the device, not the interpreter: {failure.message}"
                )
            if differing:
                return Doubt(
                    "inconclusive", f"the interpreter, the CPU and the device all differ: {failure.message}"
                )
            evidence["cpu"] = "agrees with the interpreter, and not with the device"
    if bench.second_runner:
        (trace,) = compile_all([case], bench)
        checked = validity.examine(trace.binary or b"", case.target, bench)
        if checked.runnable and (checked.valid or bench.second_runner.device.kind == "cpu"):
            second = execution.execute(case, checked.runnable, checked.features, bench.second_runner)
            name = bench.second_runner.device.name
            if second.ran and not second.judgements:
                evidence["second_device"] = (
                    f"{name} gives the right result: a driver is to blame, or the binary is undefined"
                )
            elif second.ran:
                evidence["second_device"] = f"{name} is wrong too: the compiler is to blame"
    return replace(failure, evidence=evidence)
