"""The ways in which an op's operands can compare. Good inputs reach each of them."""

from collections.abc import Iterator, Sequence

from spvcheck.ir.builtin import I1, FloatType
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.program import Operation
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.definition import bits
from spvcheck.semantics.ops.interfaces import Machine
from spvcheck.semantics.ops.reals import Array

TRUTHS = {"true": True, "false": False}


def has_outcomes(op: Operation) -> bool:
    return _is_test(op) or entry_of(op).compares or _combines_floats(op)


def outcomes_of(
    m: Machine, op: Operation, operands: Sequence[Array], result: Array
) -> Iterator[tuple[str, Array]]:
    """Each by its name, with the lanes that reach it."""
    if _is_test(op):
        yield from ((name, result == truth) for name, truth in TRUTHS.items())
    if _combines_floats(op):
        a, b = (operand["value"] for operand in operands)
        # An operand that is always the smaller one, like an epsilon, may be lost in the other's error.
        yield from (("smaller", (abs(a) < abs(b)) & (a != 0)), ("larger", (abs(a) > abs(b)) & (b != 0)))
    elif entry_of(op).compares:
        a, b = (bits(m, op.operands[0], operand).s for operand in operands)
    else:
        return
    yield from (("less", a < b), ("greater", a > b))
    if _is_test(op):
        yield "equal", a == b


def _is_test(op: Operation) -> bool:
    return scalar_of(op.result.type) == I1


def _combines_floats(op: Operation) -> bool:
    return len(op.operands) == 2 and isinstance(scalar_of(op.operands[0].type), FloatType)
