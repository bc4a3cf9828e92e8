"""Running compute shaders on a Vulkan device, in a process of its own."""
