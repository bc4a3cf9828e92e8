"""What `check` compares in SPIR-V that users wrote, and what it says of the rest."""

import json
import math
from dataclasses import replace

import pytest

from spvcheck.cli import main
from spvcheck.compilers.recipe import PRINT_GENERIC, Optimize, Recipe
from spvcheck.families.files import FAMILY as FILES
from spvcheck.families.files.file_case import FileCase
from spvcheck.families.files.units import units
from spvcheck.families.modules import FAMILY
from spvcheck.ir.builtin import FloatType
from spvcheck.ir.reader import read_generic
from spvcheck.ir.spirv_module import TO_LLVM, ModuleCase
from spvcheck.ir.target import PRESETS
from spvcheck.oracles import promises
from spvcheck.oracles.equivalence import compare
from spvcheck.oracles.verdict import Failure
from spvcheck.reference.serializer import serialize
from spvcheck.semantics.spirv.calling import CallableBinary
from spvcheck.semantics.spirv.concrete import float_of
from spvcheck.semantics.spirv.launch_state import StepLimitError
from spvcheck.tools import producers
from spvcheck.userfiles import written_modules

OPENCL = "spirv.module Physical64 OpenCL requires #spirv.vce<v1.0, [Kernel, Addresses, Linkage], []>"
SHADER = "spirv.module Logical GLSL450 requires #spirv.vce<v1.0, [Shader, Linkage], []>"


def function(parameters, result, body, name="f"):
    head = f'spirv.func @{name}({parameters}) -> {result} "None"'
    return f"{head} {{\n{body}\nspirv.ReturnValue %r : {result}\n}}\n"


def module(head, *functions):
    return f"{head} {{\n{''.join(functions)}}}\n"


def mixed(comparison):
    return f"""func.func @mixed(%a: i32, %b: i32) -> (i32, i1) {{
  %zero = spirv.Constant 0 : i32
  %0 = spirv.SDiv %a, %zero : i32
  %1 = spirv.{comparison} %a, %b : i32
  return %0, %1 : i32, i1
}}"""


OF_BITS = "%x = spirv.Bitcast %a : i32 to f32\n%r = spirv.IsNan %x : f32"
ENDLESS = """spirv.func @f(%a: i32) "None" {
  spirv.Branch ^loop
^loop:
  spirv.Branch ^loop
}
"""
TEXTS = {
    "infinite": module(
        OPENCL,
        function("%x: f32", "i1", "%r = spirv.IsInf %x : f32"),
        function("%a: i32", "i1", OF_BITS, "g"),
    ),
    "finite": module(
        OPENCL,
        function("%x: f32", "i1", "%r = spirv.Constant false"),
        function("%a: i32", "i1", "%r = spirv.Constant false", "g"),
    ),
    "ordered": module(OPENCL, function("%x: f32, %y: f32", "i1", "%r = spirv.FOrdLessThan %x, %y : f32")),
    "unordered": module(OPENCL, function("%x: f32, %y: f32", "i1", "%r = spirv.FUnordLessThan %x, %y : f32")),
    "idle": module(SHADER, 'spirv.func @f() "None" {\nspirv.Return\n}\n'),
    "endless": module(SHADER, ENDLESS),
    "field": module(
        SHADER,
        function(
            "%a: i32, %b: i32, %c: i32", "i32", "%r = spirv.BitFieldUExtract %a, %b, %c : i32, i32, i32"
        ),
    ),
    "unsigned": mixed("UGreaterThan"),
    "signed": mixed("SGreaterThan"),
}
VERTEX = """OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint Vertex %main "main" %out
OpMemberDecorate %block 0 BuiltIn PointSize
OpDecorate %block Block
%void = OpTypeVoid
%signature = OpTypeFunction %void
%float = OpTypeFloat 32
%block = OpTypeStruct %float
%pointer = OpTypePointer Output %block
%out = OpVariable %pointer Output
%size = OpConstant %float {}
%value = OpConstantComposite %block %size
%main = OpFunction %void None %signature
%entry = OpLabel
OpStore %out %value
OpReturn
OpFunctionEnd
"""


@pytest.fixture(scope="module")
def unit(toolchain):
    traces = toolchain.mlir.run(
        [Recipe(f"module {{\n{one}\n}}\n", (PRINT_GENERIC,)) for one in TEXTS.values()]
    )
    found = (units(read_generic(one.outputs[0]), toolchain.release)[0] for one in traces)
    return dict(zip(TEXTS, found, strict=True))


@pytest.fixture(scope="module")
def binary(unit):
    return {name: serialize(one.op.set("vce_triple", one.target.vce)) for name, one in unit.items()}


