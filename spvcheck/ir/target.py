"""Target environments: a version, capabilities and extensions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from spvcheck.ir import grammar

VERSIONS = tuple((1, minor) for minor in range(7))

MLIR_SPELLINGS = {"UniformAndStorageBuffer16BitAccess": "StorageUniform16"}
"""Capabilities that MLIR knows only by an alias."""


@dataclass(frozen=True)
class Target:
    version: tuple[int, int]
    capabilities: frozenset[str]
    extensions: frozenset[str] = frozenset()
    subgroup_size: int = 32
    """The one resource limit that the conversions read, with MLIR's default."""

    def allows(self, capability: str) -> bool:
        """Whether the capability is listed or implied, under any of its names."""
        return capability in grammar.implied(self.capabilities)

    def has_extension(self, name: str) -> bool:
        """Whether the extension is listed, or part of this version's core."""
        if name in self.extensions:
            return True
        core = grammar.extensions().get(name)
        return core is not None and core <= self.version

    @cached_property
    def is_kernel(self) -> bool:
        """Whether it follows OpenCL's conventions and not Vulkan's."""
        return self.allows("Kernel")

    @property
    def has_relaxed_layout(self) -> bool:
        """Relaxed block layout is core in Vulkan 1.1, which SPIR-V 1.1 needs."""
        return self.version >= (1, 1)

    @property
    def layout_features(self) -> frozenset[str]:
        """Those that every device for this target has. SPIR-V 1.5 needs Vulkan 1.2."""
        return frozenset({"uniformBufferStandardLayout"} if self.version >= (1, 5) else ())

    @cached_property
    def vce(self) -> str:
        capabilities = ", ".join(sorted(MLIR_SPELLINGS.get(name, name) for name in self.capabilities))
        extensions = ", ".join(sorted(self.extensions))
        return f"#spirv.vce<v{self.version[0]}.{self.version[1]}, [{capabilities}], [{extensions}]>"

    def __str__(self) -> str:
        limits = "" if self.subgroup_size == Target.subgroup_size else f"subgroup_size = {self.subgroup_size}"
        return f"#spirv.target_env<{self.vce}, #spirv.resource_limits<{limits}>>"


def with_capabilities(target: Target, names: Collection[str]) -> Target:
    """And with the extension that each comes with."""
    extensions = {one for name in names for one in grammar.enumerant("Capability", name).extensions[-1:]}
    return replace(
        target, capabilities=target.capabilities.union(names), extensions=target.extensions | extensions
    )


def _preset(minor: int, capabilities: str, extensions: str = "") -> Target:
    return Target((1, minor), frozenset(capabilities.split()), frozenset(extensions.split()))


_STORAGE_BUFFER = "SPV_KHR_storage_buffer_storage_class"

PRESETS: Mapping[str, Target] = {
    "vulkan1.0": _preset(0, "Shader", _STORAGE_BUFFER),
    "vulkan1.1": _preset(3, "Shader", _STORAGE_BUFFER),
    "vulkan1.2": _preset(5, "Shader", _STORAGE_BUFFER),
    "vulkan1.3": _preset(6, "Shader", _STORAGE_BUFFER),
    "vulkan-full": _preset(
        5,
        "Shader Int8 Int16 Int64 Float16 Float64 StorageBuffer8BitAccess StorageBuffer16BitAccess"
        " UniformAndStorageBuffer8BitAccess StorageUniform16 StoragePushConstant8 StoragePushConstant16",
        f"{_STORAGE_BUFFER} SPV_KHR_8bit_storage SPV_KHR_16bit_storage",
    ),
    "opencl": _preset(0, "Kernel Addresses Int8 Int16 Int64 Vector16"),
}
"""The numbered Vulkan presets have none of the optional scalar types; `vulkan-full` has them all."""

DEFAULT_TARGET = PRESETS["vulkan1.1"]
