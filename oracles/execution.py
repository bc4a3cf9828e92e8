"""On a Vulkan device a kernel must leave the bytes that the interpreter does, and touch no others."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.declarations import variables
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.oracles import comparison, loop_limit
from spvcheck.oracles.buffers import UnplaceableError, host_buffer
from spvcheck.oracles.comparison import Mismatch
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.reference.assembler import ENTRY
from spvcheck.runtimes.vulkan import Job, Ran, Resource, Runner
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.machine import MOST_TURNS
from spvcheck.semantics.ops.memory import PUSH_CONSTANT
from spvcheck.semantics.plumbing import Program, expand

PROPERTY = "same-result"
MOST_TRIALS, MOST_MISMATCHES = 32, 12
DEVICE_TURNS = 5 * MOST_TURNS
"""The binary's loops are cut short after this many, which no trial that is run comes near in the source."""

_KINDS: dict[str, Literal["storage", "uniform", "push"]] = {
    "StorageBuffer": "storage", "Uniform": "uniform", "PushConstant": "push",
}  # fmt: skip


@dataclass(frozen=True)
class Execution:
    judgements: tuple[Judgement, ...]
    ran: bool = False


def declared_types(program: Program, binary: Binary) -> list[PointerType | None]:
    """How the binary declares each of the kernel's buffers."""
    found = variables(binary)
    bound = {variable.binding: variable.type for variable in found}
    pushed = next((variable.type for variable in found if variable.storage_class == "PushConstant"), None)
    spaces = [b.memref.type.space for b in program.buffers if isinstance(b.memref.type, MemRefType)]
    return [pushed if space == PUSH_CONSTANT else bound.get(binding) for binding, space in enumerate(spaces)]


def execute(case: KernelCase, binary: bytes, features: frozenset[str], runner: Runner) -> Execution:
    with np.errstate(all="ignore"):
        try:
            return _execute(case, binary, features, runner)
        except UnplaceableError as error:
            return _not_run(str(error))


def _not_run(reason: str) -> Execution:
    return Execution((Skip("inconclusive", f"not run: {reason}"),))


def _execute(case: KernelCase, binary: bytes, features: frozenset[str], runner: Runner) -> Execution:
    if reason := obstacle(case):
        return _not_run(reason)
    expectation, program, width = interpret(case), expand(case), case.options.index_width
    trials = np.flatnonzero(expectation.promised)[:MOST_TRIALS]
    if not len(trials):
        if expectation.races:
            return _not_run("its invocations race")
        if expectation.defined.any():
            return _not_run("Vulkan promises no result")
        return _not_run("the source is undefined, or loops too long, for every input that was tried")

    hosts, resources, contents = [], [], []
    for binding, declared in enumerate(declared_types(program, Binary.decode(binary))):
        buffer = program.buffers[binding]
        assert isinstance(buffer.memref.type, MemRefType)
        if declared is None or declared.storage_class not in _KINDS:
            raise UnplaceableError("an argument has no buffer in the binary")
        hosts.append(host_buffer(buffer.memref.type, declared, case.options))
        resources.append(Resource(_KINDS[declared.storage_class], binding))
        contents.append(hosts[-1].encode(comparison.initial_bits(buffer, expectation, trials, width)))
    if not hosts:
        return _not_run("the kernel has no buffers")
    given = list(zip(*contents, strict=True))
    job = Job(
        loop_limit.limited(binary, DEVICE_TURNS), ENTRY, tuple(resources), given, features, case.launch.groups
    )
    outcome = runner.run(job)
    if not isinstance(outcome, Ran):
        return _not_run(outcome.reason)

    finals = list(zip(*outcome.trials, strict=True))
    decoded = [host.decode(final) for host, final in zip(hosts, finals, strict=True)]
    found = comparison.mismatches(program.buffers, decoded, expectation, trials, width)
    for number, (host, final) in enumerate(zip(hosts, finals, strict=True)):
        if stray := host.first_stray(final):
            place = f"byte {stray[1]} of argument {number}, which belongs to no element,"
            found.append(Mismatch(int(trials[stray[0]]), None, place, "unchanged", "overwritten"))
    endless = _cut_short(job, binary, outcome, runner) if found else []
    failures = []
    for mismatch in _unlike(case, found):
        inputs = comparison.shown_inputs(program.buffers, expectation, mismatch.trial, width)
        failure = failure_of(mismatch, {"inputs": inputs, "device": runner.device.name})
        if mismatch.trial in trials[endless]:
            said = f"{failure.message} (a loop had not ended after {DEVICE_TURNS} turns, and was cut short)"
            failure = replace(failure, message=said)
        failures.append(failure)
    racing = [Skip("inconclusive", "its invocations race for some inputs")] if expectation.races else []
    return Execution((*failures, *racing), ran=True)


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


def _cut_short(job: Job, binary: bytes, outcome: Ran, runner: Runner) -> list[int]:
    """The places of the trials whose results depend on where the loops are cut."""
    if job.binary == binary:
        return []
    longer = runner.run(replace(job, binary=loop_limit.limited(binary, DEVICE_TURNS + 1)))
    others = longer.trials if isinstance(longer, Ran) else outcome.trials
    return [
        place for place, (one, other) in enumerate(zip(outcome.trials, others, strict=True)) if one != other
    ]


def failure_of(mismatch: Mismatch, evidence: dict[str, object]) -> Failure:
    message = f"{mismatch.place} is {mismatch.actual}, and must be {mismatch.expected}"
    where = {"value": mismatch.value and mismatch.value.id, "trial": mismatch.trial}
    return Failure(
        "wrong-result", PROPERTY, "", message, mismatch.expected, mismatch.actual, where | evidence
    )
