"""A logical device with one set of features, and the objects that all of its jobs share."""

from typing import Any

from spvcheck.runtimes.vulkan.api import NULL, check, create, ffi, lib, struct, vk
from spvcheck.runtimes.vulkan.features import FEATURE_STRUCTS
from spvcheck.runtimes.vulkan.jobs import DriverError
from spvcheck.runtimes.vulkan.physical import FeatureChain, PhysicalDevice

FOREVER = 2**64 - 1


class LogicalDevice:
    def __init__(self, physical: PhysicalDevice, enabled: frozenset[str]) -> None:
        self.limits = physical.limits
        self.enabled = enabled
        self.get_address = None
        chain = FeatureChain((s for s in FEATURE_STRUCTS if enabled.intersection(s.members)), enabled)
        extensions = [ffi.new("char[]", name.encode()) for name in sorted(enabled) if name.startswith("VK_")]
        family, priority = physical.queue_family, ffi.new("float*", 1.0)
        queue = struct(
            "DeviceQueueCreateInfo", queueFamilyIndex=family, queueCount=1, pQueuePriorities=priority
        )
        self.handle = create(
            "Device",
            physical.handle,
            pNext=chain.head,
            queueCreateInfoCount=1,
            pQueueCreateInfos=queue,
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=ffi.new("char*[]", extensions),
        )
        if "bufferDeviceAddress" in enabled:
            suffix = b"KHR" if "VK_KHR_buffer_device_address" in enabled else b""
            function = lib.vkGetDeviceProcAddr(self.handle, b"vkGetBufferDeviceAddress" + suffix)
            self.get_address = ffi.cast("PFN_vkGetBufferDeviceAddress", function)
        self._queue = ffi.new("VkQueue*")
        lib.vkGetDeviceQueue(self.handle, family, 0, self._queue)
        self._pool = create("CommandPool", self.handle, queueFamilyIndex=family)
        self._commands = ffi.new("VkCommandBuffer*")
        info = struct("CommandBufferAllocateInfo", commandPool=self._pool, commandBufferCount=1)
        check("vkAllocateCommandBuffers", self.handle, info, self._commands)
        self._fence = create("Fence", self.handle)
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
        info = struct("CommandBufferBeginInfo", flags=vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)
        check("vkBeginCommandBuffer", self._commands[0], info)
        return self._commands[0]

    def finish(self) -> None:
        """Run what was recorded and wait until the host can read its writes. The parent has the timeout."""
        written, read = vk.VK_ACCESS_SHADER_WRITE_BIT, vk.VK_ACCESS_HOST_READ_BIT
        barrier = struct("MemoryBarrier", srcAccessMask=written, dstAccessMask=read)
        stages = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_HOST_BIT
        lib.vkCmdPipelineBarrier(self._commands[0], *stages, 0, 1, barrier, 0, NULL, 0, NULL)
        check("vkEndCommandBuffer", self._commands[0])
        submit = struct("SubmitInfo", commandBufferCount=1, pCommandBuffers=self._commands)
        check("vkQueueSubmit", self._queue[0], 1, submit, self._fence)
        check("vkWaitForFences", self.handle, 1, [self._fence], True, FOREVER)
        check("vkResetFences", self.handle, 1, [self._fence])
        check("vkResetCommandPool", self.handle, self._pool, 0)

    def close(self) -> None:
        lib.vkDestroyFence(self.handle, self._fence, NULL)
        lib.vkDestroyCommandPool(self.handle, self._pool, NULL)
        lib.vkDestroyDevice(self.handle, NULL)
