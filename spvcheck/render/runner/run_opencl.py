"""One launch on an OpenCL device."""

from __future__ import annotations

import os
import re

from spvcheck.render.runner.run_basics import CACHED_TOOLS
from spvcheck.render.runner.run_kernel import HostArgument, HostMemory


def set_up_pocl() -> None:
    """A cached copy, unless the environment names a driver."""
    prefix = CACHED_TOOLS / "opencl"
    translator = next(prefix.glob("bin/llvm-spirv*"), None)
    if translator and not {"OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"} & os.environ.keys():
        os.environ["OCL_ICD_VENDORS"] = str(prefix / "lib/libpocl.so")
        os.environ["POCL_PATH_LLVM_SPIRV"] = str(translator)
        os.environ["PATH"] = os.pathsep.join([str(prefix / "bin"), *os.get_exec_path()])


def on_opencl(
    module: str,
    binary: bytes,
    arguments: list[HostArgument],
    name: str,
    groups: tuple[int, ...],
    workgroup: tuple[int, ...],
) -> list[tuple[HostMemory, bytes]]:
    if not name:
        set_up_pocl()
    import pyopencl as cl

    try:
        devices = (one for platform in cl.get_platforms() for one in platform.get_devices())
        device = next(
            one
            for one in devices
            if name.lower() in one.name.lower()
            and "cl_khr_il_program" in one.extensions
            and one.address_bits == 64
        )
    except (cl.Error, StopIteration) as error:
        raise OSError(
            f"install an OpenCL driver {name} that takes SPIR-V, such as conda-forge's pocl"
        ) from error
    queue = cl.CommandQueue(cl.Context([device]))
    kernel = cl.Kernel(cl.Program(queue.context, binary).build(), "kernel")

    parameters = re.split(r"%arg\d+: ", re.findall(r"func @kernel\((.*?)\) \"", module)[0])[1:]
    memories = [HostMemory(one, parameters[at]) for at, one in enumerate(arguments)]
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(queue.context, flags, hostbuf=one.initial) for one in memories]
    for at, one in enumerate(memories):
        kernel.set_arg(at, buffers[at] if ".ptr<" in one.declared else one.initial[: one.width // 8])
    cl.enqueue_nd_range_kernel(
        queue, kernel, tuple(size * groups[at] for at, size in enumerate(workgroup)), workgroup
    )
    finals = [bytearray(one.initial) for one in memories]
    for at, final in enumerate(finals):
        cl.enqueue_copy(queue, final, buffers[at])
    return [(memory, bytes(finals[at])) for at, memory in enumerate(memories)]
