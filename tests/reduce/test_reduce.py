"""`spvcheck reduce`, on real faults and on planted ones."""

import io
import json
import os
import re
import sys

import pytest

from spvcheck.cli import main
from spvcheck.userfiles import reducing

TARGET = (
    "spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader, Int64, Float64], "
    "[SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>"
)
SOUND = "func.func @sound(%a: i32) -> i32 {\n  %0 = arith.addi %a, %a : i32\n  return %0 : i32\n}\n"
BOOL_SUBI = f"""module attributes {{{TARGET}}} {{
  func.func @f(%a: i32, %b: i32, %c: i1) -> i1 {{
    %0 = arith.muli %a, %b : i32
    %1 = arith.cmpi slt, %0, %a : i32
    %2 = arith.subi %1, %c : i1
    %3 = arith.andi %2, %c : i1
    return %3 : i1
  }}
  {SOUND}}}
"""
UNMODELLED = """
func.func @f(%m: memref<8x6xi16, strided<[12, 1], offset: 4>>, %n: index, %x: i16) -> i16 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> i16 {
    %v = memref.load %m[%i, %c0] : memref<8x6xi16, strided<[12, 1], offset: 4>>
    memref.prefetch %m[%i, %c1], read, locality<3>, data : memref<8x6xi16, strided<[12, 1], offset: 4>>
    %b = arith.addi %a, %v : i16
    scf.yield %b : i16
  }
  return %sum : i16
}
"""
FOREIGN = """
func.func @f(%x: i32, %t: !their.token<3>) -> i32 {
  %r = "their.graph"(%x) ({
  ^entry(%a: i32):
    %b = "their.step"(%a) {their.note = [1, 2]} : (i32) -> i32
    "their.fork"(%b)[^left, ^right] : (i32) -> ()
  ^left(%l: i32):
    "their.leave"(%l) : (i32) -> ()
  ^right(%u: !their.token<3>, %v: i32):
    %w = "their.fatal"(%u) : (!their.token<3>) -> i32
    %s = arith.addi %w, %v : i32
    "their.leave"(%s) : (i32) -> ()
  }) : (i32) -> i32
  return %r : i32
}
"""


def kernel(body):
    return f"""module attributes {{gpu.container_module, {TARGET}}} {{
  gpu.module @m {{
    gpu.func @k(%a: memref<4xi32>, %b: memref<4xi32>, %bytes: memref<8xi8>) kernel
        attributes {{spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>}} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %x = memref.load %a[%c0] : memref<4xi32>
      %y = memref.load %a[%c1] : memref<4xi32>
      %less = arith.cmpi ult, %x, %y : i32
      %least = arith.select %less, %x, %y : i32
      memref.store %least, %b[%c1] : memref<4xi32>
      {body}
      gpu.return
    }}
  }}
}}
"""


@pytest.fixture
def reduce(tmp_path, capsys, toolchain):
    """Returns the status, the JSON answer or else the message, and the text that was written."""

    def run(source, *arguments, opt=toolchain.mlir.tools.opt, output=tmp_path / "out.mlir"):
        path = source
        if isinstance(source, str | bytes):
            path = tmp_path / "in.mlir"
            path.write_bytes(source.encode() if isinstance(source, str) else source)
        status = main(["reduce", str(path), "-o", str(output), "--json", "--mlir-opt", opt, *arguments])
        said = capsys.readouterr()
        return status, json.loads(said.out) if said.out else said.err, output.is_file() and output.read_text()

    return run


def ops(text):
    return re.findall(r"^ +(?:%\S+ = )?(\w+\.\w+)", text, re.MULTILINE)


@pytest.mark.slow
def test_invalid_ir_shrinks_to_its_op_and_its_pass_and_the_result_is_input_too(reduce):
    status, answer, text = reduce(
        BOOL_SUBI, "--passes", "--cse --convert-arith-to-spirv --convert-func-to-spirv"
    )
    assert (status, answer["finding"]["kind"], answer["ops_before"], answer["ops"]) == (
        1,
        "invalid-ir",
        10,
        4,
    )
    assert ops(text) == ["arith.subi"]
    assert "Float64" not in text
    assert "convert-func" not in text.partition("\n")[0]
    assert reduce(text)[1]["finding"] == answer["finding"]


