"""Branches between blocks and affine ops in users' files, and the passes that `check` chooses for them."""

from pathlib import Path

import pytest

REAL = Path(__file__).parent.parent / "real_kernels"
STRUCTURED = "Vulkan demands structured control flow"
PASSES = (
    "--passes=--lower-affine --map-memref-spirv-storage-class --convert-cf-to-spirv --convert-scf-to-spirv"
)

GCD = """func.func @gcd(%x: i8, %y: i8) -> i32 {
  %zero = arith.constant 0 : i32
  %three = arith.constant 3 : i32
  %wide = arith.extui %x : i8 to i32
  %other = arith.extui %y : i8 to i32
  %small = arith.andi %other, %three : i32
  cf.br ^test(%wide, %small : i32, i32)
^test(%a: i32, %b: i32):
  %sum = arith.addi %a, %three : i32
  %done = arith.cmpi eq, %b, %zero : i32
  cf.cond_br %done, ^end, ^step
^step:
  %rest = arith.remui %a, %b : i32
  %coprime = arith.cmpi eq, %rest, %three : i32
  cf.cond_br %coprime, ^early, ^test(%b, %rest : i32, i32)
^early:
  return %zero : i32
^end:
  return %sum : i32
}
"""
AFFINE = """func.func @f(%m: memref<6xi32>, %byte: i32) -> index {
  %bits = arith.constant 24 : i32
  %signed = arith.shrsi %byte, %bits : i32
  %n = arith.index_cast %signed : i32 to index
  affine.for %i = 1 to 6 step 2 {
    affine.if affine_set<(d0)[s0] : (s0 - d0 >= 0)>(%i)[%n] {
      affine.store %byte, %m[(%i - symbol(%n)) mod 6] : memref<6xi32>
    }
  }
  %r = affine.min affine_map<(d0) -> (d0 floordiv 4, d0 ceildiv 3 + 7)>(%n)
  return %r : index
}
"""
QUOTIENT = """func.func @f(%a: i32, %b: i32) -> i32 {
  %0 = arith.ceildivui %a, %b : i32
  return %0 : i32
}
"""
COUNTER = """func.func @f(%m: memref<4xi32>, %x: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %c4 step %c1 {
    memref.store %x, %m[%i] : memref<4xi32>
  }
  return
}
"""


def kinds(answer):
    return {finding["kind"] for finding in answer["findings"]}


def replacing(old, new):
    return f"out = out.replace({old!r}, {new!r})"


def test_branches_for_vulkan_are_compared_and_are_no_finding(check):
    status, answers, _ = check(REAL / "branching-relu.mlir", GCD, "--no-prove")
    assert status == 0
    for (unit,) in (answer["units"] for answer in answers):
        assert unit["verdict"] == "inconclusive"
        assert unit["evidence"]["compared"]
        assert STRUCTURED in unit["reason"]
        assert any("convert-cf-to-spirv" in one for one in unit["pipelines_used"])


def test_branches_run_on_opencl(check):
    status, (answer,), _ = check(REAL / "branching-relu.mlir", "--target", "opencl")
    (unit,) = answer["units"]
    assert (status, unit["verdict"]) == (0, "pass")
    assert unit["evidence"]["compared"]


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [(GCD, "spirv.IEqual", "spirv.INotEqual"), (AFFINE, "spirv.SLessThan ", "spirv.ULessThan ")],
    ids=["branches", "affine"],
)
def test_a_planted_fault_is_a_wrong_result(check, wrapper, source, old, new):
    answers = check(source, PASSES, "--no-prove", opt=wrapper(replacing(old, new)))[1]
    assert "wrong-result" in kinds(answers[0])


def test_a_structured_source_must_stay_structured(check, wrapper):
    planted = """if "spirv.mlir.loop" in out:
    out = re.sub(r"spirv.mlir.loop {\\n", "", out)
    out = re.sub(r"spirv.mlir.merge\\n *}\\n", "", out)"""
    assert "invalid-binary" in kinds(check(COUNTER, "--no-prove", opt=wrapper(planted))[1][0])


def test_passes_are_chosen_from_the_ops(check):
    status, answers, _ = check(REAL / "affine-stencil.mlir", AFFINE, QUOTIENT, COUNTER, "--no-prove")
    assert status == 0
    needed = ("lower-affine", "lower-affine", "arith-expand", "convert-scf-to-spirv")
    for answer, name in zip(answers, needed, strict=True):
        (unit,) = answer["units"]
        assert unit["verdict"] == "pass"
        assert unit["evidence"]["compared"]
        assert all(name in one for one in unit["pipelines_used"])


def test_the_users_passes_must_lower_affine_ops_themselves(check):
    stencil = REAL / "affine-stencil.mlir"
    (without,), (given,) = (
        check(stencil, f"--passes={first}--convert-gpu-to-spirv", "--no-prove")[1]
        for first in ("", "--lower-affine ")
    )
    assert without["units"][0]["verdict"] == "rejected"
    assert given["units"][0]["evidence"]["compared"]


def test_an_affine_op_has_the_finding_of_the_op_that_it_stands_for(check):
    source = """func.func @f(%m: memref<1x2xi8>, %i: index) -> vector<2xi8> {
  %0 = affine.vector_load %m[%i, symbol(%i)] : memref<1x2xi8>, vector<2xi8>
  return %0 : vector<2xi8>
}"""
    _, (answer,), _ = check(source, "--no-prove", reduced=True)
    (wrong,) = [one for one in answer["findings"] if one["kind"] == "wrong-result"]
    assert wrong["title"].startswith("vector.load ")
