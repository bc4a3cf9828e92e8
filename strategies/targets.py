"""Strategies for target environments and options."""

from typing import Literal

from spvcheck.ir import grammar
from spvcheck.ir.case import Options
from spvcheck.ir.target import VERSIONS, Target
from spvcheck.strategies import combinators as st

_ARITHMETIC = ("Int8", "Int16", "Int64", "Float16", "Float64")
_STORAGE = (
    "StorageBuffer8BitAccess", "StorageBuffer16BitAccess", "UniformAndStorageBuffer8BitAccess",
    "StorageUniform16", "StoragePushConstant8", "StoragePushConstant16", "StorageInputOutput16",
)  # fmt: skip
_OPENCL = ("Addresses", "Vector16", "GenericPointer", "Float16Buffer")
_UNUSUAL = ("Int64Atomics", "BFloat16TypeKHR", "PhysicalStorageBufferAddresses", "VariablePointers")
_VERSIONS = ((1, 3), *(version for version in VERSIONS if version != (1, 3)))


def _subsets(names: tuple[str, ...]) -> st.SearchStrategy[frozenset[str]]:
    masks = st.integers(0, 2 ** len(names) - 1)
    return st.builds(lambda mask: frozenset(name for i, name in enumerate(names) if mask >> i & 1), masks)


_ARITHMETIC_SETS, _STORAGE_SETS, _OPENCL_SETS = _subsets(_ARITHMETIC), _subsets(_STORAGE), _subsets(_OPENCL)


def targets(
    *, client: Literal["vulkan", "opencl"] | None = None, unusual: bool = False
) -> st.SearchStrategy[Target]:
    """Targets whose arithmetic and storage capabilities vary independently. They shrink to plain Vulkan.

    Each capability comes with its extension. `unusual` adds rarer capabilities, and may leave an
    extension out.
    """
    if client not in ("vulkan", "opencl", None):
        raise ValueError(f"client must be 'vulkan', 'opencl' or None, not {client!r}")
    return _targets((client,) if client else ("vulkan", "vulkan", "vulkan", "opencl"), unusual)


@st.composite
def _targets(draw: st.DrawFn, clients: tuple[str, ...], unusual: bool) -> Target:
    capabilities, extensions = draw(_ARITHMETIC_SETS), set()
    if draw(st.sampled_from(clients)) == "opencl":
        capabilities |= {"Kernel", *draw(_OPENCL_SETS), *(() if unusual else ("Addresses",))}
    else:
        extensions.add("SPV_KHR_storage_buffer_storage_class")
        capabilities |= {"Shader", *(draw(_STORAGE_SETS) if draw(st.integers(0, 3)) else ())}
    if unusual:
        capabilities |= {name for name in _UNUSUAL if draw(st.integers(0, 3)) == 3}
    for name in sorted(capabilities):
        extensions.update(grammar.enumerant("Capability", name).extensions[-1:])
    if unusual:
        if draw(st.integers(0, 3)) == 3:
            extensions.add("SPV_KHR_bfloat16")
        extensions = {name for name in sorted(extensions) if draw(st.integers(0, 5)) != 5}
    return Target(draw(st.sampled_from(_VERSIONS)), capabilities, frozenset(extensions))


def options(*, index_widths: tuple[int, ...] = (32,)) -> st.SearchStrategy[Options]:
    """Emulation is on three times in four."""
    if not index_widths or not set(index_widths) <= {32, 64}:
        raise ValueError(f"index_widths must hold 32, 64 or both, not {index_widths!r}")
    choices = [Options(emulate, width) for width in index_widths for emulate in (True, True, True, False)]
    return st.sampled_from(choices)
