"""What a physical device offers, and whether that is enough for a job."""

import math
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import compress
from typing import Any

from spvcheck.runtimes.vulkan import features, matrix_support
from spvcheck.runtimes.vulkan.api import NULL, create, enumerate_all, ffi, lib, struct, text, vk
from spvcheck.runtimes.vulkan.jobs import DeviceInfo, Job, Needs, UnsupportedError

KINDS = {1: "integrated", 2: "discrete", 3: "virtual", 4: "cpu"}
LAVAPIPE_MATRIX_LANES = 8
HEADER_WORDS = ffi.sizeof("VkBaseOutStructure") // 4
PORTABILITY_ENUMERATION, PORTABILITY_SUBSET = "VK_KHR_portability_enumeration", "VK_KHR_portability_subset"
EXTENSION_OF = {name: one.extension for one in features.FEATURE_STRUCTS for name in one.members}
_FOR_TOOLS = {"bufferDeviceAddressCaptureReplay", "bufferDeviceAddressMultiDevice"}
"""No shader needs these, and they change how a driver allocates memory."""


class FeatureChain:
    """A VkPhysicalDeviceFeatures2 and the structures chained to it, with `enabled` set."""

    def __init__(self, structs: Iterable[features.FeatureStruct], enabled: Collection[str] = ()) -> None:
        self.head = struct("PhysicalDeviceFeatures2")
        for name in features.CORE_FEATURES:
            setattr(self.head.features, name, name in enabled)
        self._links = []
        for one in structs:
            # The last word is room for the structure's padding.
            words = ffi.new("uint32_t[]", [0] * HEADER_WORDS + [m in enabled for m in one.members] + [0])
            header = ffi.cast("VkBaseOutStructure*", words)
            header.sType, header.pNext = one.structure_type, self.head.pNext
            self.head.pNext = header
            self._links.append((one, words))

    def names(self) -> set[str]:
        found = {name for name in features.CORE_FEATURES if getattr(self.head.features, name)}
        for one, words in self._links:
            found.update(compress(one.members, list(words)[HEADER_WORDS:]))
        return found


