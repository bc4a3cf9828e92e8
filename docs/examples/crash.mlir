// Sums five weights, scales the sum and adds it to an output. MLIR 21 crashes on it.

gpu.module @kernels {
  gpu.func @filter(%weights: memref<160xf32>, %scales: memref<32xf32>, %out: memref<32xf32>) kernel
      attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [32, 1, 1]>} {
    %row = gpu.thread_id x
    %five = arith.constant 5 : index
    %first = arith.muli %row, %five : index
    %taps = vector.load %weights[%first] : memref<160xf32>, vector<5xf32>
    %sum = vector.reduction <add>, %taps : vector<5xf32> into f32
    %scale = memref.load %scales[%row] : memref<32xf32>
    %old = memref.load %out[%row] : memref<32xf32>
    %scaled = arith.mulf %sum, %scale : f32
    %new = arith.addf %old, %scaled : f32
    memref.store %new, %out[%row] : memref<32xf32>
    gpu.return
  }
}
