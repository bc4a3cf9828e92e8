"""Proofs and refutations of whole kernels, from the compiler to the finding."""

import json
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import Mock

import pytest
from kernels.building import PLAIN, computing, kernel_of, make, region, store_into

from spvcheck.campaign.replaying import replay
from spvcheck.families.kernels import FAMILY, sweep
from spvcheck.ir.builtin import F32, I8, I16, I32, INDEX
from spvcheck.ir.kernel import Launch
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.proof import DEFINED, ask_prover
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.reference import packing
from spvcheck.render import finding_files
from spvcheck.runtimes.device_choice import OpenClChoice
from spvcheck.runtimes.vulkan.jobs import UnsupportedError
from spvcheck.semantics.ops import ENTRIES
from spvcheck.triage.attribution import Triage

OPENCL = PRESETS["opencl"]
NEEDLE = 0x2BADF00D


def chain(type_, *names, target=PLAIN):
    """Each op takes the last result and a new input."""
    values = [Value(number, type_) for number in range(2 * len(names) + 1)]
    ops = [make(name, values[2 * n : 2 * n + 2], [values[2 * n + 2]]) for n, name in enumerate(names)]
    return kernel_of(ops, values[-1:], target, prove=True)


def examined(case, toolchain):
    (result,) = FAMILY.examine([case], toolchain)
    return result, result.details["proof"]["answer"], result.details["proof"]["detail"]


def semantic_findings(cases, toolchain):
    triage = Triage(FAMILY, toolchain)
    triage.judge(cases)
    return [one for one in triage.findings.values() if one.property in ("same-result", DEFINED)]


@pytest.fixture
def planted(wrapper):
    """Replaces `%r = spirv.OP %a, %b : i32` by lines in which `@` makes a name of their own."""
    with ExitStack() as toolchains:

        def plant(op, *lines):
            new = "\n    ".join(lines).replace("%r", r"%\1").replace("%a", r"\2").replace("%b", r"\3")
            old, new = rf"%(\w+) = spirv\.{op} (%\w+), (%\w+) : i32", new.replace("@", r"%planted\1_")
            code = f"out = re.sub({old!r}, {new!r}, out)"
            return toolchains.enter_context(Toolchain(make_setup(mlir_opt=wrapper(code))))

        yield plant


def needle(planted):
    return planted(
        "BitwiseXor",
        f"@needle = spirv.Constant {NEEDLE} : i32",
        "@hit = spirv.IEqual %a, @needle : i32",
        "@right = spirv.BitwiseXor %a, %b : i32",
        "%r = spirv.Select @hit, %b, @right : i1, i32",
    )


def oversized(planted, *rest):
    return planted(
        "BitwiseOr",
        "@far = spirv.Constant 32 : i32",
        "@zero = spirv.Constant 0 : i32",
        "@lost = spirv.ShiftLeftLogical @zero, @far : i32, i32",
        "@right = spirv.BitwiseOr %a, %b : i32",
        *rest,
    )


def test_emulated_products_and_quotients_are_proved(toolchain):
    for case in (
        chain(I16, "arith.divsi", "arith.muli"),
        chain(I8, "arith.muli", "arith.addi", "arith.muli"),
    ):
        result, answer, _ = examined(case, toolchain)
        assert (answer, result.executed) == ("proved", True)


def test_a_fault_for_one_32_bit_input_is_refuted_with_that_input(planted, toolchain):
    faulty, case = needle(planted), chain(I32, "arith.xori")
    assert FAMILY.examine([replace(case, prove=False)], faulty)[0].verdict == "pass"
    result, answer, detail = examined(case, faulty)
    (failure,) = result.failures
    assert (answer, failure.kind, failure.property, failure.key) == (
        "refuted",
        "wrong-result",
        "same-result",
        "",
    )
    assert failure.evidence["counterexample"]["0"] == [NEEDLE]
    assert failure.evidence["device"] == faulty.runner.device.name
    assert str(NEEDLE) in detail
    assert examined(case, toolchain)[1] == "proved"


def test_such_a_fault_is_reduced_stored_and_replayed(planted, toolchain):
    faulty = needle(planted)
    (finding,) = semantic_findings(
        [chain(I32, "arith.addi", "arith.subi", "arith.xori", "arith.addi")], faulty
    )
    reduced = FAMILY.from_json(json.loads(json.dumps(finding.case)))
    assert finding.title == "arith.xori on i32 selects the wrong one of two results"
    assert [op.name for op in reduced.operations] == ["arith.xori"]
    assert (NEEDLE,) in dict(reduced.pinned).values()
    assert [replay([finding], one)[0].reproduces for one in (faulty, toolchain)] == [True, False]


