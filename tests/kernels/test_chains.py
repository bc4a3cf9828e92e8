"""Drawn chains and orders of passes."""

import random
from itertools import islice

from kernels.building import kernel_of, make

from spvcheck.families.kernels import FAMILY, drawing, schedule
from spvcheck.ir.builtin import I32
from spvcheck.ir.program import Value
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.interpreter import unspoiled
from spvcheck.semantics.ops.attributes import ELEMENTS
from spvcheck.triage.family import DrawConfig


def test_chains_feed_each_op_to_itself_with_related_constants():
    sweeps = schedule.Sweeps(DrawConfig(1, 0, 96, None), frozenset(), random.Random(1))
    links = []
    for case in islice(sweeps.chains(0), 9):
        assert "canonicalize" in case.passes
        makers = {value: op for op in case.ops for value in op.results}
        numbers = {op.result: ELEMENTS.of(op)[0] for op in case.ops if op.name == "arith.constant"}
        pairs = ((makers.get(op.operands[0]), op) for op in case.ops if op.operands)
        links += [
            (outer.name, numbers[inner.operands[1]], numbers[outer.operands[1]])
            for inner, outer in pairs
            if inner and inner.name == outer.name and {inner.operands[1], outer.operands[1]} <= numbers.keys()
        ]
    assert len({name for name, _, _ in links}) >= 14
    multiples = {(second % first == 0, first % second == 0) for _, first, second in links if first and second}
    assert len(multiples) == 4


def test_only_a_chain_that_one_op_always_spoils_is_left_out():
    given, divisor, first, second = (Value(number, I32) for number in range(4))

    def dividing(number):
        ops = [
            make("arith.constant", [], [divisor], [number]),
            make("arith.remui", [given, divisor], [first]),
        ]
        return kernel_of([*ops, make("arith.divui", [given, first], [second])], [first, second])

    assert [unspoiled(dividing(number)) for number in (0, 1, 2)] == [[], [first], [first, second]]


def test_a_batch_varies_the_order_of_passes_and_reduction_drops_it(toolchain):
    streams = FAMILY.strategies(DrawConfig(1, 5, 96, toolchain.release))
    reordered = list(islice(streams[drawing._KINDS.index("reordered")][1], 4))
    assert len({case.before for case in reordered}) > 1
    failure = Failure("invalid-ir", "valid-ir", "", "")
    assert any(not one.before for one in islice(FAMILY.smaller(reordered[0], failure), 10))
