"""A program on tensors must compile to valid binaries, which give the interpreter's results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spvcheck.compilers import iree_compile
from spvcheck.compilers.recipe import Recipe, Trace
from spvcheck.ir.binary import Binary, MalformedError
from spvcheck.ir.builtin import FloatType, ScalarType
from spvcheck.ir.case import Json
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.target import DEFAULT_TARGET, Target
from spvcheck.ir.tensor_case import VULKAN_TARGETS, TensorCase, element_bytes
from spvcheck.oracles import validity
from spvcheck.oracles.comparison import differing
from spvcheck.oracles.oracle import Context, Oracle, shared
from spvcheck.oracles.verdict import OF_BINARIES, Failure, Judgement, Skip
from spvcheck.runtimes.iree.iree_host import ModuleCall
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.runtimes.vulkan.devices import LAVAPIPE_LANES, is_lavapipe
from spvcheck.runtimes.vulkan.jobs import DeviceInfo, DriverError, UnsupportedError
from spvcheck.semantics import tensor_programs
from spvcheck.semantics.expectation import Expectation
from spvcheck.semantics.ops.attributes import literal
from spvcheck.semantics.ops.reals import Array, format_of

SAME_RESULT = "same-result"
OF_SIZES = "size"
"""The key of a result with too few or too many elements."""


def recipe_of(case: TensorCase, *, on_cpu: bool = False) -> Recipe:
    return Recipe(tensor_programs.text(case.module), (iree_compile.step(case, on_cpu=on_cpu),))


def binaries_of(trace: Trace) -> list[bytes]:
    return [one for one in trace.outputs[1:] if isinstance(one, bytes)]


@shared
def _validated(context: Context[TensorCase]) -> list[validity.Validity]:
    return [validity.examine(one, _declared(one), context.toolchain) for one in binaries_of(context.trace)]


def _declared(data: bytes) -> Target:
    """IREE's targets name no capabilities, so a binary is held to those that it declares."""
    try:
        binary = Binary.decode(data)
    except MalformedError:
        return DEFAULT_TARGET
    return Target(binary.version, frozenset(binary.capabilities), frozenset(binary.extensions))


class ValidDispatches(Oracle[TensorCase]):
    finds = OF_BINARIES

    def check(self, context: Context[TensorCase]) -> Iterable[Judgement]:
        said = (one for checked in _validated(context) for one in checked.judgements)
        return {(one.property, one.key) if isinstance(one, Failure) else one: one for one in said}.values()


@dataclass(frozen=True)
class WrongElement:
    result: int
    trial: int
    position: int | None
    """In row-major order. None if the result has another size."""
    bits: int
    """Or else its size in bytes."""


def arguments_of(
    case: TensorCase, expectation: Expectation, trials: Sequence[int]
) -> list[tuple[str, Array]]:
    scalars = ((value, scalar_of(value.type)) for value in case.arguments)
    return [
        (str(scalar), expectation.inputs[value.id][list(trials)].astype(f"u{element_bytes(scalar)}"))
        for value, scalar in scalars
    ]


@np.errstate(all="ignore")
def wrong_elements(
    case: TensorCase, expectation: Expectation, trials: Sequence[int], outputs: Sequence[Sequence[bytes]]
) -> list[WrongElement]:
    """For each result, the first of the first trial in which it has one."""
    found = []
    for number, value in enumerate(case.kernel.results):
        scalar = scalar_of(value.type)
        for trial, output in zip(trials, outputs, strict=True):
            wanted, data = expectation.values[value][trial, ...].reshape(-1), output[number]
            if len(data) != len(wanted) * element_bytes(scalar):
                found.append(WrongElement(number, trial, None, len(data)))
                break
            bits = np.frombuffer(data, f"u{element_bytes(scalar)}").astype(object)
            got = format_of(scalar).from_bits(bits) if isinstance(scalar, FloatType) else bits
            wrong = differing(scalar, wanted, got) & ~expectation.exempt(value)[trial, ...].reshape(-1)
            if wrong.any():
                found.append(WrongElement(number, trial, int(wrong.argmax()), bits[wrong.argmax()]))
                break
    return found


def run_module(
    context: Context[TensorCase],
    trace: Trace,
    trials: Sequence[int],
    device: DeviceInfo | None,
    given: Expectation | None = None,
) -> list[list[bytes]]:
    """On a device, or (None) on the CPU. Raises CannotRunError."""
    case, (module, name, *_) = context.case, trace.outputs
    assert isinstance(module, bytes)
    arguments = arguments_of(case, given or expectation_of(case), trials)
    call = ModuleCall(module, str(name) or case.function.symbol, arguments, len(trials))
    try:
        return context.toolchain.iree_runner.run(
            call, device, _lanes(case, trace, device) if device else None
        )
    except (UnsupportedError, DriverError) as error:
        if not name:
            reason = " ".join(str(error).split()).rpartition(".c:")[2].lstrip("0123456789: ")
            raise CannotRunError(f"IREE's runtime did not run it: {reason[:200]}") from None
    # Another program of the same module may be the one that the device refuses.
    (alone,) = iree_compile.run(context.toolchain.iree, [recipe_of(case)])
    if alone.halt:
        raise CannotRunError("it compiles only beside other programs")
    return run_module(context, alone, trials, device, given)


