// RUN: mlir-opt --split-input-file --lower-affine --convert-scf-to-spirv %s

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {

func.func @neighbour_sums(%from: memref<9xi32, #spirv.storage_class<StorageBuffer>>, %to: memref<8xi32, #spirv.storage_class<StorageBuffer>>) {
  affine.for %i = 0 to 8 {
    %0 = affine.load %from[%i] : memref<9xi32, #spirv.storage_class<StorageBuffer>>
    %1 = affine.load %from[%i + 1] : memref<9xi32, #spirv.storage_class<StorageBuffer>>
    %2 = arith.addi %0, %1 : i32
    affine.store %2, %to[%i] : memref<8xi32, #spirv.storage_class<StorageBuffer>>
  }
  return
}

func.func @tile_and_offset(%n: index) -> index {
  %0 = affine.apply affine_map<(d0) -> (d0 floordiv 4 + d0 mod 4)>(%n)
  %1 = affine.min affine_map<(d0) -> (d0, 100)>(%0)
  return %1 : index
}

}
