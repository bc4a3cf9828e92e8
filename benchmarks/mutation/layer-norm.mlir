// Layer normalization of each row, with a scale and a bias.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @layer_norm(%in: memref<4x8xf32, #buffer>, %gamma: memref<8xf32, #buffer>, %beta: memref<8xf32, #buffer>, %out: memref<4x8xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %row = gpu.thread_id x
      %zero = arith.constant 0.0 : f32
      %count = arith.constant 8.0 : f32
      %epsilon = arith.constant 1.0e-5 : f32
      %sum = scf.for %j = %c0 to %c8 step %c1 iter_args(%s = %zero) -> f32 {
        %v = memref.load %in[%row, %j] : memref<4x8xf32, #buffer>
        %n = arith.addf %s, %v : f32
        scf.yield %n : f32
      }
      %mean = arith.divf %sum, %count : f32
      %squares = scf.for %j = %c0 to %c8 step %c1 iter_args(%s = %zero) -> f32 {
        %v = memref.load %in[%row, %j] : memref<4x8xf32, #buffer>
        %d = arith.subf %v, %mean : f32
        %q = arith.mulf %d, %d : f32
        %n = arith.addf %s, %q : f32
        scf.yield %n : f32
      }
      %variance = arith.divf %squares, %count : f32
      %padded = arith.addf %variance, %epsilon : f32
      %scale = math.rsqrt %padded : f32
      scf.for %j = %c0 to %c8 step %c1 {
        %v = memref.load %in[%row, %j] : memref<4x8xf32, #buffer>
        %g = memref.load %gamma[%j] : memref<8xf32, #buffer>
        %b = memref.load %beta[%j] : memref<8xf32, #buffer>
        %d = arith.subf %v, %mean : f32
        %n = arith.mulf %d, %scale : f32
        %p = arith.mulf %n, %g : f32
        %r = arith.addf %p, %b : f32
        memref.store %r, %out[%row, %j] : memref<4x8xf32, #buffer>
      }
      gpu.return
    }
  }
}
