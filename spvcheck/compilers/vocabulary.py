"""The names that each release knows, as its binary answered: (first release, last or None) to names."""

Span = tuple[int, int | None]


def _spans(table: dict[Span, str], prefix: str = "") -> dict[str, Span]:
    return {prefix + name: span for span, names in table.items() for name in names.split()}


DIALECT_OPS = _spans({
    (16, None): """
        CL.fmax CL.fmin CL.rint CL.s_max CL.s_min CL.u_max CL.u_min EXT.AtomicFAdd GL.RoundEven
        GenericCastToPtr GenericCastToPtrExplicit GroupFAdd GroupFMax GroupFMin GroupIAdd
        GroupNonUniformShuffle GroupNonUniformShuffleDown GroupNonUniformShuffleUp GroupNonUniformShuffleXor
        GroupSMax GroupSMin GroupUMax GroupUMin IAddCarry INTEL.SubgroupBlockRead INTEL.SubgroupBlockWrite
        KHR.AssumeTrue KHR.GroupFMul KHR.GroupIMul KHR.SubgroupBallot PtrCastToGeneric SDot SDotAccSat
        SMulExtended SUDot SUDotAccSat UDot UDotAccSat UMulExtended
    """,
    (17, None): """
        CL.printf ConvertPtrToU ConvertUToPtr INTEL.ConvertBF16ToF INTEL.ConvertFToBF16
        KHR.CooperativeMatrixLength KHR.CooperativeMatrixLoad KHR.CooperativeMatrixStore
    """,
    (19, None): """
        CL.acos CL.acosh CL.asin CL.asinh CL.atan CL.atan2 CL.atanh CL.cosh CL.mix CL.sinh CL.tan Dot
        GroupNonUniformBitwiseAnd GroupNonUniformBitwiseOr GroupNonUniformBitwiseXor GroupNonUniformLogicalAnd
        GroupNonUniformLogicalOr GroupNonUniformLogicalXor KHR.CooperativeMatrixMulAdd
    """,
    (20, None): """
        EmitVertex EndPrimitive GL.Cross GL.Distance GL.Normalize GL.Reflect GroupNonUniformBallotFindLSB
        GroupNonUniformBallotFindMSB INTEL.ControlBarrierArrive INTEL.ControlBarrierWait MatrixTimesVector
    """,
    (21, None): """
        EXT.ConstantCompositeReplicate EXT.EmitMeshTasks EXT.SetMeshOutputs EXT.SpecConstantCompositeReplicate
        GL.Acosh GL.Asinh GL.Atanh GL.Exp2 GL.FindILsb GL.FindSMsb GL.Fract GL.Length GL.Log2 GL.PackHalf2x16
        GL.UnpackHalf2x16 GroupNonUniformAll GroupNonUniformAllEqual GroupNonUniformAny
        GroupNonUniformBallotBitCount GroupNonUniformRotateKHR ImageFetch ImageRead ImageSampleExplicitLod
        ImageSampleImplicitLod ImageSampleProjDrefImplicitLod ImageWrite Kill VectorTimesMatrix
    """,
    (22, None): """
        ARM.Graph ARM.GraphConstant ARM.GraphEntryPoint ARM.GraphOutputs GL.PackSnorm4x8 GL.UnpackSnorm4x8
        GroupNonUniformQuadSwap INTEL.RoundFToTF32 IsFinite Switch
    """,
}, "spirv.")  # fmt: skip
"""The SPIR-V dialect's ops that some release from 15 on lacks."""

PASSES = _spans({
     (13, 14): "convert-std-to-spirv",
    (13, None): """
        canonicalize convert-gpu-to-spirv convert-scf-to-spirv convert-vector-to-spirv cse
        decorate-spirv-composite-type-layout inline lower-affine spirv-lower-abi-attrs spirv-rewrite-inserts
        spirv-update-vce convert-spirv-to-llvm
    """,
    (14, None): """
        convert-arith-to-spirv convert-math-to-spirv convert-memref-to-spirv reconcile-unrealized-casts
        arith-expand scf-for-to-while
    """,
    (15, None): """
        convert-cf-to-spirv convert-func-to-spirv convert-scf-to-cf convert-tensor-to-spirv
        spirv-canonicalize-gl spirv-unify-aliased-resource
    """,
    (16, None): """
        affine-expand-index-ops fold-memref-alias-ops map-memref-spirv-storage-class spirv-webgpu-prepare
    """,
    (17, None): "convert-complex-to-spirv convert-ub-to-spirv",
    (19, None): "convert-index-to-spirv convert-to-llvm scf-forall-to-for spirv-attach-target",
    (22, None): """
        scf-parallel-for-to-nested-fors spirv-promote-to-replicated-constants test-spirv-vector-unrolling
    """,
})  # fmt: skip
"""The passes that spvcheck runs or has to tell apart."""

