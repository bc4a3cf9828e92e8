"""The prover as an oracle. It is asked after testing, about a valid binary with a sound layout."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import execution, proof, same_result
from spvcheck.oracles.array_lengths import short_arrays
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context, Oracle
from spvcheck.oracles.proof import COUNTEREXAMPLE, DEFINED, NOT_RUN, Proof
from spvcheck.oracles.verdict import Failure, Judgement
from spvcheck.semantics.interpreter import interpret


class Refinement(Oracle[KernelCase]):
    """A reduction asks the prover only if the prover met the fault, and only while the device will not do."""

    finds = ("wrong-result", DEFINED)

    def check(self, context: Context[KernelCase]) -> Iterable[Judgement]:
        case, checked = context.case, validated(context)
        if not case.prove:
            return ()
        context.details["proof"] = Proof(
            "inconclusive", "there is no valid binary with a sound layout"
        ).to_json()
        # Without a trial, any wrong result is sought, and none has been met yet.
        sought = context.sought if context.sought and "trial" in context.sought.evidence else None
        if not checked or checked.runnable is None or short_arrays(context):
            return ()
        if sought and COUNTEREXAMPLE not in sought.evidence:
            return ()
        tested = same_result.tested(context).judgements
        others = [one for one in context.judgements if one not in tested]
        wrong = [one for one in tested if isinstance(one, Failure)]
        if wrong and not sought:
            context.details["proof"] = proof.refuted(wrong, ran=True).to_json()
            return ()
        if wrong and sought and sought.property != DEFINED:
            context.judgements = others
            return [_with_witness(case, one) for one in wrong]
        # A reduction ends by making its one input plainer, which other inputs must not undo.
        settled = sought is not None and case.seed is None
        if sought and settled and not _needs_prover(sought):
            return ()
        answer = ask_prover(context, pinned_only=settled)
        if answer.answer != "inconclusive":
            context.judgements = others
        context.executed |= answer.ran
        context.details["proof"] = answer.to_json()
        return answer.failures


def ask_prover(context: Context[KernelCase], *, pinned_only: bool = False) -> Proof:
    checked = validated(context)
    if not checked or not checked.valid or checked.runnable is None:
        errors = [one.message for one in (checked.judgements if checked else ()) if isinstance(one, Failure)]
        return Proof("inconclusive", ": ".join(["the binary is invalid", *errors[-1:]]))

    def run(pinned: KernelCase, overruns: bool) -> execution.Execution:
        return execution.execute(pinned, checked, context.toolchain.runtimes, overruns=overruns)

    return proof.prove(context.case, checked.runnable, run, pinned_only=pinned_only)


def as_tested(case: KernelCase, failure: Failure) -> tuple[KernelCase, Failure]:
    """As if a test had met it: a wrong result, for the kernel's first input vector."""
    if failure.property == DEFINED:
        failure = replace(failure, kind="wrong-result")
    if COUNTEREXAMPLE not in failure.evidence or failure.evidence.get("trial") != 0:
        return case, failure
    witness = failure.evidence[COUNTEREXAMPLE]
    if witness == _vector(case, 0):
        return case, failure
    pinned = tuple(sorted((int(id), tuple(bits)) for id, bits in witness.items()))
    # With a seed, the reduction has yet to settle on its input.
    return replace(case, pinned=pinned, seed=case.seed or 0), failure


def _with_witness(case: KernelCase, failure: Failure) -> Failure:
    """A device's failure, marked with its input vector so that its reduction goes on asking the prover."""
    witness = _vector(case, failure.evidence["trial"])
    return replace(failure, evidence={**failure.evidence, COUNTEREXAMPLE: witness})


def _needs_prover(failure: Failure) -> bool:
    """Whether running the kernel on its pinned input would not show it."""
    return failure.property == DEFINED or NOT_RUN in failure.evidence


def _vector(case: KernelCase, trial: int) -> dict[str, list[int]]:
    return {str(id): np.ravel(bits[trial]).tolist() for id, bits in sorted(interpret(case).inputs.items())}
