"""z3 queries over all the index tuples of a strided shape. The results are cached; z3 loads on first use."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from spvcheck.ir.builtin import Size

TIMEOUT_MILLISECONDS = 10_000
RESOURCE_LIMIT = 2_000_000
"""z3's own count of work, which gives up at the same point on every machine."""

Index = tuple[int, ...]
Shape = tuple[Size, ...]


class Undecided(Exception):
    """z3 ran out of time or resources."""


@lru_cache(maxsize=16384)
def reaching(shape: Shape, strides: tuple[int, ...], limit: int) -> Index | None:
    """An index whose strided sum is `limit` or more. A dynamic dimension has no bound."""
    names = _names("i", shape)
    return _solve(names, [*_within(names, shape), f"(>= {_sum(names, strides)} {_number(limit)})"])


def reaches(last: Index, strides: tuple[int, ...], limit: int) -> bool:
    """Whether `reaching` has an answer for the indices up to `last`, with strides that are not negative.

    The answers just at and just past the last position serve every limit, and every order of dimensions.
    """
    moving = sorted((step, end) for step, end in zip(strides, last, strict=True) if step and end)
    farthest = sum(step * end for step, end in moving)
    shape, steps = tuple(end + 1 for _, end in moving), tuple(step for step, _ in moving)
    return reaching(shape, steps, farthest + (limit > farthest)) is not None


@lru_cache(maxsize=16384)
def aliasing(shape: Shape, strides: tuple[int, ...]) -> tuple[Index, Index] | None:
    """Two different indices with one position."""
    first, second = _names("i", shape), _names("j", shape)
    differ = " ".join(f"(distinct {i} {j})" for i, j in zip(first, second, strict=True))
    same = f"(= {_sum(first, strides)} {_sum(second, strides)})"
    return _solve_pair(first, second, shape, [f"(or false {differ})", same])


@lru_cache(maxsize=16384)
def overlapping(
    shape: Shape, strides: tuple[int, ...], offset: int, bits: int, slot_bits: int, pitch: int
) -> tuple[Index, Index] | None:
    """Two indices with different positions, whose elements share a bit of the array."""
    first, second = _names("i", shape), _names("j", shape)
    p, q = (f"(+ {offset} {_sum(names, strides)})" for names in (first, second))
    a, b = (
        f"(+ (* {8 * pitch} (div (* {bits} {x}) {slot_bits})) (mod (* {bits} {x}) {slot_bits}))"
        for x in (p, q)
    )
    clash = [f"(< {p} {q})", f"(< {a} (+ {b} {bits}))", f"(< {b} (+ {a} {bits}))"]
    return _solve_pair(first, second, shape, clash)


def _names(letter: str, shape: Shape) -> list[str]:
    return [f"{letter}{dimension}" for dimension in range(len(shape))]


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _sum(names: Sequence[str], strides: Sequence[int]) -> str:
    terms = (f"(* {_number(stride)} {name})" for name, stride in zip(names, strides, strict=True))
    return f"(+ 0 0 {' '.join(terms)})"


def _within(names: Sequence[str], shape: Shape) -> list[str]:
    return [
        f"(<= 0 {name})" if size is None else f"(<= 0 {name} {_number(size - 1)})"
        for name, size in zip(names, shape, strict=True)
    ]


def _solve_pair(
    first: list[str], second: list[str], shape: Shape, facts: list[str]
) -> tuple[Index, Index] | None:
    found = _solve(first + second, [*_within(first, shape), *_within(second, shape), *facts])
    return None if found is None else (found[: len(shape)], found[len(shape) :])


@lru_cache(maxsize=1)
def _solver() -> tuple[Any, Any, dict[str, Any]]:
    """With a parser, which costs as much to make as a query, and the variables that it knows."""
    import z3

    solver = z3.SimpleSolver(ctx=z3.Context())
    solver.set(timeout=TIMEOUT_MILLISECONDS, rlimit=RESOURCE_LIMIT, ctrl_c=False)
    return solver, z3.ParserContext(solver.ctx), {}


def _solve(names: Sequence[str], facts: Sequence[str]) -> Index | None:
    """Values that make every fact true. The facts are SMT-LIB text, which z3 reads faster than terms."""
    import z3

    solver, parser, variables = _solver()
    for name in (name for name in names if name not in variables):
        variables[name] = z3.Int(name, solver.ctx)
        parser.add_decl(variables[name].decl())
    parsed = parser.from_string(f"(assert (and true {' '.join(facts)}))")
    solver.push()
    try:
        z3.Z3_solver_assert(solver.ctx.ref(), solver.solver, parsed[0].as_ast())
        answer = solver.check()
        if answer == z3.unsat:
            return None
        if answer != z3.sat:
            raise Undecided(solver.reason_unknown())
        model = solver.model()
        return tuple(model.eval(variables[name], model_completion=True).as_long() for name in names)
    finally:
        solver.pop()
