func.func @f(%x: f32) -> f32 {
  %0 = spirv.GL.Tanh %x : f32
  return %0 : f32
}
