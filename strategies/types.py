"""Strategies for builtin types. They favour edge cases, and shrink towards f32 and small plain shapes.

A choice is made likelier by listing it again, so that the odds are the same under `@given` and `samples`.
"""

from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from spvcheck.ir.affine import AffineLayout, BinaryExpression, Dimension, Symbol, linear_map
from spvcheck.ir.builtin import (
    F32,
    FLOAT_WIDTHS,
    I8,
    I32,
    ComplexType,
    FloatType,
    FunctionType,
    IntegerType,
    Layout,
    MemorySpace,
    MemRefType,
    NoneType,
    OpaqueAttr,
    ScalarType,
    Size,
    StorageClassAttr,
    StridedLayout,
    TensorType,
    TupleType,
    Type,
    VectorType,
)
from spvcheck.ir.parser import types_named
from spvcheck.reference.layout import is_nested
from spvcheck.reference.spaces import VULKAN_SPACES
from spvcheck.strategies import combinators as st
from spvcheck.strategies.spirv_types import spirv_types

T = TypeVar("T")

_USUAL = types_named("f32 i32 i8 i1 f16 i16 i64 f64 bf16 index i4 i2 f8E5M2")
_INTEGERS = types_named(
    "i32 i8 i1 i16 i64 i4 i2 i3 i7 i9 i24 i33 i48 i128 i0 "
    "si32 si8 si1 si16 si64 si4 ui32 ui8 ui1 ui16 ui64 ui2"
)
_FLOATS = tuple(map(FloatType, FLOAT_WIDTHS))
_SMALL = (1, 2, 3, 4, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33)
_HUGE = (
    2**16, 2**16 + 1, 2**28, 2**29, 2**30, 2**30 + 1, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 1, 2**32,
    2**32 + 1, 2**32 + 3, 2**33, 2**34 + 4, 2**40,
)  # fmt: skip
_VECTOR_SHAPES = (
    (2,), (3,), (4,), (2,), (3,), (4,), (2,), (3,), (4,), (1,), (1,), (8,), (16,), (), (5,), (32,), (2, 2),
    (1, 1), (1, 4), (3, 1, 2),
)  # fmt: skip
_CLASSES = (*VULKAN_SPACES.values(), "CrossWorkgroup", "StorageBuffer", "Uniform", "Workgroup")
_MAPPED: tuple[MemorySpace, ...] = (
    *(None,) * 16, 3, 4, 1, 3, 4, 5, 6, 7, *map(StorageClassAttr, _CLASSES), OpaqueAttr("3 : i32"),
)  # fmt: skip
_UNUSUAL_SPACES: tuple[MemorySpace, ...] = (
    8, 9, 10, 11, 12, 2, 13, 24, 256 + 3, 2**16 + 4, 2**31, 2**32, 2**32 + 3, 2**33 + 6, -1,
    OpaqueAttr('"shared"'), OpaqueAttr("#gpu.address_space<workgroup>"),
)  # fmt: skip


@cache
def _choices(options: tuple[T, ...]) -> st.SearchStrategy[T]:
    return st.sampled_from(options)


def _mix(*weighted: tuple[int, st.SearchStrategy[T]]) -> st.SearchStrategy[T]:
    return st.flatmapped(
        st.sampled_from([one for weight, one in weighted for _ in range(weight)]), lambda one: one
    )


def integer_types() -> st.SearchStrategy[IntegerType]:
    """Usual and odd widths; signless, signed and unsigned."""
    return _choices(_INTEGERS)


def float_types() -> st.SearchStrategy[FloatType]:
    """Every float kind."""
    return _choices(_FLOATS)


@cache
def scalar_types() -> st.SearchStrategy[ScalarType]:
    """Integers, floats and index: mostly those that have a lowering."""
    return st.sampled_from((*_USUAL * 10, *_INTEGERS, *_FLOATS))


@cache
def complex_types() -> st.SearchStrategy[ComplexType]:
    parts = types_named("f32 f16 f64 bf16 i32 i8 i16 i64 i1 i4 f80")
    return st.sampled_from([ComplexType(part) for part in parts])


