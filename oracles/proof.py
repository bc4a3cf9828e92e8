"""Wherever the source is defined, its binary must be defined, stay in bounds and leave the same values.

No counterexample is believed before the interpreter, and the device where it can, have run it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from textwrap import shorten
from typing import Literal

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import comparison, execution
from spvcheck.oracles.comparison import Mismatch
from spvcheck.oracles.counterexamples import Counterexample, Search
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.launch_counterexamples import LaunchSearch
from spvcheck.oracles.launch_obligations import LaunchObligations
from spvcheck.oracles.obligations import Obligations
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.verdict import Failure, Result
from spvcheck.runtimes.interpreted import Interpreted
from spvcheck.runtimes.runtime import CannotRunError, Executable
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.spirv.concrete import ChosenValues, UndefinedBehaviourError
from spvcheck.semantics.spirv.instructions import OUT_OF_BOUNDS
from spvcheck.semantics.symbolic.source import ORDINARY, Source
from spvcheck.semantics.symbolic.terms import UnmodelledError

DEFINED = "defined-binary"
"""The property of a binary that is undefined, though no device was seen to go wrong on it."""
COUNTEREXAMPLE, NOT_RUN, UNDEFINED = "counterexample", "not_run", "undefined"
"""Keys of evidence: the inputs as a kernel pins them, why no device ran it, and what makes a result wrong."""
ONLY_UNDEFINED = "only_undefined"
"""Another: being undefined is all that is wrong with the binary, so other devices give the right result."""
MOST_ATTEMPTS = 3
MOST_SHOWN = 240
"""Characters of a counterexample in a proof's detail. The failure's evidence has all of it."""

Run = Callable[..., Result]
"""`execution.execute`, for the binary under proof."""


@dataclass(frozen=True)
class Proof:
    answer: Literal["proved", "refuted", "inconclusive"]
    detail: str
    """The bounds, the inputs, or why."""
    failures: tuple[Failure, ...] = ()
    ran: bool = False

    def to_json(self) -> dict[str, str]:
        return {"answer": self.answer, "detail": self.detail}


def ask_prover(context: Context[KernelCase], *, pinned_only: bool = False) -> Proof:
    """With `pinned_only`, just the kernel's first input vector is considered."""
    case, checked = context.case, validated(context)
    if not checked or not checked.valid or checked.runnable is None:
        errors = [one.message for one in (checked.judgements if checked else ()) if isinstance(one, Failure)]
        return Proof("inconclusive", ": ".join(["the binary is invalid", *errors[-1:]]))
    if reason := obstacle(case):
        return Proof("inconclusive", reason)
    run = partial(execution.execute, checked=checked, runtimes=context.toolchain.runtimes)
    try:
        proof = _prove(replace(case, special_values=False), checked.runnable, run, pinned_only)
        if proof.answer == "proved" and _takes_special_values(case):
            wider = _prove(case, checked.runnable, run, pinned_only)
            # A result that SPIR-V leaves open for a NaN is no fault, but cannot be proved.
            is_wrong = wider.ran and any(one.kind == "wrong-result" for one in wider.failures)
            return wider if wider.answer == "proved" or is_wrong else proof
        return proof
    except (UnmodelledError, CannotRunError) as error:
        return Proof("inconclusive", str(error))
    except RecursionError:
        return Proof("inconclusive", "a chain of dependent operations is too long")


def _takes_special_values(case: KernelCase) -> bool:
    """Whether a proof may cover NaN and infinities too. Arithmetic and conversions rule them out."""
    return case.special_values and case.launch.invocations == 1 and ORDINARY not in Source(case).limits


