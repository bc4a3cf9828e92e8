"""What is poison, or not promised by Vulkan, exempts the elements that depend on it and no others."""

from dataclasses import replace

import numpy as np
import pytest
from kernels.building import computing, kernel_of, make, region

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.builtin import F32, I1, I32, INDEX, MemRefType, VectorType
from spvcheck.ir.kernel import by_value
from spvcheck.ir.program import Value
from spvcheck.semantics.interpreter import _interpret, interpret
from spvcheck.semantics.symbolic.evaluation import evaluate, ordered
from spvcheck.semantics.symbolic.source import Source

GREATEST = 2**31 - 1
ONE, NAN = 0x3F800000, 0x7FC00000


def given(ops, results, inputs):
    case = kernel_of(ops, results, seed=None)
    return replace(case, pinned=by_value({value.id: inputs[value] for value in case.arguments}))


def by_both(case, value):
    """The poison lanes of an output, or None if the input is undefined. Prover and interpreter must agree."""
    expectation, source = interpret(case), Source(case)
    inputs = {
        term: bits for id, pinned in case.pinned for term, bits in source.assignment(id, pinned).items()
    }
    roots = [source.premise, *source.poisoned[value].flat]
    defined, *poisoned = map(evaluate(ordered(roots), inputs.__getitem__).get, roots)
    assert defined == expectation.defined[0]
    assert not defined or poisoned == expectation.exempt(value).ravel().tolist()
    return poisoned if defined else None


def test_a_select_discards_poison_lane_by_lane():
    a, b, total, chosen = (Value(number, VectorType((3,), I32)) for number in range(4))
    keep = Value(4, VectorType((3,), I1))
    ops = [make("arith.addi", [a, b], [total], "nsw"), make("arith.select", [keep, total, a], [chosen])]
    case = given(ops, [chosen], {a: [GREATEST, GREATEST, 1], b: [1, 1, 1], keep: [0, 1, 1]})
    assert by_both(case, chosen) == [0, 1, 0]
    assert interpret(case).values[chosen][0, ::2].tolist() == [GREATEST, 2]


A, AMOUNT, SHIFTED, MADE = (Value(number, I32) for number in range(4))
MEMORY, PLACE, TEST = Value(4, MemRefType((2,), I32)), Value(5, INDEX), Value(6, I1)
SHIFT = make("arith.shrui", [A, AMOUNT], [SHIFTED])
USES = {
    "a divisor": [make("arith.divui", [A, SHIFTED], [MADE])],
    "an index": [make("arith.index_cast", [SHIFTED], [PLACE]), make("memref.load", [MEMORY, PLACE], [MADE])],
    "a branch": [
        make("arith.cmpi", [A, SHIFTED], [TEST], "eq"),
        make("scf.if", [TEST], [MADE], regions=[region([], [], [A])] * 2),
    ],
}


@pytest.mark.parametrize("use", USES)
def test_poison_is_undefined_in(use):
    assert by_both(given([SHIFT, *USES[use]], [MADE], {A: [1], AMOUNT: [0], MEMORY: [7, 7]}), MADE) == [0]
    assert by_both(given([SHIFT, *USES[use]], [MADE], {A: [1], AMOUNT: [32], MEMORY: [7, 7]}), MADE) is None


def test_poison_passes_through_memory_and_exempts_its_element():
    ops = [
        SHIFT,
        make("memref.store", [SHIFTED, MEMORY, PLACE]),
        make("memref.load", [MEMORY, PLACE], [MADE]),
    ]
    case = given(ops, [MADE], {A: [1], AMOUNT: [32], MEMORY: [7, 7], PLACE: [1]})
    assert (by_both(case, MEMORY), by_both(case, MADE)) == ([0, 1], [1])


def test_both_branches_of_an_unpromised_test_are_exempt():
    x, first, second, untouched = Value(7, F32), Value(8, INDEX), Value(9, INDEX), Value(10, I32)
    memory = Value(4, MemRefType((3,), I32))
    stores = [region([], [make("memref.store", [A, memory, place])], []) for place in (first, second)]
    ops = [make("arith.cmpf", [x, x], [TEST], "oeq"), make("scf.if", [TEST], regions=stores)]
    for bits, exempt in ((ONE, [0, 0, 0]), (NAN, [1, 1, 0])):
        inputs = {A: [1], memory: [7, 7, 7], x: [bits], first: [0], second: [1], untouched: [0]}
        expectation = interpret(given(ops, [untouched], inputs))
        assert expectation.runnable[0]
        assert expectation.exempt(memory)[0].tolist() == exempt
        assert expectation.values[memory][0].tolist() == ([1, 7, 7] if bits == ONE else [7, 1, 7])


def test_a_run_counts_what_it_compared_and_what_was_exempt(toolchain):
    lanes = VectorType((4,), F32)
    case = computing("arith.negf", [lanes], lanes, seed=None, pinned=((0, (ONE, NAN, ONE, ONE)),))
    (result,) = FAMILY.examine([case], toolchain)
    assert (result.verdict, result.details["evidence"]) == ("pass", {"inputs": 1, "compared": 3, "exempt": 1})


def test_a_run_that_could_show_no_fault_is_inconclusive(toolchain):
    x, y, total, rest = (Value(number, F32) for number in range(4))
    cancelling = [make("arith.addf", [x, y], [total]), make("arith.subf", [total, y], [rest])]
    cases = {
        "is exempt for every input that was tried: arith.shrui gives poison": kernel_of(
            [SHIFT], [SHIFTED], ranges={AMOUNT: (32, 40)}
        ),
        "has bounds so wide": given(cancelling, [rest], {x: [ONE], y: [0x4F000000]}),
        "varies only for inputs on which it cannot be compared": kernel_of(
            [make("arith.cmpf", [x, x], [TEST], "une"), make("arith.extui", [TEST], [MADE])],
            [MADE],
            pinned=((x.id, (NAN,)),),
        ),
    }
    for reason, result in zip(cases, FAMILY.examine(list(cases.values()), toolchain), strict=True):
        assert (result.verdict, result.executed) == ("inconclusive", True)
        assert f"result 0 {reason}" in result.skips[0].reason


def test_a_kernel_that_is_never_defined_names_the_op(toolchain):
    case = kernel_of([make("arith.divui", [A, AMOUNT], [MADE])], [MADE], ranges={AMOUNT: (0, 0)})
    (result,) = FAMILY.examine([case], toolchain)
    assert result.skips[0].reason.startswith("not run: arith.divui is undefined")
    assert result.details == {"not_run_at": MADE.id}


def test_z3_finds_the_input_that_guessing_does_not():
    factor, needle = Value(7, I32), Value(8, I32)
    ops = [
        make("arith.constant", [], [factor], [5]),
        make("arith.constant", [], [needle], [0x12345679]),
        make("arith.muli", [A, factor], [MADE]),
        make("arith.cmpi", [MADE, needle], [TEST], "eq"),
    ]
    expectation = interpret(kernel_of(ops, [TEST], pinned=((A.id, (3,)),)))
    assert set(expectation.values[TEST][expectation.runnable]) == {0, 1}
    assert expectation.inputs[A.id][0] == 3
    assert np.array_equal(
        _interpret(kernel_of(ops, [TEST], pinned=((A.id, (3,)),))).inputs[A.id],
        expectation.inputs[A.id],
    )
