"""OpenCL, through pyopencl in a child process."""
