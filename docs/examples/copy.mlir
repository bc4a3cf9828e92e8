spirv.module Logical GLSL450 requires #spirv.vce<v1.4, [Shader, Linkage], []> {
  spirv.func @copy() "None" {
    %to = spirv.Variable : !spirv.ptr<f32, Function>
    %from = spirv.Variable : !spirv.ptr<f32, Function>
    spirv.CopyMemory "Function" %to, "Function" %from ["Aligned", 4] : f32
    spirv.Return
  }
}
