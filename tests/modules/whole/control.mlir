// Stores the sum of 3i for odd i below the first element, and of 1 for even i; then the greater of it and 7.
spirv.module Logical GLSL450 requires #spirv.vce<v1.4, [Shader], []> {
  spirv.GlobalVariable @data bind(0, 0) : !spirv.ptr<!spirv.struct<(!spirv.array<4 x i32, stride=4> [0])>, StorageBuffer>
  spirv.func @greater(%a: i32, %b: i32) -> i32 "DontInline" {
    %less = spirv.SLessThan %a, %b : i32
    spirv.mlir.selection control(Flatten) {
      spirv.BranchConditional %less [3, 4], ^then, ^merge
    ^then:
      spirv.ReturnValue %b : i32
    ^merge:
      spirv.mlir.merge
    }
    spirv.ReturnValue %a : i32
  }
  spirv.func @main() "None" {
    %0 = spirv.Constant 0 : i32
    %1 = spirv.Constant 1 : i32
    %3 = spirv.Constant 3 : i32
    %7 = spirv.Constant 7 : i32
    %data = spirv.mlir.addressof @data : !spirv.ptr<!spirv.struct<(!spirv.array<4 x i32, stride=4> [0])>, StorageBuffer>
    %in = "spirv.AccessChain"(%data, %0, %0) : (!spirv.ptr<!spirv.struct<(!spirv.array<4 x i32, stride=4> [0])>, StorageBuffer>, i32, i32) -> !spirv.ptr<i32, StorageBuffer>
    %out = "spirv.AccessChain"(%data, %0, %1) : (!spirv.ptr<!spirv.struct<(!spirv.array<4 x i32, stride=4> [0])>, StorageBuffer>, i32, i32) -> !spirv.ptr<i32, StorageBuffer>
    %raw = spirv.Load "StorageBuffer" %in ["Volatile"] : i32
    %n = spirv.BitwiseAnd %raw, %7 : i32
    %total = spirv.Variable init(%0) : !spirv.ptr<i32, Function>
    spirv.mlir.loop control(DontUnroll) {
      spirv.Branch ^header(%0 : i32)
    ^header(%i: i32):
      %more = spirv.SLessThan %i, %n : i32
      spirv.BranchConditional %more, ^body, ^merge
    ^body:
      %bit = spirv.BitwiseAnd %i, %1 : i32
      %odd = spirv.IEqual %bit, %1 : i32
      %sum = spirv.Load "Function" %total : i32
      spirv.mlir.selection {
        spirv.BranchConditional %odd, ^then, ^else
      ^then:
        %product = spirv.IMul %i, %3 {no_signed_wrap} : i32
        %x = spirv.IAdd %sum, %product : i32
        spirv.Store "Function" %total, %x : i32
        spirv.Branch ^end
      ^else:
        %y = spirv.IAdd %sum, %1 : i32
        spirv.Store "Function" %total, %y : i32
        spirv.Branch ^end
      ^end:
        spirv.mlir.merge
      }
      spirv.Branch ^continue
    ^continue:
      %next = spirv.IAdd %i, %1 : i32
      spirv.Branch ^header(%next : i32)
    ^merge:
      spirv.mlir.merge
    }
    %result = spirv.Load "Function" %total : i32
    %most = spirv.FunctionCall @greater(%result, %7) : (i32, i32) -> i32
    spirv.Store "StorageBuffer" %out, %most ["Aligned", 4] : i32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main, @data
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
