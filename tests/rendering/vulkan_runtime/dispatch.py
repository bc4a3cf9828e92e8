"""Runs the launch that runtime.c wrote on the device, and prints the buffers."""

import struct
import sys

from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.runtimes.vulkan.jobs import Job, Resource

if __name__ == "__main__":
    with open("launch.bin", "rb") as file:
        groups, parts = struct.unpack("3q", file.read(24)), []
        while size := file.read(8):
            parts.append(file.read(*struct.unpack("q", size)))
    binary, *buffers = parts
    resources = tuple(Resource("storage", binding) for binding in range(len(buffers)))
    with Toolchain(make_setup(subject="reference")) as toolchain:
        (after,) = toolchain.runner.run(Job(binary, "kernel", resources, [buffers], groups=groups))
    sys.stdout.buffer.write(b"".join(after))
