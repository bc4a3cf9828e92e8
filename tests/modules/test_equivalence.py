"""Pairs of modules that differ in one place, which the comparison must or must not tell apart."""

import pytest

from spvcheck.compilers.recipe import CutModule, Optimize, Recipe, Serialize
from spvcheck.oracles.equivalence import compare
from spvcheck.oracles.promises import expectations
from spvcheck.semantics.spirv.calling import CallableBinary

HEAD = "spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader, Linkage], []>"
IMPORT = '#spirv.linkage_attributes<linkage_name = "g", linkage_type = <Import>>'


def function(body, type="i32", before=""):
    return f"""{before}
spirv.func @f(%a: {type}, %b: {type}) -> {type} "None" {{
  {body}
  spirv.ReturnValue %r : {type}
}}"""


def buffer(name, element, stride):
    type = f"!spirv.ptr<!spirv.struct<(!spirv.rtarray<{element}, stride={stride}> [0])>, StorageBuffer>"
    return f"spirv.GlobalVariable @{name} bind(0, 1) {{aliased}} : {type}", type


def aliased(element, stride, path):
    """Stores through one variable, and loads the fourth float through another."""
    (stored, first), (loaded, second) = buffer("x", "f32", 4), buffer("y", element, stride)
    body = f"""
  %0 = spirv.Constant 0 : i32
  %1 = spirv.Constant 1 : i32
  %3 = spirv.Constant 3 : i32
  %x = spirv.mlir.addressof @x : {first}
  %y = spirv.mlir.addressof @y : {second}
  %p = "spirv.AccessChain"(%x, %0, %3) : ({first}, i32, i32) -> !spirv.ptr<f32, StorageBuffer>
  spirv.Store "StorageBuffer" %p, %a : f32
  %q = "spirv.AccessChain"(%y, {", ".join(path)}) : ({second}{", i32" * len(path)}) -> !spirv.ptr<f32, StorageBuffer>
  %r = spirv.Load "StorageBuffer" %q : f32"""  # noqa: E501
    return function(body, "f32", f"{stored}\n{loaded}")


def stored_at(binding):
    declared, type = buffer("x", "i32", 4)
    body = f"""%0 = spirv.Constant 0 : i32
  %x = spirv.mlir.addressof @x : {type}
  %p = "spirv.AccessChain"(%x, %0, %0) : ({type}, i32, i32) -> !spirv.ptr<i32, StorageBuffer>
  spirv.Store "StorageBuffer" %p, %a : i32
  %r = spirv.Not %a : i32"""
    return function(body, "i32", declared.replace("(0, 1)", f"(0, {binding})"))


def indexing(index):
    pointer = "!spirv.ptr<i32, CrossWorkgroup>"
    return f"""spirv.func @f(%p: {pointer}, %a: i32, %b: i32) -> i32 "None" {{
  %q = "spirv.PtrAccessChain"(%p, {index}) : ({pointer}, i32) -> {pointer}
  %r = spirv.Load "CrossWorkgroup" %q : i32
  spirv.ReturnValue %r : i32
}}"""


def calling(argument):
    declared = f'spirv.func @g(%x: i32) "None" attributes {{linkage_attributes = {IMPORT}}}'
    return function(
        f"spirv.FunctionCall @g({argument}) : (i32) -> ()\n%r = spirv.Not %a : i32", "i32", declared
    )


def specialized(value):
    return function(
        f"{value} : i32\n%r = spirv.IAdd %a, %k : i32", "i32", "spirv.SpecConstant @k spec_id(3) = 5 : i32"
    )


def pointed(value):
    return f"""spirv.func @f(%p: !spirv.ptr<vector<2xi16>, Function>, %v: vector<2xi16>) "None" {{
  %n = spirv.SNegate %v : vector<2xi16>
  spirv.Store "Function" %p, {value} : vector<2xi16>
  spirv.Return
}}"""


def sine(number):
    return function(f"%r = spirv.Constant {number} : f32", "f32")


