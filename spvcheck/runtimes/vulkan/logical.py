"""A logical device with one set of features, and the objects that all of its jobs share."""

from typing import Any

from spvcheck.runtimes.vulkan.api import NULL, check, create, ffi, lib, strings, vk
from spvcheck.runtimes.vulkan.features import FEATURE_STRUCTS
from spvcheck.runtimes.vulkan.jobs import DriverError
from spvcheck.runtimes.vulkan.physical import FeatureChain, PhysicalDevice

FOREVER = 2**64 - 1


class LogicalDevice:
    def __init__(self, physical: PhysicalDevice, enabled: frozenset[str]) -> None:
        self.limits = physical.limits
        chain = FeatureChain((s for s in FEATURE_STRUCTS if enabled.intersection(s.members)), enabled)
        extensions = strings(sorted(name for name in enabled if name.startswith("VK_")))
        priority = ffi.new("float*", 1.0)
        queue_info = {
            "sType": vk.VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
            "queueFamilyIndex": physical.queue_family,
            "queueCount": 1,
            "pQueuePriorities": priority,
        }
        self.handle = create(
            "Device",
            physical.handle,
            sType=vk.VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
            pNext=chain.head,
            queueCreateInfoCount=1,
            pQueueCreateInfos=ffi.new("VkDeviceQueueCreateInfo*", queue_info),
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=ffi.new("char*[]", extensions),
        )
        self._queue = ffi.new("VkQueue*")
        lib.vkGetDeviceQueue(self.handle, physical.queue_family, 0, self._queue)
        self._pool = create(
            "CommandPool",
            self.handle,
            sType=vk.VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
            queueFamilyIndex=physical.queue_family,
        )
        self._commands = ffi.new("VkCommandBuffer*")
        info = {
            "sType": vk.VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
            "commandPool": self._pool,
            "commandBufferCount": 1,
        }
        check(
            "vkAllocateCommandBuffers",
            self.handle,
            ffi.new("VkCommandBufferAllocateInfo*", info),
            self._commands,
        )
        self._fence = create("Fence", self.handle, sType=vk.VK_STRUCTURE_TYPE_FENCE_CREATE_INFO)
        self._memory = ffi.new("VkPhysicalDeviceMemoryProperties*")
        lib.vkGetPhysicalDeviceMemoryProperties(physical.handle, self._memory)

    def host_memory_type(self, allowed: int) -> int:
        """A coherent, mappable memory type among the `allowed` bits; a cached one reads back faster."""
        coherent = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
        for flags in (coherent | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT, coherent):
            for index in range(self._memory.memoryTypeCount):
                if allowed >> index & 1 and self._memory.memoryTypes[index].propertyFlags & flags == flags:
                    return index
        raise DriverError("the device has no memory that the host can map")

    def begin(self) -> Any:
        """The command buffer, ready for recording."""
        info = ffi.new("VkCommandBufferBeginInfo*", [vk.VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO])
        info.flags = vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        check("vkBeginCommandBuffer", self._commands[0], info)
        return self._commands[0]

    def finish(self) -> None:
        """Run what was recorded and wait until the host can read its writes. The parent keeps the time."""
        barrier = ffi.new("VkMemoryBarrier*", [vk.VK_STRUCTURE_TYPE_MEMORY_BARRIER])
        barrier.srcAccessMask, barrier.dstAccessMask = (
            vk.VK_ACCESS_SHADER_WRITE_BIT,
            vk.VK_ACCESS_HOST_READ_BIT,
        )
        stages = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_HOST_BIT
        lib.vkCmdPipelineBarrier(self._commands[0], *stages, 0, 1, barrier, 0, NULL, 0, NULL)
        check("vkEndCommandBuffer", self._commands[0])
        submit = ffi.new("VkSubmitInfo*", [vk.VK_STRUCTURE_TYPE_SUBMIT_INFO])
        submit.commandBufferCount, submit.pCommandBuffers = 1, self._commands
        check("vkQueueSubmit", self._queue[0], 1, submit, self._fence)
        check("vkWaitForFences", self.handle, 1, [self._fence], True, FOREVER)
        check("vkResetFences", self.handle, 1, [self._fence])
        check("vkResetCommandPool", self.handle, self._pool, 0)

    def close(self) -> None:
        lib.vkDestroyFence(self.handle, self._fence, NULL)
        lib.vkDestroyCommandPool(self.handle, self._pool, NULL)
        lib.vkDestroyDevice(self.handle, NULL)
