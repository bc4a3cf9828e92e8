"""Valid input is not blamed for what mlir-opt does to it."""

import pytest

from spvcheck.cli import main

SUM = "func.func @sum(%a: i32, %b: i32) -> i32 {\n  %0 = arith.addi %a, %b : i32\n  return %0 : i32\n}\n"
CRASH = "if 'arith.addi' in source and {}: os.kill(os.getpid(), signal.SIGSEGV)"
SWITCH = """spirv.module Logical GLSL450 {
  spirv.func @unrelated() "None" { spirv.Return }
  spirv.func @f(%s: i32) "None" {
    "spirv.Switch"(%s)[^end, ^end]
      <{case_operand_segments = array<i32: 0>, operandSegmentSizes = array<i32: 1, 0, 0>}> : (i32) -> ()
  ^end:
    spirv.Return
  }
}
"""
BLOCK_ARGUMENT = """func.func @pick() -> index {
  %a = arith.constant 4 : index
  cf.br ^join(%a : index)
^join(%r: index):
  return %r : index
}
"""


def kinds(answer):
    return [finding["kind"] for finding in answer["findings"]]


def test_a_crash_on_reading_the_file_is_a_finding_that_replays(check, wrapper, tmp_path):
    opt, out = wrapper(CRASH.format(True)), tmp_path / "out"
    status, (answer,), _ = check(SUM, "--out", out, opt=opt)
    assert (status, kinds(answer)) == (1, ["crash"])
    assert "nothing in it was compiled or run" in answer["notes"][0]
    assert main(["replay", str(out), "--mlir-opt", opt]) == 1


@pytest.mark.mlir22
def test_a_crash_of_the_verifier_is_reduced(tmp_path, toolchain):
    (path := tmp_path / "in.mlir").write_text(SWITCH)
    assert (
        main(["reduce", str(path), "-o", str(tmp_path / "out.mlir"), "--mlir-opt", toolchain.mlir.tools.opt])
        == 1
    )
    text = (tmp_path / "out.mlir").read_text()
    assert ('"spirv.Switch"' in text, "unrelated" in text) == (True, False)


def test_invalid_ir_among_unconverted_ops_is_a_finding(check, old_toolchain):
    status, (answer,), _ = check(BLOCK_ARGUMENT, opt=old_toolchain.mlir.tools.opt)
    assert (status, kinds(answer)) == (1, ["invalid-ir"])
    assert "type mismatch for bb argument" in answer["findings"][0]["message"]


@pytest.mark.parametrize(
    "flag",
    ["--cse", "--mlir-print-op-generic"],
    ids=["after the last pass", "in generic form"],
)
def test_output_that_cannot_be_read_back_is_a_finding(check, wrapper, flag):
    opt = wrapper(f"if {flag!r} in arguments: out = out.replace('arith.addi', 'arith.addx')")
    status, (answer,), _ = check(SUM, "--passes=--cse", opt=opt)
    assert (status, kinds(answer)) == (1, ["invalid-ir"])


@pytest.mark.parametrize(
    ("when", "status"),
    [("'--mlir-print-op-generic' in arguments", 3), ("'--cse' in arguments", 0)],
    ids=["on reading", "in a pass"],
)
def test_a_crash_that_does_not_repeat_is_said_to_be_one(check, wrapper, tmp_path, when, status):
    mark = repr(str(tmp_path / "crashed"))
    opt = wrapper(CRASH.format(f"{when} and not os.path.exists({mark}) and open({mark}, 'w')"))
    found, (answer,), _ = check(SUM, "--passes=--cse", "--target", "vulkan1.1", opt=opt)
    assert (found, answer["findings"]) == (status, [])
    assert answer["reason"].startswith("mlir-opt crashes")
    assert "did not repeat" in answer["reason"]
