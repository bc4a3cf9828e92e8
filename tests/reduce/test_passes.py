"""Single passes. What they make of a valid input must be valid by the real verifier or validator."""

import pytest

from spvcheck.compilers.recipe import Optimize
from spvcheck.ir.binary import Binary
from spvcheck.ir.printer import module_text
from spvcheck.reduce import attribute_passes, binary_passes, function_passes, region_passes
from spvcheck.reduce.binary_edits import BinaryEditor
from spvcheck.tools import producers
from spvcheck.triage.reproducing import drafts

CALL = """
spirv.func @g() -> f32 "None" {
  %0 = spirv.Undef : f32
  spirv.ReturnValue %0 : f32
}
spirv.func @f() "None" {
  %0 = spirv.FunctionCall @g() : () -> f32
  spirv.Return
}"""
ARMS = """
spirv.func @f(%c: i1) "None" {
  spirv.BranchConditional %c, ^left, ^right
^left:
  spirv.Return
^right:
  spirv.Return
}"""
PASSING = """
spirv.func @f(%c: i1, %x: i32) "None" {
  spirv.BranchConditional %c, ^left, ^right(%x : i32)
^left:
  spirv.Return
^right(%unused: i32):
  spirv.Return
}"""
ALIGNED = """
spirv.func @f(%p: !spirv.ptr<i32, Function>) "None" {
  %0 = spirv.Load "Function" %p ["Aligned", 4] : i32
  spirv.Return
}"""


@pytest.mark.parametrize(
    ("simplify", "source", "gone", "made"),
    [
        (function_passes.arguments_for_sources, CALL, "Undef", "FunctionCall @g(%arg0)"),
        (region_passes.merged_blocks, ARMS, "^bb2", "^bb1, ^bb1"),
        (region_passes.fewer_block_arguments, PASSING, "^bb2(", "^bb1, ^bb2"),
        (attribute_passes.plainer_masks, ALIGNED, "Aligned", '["Volatile"]'),
    ],
)
def test_a_pass_leaves_a_module_that_verifies(simplify, source, gone, made, toolchain):
    module = drafts.parsed(source, (), toolchain.mlir)
    texts = toolchain.mlir.printed([(Optimize(), module_text(one)) for one in simplify(module)])
    assert any(text and made in text and gone not in text for text in texts), texts


def test_a_binary_does_with_one_scalar_type():
    source = """
        OpCapability Linkage
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        %int = OpTypeInt 32 0
        %one = OpConstant %int 1
        %float = OpTypeFloat 32
        %half = OpConstant %float 0.5
        %pair = OpTypeVector %float 2
        %halves = OpConstantComposite %pair %half %half"""
    editor = BinaryEditor(Binary.decode(producers.assemble(source, "scalars")), sweeps=False)
    made = list(binary_passes.fewer_scalars(editor))
    assert [producers.first_error(one.encode()) for one in made] == [None, None]
    assert [len(one.instructions) for one in made] == [len(editor.instructions) - 2] * 2
