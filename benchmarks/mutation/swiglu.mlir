// A gated linear unit: SiLU of one half of the input, times the other half.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @swiglu(%in: memref<32xf32, #buffer>, %out: memref<16xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %c16 = arith.constant 16 : index
      %i = gpu.thread_id x
      %one = arith.constant 1.0 : f32
      %k = arith.addi %i, %c16 : index
      %x = memref.load %in[%i] : memref<32xf32, #buffer>
      %y = memref.load %in[%k] : memref<32xf32, #buffer>
      %minus = arith.negf %x : f32
      %e = math.exp %minus : f32
      %d = arith.addf %one, %e : f32
      %sigmoid = arith.divf %one, %d : f32
      %silu = arith.mulf %x, %sigmoid : f32
      %r = arith.mulf %silu, %y : f32
      memref.store %r, %out[%i] : memref<16xf32, #buffer>
      gpu.return
    }
  }
}
