"""spvcheck finds faults in MLIR's lowering to SPIR-V. docs/api.md names what is public."""

__version__ = "0.1.0"
