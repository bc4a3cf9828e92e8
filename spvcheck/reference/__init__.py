"""The reference lowering, op semantics and the SPIR-V emitter. Pure: no processes, no files."""
