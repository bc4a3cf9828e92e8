"""Interpreting the binaries of whole launches."""

from dataclasses import replace

import numpy as np
import pytest
from kernels.building import kernel_of, make

from spvcheck.families.kernels import FAMILY
from spvcheck.families.kernels.candidates import Candidates
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.builtin import I32, INDEX
from spvcheck.ir.kernel import Launch
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Value
from spvcheck.ir.rewriting import map_types
from spvcheck.oracles import execution
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.runtimes.interpreted import Interpreted
from spvcheck.runtimes.runtime import Executable
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.spirv.concrete import UndefinedBehaviourError
from spvcheck.triage.family import DrawConfig


def reversal():
    """Two workgroups of four each reverse their part of a buffer, through their own memory."""
    data, tile = Value(0, parse_type("memref<8xi32>")), Value(1, parse_type("memref<4xi32, 3>"))
    thread, place, last, opposite = (Value(number, INDEX) for number in range(2, 6))
    given, taken = Value(6, I32), Value(7, I32)
    ops = [
        make("gpu.thread_id", (), (thread,), "x"),
        make("gpu.global_id", (), (place,), "x"),
        make("memref.alloc", (), (tile,)),
        make("memref.load", (data, place), (given,)),
        make("memref.store", (given, tile, thread)),
        make("gpu.barrier"),
        make("arith.constant", (), (last,), (3,)),
        make("arith.subi", (last, thread), (opposite,)),
        make("memref.load", (tile, opposite), (taken,)),
        make("memref.store", (taken, data, place)),
    ]
    return kernel_of(ops, launch=Launch((4, 1, 1), (2, 1, 1)))


def mismatches(case, binary):
    trials = np.flatnonzero(interpret(case).runnable)[-2:]
    return execution.compare(Executable(case, binary), trials, Interpreted())[0]


def edited(toolchain, change):
    (trace,) = FAMILY.compile([reversal()], toolchain)
    binary = Binary.decode(validated(Context(reversal(), trace, toolchain)).runnable)
    return replace(binary, instructions=tuple(map(change, binary.instructions))).encode()


def test_a_barrier_orders_a_workgroup(toolchain):
    assert mismatches(reversal(), edited(toolchain, lambda one: one)) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda one: Instruction("OpNop"),
        lambda one: Instruction("OpMemoryBarrier", one.operands[1:]),
        # The id of the scope Workgroup stands for the semantics Acquire, of no memory.
        lambda one: replace(one, operands=(*one.operands[:2], one.operands[0])),
    ],
)
def test_a_barrier_that_is_missing_or_weak_leaves_a_race(change, toolchain):
    binary = edited(toolchain, lambda one: change(one) if one.opname == "OpControlBarrier" else one)
    with pytest.raises(UndefinedBehaviourError, match="races with another invocation, with no barrier"):
        mismatches(reversal(), binary)


def test_nothing_orders_workgroups(toolchain):
    built_in, local_id, global_id = 11, 27, 28

    def confused(one):
        is_global = one.opname == "OpDecorate" and one.operands[1:] == (built_in, global_id)
        return replace(one, operands=(*one.operands[:2], local_id)) if is_global else one

    with pytest.raises(UndefinedBehaviourError, match="races with another workgroup"):
        mismatches(reversal(), edited(toolchain, confused))


def test_a_deleted_barrier_is_the_compiler_s_fault(wrapper):
    case = reversal()
    with Toolchain(make_setup(mlir_opt=wrapper("out = re.sub('spirv.ControlBarrier.*', '', out)"))) as faulty:
        # A device that runs the four in lockstep is right by luck. This one gives back what it got.
        faulty.runner.run = lambda job: [list(trial) for trial in job.trials]
        (failure,) = (one for one in FAMILY.examine([case], faulty)[0].failures if one.kind == "wrong-result")
        evidence = FAMILY.confirm(case, failure, faulty).evidence
    assert "culprit" not in evidence
    assert "with no barrier between them" in evidence["undefined"]


def test_the_binary_is_right_wherever_the_device_is(toolchain):
    cases = FAMILY.draw(DrawConfig(1, 1, 64, toolchain.release, prove=False))
    followed = []
    for case, trace in zip(cases, FAMILY.compile(cases, toolchain), strict=True):
        context = Context(case, trace, toolchain)
        result = FAMILY.ask(context)
        if result.executed and result.verdict == "pass":
            assert mismatches(case, validated(context).runnable) == [], trace.outputs[-2]
            followed.append(case)
    assert len(followed) >= 20


def test_a_reduction_leaves_the_memory_that_a_barrier_orders_where_it_is():
    """MLIR's barrier does not order buffers. With the tile in one, a driver's fault would turn into that."""
    case, tile = reversal(), parse_type("memref<4xi32, 3>")
    moved = map_types(case.module, lambda type_: parse_type("memref<4xi32>") if type_ == tile else type_)
    assert Candidates(case, 0).of(case.module)
    assert Candidates(case, 0).of(moved) is None
