spirv.module Physical64 OpenCL requires #spirv.vce<v1.0, [Kernel, Addresses, Linkage], []> {
  spirv.func @main(%p: !spirv.ptr<f32, CrossWorkgroup>) "None" {
    %x = spirv.Load "CrossWorkgroup" %p : f32
    %y = spirv.FunctionCall @elsewhere(%x) : (f32) -> f32
    %z = spirv.CL.fmax %x, %y : f32
    spirv.Store "CrossWorkgroup" %p, %z : f32
    spirv.Return
  }
  spirv.func @elsewhere(f32) -> f32 "Pure" attributes {linkage_attributes = #spirv.linkage_attributes<linkage_name = "far away", linkage_type = <Import>>}
  spirv.EntryPoint "Kernel" @main
}
