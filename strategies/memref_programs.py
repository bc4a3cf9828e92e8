"""Strategies for programs that hold memrefs wherever one can stand."""

from spvcheck.ir.builtin import (
    F32,
    I1,
    I8,
    INDEX,
    MemorySpace,
    MemRefType,
    OpaqueAttr,
    Size,
    StorageClassAttr,
    StridedLayout,
    VectorType,
)
from spvcheck.ir.memref_programs import PLACES, Client, Site, SpacesCase
from spvcheck.ir.target import PRESETS, Target
from spvcheck.strategies import combinators as st
from spvcheck.strategies.dialect_types import STORAGE_CLASSES, rarely

_COMMON: st.SearchStrategy[MemorySpace] = st.sampled_from((None, 1, 3, 4, 5, 6, 7))
_UNCOMMON: st.SearchStrategy[MemorySpace] = st.one_of(
    st.integers(2, 24),
    st.builds(int.__add__, st.sampled_from((2**8, 2**16, 2**31, 2**32, 2**62, -(2**32))), st.integers(0, 7)),
    st.builds(
        OpaqueAttr,
        st.builds("{} : {}".format, st.integers(1, 7), st.sampled_from(("i32", "ui32", "si8", "index"))),
    ),
    st.builds(OpaqueAttr, st.sampled_from(('"shared"', "#gpu.address_space<workgroup>"))),
    st.builds(StorageClassAttr, st.sampled_from(STORAGE_CLASSES)),
)
_SHAPES: tuple[tuple[Size, ...] | None, ...] = ((2,), (), (3, 4), (0,), (None,), (2, None), None)
_CLIENTS: tuple[Client, ...] = ("vulkan", "opencl")
_TARGETS = (
    None, None, None, PRESETS["vulkan1.1"], PRESETS["opencl"], Target((1, 0), frozenset({"Int8"})),
    Target((1, 0), frozenset({"Shader", "Kernel"})),
)  # fmt: skip


@st.composite
def _sites(draw: st.DrawFn) -> Site:
    place = draw(st.sampled_from(tuple(PLACES)))
    static = PLACES[place].static
    shape = draw(st.sampled_from(_SHAPES[:4] if static else _SHAPES))
    layout = None
    if shape and not static and draw(rarely(4)):
        layout = StridedLayout((*[None] * (len(shape) - 1), 2), draw(st.sampled_from((0, 5, None))))
    element = draw(st.sampled_from((F32, I8, I1, INDEX, VectorType((4,), F32))))
    return Site(place, MemRefType(shape, element, layout, draw(_UNCOMMON if draw(rarely(3)) else _COMMON)))


def memref_programs() -> st.SearchStrategy[SpacesCase]:
    """A few memrefs with mapped and unmapped memory spaces, a client API, and perhaps a target."""
    sites = st.builds(tuple, st.lists(_sites(), min_size=1, max_size=3))
    return st.builds(SpacesCase, sites, st.sampled_from(_CLIENTS), st.sampled_from(_TARGETS))
