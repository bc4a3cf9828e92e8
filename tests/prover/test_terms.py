"""Normalising, evaluating and printing terms must each keep their meaning, by z3's own operators."""

import operator
import random

import pytest
import z3

from spvcheck.semantics.spirv.values import Hazards
from spvcheck.semantics.symbolic import bitvectors
from spvcheck.semantics.symbolic.evaluation import evaluate, ordered
from spvcheck.semantics.symbolic.smt import Solver, script
from spvcheck.semantics.symbolic.terms import concat, constant, ite, opaque, variable

WIDTHS = (1, 3, 4, 8)


def bit(condition):
    return z3.If(condition, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))


BINARY = [
    *((op, op) for op in (operator.add, operator.sub, operator.mul, operator.lshift)),
    *((op, op) for op in (operator.and_, operator.or_, operator.xor) * 2),
    (operator.rshift, z3.LShR),
    (lambda a, b: a.ashr(b), operator.rshift),
    (operator.floordiv, lambda a, b: z3.If(b == 0, b, z3.UDiv(a, b))),
    (operator.mod, z3.URem),
    (bitvectors.quotient, lambda a, b: z3.If(b == 0, b, a / b)),
    (bitvectors.remainder, z3.SRem),
    (lambda a, b: a.eq(b), lambda a, b: bit(a == b)),
    (lambda a, b: a.ult(b), lambda a, b: bit(z3.ULT(a, b))),
    (lambda a, b: a.slt(b), lambda a, b: bit(a < b)),
]


def resized(pair, width, chance):
    term, twin = pair
    if width <= term.width:
        low = chance.choice((0, chance.randint(0, term.width - width)))
        return term.bits(low, width), z3.Extract(low + width - 1, low, twin)
    if chance.random() < 0.5:
        return term.zext(width), z3.ZeroExt(width - term.width, twin)
    return term.sext(width), z3.SignExt(width - term.width, twin)


def grown(chance):
    """Terms, each with a twin that z3 built in the same way without normalising."""
    pool = [(variable(f"v{width}", width), z3.BitVec(f"v{width}", width)) for width in WIDTHS]

    def operand(width):
        if chance.random() < 0.3:
            number = chance.choice((0, 1, -1, 2, 3, 1 << width - 1, chance.getrandbits(width)))
            return constant(number, width), z3.BitVecVal(number, width)
        return resized(chance.choice(pool), width, chance)

    for _ in range(24):
        width, roll = chance.choice(WIDTHS), chance.random()
        (a, x), (b, y), (c, z) = operand(width), operand(width), operand(1)
        ours, theirs = chance.choice(BINARY)
        if roll < 0.1:
            pool.append((ite(c, a, b), z3.If(z == 1, x, y)))
        elif roll < 0.15:
            pool.append((concat([a, b]), z3.Concat(y, x)))
        elif roll < 0.2:
            pool.append(((c & a.sign) | (c & ~a.sign), z))
        else:
            pool.append((ours(a, b), theirs(x, y)))
    return pool


@pytest.mark.parametrize("seed", range(24))
def test_a_normalised_term_means_what_it_was_built_as(seed):
    chance = random.Random(seed)
    pool = grown(chance)
    whole, twin = concat(term for term, _ in pool), z3.Concat(*(twin for _, twin in reversed(pool)))
    printed = z3.And(*z3.parse_smt2_string(script(whole.eq(variable("whole", whole.width)))))
    for _ in range(12):
        given = {f"v{width}": chance.getrandbits(width) for width in WIDTHS}
        pairs = [(z3.BitVec(f"v{width}", width), z3.BitVecVal(given[f"v{width}"], width)) for width in WIDTHS]
        expected = z3.simplify(z3.substitute(twin, *pairs))
        assert (
            evaluate(ordered([whole]), lambda term, given=given: given[term.name])[whole]
            == expected.as_long()
        )
        assert z3.is_true(
            z3.simplify(z3.substitute(printed, *pairs, (z3.BitVec("whole", whole.width), expected)))
        )


def test_the_lemmas_hold_for_all_operands():
    a, b, c, d = (variable(name, 3) for name in "abcd")
    wide = [variable(name, 4) for name in "ef"]
    terms = [
        a * b,
        c * d,
        a // b,
        c // d,
        a % b,
        c % d,
        *(op(*wide) for op in (operator.mul, operator.floordiv)),
    ]
    lemmas = list(Solver(0)._lemmas(ordered(terms)))
    assert len(lemmas) > 15
    for lemma in lemmas:
        solver = z3.Solver()
        solver.from_string(script(~lemma))
        assert solver.check() == z3.unsat


def test_a_narrow_division_and_its_emulation_are_one_term():
    a, b = variable("a", 16), variable("b", 16)
    assert bitvectors.quotient(a.sext(32), b.sext(32)).zext(16) is bitvectors.quotient(a, b)
    assert (a.sext(32) * b.zext(32)).zext(16) is b * a


def test_equal_operands_give_equal_results_though_they_are_spelt_apart():
    a, b = variable("a", 64), variable("b", 64)
    same = (a | b) - (a & b)
    for function in (operator.floordiv, operator.mul, lambda x, y: opaque("f", 64, x, y)):
        differ = ~function(same, b).eq(function(a ^ b, b))
        assert Solver(4_000_000).check(differ, abstract=True).result == "unsat"


def test_undefined_values_of_two_runs_may_differ_in_width():
    narrow, wide = (Hazards().unknown("OpUndef is used", width) for width in (8, 32))
    assert Solver(50_000).check(narrow.eq(3) & wide.eq(300)).model == {narrow: 3, wide: 300}


def test_a_query_ends_by_a_count_of_work():
    a, b = variable("a", 32), variable("b", 32)
    solvers = [Solver(50_000), Solver(50_000)]
    assert [one.check(~(a // b * b + a % b).eq(a)).result for one in solvers] == ["unknown"] * 2
    assert solvers[0].effort == solvers[1].effort <= 0
