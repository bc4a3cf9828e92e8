"""Running spirv-val in the environment that a target stands for."""

import contextlib
import weakref
from collections.abc import Collection, Iterable

from spvcheck.ir.binary import is_framed
from spvcheck.ir.target import Target
from spvcheck.tools import process, validator_server
from spvcheck.tools.child import Child, ChildLostError
from spvcheck.tools.discovery import SpirvTools

SECONDS = 60
NEWEST_VERSION = (1, 6)

LAYOUT_FLAGS = {
    "uniformBufferStandardLayout": "--uniform-buffer-standard-layout",
    "scalarBlockLayout": "--scalar-block-layout",
}
"""Vulkan's layout features, the weakest first."""

_VULKAN = {0: "1.0", 1: "1.1", 2: "1.1", 3: "1.1", 4: "1.1spv1.4", 5: "1.2", 6: "1.3"}
"""By SPIR-V's minor version."""


class ValidatorFailedError(Exception):
    """spirv-val crashed or hung on this binary, which says nothing about the compiler."""


def environment(version: tuple[int, int], *, vulkan: bool) -> str:
    """The lowest environment that takes this version. Only Vulkan's check the layout of blocks."""
    minor = min(version[1], NEWEST_VERSION[1])
    return f"vulkan{_VULKAN[minor]}" if vulkan else f"spv{version[0]}.{minor}"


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
    features = target.layout_features.union(features) if vulkan else features
    return ["--target-env", name, *(flag for feature, flag in LAYOUT_FLAGS.items() if feature in features)]


class Validator:
    def __init__(self, tools: SpirvTools) -> None:
        self.tools = tools
        self._library = validator_server.library_of(tools.val)
        self._server: Child | None = None

    def close(self) -> None:
        if self._server:
            self._server.close()

    def first_error(self, binary: bytes, flags: Iterable[str]) -> str | None:
        """All that spirv-val says of the first error, or None for a valid binary."""
        flags = tuple(flags)
        # The program gets input without a header, which it may read as text, and what crashes the library.
        if is_framed(binary) and validator_server.knows(flags):
            with contextlib.suppress(ChildLostError):
                if server := self._running_server():
                    error: str | None = server.ask((binary, flags), SECONDS)
                    return error
        finished = process.run([self.tools.val, *flags, "-"], binary, seconds=SECONDS)
        if finished.status == 0:
            return None
        start = finished.stderr.find("error: ")
        if finished.status != 1 or start < 0:
            ending = "hung" if finished.timed_out else f"ended with {finished.signal or finished.status}"
            raise ValidatorFailedError(f"spirv-val {ending}")
        return finished.stderr[start:].rstrip()

    def _running_server(self) -> Child | None:
        if self._server and self._server.alive:
            return self._server
        # A library that does not load, or is of another version, is not tried again.
        library, self._library = self._library, None
        if library is None:
            return None
        self.close()
        self._server = Child("the validator", validator_server.__name__)
        weakref.finalize(self, self._server.close)
        if self.tools.version not in self._server.ask(str(library), SECONDS):
            self.close()
            return None
        self._library = library
        return self._server
