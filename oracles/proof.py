"""Wherever the source is defined, its binary must be defined, stay in bounds and leave the same values.

No counterexample is believed before the interpreter, and the device where it can, have run it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import comparison, execution
from spvcheck.oracles.comparison import Mismatch
from spvcheck.oracles.counterexamples import Counterexample, Search
from spvcheck.oracles.execution import Execution
from spvcheck.oracles.obligations import Obligations
from spvcheck.oracles.verdict import Failure, Skip
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.plumbing import expand
from spvcheck.semantics.spirv.invocation import OUT_OF_BOUNDS
from spvcheck.semantics.symbolic.terms import UnmodelledError

DEFINED = "defined-binary"
"""The property of a binary that is undefined, though no device was seen to go wrong on it."""
COUNTEREXAMPLE, NOT_RUN, UNDEFINED = "counterexample", "not_run", "undefined"
"""Keys of evidence: the inputs as a kernel pins them, why no device ran it, and what makes a result wrong."""
MOST_ATTEMPTS = 3

Run = Callable[[KernelCase, bool], Execution]
"""Runs the binary on a case's inputs. It is told whether the binary then overruns an array."""


@dataclass(frozen=True)
class Proof:
    answer: Literal["proved", "refuted", "inconclusive"]
    detail: str
    """The bounds, the inputs, or why."""
    failures: tuple[Failure, ...] = ()
    ran: bool = False

    def to_json(self) -> dict[str, str]:
        return {"answer": self.answer, "detail": self.detail}


def prove(case: KernelCase, binary: bytes, run: Run, *, pinned_only: bool = False) -> Proof:
    """The binary must be valid. With `pinned_only`, just the kernel's first input vector is considered."""
    if case.launch.invocations > 1:
        return Proof("inconclusive", f"the prover speaks of one invocation, not {case.launch.invocations}")
    if reason := obstacle(case):
        return Proof("inconclusive", reason)
    try:
        with np.errstate(all="ignore"):
            return _prove(case, binary, run, pinned_only)
    except (UnmodelledError, CannotRunError) as error:
        return Proof("inconclusive", str(error))
    except RecursionError:
        return Proof("inconclusive", "a chain of dependent operations is too long")


def _prove(case: KernelCase, binary: bytes, run: Run, pinned_only: bool) -> Proof:
    obligations = Obligations(case, binary)
    search = Search(case, obligations, pinned_only=pinned_only)
    skip = None
    for found in islice(search, MOST_ATTEMPTS):
        proof = _confirm(replace(case, seed=None, pinned=found.pinned), found, obligations, run)
        if proof.failures:
            return proof
        skip = skip or proof
    if skip or search.undecided:
        return skip or Proof("inconclusive", str(search.undecided))
    limits = " and ".join(obligations.source.limits)
    detail = "for all inputs for which the source is defined" + (f", given {limits}" if limits else "")
    return Proof(
        "proved", detail + ("; float arithmetic is uninterpreted" if search.has_opaque_floats else "")
    )


def _confirm(case: KernelCase, found: Counterexample, obligations: Obligations, run: Run) -> Proof:
    expectation = interpret(case)
    unsure = "the two sides differ in float arithmetic, which is uninterpreted"
    if not expectation.promised[0]:
        return Proof(
            "inconclusive", "the interpreter promises no result for z3's input" if found.certain else unsure
        )
    inputs = comparison.shown_inputs(expand(case).buffers, expectation, 0, case.options.index_width)
    ran = run(case, (found.goal.undefined or "").endswith(OUT_OF_BOUNDS))
    cause = {UNDEFINED: found.undefined} if found.undefined else {}
    failures = [
        replace(one, evidence={**one.evidence, **cause}) for one in ran.judgements if isinstance(one, Failure)
    ]
    reasons = [one.reason for one in ran.judgements if isinstance(one, Skip)]
    not_run = None if ran.ran else reasons[0].removeprefix("not run: ")
    if not failures and found.certain:
        if found.undefined:
            failures = [_undefined(found.undefined, inputs, not_run)]
        elif not_run:
            failures = [_unrun(one, inputs, not_run) for one in _mismatches(case, found, obligations)[:3]]
    if not failures:
        judge = "the interpreter" if not_run else "the device"
        return Proof(
            "inconclusive",
            f"{judge} sees no fault for the counterexample {_shown(inputs)}" if found.certain else unsure,
            ran=ran.ran,
        )
    witness = {COUNTEREXAMPLE: {str(id): list(bits) for id, bits in found.pinned}}
    return refuted([replace(one, evidence={**one.evidence, **witness}) for one in failures], ran=ran.ran)


def refuted(failures: Sequence[Failure], *, ran: bool) -> Proof:
    detail = f"for {_shown(failures[0].evidence['inputs'])}: {failures[0].message}"
    return Proof("refuted", detail, tuple(failures), ran)


def _shown(inputs: dict[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in inputs.items()) or "no input"


def _undefined(why: str, inputs: dict[str, str], not_run: str | None) -> Failure:
    outcome = f"not run: {not_run}" if not_run else "the device happens to give the right bytes"
    evidence = {"trial": 0, "inputs": inputs, **({NOT_RUN: not_run} if not_run else {})}
    message = f"the binary is undefined where the source is defined: {why} ({outcome})"
    return Failure("invalid-binary", DEFINED, why, message, "a binary that is defined", why, evidence)


def _mismatches(case: KernelCase, found: Counterexample, obligations: Obligations) -> list[Mismatch]:
    """The buffers as SPIR-V says that the binary leaves them, against the interpreter's."""
    contents = []
    for image, cells in zip(obligations.images, obligations.after, strict=True):
        known = [bits for cell in cells if (bits := found.values[cell]) is not None]
        if len(known) < len(cells):
            return []
        whole = sum(bits << image.start(cell) for cell, bits in enumerate(known)) % (1 << 8 * image.host.size)
        contents.append(image.host.decode([whole.to_bytes(image.host.size, "little")]))
    buffers, width = expand(case).buffers, case.options.index_width
    writes = (
        [Mismatch(0, None, found.goal.out_of_bounds, "unchanged", "overwritten")]
        if found.goal.out_of_bounds
        else []
    )
    return [*comparison.mismatches(buffers, contents, interpret(case), np.array([0]), width), *writes]


def _unrun(mismatch: Mismatch, inputs: dict[str, str], reason: str) -> Failure:
    failure = execution.failure_of(mismatch, {"inputs": inputs, NOT_RUN: reason})
    return replace(failure, message=f"{failure.message} (not run: {reason})")
