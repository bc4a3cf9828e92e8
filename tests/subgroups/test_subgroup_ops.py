"""Shuffles, reductions and ids: their meanings, the devices that run them, and faults that they show."""

import random
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from kernels.building import kernel_of, make, region

from spvcheck.families.kernels import FAMILY
from spvcheck.families.kernels.communicating import communicating
from spvcheck.families.kernels.subgroup_shrinking import single_exchanges, with_small_subgroups
from spvcheck.ir.builtin import I1, I32, INDEX, MemRefType
from spvcheck.ir.kernel import Launch, kernel
from spvcheck.ir.parser import parse_target
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS, with_capabilities
from spvcheck.oracles import execution
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context
from spvcheck.runtimes import subgroup_layout
from spvcheck.runtimes.interpreted import Interpreted
from spvcheck.semantics.dataflow import uses_subgroups
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import entry_of, verifies
from spvcheck.semantics.ops.collectives import GroupReduction
from spvcheck.triage.family import DrawConfig

OWN, VALUE, RESULT, VALID = Value(2, INDEX), Value(3, I32), Value(4, I32), Value(5, I1)
POWERS = (1, 2, 4, 8, 16, 32, 64, 128)


def launched(*ops, size=4, count=8, stored=RESULT, guard=None):
    """Each invocation loads a power of two, and stores what the ops make of it."""
    source, output = (Value(number, MemRefType((count,), I32)) for number in range(2))
    body = [*ops, make("memref.store", [stored, output, OWN])]
    if guard:
        bound, below = Value(10, INDEX), Value(11, I1)
        test = [
            make("arith.constant", [], [bound], [guard]),
            make("arith.cmpi", [OWN, bound], [below], "ult"),
        ]
        body = [*test, make("scf.if", [below], [], None, [region((), body, ()), ()])]
    start = [make("gpu.thread_id", [], [OWN], "x"), make("memref.load", [source, OWN], [VALUE])]
    needed = {name for op in ops for name in entry_of(op).capabilities(op)}
    target = replace(with_capabilities(PRESETS["vulkan1.1"], needed), subgroup_size=size)
    pinned = ((0, tuple(np.resize(POWERS, count).tolist())),)
    return kernel_of([*start, *body], target=target, launch=Launch((count, 1, 1)), pinned=pinned, seed=None)


def shuffle(mode, offset, width=4):
    numbers = Value(6, I32), Value(7, I32)
    constants = [
        make("arith.constant", [], [one], [n]) for one, n in zip(numbers, (offset, width), strict=True)
    ]
    return [*constants, make("gpu.shuffle", [VALUE, *numbers], [RESULT, VALID], mode)]


def reduction(*how, name="gpu.subgroup_reduce"):
    return make(name, [VALUE], [RESULT], GroupReduction(*how), [()] * ("all" in name))


def rotation(offset, width):
    return make(
        "gpu.rotate", [VALUE], [RESULT, VALID], (("offset", f"{offset} : i32"), ("width", f"{width} : i32"))
    )


def test_a_rotation_by_operands_needs_constants():
    offset, width = Value(90, I32), Value(91, I32)
    constants = [make("arith.constant", [], [one], [number]) for one, number in ((offset, 1), (width, 4))]
    rotate = make("gpu.rotate", [VALUE, offset, width], [RESULT, VALID])
    assert verifies(kernel([VALUE], [*constants, rotate], [RESULT]))
    assert not verifies(kernel([VALUE, offset], [constants[1], rotate], [RESULT]))


