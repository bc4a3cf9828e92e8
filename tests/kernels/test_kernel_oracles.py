"""Real and planted faults in kernels, from the compiler to the finding."""

import json
import re
from dataclasses import replace
from itertools import islice

import pytest
from campaign.commands import spvcheck
from kernels.building import PLAIN, binary, computing, kernel_of, make, store_into

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.builtin import F32, I8, I32, INDEX
from spvcheck.ir.case import Options
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.oracles.verdict import Skip
from spvcheck.reference import packing
from spvcheck.runtimes.device_choice import OpenClChoice
from spvcheck.semantics.interpreter import _small
from spvcheck.semantics.ops import ENTRIES, OPS
from spvcheck.strategies.kernels import memory_kernels
from spvcheck.strategies.sampling import samples
from spvcheck.triage.attribution import Triage
from spvcheck.triage.cause import Signature


def findings(cases, toolchain):
    triage = Triage(FAMILY, toolchain)
    triage.judge(cases)
    return list(triage.findings.values())


def wrong_results(cases, toolchain):
    return [finding for finding in findings(cases, toolchain) if finding.kind == "wrong-result"]


@pytest.fixture
def planted(wrapper):
    toolchains = []

    def plant(old, new):
        code = f"out = re.sub({old!r}, {new!r}, out) if 'spirv' in ' '.join(arguments) else out"
        toolchains.append(Toolchain(make_setup(mlir_opt=wrapper(code))))
        return toolchains[-1]

    yield plant
    for toolchain in toolchains:
        toolchain.close()


def test_a_right_kernel_runs_and_passes(toolchain):
    results = FAMILY.examine([binary("arith.subi", I32), binary("arith.divf", F32)], toolchain)
    assert [(result.verdict, result.executed) for result in results] == [("pass", True)] * 2


def test_a_real_emulation_fault_is_found_behind_a_validator_error(toolchain):
    found = {finding.kind: finding for finding in findings([binary("arith.shrui", I8)], toolchain)}
    assert "10870" in found["invalid-binary"].failure.message
    assert (
        found["wrong-result"].title == "arith.shrui on emulated i8 does not mask its sign-extended operands"
    )
    assert found["wrong-result"].failure.evidence["cpu"].startswith("agrees with the interpreter")


def test_ops_that_trip_over_one_maker_s_upper_bits_are_one_finding(toolchain):
    wide, cut, other, result = Value(0, I32), Value(1, I8), Value(2, I8), Value(3, I8)
    narrowing = make("arith.trunci", (wide,), (cut,))
    cases = [
        kernel_of([narrowing, make(name, (cut, other), (result,))], [result])
        for name in ("arith.maxsi", "arith.minsi", "arith.divsi")
    ]
    assert [finding.title for finding in wrong_results(cases, toolchain)] == [
        "arith.trunci from i32 to emulated i8 does not sign-extend its result, which arith.cmpi relies on"
    ]


def test_a_rank_0_offset_gives_a_short_array_and_a_store_out_of_bounds(toolchain):
    (result,) = FAMILY.examine([store_into("memref<i32, strided<[], offset: 5>>")], toolchain)
    assert {failure.property for failure in result.failures} == {"in-bounds", "same-result"}
    assert any("belongs to no element" in failure.message for failure in result.failures)


def test_a_write_to_the_wrong_buffer_is_still_blamed_on_an_op(planted):
    """A finding with no blame would explain every later wrong result."""
    toolchain = planted(r"addressof @kernel_arg_1", "addressof @kernel_arg_0")
    source, sink = (Value(number, parse_type("memref<i32>")) for number in range(2))
    seven = make("arith.constant", (), (Value(2, I32),), (7,))
    stores = [make("memref.store", (seven.result, memref)) for memref in (sink, source)]
    found = wrong_results([kernel_of([seven, *stores])], toolchain)
    assert found
    assert all("memref.load or store" in finding.blame for finding in found)


ONE_SUBTRACTION = """
func.func @k(%a: i32, %b: i32, %c: i32, %p: i1) -> (i32, i32) {
  %0 = arith.muli %a, %b : i32
  %1 = arith.xori %0, %c : i32
  %2 = arith.select %p, %1, %a : i32
  %3 = scf.if %p -> i32 {
    %x = arith.xori %2, %b : i32
    %y = arith.subi %x, %c : i32
    %z = arith.xori %y, %0 : i32
    scf.yield %z : i32
  } else {
    %x = arith.muli %2, %c : i32
    scf.yield %x : i32
  }
  %4 = arith.xori %3, %1 : i32
  %5 = arith.muli %2, %1 : i32
  %6 = arith.select %p, %5, %b : i32
  return %4, %6 : i32, i32
}
"""


def test_a_planted_wrong_op_is_reduced_to_that_op(planted, tmp_path):
    faulty = planted(r"spirv\.ISub", "spirv.IAdd").mlir.tools.opt
    options = ("--mlir-opt", faulty, "--target", "vulkan-full", "--out", tmp_path / "out")
    (tmp_path / "k.mlir").write_text(ONE_SUBTRACTION)
    assert spvcheck("check", tmp_path / "k.mlir", *options).returncode == 1
    stored = [json.loads(path.read_text()) for path in tmp_path.glob("out/findings/*/finding.json")]
    (finding,) = [one for one in stored if one["kind"] == "wrong-result"]
    assert finding["title"] == "arith.subi on i32 behaves like arith.addi"
    assert set(re.findall(r"(?:arith|scf)\.\w+", finding["source"])) == {"arith.constant", "arith.subi"}
    assert finding["source"].count("arith.subi") == 1
    assert PLAIN.vce in finding["source"]
    assert set(re.findall(r"-?\d+", " ".join(finding["evidence"]["inputs"].values()))) <= {"0", "1"}


