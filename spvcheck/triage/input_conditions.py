"""What the inputs on which an op goes wrong have in common, and those on which it is right mostly lack."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from spvcheck.semantics.ops.definition import Bits
from spvcheck.semantics.ops.reals import Array
from spvcheck.triage.departure import ANY_INPUT, operand_name

FEWEST_TRIALS = 8
"""With fewer, nothing is said."""
NARROW, WIDEST = 0.25, 0.8
"""Shares of the inputs. A condition that more of them meet says too little."""
MOST_BY_CHANCE = 0.01
"""How likely it may be that as many trials, picked blindly, all meet the condition."""

Operand = Bits | Array
"""Integers or floats, with a row of lanes for each trial."""
Condition = tuple[str, Array]


def condition(wrong: Array, operands: Sequence[Operand | None], others: Iterable[Condition] = ()) -> str:
    """The narrowest that holds wherever it is wrong. Of two that are as narrow, the first."""
    if len(wrong) < FEWEST_TRIALS:
        return ""
    if wrong.all():
        return ANY_INPUT
    in_trials = ((said, np.any(holds.reshape(len(wrong), -1), axis=1)) for said, holds in _all(operands))
    necessary = [(holds.mean(), said) for said, holds in (*others, *in_trials) if holds[wrong].all()]
    share, said = min(necessary, key=lambda pair: pair[0], default=(1, ""))
    # If it is right for most of the inputs that meet a wide condition, the true one is another.
    suffices = wrong.mean() >= share * (1 / 4 if share <= NARROW else 1 / 2)
    return said if suffices and share <= WIDEST and share ** wrong.sum() <= MOST_BY_CHANCE else ""


def _all(operands: Sequence[Operand | None]) -> Iterator[Condition]:
    known = {at: one for at, one in enumerate(operands) if one is not None}
    tests = {at: dict(_tests(one)) for at, one in known.items()}
    for at, own in tests.items():
        yield from ((f"when {operand_name(at, len(operands))} is {what}", own[what]) for what in own)
    for what in dict.fromkeys(what for own in tests.values() for what in own):
        if (each := [own[what].any(axis=1) for own in tests.values() if what in own])[1:]:
            yield f"when an operand is {what}", np.any(each, axis=0)
    for (first, a), (second, b) in combinations(known.items(), 2):
        left, right = (one.s if isinstance(one, Bits) else one for one in (a, b))
        if left.shape == right.shape and left.dtype == right.dtype:
            pair = "its operands" if len(operands) == 2 else f"its operands #{first} and #{second}"
            yield f"when {pair} are equal", left == right
            yield f"when {pair} differ", left != right
            yield f"when the signs of {pair} differ", (left < 0) != (right < 0)
            yield f"when {pair} have the same sign", (left < 0) == (right < 0)


def _tests(operand: Operand) -> Iterator[Condition]:
    if not isinstance(operand, Bits):
        yield "NaN", np.isnan(operand)
        yield "infinite", np.isinf(operand)
        yield "zero", operand == 0
        yield "negative", np.signbit(operand)
        yield "halfway between two integers", abs(operand - np.trunc(operand)) == 0.5
        yield "not an integer", operand != np.trunc(operand)
        yield from (
            (f"at least 2^{power} in size", abs(operand) >= 2.0**power) for power in (4, 8, 16, 24, 31)
        )
    elif operand.width == 1:
        yield from (("true", operand.u == 1), ("false", operand.u == 0))
    else:
        numbers, top = operand.s, 1 << operand.width - 1
        yield from (("the least integer", numbers == -top), ("the greatest integer", numbers == top - 1))
        yield from ((str(number), numbers == number) for number in (0, 1, -1))
        yield from (("negative", numbers < 0), ("not 0", numbers != 0))
        for width in (8, 16, 32):
            if width < operand.width:
                yield f"beyond {width} bits", (numbers < -(1 << width - 1)) | (numbers >= 1 << width - 1)
