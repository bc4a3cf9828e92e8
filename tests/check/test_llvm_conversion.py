"""convert-spirv-to-llvm: its output is run by mlir-runner, and compared with the source."""

import os
import subprocess
from itertools import islice

import pytest

from spvcheck.cli import main
from spvcheck.compilers.recipe import PRINT_GENERIC, Recipe
from spvcheck.families.files.units import units
from spvcheck.families.modules import FAMILY, _knows, llvm_cases
from spvcheck.ir.program import walk
from spvcheck.ir.reader import read_generic
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.spirv_module import TO_LLVM, ModuleCase
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.strategies.sampling import samples

BUFFER = "!spirv.ptr<!spirv.struct<(i8 [0], !spirv.array<2 x i32, stride=4> [4])>, StorageBuffer>"
ENDLESS = "!spirv.ptr<!spirv.struct<(i16, !spirv.rtarray<i32>)>, StorageBuffer>"
PAIR = "!spirv.struct<(i8, vector<3xf32>, i1)>"


def function(parameters, result, *lines, control="None", name="f"):
    end = f"spirv.ReturnValue %r : {result}" if result else "spirv.Return"
    return "\n".join([f'spirv.func @{name}({parameters}) -> ({result}) "{control}" {{', *lines, end, "}"])


def updating(pointer):
    return f"spirv.GlobalVariable @g bind(0, 1) : {pointer}\n" + function(
        "%x: i32",
        "",
        f"%g = spirv.mlir.addressof @g : {pointer}",
        "%one = spirv.Constant 1 : i32",
        f'%p = "spirv.AccessChain"(%g, %one, %one) : ({pointer}, i32, i32) -> !spirv.ptr<i32, StorageBuffer>',
        '%old = spirv.Load "StorageBuffer" %p : i32',
        "%new = spirv.BitwiseXor %old, %x : i32",
        'spirv.Store "StorageBuffer" %p, %new : i32',
    )


SOUND = {
    "scalars": function("%a: i16, %b: i16", "i16", "%r = spirv.IAdd %a, %b : i16", name="write"),
    "booleans": function("%a: vector<3xi1>", "vector<3xi1>", "%r = spirv.LogicalNot %a : vector<3xi1>"),
    "composite": function(
        f"%s: {PAIR}, %c: i8", PAIR, f"%r = spirv.CompositeInsert %c, %s[0 : i32] : i8 into {PAIR}"
    ),
    "pointer": function(
        "%p: !spirv.ptr<f64, Function>, %x: f64",
        "",
        "%y = spirv.FNegate %x : f64",
        'spirv.Store "Function" %p, %y : f64',
    ),
    "buffer": updating(BUFFER),
    "runtime array": updating(ENDLESS),
    "rounded": function("%x: f32", "f32", "%r = spirv.GL.Sin %x : f32"),
    "undefined for some": function("%a: i32, %b: i32", "i32", "%r = spirv.SDiv %a, %b : i32"),
    "traps": function("%a: i64, %b: i64", "i64", "%r = spirv.BitwiseOr %a, %b : i64"),
    "spins": function("%a: i64, %b: i64", "i64", "%r = spirv.BitwiseAnd %a, %b : i64"),
}
PLANTED = r"""
if "convert-spirv-to-llvm" in " ".join(arguments):
    for old, new in (
        ("llvm.add ", "llvm.sub "), ("llvm.fneg (%.*) : f64", r"llvm.fadd \1, \1 : f64"),
        ("intr.sin", "intr.cos"), ("llvm.xor(.*i32)", r"llvm.or\1"),
        ("( +)(%.* = llvm.or .*i64)", r'\1"llvm.intr.trap"() : () -> ()\n\1\2'),
        ("( +)(%.* = llvm.and .*)", r"\1llvm.br ^spin\n\1^spin:\n\1llvm.br ^spin\n\1^rest:\n\1\2"),
    ):
        out = re.sub(old, new, out)
"""


def parsed(texts, toolchain):
    traces = toolchain.mlir.run([Recipe(f"module {{\n{text}\n}}\n", (PRINT_GENERIC,)) for text in texts])
    return [read_generic(trace.outputs[0]) for trace in traces]


def cases_of(bodies, toolchain):
    texts = [f"spirv.module Logical GLSL450 {{\n{body}\n}}" for body in bodies]
    return [ModuleCase(top.entry.ops[0], DEFAULT_TARGET, (TO_LLVM,)) for top in parsed(texts, toolchain)]


@pytest.fixture(scope="module")
def sound(toolchain):
    return cases_of(SOUND.values(), toolchain)


def test_every_kind_of_parameter_is_passed_and_compared(sound, toolchain, old_toolchain):
    for one in (toolchain, old_toolchain):
        for name, result in zip(SOUND, FAMILY.examine(sound, one), strict=True):
            assert (name, result.judgements) == (name, ())
            assert result.details["evidence"]["compared"] >= 8