def _lanes(case: TensorCase, trace: Trace, device: DeviceInfo) -> int | None:
    """IREE builds the target's subgroup size into a binary that has subgroup ops."""
    needs = {name for data in binaries_of(trace) for name in _declared(data).capabilities}
    if not any(name.startswith(("GroupNonUniform", "CooperativeMatrix")) for name in needs):
        return None
    size = VULKAN_TARGETS[case.target].subgroup_size
    if not (is_lavapipe(device) and size in LAVAPIPE_LANES):
        raise CannotRunError(f"its binary needs subgroups of {size}, which the device is not known to have")
    return size


def expectation_of(case: TensorCase) -> Expectation:
    """Raises CannotRunError."""
    if isinstance(expectation := tensor_programs.expected(case), str):
        raise CannotRunError(expectation)
    if not expectation.runnable.any():
        raise CannotRunError("it is undefined for every input that was tried")
    return expectation


def is_valid(context: Context[TensorCase]) -> bool:
    return not any(one.judgements for one in _validated(context))


def may_run_on(context: Context[TensorCase], device: DeviceInfo) -> bool:
    """A CPU also takes a binary whose errors have repairs that keep its meaning, lest they hide the rest."""
    return is_valid(context) or (device.kind == "cpu" and all(one.valid for one in _validated(context)))


def device_for(context: Context[TensorCase]) -> DeviceInfo:
    for device in (context.toolchain.device, context.toolchain.setup.second_device):
        if device and may_run_on(context, device):
            return device
    raise CannotRunError("an invalid binary is not run")


class SameTensors(Oracle[TensorCase]):
    finds = ("wrong-result",)

    def check(self, context: Context[TensorCase]) -> Iterator[Judgement]:
        if context.trace.halt:
            return
        case = context.case
        try:
            expectation, device = expectation_of(case), device_for(context)
            trials = [int(one) for one in np.flatnonzero(expectation.runnable)]
            outputs = run_module(context, context.trace, trials, device)
        except CannotRunError as error:
            yield Skip("inconclusive", str(error))
            return
        context.executed, context.details["evidence"] = True, expectation.evidence
        lanes = _lanes(case, context.trace, device)
        setting = {"device": device.name, "results": len(case.results), **({"lanes": lanes} if lanes else {})}
        for wrong in wrong_elements(case, expectation, trials, outputs):
            yield _failure(case, expectation, wrong).with_evidence(setting)
        if len(expectation.unchecked) == len(expectation.outputs):
            yield Skip("inconclusive", f"each result {next(iter(expectation.unchecked.values()))}")


def _failure(case: TensorCase, expectation: Expectation, wrong: WrongElement) -> Failure:
    value = case.kernel.results[wrong.result]
    scalar, whole = scalar_of(value.type), expectation.values[value][wrong.trial, ...]
    evidence: Json = {
        "result": wrong.result,
        "trial": wrong.trial,
        "inputs": _inputs(case, expectation, wrong.trial),
    }
    if wrong.position is None:
        expected, actual = f"{whole.size * element_bytes(scalar)} bytes", f"{wrong.bits} bytes"
        message = f"result {wrong.result} has {actual}, and should have {expected}"
        return Failure("wrong-result", SAME_RESULT, OF_SIZES, message, expected, actual, evidence)
    wanted, index = whole.reshape(-1)[wrong.position], np.unravel_index(wrong.position, whole.shape)
    actual = shown(scalar, wrong.bits)
    if isinstance(scalar, FloatType):
        expected = f"{wanted['value']}" + (f" ± {wanted['error']:.3g}" if wanted["error"] else "")
    else:
        expected = shown(scalar, wanted)
    place = [int(one) for one in index]
    evidence["element"] = {"index": place, "position": wrong.position, **_right_bits(scalar, wanted)}
    message = f"result {wrong.result} at {place} is {actual}, and should be {expected}"
    return Failure("wrong-result", SAME_RESULT, "", message, expected, actual, evidence)


def shown(scalar: ScalarType, bits: int) -> str:
    """As iree-run-module reads it."""
    if isinstance(scalar, FloatType):
        return repr(float(format_of(scalar).from_bits(np.array([bits], object))[0]))
    return literal(scalar, bits) if getattr(scalar, "width", 1) > 1 else str(bits)


def _inputs(case: TensorCase, expectation: Expectation, trial: int) -> dict[str, str]:
    found = {}
    for number, value in enumerate(case.arguments):
        scalar, bits = scalar_of(value.type), expectation.inputs[value.id][trial : trial + 1]
        texts = {one: shown(scalar, one) for one in set(bits.flat)}
        elements = ",".join(texts.values() if len(texts) == 1 else (texts[one] for one in bits.flat))
        found[f"argument {number}"] = "x".join(map(str, (*bits.shape[1:], scalar))) + f"={elements}"
    return found


@np.errstate(all="ignore")
def _right_bits(scalar: ScalarType, wanted: Any) -> Json:
    """The least and the greatest right element as signed integers. A float's are its sign and magnitude."""
    size = element_bytes(scalar)
    if not isinstance(scalar, FloatType):
        least = greatest = int(shown(scalar, wanted))
    else:
        f, sign = format_of(scalar), 1 << 8 * size - 1
        ends = np.array([wanted["value"] - wanted["error"], wanted["value"] + wanted["error"]])
        below, above = f.neighbours(ends)
        bits = f.to_bits(np.where(np.isfinite(ends), [above[0], below[1]], wanted["value"]))
        least, greatest = (sign - one if one >= sign else one for one in map(int, bits))
    return {"bytes": size, "float": isinstance(scalar, FloatType), "least": least, "greatest": greatest}
