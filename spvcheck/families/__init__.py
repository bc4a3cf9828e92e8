"""A family joins one kind of case to its strategies, its recipe, its oracles and its reductions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spvcheck.oracles.toolchain import Toolchain
    from spvcheck.triage.family import Family

NAMES = ("types", "kernels", "modules")
"""Those that test MLIR's own passes."""
OF_IREE = ("tensors",)
"""Those that only `--subject iree` has."""


def load(name: str, toolchain: "Toolchain | None" = None) -> "Family[Any]":
    """Import a family on first use, so that commands start quickly.

    For a toolchain with a baseline, the family compares the two compilers.
    """
    found: Family[Any] = import_module(f"{__name__}.{name}").FAMILY
    if toolchain and toolchain.setup.baseline:
        from spvcheck.triage.baseline import Compared

        return Compared(found)
    return found
