"""Which of a kernel's symptoms are one finding. Their blame stays narrower, so as to hide no other fault."""

from spvcheck.families.kernels import traits
from spvcheck.families.kernels.causes import FORMS, REPACKED_ACCESS
from spvcheck.oracles import execution, proof
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.spirv.invocation import OUT_OF_BOUNDS
from spvcheck.tools import validator_diagnostic
from spvcheck.triage.cause import Cause, cause_of

_FOLDING = frozenset(f"with --{name}" for name in ("inline", "canonicalize", "spirv-canonicalize-gl"))


def cause(failure: Failure, blame: frozenset[str]) -> Cause:
    blame -= {traits.BY_DIALECT}

    def has(*endings: str) -> bool:
        return any(trait.endswith(endings) for trait in blame)

    if traits.ON_BYTE_FLOATS in blame:
        return Cause(failure.property, "", frozenset([traits.ON_BYTE_FLOATS]))
    if failure.property == proof.DEFINED and has(traits.NO_TURNS, traits.DISORDER, traits.OVERLOOKING):
        # For other inputs, the same mistake is a wrong result.
        return Cause(execution.PROPERTY, "", blame)
    if has(traits.OVERLOOKING) or (failure.kind == "invalid-ir" and blame == {"func.call"}):
        # The verifier objects to whichever op it meets first.
        return Cause(failure.property, "", blame)
    if failure.property == proof.DEFINED:
        # A short array is one cause, whichever instruction meets it.
        return Cause(
            failure.property, OUT_OF_BOUNDS if failure.key.endswith(OUT_OF_BOUNDS) else failure.key, blame
        )
    if traits.AMONG_VECTOR_ACCESSES in blame and validator_diagnostic.NARROW_ARITHMETIC in failure.key:
        return Cause(failure.property, validator_diagnostic.LOGICAL_POINTER, blame)
    if failure.evidence.get("overlooked", "type") != "type":
        return Cause("sufficient-triple", failure.evidence["overlooked"])
    if blame & _FOLDING:
        return cause_of(failure, _folded(blame))
    if failure.kind in ("hang", "invalid-ir") and has(traits.LACKING):
        # Any op that just passes such a value on can leave casts that go round in a circle, or come too late.
        return Cause(failure.property, failure.key, frozenset([traits.LACKING]))
    if failure.kind == "crash" and has(traits.LACKING):
        # Reduction cannot give most vector ops another shape, and the scalar alone explains the crash.
        blame = frozenset(trait for trait in blame if trait.partition(": ")[2] not in FORMS[1:])
    blame -= {REPACKED_ACCESS}
    # Every kernel has accesses, so they do not tell its failure from a module's.
    return cause_of(failure, blame - {traits.AMONG_ACCESSES} if failure.kind == "invalid-binary" else blame)


def _folded(blame: frozenset[str]) -> frozenset[str]:
    """Each of these passes folds. Other ops only make the operands constant, and hold their types fast."""
    kept = blame - _FOLDING - {f"with {name}" for name in OPS}
    return frozenset(trait for trait in kept if ": " not in trait or trait.endswith("`")) | {"folded"}
