"""`spvcheck check` on files: what it reads, what it finds, and what it must not blame the compiler for."""

import io
import re
import sys

import pytest

from spvcheck import families
from spvcheck.cli import main
from spvcheck.ir.builtin import I8
from spvcheck.ir.kernel import KernelCase, kernel
from spvcheck.ir.program import Value
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.semantics.ops import ENTRIES
from spvcheck.triage.attribution import Triage

SOUND = "func.func @sound(%a: i32, %b: i32) -> i32 {\n  %0 = arith.addi %a, %b : i32\n  return %0 : i32\n}\n"
BOOL_SUBI = "func.func @bool(%a: i1, %b: i1) {\n  %0 = arith.subi %a, %b : i1\n  return\n}\n"
SHRUI = """func.func @shift(%a: i8, %b: i8) {
  %0 = arith.muli %a, %b : i8
  %1 = arith.shrui %a, %b : i8
  return
}
"""
UNMODELLED = """func.func @odd(%m: memref<4xi32>) {
  memref.copy %m, %m : memref<4xi32> to memref<4xi32>
  return
}
"""
TARGET = (
    "spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], "
    "[SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>"
)


def gpu(arguments, body=""):
    abi = "spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>"
    return f"""module attributes {{gpu.container_module, {TARGET}}} {{
  gpu.module @m {{
    gpu.func @k({arguments}) kernel attributes {{{abi}}} {{
      {body}
      gpu.return
    }}
  }}
}}
"""


COPY = """%c0 = arith.constant 0 : index
      %x = memref.load %a[%c0] : memref<4xi32>
      %y = arith.addi %x, %x : i32
      memref.store %y, %b[%c0] : memref<4xi32>"""
CORRECT = {
    "an alias and a location": (
        '!pair = vector<2xf32>\n#here = loc("x":1:2)\n'
        "func.func @f(%a: !pair) -> !pair {\n"
        "  %0 = arith.negf %a : !pair loc(#here)\n  return %0 : !pair\n}\n",
        "pass",
    ),
    "bytes, whose stores into our buffers are invalid": (
        "func.func @f(%a: i8, %b: i8) -> i8 {\n  %0 = arith.andi %a, %b : i8\n  return %0 : i8\n}\n",
        "pass",
    ),
    "a call, a declaration and a dynamic shape": (
        f"""{SOUND}func.func private @declared(memref<4xf32>)
func.func @f(%m: memref<?xi32, #spirv.storage_class<Workgroup>>, %i: index) -> i32 {{
  %x = memref.load %m[%i] : memref<?xi32, #spirv.storage_class<Workgroup>>
  %y = call @sound(%x, %x) : (i32, i32) -> i32
  return %y : i32
}}
""",
        "pass",
    ),
    "a call of a declared function": (
        "func.func private @other(i32)\n"
        "func.func @f(%a: i32) {\n  call @other(%a) : (i32) -> ()\n  return\n}\n",
        "inconclusive",
    ),
    "an expected error": (
        "// expected-error @+1 {{undeclared}}\nfunc.func @f() { return %x : i32 }\n",
        "rejected",
    ),
    "unusual bindings": (
        gpu(
            "%a: memref<4xi32> {spirv.interface_var_abi = #spirv.interface_var_abi<(3, 7)>}, "
            "%b: memref<4xi32> {spirv.interface_var_abi = #spirv.interface_var_abi<(1, 2)>}",
            COPY,
        ),
        "pass",
    ),
    "an argument that is no buffer": (
        gpu("%a: memref<4xi32, #spirv.storage_class<Workgroup>>"),
        "inconclusive",
    ),
    "a module that its author made invalid": (
        """spirv.module Logical GLSL450 requires #spirv.vce<v1.0, [Shader], []> {
  spirv.func @k(%x: i32) "None" { spirv.Return }
  spirv.EntryPoint "GLCompute" @k
}
""",
        "inconclusive",
    ),
    "elements that alias": (
        """func.func @f(%m: memref<2x2xi32, strided<[1, 1]>>, %x: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  memref.store %x, %m[%c0, %c1] : memref<2x2xi32, strided<[1, 1]>>
  return
}
""",
        "inconclusive",
    ),
    "a library": ('spirv.module Logical GLSL450 {\n  spirv.func @f() "None" { spirv.Return }\n}\n', "pass"),
    "a named module with a resource": (
        "module @named {\n  func.func private @f() attributes {a.b = dense_resource<r> : tensor<1xi32>}\n}\n"
        '{-# dialect_resources: {builtin: {r: "0x0400000001000000"}} #-}\n',
        "pass",
    ),
}


