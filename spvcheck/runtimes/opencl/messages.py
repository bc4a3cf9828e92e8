"""The values that pass between the OpenCL runner and its child."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from spvcheck.runtimes.vulkan.jobs import DeviceInfo


@dataclass(frozen=True, kw_only=True)
class OpenClDevice(DeviceInfo):
    offers: frozenset[str]
    """Its extensions, and its versions of SPIR-V as in "SPIR-V_1.2"."""
    address_bits: int


@dataclass(frozen=True)
class KernelJob:
    """One kernel, enqueued once for each trial. A trial gives the initial bytes of each argument."""

    binary: bytes
    entry: str
    trials: Sequence[Sequence[bytes]]
    workgroup: tuple[int, int, int] = (1, 1, 1)
    groups: tuple[int, int, int] = (1, 1, 1)
    by_value: Mapping[int, int] = field(default_factory=dict)
    """For each argument that is no buffer, how many of its first bytes are its value."""