def test_planted_faults_are_caught_in_one_batch(sound, wrapper):
    with Toolchain(make_setup(mlir_opt=wrapper(PLANTED), need_device=False)) as planted:
        results = dict(zip(SOUND, FAMILY.examine(sound, planted), strict=True))
    keys = {name: one.failures[0].key for name, one in results.items() if one.failures}
    assert {one.property for result in results.values() for one in result.failures} == {"same-result-in-llvm"}
    assert keys.pop("traps").startswith("ended by SIG")
    assert keys.pop("spins") == "still running at the time limit"
    assert keys == dict.fromkeys(("scalars", "pointer", "buffer", "runtime array", "rounded"), "")
    assert [name for name, one in results.items() if one.verdict == "pass"] == [
        "booleans", "composite", "undefined for some",
    ]  # fmt: skip


def test_real_faults_refusals_and_what_cannot_run(toolchain):
    tight = (
        "!spirv.ptr<!spirv.struct<(vector<3xf32> [0], !spirv.array<2 x i32, stride=4> [12])>, StorageBuffer>"
    )
    imported = '#spirv.linkage_attributes<linkage_name = "g", linkage_type = <Import>>'
    bodies = [
        updating(tight),
        function("%r: i32", "i32", control="Pure"),
        function("%x: f32", "f32", "%r = spirv.GL.FSign %x : f32"),
        f'spirv.func @g() -> i32 "None" attributes {{linkage_attributes = {imported}}}\n'
        + function("", "i32", "%r = spirv.FunctionCall @g() : () -> i32"),
    ]
    offsets, pure, declined, importing = FAMILY.examine(cases_of(bodies, toolchain), toolchain)
    assert "scalar 4 of @g should be" in offsets.failures[0].message
    assert pure.failures[0].kind == "invalid-ir"
    assert "'readonly' does not apply to functions" in pure.failures[0].message
    assert declined.verdict == "rejected"
    assert importing.verdict == "inconclusive"
    assert "it calls @g, which the module only declares" in importing.skips[0].reason


def test_only_what_the_build_converts_is_drawn(toolchain):
    release = toolchain.release
    (_, ops), (_, programs), _ = llvm_cases.strategies(toolchain.mlir.tools, release, _knows(release))
    cases = [*islice(samples(ops, 0), 60), *islice(samples(programs, 0), 20)]
    names = {op.name.removeprefix("spirv.") for case in cases for op in walk(case.module)}
    assert len(names) > 50
    assert names.isdisjoint(
        ["SMod", "GL.FSign", "CL.sqrt", "AtomicIAdd", "CompositeConstruct", "SpecConstant"]
    )


def test_loose_functions_give_all_their_results(toolchain):
    text = """
    func.func @several(%x: i32) -> (i32, i1) {
      %c = arith.constant 3 : i32
      %0 = func.call @callee(%x) : (i32) -> i32
      %1 = spirv.IEqual %x, %c : i32
      return %0, %1 : i32, i1
    }
    func.func private @callee(%x: i32) -> i32 {
      return %x : i32
    }
    spirv.func @unused(%x: f32) "None" {
      %0 = spirv.CL.sqrt %x : f32
      spirv.Return
    }
    func.func @mixed(%x: i32, %m: memref<i32>) {
      %0 = spirv.Not %x : i32
      memref.store %0, %m[] : memref<i32>
      return
    }"""
    several, callee, unused, mixed = units(*parsed([text], toolchain), toolchain.release)
    assert (several.name, callee.loose, mixed.loose) == ("func.func @several", None, None)
    assert {op.dialect for op in walk(several.op, unused.op)} == {"spirv"}
    assert "OpenCL" in unused.op.get("memory_model")
    functions = (*several.op.entry.ops[1:], *unused.op.entry.ops)
    assert [[*map(str, function_type(one)[0])] for one in functions] == [
        ["i32", "!spirv.ptr<i32, Function>", "!spirv.ptr<i1, Function>"],
        ["i32", "!spirv.ptr<i32, Function>"],
        ["i32", "!spirv.ptr<i1, Function>"],
        ["f32", "!spirv.ptr<f32, Function>"],
    ]


def test_check_finds_an_overflow_and_the_script_shows_it_without_spvcheck(tmp_path, old_toolchain, capsys):
    source, tools = tmp_path / "in.mlir", old_toolchain.mlir.tools
    source.write_text("func.func @f(%x: f32) {\n  %0 = spirv.GL.Tanh %x : f32\n  return\n}\n")
    assert main(["check", str(source), "--mlir-opt", tools.opt, "--out", str(tmp_path / "out")]) == 1
    assert "spirv.GL.Tanh, converted to LLVM, gives nan" in capsys.readouterr().out
    (folder,) = (tmp_path / "out" / "findings").glob("same-result-in-llvm-*")
    assert main(["replay", str(folder), "--mlir-opt", tools.opt]) == 1

    mended = tmp_path / "mlir-opt"
    edit = r"s/llvm.fdiv .*/llvm.mlir.constant(1.0 : f32) : f32/"
    mended.write_text(f"#!/bin/sh\n'{tools.opt}' \"$@\" | sed '{edit}'\n")
    mended.chmod(0o755)
    for opt, status in ((tools.opt, 1), (mended, 0)):
        env = {**os.environ, "MLIR_OPT": str(opt), "MLIR_RUNNER": tools.runner, "SPVCHECK": "false"}
        done = subprocess.run([folder / "repro.sh"], env=env, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
