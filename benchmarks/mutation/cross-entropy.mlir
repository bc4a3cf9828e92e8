// The cross entropy of each row of logits with its label.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @cross_entropy(%logits: memref<4x6xf32, #buffer>, %labels: memref<4xi32, #buffer>, %out: memref<4xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c6 = arith.constant 6 : index
      %row = gpu.thread_id x
      %zero = arith.constant 0.0 : f32
      %first = memref.load %logits[%row, %c0] : memref<4x6xf32, #buffer>
      %max = scf.for %j = %c1 to %c6 step %c1 iter_args(%m = %first) -> f32 {
        %v = memref.load %logits[%row, %j] : memref<4x6xf32, #buffer>
        %n = arith.maximumf %m, %v : f32
        scf.yield %n : f32
      }
      %sum = scf.for %j = %c0 to %c6 step %c1 iter_args(%s = %zero) -> f32 {
        %v = memref.load %logits[%row, %j] : memref<4x6xf32, #buffer>
        %d = arith.subf %v, %max : f32
        %e = math.exp %d : f32
        %n = arith.addf %s, %e : f32
        scf.yield %n : f32
      }
      %label = memref.load %labels[%row] : memref<4xi32, #buffer>
      %k = arith.index_cast %label : i32 to index
      %chosen = memref.load %logits[%row, %k] : memref<4x6xf32, #buffer>
      %log = math.log %sum : f32
      %all = arith.addf %log, %max : f32
      %r = arith.subf %all, %chosen : f32
      memref.store %r, %out[%row] : memref<4xf32, #buffer>
      gpu.return
    }
  }
}
