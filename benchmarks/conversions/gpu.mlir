// RUN: mlir-opt --split-input-file --allow-unregistered-dialect --convert-gpu-to-spirv %s

module attributes {
  gpu.container_module
} {
  gpu.module @device {
    gpu.func @empty(%x: i32, %m: memref<20xf32, #spirv.storage_class<StorageBuffer>>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 8, 1]>} {
      gpu.return
    }
  }

  func.func @host() {
    %x = "make.scalar"() : () -> i32
    %m = "make.buffer"() : () -> memref<20xf32, #spirv.storage_class<StorageBuffer>>
    %c1 = arith.constant 1 : index
    gpu.launch_func @device::@empty blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%x : i32, %m : memref<20xf32, #spirv.storage_class<StorageBuffer>>)
    return
  }
}

// -----

module attributes {
  gpu.container_module
} {
  gpu.module @device {
    gpu.func @own_bindings(
        %m: memref<4xi32, #spirv.storage_class<StorageBuffer>> {spirv.interface_var_abi = #spirv.interface_var_abi<(2, 5)>},
        %x: i32 {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 3), StorageBuffer>})
        kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      %t = gpu.thread_id x
      memref.store %x, %m[%t] : memref<4xi32, #spirv.storage_class<StorageBuffer>>
      gpu.return
    }
  }
}

// -----

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {
  gpu.module @device {
    gpu.func @unused_block_id() kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
      %0 = gpu.block_id y
      gpu.return
    }

    gpu.func @unused_sizes() kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 2, 2]>} {
      %0 = gpu.block_dim z
      %1 = gpu.grid_dim x
      gpu.return
    }

    gpu.func @bounded_ids() kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [32, 1, 1]>} {
      %0 = gpu.thread_id x upper_bound 32
      %1 = gpu.global_id z upper_bound 4
      gpu.return
    }

    gpu.func @only_a_barrier(%m: memref<6xf32, #spirv.storage_class<StorageBuffer>>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [32, 2, 1]>} {
      gpu.barrier
      gpu.return
    }
  }

  func.func @host() {
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c8 = arith.constant 8 : index
    gpu.launch_func @device::@unused_block_id blocks in (%c1, %c3, %c1) threads in (%c8, %c1, %c1)
    return
  }
}

// -----

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {
  gpu.module @device {
    gpu.func @offset_sum(%a: memref<10x6xf32>, %b: memref<10x6xf32>, %row: index, %column: index)
        kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      %g = gpu.block_id x
      %t = gpu.thread_id x
      %i = arith.addi %row, %g : index
      %j = arith.addi %column, %t : index
      %0 = memref.load %a[%i, %j] : memref<10x6xf32>
      %1 = memref.load %b[%i, %j] : memref<10x6xf32>
      %2 = arith.addf %0, %1 : f32
      memref.store %2, %b[%i, %j] : memref<10x6xf32>
      gpu.return
    }
  }

  func.func @host(%a: memref<10x6xf32>, %b: memref<10x6xf32>, %row: index, %column: index) {
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c8 = arith.constant 8 : index
    gpu.launch_func @device::@offset_sum blocks in (%c8, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%a : memref<10x6xf32>, %b : memref<10x6xf32>, %row : index, %column : index)
    return
  }
}

// -----

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {
  gpu.module @device {
    gpu.func @all_write_one_element(%m: memref<3xf32>, %x: f32, %c: i1) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %zero = arith.constant 0 : index
      scf.if %c {
        memref.store %x, %m[%zero] : memref<3xf32>
      }
      gpu.return
    }

    gpu.func @dynamic_copy(%from: memref<?xi32>, %to: memref<?xi32>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
      %i = gpu.global_id x
      %0 = memref.load %from[%i] : memref<?xi32>
      memref.store %0, %to[%i] : memref<?xi32>
      gpu.return
    }

    gpu.func @reverse_through_shared_memory(%m: memref<8xi32>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
      %shared = memref.alloc() : memref<8xi32, 3>
      %t = gpu.thread_id x
      %seven = arith.constant 7 : index
      %other = arith.subi %seven, %t : index
      %0 = memref.load %m[%t] : memref<8xi32>
      memref.store %0, %shared[%t] : memref<8xi32, 3>
      gpu.barrier
      %1 = memref.load %shared[%other] : memref<8xi32, 3>
      memref.store %1, %m[%t] : memref<8xi32>
      gpu.return
    }
  }
}

// -----

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {
  gpu.module @device {
    gpu.func @attributions(%m: memref<4xf32>)
        workgroup(%shared: memref<4xf32, 3>) private(%own: memref<1xf32, 5>)
        kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      %t = gpu.thread_id x
      %zero = arith.constant 0 : index
      %0 = memref.load %m[%t] : memref<4xf32>
      memref.store %0, %own[%zero] : memref<1xf32, 5>
      %1 = memref.load %own[%zero] : memref<1xf32, 5>
      memref.store %1, %shared[%t] : memref<4xf32, 3>
      gpu.barrier
      %2 = memref.load %shared[%zero] : memref<4xf32, 3>
      memref.store %2, %m[%t] : memref<4xf32>
      gpu.return
    }
  }
}

// -----

module attributes {gpu.container_module} {
  gpu.module @device [#spirv.target_env<#spirv.vce<v1.3, [Shader], []>, api=Vulkan, NVIDIA:DiscreteGPU,
                      #spirv.resource_limits<max_compute_workgroup_invocations = 256>>] {
    gpu.func @target_on_the_gpu_module(%m: memref<2x4xi32>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 2, 1]>} {
      %x = gpu.thread_id x
      %y = gpu.thread_id y
      %0 = arith.index_cast %x : index to i32
      memref.store %0, %m[%y, %x] : memref<2x4xi32>
      gpu.return
    }
  }
}

// -----

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Kernel, Addresses], []>, #spirv.resource_limits<>>
} {
  gpu.module @device {
    gpu.func @opencl_empty(%x: f32, %m: memref<9xf32, #spirv.storage_class<CrossWorkgroup>>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      gpu.return
    }

    gpu.func @opencl_fill(%x: f32, %m: memref<8xf32, #spirv.storage_class<CrossWorkgroup>>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %t = gpu.thread_id x
      memref.store %x, %m[%t] : memref<8xf32, #spirv.storage_class<CrossWorkgroup>>
      gpu.return
    }

    gpu.func @opencl_block_size() kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 2, 1]>} {
      %0 = gpu.block_dim y
      gpu.return
    }
  }

  func.func @host(%x: f32, %m: memref<8xf32, #spirv.storage_class<CrossWorkgroup>>) {
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    gpu.launch_func @device::@opencl_fill blocks in (%c1, %c1, %c1) threads in (%c8, %c1, %c1)
        args(%x : f32, %m : memref<8xf32, #spirv.storage_class<CrossWorkgroup>>)
    return
  }
}

// -----

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Kernel, Addresses, Int8], []>, #spirv.resource_limits<>>
} {
  gpu.module @device {
    gpu.func @print_text() kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      gpu.printf "started\n"
      gpu.return
    }

    gpu.func @print_values(%n: i32, %x: f32) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %t = gpu.thread_id x
      gpu.printf "%d: %d and %f\n", %t, %n, %x : index, i32, f32
      gpu.return
    }
  }
}
