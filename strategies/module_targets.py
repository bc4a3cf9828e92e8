"""Targets for modules: generous ones with a few things missing, so that most modules fit and some do not."""

from dataclasses import replace

from spvcheck.ir import grammar
from spvcheck.ir.modules import Module
from spvcheck.ir.target import Target
from spvcheck.reference.deduction import EXTENSION_VERSIONS
from spvcheck.reference.module_rules import is_coherent
from spvcheck.strategies import combinators as st
from spvcheck.strategies.dialect_types import rarely

_ANY_CLIENT = """Int8 Int16 Int64 Int64Atomics Float16 Float64 BFloat16TypeKHR Linkage Groups GroupNonUniform
    GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot GroupNonUniformShuffle
    GroupNonUniformShuffleRelative GroupNonUniformClustered SubgroupBallotKHR DotProduct
    DotProductInput4x8BitPacked DenormPreserve RoundingModeRTE"""
_SHADER = """Shader Geometry Tessellation StorageBuffer8BitAccess UniformAndStorageBuffer8BitAccess
    StoragePushConstant8 StorageBuffer16BitAccess StorageUniform16 StoragePushConstant16 StorageInputOutput16
    PhysicalStorageBufferAddresses Image1D ImageRect ImageBuffer InputAttachment StorageImageExtendedFormats
    StorageImageMultisample ImageMSArray ImageCubeArray SampleRateShading DrawParameters DeviceGroup MultiView
    ClipDistance TransformFeedback"""
_KERNEL = "Kernel Addresses GenericPointer Vector16 SubgroupDispatch"
_EXTENSIONS = ("SPV_KHR_storage_buffer_storage_class", "SPV_KHR_no_integer_wrap_decoration")


@st.composite
def module_targets(draw: st.DrawFn, module: Module) -> Target:
    """A coherent target for the module's client API, and now and then for both."""
    version = (1, draw(st.sampled_from((3, 0, 1, 4, 5, 5, 6))))
    own, other = (_KERNEL, _SHADER) if module.is_kernel else (_SHADER, _KERNEL)
    names = f"{own} {_ANY_CLIENT} {other if draw(rarely(3 if module.is_kernel else 10)) else ''}".split()
    if module.memory_model == "Vulkan":
        names += ("VulkanMemoryModel", "VulkanMemoryModelDeviceScope")
    if draw(rarely(4)):
        missing = draw(st.sets(st.sampled_from(names[1:]), min_size=1, max_size=8))
        names = [name for name in names if name not in missing]
    entries = (grammar.enumerant("Capability", name) for name in names)
    extensions = {*_EXTENSIONS, *(name for entry in entries for name in entry.extensions if "_KHR_" in name)}
    extensions = {name for name in extensions if EXTENSION_VERSIONS.get(name, version) <= version}
    if draw(rarely(4)):
        extensions -= draw(st.sets(st.sampled_from(sorted(extensions)), min_size=1))
    bare = Target(version, frozenset(), frozenset(extensions))
    possible = (name for name in names if is_coherent(replace(bare, capabilities=frozenset({name}))))
    return replace(bare, capabilities=frozenset(possible))