FLOATS = _spans({
    (13, None): "bf16 f128 f16 f32 f64 f80",
    (16, None): "f8E4M3FN f8E5M2",
    (17, None): "f8E4M3B11FNUZ f8E4M3FNUZ f8E5M2FNUZ tf32",
    (19, None): "f8E4M3",
    (20, None): "f4E2M1FN f6E2M3FN f6E3M2FN f8E3M4 f8E8M0FNU",
})  # fmt: skip
"""Builtin float types."""

STORAGE_CLASSES = _spans({
    (13, 13): """
        CallableDataNV HitAttributeNV IncomingCallableDataNV IncomingRayPayloadNV RayPayloadNV
        ShaderRecordBufferNV
    """,
    (13, None): """
        AtomicCounter CrossWorkgroup Function Generic Image Input Output PhysicalStorageBuffer Private
        PushConstant StorageBuffer Uniform UniformConstant Workgroup
    """,
    (14, None): """
        CallableDataKHR CodeSectionINTEL DeviceOnlyINTEL HitAttributeKHR HostOnlyINTEL
        IncomingCallableDataKHR IncomingRayPayloadKHR RayPayloadKHR ShaderRecordBufferKHR
    """,
    (21, None): "TaskPayloadWorkgroupEXT",
})  # fmt: skip
"""Names and aliases of the SPIR-V grammar that some release parses; so are the tables below."""