@st.composite
def vector_types(
    draw: st.DrawFn, *, elements: st.SearchStrategy[ScalarType] | None = None, scalable: bool = True
) -> VectorType:
    """Mostly 1 to 4 lanes; also 0-D, n-D, long and (unless turned off) scalable vectors."""
    shape = draw(_choices(_VECTOR_SHAPES))
    element = draw(scalar_types() if elements is None else elements)
    if scalable and shape and draw(st.rarely(16)):
        return VectorType(shape, element, frozenset({len(shape) - 1}))
    return VectorType(shape, element)


@cache
def element_types() -> st.SearchStrategy[Type]:
    """What memrefs hold: scalars, vectors and complex numbers."""
    return _mix((11, scalar_types()), (4, vector_types()), (1, complex_types()))


@cache
def shapes(
    *, min_rank: int = 0, max_rank: int = 4, dynamic: bool = True, small: bool = False
) -> st.SearchStrategy[tuple[Size, ...]]:
    """`small` shapes have 1 to 33 elements a dimension. Others may be empty, or reach past 2^32."""
    if not 0 <= min_rank <= max_rank:
        raise ValueError(f"no rank lies between {min_rank} and {max_rank}")
    ranks = [rank for rank in (1, 1, 1, 2, 2, 2, 2, 0, 3, 3) if min_rank <= rank <= max_rank]
    edges: list[Size] = [*((None,) * 18 if dynamic else ()), *(() if small else (*(0,) * 6, *_HUGE))]
    return _shapes((*ranks, *range(max(min_rank, 4), max_rank + 1)), tuple(edges))


@st.composite
def _shapes(draw: st.DrawFn, ranks: tuple[int, ...], edges: tuple[Size, ...]) -> tuple[Size, ...]:
    shape: list[Size] = [draw(_choices(_SMALL)) for _ in range(draw(_choices(ranks)))]
    if shape and edges and draw(st.rarely(3)):
        edge = draw(_choices(edges))
        shape[draw(st.integers(0, len(shape) - 1))] = edge
        if edge in (None, 2**16, 2**16 + 1):  # Products wrap too.
            shape[0] = edge if draw(st.rarely(2)) else shape[0]
    return tuple(shape)


@st.composite
def layouts(
    draw: st.DrawFn, shape: Sequence[Size], *, sound: bool = True, small: bool = True
) -> Layout | None:
    """The identity (None), or padded, permuted and interleaved strides with an offset, in either spelling.

    `sound` layouts are static, with positive strides that do not alias. Others may also be dynamic,
    tiled, aliasing or negative. `small` ones keep gaps and offsets to a few elements.
    """
    kinds = ("identity", "padded", "permuted", "offset", *("interleaved",) * (2 if len(shape) > 1 else 0))
    kind = draw(_choices(kinds))
    if kind == "identity":
        return None
    sizes = [size or 1 for size in shape]
    order = list(reversed(range(len(sizes))))
    if kind in ("permuted", "interleaved"):
        order = list(draw(st.permutations(order)))
    strides = _nested_strides(draw, sizes, order, kind)
    offset = draw(_choices((1, 2, 3, 5, 9) if kind == "offset" else (0, 0, 0, 1, 3, 5)))
    if not small and draw(st.rarely(12)):
        far = draw(_choices(_HUGE))
        if draw(st.rarely(2)) and len(order) > 0:
            strides[order[-1]] = max(far, strides[order[-1]] * sizes[order[-1]] + sum(strides) * max(sizes))
        else:
            offset = far
    if max(strides, default=0) >= 2**62:
        return None
    if not sound and draw(st.rarely(6)):
        return _unsound_layout(draw, strides, offset)
    if draw(st.rarely(4)) and not (affine := linear_map(tuple(strides), offset)).is_identity:
        return affine
    return StridedLayout(tuple(strides), offset)


