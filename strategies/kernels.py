"""Strategies for kernels: ones that move memory about, and ones that compute."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from spvcheck.ir.builtin import I32, INDEX, ComplexType, FloatType, MemRefType, Type, VectorType
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import DYNAMIC_EXTENT, KernelCase, Route, shape_of
from spvcheck.ir.parser import types_named
from spvcheck.ir.program import Value
from spvcheck.ir.target import Target
from spvcheck.reference.lowering import lower
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.definition import RANK_0_VECTORS
from spvcheck.semantics.ops.memory import (
    BUFFER,
    FUNCTION,
    NONTEMPORAL,
    PUSH_CONSTANT,
    UNIFORM,
    USUAL_ATOMICS,
    WORKGROUP,
)
from spvcheck.strategies import combinators as st
from spvcheck.strategies import targets as target_strategies
from spvcheck.strategies.kernel_builder import KernelBuilder, Palette, choose, pick
from spvcheck.strategies.types import layouts

SPIRV_PASSES = ("canonicalize", "inline", "spirv-rewrite-inserts")

ALL_INTEGERS = types_named("i32 i1 i8 i4 i64 index i16 i2 i24 i128")
ALL_FLOATS = types_named("f32 f16 bf16 f64 f8E4M3FN f8E5M2 f32 f128 f4E2M1FN")
VECTORS = tuple(VectorType((lanes,), I32) for lanes in (2, 3, 4, 1, 2, 4))
_VECTOR_SHAPES = ((2,), (1,), (3,), (4,), (5,), (8,), (16,), (), (2, 2), (1, 3), (1, 1))
ALL_VECTORS = (*(VectorType(shape, I32) for shape in _VECTOR_SHAPES), VectorType((2,), I32, frozenset([0])))
_USUAL_INTEGERS = (*types_named("i32 i8 i16 i64 i32 i8 i16 index i8 i32") * 2, *types_named("i4 i1"))
_USUAL_FLOATS = types_named("f32 f16 f64 f32 f16 f32 bf16")
_STORED = types_named("i32 f32 i8 i16 i1 f16 i4 i2 bf16 i64 f64 index i8 i16 f16 si8 ui16 ui32 f8E4M3FN")
_SHAPES = ((4,), (5,), (1,), (), (2, 3), (3, 3), (9,), (2, 2, 2), (None,), (None, 2))
_VULKAN = target_strategies.targets(client="vulkan")
_SEEDS = st.integers(0, 2**16 - 1)


def kernels(
    *,
    ops: Iterable[str] | None = None,
    targets: st.SearchStrategy[Target] | None = None,
    options: st.SearchStrategy[Options] | None = None,
    min_ops: int = 1,
    max_ops: int = 8,
    wild: bool = False,
    without: Iterable[str] = (),
) -> st.SearchStrategy[KernelCase]:
    """Well-typed kernels that compute, with chains of `ops` (by default, all that are known to run).

    The limits count the ops chosen; their operands bring more. With `wild`, kernels also use the types and
    forms that SPIR-V cannot express. `without` names ops, and forms of ops, that must not appear.
    """
    without = frozenset(without)
    names = [name for name, op in OPS.items() if wild or not op.rare] if ops is None else list(ops)
    if unknown := [name for name in names if name not in OPS]:
        raise ValueError(f"unknown ops: {', '.join(unknown)}")
    names = [name for name in names if name not in without]
    if not names or not 1 <= min_ops <= max_ops:
        raise ValueError("a kernel needs at least one op, and 1 <= min_ops <= max_ops")

    @st.composite
    def kernel(draw: st.DrawFn) -> KernelCase:
        target, chosen = _setting(draw, targets, options)
        palette = _palette(draw, target, chosen, unrestricted=wild)
        if RANK_0_VECTORS.name in without:
            palette = replace(palette, vectors=tuple(one for one in palette.vectors if one.shape) or VECTORS)
        builder = KernelBuilder(partial(choose, draw), palette, names, without, unrestricted=wild)
        for _ in range(pick(draw, range(min_ops, max_ops + 1))):
            builder.add_op()
        passes = pick(draw, ((),) * 5 + (SPIRV_PASSES[:1], SPIRV_PASSES, SPIRV_PASSES[2:]))
        results, route = builder.results(), _route(draw, chosen, unrestricted=wild)
        return builder.case(results, target, options=chosen, route=route, passes=passes, seed=draw(_SEEDS))

    return kernel()


def _setting(
    draw: st.DrawFn, targets: st.SearchStrategy[Target] | None, options: st.SearchStrategy[Options] | None
) -> tuple[Target, Options]:
    chosen = draw(st.just(Options()) if options is None else options)
    target = draw(_VULKAN if targets is None else targets)
    needed = {"Int64"} if chosen.index_width == 64 else set()
    return replace(target, capabilities=target.capabilities | needed), chosen


def _route(draw: st.DrawFn, options: Options, *, unrestricted: bool = False) -> Route:
    """The GPU pass stops at the first op that it cannot lower, so unrestricted kernels mostly avoid it."""
    routes: tuple[Route, ...] = ("gpu", "func", "func") if unrestricted else ("gpu", "gpu", "func")
    return "gpu" if options.index_width == 64 else pick(draw, routes)


def lowerable(types: Iterable[Any], target: Target, options: Options) -> tuple[Any, ...]:
    return tuple(type_ for type_ in types if lower(type_, target, options).type)


def _palette(draw: st.DrawFn, target: Target, options: Options, *, unrestricted: bool) -> Palette:
    integers, floats, vectors = ALL_INTEGERS, ALL_FLOATS, ALL_VECTORS
    if not unrestricted:
        integers, floats = (lowerable(types, target, options) for types in (_USUAL_INTEGERS, _USUAL_FLOATS))
        vectors = VECTORS
    return Palette(
        tuple(pick(draw, integers) for _ in range(pick(draw, (1, 1, 2)))),
        tuple(pick(draw, floats) for _ in range(pick(draw, (1, 1, 2)))),
        tuple(pick(draw, vectors) for _ in range(pick(draw, (1, 2)))),
        lanewise=pick(draw, (False, False, True)),
    )


@st.composite
def memory_kernels(
    draw: st.DrawFn,
    *,
    targets: st.SearchStrategy[Target] | None = None,
    options: st.SearchStrategy[Options] | None = None,
    push_constants: bool = False,
) -> KernelCase:
    """Kernels that copy elements between memrefs of any layout and storage class, at runtime indices."""
    target, chosen = _setting(draw, targets, options)
    builder = KernelBuilder(partial(choose, draw))
    element = _element(draw, target, chosen)
    readable = [BUFFER, BUFFER, BUFFER, UNIFORM, *([PUSH_CONSTANT] if push_constants else [])]
    source = _memref(draw, builder, element, pick(draw, readable))
    middles = [_memref(draw, builder, element, space) for space in pick(draw, _MIDDLES)]
    result = _memref(draw, builder, element, BUFFER)

    def place(memref: Value) -> list[Value]:
        assert isinstance(memref.type, MemRefType)
        return [memref, *(builder.argument(INDEX, (0, size - 1)) for size in shape_of(memref.type))]

    def copy(origin: list[Value], destination: list[Value]) -> list[Value]:
        builder.emit("memref.store", [*builder.emit("memref.load", origin, [element]), *destination], [])
        return destination

    # Every store to the middle comes before every load from it, so that one out of place is seen.
    kept = [copy(place(source), place(middle)) for middle in middles for _ in range(pick(draw, (2, 1, 3)))]
    for origin in kept or [place(source) for _ in range(pick(draw, (1, 2, 3)))]:
        copy(origin, place(result))
    return builder.case((), target, options=chosen, route=_route(draw, chosen), seed=draw(_SEEDS))


_MIDDLES: tuple[tuple[int | None, ...], ...] = (
    (), (), (), (WORKGROUP,), (FUNCTION,), (WORKGROUP, WORKGROUP), (BUFFER,), (FUNCTION, WORKGROUP),
)  # fmt: skip


def _element(draw: st.DrawFn, target: Target, options: Options) -> Type:
    scalar = pick(draw, _STORED)
    long = (8, 16) * 3 if target.allows("Vector16") else ()
    form = pick(draw, (0, 0, 0, 0, 0, 2, 3, 4, 1, -1, *long))
    element: Type = VectorType((form,), scalar) if form > 0 else scalar
    if form < 0 and isinstance(scalar, FloatType) and scalar.width >= 32:
        element = ComplexType(scalar)
    return next((one for one in (element, scalar) if lower(MemRefType((1,), one), target, options).type), I32)


def _memref(draw: st.DrawFn, builder: KernelBuilder, element: Type, space: int | None) -> Value:
    shapes = [shape for shape in _SHAPES if space is BUFFER or None not in shape]
    shape = builder.pick(shapes[:4] if space == PUSH_CONSTANT else shapes)
    plain = builder.pick((True, False))
    layout = None if plain else draw(layouts([size or DYNAMIC_EXTENT for size in shape]))
    return builder.argument(MemRefType(shape, element, layout, space))


@st.composite
def each_read_only_space(draw: st.DrawFn, target: Target, element: Type) -> KernelCase:
    """Nontemporal copies from push constants and from a uniform block."""
    b = KernelBuilder(partial(choose, draw))

    def place(space: int | None) -> list[Value]:
        return [b.argument(MemRefType((4,), element, None, space)), b.argument(INDEX, (0, 3))]

    for space in (PUSH_CONSTANT, UNIFORM):
        loaded = b.emit("memref.load", place(space), [element], NONTEMPORAL)
        b.emit("memref.store", [*loaded, *place(BUFFER)], [], NONTEMPORAL)
    return b.case((), target, seed=draw(_SEEDS))


@st.composite
def each_atomic(draw: st.DrawFn, target: Target, space: int | None) -> KernelCase:
    """Each kind updates an element of its own, whose old and new values are both results."""
    b = KernelBuilder(partial(choose, draw))
    memref = b.argument(MemRefType((len(USUAL_ATOMICS),), I32, None, space))
    old, operand = b.argument(I32), b.argument(I32)
    results: list[Value] = []
    for index, kind in enumerate(USUAL_ATOMICS):
        place = [memref, b.constant(INDEX, index)]
        b.emit("memref.store", [old, *place], [])
        results += b.emit("memref.atomic_rmw", [operand, *place], [I32], kind)
        results += b.emit("memref.load", place, [I32])
    return b.case(results, target, seed=draw(_SEEDS))
