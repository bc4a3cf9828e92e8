// A multiplicative hash of each row, with rotations and a final mix, and then its bucket.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @hash(%keys: memref<8x4xi32, #buffer>, %out: memref<8xi32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %row = gpu.thread_id x
      %seed = arith.constant 1540483477 : i32
      %prime = arith.constant 16777619 : i32
      %five = arith.constant 5 : i32
      %left = arith.constant 13 : i32
      %right = arith.constant 19 : i32
      %sixteen = arith.constant 16 : i32
      %buckets = arith.constant 1021 : i32
      %state = scf.for %j = %c0 to %c4 step %c1 iter_args(%h = %seed) -> i32 {
        %key = memref.load %keys[%row, %j] : memref<8x4xi32, #buffer>
        %spread = arith.muli %key, %prime : i32
        %mixed = arith.xori %h, %spread : i32
        %upper = arith.shli %mixed, %left : i32
        %lower = arith.shrui %mixed, %right : i32
        %rotated = arith.ori %upper, %lower : i32
        %times = arith.muli %rotated, %five : i32
        %n = arith.addi %times, %seed : i32
        scf.yield %n : i32
      }
      %top = arith.shrui %state, %sixteen : i32
      %folded = arith.xori %state, %top : i32
      %r = arith.remui %folded, %buckets : i32
      memref.store %r, %out[%row] : memref<8xi32, #buffer>
      gpu.return
    }
  }
}
