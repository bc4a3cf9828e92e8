"""What modules are drawn from: built-ins, modes, decorations, types and snippets."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from hypothesis.strategies import SearchStrategy

from spvcheck.ir import grammar
from spvcheck.ir.builtin import F16, F32, F64, I1, I8, I16, I32, I64, Type, VectorType
from spvcheck.ir.program import Operation
from spvcheck.ir.spirv_dialect import ArrayType, MatrixType, PointerType, members_of
from spvcheck.ir.spirv_module import is_opencl, keyword
from spvcheck.ir.target import Target
from spvcheck.reference.deduction import EXTENSION_VERSIONS, own_demands
from spvcheck.semantics.kernel_text import text
from spvcheck.semantics.ops import runs_under
from spvcheck.strategies import combinators as st
from spvcheck.strategies import dialect_types as dialect
from spvcheck.strategies.module_builder import LOCAL_SIZE, ModuleBuilder, linkage
from spvcheck.strategies.snippets import SNIPPETS, Operands

_KNOWN_AS = 22
"""The release in whose syntax `knows` is asked."""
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
def operands(kind: Operands, kernel: bool) -> SearchStrategy[Type]:
    lanes = st.sampled_from(((), (), (2,), (3,), (4,), *(((8,), (16,)) if kernel else ())))
    numbers = st.one_of(dialect.numbers(signed=not kernel), st.just(I1))

    def shaped(*scalars: Type) -> SearchStrategy[Type]:
        return st.builds(
            lambda shape, one: VectorType(shape, one) if shape else one, lanes, st.sampled_from(scalars)
        )

    values = dialect.composites(leaves(kernel, False))
    flat = st.one_of(numbers, dialect.vectors_of(numbers))
    arrays = st.builds(
        ArrayType, st.integers(1, 3), st.one_of(flat, st.builds(ArrayType, st.integers(1, 2), numbers))
    )
    by_kind: dict[Operands, SearchStrategy[Type]] = {
        "any": values,
        "constant": st.one_of(flat, arrays),
        "flat": flat,
        "composite": st.filtered(values, members_of),
        "integers": shaped(I32, I32, I8, I16, I64),
        "floats": shaped(F32, F32, F16, F64),
        "f32s": shaped(F32),
        "word": st.sampled_from((I32, I64)),
        "i32": st.just(I32),
        "matrix": st.builds(lambda one: MatrixType(one.column.lanes, one.column), dialect.matrices()),
    }
    return by_kind[kind]


@cache
def snippet_names(model: str, knows: Callable[[str], bool]) -> tuple[str, ...]:
    def suits(name: str) -> bool:
        b = ModuleBuilder.empty()
        SNIPPETS[name].write(b, I32)
        return all(runs_under(op, model) and knows(text(op, _KNOWN_AS)) for op in b.ops)

    flavours = (None, "kernel" if model == "Kernel" else "shader")
    return tuple(name for name, one in SNIPPETS.items() if one.flavour in flavours and suits(name))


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
