"""What modules are drawn from: built-ins, modes, decorations, types and targets."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from hypothesis.strategies import SearchStrategy

from spvcheck.ir import grammar
from spvcheck.ir.builtin import F32, I1, I32, Type, VectorType
from spvcheck.ir.program import Operation
from spvcheck.ir.spirv_dialect import ArrayType, PointerType
from spvcheck.ir.spirv_module import is_opencl, keyword
from spvcheck.ir.target import Target
from spvcheck.reference.deduction import EXTENSION_VERSIONS, own_demands
from spvcheck.strategies import combinators as st
from spvcheck.strategies import dialect_types as dialect
from spvcheck.strategies.module_builder import LOCAL_SIZE, linkage

_IDS, _FOUR = VectorType((3,), I32), VectorType((4,), F32)
_COMPUTE_BUILT_INS: dict[str, Type] = {
    "GlobalInvocationId": _IDS, "NumWorkgroups": _IDS, "LocalInvocationIndex": I32, "SubgroupSize": I32,
    "SubgroupId": I32, "SubgroupEqMask": VectorType((4,), I32),
}  # fmt: skip
BUILT_INS: dict[str, dict[str, Type]] = {
    "GLCompute": _COMPUTE_BUILT_INS | {"DeviceIndex": I32},
    "Kernel": _COMPUTE_BUILT_INS | {"WorkDim": I32, "GlobalSize": _IDS},
    "Vertex": {"VertexIndex": I32, "BaseVertex": I32, "ViewIndex": I32},
    "Fragment": {"FragCoord": _FOUR, "SampleId": I32, "ClipDistance": ArrayType(2, F32)},
    "Geometry": {"InvocationId": I32, "PrimitiveId": I32},
    "TessellationEvaluation": {"TessCoord": VectorType((3,), F32), "PatchVertices": I32},
}
MODES = {
    "GLCompute": ((LOCAL_SIZE,), ("DenormPreserve 32", "RoundingModeRTE 32")),
    "Kernel": ((), (LOCAL_SIZE, "LocalSizeHint 2 1 1", "ContractionOff", "SubgroupSize 8")),
    "Vertex": ((), ("Xfb",)),
    "Fragment": (("OriginUpperLeft",), ("EarlyFragmentTests", "DepthReplacing")),
    "Geometry": (("InputPoints", "OutputPoints", "OutputVertices 1"), ("Invocations 2",)),
    "TessellationEvaluation": (("Triangles",), ("SpacingEqual", "PointMode")),
}
"""For each execution model, the modes that it always gets and those that it may."""
_EXPORT = linkage("shared", "Export")
DECORATIONS = {
    "StorageBuffer": ("non_writable", "non_readable", "restrict", "aliased", "aliased", "coherent"),
    "Input": ("flat", "no_perspective", "centroid", "sample", "relaxed_precision"),
    "Output": ("invariant", "relaxed_precision"),
    "Private": ("relaxed_precision", _EXPORT),
    "CrossWorkgroup": ("volatile", "restrict", "constant", "alignment = 16 : i32", _EXPORT),
}


@cache
def leaves(kernel: bool, stored: bool) -> SearchStrategy[Type]:
    """`stored`: for memory that is shared with the host, which holds no booleans."""
    numbers = dialect.numbers(signed=not kernel)
    scalars = (
        numbers
        if stored
        else st.flatmapped(st.rarely(8), lambda boolean: st.just(I1) if boolean else numbers)
    )
    plain = st.one_of(scalars, dialect.vectors_of(scalars))
    pointers = st.builds(PointerType, numbers, st.just("CrossWorkgroup"))
    special = pointers if kernel else dialect.matrices()
    return st.flatmapped(st.rarely(8), lambda wanted: special if wanted else plain)


@cache
def flat_types(kernel: bool) -> SearchStrategy[Type]:
    scalars = st.one_of(dialect.numbers(signed=not kernel), st.just(I1))
    return st.one_of(scalars, dialect.vectors_of(scalars))


@cache
def constant_types(kernel: bool) -> SearchStrategy[Type]:
    flat = flat_types(kernel)
    rows = st.builds(ArrayType, st.integers(1, 2), dialect.numbers(signed=not kernel))
    return st.one_of(flat, st.builds(ArrayType, st.integers(1, 3), st.one_of(flat, rows)))


_ANY_CLIENT = """Int8 Int16 Int64 Int64Atomics Float16 Float64 BFloat16TypeKHR Linkage Groups GroupNonUniform
    GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot GroupNonUniformShuffle
    GroupNonUniformShuffleRelative GroupNonUniformClustered SubgroupBallotKHR DotProduct
    DotProductInput4x8BitPacked DenormPreserve RoundingModeRTE DotProductInput4x8Bit DotProductInputAll
    BFloat16DotProductKHR GroupNonUniformQuad GroupNonUniformRotateKHR GroupUniformArithmeticKHR
    ExpectAssumeKHR BitInstructions AtomicFloat16AddEXT AtomicFloat32AddEXT AtomicFloat64AddEXT
    ReplicatedCompositesEXT TensorFloat32RoundingINTEL"""
_SHADER = """Shader Geometry Tessellation StorageBuffer8BitAccess UniformAndStorageBuffer8BitAccess
    StoragePushConstant8 StorageBuffer16BitAccess StorageUniform16 StoragePushConstant16 StorageInputOutput16
    PhysicalStorageBufferAddresses Image1D ImageRect ImageBuffer InputAttachment StorageImageExtendedFormats
    StorageImageMultisample ImageMSArray ImageCubeArray SampleRateShading DrawParameters DeviceGroup MultiView
    ClipDistance TransformFeedback ImageQuery StorageImageReadWithoutFormat StorageImageWriteWithoutFormat
    AtomicStorage MeshShadingEXT"""
_KERNEL = (
    "Kernel Addresses GenericPointer Vector16 SubgroupDispatch SplitBarrierINTEL SubgroupBufferBlockIOINTEL"
)
_OFFERED = re.compile("SPV_(?:KHR|EXT|INTEL)_")
_EXTENSIONS = ("SPV_KHR_storage_buffer_storage_class", "SPV_KHR_no_integer_wrap_decoration")


@st.composite
def module_targets(
    draw: st.DrawFn, module: Operation, minors: tuple[int, ...] = (3, 0, 1, 4, 5, 5, 6), *, odd: bool = True
) -> Target:
    """Coherent and generous, for the module's client API, and of one of these versions.

    If `odd`, some are for both APIs, and some lack what the module needs.
    """
    version = (1, draw(st.sampled_from(minors)))
    own, other = (_KERNEL, _SHADER) if is_opencl(module) else (_SHADER, _KERNEL)
    both = odd and draw(st.rarely(3 if is_opencl(module) else 10))
    names = f"{own} {_ANY_CLIENT} {other if both else ''}".split()
    if keyword(module, "memory_model") == "Vulkan":
        names += ("VulkanMemoryModel", "VulkanMemoryModelDeviceScope", "CooperativeMatrixKHR")
    if odd and draw(st.rarely(4)):
        missing = draw(st.sets(st.sampled_from(names[1:]), min_size=1, max_size=8))
        names = [name for name in names if name not in missing]
    entries = (grammar.enumerant("Capability", name) for name in names)
    extensions = {
        *_EXTENSIONS,
        *(name for entry in entries for name in entry.extensions if _OFFERED.match(name)),
    }
    extensions = {name for name in extensions if EXTENSION_VERSIONS.get(name, version) <= version}
    if odd and draw(st.rarely(4)):
        extensions -= draw(st.sets(st.sampled_from(sorted(extensions)), min_size=1))
    target = Target(version, frozenset(names), frozenset(extensions))
    lacking = {demand.need.cause for demand in own_demands(target) if not demand.met_by(target)}
    possible = (name for name in names if grammar.enumerant("Capability", name).name not in lacking)
    return replace(target, capabilities=frozenset(possible))


def known_part(target: Target, knows: Callable[[str], bool]) -> Target:
    capabilities = (name for name in target.capabilities if knows(f"#spirv.vce<v1.0, [{name}], []>"))
    extensions = (name for name in target.extensions if knows(f"#spirv.vce<v1.0, [], [{name}]>"))
    return replace(target, capabilities=frozenset(capabilities), extensions=frozenset(extensions))
