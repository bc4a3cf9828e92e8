"""Running one job: all of its trials in one buffer and one submission."""

from collections import Counter
from contextlib import ExitStack
from typing import Any

from spvcheck.runtimes.vulkan.api import NULL, check, create, ffi, lib, struct, vk
from spvcheck.runtimes.vulkan.jobs import Job
from spvcheck.runtimes.vulkan.logical import LogicalDevice
from spvcheck.runtimes.vulkan.sampled_images import SampledImages

DESCRIPTOR_TYPES = {
    "storage": vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    "uniform": vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
    "physical": vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
    "image": vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
}
ADDRESS_BYTES = 16
"""The size of a uniform block that holds an address."""
USAGE_DEVICE_ADDRESS, ALLOCATE_DEVICE_ADDRESS = 0x20000, 0x2
"""Bits that the binding lacks."""
STAGE = vk.VK_SHADER_STAGE_COMPUTE_BIT
BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE


def dispatch(device: LogicalDevice, job: Job, subgroup_size: int | None) -> list[list[bytes]]:
    """The final bytes of each resource in each trial."""
    with ExitStack() as cleanup:
        return _Dispatch(device, job, cleanup).run(subgroup_size)


class _Dispatch:
    def __init__(self, device: LogicalDevice, job: Job, cleanup: ExitStack) -> None:
        self._device, self._job, self._cleanup = device, job, cleanup
        self._bound = {index: one for index, one in enumerate(job.resources) if one.kind != "push"}
        self._push = next((i for i, resource in enumerate(job.resources) if resource.kind == "push"), None)
        limits = device.limits
        alignment = max(limits.minStorageBufferOffsetAlignment, limits.minUniformBufferOffsetAlignment, 64)
        self._spans: list[tuple[int, int]] = []  # The offset and size of each resource within a trial.
        self._stride = 0
        physical = [index for index, one in enumerate(job.resources) if one.kind == "physical"]
        for size in (*job.sizes, *[ADDRESS_BYTES] * len(physical)):
            self._spans.append((self._stride, size))
            self._stride += -(-size // alignment) * alignment
        self._addresses = dict(zip(physical, self._spans[len(job.sizes) :], strict=True))
        del self._spans[len(job.sizes) :]
        self._starts = [index * self._stride for index in range(len(job.trials))]

    def run(self, subgroup_size: int | None) -> list[list[bytes]]:
        job = self._job
        set_layout, layout = self._layouts()
        pipeline = self._pipeline(layout, subgroup_size)
        buffer, memory = self._mapped_buffer(max(self._stride * len(job.trials), 4))
        sets = self._descriptor_sets(set_layout, buffer) if self._bound else None
        commands = self._device.begin()
        images = SampledImages(self._device.handle, commands, self._create, self._allocate)
        lib.vkCmdBindPipeline(commands, BIND_POINT, pipeline)
        for index, (start, trial) in enumerate(zip(self._starts, job.trials, strict=True)):
            for (offset, size), data in zip(self._spans, trial, strict=True):
                memory[start + offset : start + offset + size] = data
            for physical, (offset, size) in self._addresses.items():
                address = self._address(buffer) + start + self._spans[physical][0]
                memory[start + offset : start + offset + size] = address.to_bytes(size, "little")
            if sets is not None:
                for (offset, _), resource in zip(self._spans, job.resources, strict=True):
                    if resource.image:
                        images.bind(sets[index], resource.binding, resource.image, buffer, start + offset)
                lib.vkCmdBindDescriptorSets(commands, BIND_POINT, layout, 0, 1, sets + index, 0, NULL)
            if self._push is not None:
                data = trial[self._push]
                lib.vkCmdPushConstants(commands, layout, STAGE, 0, len(data), ffi.from_buffer(data))
            lib.vkCmdDispatch(commands, *job.groups)
        self._device.finish()
        final = memory[:]
        return [[final[s + offset : s + offset + size] for offset, size in self._spans] for s in self._starts]

    def _create(self, kind: str, **members: Any) -> Any:
        handle = create(kind, self._device.handle, **members)
        self._cleanup.callback(getattr(lib, f"vkDestroy{kind}"), self._device.handle, handle, NULL)
        return handle

    def _address(self, buffer: Any) -> int:
        assert self._device.get_address
        return int(
            self._device.get_address(self._device.handle, struct("BufferDeviceAddressInfo", buffer=buffer))
        )

    def _layouts(self) -> tuple[Any, Any]:
        bindings = [(one.binding, DESCRIPTOR_TYPES[one.kind], 1, STAGE) for one in self._bound.values()]
        set_layout = self._create(
            "DescriptorSetLayout",
            bindingCount=len(bindings),
            pBindings=ffi.new("VkDescriptorSetLayoutBinding[]", bindings),
        )
        ranges = [] if self._push is None else [(STAGE, 0, self._spans[self._push][1])]
        return set_layout, self._create(
            "PipelineLayout",
            setLayoutCount=1,
            pSetLayouts=ffi.new("VkDescriptorSetLayout*", set_layout),
            pushConstantRangeCount=len(ranges),
            pPushConstantRanges=ffi.new("VkPushConstantRange[]", ranges),
        )

    def _pipeline(self, layout: Any, subgroup_size: int | None) -> Any:
        device = self._device.handle
        code = ffi.from_buffer("uint32_t[]", self._job.binary)
        module = self._create("ShaderModule", codeSize=len(self._job.binary), pCode=code)
        entry = ffi.new("char[]", self._job.entry.encode())
        size = NULL
        if subgroup_size:
            size = struct(
                "PipelineShaderStageRequiredSubgroupSizeCreateInfo", requiredSubgroupSize=subgroup_size
            )
        stage = struct("PipelineShaderStageCreateInfo", pNext=size, stage=STAGE, module=module, pName=entry)
        info = struct("ComputePipelineCreateInfo", stage=stage[0], layout=layout)
        pipeline = ffi.new("VkPipeline*")
        check("vkCreateComputePipelines", device, NULL, 1, info, NULL, pipeline)
        self._cleanup.callback(lib.vkDestroyPipeline, device, pipeline[0], NULL)
        return pipeline[0]

    def _allocate(self, needs: Any, memory_type: int, flags: Any = NULL) -> Any:
        info = struct(
            "MemoryAllocateInfo", pNext=flags, allocationSize=needs.size, memoryTypeIndex=memory_type
        )
        memory = ffi.new("VkDeviceMemory*")
        check("vkAllocateMemory", self._device.handle, info, NULL, memory)
        self._cleanup.callback(lib.vkFreeMemory, self._device.handle, memory[0], NULL)
        return memory[0]

    def _mapped_buffer(self, size: int) -> tuple[Any, Any]:
        device = self._device.handle
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
        flags = NULL
        if self._addresses:
            usage |= USAGE_DEVICE_ADDRESS
            flags = struct("MemoryAllocateFlagsInfo", flags=ALLOCATE_DEVICE_ADDRESS)
        buffer = self._create("Buffer", size=size, usage=usage | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT)
        needs = ffi.new("VkMemoryRequirements*")
        lib.vkGetBufferMemoryRequirements(device, buffer, needs)
        memory_type = self._device.host_memory_type(needs.memoryTypeBits)
        memory, address = self._allocate(needs, memory_type, flags), ffi.new("void**")
        check("vkBindBufferMemory", device, buffer, memory, 0)
        check("vkMapMemory", device, memory, 0, size, 0, address)
        mapped = ffi.buffer(address[0], size)
        # So that an out-of-bounds read of the padding does not depend on earlier jobs.
        mapped[:] = bytes(size)
        return buffer, mapped

    def _descriptor_sets(self, set_layout: Any, buffer: Any) -> Any:
        """A set for each trial, each written by one call through a template."""
        device, count, resources = self._device.handle, len(self._starts), self._bound.values()
        kinds = Counter(DESCRIPTOR_TYPES[resource.kind] for resource in resources)
        pool = self._create(
            "DescriptorPool",
            maxSets=count,
            poolSizeCount=len(kinds),
            pPoolSizes=ffi.new("VkDescriptorPoolSize[]", [(kind, n * count) for kind, n in kinds.items()]),
        )
        layouts = ffi.new("VkDescriptorSetLayout[]", [set_layout] * count)
        info = struct(
            "DescriptorSetAllocateInfo", descriptorPool=pool, descriptorSetCount=count, pSetLayouts=layouts
        )
        sets = ffi.new("VkDescriptorSet[]", count)
        check("vkAllocateDescriptorSets", device, info, sets)
        buffers = {index: one for index, one in self._bound.items() if not one.image}
        if not buffers:
            return sets
        step = ffi.sizeof("VkDescriptorBufferInfo")
        entries = [
            (r.binding, 0, 1, DESCRIPTOR_TYPES[r.kind], i * step, step)
            for i, r in enumerate(buffers.values())
        ]
        template = self._create(
            "DescriptorUpdateTemplate",
            descriptorUpdateEntryCount=len(entries),
            pDescriptorUpdateEntries=ffi.new("VkDescriptorUpdateTemplateEntry[]", entries),
            descriptorSetLayout=set_layout,
        )
        spans = [self._addresses.get(index, self._spans[index]) for index in buffers]
        views = ffi.new(
            "VkDescriptorBufferInfo[]",
            [(buffer, start + offset, size) for start in self._starts for offset, size in spans],
        )
        for index in range(count):
            lib.vkUpdateDescriptorSetWithTemplate(device, sets[index], template, views + index * len(spans))
        return sets
