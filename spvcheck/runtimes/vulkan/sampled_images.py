"""Images for a job, each filled from the job's buffer before the shader reads it."""

from collections.abc import Callable
from typing import Any

from spvcheck.runtimes.vulkan.api import NULL, check, ffi, lib, struct, vk
from spvcheck.runtimes.vulkan.jobs import Image

_CHANNELS = {"f": "SFLOAT", "i": "SINT", "ui": "UINT"}
_WHOLE = {"aspectMask": vk.VK_IMAGE_ASPECT_COLOR_BIT, "layerCount": 1}


class SampledImages:
    """`create` and `allocate` give objects that last until the job ends."""

    def __init__(
        self, device: Any, commands: Any, create: Callable[..., Any], allocate: Callable[[Any, int], Any]
    ) -> None:
        self._device, self._commands, self._create, self._allocate = device, commands, create, allocate

    def bind(self, descriptor_set: Any, binding: int, image: Image, buffer: Any, offset: int) -> None:
        """The texels lie row by row in the buffer, from that offset."""
        format_ = getattr(vk, f"VK_FORMAT_{image.format[:3]}_{_CHANNELS[image.format[3:]]}")
        extent, rank = (*image.extent, 1, 1)[:3], len(image.extent)
        handle = self._create(
            "Image",
            imageType=getattr(vk, f"VK_IMAGE_TYPE_{rank}D"),
            format=format_,
            extent=extent,
            mipLevels=1,
            arrayLayers=1,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            usage=vk.VK_IMAGE_USAGE_SAMPLED_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
        )
        needs = ffi.new("VkMemoryRequirements*")
        lib.vkGetImageMemoryRequirements(self._device, handle, needs)
        memory = self._allocate(needs, (needs.memoryTypeBits & -needs.memoryTypeBits).bit_length() - 1)
        check("vkBindImageMemory", self._device, handle, memory, 0)
        self._fill(handle, extent, buffer, offset)
        view = self._create(
            "ImageView",
            image=handle,
            viewType=getattr(vk, f"VK_IMAGE_VIEW_TYPE_{rank}D"),
            format=format_,
            subresourceRange={**_WHOLE, "levelCount": 1},
        )
        write = struct(
            "WriteDescriptorSet",
            dstSet=descriptor_set,
            dstBinding=binding,
            descriptorCount=1,
            descriptorType=vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
            pImageInfo=ffi.new(
                "VkDescriptorImageInfo*", (self._create("Sampler"), view, vk.VK_IMAGE_LAYOUT_GENERAL)
            ),
        )
        lib.vkUpdateDescriptorSets(self._device, 1, write, 0, NULL)

    def _fill(self, handle: Any, extent: tuple[int, ...], buffer: Any, offset: int) -> None:
        transfer, written = vk.VK_PIPELINE_STAGE_TRANSFER_BIT, vk.VK_ACCESS_TRANSFER_WRITE_BIT
        self._wait(handle, vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, transfer, dstAccessMask=written)
        copy = ffi.new(
            "VkBufferImageCopy*", {"bufferOffset": offset, "imageSubresource": _WHOLE, "imageExtent": extent}
        )
        lib.vkCmdCopyBufferToImage(self._commands, buffer, handle, vk.VK_IMAGE_LAYOUT_GENERAL, 1, copy)
        self._wait(
            handle,
            transfer,
            vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
            srcAccessMask=written,
            dstAccessMask=vk.VK_ACCESS_SHADER_READ_BIT,
            oldLayout=vk.VK_IMAGE_LAYOUT_GENERAL,
        )

    def _wait(self, handle: Any, earlier: int, later: int, **members: int) -> None:
        barrier = struct(
            "ImageMemoryBarrier",
            image=handle,
            newLayout=vk.VK_IMAGE_LAYOUT_GENERAL,
            subresourceRange={**_WHOLE, "levelCount": 1},
            **members,
        )
        lib.vkCmdPipelineBarrier(self._commands, earlier, later, 0, 0, NULL, 0, NULL, 1, barrier)