def test_an_invalid_binary_shrinks(reduce):
    source = kernel("%v = vector.load %a[%c1] : memref<4xi32>, vector<2xi32>")
    _, answer, text = reduce(source, "--kind", "invalid-binary")
    assert "logical pointer" in answer["finding"]["message"]
    assert ops(text) == ["gpu.module", "gpu.func", "vector.load", "gpu.return"]
    assert "memref<2xi32>" in text
    assert "| spirv-val" in text


def test_the_run_lines_of_an_invalid_module_end_in_the_validator(reduce):
    source = """spirv.module Logical GLSL450 requires #spirv.vce<v1.0, [Shader], []> {
      spirv.GlobalVariable @a : !spirv.ptr<ui32, Private>
      spirv.GlobalVariable @b : !spirv.ptr<i32, Private>
      spirv.func @main() "None" { spirv.Return }
      spirv.EntryPoint "GLCompute" @main
      spirv.ExecutionMode @main "LocalSize", 1, 1, 1
    }"""
    text = reduce(source)[2]
    assert re.findall(r"// RUN: +\| (\S+)", text)[-2:] == ["mlir-translate", "spirv-val"]


def test_a_wrong_result_shrinks_and_names_its_inputs(reduce):
    source = kernel(
        """%byte = memref.load %bytes[%c1] : memref<8xi8>
        %three = arith.constant 3 : i8
        %shifted = arith.shrui %byte, %three : i8
        %wide = arith.extui %shifted : i8 to i32
        %sum = arith.addi %wide, %least : i32
        memref.store %sum, %b[%c0] : memref<4xi32>"""
    )
    _, answer, text = reduce(source)
    assert answer["finding"]["kind"] == "wrong-result"
    assert {op for op in ops(text) if op.startswith("arith.")} == {"arith.constant", "arith.shrui"}
    assert "// Given argument 0 = " in text


def test_a_sound_kernel_runs_and_nothing_is_written(reduce):
    status, answer, text = reduce(kernel(""), "--target", "vulkan1.1")
    assert (status, answer["finding"], answer["notes"], text) == (0, None, [], False)


def test_results_that_cannot_be_judged_are_said_to_be_so(reduce):
    _, answer, _ = reduce(kernel("%id = gpu.cluster_id x"))
    assert answer["notes"][-1] == "results were not checked: the reference does not model gpu.cluster_id"


def test_a_crash_without_symbols_keeps_its_stack(reduce, wrapper):
    """The addition alone, which is smaller, crashes as well, but elsewhere."""
    opt = wrapper(
        """
if "--cse" in arguments:
    for number, chunk in enumerate(source.split("// -----")):
        place = "abc" if "memref.prefetch" in chunk else "def" if "arith.addi" in chunk else None
        if place:
            marks = re.findall(r"^.*error: .*\\n\\] spvcheck mark\\n\\^\\n", done.stderr, re.M)
            sys.stderr.write("".join(marks[: (number + 1) // 2]))
            sys.stderr.write(f"0  mlir-opt 0x0000{os.getpid():06x}{place}\\n")
            sys.stderr.flush()
            os.kill(os.getpid(), signal.SIGSEGV)
"""
    )
    _, answer, text = reduce(UNMODELLED, "--passes", "--cse", opt=opt)
    assert answer["finding"]["key"] == "SIGSEGV"
    assert ops(text) == ["memref.prefetch"]
    assert "memref<i32>" in text


