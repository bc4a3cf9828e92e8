// RUN: mlir-opt --split-input-file --test-convert-to-spirv %s

func.func @add_long_vectors(%a: vector<8xi32>, %b: vector<8xi32>) -> vector<8xi32> {
  %0 = arith.addi %a, %b : vector<8xi32>
  return %0 : vector<8xi32>
}

func.func @add_matrices(%a: vector<2x3xf32>, %b: vector<2x3xf32>) -> f32 {
  %0 = arith.addf %a, %b : vector<2x3xf32>
  %1 = vector.extract %0[1, 2] : f32 from vector<2x3xf32>
  return %1 : f32
}

func.func @sum_six_lanes(%v: vector<6xi32>) -> i32 {
  %0 = vector.reduction <add>, %v : vector<6xi32> into i32
  return %0 : i32
}
