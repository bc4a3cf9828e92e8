// A weighted histogram of the values from 1000 to 1079 in each row.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @histogram(%values: memref<4x8xi32, #buffer>, %weights: memref<8xi32, #buffer>, %bins: memref<4x8xi32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %row = gpu.thread_id x
      %low = arith.constant 1000 : i32
      %high = arith.constant 1080 : i32
      %width = arith.constant 10 : i32
      scf.for %i = %c0 to %c8 step %c1 {
        %v = memref.load %values[%row, %i] : memref<4x8xi32, #buffer>
        %above = arith.cmpi sge, %v, %low : i32
        %below = arith.cmpi slt, %v, %high : i32
        %inside = arith.andi %above, %below : i1
        scf.if %inside {
          %offset = arith.subi %v, %low : i32
          %bin = arith.divsi %offset, %width : i32
          %k = arith.index_cast %bin : i32 to index
          %w = memref.load %weights[%i] : memref<8xi32, #buffer>
          %old = memref.load %bins[%row, %k] : memref<4x8xi32, #buffer>
          %new = arith.addi %old, %w : i32
          memref.store %new, %bins[%row, %k] : memref<4x8xi32, #buffer>
        }
      }
      gpu.return
    }
  }
}