def test_a_fault_in_one_predicate_is_told_from_the_others(planted):
    toolchain = planted(r"spirv\.SGreaterThanEqual", "spirv.SGreaterThan")
    cases = [computing("arith.cmpi", [I32, I32], "i1", one) for one in OPS["arith.cmpi"].variants]
    assert [finding.title for finding in wrong_results(cases, toolchain)] == [
        "arith.cmpi sge on i32 behaves like sgt when its operands are equal"
    ]


def test_a_fault_in_a_corner_does_not_swallow_one_on_the_main_path(planted):
    toolchain = planted(r"spirv\.UMod", "spirv.UDiv")
    corner = Signature(
        "old",
        "kernels",
        "wrong-result",
        "same-result",
        "",
        frozenset(["arith.remsi", "arith.remsi: a negative operand", "arith.remsi: the least integer"]),
    )
    triage = Triage(FAMILY, toolchain, [corner])
    triage.judge([binary("arith.remsi", I32)])
    assert [finding.blame for finding in triage.findings.values()] == [("arith.remsi",)]


def test_floats_have_a_tolerance_but_no_licence(planted):
    assert wrong_results([binary("arith.divf", F32)], planted(r"spirv\.FDiv", "spirv.FMul"))


def test_a_planted_short_array_is_found_though_the_device_does_not_mind(planted):
    (result,) = FAMILY.examine([store_into("memref<7xi32>")], planted(r"array<7 x", "array<6 x"))
    assert [failure.property for failure in result.failures] == ["in-bounds"]


def test_where_the_cpu_sides_with_the_device_the_error_is_ours(toolchain, monkeypatch):
    monkeypatch.setitem(ENTRIES, "arith.ori", replace(OPS["arith.ori"], meaning=OPS["arith.xori"].meaning))
    _small.cache_clear()
    try:
        triage = Triage(FAMILY, toolchain)
        (outcome,) = triage.judge([binary("arith.ori", I32)])
    finally:
        _small.cache_clear()
    assert (outcome.verdict, triage.findings) == ("error", {})


def test_without_opencl_a_kernel_module_is_validated_and_marked_as_not_run(toolchain):
    with Toolchain(replace(toolchain.setup, opencl=OpenClChoice(why_none="no OpenCL"))) as bare:
        (result,) = FAMILY.examine([replace(binary("arith.xori", I32), target=PRESETS["opencl"])], bare)
    assert not result.executed
    assert Skip("inconclusive", "not run: no OpenCL") in result.judgements


def test_the_reference_accesses_memory_cleanly(reference_toolchain):
    cases = list(islice(samples(memory_kernels(push_constants=True), 0), 144))
    results = FAMILY.examine(cases, reference_toolchain)
    assert [result.failures for result in results if result.failures] == []
    assert sum(result.executed for result in results) > 0.9 * len(cases)
    classes = {name for case in cases for kind, name in FAMILY.coverage(case) if kind == "storage class"}
    assert classes == {"StorageBuffer", "Uniform", "PushConstant", "Workgroup", "Function"}


def test_the_reference_declares_int64_for_a_wide_index_alone(reference_toolchain):
    case = replace(store_into("memref<i32>"), target=PRESETS["vulkan-full"], options=Options(index_width=64))
    assert FAMILY.examine([case], reference_toolchain)[0].verdict == "pass"


def test_a_packed_store_that_clears_its_neighbours_is_caught(reference_toolchain, monkeypatch):
    monkeypatch.setattr(
        packing, "store_masks", lambda value, shift, bits: (shift & 0, (value & 255) << shift)
    )
    (result,) = FAMILY.examine([store_into("memref<6xi8>")], reference_toolchain)
    assert {failure.kind for failure in result.failures} == {"wrong-result"}


def test_a_formula_that_both_lowerings_share_is_checked_by_other_ops(toolchain):
    case = replace(binary("index.ceildivs", INDEX), seed=None, pinned=((0, (1 << 31,)), (1, (2,))))
    (finding,) = wrong_results([case], toolchain)
    assert finding.title.startswith("index.ceildivs")
    assert finding.failure.evidence["cpu"].startswith("agrees with the interpreter")


def test_many_wrong_results_of_one_form_leave_room_for_another(planted):
    a, b, *results = (Value(number, I32) for number in range(8))
    names = ["arith.andi"] * 5 + ["arith.ori"]
    work = [make(name, (a, b), (result,)) for name, result in zip(names, results, strict=True)]
    (result,) = FAMILY.examine([kernel_of(work, results, seed=1)], planted("Bitwise(And|Or)", "BitwiseXor"))
    assert [one.evidence["value"] for one in result.failures] == [results[0].id, results[-1].id]


def test_a_shuffle_is_not_blamed_on_a_length_that_does_not_matter(planted):
    case = computing(
        "vector.shuffle", ["vector<3xi32>", "vector<4xi32>"], "vector<4xi32>", (6, 1, 4, 2), seed=1
    )
    (finding,) = wrong_results([case], planted(r"VectorShuffle \[\d+", "VectorShuffle [0"))
    assert set(re.findall(r"vector<\d+x", finding.recipe.source)) == {"vector<2x"}
