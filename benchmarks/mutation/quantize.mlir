// Floats scaled, rounded and clamped to the range of a byte.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @quantize(%in: memref<16xf32, #buffer>, %scale: memref<1xf32, #buffer>, %out: memref<16xi32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %i = gpu.thread_id x
      %half = arith.constant 0.5 : f32
      %low = arith.constant -128.0 : f32
      %high = arith.constant 127.0 : f32
      %zero_point = arith.constant 128 : i32
      %x = memref.load %in[%i] : memref<16xf32, #buffer>
      %s = memref.load %scale[%c0] : memref<1xf32, #buffer>
      %steps = arith.divf %x, %s : f32
      %up = arith.addf %steps, %half : f32
      %rounded = math.floor %up : f32
      %above = arith.maximumf %rounded, %low : f32
      %within = arith.minimumf %above, %high : f32
      %whole = arith.fptosi %within : f32 to i32
      %r = arith.addi %whole, %zero_point : i32
      memref.store %r, %out[%i] : memref<16xi32, #buffer>
      gpu.return
    }
  }
}
