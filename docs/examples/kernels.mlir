// The functions and the kernel that checking.md and minimizing.md show.

func.func @add(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  return %sum : i32
}

func.func @shift(%a: i8, %b: i8) -> i8 {
  %shifted = arith.shrui %a, %b : i8
  return %shifted : i8
}

// -----

gpu.module @kernels {
  gpu.func @scale(%data: memref<64xf32>) kernel
      attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [32, 1, 1]>} {
    %i = gpu.global_id x
    %two = arith.constant 2.0 : f32
    %old = memref.load %data[%i] : memref<64xf32>
    %new = arith.mulf %old, %two : f32
    memref.store %new, %data[%i] : memref<64xf32>
    gpu.return
  }
}
