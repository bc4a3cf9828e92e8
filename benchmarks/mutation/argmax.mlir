// The position of the first greatest element in each row.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @argmax(%in: memref<8x6xf32, #buffer>, %out: memref<8xi32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c6 = arith.constant 6 : index
      %row = gpu.thread_id x
      %first = memref.load %in[%row, %c0] : memref<8x6xf32, #buffer>
      %max, %place = scf.for %j = %c1 to %c6 step %c1 iter_args(%m = %first, %at = %c0) -> (f32, index) {
        %v = memref.load %in[%row, %j] : memref<8x6xf32, #buffer>
        %greater = arith.cmpf ogt, %v, %m : f32
        %top = arith.select %greater, %v, %m : f32
        %k = arith.select %greater, %j, %at : index
        scf.yield %top, %k : f32, index
      }
      %r = arith.index_cast %place : index to i32
      memref.store %r, %out[%row] : memref<8xi32, #buffer>
      gpu.return
    }
  }
}
