"""Failures that the prover met, as the reducer and the naming of causes need them."""

from dataclasses import replace

import numpy as np

from spvcheck.families.kernels.traits import SIGNS
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.proof import COUNTEREXAMPLE, DEFINED, NOT_RUN
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import ALL_OPS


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


def with_witness(case: KernelCase, failure: Failure) -> Failure:
    """A device's failure, marked with its input vector so that its reduction goes on asking the prover."""
    witness = _vector(case, failure.evidence["trial"])
    return replace(failure, evidence={**failure.evidence, COUNTEREXAMPLE: witness})


def needs_prover(failure: Failure) -> bool:
    """Whether running the kernel on its pinned input would not show it."""
    return failure.property == DEFINED or NOT_RUN in failure.evidence


def undefined_blame(as_wrong_result: frozenset[str]) -> frozenset[str]:
    """The key says what the operands were like, so neither their signs nor their makers tell causes apart."""
    makers = {f"with {name}" for name in ALL_OPS}
    return frozenset(trait for trait in as_wrong_result - makers if not trait.endswith(SIGNS))


def undefined_title(as_wrong_result: str, failure: Failure) -> str:
    return f"{as_wrong_result.removesuffix(' gives a wrong result')} gives an undefined binary: {failure.key}"


def _vector(case: KernelCase, trial: int) -> dict[str, list[int]]:
    return {str(id): np.ravel(bits[trial]).tolist() for id, bits in sorted(interpret(case).inputs.items())}
