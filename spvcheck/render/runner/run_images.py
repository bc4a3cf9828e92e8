"""Sampled images on a Vulkan device."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any


def sampled_image(
    vk: Any,
    device: Any,
    create: Callable[..., Any],
    commands: Any,
    buffer: Any,
    declared: str,
    extent: tuple[int, ...],
) -> Any:
    """The descriptor of an image that `commands` fill from the buffer, where its texels lie row by row."""
    bits, channel = re.findall(r"R(\d+)(f|i|ui)>", declared)[0]
    form = getattr(vk, f"VK_FORMAT_R{bits}_" + {"f": "SFLOAT", "i": "SINT", "ui": "UINT"}[channel])
    size, general = vk.VkExtent3D(*(*extent, 1, 1)[:3]), vk.VK_IMAGE_LAYOUT_GENERAL
    usage, kind = vk.VK_IMAGE_USAGE_SAMPLED_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT, len(extent) - 1
    image = create(
        "Image", imageType=kind, format=form, extent=size, mipLevels=1, arrayLayers=1, samples=1, usage=usage
    )
    needs = vk.vkGetImageMemoryRequirements(device, image)
    info = vk.VkMemoryAllocateInfo(
        allocationSize=needs.size, memoryTypeIndex=needs.memoryTypeBits.bit_length() - 1
    )
    vk.vkBindImageMemory(device, image, vk.vkAllocateMemory(device, info, None), 0)
    whole = vk.VkImageSubresourceRange(vk.VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1)

    def wait(layout: int) -> None:
        access, stages = (
            vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
            vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
        )
        barrier = vk.VkImageMemoryBarrier(
            srcAccessMask=access,
            dstAccessMask=access,
            oldLayout=layout,
            newLayout=general,
            image=image,
            subresourceRange=whole,
        )
        vk.vkCmdPipelineBarrier(commands, stages, stages, 0, 0, None, 0, None, 1, [barrier])

    wait(vk.VK_IMAGE_LAYOUT_UNDEFINED)
    layers = vk.VkImageSubresourceLayers(vk.VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1)
    copy = vk.VkBufferImageCopy(imageSubresource=layers, imageExtent=size)
    vk.vkCmdCopyBufferToImage(commands, buffer, image, general, 1, [copy])
    wait(general)
    view = create("ImageView", image=image, viewType=kind, format=form, subresourceRange=whole)
    return vk.VkDescriptorImageInfo(create("Sampler"), view, general)
