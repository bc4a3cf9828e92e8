"""Simpler cases. None gains a trait, so that reduction cannot drift from one cause to another."""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.families.types import causes
from spvcheck.families.types.traits import stored_scalar
from spvcheck.ir import grammar
from spvcheck.ir.builtin import (
    ComplexType,
    FloatType,
    IntegerType,
    MemorySpace,
    MemRefType,
    ScalarType,
    Size,
    StorageClassAttr,
    StridedLayout,
    TensorType,
    Type,
    VectorType,
    lane_of,
)
from spvcheck.ir.case import Options, TypeCase
from spvcheck.ir.parser import parse_type
from spvcheck.ir.spirv_dialect import SpirvType, parts
from spvcheck.ir.target import DEFAULT_TARGET, PRESETS, Target
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import layout, requirements, spaces

Shape = tuple[Size, ...]

_NAMES = "f32 i32 i8 f16 i16 i1 i4 f64 i64 index bf16 f8E5M2 si32 ui32 ui8 i3 f80 i128"
_SCALARS = tuple(map(parse_type, _NAMES.split()))
"""A representative of each kind of scalar, the plainest first."""
_VECTOR_SHAPES = ((2,), (1,), (3,), (4,), (8,), (5,), (2, 2))
_SPACES: tuple[MemorySpace, ...] = (None, 3, 4, 9, 2, 2**32)
_SHAPES: tuple[Shape, ...] = ((1,), (2,), (5,), (9,), (0,), (None,), (2**31 + 1,), (2**32 + 1,), (2**32,))
_LAYOUTS: tuple[tuple[Shape, StridedLayout], ...] = (
    ((1,), StridedLayout((1,), 1)),
    ((1,), StridedLayout((1,), 8)),
    ((2,), StridedLayout((2,))),
    ((2,), StridedLayout((8,))),
    ((3, 2), StridedLayout((2, 3))),
)
"""The smallest offsets, gaps and interleaving."""


def smaller(case: TypeCase, failure: Failure) -> list[TypeCase]:
    traits, weight = causes.traits(case, failure), _weight(case)
    ranked = []
    for candidate in dict.fromkeys(_candidates(case)):
        its_traits, its_weight = causes.traits(candidate, failure), _weight(candidate)
        if its_traits < traits or (its_traits == traits and its_weight < weight):
            # A huge shape can fail for a reason of its own, so every small one is tried first.
            ranked.append((("huge" in its_traits, len(its_traits), its_weight), candidate))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])]


def _weight(case: TypeCase) -> tuple[int, int, int]:
    """Orders cases that have the same traits."""
    type, target = case.type, case.target
    scalar = lane_of(type.element if isinstance(type, MemRefType | TensorType) else type)
    size = len(str(type)) + 100 * (_SCALARS.index(scalar) if scalar in _SCALARS else len(_SCALARS))
    numbers: list[Size] = []
    if isinstance(type, MemRefType | TensorType):
        numbers += type.shape or ()
        size += type.shape == _SHAPES[-1]  # A length that wraps to 1 shows more than one that wraps to 0.
    if isinstance(type, MemRefType) and isinstance(type.layout, StridedLayout):
        numbers += (*type.layout.strides, type.layout.offset)
    distance = (
        len(target.capabilities ^ DEFAULT_TARGET.capabilities)
        + len(target.extensions ^ DEFAULT_TARGET.extensions)
        + (target.version != DEFAULT_TARGET.version)
        + (case.options != Options())
    )
    digits = sum(int(letter) for letter in str(type) if letter in "0123456789")
    rest = digits + len(grammar.implied(target.capabilities))
    return size + 10 * distance, sum(abs(number or 0) for number in numbers), rest


def _candidates(case: TypeCase) -> Iterator[TypeCase]:
    for type in (case.type, *_types(case.type, case.target)):
        for target in (DEFAULT_TARGET, _equipped(type, case.target), case.target):
            yield TypeCase(type, target, case.options)
    for target in _targets(case.target):
        yield replace(case, target=target)
    for options in (replace(case.options, emulate=True), replace(case.options, index_width=32)):
        yield replace(case, options=options)
        yield TypeCase(case.type, DEFAULT_TARGET, options)


