"""Strategies for kernels: ones that move memory about, and ones that compute."""

from collections.abc import Iterable
from dataclasses import replace

from spvcheck.ir.builtin import (
    BF16,
    F16,
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    INDEX,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    ScalarType,
    Type,
    VectorType,
)
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import ARGUMENT, DYNAMIC_EXTENT, INPUT, KernelCase, Route, Value
from spvcheck.ir.target import Target
from spvcheck.reference.lowering import lower
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.definition import FEATURES
from spvcheck.semantics.ops.memory import ALLOCATORS, BUFFER, FUNCTION, PUSH_CONSTANT, UNIFORM, WORKGROUP
from spvcheck.strategies import combinators as st
from spvcheck.strategies import targets as target_strategies
from spvcheck.strategies.kernel_builder import KernelBuilder
from spvcheck.strategies.palette import Palette, pick
from spvcheck.strategies.types import layouts

SPIRV_PASSES = ("canonicalize", "inline", "spirv-rewrite-inserts")

_I2, _I4 = IntegerType(2), IntegerType(4)
_EIGHT_BIT_FLOATS = tuple(map(FloatType, ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E8M0FNU")))
WILD_INTEGERS = (I32, I1, I8, _I4, I64, INDEX, I16, _I2, IntegerType(24), IntegerType(128))
WILD_FLOATS = (F32, F16, BF16, F64, *_EIGHT_BIT_FLOATS[:2], F32, FloatType("f128"), FloatType("f4E2M1FN"))
VECTORS = tuple(VectorType((lanes,), I32) for lanes in (2, 3, 4, 1, 2, 4))
WILD_VECTORS = (
    *(
        VectorType(shape, I32)
        for shape in ((2,), (1,), (3,), (4,), (5,), (8,), (16,), (), (2, 2), (1, 3), (1, 1))
    ),
    VectorType((2,), I32, frozenset([0])),
)
_STORED: tuple[ScalarType, ...] = (
    I32, F32, I8, I16, I1, F16, _I4, _I2, BF16, I64, F64, INDEX, I8, I16, F16,
    IntegerType(8, "s"), IntegerType(16, "u"), IntegerType(32, "u"), _EIGHT_BIT_FLOATS[0],
)  # fmt: skip
_SHAPES = ((4,), (5,), (1,), (), (2, 3), (3, 3), (9,), (2, 2, 2), (None,), (None, 2))
_SEEDS = st.integers(0, 2**16 - 1)


def memory_kernels(
    *,
    targets: st.SearchStrategy[Target] | None = None,
    options: st.SearchStrategy[Options] | None = None,
    push_constants: bool = False,
) -> st.SearchStrategy[KernelCase]:
    """Kernels that copy elements between memrefs of any layout and storage class, at runtime indices."""
    return _memory_kernels(*_settings(targets, options), push_constants)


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

    The limits count the ops chosen; their operands bring more. `wild` kernels also use the types and
    forms that SPIR-V cannot express. `without` names ops, and forms of ops, that must not appear.
    """
    offered = frozenset((*OPS, *FEATURES)) - frozenset(without)
    names = [name for name, op in OPS.items() if wild or not op.rare] if ops is None else list(ops)
    if unknown := [name for name in names if name not in OPS]:
        raise ValueError(f"unknown ops: {', '.join(unknown)}")
    names = [name for name in names if name in offered]
    if not names or not 1 <= min_ops <= max_ops:
        raise ValueError("a kernel needs at least one op, and 1 <= min_ops <= max_ops")
    return _kernels(*_settings(targets, options), tuple(names), offered, range(min_ops, max_ops + 1), wild)


def _settings(
    targets: st.SearchStrategy[Target] | None, options: st.SearchStrategy[Options] | None
) -> tuple[st.SearchStrategy[Target], st.SearchStrategy[Options]]:
    return (
        target_strategies.targets(client="vulkan") if targets is None else targets,
        st.just(Options()) if options is None else options,
    )


def _target_for(target: Target, options: Options) -> Target:
    return (
        replace(target, capabilities=target.capabilities | {"Int64"}) if options.index_width == 64 else target
    )


def _route(draw: st.DrawFn, options: Options, *, wild: bool = False) -> Route:
    """The GPU pass stops at the first op that it cannot lower, so wild kernels mostly go the other way."""
    routes: tuple[Route, ...] = ("gpu", "func", "func") if wild else ("gpu", "gpu", "func")
    return "gpu" if options.index_width == 64 else pick(draw, routes)


@st.composite
def _kernels(
    draw: st.DrawFn,
    targets: st.SearchStrategy[Target],
    options: st.SearchStrategy[Options],
    names: tuple[str, ...],
    offered: frozenset[str],
    sizes: range,
    wild: bool,
) -> KernelCase:
    chosen = draw(options)
    target = _target_for(draw(targets), chosen)
    palette = _palette(draw, target, chosen, wild=wild)
    if "rank-0 vectors" not in offered:
        palette = replace(palette, vectors=tuple(one for one in palette.vectors if one.shape) or VECTORS)
    builder = KernelBuilder(draw, palette, names, offered, wild=wild)
    for _ in range(pick(draw, sizes)):
        builder.add_op()
    passes = pick(draw, ((),) * 5 + (SPIRV_PASSES[:1], SPIRV_PASSES, SPIRV_PASSES[2:]))
    return KernelCase(builder.finish(), target, chosen, _route(draw, chosen, wild=wild), passes, draw(_SEEDS))


def _palette(draw: st.DrawFn, target: Target, options: Options, *, wild: bool) -> Palette:
    integers: tuple[IntegerType | IndexType, ...] = WILD_INTEGERS
    floats: tuple[FloatType, ...] = WILD_FLOATS
    vectors = WILD_VECTORS if wild else VECTORS
    if not wild:
        common = (*(I32, I8, I16, I64, I32, I8, I16, INDEX, I8, I32) * 2, _I4, I1)
        integers = tuple(type_ for type_ in common if lower(type_, target, options).type)
        floats = tuple(
            type_ for type_ in (F32, F16, F64, F32, F16, F32, BF16) if lower(type_, target, options).type
        )
    return Palette(
        tuple(pick(draw, integers) for _ in range(pick(draw, (1, 1, 2)))),
        tuple(pick(draw, floats) for _ in range(pick(draw, (1, 1, 2)))),
        tuple(pick(draw, vectors) for _ in range(pick(draw, (1, 2)))),
        lanewise=pick(draw, (False, False, True)),
    )


@st.composite
def _memory_kernels(
    draw: st.DrawFn,
    targets: st.SearchStrategy[Target],
    options: st.SearchStrategy[Options],
    push_constants: bool,
) -> KernelCase:
    chosen = draw(options)
    target = _target_for(draw(targets), chosen)
    builder = KernelBuilder(draw, Palette(), (), frozenset(), wild=False)
    element = _element(draw, target, chosen)
    readable = [BUFFER, BUFFER, BUFFER, UNIFORM, *([PUSH_CONSTANT] if push_constants else [])]
    source = _memref(builder, element, pick(draw, readable))
    middles = [_memref(builder, element, space) for space in pick(draw, _MIDDLES)]
    result = _memref(builder, element, BUFFER)

    def place(memref: Value) -> list[Value]:
        assert isinstance(memref.type, MemRefType)
        sizes = [size or DYNAMIC_EXTENT for size in memref.type.shape or ()]
        return [memref, *(builder.from_host(INPUT, INDEX, 0, size - 1) for size in sizes)]

    def copy(origin: list[Value], destination: list[Value]) -> list[Value]:
        builder.emit("memref.store", [*builder.emit("memref.load", origin, [element]), *destination], [])
        return destination

    # Every store to the middle comes before every load from it, so that one that strays is seen.
    kept = [copy(place(source), place(middle)) for middle in middles for _ in range(pick(draw, (2, 1, 3)))]
    for origin in kept or [place(source) for _ in range(pick(draw, (1, 2, 3)))]:
        copy(origin, place(result))
    return KernelCase(builder.ops, target, chosen, _route(draw, chosen), (), draw(_SEEDS))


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


def _memref(builder: KernelBuilder, element: Type, space: int | None) -> Value:
    shapes = [shape for shape in _SHAPES if space is BUFFER or None not in shape]
    shape = builder.pick(shapes[:4] if space == PUSH_CONSTANT else shapes)
    plain = builder.pick((True, False))
    layout = None if plain else builder.draw(layouts([size or DYNAMIC_EXTENT for size in shape]))
    return builder.from_host(ALLOCATORS.get(space or 0, ARGUMENT), MemRefType(shape, element, layout, space))
