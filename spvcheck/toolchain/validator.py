"""Running spirv-val in the environment that a target stands for."""

from collections.abc import Collection, Iterable

from spvcheck.errors import ToolError
from spvcheck.ir.target import Target
from spvcheck.toolchain import process
from spvcheck.toolchain.discovery import SpirvTools

SECONDS = 60
NEWEST_VERSION = (1, 6)

LAYOUT_FLAGS = {
    "uniformBufferStandardLayout": "--uniform-buffer-standard-layout",
    "scalarBlockLayout": "--scalar-block-layout",
}
"""Vulkan's optional layout features, the weakest first."""

_VULKAN = {
    0: "vulkan1.0",
    1: "vulkan1.1",
    2: "vulkan1.1",
    3: "vulkan1.1",
    4: "vulkan1.1spv1.4",
    5: "vulkan1.2",
}


class ValidatorFailedError(Exception):
    """spirv-val crashed or hung on this binary, which says nothing about the compiler."""


def environment(version: tuple[int, int], *, vulkan: bool) -> str:
    """The lowest environment that takes this version. Only Vulkan's check the layout of blocks."""
    return _VULKAN.get(version[1], "vulkan1.3") if vulkan else f"spv{version[0]}.{min(version[1], 6)}"


def arguments(
    binary: bytes,
    target: Target,
    features: Collection[str] = (),
    *,
    vulkan: bool | None = None,
    lowest: tuple[int, int] = (1, 0),
) -> list[str]:
    """The flags for a binary. One that is newer than its target is judged by its own version."""
    declared = (1, binary[5]) if len(binary) > 6 and binary[6] == 1 else target.version
    vulkan = not target.is_kernel if vulkan is None else vulkan
    name = environment(max(target.version, declared, lowest), vulkan=vulkan)
    return ["--target-env", name, *(flag for feature, flag in LAYOUT_FLAGS.items() if feature in features)]


class Validator:
    def __init__(self, tools: SpirvTools) -> None:
        self.tools = tools

    def first_error(self, binary: bytes, flags: Iterable[str]) -> str | None:
        """All that spirv-val says of the first error, or None for a valid binary."""
        finished = process.run([self.tools.val, *flags, "-"], binary, seconds=SECONDS)
        if finished.status == 0:
            return None
        start = finished.stderr.find("error: ")
        if finished.status != 1 or start < 0:
            ending = "hung" if finished.timed_out else f"ended with {finished.signal or finished.status}"
            raise ValidatorFailedError(f"spirv-val {ending}")
        return finished.stderr[start:].rstrip()

    def disassemble(self, binary: bytes) -> str:
        """The binary as text, or as much of it as can be read."""
        return process.run([self.tools.disassembler, "-"], binary, seconds=SECONDS).stdout.decode(
            errors="replace"
        )

    def assemble(self, text: str, version: tuple[int, int]) -> bytes:
        flags = ("--target-env", environment(version, vulkan=False), "-o", "-", "-")
        finished = process.run([self.tools.assembler, *flags], text.encode(), seconds=SECONDS)
        if finished.status != 0:
            raise ToolError(f"spirv-as failed: {finished.stderr.strip()}")
        return finished.stdout
