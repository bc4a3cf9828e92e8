"""Strategies for the SPIR-V dialect's types, valid ones and near misses."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from hypothesis.strategies import SearchStrategy

from spvcheck.ir import builtin
from spvcheck.ir.builtin import BF16, F32, I1, I32, FloatType, IntegerType, Type, VectorType
from spvcheck.ir.parser import types_named
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    ImageType,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    SampledImageType,
    StructMember,
    StructReference,
    StructType,
)
from spvcheck.reference import dialect
from spvcheck.reference.module_rules import in_order
from spvcheck.strategies import combinators as st

STORAGE_CLASSES = (
    "StorageBuffer", "Uniform", "PushConstant", "Workgroup", "Private", "Function", "Input", "Output",
    "UniformConstant", "CrossWorkgroup", "Generic", "PhysicalStorageBuffer", "AtomicCounter", "Image",
)  # fmt: skip
_FORMATS = ("Unknown", "Rgba32f", "R32f", "Rg32f", "Rgba8", "R16f", "R32i", "Rg16i", "R8ui")
_MEMBER_DECORATIONS = ("NonWritable", "NonReadable", "Coherent", "Volatile", "RelaxedPrecision")


@cache
def numbers(*, signed: bool = True) -> SearchStrategy[IntegerType | FloatType]:
    """The integer and float types that SPIR-V has."""
    with_sign = types_named("ui32 si32 ui8 si8 ui16 si16 ui64 si64")[:: 1 if signed else 2]
    return st.sampled_from((*(I32, F32) * 5, *types_named("i8 i16 i64 f16 f64") * 2, BF16, *with_sign))


def vectors_of(elements: SearchStrategy[IntegerType | FloatType]) -> SearchStrategy[VectorType]:
    return st.builds(VectorType, st.sampled_from(((2,), (3,), (4,))), elements)


def matrices() -> SearchStrategy[MatrixType]:
    return st.builds(
        MatrixType, st.sampled_from((2, 3, 4)), vectors_of(st.sampled_from(types_named("f32 f16 f64")))
    )


@st.composite
def images(draw: st.DrawFn) -> ImageType | SampledImageType:
    """Images and sampled images whose parameters go together."""
    dim = draw(st.sampled_from(dialect.DIMS))
    element = draw(st.sampled_from((F32, I32)))
    if dim == "SubpassData":
        return ImageType(element, dim, sampler_use="NoSampler")
    image = ImageType(
        element,
        dim,
        draw(st.sampled_from(dialect.DEPTHS)),
        draw(st.sampled_from(dialect.ARRAYED)),
        draw(st.sampled_from(dialect.SAMPLINGS)) if dim == "Dim2D" else "SingleSampled",
        draw(st.sampled_from(dialect.SAMPLER_USES)),
        draw(st.sampled_from(_FORMATS)),
    )
    can_sample = dim != "Buffer" and image.sampler_use != "NoSampler"
    return SampledImageType(image) if can_sample and draw(st.booleans()) else image


def member_decorations() -> SearchStrategy[tuple[str, ...]]:
    some = st.builds(in_order, st.sets(st.sampled_from(_MEMBER_DECORATIONS), min_size=1, max_size=2))
    return st.flatmapped(st.rarely(6), lambda wanted: some if wanted else st.just(()))


def struct_names() -> SearchStrategy[str]:
    """There are so many that two structs of a module hardly ever share a name."""
    return st.builds("s{:02x}{:02x}".format, st.integers(0, 255), st.integers(0, 255))


@st.composite
def composites(draw: st.DrawFn, leaves: SearchStrategy[Type], depth: int = 2) -> Type:
    """Leaves, and small arrays and structs of them, without layout or decorations."""
    kind = draw(st.sampled_from(("leaf", "leaf", "array", "struct"))) if depth else "leaf"
    if kind == "leaf":
        return draw(leaves)
    inner = composites(leaves, depth - 1)
    if kind == "array":
        return ArrayType(draw(st.sampled_from((1, 2, 3, 5))), draw(inner))
    members = tuple(StructMember(draw(inner)) for _ in range(draw(st.sampled_from((1, 2, 2, 3)))))
    return StructType(members, draw(struct_names()) if draw(st.rarely(8)) else None)


_LENGTHS = st.sampled_from((1, 2, 3, 4, 7, 256, 2**16, 2**31 - 1, 2**31, 2**32 - 1))
_STRIDES = st.sampled_from((None, None, None, 4, 16, 1, 12, 2**31, 2**32 - 1))
_OFFSETS = st.sampled_from((0, 4, 8, 16, 3, 64, 2**31, 2**32 - 1))
_NUMBERS = st.one_of(numbers(), st.just(I1))
_LEAVES: SearchStrategy[Type] = st.one_of(_NUMBERS, vectors_of(_NUMBERS), matrices(), images())
_NOTES = st.one_of(
    member_decorations(), st.sampled_from(((), ("RowMajor", "MatrixStride=16"), ("Location=1",)))
)


@st.composite
def _around(draw: st.DrawFn, inner: SearchStrategy[Type]) -> Type:
    """An array, a pointer or a struct that holds one draw of `inner`."""
    kind = draw(st.sampled_from(("array", "pointer", "struct", "struct", "runtime array")))
    part = draw(inner)
    if kind == "array":
        return ArrayType(draw(_LENGTHS), part, draw(_STRIDES))
    if kind == "runtime array":
        return RuntimeArrayType(part, draw(_STRIDES))
    if kind == "pointer":
        return PointerType(part, draw(st.sampled_from(STORAGE_CLASSES)))
    types = draw(st.lists(st.one_of(_LEAVES, st.just(StructType(()))), max_size=2))
    types.insert(draw(st.integers(0, len(types))), part)
    name = draw(struct_names()) if draw(st.rarely(3)) else None
    if name and draw(st.booleans()):
        types.append(PointerType(StructReference(name), draw(st.sampled_from(STORAGE_CLASSES))))
    offsets = _OFFSETS if draw(st.booleans()) else st.just(None)
    members = tuple(StructMember(type, draw(offsets), draw(_NOTES)) for type in types)
    return StructType(members, name, ("Block",) if draw(st.rarely(12)) else ())


def _nested(core: SearchStrategy[Type]) -> SearchStrategy[Type]:
    return st.one_of(core, _around(core), _around(_around(core)))


@cache
def dialect_types() -> SearchStrategy[Type]:
    """The dialect's types: arrays, pointers, structs (recursive too), matrices, images."""
    return st.filtered(
        st.one_of(_nested(_around(_LEAVES)), matrices(), images()),
        lambda type: not dialect.broken_rules(type),
    )


