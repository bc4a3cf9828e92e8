"""Holding a kernel's buffers, as a device or the CPU left them, against the interpreter's."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from spvcheck.ir.builtin import FloatType
from spvcheck.ir.kernel import INPUT, OUTPUT, Value, extents, scalar_of
from spvcheck.semantics.inputs import width_of
from spvcheck.semantics.machine import Expectation
from spvcheck.semantics.ops.definition import Bits, wrap
from spvcheck.semantics.ops.reals import Array, format_of
from spvcheck.semantics.plumbing import Buffer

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


def initial_bits(buffer: Buffer, expectation: Expectation, trials: Array, index_width: int) -> Array:
    """What the host puts into a buffer: a row of its scalars' bits for each trial."""
    carrier = scalar_of(buffer.memref.type)
    rows = []
    for value in buffer.values:
        scalar, size = scalar_of(value.type), prod(extents(value.type))
        if buffer.role == OUTPUT:
            width = width_of(carrier, index_width)
            rows.append(wrap(np.full((len(trials), size), _UNWRITTEN, object), width))
            continue
        bits = expectation.inputs[value.id][trials].reshape(len(trials), size)
        if isinstance(scalar, FloatType) and isinstance(carrier, FloatType) and scalar != carrier:
            bits = format_of(carrier).to_bits(format_of(scalar).from_bits(bits))
        rows.append(bits)
    return np.concatenate(rows, axis=1)


def mismatches(
    buffers: Sequence[Buffer],
    contents: Sequence[Array],
    expectation: Expectation,
    trials: Array,
    index_width: int,
    *,
    exact: bool = False,
) -> list[Mismatch]:
    """The first mismatch of each value. Floats may be off by what Vulkan allows, unless `exact`."""
    found = []
    for number, (buffer, actual) in enumerate(zip(buffers, contents, strict=True)):
        start = 0
        for value in buffer.values:
            expected = expectation.values[value][trials].reshape(len(trials), -1)
            got, scalar = actual[:, start : start + expected.shape[1]], scalar_of(value.type)
            if isinstance(scalar, FloatType):
                wanted = expected["value"]
                near = abs(got - wanted) <= (0 if exact else expected["error"])
                wrong = ~(near | (got == wanted) | np.isnan(got) & np.isnan(wanted))
                # A buffer may hold scalars that no op touched, of which Vulkan promises nothing.
                wrong &= exact | ~format_of(scalar).unpromised(expected)
            else:
                width = width_of(scalar, index_width)
                wanted, got = (Bits(bits, width).s if width > 1 else bits for bits in (expected, got))
                wrong = wanted != got
            if wrong.any():
                row, column = np.argwhere(wrong)[0]
                place = _place(number, buffer, start + column)
                error = expected["error"][row, column] if isinstance(scalar, FloatType) and not exact else 0
                shown = f"{wanted[row, column]}" + (f" ± {error:.3g}" if error else "")
                found.append(
                    Mismatch(
                        int(trials[row]),
                        None if buffer.role == INPUT else value,
                        place,
                        shown,
                        f"{got[row, column]}",
                    )
                )
            start += expected.shape[1]
    return sorted(found, key=lambda mismatch: (mismatch.value.id if mismatch.value else -1, mismatch.trial))


def _place(number: int, buffer: Buffer, position: int) -> str:
    index = np.unravel_index(position, extents(buffer.memref.type))
    return f"argument {number} at [{', '.join(map(str, index))}]"


def shown_inputs(
    buffers: Sequence[Buffer], expectation: Expectation, trial: int, index_width: int
) -> dict[str, str]:
    """One trial's arguments, as a person would write them."""
    shown = {}
    for number, buffer in enumerate(buffers):
        if buffer.role != OUTPUT:
            scalar = scalar_of(buffer.memref.type)
            bits, width = (
                initial_bits(buffer, expectation, np.array([trial]), index_width),
                width_of(scalar, index_width),
            )
            if isinstance(scalar, FloatType):
                bits = format_of(scalar).from_bits(bits)
            elif width > 1:
                bits = Bits(bits, width).s
            shown[f"argument {number}"] = str(bits.reshape(extents(buffer.memref.type)).tolist())
    return shown