CAPABILITIES = _spans({
    (13, 15): "DemoteToHelperInvocationEXT FragmentBarycentricNV",
    (13, 17): "CooperativeMatrixNV",
    (13, 20): "MeshShadingNV",
    (13, None): """
        Addresses AtomicStorage AtomicStorageOps ClipDistance ComputeDerivativeGroupLinearNV
        ComputeDerivativeGroupQuadsNV CullDistance DenormFlushToZero DenormPreserve DerivativeControl
        DeviceEnqueue DeviceGroup DrawParameters Float16 Float16Buffer Float16ImageAMD Float64
        FragmentDensityEXT FragmentFullyCoveredEXT FragmentMaskAMD FragmentShaderPixelInterlockEXT
        FragmentShaderSampleInterlockEXT FragmentShaderShadingRateInterlockEXT GenericPointer Geometry
        GeometryPointSize GeometryShaderPassthroughNV GeometryStreams GroupNonUniform
        GroupNonUniformArithmetic GroupNonUniformBallot GroupNonUniformClustered
        GroupNonUniformPartitionedNV GroupNonUniformQuad GroupNonUniformShuffle
        GroupNonUniformShuffleRelative GroupNonUniformVote Groups Image1D ImageBasic ImageBuffer
        ImageCubeArray ImageFootprintNV ImageGatherBiasLodAMD ImageGatherExtended ImageMSArray ImageMipmap
        ImageQuery ImageReadWrite ImageReadWriteLodAMD ImageRect InputAttachment
        InputAttachmentArrayDynamicIndexing InputAttachmentArrayNonUniformIndexing Int16 Int64 Int64Atomics
        Int8 IntegerFunctions2INTEL InterpolationFunction Kernel Linkage LiteralSampler Matrix MinLod
        MultiView MultiViewport NamedBarrier PerViewAttributesNV PhysicalStorageBufferAddresses PipeStorage
        Pipes RayTracingNV RoundingModeRTE RoundingModeRTZ RuntimeDescriptorArray
        SampleMaskOverrideCoverageNV SampleMaskPostDepthCoverage SampleRateShading Sampled1D SampledBuffer
        SampledCubeArray SampledImageArrayDynamicIndexing SampledImageArrayNonUniformIndexing SampledRect
        Shader ShaderClockKHR ShaderLayer ShaderNonUniform ShaderSMBuiltinsNV ShaderStereoViewNV
        ShaderViewportIndex ShaderViewportIndexLayerEXT ShaderViewportMaskNV SignedZeroInfNanPreserve
        SparseResidency StencilExportEXT StorageBuffer16BitAccess StorageBuffer8BitAccess
        StorageBufferArrayDynamicIndexing StorageBufferArrayNonUniformIndexing
        StorageImageArrayDynamicIndexing StorageImageArrayNonUniformIndexing StorageImageExtendedFormats
        StorageImageMultisample StorageImageReadWithoutFormat StorageImageWriteWithoutFormat
        StorageInputOutput16 StoragePushConstant16 StoragePushConstant8
        StorageTexelBufferArrayDynamicIndexing StorageTexelBufferArrayNonUniformIndexing StorageUniform16
        SubgroupAvcMotionEstimationChromaINTEL SubgroupAvcMotionEstimationINTEL
        SubgroupAvcMotionEstimationIntraINTEL SubgroupBallotKHR SubgroupBufferBlockIOINTEL SubgroupDispatch
        SubgroupImageBlockIOINTEL SubgroupImageMediaBlockIOINTEL SubgroupShuffleINTEL SubgroupVoteKHR
        Tessellation TessellationPointSize TransformFeedback UniformAndStorageBuffer8BitAccess
        UniformBufferArrayDynamicIndexing UniformBufferArrayNonUniformIndexing
        UniformTexelBufferArrayDynamicIndexing UniformTexelBufferArrayNonUniformIndexing VariablePointers
        VariablePointersStorageBuffer Vector16 VulkanMemoryModel VulkanMemoryModelDeviceScope
    """,
    (14, 15): """
        DotProductInput4x8BitKHR DotProductInput4x8BitPackedKHR DotProductInputAllKHR DotProductKHR
    """,
    (14, 21): "BlockingPipesINTEL",
    (14, None): """
        ArbitraryPrecisionFixedPointINTEL ArbitraryPrecisionFloatingPointINTEL
        ArbitraryPrecisionIntegersINTEL AsmINTEL AtomicFloat16AddEXT AtomicFloat16MinMaxEXT
        AtomicFloat32AddEXT AtomicFloat32MinMaxEXT AtomicFloat64AddEXT AtomicFloat64MinMaxEXT
        BindlessTextureNV BitInstructions DebugInfoModuleINTEL ExpectAssumeKHR FPFastMathModeINTEL
        FPGABufferLocationINTEL FPGAClusterAttributesINTEL FPGAKernelAttributesINTEL FPGALoopControlsINTEL
        FPGAMemoryAccessesINTEL FPGAMemoryAttributesINTEL FPGARegINTEL FloatingPointModeINTEL
        FragmentShadingRateKHR FunctionFloatControlINTEL FunctionPointersINTEL IOPipesINTEL
        IndirectReferencesINTEL Int64ImageEXT KernelAttributesINTEL LoopFuseINTEL OptNoneINTEL RayQueryKHR
        RayQueryProvisionalKHR RayTracingKHR RayTracingMotionBlurNV RayTracingProvisionalKHR
        RayTraversalPrimitiveCullingKHR RoundToInfinityINTEL USMStorageClassesINTEL
        UnstructuredLoopControlsINTEL VariableLengthArrayINTEL VectorAnyINTEL VectorComputeINTEL
        WorkgroupMemoryExplicitLayout16BitAccessKHR WorkgroupMemoryExplicitLayout8BitAccessKHR
        WorkgroupMemoryExplicitLayoutKHR
    """,
    (16, None): """
        DemoteToHelperInvocation DotProduct DotProductInput4x8Bit DotProductInput4x8BitPacked
        DotProductInputAll FragmentBarycentricKHR GroupNonUniformRotateKHR GroupUniformArithmeticKHR
        MemoryAccessAliasingINTEL RayCullMaskKHR SplitBarrierINTEL UniformDecoration
    """,
    (17, None): "CooperativeMatrixKHR",
    (20, None): "CacheControlsINTEL",
    (21, None): """
        BFloat16CooperativeMatrixKHR BFloat16DotProductKHR BFloat16TypeKHR MeshShadingEXT
        ReplicatedCompositesEXT TensorsARM
    """,
    (22, None): "BlockingPipesALTERA GraphARM TensorFloat32RoundingINTEL",
})  # fmt: skip

