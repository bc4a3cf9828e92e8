"""Kernels that read images."""

from dataclasses import replace
from functools import partial
from itertools import cycle, permutations

from spvcheck.ir.affine import AffineLayout, Dimension
from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.parser import types_named
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS, Target
from spvcheck.semantics.images import IMAGE
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernel_builder import KernelBuilder, choose

_FULL = PRESETS["vulkan-full"]
IMAGE_TARGET = replace(
    _FULL, capabilities=_FULL.capabilities | {"Sampled1D", "Image1D", "StorageImageExtendedFormats"}
)

_TEXELS = types_named("f32 f32 f32 ui32 ui32 si32 i32 f16 i16 ui16")
_SHAPES = ((2, 3), (4,), (2, 3, 4), (3, 3, 3), (3, 3), (1,), (4, 1, 2))


@st.composite
def image_kernels(draw: st.DrawFn, target: Target = IMAGE_TARGET) -> KernelCase:
    """Texels go to a buffer. The image's layout is any order of its dimensions."""
    b = KernelBuilder(partial(choose, draw))
    shape, texel = b.pick(_SHAPES), b.pick(_TEXELS)
    order = AffineLayout(len(shape), 0, b.pick([*permutations(map(Dimension, range(len(shape))))]))
    memref = MemRefType(shape, texel, None if order.is_identity else order, IMAGE)
    image = b.argument(memref)
    texels = [
        b.emit("memref.load", [image, *b.indices(memref)], [texel])[0] for _ in range(b.pick((1, 2, 3)))
    ]
    return b.case(texels, target, route=b.pick(("gpu", "func")), seed=b.pick(range(2**16)))


@st.composite
def each_texel(draw: st.DrawFn, width: int) -> KernelCase:
    """An image for each type of texel that is this wide. They take the ranks in turn."""
    b = KernelBuilder(partial(choose, draw))
    texels: list[Value] = []
    for texel, shape in zip(dict.fromkeys(one for one in _TEXELS if one.width == width), cycle(_SHAPES[:3])):
        memref = MemRefType(shape, texel, None, IMAGE)
        texels += b.emit("memref.load", [b.argument(memref), *b.indices(memref)], [texel])
    return b.case(texels, IMAGE_TARGET, seed=b.pick(range(2**16)))
