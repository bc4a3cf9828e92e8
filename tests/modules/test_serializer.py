"""The reference serializer's binaries are valid, and hold what the module says."""

from dataclasses import replace

import pytest
from modules.whole_modules import NAMES, read, whole

from spvcheck.ir.binary import Binary, name
from spvcheck.ir.program import Operation
from spvcheck.ir.rewriting import map_ops
from spvcheck.reference.serializer import UnserializableError, serialize

BOUND = """spirv.module Logical GLSL450 {
  spirv.func @main(
      %x: f32 {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 3), StorageBuffer>},
      %p: !spirv.ptr<!spirv.struct<(f32 [0])>, StorageBuffer>
          {spirv.interface_var_abi = #spirv.interface_var_abi<(1, 2)>}) "None"
      attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 2, 1]>} {
    spirv.Return
  }
}"""


def error_in(toolchain, binary):
    version = f"spv1.{Binary.decode(binary).version[1]}"
    return toolchain.validator.first_error(binary, ["--target-env", version])


def decorations(binary):
    return {(name("Decoration", one.operands[1]), *one.operands[2:]) for one in binary.find("OpDecorate")}


@pytest.mark.parametrize("module", [*NAMES, pytest.param("results", marks=pytest.mark.mlir22)])
def test_binaries_are_valid_with_either_layout_and_either_triple(toolchain, module):
    written = whole(toolchain, module)
    for one in (written, written.set("vce_triple", None)):
        for merged in (False, True):
            assert error_in(toolchain, serialize(one, merged_headers=merged)) is None


def test_merged_headers_let_the_entry_block_head_a_selection(toolchain):
    def labels_before_the_first_merge(merged):
        binary = Binary.decode(serialize(whole(toolchain, "control"), merged_headers=merged))
        return [one.opname for one in binary.find("OpLabel", "OpSelectionMerge")].index("OpSelectionMerge")

    assert (labels_before_the_first_merge(False), labels_before_the_first_merge(True)) == (2, 1)


def test_attributes_become_operands_and_decorations(toolchain):
    binary = Binary.decode(serialize(whole(toolchain, "operands")))
    assert decorations(binary) >= {("SpecId", 3), ("Binding", 1), ("NonWritable",), ("NoContraction",)}
    assert next(binary.find("OpSpecConstant")).operands[2] == 2**32 - 2
    assert next(binary.find("OpVectorShuffle")).operands[4:] == (3, 2**32 - 1)
    assert next(binary.find("OpCopyMemory")).operands[2:] == (2, 4)
    constants = {one.result: one.operands[2] for one in binary.find("OpConstant")}
    assert [constants[id] for id in next(binary.find("OpControlBarrier")).operands] == [2, 1, 0x48]


def test_abi_attributes_become_an_entry_point_and_its_variables(toolchain):
    binary = serialize(read(toolchain, BOUND))
    assert toolchain.validator.first_error(binary, ["--target-env", "vulkan1.0"]) is None
    assert decorations(Binary.decode(binary)) >= {("Binding", 3), ("Binding", 2), ("DescriptorSet", 1)}
    assert next(Binary.decode(binary).find("OpExecutionMode")).operands[2:] == (8, 2, 1)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda op: replace(op, name="arith.muli"), "cannot emit the op arith.muli"),
        (lambda op: replace(op, name="spirv.GL.Cbrt"), "cannot read the module: 'Cbrt'"),
        (lambda op: replace(op, operands=op.operands[:1]), "cannot emit spirv.IMul without its Operand 2"),
    ],
)
def test_what_cannot_be_emitted_is_named(toolchain, change, said):
    def changed(op: Operation):
        return change(op) if op.name == "spirv.IMul" else op

    with pytest.raises(UnserializableError, match=said):
        serialize(map_ops(whole(toolchain, "control"), changed))
