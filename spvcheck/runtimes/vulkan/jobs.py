"""The values that pass between the runner and its child."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from spvcheck.runtimes.vulkan.matrix_support import Component, Product


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    kind: str  # "cpu", "discrete", "integrated", "virtual" or "other"
    driver: str
    api_version: str
    bundled: bool = False  # Whether this is the lavapipe in spvcheck's cache.


@dataclass(frozen=True)
class Image:
    format: str  # As SPIR-V names it.
    extent: tuple[int, ...]


@dataclass(frozen=True)
class Resource:
    """A buffer or an image in descriptor set 0, or the push constants, for which `binding` is ignored.

    At the binding of a physical buffer there is a uniform buffer, which holds its address.
    """

    kind: Literal["storage", "uniform", "push", "physical", "image"]
    binding: int
    image: Image | None = None


@dataclass(frozen=True)
class Job:
    """One compute shader, dispatched once for each trial.

    A trial gives the initial bytes of each resource. `features` names Vulkan features that the binary
    cannot ask for itself, such as scalarBlockLayout. Without a `subgroup_size`, the device chooses one.
    """

    binary: bytes
    entry: str
    resources: tuple[Resource, ...]
    trials: Sequence[Sequence[bytes]]
    features: frozenset[str] = frozenset()
    groups: tuple[int, int, int] = (1, 1, 1)
    subgroup_size: int | None = None

    def __post_init__(self) -> None:
        sizes = self.sizes
        if not self.trials or len(sizes) != len(self.resources):
            raise ValueError("a job needs at least one trial, with bytes for each resource")
        if any(list(map(len, trial)) != sizes for trial in self.trials):
            raise ValueError("a resource must have the same size in each trial")
        if any(size == 0 or size % 4 for size in sizes):
            raise ValueError(f"sizes must be positive multiples of 4, not {sizes}")
        slots = {None if resource.kind == "push" else resource.binding for resource in self.resources}
        if len(slots) != len(self.resources):
            raise ValueError("two resources share a binding, or both are push constants")

    @property
    def sizes(self) -> list[int]:
        return list(map(len, self.trials[0])) if self.trials else []


@dataclass
class Needs:
    """What a binary needs of a device."""

    version: tuple[int, int]
    names: set[str] = field(default_factory=set)  # Of features, properties and device extensions.
    local_size: Sequence[int] = (1, 1, 1)
    shared_bytes: int = 0  # Without padding.
    matrices: Sequence[Component | Product] = ()


class UnsupportedError(Exception):
    """The device cannot run this job. That says nothing about the shader."""


class DriverError(Exception):
    """A Vulkan call failed, or the driver crashed or hung."""
