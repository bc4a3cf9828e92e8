// RUN: mlir-opt --split-input-file --convert-gpu-to-spirv %s

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {
  gpu.module @device {
    gpu.func @unused_subgroup_ids() kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %0 = gpu.subgroup_id : index
      %1 = gpu.num_subgroups : index
      gpu.return
    }

    gpu.func @unused_lane_id() kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %0 = gpu.lane_id
      %1 = gpu.subgroup_size : index
      gpu.return
    }
  }
}

// -----

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader, GroupNonUniform, GroupNonUniformArithmetic, GroupNonUniformShuffle, GroupNonUniformShuffleRelative, GroupNonUniformClustered], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<subgroup_size = 8>>
} {
  gpu.module @device {
    gpu.func @butterfly(%m: memref<8xf32>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
      %t = gpu.thread_id x
      %offset = arith.constant 2 : i32
      %width = arith.constant 8 : i32
      %0 = memref.load %m[%t] : memref<8xf32>
      %1, %valid = gpu.shuffle xor %0, %offset, %width : f32
      memref.store %1, %m[%t] : memref<8xf32>
      gpu.return
    }

    gpu.func @clustered_maximum(%x: i32) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
      %0 = gpu.subgroup_reduce maxsi %x cluster(size = 4) : (i32) -> i32
      gpu.return
    }

    gpu.func @workgroup_sum(%x: f32) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %0 = gpu.all_reduce add %x {} : (f32) -> f32
      gpu.return
    }
  }
}

// -----

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.4, [Shader, GroupNonUniformShuffle, GroupNonUniformShuffleRelative], []>, #spirv.resource_limits<subgroup_size = 32>>
} {
  gpu.module @device {
    gpu.func @shuffle_a_constant_down() kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [32, 1, 1]>} {
      %x = arith.constant 6.5 : f32
      %offset = arith.constant 3 : i32
      %width = arith.constant 32 : i32
      %0, %valid = gpu.shuffle down %x, %offset, %width : f32
      gpu.return
    }
  }
}

// -----

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.4, [Shader, GroupNonUniformRotateKHR], [SPV_KHR_subgroup_rotate]>, #spirv.resource_limits<subgroup_size = 16>>
} {
  gpu.module @device {
    gpu.func @rotate_a_constant() kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %x = arith.constant 9 : i32
      %0, %valid = gpu.rotate %x, 3, 8 : i32
      gpu.return
    }
  }
}

// -----

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Kernel, Addresses, Groups, GroupNonUniformArithmetic], []>, #spirv.resource_limits<>>
} {
  gpu.module @device {
    gpu.func @uniform_minimum(%x: i32) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %0 = gpu.all_reduce minui %x uniform {} : (i32) -> i32
      gpu.return
    }

    gpu.func @subgroup_product(%x: f32) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>} {
      %0 = gpu.subgroup_reduce mul %x : (f32) -> f32
      gpu.return
    }
  }
}
