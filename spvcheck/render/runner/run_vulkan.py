"""One dispatch on a Vulkan device."""

from __future__ import annotations

import contextlib
import ctypes
import re
from typing import Any

from spvcheck.render.runner.run_basics import CACHED_TOOLS, set_up_lavapipe
from spvcheck.render.runner.run_kernel import HostArgument, HostMemory

# The sType of the features of each version and extension. The binding is too old to name them.
CORE_FEATURES = {(1, 2): (49, 51), (1, 3): (53,)}
EXTENSION_FEATURES = {
    "VK_EXT_shader_atomic_float": 1000260000,
    "VK_EXT_shader_atomic_float2": 1000273000,
    "VK_KHR_cooperative_matrix": 1000506000,
    "VK_KHR_shader_bfloat16": 1000141000,
}


def open_device(vk: Any, name: str, lanes: int | None) -> tuple[Any, Any, int]:
    """With all of its features. A CPU device goes first, as a faulty shader cannot harm it."""
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
    devices = [
        (one, vk.vkGetPhysicalDeviceProperties(one)) for one in vk.vkEnumeratePhysicalDevices(instance)
    ]
    if not (named := [pair for pair in devices if name.lower() in pair[1].deviceName.lower()]):
        raise LookupError(f"no Vulkan device is named {name}")
    physical, about = min(named, key=lambda pair: pair[1].deviceType != vk.VK_PHYSICAL_DEVICE_TYPE_CPU)
    subgroups = vk.VkPhysicalDeviceSubgroupProperties()
    properties = vk.VkPhysicalDeviceProperties2(pNext=subgroups)
    vk.lib.vkGetPhysicalDeviceProperties2(physical, vk.ffi.addressof(properties))
    if lanes and subgroups.subgroupSize != lanes:
        raise LookupError(f"this needs a device with subgroups of {lanes}, such as lavapipe")

    offered = [one.extensionName for one in vk.vkEnumerateDeviceExtensionProperties(physical, None)]
    extensions = [one for one in offered if one in EXTENSION_FEATURES]
    core = (
        kinds for since, kinds in CORE_FEATURES.items() if about.apiVersion >= vk.VK_MAKE_VERSION(*since, 0)
    )
    kinds = [1000059000, *sum(core, ()), *(EXTENSION_FEATURES[one] for one in extensions)]
    chain = vk.ffi.new("VkPhysicalDeviceFeatures2[]", len(kinds))  # Each has room for any of the others.
    for number, kind in enumerate(kinds):
        chain[number].sType = kind
        chain[number].pNext = chain + number + 1 if kinds[number + 1 :] else vk.ffi.NULL
    vk.lib.vkGetPhysicalDeviceFeatures2(physical, chain)
    chain[0].features.robustBufferAccess = False  # It would hide an access out of bounds.
    families = vk.vkGetPhysicalDeviceQueueFamilyProperties(physical)
    family = next(at for at, one in enumerate(families) if one.queueFlags & vk.VK_QUEUE_COMPUTE_BIT)
    queues = [vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])]
    info = vk.VkDeviceCreateInfo(pNext=chain, pQueueCreateInfos=queues, ppEnabledExtensionNames=extensions)
    return physical, vk.vkCreateDevice(physical, info, None), family


def mapped_buffer(vk: Any, physical: Any, device: Any, content: bytes) -> tuple[Any, Any]:
    usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    usage |= vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    buffer = vk.vkCreateBuffer(device, vk.VkBufferCreateInfo(size=len(content), usage=usage), None)
    needs, offered = (
        vk.vkGetBufferMemoryRequirements(device, buffer),
        vk.vkGetPhysicalDeviceMemoryProperties(physical),
    )
    flags = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
    allowed = (at for at in range(offered.memoryTypeCount) if needs.memoryTypeBits >> at & 1)
    kind = next(at for at in allowed if offered.memoryTypes[at].propertyFlags & flags == flags)
    memory = vk.vkAllocateMemory(
        device, vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=kind), None
    )
    vk.vkBindBufferMemory(device, buffer, memory, 0)
    mapped = vk.vkMapMemory(device, memory, 0, len(content), 0)
    mapped[:] = content
    return buffer, mapped


def descriptor_type(vk: Any, declared: str) -> Any:
    if "image<" in declared:
        return vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER
    return (
        vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
        if "Uniform>" in declared
        else vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
    )


