"""On a runtime a kernel must leave the bytes that the interpreter does, and touch no others."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Operation, Value, types_of
from spvcheck.oracles import comparison, special_values
from spvcheck.oracles.array_lengths import is_local, short_arrays
from spvcheck.oracles.comparison import Mismatch
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context, Oracle, shared
from spvcheck.oracles.validity import Validity
from spvcheck.oracles.verdict import Failure, Judgement, Result, Skip
from spvcheck.runtimes import index_limit
from spvcheck.runtimes.interpreted import Interpreted
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output, Runtime
from spvcheck.semantics.dataflow import uses_subgroups
from spvcheck.semantics.expectation import Expectation, Loss
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.interpreter import interpret, obstacles
from spvcheck.semantics.matrix_buffers import uses_matrices
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.spirv.concrete import UndefinedBehaviourError
from spvcheck.semantics.workload import USUAL_TRIALS

PROPERTY = "same-result"
MOST_MISMATCHES = 12
USUAL_INTERPRETED, MOST_INTERPRETED = 256, 8192
"""Invocations over all trials, where the binary's interpreter stands in for a device.

It goes beyond the usual number only to reach the usual number of trials.
"""
MOST_INTERPRETED_MATRICES = 5
"""Trials there for a kernel with matrices, each of which has many elements."""

_CONTROL_FLOW = re.compile(r"OpPhi|dominate|merge block|construct")


class SameResult(Oracle[KernelCase]):
    """It is asked after the validator, and after the lengths of arrays are known."""

    finds = ("wrong-result",)

    def check(self, context: Context[KernelCase]) -> Iterable[Judgement]:
        context.executed = tested(context).executed
        context.details.update(tested(context).details)
        return tested(context).judgements


@shared
def tested(context: Context[KernelCase]) -> Result:
    case, checked, short = context.case, validated(context), short_arrays(context)
    # The host makes room for what a buffer's array lacks. Whatever follows a short local one is its doing.
    spoiled = any(is_local(case, one) for one in short)
    if not checked or checked.runnable is None or (spoiled and context.sought):
        return Result()
    ran = execute(case, checked, context.toolchain.runtimes, overruns=bool(short))
    for runtime in context.toolchain.further_runtimes:
        if not ran.failures and (other := execute(case, checked, [runtime], overruns=bool(short))).executed:
            ran = other if other.failures or not ran.executed else ran
    said = (
        one if checked.valid or isinstance(one, Skip) else _if_invalid(one, case, checked)
        for one in ran.judgements
    )
    return replace(ran, judgements=() if spoiled else tuple(said))


def _if_invalid(failure: Failure, case: KernelCase, checked: Validity) -> Judgement:
    """Buffers have a declared layout, which gives even a cast pointer a meaning. Local memory has none."""
    if any(entry_of(op).kind == "allocation" for op in case.operations):
        return Skip("inconclusive", "an invalid binary with local memory gave a wrong result")
    if any(isinstance(one, Failure) and _CONTROL_FLOW.search(one.key) for one in checked.judgements):
        return Skip("inconclusive", "a binary with invalid control flow gave a wrong result")
    return replace(failure, message=f"{failure.message} (spirv-val refuses this binary too)")


def execute(
    case: KernelCase, checked: Validity, runtimes: Sequence[Runtime], *, overruns: bool = False
) -> Result:
    """On the first of the runtimes that does not refuse the binary."""
    executable = Executable(case, checked.runnable or b"", checked.features, checked.valid and not overruns)
    runtimes = [Interpreted()] if checked.is_unstructured else runtimes
    runtime = next((one for one in runtimes if not one.refusal(executable)), runtimes[0])
    try:
        return _execute(executable, runtime)
    except CannotRunError as error:
        if error.verdict == "inconclusive" and executable.safe and uses_subgroups(case):
            return _interpreted(executable, str(error))
        return Result((Skip(error.verdict, f"not run: {error}"),))
    except UndefinedBehaviourError as error:
        return _not_run(f"the interpreted binary is undefined: {error}")


def _interpreted(executable: Executable, why: str) -> Result:
    """Few devices have the subgroups of a given target, so the binary's interpreter stands in."""
    count = executable.case.launch.invocations
    most_trials = max(USUAL_INTERPRETED // count, min(USUAL_TRIALS, MOST_INTERPRETED // count), 1)
    if uses_matrices(executable.case):
        most_trials = min(most_trials, MOST_INTERPRETED_MATRICES)
    try:
        ran = _execute(executable, Interpreted(), most_trials)
    except (CannotRunError, UndefinedBehaviourError) as error:
        return _not_run(why if str(error) == why else f"{why}, and in the interpreted binary {error}")
    return replace(ran, details={**ran.details, "why_interpreted": why})


def _not_run(reason: str, op: Operation | None = None) -> Result:
    return Result((Skip("inconclusive", f"not run: {reason}"),), details=_place(op))


def _place(op: Operation | None) -> dict[str, Any]:
    return {"not_run_at": op.result.id if op.results else op.name} if op else {}


def _told(loss: Loss) -> str:
    return f"{loss.op.name} {loss.how}" if loss.op else "an argument is a NaN, an infinity or a denormal"


def _emptiness(case: KernelCase, expectation: Expectation) -> Iterator[Skip]:
    """Why it would say too little that the buffers are as they must be."""
    if not expectation.outputs:
        yield Skip("inconclusive", "nothing was compared: the kernel has no output")
    for value, why in islice(expectation.unchecked.items(), 1):
        kind, among = ("result", case.results) if value in case.results else ("argument", case.arguments)
        reason = f"the inputs could not show a fault, as {kind} {among.index(value)} {why}"
        if expectation.runnable.sum() == 1 and case.seed is not None:
            reason = (
                f"only one input could be run, and it could not show a fault in {kind} {among.index(value)}"
            )
        loss = expectation.exempted if value in expectation.marks else None
        yield Skip("inconclusive", f"{reason}: {_told(loss)}" if loss else reason)


@np.errstate(all="ignore")
def _execute(executable: Executable, runtime: Runtime, most_trials: int | None = None) -> Result:
    case = executable.case
    if reason := runtime.refusal(executable):
        raise CannotRunError(reason)
    if blocked := next(obstacles(case), None):
        return _not_run(*blocked)
    expectation = interpret(case)
    trials = np.flatnonzero(expectation.runnable)
    if not len(trials):
        if expectation.races or not (loss := expectation.dropped):
            raise CannotRunError("its invocations race")
        return _not_run(f"{_told(loss)}, and no input that was tried can be run", loss.op)
    if most_trials and len(trials) > most_trials:
        trials = trials[:: -(-len(trials) // most_trials)]
        expectation = replace(expectation, runnable=np.isin(np.arange(len(expectation.runnable)), trials))
    found, output, notes = _mismatches(executable, trials, runtime)
    evidence: dict[str, Any] = {"device": runtime.name}
    if found and case.special_values:
        expectation, is_special = special_values.narrowed(executable, expectation, output.contents)
        found = _differences(case, output, trials, expectation)
        evidence |= {special_values.SPECIAL: True} if is_special else {}
    failures = [failure_of(case, one, evidence, notes.get(one.trial)) for one in _one_per_form(case, found)]
    racing = [Skip("inconclusive", "its invocations race for some inputs")] if expectation.races else []
    skips = [*racing, *(() if failures else _emptiness(case, expectation))]
    details = {"evidence": expectation.evidence, "device": runtime.name}
    if not failures and expectation.exempted and expectation.unchecked.keys() & expectation.marks.keys():
        details |= _place(expectation.exempted.op)
    return Result((*failures, *skips), executed=True, details=details)


def _mismatches(
    executable: Executable, trials: Array, runtime: Runtime
) -> tuple[list[Mismatch], Output, dict[int, str]]:
    """With a note for each trial in which the binary did not run as it is."""
    try:
        found, output = compare(executable, trials, runtime)
    except CannotRunError as error:
        if not (executable.safe and executable.binary):
            raise
        with suppress(CannotRunError):
            confined = replace(executable, binary=index_limit.wrapped(executable.binary))
            found, output = compare(confined, trials, runtime)
            if found:
                note = f"with indices kept within their arrays; without, {error}"
                return found, output, dict.fromkeys(map(int, trials), note)
        raise
    return (
        found,
        output,
        {int(trials[row]): how for row, how in output.interrupted().items()} if found else {},
    )


@np.errstate(all="ignore")
def compare(
    executable: Executable, trials: Array, runtime: Runtime, *, exact: bool = False
) -> tuple[list[Mismatch], Output]:
    """Where the runtime differs from the interpreter. Raises CannotRunError if it cannot tell."""
    if reason := runtime.refusal(executable):
        raise CannotRunError(reason)
    case = executable.case
    inputs = [comparison.initial_bits(case, buffer, trials) for buffer in expand(case).buffers]
    output = runtime.run(executable, inputs)
    found = _differences(case, output, trials, interpret(case), exact=exact)
    if found and output.caveat:
        raise CannotRunError(output.caveat)
    return found, output


def _differences(
    case: KernelCase, output: Output, trials: Array, expectation: Expectation, *, exact: bool = False
) -> list[Mismatch]:
    found = comparison.mismatches(case, output.contents, trials, expectation, exact=exact)
    for number, row, byte in output.out_of_bounds:
        place = f"byte {byte} of argument {number}, which belongs to no element,"
        found.append(Mismatch(int(trials[row]), None, place, "unchanged", "overwritten"))
    return found


def _one_per_form(case: KernelCase, found: list[Mismatch]) -> list[Mismatch]:
    """The first for each form of op. A fault in one form must not crowd out a fault in another."""
    forms: dict[Value, object] = {
        value: (op.name, op.properties, *types_of((*op.operands, value)))
        for op in case.ops
        for value in op.results
    }
    firsts: dict[object, Mismatch] = {}
    for mismatch in found:
        firsts.setdefault(mismatch.value and forms.get(mismatch.value, mismatch.value.type), mismatch)
    return list(firsts.values())[:MOST_MISMATCHES]


def failure_of(case: KernelCase, mismatch: Mismatch, evidence: dict[str, Any], note: str | None) -> Failure:
    message = f"{mismatch.place} is {mismatch.actual}, and must be {mismatch.expected}"
    message += f" ({note})" if note else ""
    where = {"value": mismatch.value and mismatch.value.id, "trial": mismatch.trial}
    evidence = {**where, "inputs": comparison.shown_inputs(case, mismatch.trial), **evidence}
    return Failure("wrong-result", PROPERTY, "", message, mismatch.expected, mismatch.actual, evidence)