def _nested_strides(draw: st.DrawFn, sizes: list[int], order: list[int], kind: str) -> list[int]:
    strides = [1] * len(sizes)
    step, rest = 1, order
    if kind == "interleaved" and len(order) >= 2:
        # Coprime strides m and n do not alias while the dimension that steps by m has at most n indices.
        first, second, *rest = order
        strides[first] = draw(_choices((2, 3, 5)))
        strides[second] = max(sizes[first], 2) + draw(_choices((0, 0, 1, 2)))
        strides[second] += strides[second] % strides[first] == 0
        step = 1 + sum((sizes[d] - 1) * strides[d] for d in (first, second))
    for dimension in rest:
        gap = draw(_choices((0, 1, 1, 2, 3))) if kind == "padded" else 0
        strides[dimension] = step + gap
        step = strides[dimension] * sizes[dimension]
    assert kind == "interleaved" or is_nested(sizes, strides)
    return strides


def _unsound_layout(draw: st.DrawFn, strides: list[int], offset: int) -> Layout:
    rank = len(strides)
    flaws = ("dynamic offset", "negative offset", "symbol", "dynamic", "negative", "zero", "alias", "tiled")
    flaw = draw(_choices((*flaws, "reversed") if rank else flaws[:3]))
    (total,) = linear_map(tuple(strides), offset).results
    match flaw:
        case "dynamic offset" | "negative offset":
            return StridedLayout(tuple(strides), None if flaw == "dynamic offset" else -1 - offset)
        case "symbol":
            return AffineLayout(rank, 1, (BinaryExpression("+", total, Symbol(0)),))
        case "tiled":
            tile = (BinaryExpression("floordiv", Dimension(0), 2), BinaryExpression("mod", Dimension(0), 2))
            return AffineLayout(rank, 0, (*tile, *map(Dimension, range(1, rank))))
        case "reversed" if rank > 1:
            return AffineLayout(rank, 0, tuple(map(Dimension, reversed(range(rank)))))
    place = draw(st.integers(0, rank - 1))
    changed: list[Size] = list(strides)
    changed[place] = {"dynamic": None, "zero": 0, "alias": strides[place - 1]}.get(flaw, -strides[place])
    return StridedLayout(tuple(changed), offset)


@cache
def memory_spaces(*, unusual: bool = True) -> st.SearchStrategy[MemorySpace]:
    """Absent, numeric and symbolic spaces. `unusual` ones may have no storage class."""
    return st.sampled_from((*_MAPPED * 6, *_UNUSUAL_SPACES) if unusual else _MAPPED)


@st.composite
def tensor_types(draw: st.DrawFn, *, elements: st.SearchStrategy[Type] | None = None) -> TensorType:
    """Ranked or not, of any shape."""
    shape = None if draw(st.rarely(30)) else draw(shapes())
    return TensorType(shape, draw(_TENSOR_ELEMENTS if elements is None else elements))


@st.composite
def memref_types(
    draw: st.DrawFn,
    *,
    elements: st.SearchStrategy[Type] | None = None,
    spaces: st.SearchStrategy[MemorySpace] | None = None,
    sound: bool = False,
    small: bool = False,
) -> MemRefType:
    """`sound` memrefs are ranked, with sound layouts. `small` ones are static too, and never empty."""
    element = draw(element_types() if elements is None else elements)
    space = draw(memory_spaces() if spaces is None else spaces)
    if not sound and not small and draw(st.rarely(60)):
        return MemRefType(None, element, None, space)
    shape = draw(shapes(dynamic=not small, small=small))
    layout = None if draw(st.rarely(4)) else draw(layouts(shape, sound=sound, small=small))
    return MemRefType(shape, element, layout, space)


@cache
def types() -> st.SearchStrategy[Type]:
    """Any type that MLIR 22 parses: mostly memrefs."""
    others = (
        NoneType(), TupleType((F32, I8)), TupleType(()), FunctionType((F32,), (I32,)),
        MemRefType((2,), MemRefType((2,), F32)),
    )  # fmt: skip
    return _mix(
        (4, scalar_types()), (10, vector_types()), (2, complex_types()), (9, tensor_types()),
        (70, memref_types()), (4, spirv_types()), (1, st.sampled_from(others)),
    )  # fmt: skip


_TENSOR_ELEMENTS: st.SearchStrategy[Type] = _mix((3, scalar_types()), (1, element_types()))
