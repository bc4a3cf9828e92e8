"""Holding a kernel's buffers, as a device or the CPU left them, against the interpreter's."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from spvcheck.ir.builtin import FloatType, ScalarType
from spvcheck.ir.kernel import KernelCase, extents, scalar_of, width_of
from spvcheck.ir.program import Value
from spvcheck.semantics.expectation import Expectation, by_trial
from spvcheck.semantics.host_buffers import INPUT, OUTPUT, Buffer, expand
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops.definition import Bits, wrap
from spvcheck.semantics.ops.reals import Array, format_of
from spvcheck.semantics.ops.specials import has_signed_zeros

_UNWRITTEN = int.from_bytes(b"\x5a" * 32)
"""What outputs hold at first: neither a likely result nor, as a float, a denormal."""


@dataclass(frozen=True)
class Mismatch:
    trial: int
    value: Value | None
    """None where the kernel should not have written at all, so that any op may be the cause."""
    place: str
    expected: str
    actual: str


def initial_bits(case: KernelCase, buffer: Buffer, trials: Array, inputs: Inputs | None = None) -> Array:
    """What the host puts into a buffer: a row of its scalars' bits for each trial."""
    carrier, inputs = scalar_of(buffer.memref.type), interpret(case).inputs if inputs is None else inputs
    rows = []
    for value in buffer.values:
        scalar, size = scalar_of(value.type), prod(extents(value.type))
        if buffer.role == OUTPUT:
            width = width_of(carrier, case.options.index_width)
            rows.append(wrap(np.full((len(trials), size), _UNWRITTEN, object), width))
            continue
        bits = inputs[value.id][trials].reshape(len(trials), size)
        if isinstance(scalar, FloatType) and isinstance(carrier, FloatType) and scalar != carrier:
            bits = format_of(carrier).to_bits(format_of(scalar).from_bits(bits))
        rows.append(bits)
    return np.concatenate(rows, axis=1)


def mismatches(
    case: KernelCase,
    contents: Sequence[Array],
    trials: Array,
    expectation: Expectation | None = None,
    *,
    exact: bool = False,
) -> list[Mismatch]:
    """The first mismatch of each value. With `exact`, only poison is exempt and floats have no slack."""
    found, expectation = [], expectation or interpret(case)
    wrong, actual = wrong_scalars(case, contents, trials, expectation, exact=exact), by_value(case, contents)
    for number, buffer in enumerate(expand(case).buffers):
        start = 0
        for value in buffer.values:
            if wrong[value].any():
                row, column = np.argwhere(wrong[value])[0]
                wanted = by_trial(expectation.values[value])[trials[row], column]
                texts = _texts(case, value, wanted, actual[value][row, column], exact=exact)
                written = None if buffer.role == INPUT else value
                found.append(
                    Mismatch(int(trials[row]), written, _place(number, buffer, start + column), *texts)
                )
            start += wrong[value].shape[1]
    return sorted(found, key=lambda mismatch: (mismatch.value.id if mismatch.value else -1, mismatch.trial))


def by_value(case: KernelCase, contents: Sequence[Array]) -> dict[Value, Array]:
    """The columns of the buffers that hold each value."""
    parts: dict[Value, Array] = {}
    for buffer, content in zip(expand(case).buffers, contents, strict=True):
        ends = np.cumsum([prod(extents(value.type)) for value in buffer.values])
        parts.update(zip(buffer.values, np.split(content, ends, axis=1), strict=False))
    return parts


def wrong_scalars(
    case: KernelCase,
    contents: Sequence[Array],
    trials: Array,
    expectation: Expectation,
    *,
    exact: bool = False,
) -> dict[Value, Array]:
    """For each value, a row for each of the trials."""
    found = {}
    for value, got in by_value(case, contents).items():
        expected, scalar = by_trial(expectation.values[value][trials]), scalar_of(value.type)
        if not isinstance(scalar, FloatType):
            expected, got = _signed(case, value, expected), _signed(case, value, got)
        wrong = differing(scalar, expected, got, exact=exact, signed_zeros=has_signed_zeros(case.target))
        found[value] = wrong & ~by_trial(expectation.exempt(value, only_poison=exact)[trials])
    return found


def differing(
    scalar: ScalarType, expected: Array, got: Array, *, exact: bool = False, signed_zeros: bool = False
) -> Array:
    """Where the numbers that were got are not those expected, or for floats not within their bounds."""
    if not isinstance(scalar, FloatType):
        return np.asarray(expected != got)
    wanted = expected["value"]
    near = abs(got - wanted) <= (0 if exact else expected["error"])
    wrong = ~(near | (got == wanted) | np.isnan(got) & np.isnan(wanted))
    if signed_zeros:
        wrong |= (wanted == 0) & (expected["kept"] != 0) & (np.signbit(got) != np.signbit(wanted))
    # A buffer may hold scalars that no op touched, of which Vulkan promises nothing.
    return np.asarray(wrong & (exact | ~format_of(scalar).unpromised(expected)))


def _signed(case: KernelCase, value: Value, bits: Any) -> Any:
    width = width_of(scalar_of(value.type), case.options.index_width)
    return Bits(bits, width).s if width > 1 else bits


def _texts(case: KernelCase, value: Value, wanted: Any, got: Any, *, exact: bool) -> tuple[str, str]:
    if not isinstance(scalar_of(value.type), FloatType):
        return f"{_signed(case, value, wanted)}", f"{_signed(case, value, got)}"
    error = 0 if exact else wanted["error"]
    return f"{wanted['value']}" + (f" ± {error:.3g}" if error else ""), f"{got}"


def _place(number: int, buffer: Buffer, position: int) -> str:
    index = np.unravel_index(position, extents(buffer.memref.type))
    return f"argument {number} at [{', '.join(map(str, index))}]"


def shown_inputs(case: KernelCase, trial: int) -> dict[str, str]:
    """One trial's arguments, as a person would write them."""
    trials, index_width = np.array([trial]), case.options.index_width
    return {
        f"argument {number}": shown(initial_bits(case, buffer, trials), buffer.memref, index_width)
        for number, buffer in enumerate(expand(case).buffers)
        if buffer.role != OUTPUT
    }


def shown(bits: Array, value: Value, index_width: int) -> str:
    scalar, numbers = scalar_of(value.type), np.array(bits, object).reshape(-1)
    if isinstance(scalar, FloatType):
        numbers = format_of(scalar).from_bits(numbers)
    elif (width := width_of(scalar, index_width)) > 1:
        numbers = Bits(numbers, width).s
    return str(numbers.reshape(extents(value.type)).tolist())
