"""Small binaries, as assembly."""

from spvcheck.ir.spirv_module import BinaryCase
from spvcheck.tools.producers import assemble

_SHADER = """\
; Version: 1.3
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpSource GLSL 450
OpName %buffer "buffer"
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpMemberDecorate %block 1 Offset 4
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 0
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 0
%signature = OpTypeFunction %void
%block = OpTypeStruct %int %int
%to_block = OpTypePointer StorageBuffer %block
%to_int = OpTypePointer StorageBuffer %int
%zero = OpConstant %int 0
%one = OpConstant %int 1
%buffer = OpVariable %to_block StorageBuffer
%main = OpFunction %void None %signature
%entry = OpLabel
%first = OpAccessChain %to_int %buffer %zero
%second = OpAccessChain %to_int %buffer %one
%a = OpLoad %int %first
%b = OpLoad %int %second
{}
OpReturn
OpFunctionEnd
"""

DIFFERENCE = _SHADER.format("%p = OpIMul %int %a %a\n%d = OpISub %int %p %b\nOpStore %first %d")
UNSUPPORTED = _SHADER.format("%c = OpCopyObject %int %a\nOpStore %second %c")
USED_AFTER_THE_MERGE = _SHADER.format("""\
%c = OpULessThan %bool %a %b
OpSelectionMerge %end None
OpBranchConditional %c %then %end
%then = OpLabel
OpStore %first %one
OpBranch %end
%end = OpLabel
OpStore %second %a""")
BREAK = _SHADER.format("""\
OpBranch %header
%header = OpLabel
OpLoopMerge %end %next None
OpBranch %body
%body = OpLabel
%n = OpLoad %int %first
%c = OpULessThan %bool %n %b
OpSelectionMerge %rest None
OpBranchConditional %c %leave %rest
%leave = OpLabel
OpBranch %end
%rest = OpLabel
OpStore %first %zero
OpBranch %next
%next = OpLabel
OpBranch %header
%end = OpLabel""")


def case(assembly):
    return BinaryCase(assemble(assembly, "the test"))
