"""Types, targets, kernels, modules and binaries as frozen values; parsing and printing."""