_ODD_SCALARS = st.sampled_from(
    (
        builtin.INDEX, IntegerType(1, "s"), *map(IntegerType, (2, 3, 4, 24, 128)),
        *map(FloatType, ("f80", "f128", "tf32", "f8E5M2", "f8E4M3FN")),
    )
)  # fmt: skip
_ODD_VECTORS = st.one_of(
    st.builds(VectorType, st.sampled_from(((1,), (5,), (8,), (16,), (), (2, 2))), _NUMBERS),
    st.builds(VectorType, st.sampled_from(((2,), (4,))), _ODD_SCALARS),
    st.builds(VectorType, st.just((4,)), _NUMBERS, st.just(frozenset({0}))),
)
_FOREIGN = st.sampled_from(
    (builtin.ComplexType(F32), builtin.TensorType((2,), F32), builtin.MemRefType((2,), F32))
)


def _struct(*members: StructMember, name: str | None = None) -> StructType:
    return StructType(members, name)


def _either_array(stride: int, element: Type, sized: bool) -> Type:
    return ArrayType(2, element, stride) if sized else RuntimeArrayType(element, stride)


def _misspelt_image(image: Type, field: str) -> Type:
    return replace(image if isinstance(image, ImageType) else ImageType(F32), **{field: "Sideways"})  # type: ignore[arg-type]


_WITH_LEAF: tuple[Callable[[Type], Type], ...] = (
    lambda leaf: PointerType(leaf, "Elsewhere"),
    lambda leaf: _struct(StructMember(leaf, 0), StructMember(leaf)),
    lambda leaf: _struct(StructMember(leaf), StructMember(leaf, 16)),
    lambda leaf: _struct(StructMember(leaf, None, ("Shiny",))),
    lambda leaf: _struct(StructMember(leaf), StructMember(StructReference("stranger"))),
    lambda leaf: _struct(StructMember(leaf), StructMember(StructReference("own")), name="own"),
    lambda leaf: _struct(*(StructMember(_struct(*[StructMember(leaf)] * n, name="twice")) for n in (1, 2))),
    lambda leaf: SampledImageType(leaf),  # type: ignore[arg-type]
    lambda leaf: MatrixType(2, leaf),  # type: ignore[arg-type]
    lambda leaf: ImageType(leaf),
)


@cache
def near_miss_types() -> SearchStrategy[Type]:
    """Dialect types with one thing wrong, at any depth. They break a rule of the dialect or of SPIR-V."""
    odd: SearchStrategy[Type] = st.one_of(_ODD_SCALARS, _ODD_VECTORS, _FOREIGN)
    wide = (2**32, 2**32 + 4, -4)
    core: SearchStrategy[Type] = st.one_of(
        _around(odd),
        st.builds(lambda make, leaf: make(leaf), st.sampled_from(_WITH_LEAF), _LEAVES),
        st.one_of(
            st.builds(ArrayType, st.sampled_from((0, -1, 2**32, 2**32 + 3, 2**63 - 1)), _LEAVES),
            st.builds(_either_array, st.sampled_from((0, *wide)), _LEAVES, st.booleans()),
            st.builds(_struct, st.builds(StructMember, _LEAVES, st.sampled_from(wide))),
        ),
        st.one_of(
            st.builds(MatrixType, st.sampled_from((0, 1, 5)), vectors_of(st.just(F32))),
            st.builds(MatrixType, st.just(2), _ODD_VECTORS),
            st.builds(ImageType, odd),
            st.builds(_misspelt_image, images(), st.sampled_from(("dim", "depth", "sampling", "format"))),
            st.builds(lambda dim: SampledImageType(ImageType(F32, dim)), st.sampled_from(dialect.DIMS)),
        ),
    )
    return st.filtered(_nested(core), dialect.broken_rules)
