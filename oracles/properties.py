"""The properties that the oracles check. A finding of any other, as from a later version, is never fixed."""

PROPERTIES = frozenset([
    # Of every case.
    "no-crash", "terminates", "valid-ir",
    # Of types.
    "alignment", "emulation-off", "explicit-layout", "image-format", "in-bounds", "keeps-values", "length",
    "memory-space", "no-overlap", "no-wrap", "target-allows", "valid-type",
    # Of binaries.
    "access-alignment", "atomic-scope", "atomic-update", "barrier-scope", "barrier-semantics",
    "defined-binary", "own-binding", "portable-layout", "rounding-mode", "same-result", "valid-binary",
    "within-target", "argument-type", "group-scope",
    # Of the SPIR-V dialect.
    "accepts-valid-types", "block-layout", "memory-space-map", "minimal-triple", "print-then-parse",
    "refuses-invalid-types", "serialization-keeps-triple", "serialization-keeps-types", "sufficient-triple",
    "keeps-meaning", "target-lookup",
    # Of the deserializer.
    "accepts-valid-binaries", "deserialization-keeps-meaning", "deserialization-keeps-validity",
    "valid-deserialized-ir",
    # Of round trips.
    "bytecode-keeps-module", "custom-form-keeps-module", "deserialization-keeps-module",
    "generic-form-keeps-module", "round-trip-keeps-meaning", "serialization-keeps-meaning",
    "serialization-keeps-module", "serializes-valid-modules",
    # Of its conversion to the LLVM dialect.
    "same-result-in-llvm",
])  # fmt: skip
