"""A family joins one kind of case to its strategies, its recipe, its oracles and its reductions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spvcheck.ir.case import Json
    from spvcheck.oracles.toolchain import Toolchain
    from spvcheck.triage.family import Family
    from spvcheck.triage.finding import Finding

NAMES = ("types", "kernels", "modules")
"""Those that test MLIR's own passes."""
OF_IREE = ("tensors",)
"""Those that only `--subject iree` has."""


def load(name: str) -> "Family[Any]":
    """Import a family on first use, so that commands start quickly."""
    found: Family[Any] = import_module(f"{__name__}.{name}").FAMILY
    return found


def for_campaign(name: str, toolchain: "Toolchain") -> "Family[Any]":
    """With a baseline, the family compares the two compilers."""
    if not toolchain.setup.baseline:
        return load(name)
    from spvcheck.triage.baseline import Compared

    return Compared(load(name))


def current_case(finding: "Finding") -> "Json":
    """Its stored case, in the shape that its family's `from_json` reads."""
    if finding.format > 1:
        return finding.case
    from spvcheck.families.format1 import upgraded  # It is slow to import.

    return upgraded(finding.family, finding.case)