def _equipped(type: Type, target: Target) -> Target:
    """The default target, with just what makes this type's scalar native."""
    scalar = stored_scalar(type)
    if not isinstance(scalar, IntegerType | FloatType) or not requirements.is_spirv_scalar(scalar):
        return target
    held_in = spaces.storage_class(type.space, opencl=False) if isinstance(type, MemRefType) else None
    needs = requirements.scalar_needs(scalar, held_in)
    return Target(
        DEFAULT_TARGET.version,
        DEFAULT_TARGET.capabilities.union(*(need.capabilities for need in needs)),
        DEFAULT_TARGET.extensions.union(*(need.extensions for need in needs)),
    )


def _targets(target: Target) -> Iterator[Target]:
    if target.is_kernel:
        yield replace(DEFAULT_TARGET, capabilities=frozenset({"Kernel", "Addresses"}))
        yield PRESETS["opencl"]
    yield replace(target, version=DEFAULT_TARGET.version)
    yield replace(target, extensions=target.extensions | DEFAULT_TARGET.extensions)
    for name in sorted(target.capabilities - {"Shader", "Kernel"}):
        yield replace(target, capabilities=target.capabilities - {name})
        implied = grammar.enumerant("Capability", name).capabilities
        yield replace(target, capabilities=(target.capabilities - {name}).union(implied))
    for name in sorted(target.extensions):
        yield replace(target, extensions=target.extensions - {name})


def _types(type: Type, target: Target) -> Iterator[Type]:
    if isinstance(type, MemRefType | TensorType):
        yield type.element
        for element in _types(type.element, target):
            if isinstance(element, ScalarType | VectorType | ComplexType):
                yield replace(type, element=element)
    match type:
        case MemRefType():
            yield from _memrefs(type, target)
        case TensorType():
            yield from (TensorType(shape, type.element) for shape in _shapes(type.shape))
        case VectorType():
            yield type.element
            yield from (VectorType(shape, type.element) for shape in (type.shape, *_VECTOR_SHAPES))
            yield VectorType((2,), type.element, frozenset({0}))
            yield from (replace(type, element=one) for one in _SCALARS if isinstance(one, ScalarType))
        case ComplexType():
            yield type.element
            yield from (ComplexType(one) for one in _SCALARS if isinstance(one, IntegerType | FloatType))
        case SpirvType():
            yield from parts(type)
        case _:
            yield from _SCALARS


def _shapes(shape: Shape | None) -> Iterator[Shape]:
    yield from _SHAPES
    if shape is not None:
        yield shape
        yield from (_without(shape, place) for place in range(len(shape)))
        yield from _lessened(shape)


def _memrefs(memref: MemRefType, target: Target) -> Iterator[MemRefType]:
    yield from (replace(memref, space=space) for space in _SPACES)
    if target.is_kernel and (name := spaces.storage_class(memref.space, opencl=True)):
        yield replace(memref, space=StorageClassAttr(name))  # Means the same under Vulkan.
    yield from (replace(memref, shape=shape, layout=None) for shape in _shapes(memref.shape))
    if memref.layout is None or memref.shape is None:
        return
    yield from (replace(memref, shape=shape, layout=simple) for shape, simple in _LAYOUTS)
    shape, found = memref.shape, layout.strides_and_offset(memref)
    if found is None:
        yield from (replace(memref, shape=less) for less in _lessened(shape))
        return
    strides, offset = found
    variants: list[tuple[Shape, Shape, Size]] = [(shape, strides, offset), (shape, strides, 0)]
    variants += [(_without(shape, place), _without(strides, place), offset) for place in range(len(shape))]
    variants += [(less, strides, offset) for less in _lessened(shape)]
    variants += [(shape, less, offset) for less in _lessened(strides)]
    variants += [(shape, strides, less) for (less,) in _lessened((offset,))]
    yield from (replace(memref, shape=s, layout=StridedLayout(steps, start)) for s, steps, start in variants)


def _without(sizes: Shape, place: int) -> Shape:
    return (*sizes[:place], *sizes[place + 1 :])


def _lessened(sizes: Shape) -> Iterator[Shape]:
    for place, size in enumerate(sizes):
        lesser = {1, 2, 3} if size is None or size < 0 else {1, 2, 3, size // 2, size - 1 if size < 16 else 9}
        for less in sorted(lesser):
            if less > 0 and (size is None or size < 0 or less < size):
                yield (*sizes[:place], less, *sizes[place + 1 :])
