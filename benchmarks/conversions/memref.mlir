// RUN: mlir-opt --split-input-file --convert-memref-to-spirv %s

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader, Int8, Int16, Int64, Float16, Float64, StorageBuffer8BitAccess, StorageBuffer16BitAccess], [SPV_KHR_storage_buffer_storage_class, SPV_KHR_8bit_storage, SPV_KHR_16bit_storage]>, #spirv.resource_limits<>>
} {

func.func @copy_rank_zero(%from: memref<f64, #spirv.storage_class<StorageBuffer>>, %to: memref<f64, #spirv.storage_class<StorageBuffer>>) {
  %0 = memref.load %from[] : memref<f64, #spirv.storage_class<StorageBuffer>>
  memref.store %0, %to[] : memref<f64, #spirv.storage_class<StorageBuffer>>
  return
}

func.func @copy_at_an_unknown_size(%i: index, %from: memref<?xi16, #spirv.storage_class<StorageBuffer>>, %to: memref<?xi16, #spirv.storage_class<StorageBuffer>>) {
  %0 = memref.load %from[%i] : memref<?xi16, #spirv.storage_class<StorageBuffer>>
  memref.store %0, %to[%i] : memref<?xi16, #spirv.storage_class<StorageBuffer>>
  return
}

func.func @store_a_boolean(%m: memref<6xi1, #spirv.storage_class<StorageBuffer>>, %i: index) {
  %false = arith.constant false
  memref.store %false, %m[%i] : memref<6xi1, #spirv.storage_class<StorageBuffer>>
  return
}

func.func @strided_load(%m: memref<3x5xf32, strided<[16, 2], offset: 7>, #spirv.storage_class<StorageBuffer>>, %i: index, %j: index) -> f32 {
  %0 = memref.load %m[%i, %j] : memref<3x5xf32, strided<[16, 2], offset: 7>, #spirv.storage_class<StorageBuffer>>
  return %0 : f32
}

func.func @load_with_hints(%m: memref<4xi32, #spirv.storage_class<StorageBuffer>>, %i: index) {
  %0 = memref.load %m[%i] {alignment = 4, nontemporal = true} : memref<4xi32, #spirv.storage_class<StorageBuffer>>
  return
}

func.func @load_from_a_large_matrix(%m: memref<300x400xf32, #spirv.storage_class<StorageBuffer>>, %i: index, %j: index) -> f32 {
  %0 = memref.load %m[%i, %j] : memref<300x400xf32, #spirv.storage_class<StorageBuffer>>
  return %0 : f32
}

func.func @load_a_uniform(%m: memref<4xvector<4xf32>, #spirv.storage_class<Uniform>>, %i: index) -> vector<4xf32> {
  %0 = memref.load %m[%i] : memref<4xvector<4xf32>, #spirv.storage_class<Uniform>>
  return %0 : vector<4xf32>
}

func.func @load_a_push_constant(%m: memref<3xi32, #spirv.storage_class<PushConstant>>, %i: index) -> i32 {
  %0 = memref.load %m[%i] : memref<3xi32, #spirv.storage_class<PushConstant>>
  return %0 : i32
}

func.func @update_private_bytes(%m: memref<4xi8, #spirv.storage_class<Private>>, %i: index, %x: i8) {
  memref.store %x, %m[%i] : memref<4xi8, #spirv.storage_class<Private>>
  return
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {

func.func @load_an_emulated_byte(%m: memref<i8, #spirv.storage_class<StorageBuffer>>) -> i8 {
  %0 = memref.load %m[] : memref<i8, #spirv.storage_class<StorageBuffer>>
  return %0 : i8
}

func.func @store_a_nibble(%m: memref<?xi4, #spirv.storage_class<StorageBuffer>>, %i: index, %x: i4) {
  memref.store %x, %m[%i] : memref<?xi4, #spirv.storage_class<StorageBuffer>>
  return
}

func.func @atomic_maximum(%x: i32, %m: memref<2x3x5xi32, #spirv.storage_class<StorageBuffer>>, %i: index, %j: index, %k: index) -> i32 {
  %0 = memref.atomic_rmw maxu %x, %m[%i, %j, %k] : (i32, memref<2x3x5xi32, #spirv.storage_class<StorageBuffer>>) -> i32
  return %0 : i32
}

func.func @atomic_in_a_workgroup_argument(%x: i32, %m: memref<4x2xi32, #spirv.storage_class<Workgroup>>, %i: index, %j: index) -> i32 {
  %0 = memref.atomic_rmw ori %x, %m[%i, %j] : (i32, memref<4x2xi32, #spirv.storage_class<Workgroup>>) -> i32
  return %0 : i32
}

func.func @load_from_a_function_argument(%m: memref<5xf32, #spirv.storage_class<Function>>, %i: index) -> f32 {
  %0 = memref.load %m[%i] : memref<5xf32, #spirv.storage_class<Function>>
  return %0 : f32
}

func.func @rewrite_fresh_workgroup_memory(%i: index, %j: index) {
  %m = memref.alloc() : memref<3x6xf32, #spirv.storage_class<Workgroup>>
  %0 = memref.load %m[%i, %j] : memref<3x6xf32, #spirv.storage_class<Workgroup>>
  memref.store %0, %m[%i, %j] : memref<3x6xf32, #spirv.storage_class<Workgroup>>
  memref.dealloc %m : memref<3x6xf32, #spirv.storage_class<Workgroup>>
  return
}

func.func @rewrite_fresh_stack_memory(%i: index) {
  %m = memref.alloca() : memref<6xi32, #spirv.storage_class<Function>>
  %0 = memref.load %m[%i] : memref<6xi32, #spirv.storage_class<Function>>
  memref.store %0, %m[%i] : memref<6xi32, #spirv.storage_class<Function>>
  return
}

func.func @unused_allocations() {
  %0 = memref.alloc() : memref<3xvector<2xf32>, #spirv.storage_class<Workgroup>>
  %1 = memref.alloca() : memref<2x2xi32, #spirv.storage_class<Function>>
  return
}

func.func @aligned_scratch(%x: f32, %i: index) -> f32 {
  %m = memref.alloca() {alignment = 16} : memref<4xf32, #spirv.storage_class<Function>>
  memref.store %x, %m[%i] : memref<4xf32, #spirv.storage_class<Function>>
  %0 = memref.load %m[%i] : memref<4xf32, #spirv.storage_class<Function>>
  return %0 : f32
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.5, [Shader, Int64, PhysicalStorageBufferAddresses], [SPV_KHR_physical_storage_buffer]>, #spirv.resource_limits<>>
} {

func.func @increment_through_an_address(%m: memref<i32, #spirv.storage_class<PhysicalStorageBuffer>>) {
  %one = arith.constant 1 : i32
  %0 = memref.load %m[] : memref<i32, #spirv.storage_class<PhysicalStorageBuffer>>
  %1 = arith.addi %0, %one : i32
  memref.store %1, %m[] : memref<i32, #spirv.storage_class<PhysicalStorageBuffer>>
  return
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Kernel, Addresses, GenericPointer, Int8], []>, #spirv.resource_limits<>>
} {

func.func @opencl_copy(%i: index, %from: memref<?xf32, #spirv.storage_class<CrossWorkgroup>>, %to: memref<7xf32, #spirv.storage_class<CrossWorkgroup>>) {
  %0 = memref.load %from[%i] : memref<?xf32, #spirv.storage_class<CrossWorkgroup>>
  memref.store %0, %to[%i] : memref<7xf32, #spirv.storage_class<CrossWorkgroup>>
  return
}

func.func @opencl_boolean(%m: memref<5xi1, #spirv.storage_class<CrossWorkgroup>>, %i: index) -> i1 {
  %0 = memref.load %m[%i] : memref<5xi1, #spirv.storage_class<CrossWorkgroup>>
  return %0 : i1
}

func.func @to_generic(%m: memref<3xi32, #spirv.storage_class<CrossWorkgroup>>) -> memref<3xi32, #spirv.storage_class<Generic>> {
  %0 = memref.memory_space_cast %m : memref<3xi32, #spirv.storage_class<CrossWorkgroup>> to memref<3xi32, #spirv.storage_class<Generic>>
  return %0 : memref<3xi32, #spirv.storage_class<Generic>>
}

func.func @window_at_an_offset(%m: memref<?xi32, #spirv.storage_class<CrossWorkgroup>>, %at: index) -> memref<?xi32, strided<[1], offset: ?>, #spirv.storage_class<CrossWorkgroup>> {
  %0 = memref.reinterpret_cast %m to offset: [%at], sizes: [6], strides: [1]
      : memref<?xi32, #spirv.storage_class<CrossWorkgroup>> to memref<?xi32, strided<[1], offset: ?>, #spirv.storage_class<CrossWorkgroup>>
  return %0 : memref<?xi32, strided<[1], offset: ?>, #spirv.storage_class<CrossWorkgroup>>
}

func.func @forget_a_size(%m: memref<2x?xf32, #spirv.storage_class<CrossWorkgroup>>) -> memref<?x?xf32, #spirv.storage_class<CrossWorkgroup>> {
  %0 = memref.cast %m : memref<2x?xf32, #spirv.storage_class<CrossWorkgroup>> to memref<?x?xf32, #spirv.storage_class<CrossWorkgroup>>
  return %0 : memref<?x?xf32, #spirv.storage_class<CrossWorkgroup>>
}

func.func @address_of(%m: memref<?xf32, #spirv.storage_class<CrossWorkgroup>>) -> index {
  %0 = memref.extract_aligned_pointer_as_index %m : memref<?xf32, #spirv.storage_class<CrossWorkgroup>> -> index
  return %0 : index
}

}

// -----

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader, Image1D, StorageImageExtendedFormats], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {

func.func @load_a_texel(%image: memref<2x4xf32, #spirv.storage_class<Image>>, %out: memref<1xf32, #spirv.storage_class<StorageBuffer>>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %0 = memref.load %image[%one, %zero] : memref<2x4xf32, #spirv.storage_class<Image>>
  memref.store %0, %out[%zero] : memref<1xf32, #spirv.storage_class<StorageBuffer>>
  return
}

}