def test_infinities_and_nans_count_unless_they_are_assumed_away(binary):
    for name in "fg":
        assert compare(binary["infinite"], binary["finite"], [name]).difference
    found = compare(binary["infinite"], binary["finite"], finite=True)
    assert (found.difference, found.functions) == (None, {"f": None, "g": None})


@pytest.mark.mlir22
def test_the_pass_for_webgpu_may_assume_finite_floats(unit, toolchain):
    case = ModuleCase(unit["infinite"].op, PRESETS["opencl"], ("spirv-webgpu-prepare",))
    (result,) = FAMILY.examine([case], toolchain)
    assert (result.executed, [one for one in result.failures if one.kind == "wrong-result"]) == (True, [])


def test_each_float_argument_gets_each_special_value(binary):
    calls = [one.call for one in promises.expectations(CallableBinary(binary["ordered"]), "f")]
    pairs = [[float_of(FloatType("f32"), bits) for (bits,) in one.arguments] for one in calls]
    for at in (0, 1):
        alone = {str(pair[at]) for pair in pairs if math.isfinite(pair[1 - at])}
        assert alone >= {"nan", "inf", "-inf", "0.0", "-0.0"}
    assert "nan" in compare(binary["ordered"], binary["unordered"]).difference.inputs


def test_a_function_is_given_up_after_one_input_that_takes_too_long(binary, monkeypatch):
    program, runs = CallableBinary(binary["endless"]), []
    run = program.run
    monkeypatch.setattr(program, "run", lambda *arguments: runs.append(1) or run(*arguments[:3], 100))
    with pytest.raises(StepLimitError):
        promises.expectations(program, "f")
    assert len(runs) == 1


def test_an_undefined_result_hides_no_other(binary):
    assert compare(binary["unsigned"], binary["signed"]).difference.function == "mixed.1"


def test_a_shift_by_the_whole_width_shows_in_llvm(unit, toolchain):
    (result,) = FAMILY.examine([ModuleCase(unit["field"].op, PRESETS["vulkan1.1"], (TO_LLVM,))], toolchain)
    assert ", 0, 32): the result should be" in result.failures[0].message


def test_a_block_of_built_in_outputs_is_compared():
    one, two = (producers.assemble(VERTEX.format(size), "in.spvasm") for size in (1, 2))
    assert "Output built-ins should be 1, but is 2" in compare(one, two).difference.message


def test_a_crash_has_one_id_whatever_its_passes(unit):
    case = FileCase(unit["ordered"].module, (Optimize(("--cse",)),))
    failure = Failure("crash", "no-crash", "SIGSEGV", "mlir-opt crashes", evidence={"tool": "mlir-opt"})
    longer = replace(case, steps=(Optimize(("--cse", "--sccp")),))
    assert FILES.cause(case, failure).id == FILES.cause(longer, failure).id


def test_only_some_functions_are_named():
    assert written_modules.named(dict.fromkeys("abcdefg", "why"))[-2:] == [
        "@e was not compared: why",
        "nor were 2 more functions",
    ]


def test_check_says_what_it_compared_and_what_not(tmp_path, toolchain, capsys):
    constant = "%k = spirv.Constant {} : i32\n%r = spirv.SDiv %a, %k : i32"
    functions = (function("%a: i32", "i32", constant.format(k), f"by{k}") for k in (0, 1))
    source = tmp_path / "in.mlir"
    source.write_text(module("spirv.module Logical GLSL450", *functions))
    options = ["--json", "--strict", "--mlir-opt", toolchain.mlir.tools.opt]
    assert main(["check", str(source), *options]) == 3
    (found,) = json.loads(capsys.readouterr().out)["units"]
    assert (found["checked"], found["changes"]) == ("tested", ["it was given the target vulkan-full"])
    left_out, summary = found["notes"]
    assert left_out == "@by0 was not compared: no input has defined behaviour: OpSDiv divides by zero"
    assert summary.startswith("changed by canonicalize")
    assert summary.endswith("; round trips made; run in LLVM")


def test_a_module_that_computes_nothing_says_so(unit, toolchain):
    results = FAMILY.examine([ModuleCase(unit["idle"].op, unit["idle"].target, ())], toolchain)
    assert written_modules.uncompared(results) == {}
    assert written_modules.why_not_compared(results) == ["no function returns or writes anything"]


@pytest.mark.mlir22
def test_a_kernel_for_webgpu_is_not_held_to_infinities(tmp_path, toolchain):
    source = tmp_path / "in.mlir"
    source.write_text("func.func @f(%x: f32) -> i1 {\n%0 = math.isinf %x : f32\nreturn %0 : i1\n}\n")
    options = ["--passes=--convert-math-to-spirv --spirv-webgpu-prepare", "--target", "opencl", "--strict"]
    assert main(["check", str(source), "--mlir-opt", toolchain.mlir.tools.opt, *options]) == 0
