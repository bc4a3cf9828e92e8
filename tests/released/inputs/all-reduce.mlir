module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader, GroupNonUniform, GroupNonUniformArithmetic], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @m {
    gpu.func @k(%in: memref<4xi32, #spirv.storage_class<StorageBuffer>>, %out: memref<4xi32, #spirv.storage_class<StorageBuffer>>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      %t = gpu.thread_id x
      %v = memref.load %in[%t] : memref<4xi32, #spirv.storage_class<StorageBuffer>>
      %s = gpu.all_reduce add %v {} : (i32) -> i32
      memref.store %s, %out[%t] : memref<4xi32, #spirv.storage_class<StorageBuffer>>
      gpu.return
    }
  }
}
