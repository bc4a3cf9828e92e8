"""Interpreting, printing and emitting kernels. What each op means is in `reference.ops`."""
