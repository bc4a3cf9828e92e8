// A dot product, reduced through workgroup memory.
#buffer = #spirv.storage_class<StorageBuffer>
#shared = #spirv.storage_class<Workgroup>
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @tree_sum(%a: memref<16xf32, #buffer>, %b: memref<16xf32, #buffer>, %out: memref<1xf32, #buffer>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %c8 = arith.constant 8 : index
      %i = gpu.thread_id x
      %partial = memref.alloc() : memref<16xf32, #shared>
      %x = memref.load %a[%i] : memref<16xf32, #buffer>
      %y = memref.load %b[%i] : memref<16xf32, #buffer>
      %p = arith.mulf %x, %y : f32
      memref.store %p, %partial[%i] : memref<16xf32, #shared>
      gpu.barrier
      scf.for %round = %c0 to %c4 step %c1 {
        %stride = arith.shrui %c8, %round : index
        %works = arith.cmpi ult, %i, %stride : index
        scf.if %works {
          %k = arith.addi %i, %stride : index
          %own = memref.load %partial[%i] : memref<16xf32, #shared>
          %other = memref.load %partial[%k] : memref<16xf32, #shared>
          %s = arith.addf %own, %other : f32
          memref.store %s, %partial[%i] : memref<16xf32, #shared>
        }
        gpu.barrier
      }
      %leads = arith.cmpi eq, %i, %c0 : index
      scf.if %leads {
        %total = memref.load %partial[%c0] : memref<16xf32, #shared>
        memref.store %total, %out[%c0] : memref<1xf32, #buffer>
      }
      gpu.return
    }
  }
}
