"""Finding, installing and running mlir-opt, SPIRV-Tools and Vulkan."""