def on_vulkan(
    module: str,
    binary: bytes,
    arguments: list[HostArgument],
    name: str,
    groups: tuple[int, ...],
    lanes: int | None = None,
    image: Any = None,
) -> list[tuple[HostMemory, bytes]]:
    """Argument i is at binding i. One that has no binding is the push constants. `image` makes images."""
    set_up_lavapipe(name, lanes)
    with contextlib.suppress(OSError):
        ctypes.CDLL(str(CACHED_TOOLS / "vulkan/lib/libvulkan.so.1"))
    try:
        import vulkan as vk

        physical, device, family = open_device(vk, name, lanes)
    except (ImportError, LookupError):
        raise
    except Exception as error:
        raise OSError(f"{error!r}: install a Vulkan loader and a driver, such as lavapipe") from error

    bound = dict(re.findall(r"GlobalVariable \S+ bind\(0, (\d+)\).* : (.*)", module))
    pushed = "".join(re.findall(r"GlobalVariable .* : (.*PushConstant>)", module))
    memories = [HostMemory(one, bound.get(str(at), pushed)) for at, one in enumerate(arguments)]
    buffers = [mapped_buffer(vk, physical, device, one.initial) for one in memories]
    constants = b"".join(one.initial for one in memories if one.declared == pushed)
    kinds = dict(enumerate(descriptor_type(vk, one.declared) for one in memories))
    stage, point = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.VK_PIPELINE_BIND_POINT_COMPUTE

    def create(kind: str, **members: Any) -> Any:
        return getattr(vk, f"vkCreate{kind}")(device, getattr(vk, f"Vk{kind}CreateInfo")(**members), None)

    bindings = [vk.VkDescriptorSetLayoutBinding(at, kind, 1, stage) for at, kind in kinds.items()]
    set_layout = create("DescriptorSetLayout", pBindings=bindings)
    ranges = [vk.VkPushConstantRange(stage, 0, len(constants))] if constants else None
    layout = create("PipelineLayout", pSetLayouts=[set_layout], pPushConstantRanges=ranges)
    shader = create("ShaderModule", codeSize=len(binary), pCode=binary)
    entry = vk.VkPipelineShaderStageCreateInfo(stage=stage, module=shader, pName="kernel")
    info = vk.VkComputePipelineCreateInfo(stage=entry, layout=layout)
    pipeline = vk.vkCreateComputePipelines(device, vk.VK_NULL_HANDLE, 1, [info], None)[0]

    pool = create(
        "DescriptorPool", maxSets=1, pPoolSizes=[vk.VkDescriptorPoolSize(one, 1) for one in kinds.values()]
    )
    sets = vk.vkAllocateDescriptorSets(
        device, vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout])
    )
    info = vk.VkCommandBufferAllocateInfo(
        commandPool=create("CommandPool", queueFamilyIndex=family), commandBufferCount=1
    )
    commands = vk.vkAllocateCommandBuffers(device, info)[0]
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    for at, kind in kinds.items():
        buffer, memory, extent = buffers[at][0], memories[at], arguments[at].extent
        views = {"pBufferInfo": [vk.VkDescriptorBufferInfo(buffer, 0, len(memory.initial))]}
        if extent:
            views = {"pImageInfo": [image(vk, device, create, commands, buffer, memory.declared, extent)]}
        write = vk.VkWriteDescriptorSet(
            dstSet=sets[0], dstBinding=at, descriptorCount=1, descriptorType=kind, **views
        )
        vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)

    vk.vkCmdBindPipeline(commands, point, pipeline)
    vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, sets, 0, None)
    if constants:
        vk.vkCmdPushConstants(commands, layout, stage, 0, len(constants), vk.ffi.from_buffer(constants))
    vk.vkCmdDispatch(commands, *groups)
    barrier = vk.VkMemoryBarrier(
        srcAccessMask=vk.VK_ACCESS_SHADER_WRITE_BIT, dstAccessMask=vk.VK_ACCESS_HOST_READ_BIT
    )
    stages = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_HOST_BIT
    vk.vkCmdPipelineBarrier(commands, *stages, 0, 1, [barrier], 0, None, 0, None)
    vk.vkEndCommandBuffer(commands)
    queue = vk.vkGetDeviceQueue(device, family, 0)
    vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], vk.VK_NULL_HANDLE)
    vk.vkQueueWaitIdle(queue)
    return [(memory, bytes(buffers[at][1])) for at, memory in enumerate(memories)]
