"""On a runtime a kernel must leave the bytes that the interpreter does, and touch no others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import comparison
from spvcheck.oracles.comparison import Mismatch
from spvcheck.oracles.validity import Validity
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output, Runtime
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.plumbing import expand

PROPERTY = "same-result"
MOST_TRIALS, MOST_MISMATCHES = 32, 12


@dataclass(frozen=True)
class Execution:
    judgements: tuple[Judgement, ...]
    ran: bool = False


def execute(
    case: KernelCase, checked: Validity, runtimes: Sequence[Runtime], *, overruns: bool = False
) -> Execution:
    """On the first of the runtimes that does not refuse the binary."""
    executable = Executable(case, checked.runnable or b"", checked.features, checked.valid and not overruns)
    runtime = next((one for one in runtimes if not one.refusal(executable)), runtimes[0])
    try:
        with np.errstate(all="ignore"):
            return _execute(executable, runtime)
    except CannotRunError as error:
        return Execution((Skip("inconclusive", f"not run: {error}"),))


def _execute(executable: Executable, runtime: Runtime) -> Execution:
    case = executable.case
    if reason := runtime.refusal(executable) or obstacle(case):
        raise CannotRunError(reason)
    expectation = interpret(case)
    trials = np.flatnonzero(expectation.promised)[:MOST_TRIALS]
    if not len(trials):
        if expectation.races:
            raise CannotRunError("its invocations race")
        if expectation.defined.any():
            raise CannotRunError("Vulkan promises no result")
        raise CannotRunError("the source is undefined, or loops too long, for every input that was tried")
    found, output = compare(executable, trials, runtime)
    interrupted = {int(trials[row]): how for row, how in output.interrupted().items()} if found else {}
    failures = []
    for mismatch in _unlike(case, found):
        inputs = comparison.shown_inputs(
            expand(case).buffers, expectation, mismatch.trial, case.options.index_width
        )
        failure = failure_of(mismatch, {"inputs": inputs, "device": runtime.name})
        if how := interrupted.get(mismatch.trial):
            failure = replace(failure, message=f"{failure.message} ({how})")
        failures.append(failure)
    racing = [Skip("inconclusive", "its invocations race for some inputs")] if expectation.races else []
    return Execution((*failures, *racing), ran=True)


def compare(
    executable: Executable, trials: Array, runtime: Runtime, *, exact: bool = False
) -> tuple[list[Mismatch], Output]:
    """Where the runtime differs from the interpreter. Raises CannotRunError if it cannot tell."""
    if reason := runtime.refusal(executable):
        raise CannotRunError(reason)
    case = executable.case
    expectation, buffers, width = interpret(case), expand(case).buffers, case.options.index_width
    with np.errstate(all="ignore"):
        output = runtime.run(
            executable, [comparison.initial_bits(one, expectation, trials, width) for one in buffers]
        )
        found = comparison.mismatches(buffers, output.contents, expectation, trials, width, exact=exact)
    for number, row, byte in output.out_of_bounds:
        place = f"byte {byte} of argument {number}, which belongs to no element,"
        found.append(Mismatch(int(trials[row]), None, place, "unchanged", "overwritten"))
    if found and output.caveat:
        raise CannotRunError(output.caveat)
    return found, output


def _unlike(case: KernelCase, found: list[Mismatch]) -> list[Mismatch]:
    """The first for each form of op. A fault in one form must not crowd out a fault in another."""
    forms = {
        value: (op.name, op.attributes, *(one.type for one in (*op.operands, value)))
        for op in case.ops
        for value in op.results
    }
    firsts: dict[object, Mismatch] = {}
    for mismatch in found:
        firsts.setdefault(mismatch.value and forms.get(mismatch.value), mismatch)
    return list(firsts.values())[:MOST_MISMATCHES]


def failure_of(mismatch: Mismatch, evidence: dict[str, object]) -> Failure:
    message = f"{mismatch.place} is {mismatch.actual}, and must be {mismatch.expected}"
    where = {"value": mismatch.value and mismatch.value.id, "trial": mismatch.trial}
    return Failure(
        "wrong-result", PROPERTY, "", message, mismatch.expected, mismatch.actual, where | evidence
    )
