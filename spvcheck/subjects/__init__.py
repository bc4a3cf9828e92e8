"""What is tested: a real mlir-opt, or the reference lowering."""
