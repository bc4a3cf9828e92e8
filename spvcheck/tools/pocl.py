"""PoCL, which runs OpenCL on the CPU: installing it, and the variables that make a process use it."""

import os
import platform
from pathlib import Path

from spvcheck.errors import ToolError
from spvcheck.tools.install import ensure


def find_pocl(*, install: bool = True) -> Path:
    """The folder that it is installed in."""
    machine = platform.machine().removeprefix("x86_")
    return ensure(
        "opencl",
        # PoCL links each kernel, and its package does not bring a linker.
        ["pocl-cpu >=7", f"ld_impl_linux-{machine}"],
        what="PoCL (OpenCL on the CPU)",
        otherwise="install an OpenCL driver that takes SPIR-V",
        install=install,
    )


def pocl_environment(prefix: Path) -> dict[str, str]:
    """It names each part, so that PoCL works even if the cache was moved."""
    library, translator = prefix / "lib/libpocl.so", next(prefix.glob("bin/llvm-spirv*"), None)
    if translator is None or not library.exists():
        raise ToolError(f"a part of PoCL is gone. Delete {prefix} to have it installed again.")
    return {
        # Left out and not emptied, which makes pyopencl's loader corrupt its heap.
        **{name: value for name, value in os.environ.items() if name != "OCL_ICD_FILENAMES"},
        "OCL_ICD_VENDORS": str(library),
        "POCL_PATH_LLVM_SPIRV": str(translator),
        "PATH": os.pathsep.join([str(prefix / "bin"), *os.get_exec_path()]),
        # This device computes on the calling thread, with no pool.
        "POCL_DEVICES": "basic",
    }
