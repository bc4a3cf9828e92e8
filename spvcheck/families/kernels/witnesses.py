"""Failures that the prover met, as the naming of causes needs them."""

from spvcheck.families.kernels.traits import SIGNS
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.ops import ALL_OPS


def undefined_blame(as_wrong_result: frozenset[str]) -> frozenset[str]:
    """The key says what the operands were like, so neither their signs nor their makers tell causes apart."""
    makers = {f"with {name}" for name in ALL_OPS}
    return frozenset(trait for trait in as_wrong_result - makers if not trait.endswith(SIGNS))


def undefined_title(as_wrong_result: str, failure: Failure) -> str:
    return f"{as_wrong_result.removesuffix(' gives a wrong result')} gives an undefined binary: {failure.key}"