@np.errstate(all="ignore")
def _prove(case: KernelCase, binary: bytes, run: Run, pinned_only: bool) -> Proof:
    if case.launch.invocations == 1:
        obligations = Obligations(case, binary)
        search = Search(case, obligations, pinned_only=pinned_only)
    else:
        obligations = LaunchObligations(case, binary)
        search = LaunchSearch(case, obligations, pinned_only=pinned_only)
    skip = None
    for found in islice(search, MOST_ATTEMPTS):
        executable = Executable(replace(case, seed=None, pinned=found.pinned), binary)
        proof = _confirm(executable, found, obligations, run)
        if proof.failures:
            return proof
        skip = skip or proof
    if skip or search.undecided:
        return skip or Proof("inconclusive", str(search.undecided))
    limits = " and ".join(obligations.source.limits)
    detail = "for all inputs for which the source is defined" + (f", given {limits}" if limits else "")
    detail += obligations.extent
    detail += "; float arithmetic is uninterpreted" if search.has_opaque_floats else ""
    return Proof("proved", detail)


def _confirm(executable: Executable, found: Counterexample, obligations: Obligations, run: Run) -> Proof:
    case = executable.case
    unsure = "the source and the binary differ in float arithmetic, which is uninterpreted"
    if not interpret(case).runnable[0]:
        reason = "the result for z3's counterexample is undefined or unspecified"
        return Proof("inconclusive", reason if found.certain else unsure)
    inputs = comparison.shown_inputs(case, 0)
    ran = run(case, overruns=OUT_OF_BOUNDS in (found.goal.undefined or ""))
    cause = {UNDEFINED: found.undefined} if found.undefined else {}
    failures = [one.with_evidence(cause) for one in ran.failures]
    not_run = None if ran.executed else ran.skips[0].reason.removeprefix("not run: ")
    if not failures and found.certain:
        # An undefined value in shared memory may go no further than the next barrier.
        may_be_lost = obligations.has_barriers and not found.goal.undefined
        if found.undefined and (not may_be_lost or _mismatches(executable, found.undefined)):
            failures = [_undefined(found.undefined, inputs, not_run, ran.details.get("device"))]
        elif not_run:
            failures = [
                execution.failure_of(case, one, {NOT_RUN: not_run}, f"not run: {not_run}")
                for one in _mismatches(executable)[:3]
            ]
    if not failures:
        judge = "the interpreter" if not_run else "the device"
        reason = f"{judge} shows no wrong result for the counterexample {_shown(inputs)}"
        return Proof("inconclusive", reason if found.certain else unsure, ran=ran.executed)
    witness = {COUNTEREXAMPLE: {str(id): list(bits) for id, bits in found.pinned}}
    return refuted([one.with_evidence(witness) for one in failures], ran=ran.executed)


def refuted(failures: Sequence[Failure], *, ran: bool) -> Proof:
    detail = f"for {_shown(failures[0].evidence['inputs'])}: {failures[0].message}"
    return Proof("refuted", detail, tuple(failures), ran)


def _shown(inputs: dict[str, str]) -> str:
    text = ", ".join(f"{name} = {value}" for name, value in inputs.items())
    return shorten(text, MOST_SHOWN, placeholder=" …") or "no input"


def _undefined(why: str, inputs: dict[str, str], not_run: str | None, device: str | None) -> Failure:
    outcome = f"not run: {not_run}" if not_run else "the device happens to give the right bytes"
    evidence = {"trial": 0, "inputs": inputs, **({NOT_RUN: not_run} if not_run else {"device": device})}
    message = f"the binary is undefined where the source is defined: {why} ({outcome})"
    return Failure("invalid-binary", DEFINED, why, message, "a binary that is defined", why, evidence)


def _mismatches(executable: Executable, undefined: str | None = None) -> list[Mismatch]:
    """The buffers as SPIR-V says that the binary leaves them, against the interpreter's.

    Values that are `undefined` for that reason get a few bit patterns in turn.
    """
    for choices in [{undefined: bits} for bits in (0, -1, 1)] if undefined else [{}]:
        try:
            found, _ = execution.compare(
                executable, np.array([0]), Interpreted(ChosenValues(choices=choices))
            )
        except UndefinedBehaviourError as error:
            raise CannotRunError(f"the binary cannot be followed on a counterexample: {error}") from None
        if found:
            return found
    return []
