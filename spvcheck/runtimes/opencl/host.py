"""The child process that loads the OpenCL drivers.

It answers its first message with its devices, and is told which one to use. Then it answers each job with
the final bytes, or with a text that says why the device cannot run it.
"""

import os
import shutil
import signal
import warnings
from collections.abc import Iterator
from math import prod
from multiprocessing.connection import Connection
from pathlib import Path

import pyopencl as cl

from spvcheck.errors import ToolError
from spvcheck.runtimes.opencl.messages import KernelJob, OpenClDevice
from spvcheck.runtimes.vulkan.jobs import UnsupportedError
from spvcheck.tools.child import connect


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore", cl.CompilerWarning)
    scratch = Path(os.environ["POCL_CACHE_DIR"])

    def leave() -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)  # A driver's exit handlers can hang.

    connection = connect(leave)
    try:
        _serve(connection, scratch)
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        connection.send(ToolError(f"the OpenCL runner failed: {error}"))
    leave()


def _serve(connection: Connection, scratch: Path) -> None:
    bundled = connection.recv()
    devices = list(_devices())
    connection.send([_describe(device, bundled=bundled) for device in devices])
    queue = cl.CommandQueue(cl.Context([devices[connection.recv()]]))
    while True:
        job = connection.recv()
        answer: list[list[bytes]] | str
        try:
            answer = _run(queue, job)
        except UnsupportedError as error:
            answer = str(error)
        except cl.Error as error:
            answer = f"the driver refused it: {_brief(str(error), scratch)}"
        # Even with its cache off, PoCL leaves files of each build.
        for file in scratch.glob("tempfile*"):
            file.unlink()
        connection.send(answer)


def _brief(message: str, scratch: Path) -> str:
    """The failed call, and the first line of the build log that is the same from run to run."""
    first, *log = filter(None, map(str.strip, message.splitlines()))
    causes = (line for line in log if not line.startswith(("Build on", "(")) and str(scratch) not in line)
    return ": ".join(filter(None, (first.partition(" - ")[0], next(causes, None))))


def _devices() -> Iterator[cl.Device]:
    """Those that take SPIR-V and keep to the precision of the full profile."""
    for platform in cl.get_platforms():
        for device in platform.get_devices():
            takes_spirv = "cl_khr_il_program" in device.extensions or device.version.split()[1] >= "2.1"
            if takes_spirv and "SPIR-V" in str(device.il_version) and device.profile == "FULL_PROFILE":
                yield device


def _describe(device: cl.Device, *, bundled: bool) -> OpenClDevice:
    offers = {*device.extensions.split(), *str(device.il_version).split()}
    platform = device.platform.name.replace("Portable Computing Language", "PoCL")
    return OpenClDevice(
        f"{device.name} ({platform})",
        "cpu" if device.type & cl.device_type.CPU else "discrete",
        f"{platform} {device.driver_version}",
        device.version.split()[1],
        bundled,
        offers=frozenset(offers),
        address_bits=device.address_bits,
    )


def _run(queue: cl.CommandQueue, job: KernelJob) -> list[list[bytes]]:
    kernel = cl.Kernel(cl.Program(queue.context, job.binary).build(), job.entry)
    _check_limits(queue.device, kernel, job)
    invocations = tuple(size * count for size, count in zip(job.workgroup, job.groups, strict=True))
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    finals = []
    for trial in job.trials:
        contents = list(map(bytearray, trial))
        buffers = {
            number: cl.Buffer(queue.context, flags, hostbuf=content)
            for number, content in enumerate(contents)
            if number not in job.by_value
        }
        for number, content in enumerate(contents):
            kernel.set_arg(number, buffers[number] if number in buffers else content[: job.by_value[number]])
        cl.enqueue_nd_range_kernel(queue, kernel, invocations, job.workgroup).wait()
        for number, buffer in buffers.items():
            cl.enqueue_copy(queue, contents[number], buffer)
        finals.append(list(map(bytes, contents)))
    return finals


def _check_limits(device: cl.Device, kernel: cl.Kernel, job: KernelJob) -> None:
    most = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
    shared = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device)
    checks = [
        ("CL_KERNEL_WORK_GROUP_SIZE", prod(job.workgroup), most),
        ("CL_DEVICE_LOCAL_MEM_SIZE", shared, device.local_mem_size),
        *zip(["CL_DEVICE_MAX_WORK_ITEM_SIZES"] * 3, job.workgroup, device.max_work_item_sizes, strict=False),
    ]
    for name, amount, limit in checks:
        if amount > limit:
            raise UnsupportedError(f"{amount} exceeds the device's {name} of {limit}")
