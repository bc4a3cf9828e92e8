"""The values of terms, for given values of their variables."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from spvcheck.semantics.symbolic.terms import FOLDS, Term, constant, rebuilt, signed

Values = dict[Term, int | None]
"""None where a value depends on an uninterpreted function."""


def ordered(roots: Iterable[Term], without: Container[Term] = ()) -> list[Term]:
    """Every term under the roots, each after its arguments."""
    done: dict[Term, None] = {}
    pending = [root for root in roots if root not in without][::-1]
    while pending:
        missing = [arg for arg in pending[-1].args if arg not in done and arg not in without]
        if missing:
            pending += missing
        else:
            done[pending.pop()] = None
    return list(done)


def evaluate(terms: Sequence[Term], assigned: Callable[[Term], int]) -> Values:
    """`terms` are as `ordered` gives them. `assigned` gets variables, and elements at constant addresses."""
    values: Values = {}
    for term in terms:
        if term.op == "constant":
            values[term] = term.number
            continue
        operands = [values[arg] for arg in term.args]
        if term.op == "variable":
            value: int | None = assigned(term)
        elif term.op == "element":
            address = [constant(bits or 0, arg.width) for arg, bits in zip(term.args, operands, strict=True)]
            value = None if None in operands else assigned(rebuilt(term, address))
        else:
            value = _apply(term, operands)
        values[term] = None if value is None else value & (1 << term.width) - 1
    return values


class Substitution:
    """Replaces some terms within others. `resolve` may then replace each element."""

    def __init__(
        self, replacements: Mapping[Term, Term], resolve: Callable[[Term], Term] = lambda term: term
    ) -> None:
        self._done, self._resolve = dict(replacements), resolve

    def __call__(self, root: Term) -> Term:
        for term in ordered([root], self._done):
            new = rebuilt(term, [self._done[arg] for arg in term.args])
            self._done[term] = self._resolve(new) if term.op == "element" else new
        return self._done[root]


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
