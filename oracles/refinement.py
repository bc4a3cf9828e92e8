"""The prover as an oracle. It is asked after testing, about a valid binary whose arrays are long enough."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import barriers, execution, proof
from spvcheck.oracles.array_lengths import short_arrays
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.launch_obligations import NO_BARRIER
from spvcheck.oracles.oracle import Context, Oracle
from spvcheck.oracles.proof import COUNTEREXAMPLE, DEFINED, NOT_RUN, Proof, ask_prover
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.semantics.interpreter import interpret


class Refinement(Oracle[KernelCase]):
    """A reduction asks the prover only if the prover met the fault, and only while the device will not do."""

    finds = ("wrong-result", DEFINED)

    def check(self, context: Context[KernelCase]) -> Iterable[Judgement]:
        case, checked = context.case, validated(context)
        if not case.prove:
            return ()
        context.details["proof"] = Proof(
            "inconclusive", "no valid binary, or an array is too short"
        ).to_json()
        # Without a trial, any wrong result is sought, and none has been met yet.
        sought = context.sought if context.sought and "trial" in context.sought.evidence else None
        if not checked or checked.runnable is None or short_arrays(context):
            return ()
        if sought and COUNTEREXAMPLE not in sought.evidence:
            return ()
        tested = execution.tested(context).judgements
        others = [one for one in context.judgements if one not in tested]
        wrong = [one for one in tested if isinstance(one, Failure)]
        if wrong and not sought:
            context.details["proof"] = proof.refuted(wrong, ran=True).to_json()
            return ()
        if wrong and sought and sought.property != DEFINED:
            context.judgements = others
            # With its input vector as a counterexample, the reduction goes on asking the prover.
            return [f.with_evidence({COUNTEREXAMPLE: _vector(case, f.evidence["trial"])}) for f in wrong]
        # A reduction ends by making its one input plainer, which other inputs must not undo.
        settled = sought is not None and case.seed is None
        if sought and settled and sought.property != DEFINED and NOT_RUN not in sought.evidence:
            return ()  # Running the kernel on that input shows the failure.
        answer = ask_prover(context, pinned_only=settled)
        if answer.answer == "proved" and context.details.get("evidence", {}).get("compared") == 0:
            answer = Proof("inconclusive", "no output is defined, so a proof would hold for any binary")
        if answer.answer != "inconclusive":
            context.judgements = others
            if not context.executed and (skips := [one for one in tested if isinstance(one, Skip)]):
                context.details["why_not_run"] = skips[0].reason
        context.executed |= answer.ran
        context.details["proof"] = answer.to_json()
        # A barrier that is known to be missing or weak explains a race, which is no finding of its own.
        if not sought and any(
            isinstance(one, Failure) and one.property == barriers.PROPERTY for one in others
        ):
            return [one for one in answer.failures if not one.key.endswith(NO_BARRIER)]
        return answer.failures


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


def _vector(case: KernelCase, trial: int) -> dict[str, list[int]]:
    return {str(id): np.ravel(bits[trial]).tolist() for id, bits in sorted(interpret(case).inputs.items())}
