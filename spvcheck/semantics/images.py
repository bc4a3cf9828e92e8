"""Memrefs in the Image storage class. Their layout orders the dimensions, of which the last is x."""

from spvcheck.ir.affine import AffineLayout, Dimension
from spvcheck.ir.builtin import MemRefType, Type

IMAGE = 12
"""The memory space's number."""


def is_image(type_: Type) -> bool:
    return isinstance(type_, MemRefType) and type_.space == IMAGE


def image_axes(memref: MemRefType) -> list[int] | None:
    """The memref's dimensions that are x, y and z. None for a layout that is no permutation."""
    rank = len(memref.shape or ())
    if memref.layout is None:
        return [*reversed(range(rank))]
    results = memref.layout.results if isinstance(memref.layout, AffineLayout) else ()
    axes = [one.position for one in reversed(results) if isinstance(one, Dimension)]
    return axes if len(results) == rank and sorted(axes) == [*range(rank)] else None
