"""NaN, infinities and signed zeros: the ops that keep them, and the results that IEEE 754 fixes for them.

No formula of `reals` keeps one, so a result that has not been through `settled` is exempt.
"""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import reduce

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Operation
from spvcheck.ir.target import Target
from spvcheck.semantics.ops import fastmath, reals
from spvcheck.semantics.ops.definition import float_format
from spvcheck.semantics.ops.interfaces import Machine
from spvcheck.semantics.ops.reals import CONSTANT, KEPT, Array, Format

FLOAT_CONTROLS = "SignedZeroInfNanPreserve"
_LOOSEST = 2**-9
"""A relative error that covers any function's result for an infinity, or at the edge of its domain."""


class Reach(IntEnum):
    """The ops that keep special values."""

    NONE = 0
    FLOAT_CONTROLS = 1
    """Those that only move a float, and conversions, negation, sums and products."""
    ALL = 2


def reach_of(case: KernelCase) -> Reach:
    if case.assumes_finite:
        return Reach.NONE
    if case.special_values or case.target.is_kernel:
        return Reach.ALL
    return Reach.FLOAT_CONTROLS if case.target.allows(FLOAT_CONTROLS) else Reach.NONE


def has_signed_zeros(target: Target) -> bool:
    """Whether a result of the wrong zero is wrong."""
    return target.is_kernel or target.allows(FLOAT_CONTROLS)


def given(case: KernelCase, f: Format, x: Array, *, constant: bool = False) -> Array:
    """Marks the special values among inputs or constants as kept, in place."""
    if f.has_specials:
        if reach_of(case):
            x["kept"] = KEPT * is_special(x["value"])
        if constant:
            x["kept"][np.isinf(x["value"])] = CONSTANT
    return x


def admit(
    m: Machine, op: Operation, operands: Sequence[Array], needs: Reach = Reach.ALL, *, orders: bool = False
) -> bool:
    """Whether the op keeps special values. If not, the lanes that have one as an operand are exempt.

    `orders`: it only compares its operands, which is promised of an infinite constant too.
    """
    flags = fastmath.flags_of(op)
    for x in operands if flags else ():
        m.poison(fastmath.forbidden(flags, x["value"]))
    if reach_of(m.case) >= needs and flags.isdisjoint(fastmath.INEXACT):
        return True
    for x in operands:
        if np.count_nonzero(x["kept"]):
            m.not_preserved(x["value"], ~np.isfinite(x["value"]) & ~(orders & (x["kept"] == CONSTANT)))
    return False


def settled(
    m: Machine,
    op: Operation,
    result: Array,
    operands: Sequence[Array],
    needs: Reach = Reach.ALL,
    *,
    orders: bool = False,
    by_sign: bool = False,
) -> Array:
    """An op's result, exact in the lanes in which it has or meets a special value. Overflow stays exempt.

    `by_sign`: in those lanes it depends on no more than the signs of its finite operands.
    """
    f, value, flags = float_format(op.result), result["value"], fastmath.flags_of(op)
    if flags:
        m.poison(fastmath.forbidden(flags, value))
    if not (admit(m, op, operands, needs, orders=orders) and f.has_specials):
        if not np.count_nonzero(result["kept"]):
            return result
        return _keeping(result, CONSTANT * (orders & (result["kept"] == CONSTANT)))
    signed = _all(map(has_known_sign, as_seen(op, operands)))
    exact = _all(x["error"] == 0 for x in operands)
    at_edge = (exact | np.isinf(value)) & _is_at_edge(operands)
    irregular = np.isnan(value) | at_edge | ~_all(np.isfinite(x["value"]) for x in operands)
    if (fixed := irregular & signed & (by_sign | exact) & f.unpromised(result)).any():
        finite = f.approximate(value, value, max(_LOOSEST, 16 * f.epsilon) * abs(value))
        special = _keeping(reals.exactly(value), KEPT)
        result = reals.where(fixed, reals.where(is_special(value), special, finite), result)
    # A minimum or maximum of two zeros may be either.
    signed &= ~(orders & _all(x["value"] == 0 for x in operands)) & ("nsz" not in flags)
    zeros = KEPT * (signed & (result["error"] == 0))
    return _keeping(result, np.where(value == 0, zeros, result["kept"] * ~np.isfinite(value)))


def reduced(
    m: Machine, op: Operation, step: Callable[[Format, Array, Array], Array], lanes: Sequence[Array]
) -> Array:
    """A sum, product, minimum or maximum of the lanes, in an order that is open."""
    f, orders = float_format(op.result), step not in (Format.add, Format.multiply)

    def combine(a: Array, b: Array) -> Array:
        partial = settled(m, op, step(f, a, b), (a, b), orders=orders, by_sign=True)
        m.unpromised(f.unpromised(partial))
        return partial

    if not orders:
        # In another order, the finite lanes may overflow or underflow before they meet an infinity or a zero.
        sizes, limit = abs(np.stack(lanes)["value"]), f.tiny ** (-1 / len(lanes))
        extreme = np.isfinite(sizes) & (sizes != 0) & ((sizes > limit) | (sizes < 1 / limit))
        absorbing = np.isinf(sizes) | ((sizes == 0) & (step is Format.multiply))
        m.unpromised(absorbing.any(axis=0) & extreme.any(axis=0))
    return reduce(combine, lanes)


def as_seen(op: Operation, operands: Sequence[Array]) -> Sequence[Array]:
    """Under `nsz`, the op may take a zero for the other one."""
    if "nsz" not in fastmath.flags_of(op):
        return operands
    return [_keeping(x, x["kept"] * (x["value"] != 0)) for x in operands]


def has_known_sign(x: Array) -> Array:
    return np.asarray((abs(x["value"]) > x["error"]) | (x["kept"] != 0))


def _is_at_edge(operands: Sequence[Array]) -> Array | bool:
    """As in `sqrt(0)`, `atanh(1)` or `x / 0`. An infinite result is no overflow there."""
    sizes = [abs(x["value"]) for x in operands]
    if len(sizes) == 1:
        return np.asarray((sizes[0] == 0) | (sizes[0] == 1))
    return len(sizes) == 2 and np.asarray((sizes[0] == 0) | (sizes[1] == 0))


def is_special(value: Array) -> Array:
    return np.asarray(~np.isfinite(value) | (value == 0))


def _all(conditions: Iterable[Array]) -> Array:
    return reduce(np.logical_and, conditions)


def _keeping(x: Array, kept: Array | int) -> Array:
    changed = x.copy()
    changed["kept"] = kept
    return changed
