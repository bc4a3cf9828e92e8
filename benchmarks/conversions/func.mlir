// RUN: mlir-opt --split-input-file --convert-func-to-spirv %s

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {

func.func @nothing() {
  return
}

func.func @identity(%a: vector<4xf32>) -> vector<4xf32> {
  return %a : vector<4xf32>
}

func.func @first_of_narrow(%a: i16, %b: f16) -> i16 {
  return %a : i16
}

func.func @a_pair(%a: i32, %b: f32) -> (f32, i32) {
  return %b, %a : f32, i32
}

func.func @call_identity(%a: vector<4xf32>) -> vector<4xf32> {
  %0 = call @identity(%a) : (vector<4xf32>) -> vector<4xf32>
  call @nothing() : () -> ()
  return %0 : vector<4xf32>
}

func.func private @elsewhere(i32) -> i32

func.func @call_a_declaration(%a: i32) -> i32 {
  %0 = call @elsewhere(%a) : (i32) -> i32
  return %0 : i32
}

func.func @signed_and_unsigned_arguments(%a: si16, %b: ui32, %c: vector<2xui8>) { return }

func.func @buffer_arguments(%a: memref<6x3xf32, #spirv.storage_class<StorageBuffer>>, %b: memref<?xi32, #spirv.storage_class<StorageBuffer>>, %c: memref<8xi8, #spirv.storage_class<Uniform>>) { return }

func.func @strided_arguments(
    %a: memref<4x4xf32, strided<[8, 1], offset: 2>, #spirv.storage_class<StorageBuffer>>,
    %b: memref<4x4xf16, strided<[1, 4]>, #spirv.storage_class<StorageBuffer>>) { return }

func.func @push_constant_argument(%a: memref<4xi32, #spirv.storage_class<PushConstant>>) { return }

func.func @local_arguments(%a: memref<7xi1, #spirv.storage_class<Workgroup>>, %b: memref<3xf32, #spirv.storage_class<Function>>, %c: memref<2xi32, #spirv.storage_class<Private>>) { return }

func.func @tensor_arguments(%a: tensor<2x5xi32>, %b: tensor<3xf16>) { return }

func.func @large_argument(%a: memref<512x256xf32, #spirv.storage_class<StorageBuffer>>) { return }

func.func @eight_bit_float_arguments(%a: f8E4M3FN, %b: vector<4xf8E5M2>) { return }

func.func @one_lane_argument(%a: vector<1xi32>) -> vector<1xi32> {
  return %a : vector<1xi32>
}

}
