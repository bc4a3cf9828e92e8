"""The instructions on vectors and matrices as wholes. A matrix is a tuple of columns."""

from functools import partial, reduce

from spvcheck.ir.builtin import FloatType
from spvcheck.semantics.spirv.concrete import number_as
from spvcheck.semantics.spirv.values import Meaning, Site, Value, scalars
from spvcheck.semantics.symbolic import bitvectors
from spvcheck.semantics.symbolic.terms import Term, any_of, constant, ite


def real(site: Site, number: float) -> Term:
    return number_as(FloatType(site.encoding.name), number)


def dot(site: Site, a: Value, b: Value) -> Term:
    """Of two vectors, or two scalars."""
    return reduce(partial(site.apply, "addf"), map(partial(site.apply, "mulf"), scalars(a), scalars(b)))


def _each(site: Site, function: str, a: Value, b: Value) -> Value:
    """A scalar `b` serves all of `a`."""
    if not isinstance(a, tuple):
        return site.apply(function, a, b)
    others = b if isinstance(b, tuple) else (b,) * len(a)
    return tuple(_each(site, function, *pair) for pair in zip(a, others, strict=True))


def scaled(site: Site, whole: Value, factor: Term) -> Value:
    return _each(site, "mulf", whole, factor)


def length(site: Site, x: Value) -> Term:
    return site.apply("sqrt", dot(site, x, x))


def distance(site: Site, a: Value, b: Value) -> Term:
    return length(site, _each(site, "subf", a, b))


def normalized(site: Site, x: Value) -> Value:
    return _each(site, "divf", x, length(site, x))


def reflected(site: Site, incident: Value, normal: Value) -> Value:
    twice = site.apply("mulf", real(site, 2), dot(site, normal, incident))
    return _each(site, "subf", incident, scaled(site, normal, twice))


def cross(site: Site, a: Value, b: Value) -> Value:
    times = partial(site.apply, "mulf")
    return tuple(
        site.apply("subf", times(a[i], b[j]), times(b[i], a[j])) for i, j in ((1, 2), (2, 0), (0, 1))
    )


def _transposed(matrix: Value) -> Value:
    return tuple(zip(*matrix, strict=True))


def _vector_times_matrix(site: Site, vector: Value, matrix: Value) -> Value:
    return tuple(dot(site, vector, column) for column in matrix)


def _matrix_times_vector(site: Site, matrix: Value, vector: Value) -> Value:
    return _vector_times_matrix(site, vector, _transposed(matrix))


def _products(a: Value, b: Value, signs: tuple[bool, bool], width: int) -> list[Term]:
    """A scalar holds four lanes of 8 bits."""
    lanes = (one if isinstance(one, tuple) else [one.bits(at, 8) for at in range(0, 32, 8)] for one in (a, b))
    left, right = (
        [lane.sext(width) if signed else lane.zext(width) for lane in one]
        for one, signed in zip(lanes, signs, strict=True)
    )
    return [x * y for x, y in zip(left, right, strict=True)]


def _integer_dot(signs: tuple[bool, bool]) -> Meaning:
    return lambda site, a, b, *packing: reduce(Term.__add__, _products(a, b, signs, site.width))


def _saturating_dot(signs: tuple[bool, bool]) -> Meaning:
    """Only the last addition saturates. The others, in any order, must not overflow."""

    def run(site: Site, a: Value, b: Value, start: Term, *packing: int) -> Term:
        width, wide = site.width, 2 * site.width + 8
        least, most = (-1 << width - 1, (1 << width - 1) - 1) if signs[0] else (0, (1 << width) - 1)
        low, high, zero = (constant(bound, wide) for bound in (least, most, 0))
        products = _products(a, b, signs, wide)
        gains = sum((ite(one.sign, zero, one) for one in products), zero)
        losses = sum((ite(one.sign, one, zero) for one in products), zero)
        total = gains + losses + (start.sext(wide) if signs[0] else start.zext(wide))
        clamped = bitvectors.signed_min(bitvectors.signed_max(total, low), high).zext(width)
        overflows = any_of((high.slt(gains), losses.slt(low)))
        return site.undefined_value(overflows, "overflows before it accumulates", clamped)

    return run


_SIGNS = {"S": (True, True), "U": (False, False), "SU": (True, False)}

PRODUCTS: dict[str, Meaning] = {
    "OpDot": dot,
    "OpTranspose": lambda site, matrix: _transposed(matrix),
    "OpVectorTimesMatrix": _vector_times_matrix,
    "OpMatrixTimesVector": _matrix_times_vector,
    "OpMatrixTimesMatrix": lambda site, a, b: tuple(_matrix_times_vector(site, a, column) for column in b),
    "OpOuterProduct": lambda site, a, b: tuple(scaled(site, a, factor) for factor in b),
    **{f"Op{name}Dot": _integer_dot(signs) for name, signs in _SIGNS.items()},
    **{f"Op{name}DotAccSat": _saturating_dot(signs) for name, signs in _SIGNS.items()},
}