SINE = function("%c = spirv.Constant 1.0 : f32\n%r = spirv.GL.Sin %c : f32", "f32")
SUM = function("%r = spirv.IAdd %a, %b : i32")
RARE = """%k = spirv.Constant 77777 : i32
  %s = spirv.BitwiseXor %a, %b : i32
  %c = spirv.IEqual %s, %k : i32
  %t = spirv.IAdd %a, %b : i32
  %r = spirv.Select %c, %a, %t : i1, i32"""
UNDEFINED = function("%r = spirv.Undef : i32")
PAIRS = {
    "commuted": (SUM, function("%r = spirv.IAdd %b, %a : i32"), None),
    "another op": (SUM, function("%r = spirv.BitwiseOr %b, %a : i32"), "the result should be"),
    "one input in billions": (SUM, function(RARE), "the result should be"),
    "made undefined": (SUM, UNDEFINED, "undefined: OpUndef"),
    "a division added": (
        SUM,
        function("%d = spirv.UDiv %a, %b : i32\n%r = spirv.IAdd %a, %b : i32"),
        "divides by zero",
    ),
    "an oversized shift masked": (
        function("%r = spirv.ShiftLeftLogical %a, %b : i32, i32"),
        function(
            "%m = spirv.Constant 31 : i32\n%s = spirv.BitwiseAnd %b, %m : i32\n"
            "%r = spirv.ShiftLeftLogical %a, %s : i32, i32"
        ),
        None,
    ),
    "a sine folded": (SINE, sine(0.84146), None),
    "a sine folded wrongly": (SINE, sine(0.8), "should be 0.8414"),
    "reassociated": (
        function("%s = spirv.FAdd %a, %b : f32\n%r = spirv.FSub %s, %a : f32", "f32"),
        function("%n = spirv.FNegate %b : f32\n%r = spirv.FNegate %n : f32", "f32"),
        None,
    ),
    "aliases unified": (
        aliased("vector<4xf32>", 16, ["%0", "%0", "%3"]),
        aliased("f32", 4, ["%0", "%3"]),
        None,
    ),
    "aliases unified wrongly": (
        aliased("vector<4xf32>", 16, ["%0", "%0", "%3"]),
        aliased("f32", 4, ["%0", "%1"]),
        "set 0, binding 1 = [",
    ),
    "an import's argument": (calling("%a"), calling("%b"), "call 0 of an import, @g should be"),
    "a default folded": (
        specialized("%k = spirv.mlir.referenceof @k"),
        specialized("%k = spirv.Constant 5"),
        "spec_id(3) = ",
    ),
    "another binding": (stored_at(1), stored_at(2), "of set 0, binding 1 should be"),
    "another neighbour": (indexing("%a"), indexing("%b"), "the result should be"),
    "through a pointer": (pointed("%v"), pointed("%n"), "scalar 0 of argument 0"),
}


@pytest.fixture(scope="module")
def binaries(toolchain):
    bodies = list(dict.fromkeys(body for pair in PAIRS.values() for body in pair[:2]))
    steps = (Optimize(), CutModule(), Serialize())
    traces = toolchain.compiler.run(
        [Recipe(f"module {{\n{HEAD} {{\n{one}\n}}\n}}\n", steps) for one in bodies]
    )
    assert [one.halt for one in traces if one.halt] == []
    return {body: trace.binary for body, trace in zip(bodies, traces, strict=True)}


@pytest.mark.parametrize("name", PAIRS)
def test_a_difference_is_found_exactly_where_there_is_one(name, binaries):
    before, after, said = PAIRS[name]
    found = compare(binaries[before], binaries[after])
    if said:
        assert said in found.difference.message
    else:
        assert (found.judgements("same-result"), found.compared > 0) == ([], True)


def test_a_comparison_with_nothing_defined_is_inconclusive(binaries):
    (skip,) = compare(binaries[UNDEFINED], binaries[SUM]).judgements("same-result")
    assert (skip.verdict, skip.reason) == (
        "inconclusive",
        "results were not compared: every result is undefined",
    )


def test_expectations_hold_each_scalar(binaries):
    found = expectations(CallableBinary(binaries[SUM]), "f")
    assert len(found) > 8
    for one in found:
        (a,), (b,) = one.call.arguments
        assert [allowed.bits for allowed in one.outputs["result"]] == [(a + b) % 2**32]
