// RUN: mlir-opt --split-input-file --convert-arith-to-spirv %s

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Int8, Int16, Int64, Float16, Float64, Shader], []>, #spirv.resource_limits<>>
} {

func.func @word_arithmetic(%a: i32, %b: i32) {
  %0 = arith.muli %a, %b : i32
  %1 = arith.subi %b, %a : i32
  %2 = arith.divsi %a, %b : i32
  %3 = arith.remui %a, %b : i32
  %4 = arith.maxsi %a, %b : i32
  return
}

func.func @both_overflow_flags(%a: i64, %b: i64) -> i64 {
  %0 = arith.addi %a, %b overflow<nsw, nuw> : i64
  %1 = arith.shli %0, %b overflow<nuw> : i64
  return %1 : i64
}

func.func @exact_quotients(%a: i32, %b: i32) {
  %0 = arith.divui %a, %b exact : i32
  %1 = arith.divsi %a, %b exact : i32
  %2 = arith.shrsi %a, %b exact : i32
  %3 = arith.shrui %a, %b exact : i32
  return
}

func.func @signed_remainder_of_halves(%a: vector<3xi16>, %b: vector<3xi16>) -> vector<3xi16> {
  %0 = arith.remsi %a, %b : vector<3xi16>
  return %0 : vector<3xi16>
}

func.func @sum_and_carry(%a: vector<2xi32>, %b: vector<2xi32>) -> (vector<2xi32>, vector<2xi1>) {
  %sum, %carry = arith.addui_extended %a, %b : vector<2xi32>, vector<2xi1>
  return %sum, %carry : vector<2xi32>, vector<2xi1>
}

func.func @wide_product(%a: i16, %b: i16) -> (i16, i16) {
  %low, %high = arith.mulsi_extended %a, %b : i16
  return %low, %high : i16, i16
}

func.func @double_arithmetic(%a: vector<2xf64>, %b: vector<2xf64>) {
  %0 = arith.subf %a, %b : vector<2xf64>
  %1 = arith.divf %a, %b : vector<2xf64>
  %2 = arith.negf %a : vector<2xf64>
  return
}

func.func @float_remainder(%a: f32, %b: f32) {
  %0 = arith.remf %a, %b : f32
  return
}

func.func @one_lane(%a: vector<1xi32>) {
  %0 = arith.xori %a, %a : vector<1xi32>
  %1 = arith.muli %a, %a : vector<1xi32>
  return
}

func.func @rank_zero(%a: vector<f32>) -> vector<f32> {
  %0 = arith.mulf %a, %a : vector<f32>
  return %0 : vector<f32>
}

func.func @float_predicates(%a: f32, %b: f32) {
  %0 = arith.cmpf ole, %a, %b : f32
  %1 = arith.cmpf ugt, %a, %b : f32
  %2 = arith.cmpf uno, %a, %b : f32
  %3 = arith.cmpf ord, %a, %b : f32
  return
}

func.func @unordered_without_nans(%a: vector<4xf32>, %b: vector<4xf32>) -> vector<4xi1> {
  %0 = arith.cmpf uno, %a, %b fastmath<nnan> : vector<4xf32>
  return %0 : vector<4xi1>
}

func.func @fast_extremes(%a: f32, %b: f32) -> f32 {
  %0 = arith.maximumf %a, %b fastmath<fast> : f32
  %1 = arith.minnumf %0, %b fastmath<nnan,ninf> : f32
  return %1 : f32
}

func.func @special_constants() {
  %0 = arith.constant 0x7F800000 : f32
  %1 = arith.constant -0.0 : f16
  %2 = arith.constant dense<[0.25, 3.0]> : vector<2xf64>
  %3 = arith.constant dense<true> : vector<3xi1>
  return
}

func.func @round_down_to_half(%a: f32) -> f16 {
  %0 = arith.truncf %a downward : f32 to f16
  return %0 : f16
}

func.func @select_and_keep(%a: i32, %b: i32, %out: memref<i32>) {
  %0 = arith.cmpi uge, %a, %b : i32
  %1 = arith.select %0, %a, %b : i32
  memref.store %1, %out[] : memref<i32>
  return
}

func.func @tensor_constants() {
  %0 = arith.constant dense<[[3, 1], [4, 1], [5, 9]]> : tensor<3x2xi32>
  %1 = arith.constant dense<2.5> : tensor<2x2x2xf32>
  %2 = arith.constant dense<7> : tensor<1xi64>
  %3 = arith.constant dense<0.5> : tensor<f32>
  return
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [], []>, #spirv.resource_limits<>>
} {

func.func @boolean_logic(%a: i1, %b: i1) {
  %0 = arith.ori %a, %b : i1
  %1 = arith.xori %a, %b : i1
  %2 = arith.cmpi ule, %a, %b : i1
  return
}

func.func @widen_booleans(%a: vector<3xi1>) -> vector<3xi32> {
  %0 = arith.extsi %a : vector<3xi1> to vector<3xi32>
  return %0 : vector<3xi32>
}

func.func @emulated_bytes(%a: i8, %b: i8) {
  %0 = arith.addi %a, %b : i8
  %1 = arith.andi %a, %b : i8
  return
}

func.func @emulated_nibbles(%a: i4, %b: i4) -> i4 {
  %0 = arith.ori %a, %b : i4
  return %0 : i4
}

func.func @emulated_half(%a: f16) -> f32 {
  %0 = arith.extf %a : f16 to f32
  return %0 : f32
}

func.func @wide_constants_that_fit() {
  %0 = arith.constant 1000 : i64
  %1 = arith.constant 0.75 : f64
  %2 = arith.constant dense<[5, -6]> : vector<2xi64>
  return
}

func.func @index_casts(%a: index, %b: i32) {
  %0 = arith.index_cast %a : index to i32
  %1 = arith.index_castui %b : i32 to index
  return
}

func.func @boolean_from_index(%a: index) -> i1 {
  %0 = arith.index_cast %a : index to i1
  return %0 : i1
}

func.func @odd_width(%a: i32) -> i3 {
  %0 = arith.trunci %a : i32 to i3
  return %0 : i3
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Int8, Shader], []>, #spirv.resource_limits<>>
} {

func.func @eight_bit_float_constants() {
  %0 = arith.constant 1.5 : f8E4M3FN
  %1 = arith.constant dense<[0.5, -2.0]> : vector<2xf8E5M2>
  return
}

func.func @eight_bit_float_bits(%a: i8) -> f8E5M2 {
  %0 = arith.bitcast %a : i8 to f8E5M2
  return %0 : f8E5M2
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader, BFloat16TypeKHR], [SPV_KHR_bfloat16]>, #spirv.resource_limits<>>
} {

func.func @widen_brain_float(%a: bf16) -> f32 {
  %0 = arith.extf %a : bf16 to f32
  return %0 : f32
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Kernel, Int8, Int16, Int64, Float16, Float64], []>, #spirv.resource_limits<>>
} {

func.func @kernel_extremes(%a: i32, %b: i32) {
  %0 = arith.minui %a, %b : i32
  %1 = arith.maxsi %a, %b : i32
  %2 = arith.remsi %a, %b : i32
  return
}

func.func @kernel_ordered(%a: f32, %b: f32) -> i1 {
  %0 = arith.cmpf ord, %a, %b : f32
  return %0 : i1
}

func.func @kernel_maximum(%a: vector<2xf32>, %b: vector<2xf32>) -> vector<2xf32> {
  %0 = arith.maximumf %a, %b : vector<2xf32>
  return %0 : vector<2xf32>
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], []>, #spirv.resource_limits<>>
} {

func.func @constant_from_a_resource(%i: index) -> i32 {
  %0 = arith.constant dense_resource<three_words> : vector<3xi32>
  %1 = vector.extract %0[%i] : i32 from vector<3xi32>
  return %1 : i32
}

}

{-#
  dialect_resources: {
    builtin: {
      three_words: "0x040000000B000000F6FFFFFF00010000"
    }
  }
#-}
