"""The compilers that are tested: mlir-opt with its releases, and the reference lowering."""
