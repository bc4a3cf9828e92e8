"""The reference compiler: what it refuses, that it is right, and that a fault planted in it is caught."""

from dataclasses import replace

import pytest
from kernels.building import PLAIN, binary, computing, kernel_of, make

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import F16, F32, F64, I1, I8, I32, INDEX, MemRefType
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import Launch
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS
from spvcheck.reference.elements import Refusal
from spvcheck.reference.emitter import ROWS, emit
from spvcheck.reference.emitting import control_ops
from spvcheck.reference.emitting.emission import each_lane, instruction
from spvcheck.semantics.ops import ENTRIES
from spvcheck.triage.family import DrawConfig

FULL = PRESETS["vulkan-full"]


def judged(case, toolchain):
    (result,) = FAMILY.examine([case], toolchain)
    return result


def atomic(kind, element, target=PLAIN, **settings):
    memref, index = Value(0, MemRefType((4,), element)), Value(2, INDEX)
    op = make("memref.atomic_rmw", [Value(1, element), memref, index], [Value(3, element)], kind)
    return kernel_of([op], target=target, ranges={index: (0, 3)}, **settings)


def test_the_ops_that_have_a_meaning_and_are_refused():
    refused = {name for name, entry in ENTRIES.items() if entry.meaning and entry.kind != "tensor"} - set(
        ROWS
    )
    assert refused == {"math.erf", "memref.memory_space_cast", "memref.reinterpret_cast"}
    assert set(ROWS) <= set(ENTRIES)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (computing("math.erf", [F32], F32), "does not emit math.erf"),
        (computing("math.exp", [F64], F64, target=FULL), "cannot compute math.exp in 64 bits"),
        (computing("arith.truncf", [F32], F16, "upward", target=FULL), "arith.truncf upward"),
        (computing("arith.truncf", [F32], F16, "toward_zero"), "only a stored f16"),
        (binary("arith.addi", "i64"), "needs Int64"),
        (binary("arith.addf", "f8E5M2"), "8-bit floats"),
        (replace(binary("arith.addi", I8), options=Options(emulate=False)), "emulation is off"),
        (atomic("addf", F32), "no atomics on f32"),
    ],
    ids=lambda one: one if isinstance(one, str) else "",
)
def test_a_refusal_says_why(case, reason):
    with pytest.raises(Refusal, match=reason):
        emit(case)


def test_a_campaign_s_kernels_are_mostly_run_and_have_no_fault(reference_toolchain):
    configs = (DrawConfig(number, number, 64, None, prove=False) for number in (2, 3, 20))
    cases = [case for config in configs for case in FAMILY.draw(config)]
    results = FAMILY.examine(cases, reference_toolchain)
    assert [result.failures for result in results if result.failures] == []
    run = [case for case, result in zip(cases, results, strict=True) if result.executed]
    assert len(run) > 0.7 * len(cases)
    dialects = {op.dialect for case in run for op in case.operations}
    assert dialects >= {"arith", "math", "index", "vector", "memref", "scf", "func", "gpu"}


@pytest.mark.parametrize("prove", [True, False])
def test_a_campaign_proves_all_kernels_of_one_invocation_or_none(prove):
    cases = [case for case in FAMILY.draw(DrawConfig(0, 2, 32, None, prove=prove)) if case.launch == Launch()]
    assert {case.prove for case in cases} == {prove}


@pytest.mark.parametrize("target", [PLAIN, FULL], ids=["emulated", "native"])
@pytest.mark.parametrize(
    "name", ["arith.remsi", "arith.shrui", "arith.shrsi", "arith.floordivsi", "arith.maxsi"]
)
def test_narrow_integers_are_proved(name, target, reference_toolchain):
    result = judged(computing(name, [I8, I8], I8, target=target, prove=True), reference_toolchain)
    assert (result.verdict, result.details["proof"]["answer"]) == ("pass", "proved")


def test_poison_that_a_select_discards_is_not_undefined_behaviour(reference_toolchain):
    x, whole, total, chosen = Value(0, F16), Value(3, I8), Value(4, I8), Value(5, I8)
    wanted, other = Value(1, I1), Value(2, I8)
    ops = [
        make("arith.fptosi", [x], [whole]),
        make("arith.addi", [whole, other], [total], "nsw"),
        make("arith.select", [wanted, total, other], [chosen]),
    ]
    result = judged(kernel_of(ops, [chosen], FULL, prove=True), reference_toolchain)
    assert (result.verdict, result.details["proof"]["answer"]) == ("pass", "proved")


@pytest.mark.parametrize("mode", ["to_nearest_even", "toward_zero"])
def test_a_stored_half_has_its_rounding_mode(mode, reference_toolchain):
    result = judged(computing("arith.truncf", [F32], F16, mode, target=FULL), reference_toolchain)
    assert (result.verdict, result.executed) == ("pass", True)


@pytest.mark.parametrize(("kind", "element"), [("muli", I32), ("addi", I8), ("maxs", I8)])
def test_an_atomic_without_an_instruction_loses_no_update(kind, element, reference_toolchain):
    case = atomic(kind, element, launch=Launch((4, 1, 1), (2, 1, 1)))
    assert list(Binary.decode(emit(case)).find("OpAtomicCompareExchange"))
    result = judged(case, reference_toolchain)
    assert (result.verdict, result.executed) == ("pass", True)


@pytest.mark.parametrize(
    ("case", "wrong"),
    [
        (computing("math.exp", [F32], F32), instruction("Cosh")),
        (computing("math.tanh", [F16], F16, target=FULL), instruction("Atan")),
        (computing("math.round", [F32], F32), instruction("Floor")),
        (binary("arith.subf", F32), instruction("OpFAdd")),
        (binary("arith.divf", F32), lambda a, b: a.apply("OpFDiv", b) * 1.001),
        (binary("arith.shrsi", I8), instruction("OpShiftRightArithmetic")),
        (replace(binary("arith.remsi", I32), prove=True), instruction("OpSRem")),
    ],
    ids=lambda one: one.ops[0].name if hasattr(one, "ops") else "",
)
def test_a_planted_fault_is_caught(case, wrong, reference_toolchain, monkeypatch):
    assert judged(case, reference_toolchain).verdict == "pass"
    monkeypatch.setitem(ROWS, case.ops[0].name, each_lane(wrong))
    failures = judged(case, reference_toolchain).failures
    assert failures
    assert {failure.property for failure in failures} <= {"same-result", "defined-binary"}


def test_a_wrong_id_is_caught(reference_toolchain, monkeypatch):
    memref, own, block = Value(0, MemRefType((4,), INDEX)), Value(1, INDEX), Value(2, INDEX)
    ops = [
        make("gpu.global_id", [], [own]),
        make("gpu.block_id", [], [block]),
        make("memref.store", [block, memref, own]),
    ]
    case = kernel_of(ops, launch=Launch((2, 1, 1), (2, 1, 1)))
    assert judged(case, reference_toolchain).verdict == "pass"
    monkeypatch.setitem(ROWS, "gpu.block_id", control_ops.ROWS["gpu.thread_id"])
    assert judged(case, reference_toolchain).verdict == "fail"
