"""Graphs of blocks, switches and affine maps."""

from itertools import islice

import pytest
from kernels.building import kernel_of, make, region

from spvcheck.ir import cfg
from spvcheck.ir.builtin import I1, I32, INDEX
from spvcheck.ir.program import Block, Operation, Value, walk
from spvcheck.reduce.block_passes import plainer_branches
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import verifies
from spvcheck.semantics.ops.branches import BLOCKS, Edge, branch, exits
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples


def graph(*successors):
    return tuple(
        Block((), (Operation("test.end", successors=tuple(f"^{to}" for to in targets)),), f"^{number}")
        for number, targets in enumerate(successors)
    )


def labels(blocks):
    return {int(block.label[1:]) for block in blocks}


def test_a_loop_with_two_entries_comes_whole_before_its_exit():
    blocks = graph((1, 2), (3, 2), (1,), (), (3,))
    assert [labels(part) for part in cfg.components(blocks)] == [{0}, {1, 2}, {3}]
    assert labels(cfg.dominators(blocks)["^3"]) == {0, 1}
    assert cfg.has_loop(blocks)
    assert not cfg.has_loop(graph((1, 2), (2,), ()))


def test_a_value_must_dominate_its_use():
    condition, given, made, result = Value(0, I1), *(Value(number, I32) for number in (1, 2, 3))

    def case(yielded):
        blocks = (
            Block((), (branch(Edge("^a", ()), Edge("^b", ()), condition=[condition]),)),
            Block((), (make("arith.addi", [given, given], [made]), branch(Edge("^b", ()))), "^a"),
            Block((), (Operation("scf.yield", (yielded,)),), "^b"),
        )
        return kernel_of([BLOCKS.make([], [result], regions=[blocks])], [result])

    assert verifies(case(given).module)
    assert not verifies(case(made).module)


@pytest.mark.parametrize(
    ("operator", "expected"), [("mod", [2, 0, 1]), ("floordiv", [-3, -2, 2]), ("ceildiv", [-2, -2, 3])]
)
def test_affine_divisions_of_negative_numbers(operator, expected):
    given, made = Value(0, INDEX), Value(1, INDEX)
    op = make("affine.apply", [given], [made], [f"affine_map<(d0) -> (d0 {operator} 3)>"])
    cases = (kernel_of([op], [made], seed=None, pinned=((0, (number % 2**32,)),)) for number in (-7, -6, 7))
    assert [interpret(case).values[made][0] for case in cases] == [number % 2**32 for number in expected]


def test_a_switch_takes_the_matching_case_or_the_default():
    selector, result, *given = Value(0, INDEX), *(Value(number, I32) for number in range(1, 5))
    op = make("scf.index_switch", [selector], [result], (-1, 4), [region([], [], [one]) for one in given])
    for number, expected in ((2**32 - 1, 30), (4, 40), (0, 20)):
        pinned = ((0, (number,)), (2, (20,)), (3, (30,)), (4, (40,)))
        assert interpret(kernel_of([op], [result], seed=None, pinned=pinned)).values[result][0] == expected


def test_reduction_leaves_one_block():
    def endless(module):
        return any(not exits(op.regions[0]) for op in walk(module) if op.name == BLOCKS.name)

    for case in islice(samples(kernels(ops=[BLOCKS.name], max_ops=1), 0), 6):
        module = case.module
        while smaller := min(filter(verifies, plainer_branches(module)), key=endless, default=None):
            module = smaller
        assert all(len(op.blocks) <= 1 for op in walk(module))