def test_correct_files_raise_no_alarm(check):
    status, answers, _ = check("// -----\n".join(text for text, _ in CORRECT.values()), "--no-prove")
    assert dict(zip(CORRECT, (answer["verdict"] for answer in answers), strict=True)) == {
        name: verdict for name, (_, verdict) in CORRECT.items()
    }
    assert status == 0


def test_each_function_is_judged_and_named_and_findings_replay(check, tmp_path, toolchain):
    source, out = SOUND + BOOL_SUBI + SHRUI + UNMODELLED, tmp_path / "out"
    status, (answer,), _ = check(source, "--out", out)
    kinds = {finding["id"]: finding["kind"] for finding in answer["findings"]}
    assert status == 1
    assert [
        (unit["name"], unit["verdict"], [kinds[id] for id in unit["findings"]]) for unit in answer["units"]
    ] == [
        ("sound", "pass", []),
        ("bool", "fail", ["invalid-ir"]),
        ("shift", "fail", ["wrong-result"]),
        ("odd", "inconclusive", []),
    ]
    assert answer["units"][0]["checked"] == "proved"
    assert "memref.copy" in answer["units"][3]["reason"]
    assert main(["replay", str(out), "--mlir-opt", toolchain.mlir.tools.opt]) == 1


def test_a_fault_has_the_id_that_a_campaign_gives_it(check, toolchain):
    a, b, shifted = (Value(number, I8) for number in range(3))
    module = kernel([a, b], [ENTRIES["arith.shrui"].make([a, b], [shifted])], [shifted])
    triage = Triage(families.load("kernels"), toolchain)
    triage.judge([KernelCase(module, DEFAULT_TARGET)])
    drawn = [id for id, finding in triage.findings.items() if finding.kind == "wrong-result"]
    assert (
        [finding["id"] for finding in check(SHRUI, "--no-prove", reduced=True)[1][0]["findings"]]
        == drawn
        != []
    )


def test_a_fault_in_an_op_whose_result_is_unused_is_found_and_kept(check, tmp_path, toolchain):
    source, out = gpu("", "%size = gpu.subgroup_size : index"), tmp_path / "out"
    status, (answer,), _ = check(source, "--out", out)
    assert (status, [finding["kind"] for finding in answer["findings"]]) == (1, ["invalid-binary"])
    assert main(["replay", str(out), "--mlir-opt", toolchain.mlir.tools.opt]) == 1
    assert check(source, "--known", out)[0] == 0


def test_a_function_that_cannot_be_run_is_validated(check):
    source = """func.func @f(%m: memref<4xi32>, %i: index, %x: i32) -> i32 {
  %0 = memref.atomic_rmw addi %x, %m[%i] : (i32, memref<4xi32>) -> i32
  %1 = func.call @again(%0) : (i32) -> i32
  return %1 : i32
}
func.func @again(%x: i32) -> i32 {
  %0 = func.call @again(%x) : (i32) -> i32
  return %0 : i32
}
"""
    _, (answer,), _ = check(source)
    assert "Memory Semantics" in answer["findings"][0]["message"]
    assert answer["units"][0]["notes"] == ["not run: @again is recursive, or has no body"]


def test_the_text_itself_is_compiled(check, wrapper):
    opt = wrapper("if 'loc(\"fatal\")' in source and 'to-spirv' in str(arguments): os.kill(os.getpid(), 11)")
    status, (answer,), _ = check(
        SOUND.replace(": i32\n  return", ': i32 loc("fatal")\n  return'), "--no-prove", opt=opt
    )
    assert (status, [finding["kind"] for finding in answer["findings"]]) == (1, ["crash"])


@pytest.mark.parametrize("said", ["", "LLVM ERROR: planted"])
def test_a_crash_is_described_once(wrapper, tmp_path, capsys, said):
    crash = f"print({said!r}, file=sys.stderr, flush=True); os.kill(os.getpid(), 11)"
    opt = wrapper(f"if 'to-spirv' in str(arguments) and 'arith.' in source: {crash}")
    (path := tmp_path / "in.mlir").write_text(SOUND)
    assert main(["check", str(path), "--no-prove", "--mlir-opt", opt]) == 1
    assert capsys.readouterr().out.count(said or "SIGSEGV") == 1


