"""Tables of what SPIR-V's capabilities and extensions ask of a Vulkan device.

They follow the Vulkan specification's appendix on the SPIR-V environment, for compute shaders.
"""

from dataclasses import dataclass

Version = tuple[int, int]

# The Vulkan version that the runner asks for. Whatever came later is reached through its extension.
API_VERSION = (1, 3)
NEWEST_SPIRV = {(1, 1): (1, 3), (1, 2): (1, 5), (1, 3): (1, 6)}

# Device extensions that need not be enabled from this version on.
PROMOTED: dict[str, Version] = {
    "VK_KHR_16bit_storage": (1, 1),
    "VK_KHR_storage_buffer_storage_class": (1, 1),
    "VK_KHR_variable_pointers": (1, 1),
    "VK_KHR_8bit_storage": (1, 2),
    "VK_KHR_buffer_device_address": (1, 2),
    "VK_KHR_shader_atomic_int64": (1, 2),
    "VK_KHR_shader_float16_int8": (1, 2),
    "VK_KHR_shader_float_controls": (1, 2),
    "VK_KHR_shader_subgroup_extended_types": (1, 2),
    "VK_KHR_spirv_1_4": (1, 2),
    "VK_KHR_uniform_buffer_standard_layout": (1, 2),
    "VK_KHR_vulkan_memory_model": (1, 2),
    "VK_EXT_scalar_block_layout": (1, 2),
    "VK_EXT_subgroup_size_control": (1, 3),
    "VK_KHR_maintenance4": (1, 3),
    "VK_KHR_shader_integer_dot_product": (1, 3),
    "VK_KHR_shader_non_semantic_info": (1, 3),
    "VK_KHR_zero_initialize_workgroup_memory": (1, 3),
}

DEPENDS_ON = {
    "VK_EXT_shader_atomic_float2": "VK_EXT_shader_atomic_float",
    "VK_KHR_shader_float_controls2": "VK_KHR_shader_float_controls",
    "VK_KHR_spirv_1_4": "VK_KHR_shader_float_controls",
}

# Features whose capability implicitly declares that of another.
IMPLIES = {
    "uniformAndStorageBuffer16BitAccess": "storageBuffer16BitAccess",
    "uniformAndStorageBuffer8BitAccess": "storageBuffer8BitAccess",
    "variablePointers": "variablePointersStorageBuffer",
}

CORE_FEATURES = (
    "shaderFloat64",
    "shaderInt16",
    "shaderInt64",
    "shaderStorageBufferArrayDynamicIndexing",
    "shaderUniformBufferArrayDynamicIndexing",
)


@dataclass(frozen=True)
class FeatureStruct:
    """A VkPhysicalDevice...Features structure: a header, then a VkBool32 for each member.

    They are described here because the binding predates several of them.
    """

    structure_type: int
    extension: str
    members: tuple[str, ...]


def _struct(structure_type: int, extension: str, members: str) -> FeatureStruct:
    return FeatureStruct(structure_type, extension, tuple(members.split()))


