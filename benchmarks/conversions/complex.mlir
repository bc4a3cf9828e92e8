// RUN: mlir-opt --split-input-file --convert-complex-to-spirv %s

func.func @make(%x: f32, %y: f32) -> complex<f32> {
  %0 = complex.create %x, %y : complex<f32>
  return %0 : complex<f32>
}

func.func @parts(%z: complex<f32>) {
  %0 = complex.im %z : complex<f32>
  %1 = complex.re %z : complex<f32>
  return
}

func.func @a_constant() -> complex<f32> {
  %0 = complex.constant [0.5 : f32, -8.0 : f32] : complex<f32>
  return %0 : complex<f32>
}

func.func @an_infinite_constant() -> complex<f32> {
  %0 = complex.constant [0xFF800000 : f32, 0x7FC00000 : f32] : complex<f32>
  return %0 : complex<f32>
}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader, Float16, Float64], []>, #spirv.resource_limits<>>
} {

func.func @swap_halves(%z: complex<f16>) -> complex<f16> {
  %0 = complex.re %z : complex<f16>
  %1 = complex.im %z : complex<f16>
  %2 = complex.create %1, %0 : complex<f16>
  return %2 : complex<f16>
}

func.func @real_part_in_memory(%m: memref<5xcomplex<f64>, #spirv.storage_class<StorageBuffer>>, %i: index) -> f64 {
  %0 = memref.load %m[%i] : memref<5xcomplex<f64>, #spirv.storage_class<StorageBuffer>>
  %1 = complex.re %0 : complex<f64>
  return %1 : f64
}

}
