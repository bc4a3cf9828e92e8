"""Types, targets and kernels as frozen values; parsing and printing."""
