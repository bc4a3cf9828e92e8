"""How wrong results come about, for real faults and for planted ones; and what their reports say."""

from dataclasses import replace

import numpy as np
from kernels.building import binary, computing, kernel_of, make, region, store_into
from msgspec import to_builtins

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.builtin import F32, I1, I8, I32
from spvcheck.ir.program import Value
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.render import finding_files
from spvcheck.semantics.ops.definition import Bits
from spvcheck.triage.attribution import Triage
from spvcheck.triage.departure import DEPARTURE, departure_of
from spvcheck.triage.finding import Reproducer, Where
from spvcheck.triage.input_conditions import condition

PLANTED = r"""
for old, new in [
    (r"spirv\.UDiv", "spirv.SDiv"),
    (r"spirv\.FSub (%\S+), (%\S+)", r"spirv.FSub \2, \1"),
    (r"spirv\.FRem", "spirv.FMod"),
    (r"1\.44269502", "1.44"),
    (r"\[3 : i32\](?= : vector)", "[2 : i32]"),
    (r"spirv\.SLessThan ", "spirv.SLessThanEqual "),
]:
    out = re.sub(old, new, out)
"""
SHIFT = replace(binary("arith.shrui", I8), seed=None, pinned=((0, (255,)), (1, (1,))))


def explained(cases, toolchain):
    """The failure and the departure of each, from one run of the compiler."""
    FAMILY.compile(cases, toolchain, toolchain.recent)
    results = (FAMILY.ask(FAMILY.compiled(case, toolchain)) for case in cases)
    failures = [next(one for one in result.failures if one.kind == "wrong-result") for result in results]
    return [(one, FAMILY.departure(case, one, toolchain)) for case, one in zip(cases, failures, strict=True)]


def squared_then_compared():
    x, y, square, same = Value(0, I8), Value(1, I8), Value(2, I8), Value(3, I1)
    ops = [make("arith.muli", (x, x), (square,)), make("arith.cmpi", (square, y), (same,), "eq")]
    return kernel_of(ops, [same], seed=None, pinned=((0, (16,)), (1, (0,))))


def test_real_faults_are_explained(toolchain):
    wanted = {
        SHIFT: "arith.shrui on emulated i8 does not mask its sign-extended operands",
        computing("math.ctlz", [I8], I8): "math.ctlz on emulated i8 works on 32 bits instead of 8",
        replace(binary("arith.remsi", I32), pinned=((0, (1 << 31,)), (1, (3,)))): (
            "arith.remsi on i32 gives the wrong sign when its first operand is the least integer"
        ),
        squared_then_compared(): (
            "arith.muli on emulated i8 does not wrap its result to 8 bits, which arith.cmpi relies on"
        ),
        store_into(
            "memref<f32, strided<[], offset: 1>>"
        ): "memref.store on a memref with rank 0 leaves out the offset",
    }
    assert [found.title for _, found in explained(list(wanted), toolchain)] == list(wanted.values())


def test_planted_faults_are_explained(wrapper):
    low, high, step, counter, start, carried, total, result = (Value(number, I32) for number in range(8))
    body = region((counter, carried), [make("arith.addi", (carried, counter), (total,))], [total])
    loop = make("scf.for", (low, high, step, start), [result], regions=[body])
    wanted = {
        binary("arith.divui", I32): "arith.divui on i32 behaves like arith.divsi when an operand is negative",
        binary("arith.subf", F32): "arith.subf on f32 swaps its operands",
        binary("arith.remf", F32): "arith.remf on f32 ends in an OpFMod that gives ",
        computing(
            "math.log2", [F32], F32
        ): "math.log2 on f32 is imprecise, with a relative error of up to 0.00",
        computing("vector.extract", ["vector<4xi32>"], I32, (3,)): (
            "vector.extract on vector<4xi32> takes element 2 of its operand for element 3"
        ),
        kernel_of([loop], [result], ranges={low: (0, 2), high: (3, 9), step: (1, 2)}): (
            "scf.for is off by +1 in its second operand"
        ),
    }
    with Toolchain(make_setup(mlir_opt=wrapper(PLANTED))) as planted:
        titles = [found.title for _, found in explained(list(wanted), planted)]
    assert [title[: len(start)] for title, start in zip(titles, wanted.values(), strict=True)] == [
        *wanted.values()
    ]


def test_a_condition_needs_inputs_that_bear_it_out():
    numbers = np.arange(-20, 20).astype(object)
    operands = [Bits(numbers.reshape(-1, 1) % 256, 8)]
    assert condition(numbers < 0, operands) == "when its operand is negative"
    assert condition(numbers < 99, operands) == "for any input"
    assert condition(numbers % 3 == 0, operands) == ""
    assert condition(numbers == -7, operands) == ""


def test_the_report_shows_the_op_s_values_and_not_the_whole_module(toolchain):
    ((failure, found),) = explained([SHIFT], toolchain)
    old = Triage(FAMILY, toolchain).describe(SHIFT, failure.with_evidence({"emitted": "spirv.module @whole"}))
    assert departure_of(old.failure) is None
    for said in ("argument 1 at [0] is -1, and must be 127", "`[-1, 1]`", "spirv.module @whole"):
        assert said.lower() in finding_files(old)["report.md"].lower()

    least = Reproducer("func.func @f()", old.recipe.steps[:1], ("%0 = spirv.ShiftRightLogical %arg0, %arg1",))
    new = replace(
        old,
        title=found.title,
        failure=old.failure.with_evidence({DEPARTURE: to_builtins(found)}),
        reproducer=least,
        where=Where("convert-arith-to-spirv", ("SomePattern",)),
        other_examples=(old,),
    )
    report = finding_files(new)["report.md"]
    in_order = [
        "-1 instead of 127",
        "and only when its first operand is negative",
        least.source,
        "mlir-opt repro.mlir",
        least.at_fault[0],
        "`arith.shrui(-1 : i8, 1 : i8)`",
        "OpShiftRightLogical(0xffffffff, 1) = 0x7fffffff",
        "`convert-arith-to-spirv`, in `SomePattern`",
        "example-2/report.md",
        "**On main:**",
        "generated by",
        "- `repro.sh`",
    ]
    assert sorted(in_order, key=report.index) == in_order
    assert "@whole" not in report
    assert "same-result` fails" not in report
