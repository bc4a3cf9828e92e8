// RUN: mlir-opt --split-input-file --convert-gpu-to-spirv %s

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.6, [Shader, CooperativeMatrixKHR, Float16, StorageBuffer16BitAccess], [SPV_KHR_storage_buffer_storage_class, SPV_KHR_cooperative_matrix]>, #spirv.resource_limits<>>
} {
  gpu.module @device {
    gpu.func @multiply_tiles(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [32, 1, 1]>} {
      %i = arith.constant 0 : index
      %zero = arith.constant 0.0 : f16
      %0 = gpu.subgroup_mma_load_matrix %a[%i, %i] {leadDimension = 8 : index} : memref<8x8xf16> -> !gpu.mma_matrix<8x8xf16, "AOp">
      %1 = gpu.subgroup_mma_load_matrix %b[%i, %i] {leadDimension = 8 : index, transpose} : memref<8x8xf16> -> !gpu.mma_matrix<8x8xf16, "BOp">
      %2 = gpu.subgroup_mma_constant_matrix %zero : !gpu.mma_matrix<8x8xf16, "COp">
      %3 = gpu.subgroup_mma_compute %0, %1, %2 : !gpu.mma_matrix<8x8xf16, "AOp">, !gpu.mma_matrix<8x8xf16, "BOp"> -> !gpu.mma_matrix<8x8xf16, "COp">
      gpu.subgroup_mma_store_matrix %3, %c[%i, %i] {leadDimension = 8 : index} : !gpu.mma_matrix<8x8xf16, "COp">, memref<8x8xf16>
      gpu.return
    }

    gpu.func @load_and_drop(%a: memref<24x24xf16>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [32, 2, 1]>} {
      %i = arith.constant 8 : index
      %0 = gpu.subgroup_mma_load_matrix %a[%i, %i] {leadDimension = 24 : index} : memref<24x24xf16> -> !gpu.mma_matrix<16x16xf16, "COp">
      gpu.return
    }

    gpu.func @matrix_arguments(%x: !gpu.mma_matrix<16x16xf16, "COp">, %y: !gpu.mma_matrix<16x16xf16, "COp">, %c: memref<16x16xf16>)
        kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [32, 1, 1]>} {
      %i = arith.constant 0 : index
      %0 = gpu.subgroup_mma_elementwise subf %x, %y : (!gpu.mma_matrix<16x16xf16, "COp">, !gpu.mma_matrix<16x16xf16, "COp">) -> !gpu.mma_matrix<16x16xf16, "COp">
      gpu.subgroup_mma_store_matrix %0, %c[%i, %i] {leadDimension = 16 : index} : !gpu.mma_matrix<16x16xf16, "COp">, memref<16x16xf16>
      gpu.return
    }
  }
}
