"""Functions that were written only to be compiled, as in MLIR's conversion tests, are run all the same."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

OPENCL = (
    "#spirv.target_env<#spirv.vce<v1.0, [Kernel, Addresses, GenericPointer, Int8], []>,"
    " #spirv.resource_limits<>>"
)
FRESH_MEMORY = """func.func @fresh(%i: index, %x: i32) {
  %m = memref.alloca() {alignment = 16} : memref<3xi32, 6>
  %0 = memref.load %m[%i] : memref<3xi32, 6>
  %1 = arith.xori %0, %x : i32
  memref.store %1, %m[%i] : memref<3xi32, 6>
  return
}
"""
BESIDE_POISON = """func.func @beside_poison(%c: i1, %a: i32, %b: i32) -> i32 {
  %poison = ub.poison : i32
  %0 = arith.xori %a, %b : i32
  %1 = arith.select %c, %0, %poison : i32
  return %1 : i32
}
"""
BOTH_FLAGS = """func.func @both_flags(%a: i32, %b: i32, %unused: tensor<i32>) -> i32 {
  %0 = arith.addi %a, %b overflow<nsw, nuw> : i32
  %1 = arith.xori %0, %b : i32
  return %1 : i32
}
"""
PRINTING = f"""// -----
module attributes {{gpu.container_module, spirv.target_env = {OPENCL}}} {{
  gpu.module @device {{
    gpu.func @printing(%a: i32, %b: i32) kernel {{
      %0 = arith.xori %a, %b : i32
      gpu.printf "%d", %0 : i32
      gpu.return
    }}
  }}
}}
"""
VIEW = """module attributes {{spirv.target_env = {target}}} {{
  func.func @view(%m: memref<?xi32>) -> memref<?xi32, strided<[1], offset: {offset}>> {{
    %size = arith.constant 2 : index
    %0 = memref.reinterpret_cast %m to offset: [{offset}], sizes: [%size], strides: [1]
        : memref<?xi32> to memref<?xi32, strided<[1], offset: {offset}>>
    return %0 : memref<?xi32, strided<[1], offset: {offset}>>
  }}
}}
"""
HABITS = FRESH_MEMORY + BESIDE_POISON + BOTH_FLAGS + PRINTING


def units_of(answers):
    return [unit for answer in answers for unit in answer["units"]]


def test_they_are_proved_and_the_proof_says_what_was_changed(check):
    _, answers, _ = check(HABITS + "// -----\nfunc.func @empty() { return }")
    proofs = {unit["name"]: unit["proof"] for unit in units_of(answers)}
    assert [proof["answer"] for proof in proofs.values()] == ["proved"] * 5
    assert "its allocations filled from inputs" in proofs["fresh"]["detail"]
    assert "argument 2 is unused" in proofs["both_flags"]["detail"]
    assert "no printing" in proofs["printing"]["detail"]


@pytest.mark.slow
def test_a_planted_fault_is_found_in_each(check, wrapper):
    _, answers, _ = check(HABITS, opt=wrapper("out = out.replace('spirv.BitwiseXor', 'spirv.BitwiseOr')"))
    assert [unit["proof"]["answer"] for unit in units_of(answers)] == ["refuted"] * 4


@pytest.mark.slow
def test_a_returned_view_is_read_and_shows_that_mlir_adds_its_offset_twice(check):
    _, answers, _ = check(*(VIEW.format(target=OPENCL, offset=offset) for offset in (0, 1)))
    assert [unit["proof"]["answer"] for unit in units_of(answers)] == ["proved", "refuted"]


@pytest.mark.mlir22
def test_an_exact_division_may_give_anything_only_where_it_is_inexact(check, wrapper):
    source = """func.func @exact(%a: i32) -> i32 {{
      %four = arith.constant 4 : i32
      %0 = arith.divsi %a, %four {} : i32
      return %0 : i32
    }}"""
    shift = r"%two = spirv.Constant 2 : i32\n    \1 = spirv.ShiftRightArithmetic \2, %two : i32, i32"
    opt = wrapper(rf"out = re.sub(r'(%\w+) = spirv.SDiv (%\w+), %\w+ : i32', r'{shift}', out)")
    _, answers, _ = check(source.format("exact"), source.format(""), opt=opt)
    assert [unit["proof"]["answer"] for unit in units_of(answers)] == ["proved", "refuted"]


def test_the_corpus_of_complex_and_tensor_functions_is_proved_or_declined(toolchain):
    script = Path(__file__).parents[2] / "benchmarks" / "conversion_corpus.py"
    corpus = SimpleNamespace(**runpy.run_path(str(script)))
    rows = [
        row
        for name in ("complex", "tensor")
        for row in corpus.measure(corpus.FOLDER / f"{name}.mlir", toolchain)
    ]
    assert {row.name: row.outcome for row in rows if row.outcome not in corpus.REACHED} == {
        "look_up_a_boolean": corpus.DECLINED,
        "extract_from_an_argument": corpus.DECLINED,
    }
    assert len(rows) == 10