class PhysicalDevice:
    def __init__(self, instance: Any, handle: Any, *, bundled: bool) -> None:
        self._instance, self.handle = instance, handle
        self._properties = properties = ffi.new("VkPhysicalDeviceProperties*")
        lib.vkGetPhysicalDeviceProperties(handle, properties)
        self.limits = properties.limits
        api = (properties.apiVersion >> 22 & 0x7F, properties.apiVersion >> 12 & 0x3FF)
        self._version = min(api, features.API_VERSION)
        families = enumerate_all(
            "vkGetPhysicalDeviceQueueFamilyProperties", "VkQueueFamilyProperties", handle
        )
        computing = [i for i, family in enumerate(families) if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT]
        self.usable = bool(computing) and self._version in features.NEWEST_SPIRV
        if not self.usable:
            return
        self.queue_family = computing[0]
        listed = enumerate_all("vkEnumerateDeviceExtensionProperties", "VkExtensionProperties", handle, NULL)
        self._promoted = {name for name, version in features.PROMOTED.items() if version <= self._version}
        self._offers = self._promoted | {text(extension.extensionName) for extension in listed}
        chain = FeatureChain(s for s in features.FEATURE_STRUCTS if s.extension in self._offers)
        lib.vkGetPhysicalDeviceFeatures2(handle, chain.head)
        self._features = chain.names()
        self._offers |= self._features | self._subgroup_operations() | self._float_controls()
        self.info = DeviceInfo(
            name=text(properties.deviceName),
            kind=KINDS.get(properties.deviceType, "other"),
            driver=self._driver(),
            api_version=f"{api[0]}.{api[1]}.{properties.apiVersion & 0xFFF}",
            bundled=bundled,
        )

    def to_enable(self, job: Job, needs: Needs) -> frozenset[str]:
        """The features and device extensions that `job` needs. Raises UnsupportedError if it cannot run."""
        names = needs.names | job.features
        if needs.version == (1, 4):
            names.add("VK_KHR_spirv_1_4")
        elif needs.version > features.NEWEST_SPIRV[self._version]:
            raise UnsupportedError(f"the device lacks SPIR-V {needs.version[0]}.{needs.version[1]}")
        if missing := names - self._offers:
            raise UnsupportedError(f"the device lacks {', '.join(sorted(missing))}")
        self._check_limits(job, needs)
        if needs.matrices and (lack := matrix_support.lack(needs.matrices, self._matrix_products())):
            raise UnsupportedError(f"the device lacks {lack}")
        # It offers them with wider subgroups too, and then crashes.
        if (
            needs.matrices
            and self.info.name.startswith("llvmpipe")
            and job.subgroup_size != LAVAPIPE_MATRIX_LANES
        ):
            raise UnsupportedError(
                f"lavapipe has cooperative matrices only in subgroups of {LAVAPIPE_MATRIX_LANES}"
            )
        if job.subgroup_size:
            names |= self._for_subgroups_of(job.subgroup_size, math.prod(needs.local_size))
        return self._with_prerequisites(names)

    @cached_property
    def everything(self) -> frozenset[str]:
        """Every feature and extension that the device has and a job could need."""
        extensions = self._offers & {*features.EXTENSIONS.values(), *features.CAPABILITIES.values()}
        return self._with_prerequisites((self._features | extensions) - _FOR_TOOLS)

    def _with_prerequisites(self, names: set[str]) -> frozenset[str]:
        names |= self._offers & {PORTABILITY_SUBSET}  # A device that has it must be created with it.
        for table in (features.IMPLIES, EXTENSION_OF, features.DEPENDS_ON):
            names |= {table[name] for name in names if name in table}
        return frozenset(n for n in names - self._promoted if n in self._features or n.startswith("VK_"))

    def _check_limits(self, job: Job, needs: Needs) -> None:
        sizes: dict[str, list[int]] = {"storage": [], "uniform": [], "push": [], "physical": [], "image": []}
        for resource, size in zip(job.resources, job.sizes, strict=True):
            sizes[resource.kind].append(size)
        wanted = {
            "maxPushConstantsSize": sum(sizes["push"]),
            "maxUniformBufferRange": max(sizes["uniform"], default=0),
            "maxStorageBufferRange": max(sizes["storage"], default=0),
            "maxPerStageDescriptorUniformBuffers": len(sizes["uniform"] + sizes["physical"]),
            "maxPerStageDescriptorStorageBuffers": len(sizes["storage"]),
            "maxComputeWorkGroupInvocations": math.prod(needs.local_size),
            "maxComputeSharedMemorySize": needs.shared_bytes,
        }
        checks = [(name, amount, getattr(self.limits, name)) for name, amount in wanted.items()]
        checks += [
            (name, max(image.extent), getattr(self.limits, name))
            for resource in job.resources
            if (image := resource.image)
            for name in [f"maxImageDimension{len(image.extent)}D"]
        ]
        extents = {"maxComputeWorkGroupSize": needs.local_size, "maxComputeWorkGroupCount": job.groups}
        for name, extent in extents.items():
            checks += zip([name] * 3, extent, getattr(self.limits, name), strict=True)
        for name, amount, limit in checks:
            if amount > limit:
                raise UnsupportedError(f"{amount} exceeds the device's {name} of {limit}")

    def _for_subgroups_of(self, size: int, invocations: int) -> set[str]:
        """The feature by which a pipeline can ask for that size, if it has to."""
        if "subgroupSizeControl" in self._features:
            control = self._query("SubgroupSizeControl")
            if (
                control.requiredSubgroupSizeStages & vk.VK_SHADER_STAGE_COMPUTE_BIT
                and control.minSubgroupSize <= size <= control.maxSubgroupSize
                and size.bit_count() == 1
                and invocations <= size * control.maxComputeWorkgroupSubgroups
            ):
                return {"subgroupSizeControl"}
        if size != self._query("Subgroup").subgroupSize:
            raise UnsupportedError(f"the device lacks subgroups of {size} invocations")
        return set()

    def _matrix_products(self) -> list[matrix_support.Product]:
        name = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"
        query = ffi.cast(f"PFN_{name}", lib.vkGetInstanceProcAddr(self._instance, name.encode()))
        count = ffi.new("uint32_t*")
        query(self.handle, count, NULL)
        blank = {"sType": vk.VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR}
        listed = ffi.new("VkCooperativeMatrixPropertiesKHR[]", [blank] * count[0])
        query(self.handle, count, listed)
        return [matrix_support.offered(one) for one in listed if one.scope == vk.VK_SCOPE_SUBGROUP_KHR]

    def _query(self, name: str) -> Any:
        part = struct(f"PhysicalDevice{name}Properties")
        lib.vkGetPhysicalDeviceProperties2(self.handle, struct("PhysicalDeviceProperties2", pNext=part))
        return part

    def _subgroup_operations(self) -> set[str]:
        supported = self._query("Subgroup").supportedOperations
        return {name for bit, name in enumerate(features.SUBGROUP_CAPABILITIES) if supported >> bit & 1}

    def _float_controls(self) -> set[str]:
        if "VK_KHR_shader_float_controls" not in self._offers:
            return set()
        part = self._query("FloatControls")
        return {
            name
            for control in features.FLOAT_CONTROLS
            for width in (16, 32, 64)
            if getattr(part, f"shader{control}Float{width}")
            for name in (f"shader{control}", f"shader{control}Float{width}")
        }

    def _driver(self) -> str:
        if self._version < (1, 2) and "VK_KHR_driver_properties" not in self._offers:
            return f"version {self._properties.driverVersion:#x}"
        part = self._query("Driver")
        return f"{text(part.driverName)} {text(part.driverInfo)}".strip()


def usable_devices(*, bundled: bool) -> list[PhysicalDevice]:
    major, minor = features.API_VERSION
    listed = enumerate_all("vkEnumerateInstanceExtensionProperties", "VkExtensionProperties", NULL)
    # Without this extension, the loader hides drivers that do not fully conform, such as MoltenVK.
    portability = [one.extensionName for one in listed if text(one.extensionName) == PORTABILITY_ENUMERATION]
    instance = create(
        "Instance",
        flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if portability else 0,
        pApplicationInfo=struct("ApplicationInfo", apiVersion=major << 22 | minor << 12),
        enabledExtensionCount=len(portability),
        ppEnabledExtensionNames=ffi.new("char*[]", portability),
    )
    handles = enumerate_all("vkEnumeratePhysicalDevices", "VkPhysicalDevice", instance)
    return [
        device for handle in handles if (device := PhysicalDevice(instance, handle, bundled=bundled)).usable
    ]