EXTENSIONS = _spans({
    (13, 20): "SPV_NV_mesh_shader",
    (13, None): """
        SPV_AMD_gpu_shader_half_float_fetch SPV_AMD_shader_ballot SPV_AMD_shader_explicit_vertex_parameter
        SPV_AMD_shader_fragment_mask SPV_AMD_shader_image_load_store_lod SPV_AMD_texture_gather_bias_lod
        SPV_EXT_demote_to_helper_invocation SPV_EXT_descriptor_indexing SPV_EXT_fragment_fully_covered
        SPV_EXT_fragment_invocation_density SPV_EXT_fragment_shader_interlock
        SPV_EXT_physical_storage_buffer SPV_EXT_shader_stencil_export SPV_EXT_shader_viewport_index_layer
        SPV_GOOGLE_hlsl_functionality1 SPV_GOOGLE_user_type SPV_INTEL_device_side_avc_motion_estimation
        SPV_INTEL_media_block_io SPV_INTEL_shader_integer_functions2 SPV_INTEL_subgroups
        SPV_KHR_16bit_storage SPV_KHR_8bit_storage SPV_KHR_device_group SPV_KHR_float_controls
        SPV_KHR_multiview SPV_KHR_no_integer_wrap_decoration SPV_KHR_physical_storage_buffer
        SPV_KHR_post_depth_coverage SPV_KHR_shader_atomic_counter_ops SPV_KHR_shader_ballot
        SPV_KHR_shader_clock SPV_KHR_shader_draw_parameters SPV_KHR_storage_buffer_storage_class
        SPV_KHR_subgroup_vote SPV_KHR_variable_pointers SPV_KHR_vulkan_memory_model
        SPV_NVX_multiview_per_view_attributes SPV_NV_compute_shader_derivatives SPV_NV_cooperative_matrix
        SPV_NV_fragment_shader_barycentric SPV_NV_geometry_shader_passthrough SPV_NV_ray_tracing
        SPV_NV_sample_mask_override_coverage SPV_NV_shader_image_footprint SPV_NV_shader_sm_builtins
        SPV_NV_shader_subgroup_partitioned SPV_NV_shading_rate SPV_NV_stereo_view_rendering
        SPV_NV_viewport_array2
    """,
    (14, 21): "SPV_INTEL_blocking_pipes",
    (14, None): """
        SPV_EXT_shader_atomic_float16_add SPV_EXT_shader_atomic_float_add
        SPV_EXT_shader_atomic_float_min_max SPV_EXT_shader_image_int64
        SPV_INTEL_arbitrary_precision_fixed_point SPV_INTEL_arbitrary_precision_floating_point
        SPV_INTEL_arbitrary_precision_integers SPV_INTEL_debug_module SPV_INTEL_float_controls2
        SPV_INTEL_fp_fast_math_mode SPV_INTEL_fpga_buffer_location SPV_INTEL_fpga_cluster_attributes
        SPV_INTEL_fpga_loop_controls SPV_INTEL_fpga_memory_accesses SPV_INTEL_fpga_memory_attributes
        SPV_INTEL_fpga_reg SPV_INTEL_function_pointers SPV_INTEL_inline_assembly SPV_INTEL_io_pipes
        SPV_INTEL_kernel_attributes SPV_INTEL_loop_fuse SPV_INTEL_optnone
        SPV_INTEL_unstructured_loop_controls SPV_INTEL_usm_storage_classes SPV_INTEL_variable_length_array
        SPV_INTEL_vector_compute SPV_KHR_bit_instructions SPV_KHR_expect_assume
        SPV_KHR_fragment_shading_rate SPV_KHR_integer_dot_product SPV_KHR_linkonce_odr SPV_KHR_ray_query
        SPV_KHR_ray_tracing SPV_KHR_subgroup_uniform_control_flow SPV_KHR_workgroup_memory_explicit_layout
        SPV_NV_bindless_texture SPV_NV_ray_tracing_motion_blur
    """,
    (16, None): """
        SPV_AMD_shader_early_and_late_fragment_tests SPV_INTEL_memory_access_aliasing
        SPV_INTEL_split_barrier SPV_KHR_fragment_shader_barycentric SPV_KHR_ray_cull_mask
        SPV_KHR_subgroup_rotate SPV_KHR_uniform_group_instructions
    """,
    (17, None): "SPV_INTEL_bfloat16_conversion SPV_KHR_cooperative_matrix",
    (20, None): "SPV_INTEL_cache_controls",
    (21, None): "SPV_ARM_tensors SPV_EXT_mesh_shader SPV_EXT_replicated_composites SPV_KHR_bfloat16",
    (22, None): "SPV_ALTERA_blocking_pipes SPV_ARM_graph SPV_INTEL_tensor_float32_conversion",
})  # fmt: skip