def outputs(case):
    """None for an element that is exempt, and for a launch that is undefined."""
    expectation, output = interpret(case), case.arguments[1]
    pairs = zip(expectation.values[output][0], expectation.compared(output)[0], strict=True)
    return [one if held else None for one, held in pairs] if expectation.defined[0] else None


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (launched(*shuffle("xor", 1)), [2, 1, 8, 4, 32, 16, 128, 64]),
        (launched(*shuffle("idx", 2)), [4, 4, 4, 4, 64, 64, 64, 64]),
        (launched(*shuffle("idx", 4)), [None] * 8),
        (launched(*shuffle("down", 1)), [2, 4, 8, None, 32, 64, 128, None]),
        (launched(*shuffle("up", 3)), [None, None, None, 1, None, None, None, 16]),
        (launched(*shuffle("xor", 1), count=6), None),
        (launched(*shuffle("xor", 1), guard=6), None),
        (launched(rotation(1, 4)), [2, 4, 8, 1, 32, 64, 128, 16]),
        (launched(rotation(1, 2)), [2, 1, None, None, 32, 16, None, None]),
        (launched(reduction("add")), [15] * 4 + [240] * 4),
        (launched(reduction("add"), count=7), [15] * 4 + [112] * 3),
        (launched(reduction("add"), size=8, count=5), [31] * 5),
        (launched(reduction("maxui", False, 2)), [2, 2, 8, 8, 32, 32, 128, 128]),
        (launched(reduction("or", False, 2, 2), size=8), [5, 10, 5, 10, 80, 160, 80, 160]),
        (launched(reduction("add", False, 8)), None),
        (launched(reduction("add"), guard=6), [15] * 4 + [None] * 4),
        (launched(reduction("add", True), guard=6), None),
        (launched(reduction("add", name="gpu.all_reduce"), count=7), [127] * 7),
        (launched(reduction("add"), size=3), None),
    ],
)
def test_meanings(case, expected):
    assert outputs(case) == expected


def test_a_target_keeps_its_subgroup_size():
    target = replace(PRESETS["vulkan1.1"], subgroup_size=8)
    assert parse_target(str(target)) == target
    assert parse_target(str(target).replace("subgroup_size", "min_subgroup_size")).subgroup_size == 32


def test_the_device_and_the_interpreted_binary_agree_with_the_source(reference_toolchain):
    drawn = communicating(DrawConfig(0, 0, 0, None), frozenset(), random.Random(0))
    cases = list(islice((one for one in drawn if uses_subgroups(one) and one.target.subgroup_size == 4), 10))
    ran = set()
    for case, trace in zip(cases, FAMILY.compile(cases, reference_toolchain), strict=True):
        context = Context(case, trace, reference_toolchain)
        result = FAMILY.ask(context)
        assert not result.failures
        if result.executed:
            assert "why_interpreted" not in result.details
            followed = execution.execute(case, validated(context), [Interpreted()])
            assert (followed.executed, followed.failures) == (True, [])
            ran.update(op.name for op in case.ops)
    assert {"gpu.shuffle", "gpu.subgroup_reduce"} <= ran


@pytest.mark.parametrize("size", [4, 8, 64])
def test_a_wrong_reduction_shows_at_a_size_that_the_device_has_or_lacks(size, toolchain):
    case = launched(reduction("add"), size=size)
    (trace,) = FAMILY.compile([case], toolchain)
    result = FAMILY.ask(Context(case, trace, toolchain))
    assert (result.verdict, "why_interpreted" in result.details) == ("pass", size == 64)
    (wrong,) = FAMILY.compile([launched(reduction("mul"), size=size)], toolchain)
    assert [one.kind for one in FAMILY.ask(Context(case, wrong, toolchain)).failures] == ["wrong-result"]


def test_a_device_that_divides_a_workgroup_otherwise_is_not_used():
    class Reversing:
        def run(self, job):
            return [[np.array([[3 - lane, 0, 4, 1] for lane in range(4)], "<u4").tobytes()]]

    assert "in order" in subgroup_layout.why_unfit(Reversing(), (4, 1, 1), 4)


def test_widths_shrink_with_the_subgroup_size():
    small = with_small_subgroups(launched(*shuffle("down", 9, 32), size=32, count=32))
    assert small == launched(*shuffle("down", 3, 4), count=32)
    assert with_small_subgroups(launched(rotation(9, 16), size=32)) == launched(rotation(3, 4))


def test_an_op_is_tried_alone_in_a_small_subgroup():
    case = launched(*shuffle("down", 9, 32), size=32, count=64, guard=32)
    moved, valid = single_exchanges(case)
    assert (len(moved.operations), moved.launch, moved.target.subgroup_size) == (6, Launch((4, 1, 1)), 4)
    assert outputs(valid) == [1, 1, 1, 0]
