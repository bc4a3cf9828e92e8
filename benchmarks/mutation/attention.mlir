// Causal attention with an online softmax. An invocation computes one element.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @attention(%q: memref<4x4xf32, #buffer>, %k: memref<4x4xf32, #buffer>, %v: memref<4x4xf32, #buffer>, %out: memref<4x4xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 4, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %column = gpu.thread_id x
      %row = gpu.thread_id y
      %zero = arith.constant 0.0 : f32
      %scale = arith.constant 0.5 : f32
      %lowest = arith.constant -50.0 : f32
      %end = arith.addi %row, %c1 : index
      %max, %sum, %mix = scf.for %t = %c0 to %end step %c1 iter_args(%m = %lowest, %s = %zero, %o = %zero) -> (f32, f32, f32) {
        %dot = scf.for %j = %c0 to %c4 step %c1 iter_args(%d = %zero) -> f32 {
          %a = memref.load %q[%row, %j] : memref<4x4xf32, #buffer>
          %b = memref.load %k[%t, %j] : memref<4x4xf32, #buffer>
          %p = arith.mulf %a, %b : f32
          %n = arith.addf %d, %p : f32
          scf.yield %n : f32
        }
        %score = arith.mulf %dot, %scale : f32
        %top = arith.maximumf %m, %score : f32
        %drop = arith.subf %m, %top : f32
        %decay = math.exp %drop : f32
        %gap = arith.subf %score, %top : f32
        %weight = math.exp %gap : f32
        %value = memref.load %v[%t, %column] : memref<4x4xf32, #buffer>
        %old_sum = arith.mulf %s, %decay : f32
        %new_sum = arith.addf %old_sum, %weight : f32
        %old_mix = arith.mulf %o, %decay : f32
        %part = arith.mulf %weight, %value : f32
        %new_mix = arith.addf %old_mix, %part : f32
        scf.yield %top, %new_sum, %new_mix : f32, f32, f32
      }
      %r = arith.divf %mix, %sum : f32
      memref.store %r, %out[%row, %column] : memref<4x4xf32, #buffer>
      gpu.return
    }
  }
}
