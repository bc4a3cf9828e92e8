// Stores 10 if the first element is -1, 21 if it is 5, and else 30; then counts it up to a multiple of 4.
spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.GlobalVariable @data bind(0, 0) : !spirv.ptr<!spirv.struct<(i32 [0]), Block>, StorageBuffer>
  spirv.func @main() "None" {
    %0 = spirv.Constant 0 : i32
    %1 = spirv.Constant 1 : i32
    %3 = spirv.Constant 3 : i32
    %10 = spirv.Constant 10 : i32
    %21 = spirv.Constant 21 : i32
    %30 = spirv.Constant 30 : i32
    %data = spirv.mlir.addressof @data : !spirv.ptr<!spirv.struct<(i32 [0]), Block>, StorageBuffer>
    %cell = spirv.AccessChain %data[%0] : !spirv.ptr<!spirv.struct<(i32 [0]), Block>, StorageBuffer>, i32 -> !spirv.ptr<i32, StorageBuffer>
    %x = spirv.Load "StorageBuffer" %cell : i32
    %chosen = spirv.mlir.selection -> i32 {
      spirv.Switch %x : i32, [default: ^merge(%30 : i32), -1: ^case(%10 : i32), 5: ^merge(%21 : i32)]
    ^case(%a: i32):
      spirv.Branch ^merge(%a : i32)
    ^merge(%b: i32):
      spirv.mlir.merge %b : i32
    }
    %rounded = spirv.mlir.loop -> i32 {
      spirv.Branch ^header(%chosen : i32)
    ^header(%i: i32):
      %rest = spirv.BitwiseAnd %i, %3 : i32
      %more = spirv.INotEqual %rest, %0 : i32
      spirv.BranchConditional %more, ^continue, ^merge
    ^continue:
      %next = spirv.IAdd %i, %1 : i32
      spirv.Branch ^header(%next : i32)
    ^merge:
      spirv.mlir.merge %i : i32
    }
    spirv.Store "StorageBuffer" %cell, %rounded : i32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
