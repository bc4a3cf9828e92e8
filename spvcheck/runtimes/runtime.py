"""What oracles need from a runtime."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from spvcheck.ir.kernel import KernelCase
from spvcheck.semantics.ops.reals import Array


class CannotRunError(Exception):
    """The runtime cannot run this kernel. That says nothing about the compiler."""

    verdict: Literal["inconclusive", "error"] = "inconclusive"


class DeviceLostError(CannotRunError):
    """The runtime can run no kernel at all."""

    verdict = "error"


@dataclass(frozen=True)
class Executable:
    """A kernel, and what the compiler made of it."""

    case: KernelCase
    binary: bytes = b""
    features: frozenset[str] = frozenset()
    """The optional layout features of Vulkan that the binary needs."""
    safe: bool = True
    """Whether the binary is valid, and not known to overrun an array."""


@dataclass(frozen=True)
class Output:
    contents: Sequence[Array]
    """For each buffer, a row for each trial: the values of floats, and the bits of all else."""
    out_of_bounds: Sequence[tuple[int, int, int]] = ()
    """The buffer, the row and the byte of writes that belong to no element."""
    interrupted: Callable[[], dict[int, str]] = dict
    """How the runtime interrupted the kernel, by row. Finding out may take another run."""
    caveat: str | None = None
    """Why a difference from the interpreter would prove nothing, if so."""
    unknown: Sequence[Array] = ()
    """From an interpreter: the scalars of `contents` that depend on a value that it left unknown."""


class Runtime(Protocol):
    @property
    def name(self) -> str: ...

    def refusal(self, executable: Executable) -> str | None:
        """Why it will not run this, whatever the inputs."""

    def run(self, executable: Executable, inputs: Sequence[Array]) -> Output:
        """`inputs` has, for each buffer, a row of its scalars' bits for each trial. Raises CannotRunError."""
