"""Integer operations that both languages have. Signed division goes through unsigned, so they share it."""

from collections.abc import Callable

from spvcheck.semantics.symbolic.terms import Term, constant, ite

OnTerms = Callable[[Term, Term], Term]

ORDERS: dict[str, OnTerms] = {
    "eq": lambda a, b: a.eq(b),
    "ne": lambda a, b: ~a.eq(b),
    "slt": lambda a, b: a.slt(b),
    "sle": lambda a, b: ~b.slt(a),
    "sgt": lambda a, b: b.slt(a),
    "sge": lambda a, b: ~a.slt(b),
    "ult": lambda a, b: a.ult(b),
    "ule": lambda a, b: ~b.ult(a),
    "ugt": lambda a, b: b.ult(a),
    "uge": lambda a, b: ~a.ult(b),
}


def negated_if(condition: Term, x: Term) -> Term:
    return ite(condition, -x, x)


def magnitude(x: Term) -> Term:
    """Unsigned, so that the least integer has one."""
    return magnitude(x.args[0]).zext(x.width) if x.op == "sext" else negated_if(x.sign, x)


def quotient(a: Term, b: Term) -> Term:
    """Rounded towards zero."""
    return negated_if(a.sign ^ b.sign, magnitude(a) // magnitude(b))


def remainder(a: Term, b: Term) -> Term:
    """With the sign of the dividend."""
    return negated_if(a.sign, magnitude(a) % magnitude(b))


def is_inexact(a: Term, b: Term) -> Term:
    return ~(magnitude(a) % magnitude(b)).eq(0)


def overflows_division(a: Term, b: Term) -> Term:
    return a.eq(1 << a.width - 1) & b.eq(-1)


def is_oversized(shift: Term, width: int) -> Term:
    wide = shift.zext(max(shift.width, width.bit_length()))
    return ~wide.ult(width)


def wraps(operation: OnTerms, a: Term, b: Term, *, signed: bool) -> Term:
    """Whether the result differs from the mathematical one. A shift must not be oversized."""
    extend = Term.sext if signed else Term.zext
    second = Term.zext if operation is Term.__lshift__ else extend
    width = a.width + 1 if operation in (Term.__add__, Term.__sub__) else 2 * a.width
    return ~operation(extend(a, width), second(b, width)).eq(extend(operation(a, b), width))


def high_product(a: Term, b: Term, *, signed: bool) -> Term:
    extend = Term.sext if signed else Term.zext
    return (extend(a, 2 * a.width) * extend(b, 2 * a.width)).bits(a.width, a.width)


def carry(a: Term, b: Term) -> Term:
    return (a + b).ult(a)


def signed_max(a: Term, b: Term) -> Term:
    return ite(a.slt(b), b, a)


def signed_min(a: Term, b: Term) -> Term:
    return ite(b.slt(a), b, a)


def unsigned_max(a: Term, b: Term) -> Term:
    return ite(a.ult(b), b, a)


def unsigned_min(a: Term, b: Term) -> Term:
    return ite(b.ult(a), b, a)


def _first_set(x: Term, positions: range) -> Term:
    count = constant(x.width, x.width)
    for passed, position in reversed(list(enumerate(positions))):
        count = ite(x.bits(position, 1), constant(passed, x.width), count)
    return count


def leading_zeros(x: Term) -> Term:
    return _first_set(x, range(x.width - 1, -1, -1))


def trailing_zeros(x: Term) -> Term:
    return _first_set(x, range(x.width))


def population(x: Term) -> Term:
    width = x.width.bit_length()
    return sum((x.bits(bit, 1).zext(width) for bit in range(x.width)), constant(0, width)).zext(x.width)
