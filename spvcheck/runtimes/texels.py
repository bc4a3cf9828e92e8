"""The host's side of an image: a buffer with its texels row by row, in the binary's format."""

import re
from dataclasses import replace
from functools import reduce
from math import prod
from typing import NamedTuple

from spvcheck.ir.builtin import FloatType, IntegerType, MemRefType, StridedLayout, Type
from spvcheck.ir.kernel import shape_of
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    PointerType,
    RuntimeArrayType,
    SampledImageType,
    StructMember,
    StructType,
)
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.semantics.images import image_axes


class Texels(NamedTuple):
    format: str
    extent: tuple[int, ...]
    """From x on."""
    scalar: IntegerType | FloatType
    memref: MemRefType
    """The argument, as one in that buffer."""

    @property
    def buffer(self) -> PointerType:
        array = RuntimeArrayType(self.scalar, self.scalar.width // 8)
        return PointerType(StructType((StructMember(array, 0),)), "StorageBuffer")

    @property
    def arrays(self) -> Type:
        """Nested, with x innermost."""
        innermost: Type = self.scalar
        return reduce(lambda element, size: ArrayType(size, element), self.extent, innermost)


def texels_of(memref: MemRefType, declared: Type) -> Texels | None:
    """None unless the binary declares the argument as a sampled image."""
    if not isinstance(declared, PointerType) or not isinstance(declared.pointee, SampledImageType):
        return None
    image, axes, shape = declared.pointee.image, image_axes(memref), shape_of(memref)
    if axes is None:
        raise CannotRunError(f"the layout of {memref} is no order of an image's dimensions")
    channel = re.fullmatch(r"R(16|32)(f|i|ui)", image.format)
    if not channel or (image.dim, image.arrayed, image.sampling) != (
        f"Dim{len(axes)}D",
        "NonArrayed",
        "SingleSampled",
    ):
        raise CannotRunError(f"{memref} is declared as {image}")
    extent = tuple(shape[axis] for axis in axes)
    strides = tuple(prod(extent[: axes.index(axis)]) for axis in range(len(axes)))
    scalar = FloatType(f"f{channel[1]}") if channel[2] == "f" else IntegerType(int(channel[1]))
    return Texels(image.format, extent, scalar, replace(memref, layout=StridedLayout(strides), space=None))