@pytest.mark.slow
def test_ops_without_an_entry_are_reduced_inside_their_blocks(reduce, wrapper):
    """The fault needs the op, in a second block of a region of the other."""
    opt = wrapper(
        r"""
if "--cse" in arguments and re.search(r'"their.graph"[^@]*\n *\^[^@]*"their.fatal"', done.stdout):
    os.kill(os.getpid(), signal.SIGSEGV)
"""
    )
    _, answer, text = reduce(FOREIGN, "--passes", "--cse --allow-unregistered-dialect", opt=opt)
    assert answer["finding"]["kind"] == "crash"
    assert re.findall(r'"their\.(\w+)"', text) == ["graph", "fork", "fatal", "leave"]
    assert "arith.addi" not in text


def test_the_first_failing_chunk_is_taken_however_the_file_was_saved(reduce):
    source = f"// naïve\n{SOUND}// -----\nnot MLIR\n// -----\n{BOOL_SUBI}".replace("\n", "\r\n")
    _, answer, text = reduce(source.encode("utf-8-sig"), "--kind", "invalid-ir")
    assert answer["line"] == 8
    assert ops(text) == ["arith.subi"]


def test_interrupting_writes_the_best_so_far(monkeypatch, capsys, toolchain):
    advance, rounds = reducing.advance, []

    def interrupted(*arguments):
        if rounds:
            raise KeyboardInterrupt
        rounds.append(advance(*arguments))

    monkeypatch.setattr(reducing, "advance", interrupted)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(BOOL_SUBI.encode())))
    assert (
        main(["reduce", "-", "-o", "-", "--kind", "invalid-ir", "--mlir-opt", toolchain.mlir.tools.opt])
        == 130
    )
    text = capsys.readouterr().out
    assert ops(text) == ["func.func", "arith.subi"]
    assert "Float64" in text


def test_a_finding_is_input(reduce, tmp_path, toolchain, capsys):
    out = tmp_path / "checked"
    main(["check", "memref<4xi1, strided<[4]>>", "--out", str(out), "--mlir-opt", toolchain.mlir.tools.opt])
    capsys.readouterr()
    folder = next((out / "findings").iterdir())
    assert [reduce(path)[1]["finding"]["id"] for path in (folder, folder / "repro.mlir")] == [folder.name] * 2


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (f"{SOUND}// -----\n\nfunc.func @f(%a: i33x)\n", (), r"in\.mlir:7:\d+: error: "),
        ("// only this\n", (), "empty"),
        (b"\x7fELF\x02\x01\x01\x00\xff", (), "binary"),
        (" " * ((4 << 20) + 1), (), "limit of 4 MiB"),
        (SOUND, ("--passes=--no-such-pass",), "has no pass .no-such-pass"),
        (SOUND, ("--subject", "reference"), "reference"),
    ],
    ids=["unparsable", "empty", "binary", "oversized", "unknown pass", "reference"],
)
def test_bad_input_is_refused_and_the_old_output_stays(reduce, tmp_path, source, arguments, message):
    (tmp_path / "out.mlir").write_text("earlier")
    status, said, text = reduce(source, *arguments)
    assert (status, text) == (2, "earlier")
    assert re.search(message, said)


def test_the_input_is_never_overwritten(reduce, tmp_path):
    os.symlink("in.mlir", tmp_path / "link.mlir")
    status, said, text = reduce(BOOL_SUBI, output=tmp_path / "link.mlir")
    assert (status, text) == (2, BOOL_SUBI)
    assert "never overwritten" in said


def test_nor_is_the_finding_that_the_input_belongs_to(reduce, tmp_path):
    (stored := tmp_path / "finding.json").write_text("{}")
    status, said, text = reduce(BOOL_SUBI, output=stored)
    assert (status, text, "never overwritten" in said) == (2, "{}", True)


def test_a_layout_fault_in_an_argument_is_reduced(reduce):
    source = "func.func @k(%fine: i32, %a: memref<5x7xf32, strided<[2, 5]>>) { return }"
    status, answer, text = reduce(source, "--target", "vulkan1.1")
    assert (status, answer["finding"]["property"]) == (1, "in-bounds")
    assert "strided" in text
    assert "5x7" not in text