@pytest.mark.parametrize(
    ("source", "passes", "verdict"),
    [
        (BOOL_SUBI, "--convert-arith-to-spirv", "fail"),
        (BOOL_SUBI, "--cse", "inconclusive"),
        (SOUND, "--convert-arith-to-spirv", "pass"),
        (gpu("%a: memref<4xi32>, %b: memref<4xi32>", COPY), "--convert-gpu-to-spirv", "pass"),
    ],
    ids=["the faulty pass", "another pass", "a part of a function", "a part of a kernel"],
)
def test_passes_replace_the_chosen_ones(check, source, passes, verdict):
    assert check(source, "--passes", passes, "--no-prove")[1][0]["verdict"] == verdict


def test_a_pass_ahead_of_the_conversion_is_judged_by_the_results(check, wrapper):
    opt = wrapper("if '--cse' in arguments: out = out.replace('arith.addi', 'arith.subi')")
    _, (answer,), _ = check(SOUND, "--passes", "--cse --convert-arith-to-spirv", "--no-prove", opt=opt)
    assert [finding["kind"] for finding in answer["findings"]] == ["wrong-result"]
    assert "--cse" in answer["findings"][0]["title"]


@pytest.mark.slow
def test_the_passes_of_the_run_line_are_judged_by_the_results_too(check, wrapper):
    opt = wrapper("if '--cse' in arguments: out = out.replace('arith.addi', 'arith.subi')")
    assert check(SOUND, opt=opt)[0] == 0
    status, (answer,), _ = check(f"// RUN: mlir-opt --cse --convert-arith-to-spirv %s\n{SOUND}", opt=opt)
    assert (status, [finding["kind"] for finding in answer["findings"]]) == (1, ["wrong-result"])
    assert answer["units"][0]["proof"]["answer"] == "refuted"


def test_a_mistyped_file_name_is_not_read_as_a_type(check):
    status, _, said = check("kernel.mlr")
    assert (status, "kernel.mlr: No such file" in said) == (2, True)


def test_inputs_of_all_kinds_are_answered_in_order_whatever_is_wrong_with_some(check, tmp_path, monkeypatch):
    (tmp_path / "folder" / "deep").mkdir(parents=True)
    declaration = "func.func private @f(i32)\n"
    (tmp_path / "folder" / "deep" / "a.mlir").write_text(declaration)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(declaration.encode())))
    saved = f"// naïve\n{declaration}// -----\n\nfunc.func @f(%a: i33x)\n// -----\n{declaration}"
    words = [saved.replace("\n", "\r\n").encode("utf-8-sig"), "i32", tmp_path / "folder", "-", "gone.mlir"]
    status, answers, said = check(*words)
    assert status == 2
    assert [
        (answer["input"].rpartition("/")[2], answer.get("line"), answer["verdict"]) for answer in answers
    ] == [
        ("in0.mlir", 1, "pass"),
        ("in0.mlir", 3, "error"),
        ("in0.mlir", 6, "pass"),
        ("i32", None, "pass"),
        ("a.mlir", 1, "pass"),
        ("-", 1, "pass"),
        ("gone.mlir", None, "error"),
    ]
    assert re.search(r"in0\.mlir:5:\d+: error: .*\n.*gone\.mlir: No such file", said)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([b""], "empty"),
        ([b"\x7fELF\x02\x01\x01\x00\xff"], "binary"),
        ([b" " * ((4 << 20) + 1)], "limit of 4 MiB"),
        ([SOUND, "--passes=--canonicalise"], "no pass .canonicalise.. The nearest: canonicalize"),
    ],
    ids=["empty", "binary", "oversized", "unknown pass"],
)
def test_bad_input_is_refused(check, words, message):
    status, answers, said = check(*words)
    assert (status, answers) == (2, [])
    assert re.search(message, said)


def test_people_are_told_what_was_proved_and_what_only_tested(tmp_path, capsys, toolchain):
    path = tmp_path / "in.mlir"
    path.write_text(SOUND)
    for flags, words in (([], "results proved"), (["--no-prove"], "only tested")):
        assert main(["check", str(path), "--mlir-opt", toolchain.mlir.tools.opt, *flags]) == 0
        assert re.search(rf"pass +func\.func @sound: {words}", capsys.readouterr().out)


def test_the_summary_counts_a_refuted_function_as_refuted(tmp_path, capsys, toolchain):
    path = tmp_path / "in.mlir"
    path.write_text(SOUND + SHRUI)
    assert main(["check", str(path), "--mlir-opt", toolchain.mlir.tools.opt]) == 1
    totals = "1 pass, 1 fail; 1 proved, 1 refuted, 0 only tested, 0 only compiled, 0 rejected.\n"
    assert capsys.readouterr().out.endswith(totals)
