"""The runtimes that run a compiled kernel: Vulkan and the CPU."""
