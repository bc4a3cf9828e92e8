// The Huber loss, which is quadratic near zero and linear beyond.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @huber_loss(%guess: memref<16xf32, #buffer>, %truth: memref<16xf32, #buffer>, %out: memref<16xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %i = gpu.thread_id x
      %half = arith.constant 0.5 : f32
      %delta = arith.constant 6.0 : f32
      %offset = arith.constant 3.0 : f32
      %g = memref.load %guess[%i] : memref<16xf32, #buffer>
      %t = memref.load %truth[%i] : memref<16xf32, #buffer>
      %d = arith.subf %g, %t : f32
      %size = math.absf %d : f32
      %near = arith.cmpf olt, %size, %delta : f32
      %r = scf.if %near -> f32 {
        %q = arith.mulf %d, %d : f32
        %h = arith.mulf %q, %half : f32
        scf.yield %h : f32
      } else {
        %rest = arith.subf %size, %offset : f32
        %l = arith.mulf %rest, %delta : f32
        scf.yield %l : f32
      }
      memref.store %r, %out[%i] : memref<16xf32, #buffer>
      gpu.return
    }
  }
}
