"""What a SPIR-V binary does in one invocation, as terms."""