FEATURE_STRUCTS = (
    _struct(1000082000, "VK_KHR_shader_float16_int8", "shaderFloat16 shaderInt8"),
    _struct(
        1000083000,
        "VK_KHR_16bit_storage",
        "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16 "
        "storageInputOutput16",
    ),
    _struct(1000120000, "VK_KHR_variable_pointers", "variablePointersStorageBuffer variablePointers"),
    _struct(
        1000141000,
        "VK_KHR_shader_bfloat16",
        "shaderBFloat16Type shaderBFloat16DotProduct shaderBFloat16CooperativeMatrix",
    ),
    _struct(1000175000, "VK_KHR_shader_subgroup_extended_types", "shaderSubgroupExtendedTypes"),
    _struct(
        1000177000,
        "VK_KHR_8bit_storage",
        "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8",
    ),
    _struct(1000180000, "VK_KHR_shader_atomic_int64", "shaderBufferInt64Atomics shaderSharedInt64Atomics"),
    _struct(
        1000211000,
        "VK_KHR_vulkan_memory_model",
        "vulkanMemoryModel vulkanMemoryModelDeviceScope vulkanMemoryModelAvailabilityVisibilityChains",
    ),
    _struct(1000221000, "VK_EXT_scalar_block_layout", "scalarBlockLayout"),
    _struct(1000225002, "VK_EXT_subgroup_size_control", "subgroupSizeControl computeFullSubgroups"),
    _struct(1000253000, "VK_KHR_uniform_buffer_standard_layout", "uniformBufferStandardLayout"),
    _struct(
        1000257000,
        "VK_KHR_buffer_device_address",
        "bufferDeviceAddress bufferDeviceAddressCaptureReplay bufferDeviceAddressMultiDevice",
    ),
    _struct(
        1000260000,
        "VK_EXT_shader_atomic_float",
        "shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd shaderBufferFloat64Atomics "
        "shaderBufferFloat64AtomicAdd shaderSharedFloat32Atomics shaderSharedFloat32AtomicAdd "
        "shaderSharedFloat64Atomics shaderSharedFloat64AtomicAdd shaderImageFloat32Atomics "
        "shaderImageFloat32AtomicAdd sparseImageFloat32Atomics sparseImageFloat32AtomicAdd",
    ),
    _struct(
        1000273000,
        "VK_EXT_shader_atomic_float2",
        "shaderBufferFloat16Atomics shaderBufferFloat16AtomicAdd shaderBufferFloat16AtomicMinMax "
        "shaderBufferFloat32AtomicMinMax shaderBufferFloat64AtomicMinMax shaderSharedFloat16Atomics "
        "shaderSharedFloat16AtomicAdd shaderSharedFloat16AtomicMinMax shaderSharedFloat32AtomicMinMax "
        "shaderSharedFloat64AtomicMinMax shaderImageFloat32AtomicMinMax sparseImageFloat32AtomicMinMax",
    ),
    _struct(1000280000, "VK_KHR_shader_integer_dot_product", "shaderIntegerDotProduct"),
    _struct(1000325000, "VK_KHR_zero_initialize_workgroup_memory", "shaderZeroInitializeWorkgroupMemory"),
    _struct(1000413000, "VK_KHR_maintenance4", "maintenance4"),
    _struct(
        1000416000, "VK_KHR_shader_subgroup_rotate", "shaderSubgroupRotate shaderSubgroupRotateClustered"
    ),
    _struct(1000506000, "VK_KHR_cooperative_matrix", "cooperativeMatrix"),
    _struct(1000528000, "VK_KHR_shader_float_controls2", "shaderFloatControls2"),
    _struct(1000544000, "VK_KHR_shader_expect_assume", "shaderExpectAssume"),
    _struct(1000564000, "VK_EXT_shader_replicated_composites", "shaderReplicatedComposites"),
    _struct(1000567000, "VK_EXT_shader_float8", "shaderFloat8 shaderFloat8CooperativeMatrix"),
)

