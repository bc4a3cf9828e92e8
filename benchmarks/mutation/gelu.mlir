// GELU, by its approximation with tanh.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @gelu(%in: memref<16xf32, #buffer>, %out: memref<16xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %i = gpu.thread_id x
      %half = arith.constant 0.5 : f32
      %one = arith.constant 1.0 : f32
      %cubic = arith.constant 0.044715 : f32
      %factor = arith.constant 0.7978846 : f32
      %x = memref.load %in[%i] : memref<16xf32, #buffer>
      %x2 = arith.mulf %x, %x : f32
      %x3 = arith.mulf %x2, %x : f32
      %small = arith.mulf %x3, %cubic : f32
      %sum = arith.addf %x, %small : f32
      %inner = arith.mulf %sum, %factor : f32
      %t = math.tanh %inner : f32
      %gate = arith.addf %t, %one : f32
      %h = arith.mulf %x, %half : f32
      %r = arith.mulf %h, %gate : f32
      memref.store %r, %out[%i] : memref<16xf32, #buffer>
      gpu.return
    }
  }
}