def test_an_undefined_binary_with_the_right_bytes_is_reported_as_just_that(planted, toolchain):
    faulty = oversized(planted, "%r = spirv.BitwiseOr @right, @lost : i32")
    (finding,) = semantic_findings([chain(I32, "arith.ori"), chain(I32, "arith.addi", "arith.ori")], faulty)
    assert (finding.kind, finding.property) == ("invalid-binary", DEFINED)
    assert finding.title == "arith.ori becomes an OpShiftLeftLogical that shifts by the width or more"
    assert "the device happens to give the right bytes" in finding_files(finding)["report.md"]
    assert [replay([finding], one)[0].reproduces for one in (faulty, toolchain)] == [True, False]


def test_one_maker_s_upper_bits_are_one_undefined_binary_for_every_shift(toolchain):
    names = ["arith.shli", "arith.shrsi"]
    wanted = [
        cell for cell in sweep.cells(names, toolchain.release) if cell.emulated and cell.origin == "overflow"
    ]
    found = semantic_findings([cell.case for cell in wanted if cell.type == I8 and not cell.form], toolchain)
    (title,) = [one.title for one in found if one.property == DEFINED]
    assert title.endswith("shifts by the width or more")


def test_an_undefined_value_that_is_discarded_is_no_fault(planted):
    harmless = oversized(
        planted,
        "@never = spirv.ULessThan %a, @zero : i32",
        "%r = spirv.Select @never, @lost, @right : i1, i32",
    )
    assert examined(chain(I32, "arith.ori"), harmless)[1] == "proved"


def test_undefined_behaviour_is_a_fault_though_its_result_is_discarded(planted):
    faulty = planted("BitwiseOr", "@unused = spirv.UDiv %a, %b : i32", "%r = spirv.BitwiseOr %a, %b : i32")
    (failure,) = examined(chain(I32, "arith.ori"), faulty)[0].failures
    assert (failure.property, failure.key) == (DEFINED, "OpUDiv divides by zero")


def without_opencl(toolchain):
    return Toolchain(replace(toolchain.setup, opencl=OpenClChoice(why_none="no OpenCL")))


def test_a_kernel_module_is_proved_without_being_run(toolchain):
    with without_opencl(toolchain) as bare:
        result, answer, _ = examined(chain(I32, "arith.divsi", "arith.maxsi", target=OPENCL), bare)
    assert (answer, result.verdict, result.executed) == ("proved", "pass", False)


def test_a_wrong_kernel_module_is_reported_as_not_run(planted, toolchain):
    faulty = planted(r"CL\.s_max", "%r = spirv.CL.u_max %a, %b : i32")
    with without_opencl(faulty) as faulty, without_opencl(toolchain) as sound:
        (finding,) = semantic_findings([chain(I32, "arith.addi", "arith.maxsi", target=OPENCL)], faulty)
        assert [replay([finding], one)[0].reproduces for one in (faulty, sound)] == [True, False]
    assert (finding.kind, finding.property, finding.key) == ("wrong-result", "same-result", "")
    assert "(not run: no OpenCL)" in finding.failure.message
    assert "with an OpenCL target" in finding.blame
    report = finding_files(finding)["report.md"]
    assert "the binary was not run" in report
    assert "run the binary on a Vulkan device" not in report


def test_a_width_that_the_device_lacks_is_judged_without_it(planted, monkeypatch):
    faulty = needle(planted)
    monkeypatch.setattr(
        faulty.runner, "run", Mock(side_effect=UnsupportedError("the device lacks shaderInt64"))
    )
    result, answer, _ = examined(chain(I32, "arith.xori"), faulty)
    assert (answer, result.executed) == ("refuted", False)
    assert result.failures[0].evidence["not_run"] == "the device lacks shaderInt64"


def test_float_arithmetic_that_merely_differs_is_inconclusive(toolchain):
    case = computing("math.log2", [F32], F32, prove=True)
    result, answer, detail = examined(case, toolchain)
    assert (result.verdict, answer) == ("pass", "inconclusive")
    assert "uninterpreted" in detail
    assert examined(chain(F32, "arith.mulf", "arith.subf"), toolchain)[1] == "proved"


