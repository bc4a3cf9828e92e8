// A 3x3 convolution with a bias, and ReLU6.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @convolution(%in: memref<6x6xf32, #buffer>, %filter: memref<3x3xf32, #buffer>, %bias: memref<1xf32, #buffer>, %out: memref<4x4xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 4, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %x = gpu.thread_id x
      %y = gpu.thread_id y
      %zero = arith.constant 0.0 : f32
      %six = arith.constant 6.0 : f32
      %start = memref.load %bias[%c0] : memref<1xf32, #buffer>
      %total = scf.for %i = %c0 to %c3 step %c1 iter_args(%outer = %start) -> f32 {
        %line = scf.for %j = %c0 to %c3 step %c1 iter_args(%s = %outer) -> f32 {
          %row = arith.addi %y, %i : index
          %column = arith.addi %x, %j : index
          %v = memref.load %in[%row, %column] : memref<6x6xf32, #buffer>
          %w = memref.load %filter[%i, %j] : memref<3x3xf32, #buffer>
          %p = arith.mulf %v, %w : f32
          %n = arith.addf %s, %p : f32
          scf.yield %n : f32
        }
        scf.yield %line : f32
      }
      %low = arith.maximumf %total, %zero : f32
      %r = arith.minimumf %low, %six : f32
      memref.store %r, %out[%y, %x] : memref<4x4xf32, #buffer>
      gpu.return
    }
  }
}
