"""Listing OpenCL devices, and running jobs on one in a child process."""

import os
import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from spvcheck.errors import ToolError
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.runtimes.driver_process import DriverProcess, Trials
from spvcheck.runtimes.opencl.messages import KernelJob, OpenClDevice
from spvcheck.runtimes.opencl.pocl_faults import with_scalar_sines
from spvcheck.runtimes.runtime import DeviceLostError
from spvcheck.tools.child import Child, ChildLostError
from spvcheck.tools.pocl import find_pocl, pocl_environment

START_SECONDS = 120
GROWTH_BYTES = 300 << 20
"""More than for Vulkan, as PoCL takes seconds to start."""

_HOST = "spvcheck.runtimes.opencl.host"
_SYSTEM_DRIVERS = Path("/etc/OpenCL/vendors")
_DRIVER_VARIABLES = ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH")


def opencl_devices(*, install: bool) -> list[OpenClDevice]:
    """Those that take SPIR-V, GPUs first. PoCL is installed only if the system has none.

    Raises ToolError if there is none.
    """
    devices: list[OpenClDevice] = []
    if any(map(os.environ.get, _DRIVER_VARIABLES)) or any(_SYSTEM_DRIVERS.glob("*.icd")):
        with suppress(ToolError):
            devices += _listed(bundled=False)
    try:
        find_pocl(install=install and not devices)
        devices += _listed(bundled=True)
    except ToolError:
        if not devices:
            raise
    return sorted(devices, key=lambda device: (device.kind == "cpu", not device.bundled))


def _listed(*, bundled: bool) -> list[OpenClDevice]:
    with TemporaryDirectory(prefix="spvcheck-opencl-") as scratch:
        child, devices = _start(scratch, bundled=bundled)
        child.close()
    if not devices:
        raise ToolError("no OpenCL device takes SPIR-V")
    return devices


def _start(scratch: str, *, bundled: bool) -> tuple[Child, list[OpenClDevice]]:
    """Either PoCL from the cache or the system's drivers, which bring other builds of its libraries."""
    variables = {
        **(pocl_environment(find_pocl(install=False)) if bundled else os.environ),
        "POCL_CACHE_DIR": scratch,
        "POCL_KERNEL_CACHE": "0",
        "PYOPENCL_NO_CACHE": "1",
    }
    child = Child("the driver", _HOST, variables)
    try:
        return child, child.ask(bundled, START_SECONDS)
    except (ChildLostError, ToolError) as error:
        raise ToolError(f"OpenCL does not start: {error}") from error


class OpenClRunner:
    """Runs jobs on `device`, one at a time, each built and run within `seconds`."""

    def __init__(self, device: OpenClDevice, *, seconds: float = 30) -> None:
        self.device = device
        self._scratch = TemporaryDirectory(prefix="spvcheck-opencl-", ignore_cleanup_errors=True)
        self.process = DriverProcess(self._working_child, seconds, GROWTH_BYTES)
        self._why_broken: str | None = None

    def run(self, job: KernelJob) -> Trials:
        """Raises UnsupportedError or DriverError, or DeviceLostError if the device runs no kernel at all."""
        if self.device.driver.startswith("PoCL"):
            job = replace(job, binary=with_scalar_sines(job.binary))
        return self.process.run(job)

    def close(self) -> None:
        self.process.close()
        self._scratch.cleanup()

    def _working_child(self) -> Child:
        """It has run a first job, for which PoCL takes seconds, and which shows a broken installation."""
        if self._why_broken:
            raise DeviceLostError(self._why_broken)
        child, devices = _start(self._scratch.name, bundled=self.device.bundled)
        try:
            child.send(devices.index(self.device))
            answer = child.ask(smallest_job(self.device), START_SECONDS)
        except (ValueError, ChildLostError, ToolError) as error:
            answer = "it is gone" if isinstance(error, ValueError) else str(error)
        if answer == [[struct.pack("<I", 1)]]:
            return child
        child.close()
        cause = answer if isinstance(answer, str) else "it leaves its buffer unwritten"
        self._why_broken = f"{self.device.name} cannot run even a kernel of one store: {cause}"
        raise DeviceLostError(self._why_broken)


def smallest_job(device: OpenClDevice) -> KernelJob:
    """It stores a 1."""
    main, void, integer, pointer, signature, one, buffer, label = range(1, 9)
    addresses, kernel, opencl, cross_workgroup = 4, 6, 2, 5
    instructions = (
        Instruction("OpCapability", (addresses,)),
        Instruction("OpCapability", (kernel,)),
        Instruction("OpMemoryModel", (device.address_bits // 32, opencl)),
        Instruction("OpEntryPoint", (kernel, main, ord("k"))),
        Instruction("OpTypeVoid", (void,)),
        Instruction("OpTypeInt", (integer, 32, 0)),
        Instruction("OpTypePointer", (pointer, cross_workgroup, integer)),
        Instruction("OpTypeFunction", (signature, void, pointer)),
        Instruction("OpConstant", (integer, one, 1)),
        Instruction("OpFunction", (void, main, 0, signature)),
        Instruction("OpFunctionParameter", (pointer, buffer)),
        Instruction("OpLabel", (label,)),
        Instruction("OpStore", (buffer, one)),
        Instruction("OpReturn"),
        Instruction("OpFunctionEnd"),
    )
    return KernelJob(Binary((1, 0), label + 1, instructions).encode(), "k", [[bytes(4)]])
