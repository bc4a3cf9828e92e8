// RUN: mlir-opt --split-input-file --convert-vector-to-spirv %s

func.func @splat_twice(%x: f32) -> (vector<3xf32>, vector<2xf32>) {
  %0 = vector.broadcast %x : f32 to vector<3xf32>
  %1 = vector.broadcast %x : f32 to vector<2xf32>
  return %0, %1 : vector<3xf32>, vector<2xf32>
}

func.func @extract_a_lane_and_a_vector(%v: vector<3xi32>, %w: vector<1xi32>) -> (i32, i32) {
  %0 = vector.extract %v[2] : i32 from vector<3xi32>
  %1 = vector.extract %w[0] : i32 from vector<1xi32>
  return %0, %1 : i32, i32
}

func.func @extract_at_poison(%v: vector<4xf32>) -> f32 {
  %0 = vector.extract %v[-1] : f32 from vector<4xf32>
  return %0 : f32
}

func.func @extract_from_rank_zero(%v: vector<f32>) -> f32 {
  %0 = vector.extract %v[] : f32 from vector<f32>
  return %0 : f32
}

func.func @insert_into_rank_zero(%x: f32, %v: vector<f32>) -> vector<f32> {
  %0 = vector.insert %x, %v[] : f32 into vector<f32>
  return %0 : vector<f32>
}

func.func @insert_an_index(%x: index, %v: vector<4xindex>, %at: index) -> vector<4xindex> {
  %0 = vector.insert %x, %v[%at] : index into vector<4xindex>
  return %0 : vector<4xindex>
}

func.func @slices(%v: vector<4xf32>, %w: vector<3xf32>) -> (vector<1xf32>, vector<3xf32>) {
  %0 = vector.extract_strided_slice %v {offsets = [3], sizes = [1], strides = [1]} : vector<4xf32> to vector<1xf32>
  %1 = vector.insert_strided_slice %0, %w {offsets = [1], strides = [1]} : vector<1xf32> into vector<3xf32>
  return %0, %1 : vector<1xf32>, vector<3xf32>
}

func.func @shuffle_single_lanes(%a: vector<1xi32>, %b: vector<1xi32>) -> vector<3xi32> {
  %0 = vector.shuffle %a, %b [1, 0, 1] : vector<1xi32>, vector<1xi32>
  return %0 : vector<3xi32>
}

func.func @shuffle_rank_zero(%a: vector<i32>, %b: vector<i32>) -> vector<2xi32> {
  %0 = vector.shuffle %a, %b [1, 0] : vector<i32>, vector<i32>
  return %0 : vector<2xi32>
}

func.func @weave(%a: vector<2xf32>, %b: vector<2xf32>) -> (vector<2xf32>, vector<2xf32>) {
  %0 = vector.interleave %a, %b : vector<2xf32> -> vector<4xf32>
  %even, %odd = vector.deinterleave %0 : vector<4xf32> -> vector<2xf32>
  return %odd, %even : vector<2xf32>, vector<2xf32>
}

func.func @take_apart_and_rebuild(%v: vector<3xf32>) -> vector<2xf32> {
  %0:3 = vector.to_elements %v : vector<3xf32>
  %1 = vector.from_elements %0#2, %0#0 : vector<2xf32>
  return %1 : vector<2xf32>
}

func.func @dot_product(%a: vector<4xf32>, %b: vector<4xf32>, %start: f32) -> f32 {
  %0 = arith.mulf %a, %b : vector<4xf32>
  %1 = vector.reduction <add>, %0, %start : vector<4xf32> into f32
  return %1 : f32
}

func.func @least_with_a_start(%v: vector<3xi32>, %start: i32) -> i32 {
  %0 = vector.reduction <minui>, %v, %start : vector<3xi32> into i32
  return %0 : i32
}

func.func @greatest_float_with_a_start(%v: vector<3xf32>, %start: f32) -> f32 {
  %0 = vector.reduction <maximumf>, %v, %start : vector<3xf32> into f32
  return %0 : f32
}

func.func @fused_single_lane(%a: vector<1xf32>, %b: vector<1xf32>) -> vector<1xf32> {
  %0 = vector.fma %a, %b, %a : vector<1xf32>
  return %0 : vector<1xf32>
}

func.func @drop_a_unit_dimension(%v: vector<1x1xf32>) -> vector<1xf32> {
  %0 = vector.shape_cast %v : vector<1x1xf32> to vector<1xf32>
  return %0 : vector<1xf32>
}

func.func @count() -> vector<3xindex> {
  %0 = vector.step : vector<3xindex>
  return %0 : vector<3xindex>
}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader, Float16], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {

func.func @regroup_bits(%v: vector<2xf32>, %w: vector<2xf16>) -> (vector<4xf16>, vector<1xi32>) {
  %0 = vector.bitcast %v : vector<2xf32> to vector<4xf16>
  %1 = vector.bitcast %w : vector<2xf16> to vector<1xi32>
  return %0, %1 : vector<4xf16>, vector<1xi32>
}

func.func @load_a_row(%m: memref<3x4xf32, #spirv.storage_class<StorageBuffer>>) -> vector<4xf32> {
  %row = arith.constant 2 : index
  %zero = arith.constant 0 : index
  %0 = vector.load %m[%row, %zero] : memref<3x4xf32, #spirv.storage_class<StorageBuffer>>, vector<4xf32>
  return %0 : vector<4xf32>
}

func.func @store_an_aligned_pair(%m: memref<6xi32, #spirv.storage_class<StorageBuffer>>, %v: vector<2xi32>) {
  %at = arith.constant 2 : index
  vector.store %v, %m[%at] {alignment = 8} : memref<6xi32, #spirv.storage_class<StorageBuffer>>, vector<2xi32>
  return
}

func.func @load_a_single_lane(%m: memref<5xf32, #spirv.storage_class<StorageBuffer>>, %i: index) -> vector<1xf32> {
  %0 = vector.load %m[%i] : memref<5xf32, #spirv.storage_class<StorageBuffer>>, vector<1xf32>
  return %0 : vector<1xf32>
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Kernel, Vector16], []>, #spirv.resource_limits<>>
} {

func.func @opencl_fused(%a: vector<8xf32>, %b: vector<8xf32>) -> vector<8xf32> {
  %0 = vector.fma %a, %b, %b : vector<8xf32>
  return %0 : vector<8xf32>
}

func.func @opencl_greatest(%v: vector<3xi32>) -> i32 {
  %0 = vector.reduction <maxsi>, %v : vector<3xi32> into i32
  return %0 : i32
}

}
