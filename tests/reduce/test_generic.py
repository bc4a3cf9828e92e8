"""The reader of generic form, and the reductions, against the real parser and verifier."""

import pytest

from spvcheck import families
from spvcheck.compilers.recipe import CutModule, Optimize, Recipe, Serialize, WrapModule
from spvcheck.errors import InputError
from spvcheck.families.files import reading, runline
from spvcheck.families.files.file_case import FileCase
from spvcheck.families.files.file_shrinking import size
from spvcheck.ir import brackets
from spvcheck.ir.printer import module_text
from spvcheck.ir.program import walk
from spvcheck.ir.reader import read_generic
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce.setting_passes import fewer_passes

AWKWARD = r"""
#map = affine_map<(d0) -> (d0 + 1)>
#set = affine_set<(d0) : (d0 - 1 >= 0)>
module attributes {my.text = "a \" }, { // ----- ) <", "my.odd name" = #set, my.unit} {
  func.func private @declared(i32)
  func.func @f(%m: memref<4xi8, #map>, %x: i32 {my.note = 1}, %c: i1) -> i32 {
    cf.br ^second
  ^first(%y: i32):
    call @declared(%pair#1) : (i32) -> ()
    return %y : i32
  ^second:
    %pair:2 = scf.if %c -> (i32, i32) {
      %a = arith.addi %x, %x : i32
      scf.yield %a, %x : i32, i32
    } else {
      %a = arith.muli %x, %x : i32
      scf.yield %x, %a : i32, i32
    }
    scf.if %c { }
    cf.cond_br %c, ^first(%pair#0 : i32), ^first(%x : i32)
  }
}
"""
CRASH = Failure("crash", "no-crash", "somewhere", "")


@pytest.fixture(scope="module")
def module(toolchain):
    return reading.normalise(reading.Chunk("a.mlir", AWKWARD, 1), toolchain.mlir)


def test_printing_what_was_read_gives_the_same_module(module, toolchain):
    assert reading.tidy(module_text(module), toolchain.mlir) == reading.tidy(AWKWARD, toolchain.mlir)


def test_values_of_sibling_regions_are_told_apart(module):
    added, multiplied = (op.results[0] for op in walk(module) if op.name.startswith("arith."))
    assert added != multiplied


@pytest.mark.parametrize("text", ["", "module {\n}", '"a.b"() ({', '"a.b"(%0) : (i1) -> ()'])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match=r"generic form|ends early|does not define"):
        read_generic(text)


def test_lists_end_at_brackets_and_not_at_arrows_or_comparisons():
    assert brackets.items('a<(d) -> (d >= 0, e)>, "x,]", b') == ["a<(d) -> (d >= 0, e)>", '"x,]"', "b"]


@pytest.mark.slow
def test_candidates_are_smaller_and_many_verify(module, toolchain):
    case, family = FileCase(module, (Optimize(),)), families.load("files")
    candidates = list(family.smaller(case, CRASH))
    assert all(size(one) < size(case) for one in candidates)
    traces = toolchain.mlir.run([one.recipe for one in candidates])
    valid = [trace.outputs[0] for trace in traces if not trace.halt]
    assert len(valid) > len(candidates) / 3
    assert any("cf.br" not in text and "scf.if" in text and "cf.cond_br" in text for text in valid)
    assert any("arith.addi" in text and "scf.yield" not in text and "cf.cond_br" in text for text in valid)
    assert any("memref<4xi8>" in text for text in valid)
    assert family.from_json(family.to_json(case)) == case


def test_passes_shrink_inside_pipelines_but_a_binary_keeps_its_finishing():
    steps = (Optimize(("--pass-pipeline=builtin.module(a{x=1},spirv.module(b,spirv-update-vce))",)),)
    kept = {one[0].arguments[0].partition("=")[2] for one in fewer_passes(steps, finished=True)}
    assert kept == {
        "builtin.module(spirv.module(b,spirv-update-vce))",
        "builtin.module(a,spirv.module(b,spirv-update-vce))",
        "builtin.module(a{x=1},spirv.module(spirv-update-vce))",
    }


def test_run_lines_read_back(toolchain):
    first, second = (
        Optimize((toolchain.release.pipeline(f"convert-{x}-to-spirv"),)) for x in ("arith", "func")
    )
    steps = (first, WrapModule("Physical32", "OpenCL"), second, CutModule(), Serialize())
    assert runline.read(runline.write(Recipe("", steps), toolchain.release, ["spirv-val", "-"])) == steps


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("mlir-opt -split-input-file -convert-ub-to-spirv %s -o - | FileCheck %s", ["--convert-ub-to-spirv"]),
        ("not --crash mlir-opt %s --pass-pipeline 'any(cse)'", ["--pass-pipeline=any(cse)"]),
        ("mlir-opt %s --load-pass-plugin=spirv.so", None),
        ("mlir-opt %s --cse -o elsewhere", None),
        ("other-opt %s --cse", None),
        ("mlir-opt %s 'unclosed", None),
    ],
)  # fmt: skip
def test_only_passes_are_taken_from_a_run_line(line, arguments):
    assert runline.read(f"// RUN: {line}\n") == ((Optimize(tuple(arguments)),) if arguments else ())


@pytest.mark.parametrize("passes", ["cse", "-o x", "'--cse"])
def test_given_passes_must_be_passes(passes):
    with pytest.raises(InputError, match="--passes"):
        runline.given(passes)
