"""The compilers that are tested. Each implements `compiler.Compiler`."""

COMPILERS = {
    "mlir": "spvcheck.compilers.mlir_opt:MlirOpt",
    "iree": "spvcheck.compilers.iree_opt:IreeOpt",
    "reference": "spvcheck.compilers.reference:Reference",
}
"""By the name that `--subject` takes. Each is imported on first use, so that commands start quickly."""