def summing(low, high):
    start, stop, step, counter = (Value(number, INDEX) for number in range(4))
    first, carried, doubled, result = (Value(number, I32) for number in range(4, 8))
    body = region((counter, carried), [make("arith.addi", (carried, first), (doubled,))], (doubled,))
    ops = (
        make("arith.constant", (), (start,), (0,)),
        make("arith.constant", (), (step,), (1,)),
        make("scf.for", (start, stop, step, first), (result,), regions=[body]),
    )
    return kernel_of(ops, [result], ranges={stop: (low, high)}, prove=True)


def test_a_loop_is_proved_to_a_stated_bound_and_never_vacuously(toolchain):
    _, answer, detail = examined(summing(1, 100), toolchain)
    assert answer == "proved"
    assert "up to 8 iterations of each loop" in detail
    _, answer, detail = examined(summing(50, 100), toolchain)
    assert answer == "inconclusive"
    assert "vacuous" in detail


def test_an_op_without_a_symbolic_meaning_is_named(toolchain, monkeypatch):
    monkeypatch.setitem(ENTRIES, "arith.subi", replace(ENTRIES["arith.subi"], symbolic=None))
    result, answer, detail = examined(chain(I32, "arith.subi"), toolchain)
    assert (result.verdict, answer, detail) == ("pass", "inconclusive", "arith.subi has no symbolic meaning")


def test_a_launch_whose_invocations_all_store_the_result_is_not_proved(toolchain):
    _, answer, detail = examined(replace(chain(I32, "arith.subi"), launch=Launch((2, 1, 1))), toolchain)
    assert answer == "inconclusive"
    assert "in one place" in detail


def proof_of(case, toolchain):
    """Without the device's having had the first word."""
    (trace,) = FAMILY.compile([case], toolchain)
    return ask_prover(Context(case, trace, toolchain))


def any_store_into(text):
    return replace(store_into(text, prove=True), ranges=())


def test_a_packed_store_must_leave_the_gaps_between_elements(reference_toolchain, monkeypatch):
    case = any_store_into("memref<3xi8, strided<[4]>>")
    assert proof_of(case, reference_toolchain).answer == "proved"
    monkeypatch.setattr(
        packing, "store_masks", lambda value, shift, bits: (shift & 0, (value & 255) << shift)
    )
    assert "belongs to no element" in proof_of(case, reference_toolchain).detail


def test_an_access_past_a_local_array_is_refuted(wrapper):
    local, index, value, back = (
        Value(0, parse_type("memref<7xi32, 3>")),
        Value(1, INDEX),
        Value(2, I32),
        Value(3, I32),
    )
    ops = (
        make("memref.alloc", (), (local,)),
        make("memref.store", (value, local, index)),
        make("memref.load", (local, index), (back,)),
    )
    with Toolchain(make_setup(mlir_opt=wrapper("out = out.replace('array<7 x', 'array<6 x')"))) as faulty:
        (failure,) = proof_of(kernel_of(ops, [back]), faulty).failures
    assert failure.evidence["counterexample"]["1"] == [6]
    assert "is out of bounds" in failure.evidence.get("undefined", failure.key)


@pytest.mark.parametrize(
    ("subject", "case", "right"),
    [
        ("toolchain", chain(I32, "arith.shrui"), True),
        ("toolchain", chain(I8, "arith.shrui"), False),
        ("toolchain", chain(I8, "arith.addi", "arith.xori"), True),
        ("toolchain", chain(I16, "arith.addi", "arith.maxsi"), False),
        ("toolchain", any_store_into("memref<5xi8>"), True),
        ("reference_toolchain", any_store_into("memref<5xi8>"), True),
        ("reference_toolchain", any_store_into("memref<3xi16, strided<[3], offset: 1>>"), True),
    ],
)
def test_a_kernel_is_proved_if_it_matches_on_the_device_and_refuted_if_not(subject, case, right, request):
    toolchain = request.getfixturevalue(subject)
    (tested,) = FAMILY.examine([replace(case, prove=False)], toolchain)
    assert tested.executed
    assert all(one.kind != "wrong-result" for one in tested.failures) == right
    assert proof_of(case, toolchain).answer == ("proved" if right else "refuted")
