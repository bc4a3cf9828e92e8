"""The values of terms, for given values of their variables."""

from collections.abc import Callable, Iterable, Sequence

from spvcheck.semantics.symbolic.terms import FOLDS, Term, signed

Values = dict[Term, int | None]
"""None where a value depends on an uninterpreted function."""


def ordered(roots: Iterable[Term]) -> list[Term]:
    """Every term under the roots, each after its arguments."""
    done: dict[Term, None] = {}
    pending = list(roots)[::-1]
    while pending:
        missing = [arg for arg in pending[-1].args if arg not in done]
        if missing:
            pending += missing
        else:
            done[pending.pop()] = None
    return list(done)


def evaluate(terms: Sequence[Term], assigned: Callable[[Term], int]) -> Values:
    """`terms` are as `ordered` gives them."""
    values: Values = {}
    for term in terms:
        if term.op == "constant":
            values[term] = term.number
            continue
        value = assigned(term) if term.op == "variable" else _apply(term, [values[arg] for arg in term.args])
        values[term] = None if value is None else value & (1 << term.width) - 1
    return values


def _apply(term: Term, operands: list[int | None]) -> int | None:
    if term.op == "ite":
        return None if operands[0] is None else operands[2 - operands[0]]
    known = [operand for operand in operands if operand is not None]
    if term.op == "opaque" or len(known) < len(operands):
        decisive = {"and": 0, "or": (1 << term.width) - 1}.get(term.op)
        return decisive if decisive in known else None
    if term.op == "extract":
        return known[0] >> term.number
    if term.op == "sext":
        return signed(known[0], term.args[0].width)
    if term.op == "concat":
        whole = 0
        for piece, bits in zip(term.args[::-1], known[::-1], strict=True):
            whole = whole << piece.width | bits
        return whole
    return FOLDS[term.op](known[0], known[1], term.args[0].width)
