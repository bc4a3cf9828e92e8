"""Terms over bit-vectors, in which source ops and SPIR-V instructions both give their meaning."""
