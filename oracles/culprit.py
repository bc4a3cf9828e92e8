"""Who is wrong when a device gives a wrong result: the binary is interpreted on the same input."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import execution, proof
from spvcheck.oracles.array_lengths import short_arrays
from spvcheck.oracles.comparison import Mismatch
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.obligations import OF_POISON
from spvcheck.oracles.oracle import Context, CrossCheck
from spvcheck.oracles.refinement import as_tested
from spvcheck.oracles.source_terms import gives_poison
from spvcheck.oracles.special_values import SPECIAL
from spvcheck.oracles.verdict import Failure, Judgement
from spvcheck.runtimes.interpreted import Interpreted
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output, Runtime
from spvcheck.semantics.ops.specials import has_signed_zeros
from spvcheck.semantics.spirv.concrete import ChosenValues, ComputedFloats, UndefinedBehaviourError
from spvcheck.semantics.spirv.instructions import OUT_OF_BOUNDS

_OTHER_BITS = (0, -1, 1)
_FLOAT_SEEDS, _FLOAT_MARGIN = (1, 2), 4


@dataclass(frozen=True)
class _Reading:
    """What the specification makes of the binary for one input."""

    is_right: bool | None
    """None if it cannot tell."""
    said: str
    undefined: str | None = None
    only_undefined: bool = False


class FindCulprit(CrossCheck[KernelCase]):
    """A device that is right does not show that a binary is, since it may be undefined. One that is wrong too
    speaks against the binary."""

    confirms = ("wrong-result",)

    def confirm(self, context: Context[KernelCase], failure: Failure) -> Judgement:
        if not (checked := validated(context)) or checked.runnable is None:
            return failure
        case, trial = as_tested(context.case, failure)[0], failure.evidence["trial"]
        executable = Executable(case, checked.runnable, checked.features, checked.valid)
        runs = _Runs(executable, trial)
        if SPECIAL in failure.evidence:
            return failure.with_evidence({"interpreted": "is wrong too, with floats as IEEE 754 has them"})
        reading = _read(runs, context) if checked.valid else _Reading(False, "is invalid")
        evidence: dict[str, Any] = {"interpreted": reading.said}
        if reading.undefined:
            evidence[proof.UNDEFINED] = reading.undefined
        if reading.only_undefined:
            evidence[proof.ONLY_UNDEFINED] = True

        unsafe = bool(short_arrays(context)) or (reading.undefined or "").endswith(OUT_OF_BOUNDS)
        other, wrong_too = context.toolchain.second_device(case.target, failure.evidence.get("device")), False
        if (
            other
            and not checked.is_unstructured
            and (wrong := _Runs(replace(executable, safe=checked.valid and not unsafe), trial).tried(other))
        ):
            wrong_too = bool(wrong[0])
            evidence["second_device"] = (
                f"{other.name} {'is wrong too' if wrong_too else 'gives the right result'}"
            )

        if reading.is_right and not wrong_too and proof.NOT_RUN not in failure.evidence:
            evidence["culprit"] = "driver"
        elif reading.is_right or not (
            reading.is_right is False or wrong_too or proof.NOT_RUN in failure.evidence
        ):
            evidence["culprit"] = "unknown"
        return failure.with_evidence(evidence)


@dataclass(frozen=True)
class _Runs:
    executable: Executable
    trial: int

    def on(self, runtime: Runtime) -> tuple[list[Mismatch], Output]:
        return execution.compare(self.executable, np.array([self.trial]), runtime)

    def tried(self, runtime: Runtime) -> tuple[list[Mismatch], Output] | None:
        try:
            return self.on(runtime)
        except CannotRunError:
            return None

    def depends_on(self, why: str, usual: list[Mismatch]) -> bool:
        """Whether the outcome changes with the bits of the values that are undefined for this reason."""
        try:
            return any(
                self.on(Interpreted(ChosenValues(choices={why: bits})))[0] != usual for bits in _OTHER_BITS
            )
        except UndefinedBehaviourError:
            return True


def _read(runs: _Runs, context: Context[KernelCase]) -> _Reading:
    first = Interpreted()
    try:
        wrong, output = runs.on(first)
        reaching = (why for why in first.hazards.met if runs.depends_on(why, wrong))
        why = next(iter(first.hazards.behaviour), None) or next(reaching, None)
    except UndefinedBehaviourError as error:
        return _Reading(False, "is undefined for these inputs", str(error))
    except CannotRunError as error:
        return _Reading(None, f"could not be followed: {error}")
    if why:
        only = not wrong and first.hazards.met.get(why, True)
        poisoned = why in first.hazards.behaviour and gives_poison(runs.executable.case, runs.trial)
        return _Reading(False, "is undefined for these inputs", why + OF_POISON * poisoned, only)
    if wrong:
        return _Reading(False, f"is wrong too: {wrong[0].place} is {wrong[0].actual}")
    if first.floats.unpromised and not has_signed_zeros(runs.executable.case.target):
        return _Reading(
            None, "is right, but computes with an infinity, a NaN or a denormal, which Vulkan leaves open"
        )
    if first.floats.inexact and _may_be_rounding(runs, output, context):
        return _Reading(None, "is right, but the errors that Vulkan allows its floats may explain the result")
    return _Reading(True, "gives the right result")


@np.errstate(all="ignore")
def _may_be_rounding(runs: _Runs, nearest: Output, context: Context[KernelCase]) -> bool:
    """Whether the device is not much further from the nearest floats than runs with errors of their own."""
    device = next(filter(None, map(runs.tried, context.toolchain.runtimes)), None)
    try:
        others = [runs.on(Interpreted(floats=ComputedFloats(seed)))[1] for seed in _FLOAT_SEEDS]
    except (UndefinedBehaviourError, CannotRunError):
        return True
    if device is None or device[1].out_of_bounds:
        return device is None
    buffers = zip(nearest.contents, device[1].contents, *(one.contents for one in others), strict=True)
    for ours, theirs, *perturbed in buffers:
        spread = np.max([abs(one - ours) for one in perturbed], axis=0)
        if ours.dtype == object:  # An integer that a float decides may be anything.
            beyond = (theirs != ours) & (spread == 0)
        else:
            beyond = np.isfinite(ours + spread) & ~(abs(theirs - ours) <= _FLOAT_MARGIN * spread)
        if beyond.any():
            return False
    return True
