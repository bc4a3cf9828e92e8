// A product of bytes, which are packed four to a word, scaled back and saturated.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @quantized_matmul(%a: memref<4x2xi32, #buffer>, %b: memref<8x4xi32, #buffer>, %out: memref<4x4xi32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 4, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %c8 = arith.constant 8 : index
      %column = gpu.thread_id x
      %row = gpu.thread_id y
      %zero = arith.constant 0 : i32
      %eight = arith.constant 8 : i32
      %byte = arith.constant 255 : i32
      %zero_point = arith.constant 128 : i32
      %multiplier = arith.constant 77 : i32
      %rounding = arith.constant 4096 : i32
      %shift = arith.constant 13 : i32
      %low = arith.constant -128 : i32
      %high = arith.constant 127 : i32
      %sum = scf.for %k = %c0 to %c8 step %c1 iter_args(%s = %zero) -> i32 {
        %at = arith.divui %k, %c4 : index
        %within = arith.remui %k, %c4 : index
        %lane = arith.index_cast %within : index to i32
        %bits = arith.muli %lane, %eight : i32
        %word = memref.load %a[%row, %at] : memref<4x2xi32, #buffer>
        %moved = arith.shrui %word, %bits : i32
        %unsigned = arith.andi %moved, %byte : i32
        %x = arith.subi %unsigned, %zero_point : i32
        %y = memref.load %b[%k, %column] : memref<8x4xi32, #buffer>
        %p = arith.muli %x, %y : i32
        %n = arith.addi %s, %p : i32
        scf.yield %n : i32
      }
      %scaled = arith.muli %sum, %multiplier : i32
      %up = arith.addi %scaled, %rounding : i32
      %down = arith.shrsi %up, %shift : i32
      %above = arith.maxsi %down, %low : i32
      %r = arith.minsi %above, %high : i32
      memref.store %r, %out[%row, %column] : memref<4x4xi32, #buffer>
      gpu.return
    }
  }
}
