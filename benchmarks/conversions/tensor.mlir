// RUN: mlir-opt --split-input-file --convert-tensor-to-spirv %s

func.func @look_up(%i: index, %j: index) -> i32 {
  %table = arith.constant dense<[[2, 3, 5, 7], [11, 13, 17, 19]]> : tensor<2x4xi32>
  %0 = tensor.extract %table[%i, %j] : tensor<2x4xi32>
  return %0 : i32
}

func.func @look_up_a_splat(%i: index) {
  %table = arith.constant dense<0.125> : tensor<6xf32>
  %0 = tensor.extract %table[%i] : tensor<6xf32>
  return
}

func.func @look_up_a_boolean(%i: index) -> i1 {
  %table = arith.constant dense<[true, false, false, true]> : tensor<4xi1>
  %0 = tensor.extract %table[%i] : tensor<4xi1>
  return %0 : i1
}

func.func @extract_from_an_argument(%t: tensor<3x2xf32>, %i: index, %j: index) -> f32 {
  %0 = tensor.extract %t[%i, %j] : tensor<3x2xf32>
  return %0 : f32
}
