// RUN: mlir-opt --split-input-file --convert-math-to-spirv %s

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], []>, #spirv.resource_limits<>>
} {

func.func @functions_of_one_float(%x: f32) {
  %0 = math.sin %x : f32
  %1 = math.log1p %x : f32
  %2 = math.rsqrt %x : f32
  %3 = math.tanh %x : f32
  %4 = math.ceil %x : f32
  %5 = math.acosh %x : f32
  %6 = math.atanh %x : f32
  return
}

func.func @power(%x: vector<3xf32>, %y: vector<3xf32>) -> vector<3xf32> {
  %0 = math.powf %x, %y : vector<3xf32>
  return %0 : vector<3xf32>
}

func.func @round_one_lane(%x: vector<1xf32>) -> vector<1xf32> {
  %0 = math.round %x : vector<1xf32>
  return %0 : vector<1xf32>
}

func.func @leading_zeros(%x: vector<2xi32>) -> vector<2xi32> {
  %0 = math.ctlz %x : vector<2xi32>
  return %0 : vector<2xi32>
}

func.func @classify(%x: f32) {
  %0 = math.isinf %x : f32
  %1 = math.isnan %x : f32
  return
}

func.func @approximate_exponential(%x: f32) -> f32 {
  %0 = math.exp %x fastmath<afn> : f32
  return %0 : f32
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader, Float16, Int16], []>, #spirv.resource_limits<>>
} {

func.func @copy_the_sign_of_halves(%x: vector<4xf16>, %y: vector<4xf16>) -> vector<4xf16> {
  %0 = math.copysign %x, %y : vector<4xf16>
  return %0 : vector<4xf16>
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Kernel], []>, #spirv.resource_limits<>>
} {

func.func @opencl_functions(%x: f32) {
  %0 = math.erf %x : f32
  %1 = math.expm1 %x : f32
  %2 = math.round %x : f32
  %3 = math.log10 %x : f32
  return
}

func.func @opencl_two_and_three_operands(%x: vector<4xf32>, %y: vector<4xf32>) {
  %0 = math.atan2 %x, %y : vector<4xf32>
  %1 = math.fma %x, %y, %x : vector<4xf32>
  return
}

func.func @opencl_magnitude(%x: i32) -> i32 {
  %0 = math.absi %x : i32
  return %0 : i32
}

}
