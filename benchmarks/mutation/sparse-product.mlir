// A matrix in compressed rows, times a vector.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @sparse_product(%starts: memref<5xi32, #buffer>, %columns: memref<12xi32, #buffer>, %entries: memref<12xf32, #buffer>, %x: memref<6xf32, #buffer>, %out: memref<4xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      %c1 = arith.constant 1 : index
      %row = gpu.thread_id x
      %zero = arith.constant 0.0 : f32
      %next = arith.addi %row, %c1 : index
      %first = memref.load %starts[%row] : memref<5xi32, #buffer>
      %last = memref.load %starts[%next] : memref<5xi32, #buffer>
      %from = arith.index_cast %first : i32 to index
      %to = arith.index_cast %last : i32 to index
      %sum = scf.for %j = %from to %to step %c1 iter_args(%s = %zero) -> f32 {
        %column = memref.load %columns[%j] : memref<12xi32, #buffer>
        %k = arith.index_cast %column : i32 to index
        %a = memref.load %entries[%j] : memref<12xf32, #buffer>
        %b = memref.load %x[%k] : memref<6xf32, #buffer>
        %p = arith.mulf %a, %b : f32
        %n = arith.addf %s, %p : f32
        scf.yield %n : f32
      }
      memref.store %sum, %out[%row] : memref<4xf32, #buffer>
      gpu.return
    }
  }
}