# A device offers each under its own name. They are in the order of their bits in VkSubgroupFeatureFlags.
SUBGROUP_CAPABILITIES = tuple(
    f"GroupNonUniform{kind}"
    for kind in ("", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative", "Clustered", "Quad")
)

# Each is a capability and an execution mode. A device has the property shader<control>Float<width>.
FLOAT_CONTROLS = (
    "DenormPreserve",
    "DenormFlushToZero",
    "SignedZeroInfNanPreserve",
    "RoundingModeRTE",
    "RoundingModeRTZ",
)

# The feature, property or device extension that each capability needs.
# None where there is no need, or where the instructions that use the capability decide.
CAPABILITIES: dict[str, str | None] = {
    "Matrix": None,
    "Shader": None,
    "Float16": "shaderFloat16",
    "Float64": "shaderFloat64",
    "Int64": "shaderInt64",
    "Int64Atomics": "shaderBufferInt64Atomics",
    "Int16": "shaderInt16",
    "UniformBufferArrayDynamicIndexing": "shaderUniformBufferArrayDynamicIndexing",
    "StorageBufferArrayDynamicIndexing": "shaderStorageBufferArrayDynamicIndexing",
    "Int8": "shaderInt8",
    **dict.fromkeys(("Sampled1D", "Image1D", "StorageImageExtendedFormats")),
    **{name: name for name in SUBGROUP_CAPABILITIES},
    "Float8EXT": "shaderFloat8",
    "SubgroupBallotKHR": "VK_EXT_shader_subgroup_ballot",
    "SubgroupVoteKHR": "VK_EXT_shader_subgroup_vote",
    "StorageBuffer16BitAccess": "storageBuffer16BitAccess",
    "UniformAndStorageBuffer16BitAccess": "uniformAndStorageBuffer16BitAccess",
    "StoragePushConstant16": "storagePushConstant16",
    "StorageInputOutput16": "storageInputOutput16",
    "DeviceGroup": None,
    "VariablePointersStorageBuffer": "variablePointersStorageBuffer",
    "VariablePointers": "variablePointers",
    "StorageBuffer8BitAccess": "storageBuffer8BitAccess",
    "UniformAndStorageBuffer8BitAccess": "uniformAndStorageBuffer8BitAccess",
    "StoragePushConstant8": "storagePushConstant8",
    **{control: f"shader{control}" for control in FLOAT_CONTROLS},
    "BFloat16TypeKHR": "shaderBFloat16Type",
    "BFloat16DotProductKHR": "shaderBFloat16DotProduct",
    "VulkanMemoryModel": "vulkanMemoryModel",
    "VulkanMemoryModelDeviceScope": "vulkanMemoryModelDeviceScope",
    "PhysicalStorageBufferAddresses": "bufferDeviceAddress",
    "AtomicFloat32MinMaxEXT": "shaderBufferFloat32AtomicMinMax",
    "AtomicFloat64MinMaxEXT": "shaderBufferFloat64AtomicMinMax",
    "AtomicFloat16MinMaxEXT": "shaderBufferFloat16AtomicMinMax",
    "ExpectAssumeKHR": "shaderExpectAssume",
    "DotProductInputAll": "shaderIntegerDotProduct",
    "DotProductInput4x8Bit": "shaderIntegerDotProduct",
    "DotProductInput4x8BitPacked": "shaderIntegerDotProduct",
    "DotProduct": "shaderIntegerDotProduct",
    "CooperativeMatrixKHR": "cooperativeMatrix",
    "ReplicatedCompositesEXT": "shaderReplicatedComposites",
    "GroupNonUniformRotateKHR": "shaderSubgroupRotate",
    "FloatControls2": "shaderFloatControls2",
    "AtomicFloat32AddEXT": "shaderBufferFloat32AtomicAdd",
    "AtomicFloat64AddEXT": "shaderBufferFloat64AtomicAdd",
    "AtomicFloat16AddEXT": "shaderBufferFloat16AtomicAdd",
}

# Capabilities that MLIR emits and Vulkan never accepts.
NOT_VULKAN = ("Addresses", "Linkage", "Kernel", "Vector16", "Float16Buffer", "Groups")

# The device extension that admits each SPIR-V extension.
EXTENSIONS: dict[str, str | None] = {
    "SPV_EXT_float8": "VK_EXT_shader_float8",
    # The same as its KHR successor, whose device extension cannot be enabled beside its own.
    "SPV_EXT_physical_storage_buffer": "VK_KHR_buffer_device_address",
    "SPV_EXT_replicated_composites": "VK_EXT_shader_replicated_composites",
    "SPV_EXT_shader_atomic_float16_add": "VK_EXT_shader_atomic_float2",
    "SPV_EXT_shader_atomic_float_add": "VK_EXT_shader_atomic_float",
    "SPV_EXT_shader_atomic_float_min_max": "VK_EXT_shader_atomic_float2",
    "SPV_KHR_16bit_storage": "VK_KHR_16bit_storage",
    "SPV_KHR_8bit_storage": "VK_KHR_8bit_storage",
    "SPV_KHR_bfloat16": "VK_KHR_shader_bfloat16",
    "SPV_KHR_cooperative_matrix": "VK_KHR_cooperative_matrix",
    "SPV_KHR_device_group": None,
    "SPV_KHR_expect_assume": "VK_KHR_shader_expect_assume",
    "SPV_KHR_float_controls": "VK_KHR_shader_float_controls",
    "SPV_KHR_float_controls2": "VK_KHR_shader_float_controls2",
    "SPV_KHR_integer_dot_product": "VK_KHR_shader_integer_dot_product",
    # Vulkan does not list this one, so the validation layer objects. Drivers know it from SPIR-V 1.4.
    "SPV_KHR_no_integer_wrap_decoration": "VK_KHR_spirv_1_4",
    "SPV_KHR_non_semantic_info": "VK_KHR_shader_non_semantic_info",
    "SPV_KHR_physical_storage_buffer": "VK_KHR_buffer_device_address",
    "SPV_KHR_shader_ballot": "VK_EXT_shader_subgroup_ballot",
    "SPV_KHR_storage_buffer_storage_class": "VK_KHR_storage_buffer_storage_class",
    "SPV_KHR_subgroup_rotate": "VK_KHR_shader_subgroup_rotate",
    "SPV_KHR_subgroup_vote": "VK_EXT_shader_subgroup_vote",
    "SPV_KHR_variable_pointers": "VK_KHR_variable_pointers",
    "SPV_KHR_vulkan_memory_model": "VK_KHR_vulkan_memory_model",
}
