// A rotary position embedding.
#buffer = #spirv.storage_class<StorageBuffer>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @rotary(%in: memref<4x8xf32, #buffer>, %frequency: memref<4xf32, #buffer>, %out: memref<4x8xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 4, 1]>} {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %pair = gpu.thread_id x
      %row = gpu.thread_id y
      %even = arith.muli %pair, %c2 : index
      %odd = arith.addi %even, %c1 : index
      %whole = arith.index_cast %row : index to i32
      %position = arith.sitofp %whole : i32 to f32
      %f = memref.load %frequency[%pair] : memref<4xf32, #buffer>
      %angle = arith.mulf %position, %f : f32
      %sin = math.sin %angle : f32
      %cos = math.cos %angle : f32
      %a = memref.load %in[%row, %even] : memref<4x8xf32, #buffer>
      %b = memref.load %in[%row, %odd] : memref<4x8xf32, #buffer>
      %ac = arith.mulf %a, %cos : f32
      %bs = arith.mulf %b, %sin : f32
      %as = arith.mulf %a, %sin : f32
      %bc = arith.mulf %b, %cos : f32
      %first = arith.subf %ac, %bs : f32
      %second = arith.addf %as, %bc : f32
      memref.store %first, %out[%row, %even] : memref<4x8xf32, #buffer>
      memref.store %second, %out[%row, %odd] : memref<4x8xf32, #buffer>
      gpu.return
    }
  }
}
