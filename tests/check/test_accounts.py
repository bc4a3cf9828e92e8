"""`check` says what it did: the pipelines, the changes to the input, and what it did not run."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from spvcheck.cli import main, reduction_progress

KERNELS = Path(__file__).parents[1] / "real_kernels"
REPORTS = KERNELS.parents[1] / "reports"
SUM = "func.func @sum(%a: i32, %b: i32) -> i32 {\n  %0 = arith.addi %a, %b : i32\n  return %0 : i32\n}\n"
LOCAL = """module attributes {spirv.target_env =
    #spirv.target_env<#spirv.vce<v1.0, [Shader], []>, #spirv.resource_limits<>>} {
  func.func @first(%m: memref<?xi32, #spirv.storage_class<Workgroup>>) -> i32 {
    %c0 = arith.constant 0 : index
    %0 = memref.load %m[%c0] {their_note} : memref<?xi32, #spirv.storage_class<Workgroup>>
    return %0 : i32
  }
}
"""
NOT_RUN = """func.func private @declared(i32)
// -----
func.func @beyond(%m: memref<4xi32>) -> i32 {
  %c9 = arith.constant 9 : index
  %0 = memref.load %m[%c9] : memref<4xi32>
  return %0 : i32
}
// -----
func.func @bool(%a: i1, %b: i1, %m: memref<4xi32>) -> i1 {
  %0 = arith.subi %a, %b : i1
  memref.copy %m, %m : memref<4xi32> to memref<4xi32>
  return %0 : i1
}
"""


@pytest.fixture
def said(capsys, toolchain):
    def run(*words, opt=toolchain.mlir.tools.opt):
        status = main(["check", *map(str, words), "--mlir-opt", opt])
        return status, *capsys.readouterr()

    return run


def test_the_printed_pipelines_can_be_pasted(said, toolchain):
    status, out, _ = said(KERNELS / "softmax.mlir", "--strict")
    plain, canonicalized = re.findall(r"^pipeline \d: (.*)", out, re.MULTILINE)
    assert (status, "canonicalize" in plain, "canonicalize" in canonicalized) == (0, False, True)
    assert re.search(r"[1-9][\d,]* inputs, [1-9][\d,]* elements compared, [\d,]+ exempt", out)
    assert out.endswith("1 pass; 1 proved, 0 refuted, 0 only tested, 0 only compiled, 0 rejected.\n")
    for line in (plain, canonicalized):
        line = line.replace("mlir-opt", shlex.quote(toolchain.mlir.tools.opt))
        line = line.replace(" FILE ", f" {shlex.quote(str(KERNELS / 'softmax.mlir'))} ")
        assert "spirv.EntryPoint" in subprocess.check_output(line, shell=True, text=True)


def test_a_proof_lists_its_pipelines_and_each_change_to_the_input(check):
    (unit,) = check(LOCAL)[1][0]["units"]
    assert unit["changes"] == [
        "it was wrapped in a kernel that loads its arguments and stores its results",
        "the target also got SPV_KHR_storage_buffer_storage_class",
        "argument 0 was moved from Workgroup to StorageBuffer",
        "argument 0 runs with the shape 3",
        "attributes were dropped: their_note",
    ]
    assert unit["proof"]["detail"].endswith("Workgroup to StorageBuffer; with and without canonicalization")
    assert ["canonicalize" in one for one in unit["proof"]["pipelines"]] == [False, True]
    assert set(unit["proof"]["pipelines"]) < set(unit["pipelines"])
    assert unit["evidence"]["compared"] == unit["evidence"]["inputs"] > 0


@pytest.mark.parametrize(
    "fault",
    [
        "if '--canonicalize' in arguments: out = out.replace('arith.addi', 'arith.subi')",
        "if '(canonicalize' in str(arguments): out = out.replace('spirv.IAdd', 'spirv.ISub')",
    ],
    ids=["before the conversion", "after it"],
)
def test_a_fault_of_canonicalization_is_a_finding(check, wrapper, fault):
    status, (answer,), _ = check(SUM, "--no-prove", opt=wrapper(fault))
    assert (status, answer["findings"][0]["kind"]) == (1, "wrong-result")
    assert "canonicalize" in answer["findings"][0]["title"]


def test_a_proof_does_not_claim_a_pipeline_that_refused_the_function(check, wrapper):
    opt = wrapper("if '--canonicalize' in arguments: out = out.replace('arith.addi', 'math.ipowi')")
    (unit,) = check(SUM, opt=opt)[1][0]["units"]
    assert unit["proof"]["detail"].endswith("; without canonicalization")
    assert len(unit["proof"]["pipelines"]) == 1
    assert unit["notes"][0].startswith("with canonicalization: ")


def test_what_was_not_run_is_said_with_its_line_even_beside_a_known_finding(said, tmp_path):
    (path := tmp_path / "in.mlir").write_text(NOT_RUN)
    status, out, err = said(path, "--strict", "--known", REPORTS)
    assert status == 3
    assert re.search(r"@beyond: only compiled; not run: .*out of bounds.*memref\.load at line 5\n", out)
    assert re.search(r"fail +func\.func @bool: .*not run: .*memref\.copy at line 11\n", out)
    assert "(known: valid-ir-" in out
    assert err.endswith(f"--strict: not everything was run or proved in {path}:2, {path}:8\n")


def test_the_verdict_comes_before_the_reduction_which_stops_when_its_time_is_up(
    said, wrapper, monkeypatch, capsys, tmp_path
):
    before, report = [], reduction_progress.ReductionProgress.__call__

    def watched(*arguments):
        before.append(capsys.readouterr())
        report(*arguments)

    monkeypatch.setattr(reduction_progress, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(reduction_progress.ReductionProgress, "__call__", watched)
    opt = wrapper("out = out.replace('spirv.FSub', 'spirv.FAdd')")
    words = ["--reduce-time", "0.000001", "--out", tmp_path, "--known", REPORTS]
    status, out, err = said(KERNELS / "softmax.mlir", *words, opt=opt)
    assert (status, before[0].out.startswith("fail: ")) == (1, True)
    assert re.search(r"reducing failure 1 of 1, \d+ ops left", before[1].err)
    assert ("wrong-result" in out, "known" in out, "The time ran out" in err) == (True, False, True)
    assert Path(re.search(r"witness, for --inputs: (.*)", out)[1]).is_file()
    assert max(map(len, (before[0].out + out).splitlines())) < 1000
