"""The passes, options and steps that the recipes of several families share."""

from collections.abc import Iterable

from spvcheck.compilers.recipe import WrapModule
from spvcheck.compilers.releases import Release

MAP_SPACES = "map-memref-spirv-storage-class"
ALIASED = "spirv.decoration = #spirv.decoration<Aliased>"
"""Newer releases let a function take a physical pointer only if it says whether that aliases."""
DIALECTS = ("tensor", "complex", "math", "ub", "index", "vector", "memref", "arith", "cf", "scf", "func")
"""In pass order: the tensor pass needs its constants unconverted, and the scf pass converts much else.
Branches go before the function that holds them."""

_WITH_EMULATION_OPTION = ("tensor", "arith", "cf", "func")
_NOT_EMULATING = "{emulate-lt-32-bit-scalar-types=false emulate-unsupported-float-types=false}"


def space_mapping(release: Release, *, opencl: bool) -> list[str]:
    """The pass that gives memrefs their storage classes, if the release has it."""
    return [MAP_SPACES + ("{client-api=opencl}" if opencl else "")] if release.has_pass(MAP_SPACES) else []


def conversions(dialects: Iterable[str], release: Release, *, emulate: bool) -> list[str]:
    """The dialects' passes that the release has, with emulation off if that is asked for and possible."""
    return [
        f"convert-{name}-to-spirv{_NOT_EMULATING if not emulate and name in _WITH_EMULATION_OPTION else ''}"
        for name in dialects
        if release.has_pass(f"convert-{name}-to-spirv")
    ]


def module_wrapping(*, opencl: bool) -> WrapModule:
    return WrapModule("Physical32", "OpenCL") if opencl else WrapModule()
