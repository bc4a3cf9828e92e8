// RMS normalization of each row.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @rms_norm(%in: memref<4x16xf32, #buffer>, %weight: memref<16xf32, #buffer>, %out: memref<4x16xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c16 = arith.constant 16 : index
      %row = gpu.thread_id x
      %zero = arith.constant 0.0 : f32
      %share = arith.constant 0.0625 : f32
      %epsilon = arith.constant 1.0e-6 : f32
      %squares = scf.for %j = %c0 to %c16 step %c1 iter_args(%s = %zero) -> f32 {
        %v = memref.load %in[%row, %j] : memref<4x16xf32, #buffer>
        %n = math.fma %v, %v, %s : f32
        scf.yield %n : f32
      }
      %mean = arith.mulf %squares, %share : f32
      %padded = arith.addf %mean, %epsilon : f32
      %root = math.sqrt %padded : f32
      scf.for %j = %c0 to %c16 step %c1 {
        %v = memref.load %in[%row, %j] : memref<4x16xf32, #buffer>
        %w = memref.load %weight[%j] : memref<16xf32, #buffer>
        %n = arith.divf %v, %root : f32
        %r = arith.mulf %n, %w : f32
        memref.store %r, %out[%row, %j] : memref<4x16xf32, #buffer>
      }
      gpu.return
    }
  }
}
