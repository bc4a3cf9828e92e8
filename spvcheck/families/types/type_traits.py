"""The ways in which a type, its target and its options depart from the plainest case.

The plainest case has none: f32, or a short contiguous row of it in the default space, for Vulkan with
emulation on. A rarer trait comes with the more general ones, so that reduction can drop it alone.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache

from spvcheck.ir.affine import AffineLayout
from spvcheck.ir.builtin import (
    BF16,
    I8,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    Size,
    TensorType,
    Type,
    VectorType,
    lane_of,
)
from spvcheck.ir.case import Options
from spvcheck.ir.spirv_dialect import SpirvType, walk
from spvcheck.ir.target import Target
from spvcheck.oracles.array_layout import is_valid
from spvcheck.oracles.positions import Undecided
from spvcheck.reference import layout, spaces
from spvcheck.reference.elements import VECTOR_LENGTHS, is_bool, is_f8, is_sub_byte
from spvcheck.reference.requirements import is_native, is_spirv_scalar
from spvcheck.triage.cause import QUALITY, SUBJECT, Trait, Traits

HUGE = 2**31


@lru_cache(maxsize=2048)
def type_traits(type: Type, target: Target, options: Options) -> Traits:
    traits = set()
    element, storage_class = type, None
    if isinstance(type, MemRefType | TensorType):
        traits |= {"memref" if isinstance(type, MemRefType) else "tensor", *_shape(type.shape)}
        element = type.element
    if isinstance(type, MemRefType):
        storage_class = spaces.storage_class(type.space, opencl=target.is_kernel)
        traits |= {*_layout(type), *_space(storage_class, target)}
    traits |= {*_element(element), *_scalar(lane_of(element))}
    # In memory a boolean takes a byte.
    scalar = I8 if isinstance(type, MemRefType) and is_bool(lane_of(element)) else lane_of(element)
    if isinstance(scalar, IntegerType | FloatType):
        unknowable = "unmapped space" in traits and scalar.width != 32
        if unknowable or not is_native(scalar, storage_class, target):
            traits.add("not native")
    flags = {
        "OpenCL": target.is_kernel,
        "emulation off": not options.emulate,
        "64-bit index": options.index_width == 64,
    }
    traits.update(name for name, holds in flags.items() if holds)
    return frozenset(map(_trait, traits))


@cache
def _trait(name: str) -> Trait:
    return Trait(SUBJECT if name in ("memref", "tensor") else QUALITY, name)


def _shape(shape: tuple[Size, ...] | None) -> Iterator[str]:
    if shape is None:
        yield "unranked"
        return
    if len(shape) != 1:
        yield "several dimensions" if shape else "rank 0"
    if None in shape:
        yield "dynamic shape"
    if 0 in shape:
        yield "empty"
    sizes = [size or 1 for size in shape]
    if layout.extent(sizes, [step or 1 for step in layout.row_major(sizes)], 0) >= HUGE:
        yield "huge"


def _layout(memref: MemRefType) -> Iterator[str]:
    if memref.layout is None or memref.shape is None:
        return
    yield "layout"
    if isinstance(memref.layout, AffineLayout):
        yield "affine map"
    found = layout.strides_and_offset(memref)
    if found is None:
        yield "not strided"
        return
    if None in (*found[0], found[1]):
        yield "dynamic layout"
    sizes, strides = [size or 1 for size in memref.shape], [abs(step or 0) for step in found[0]]
    offset = abs(found[1] or 0)
    if max(layout.extent(sizes, strides, offset), layout.customary_span(sizes, strides, offset)) >= HUGE:
        yield "huge"
    with suppress(Undecided):
        if not is_valid(memref):
            yield "invalid layout"
            return
    known = [(size, step) for size, step in zip(sizes, strides, strict=True) if step]
    if not layout.is_nested([size for size, _ in known], [step for _, step in known]):
        yield "interleaved"


def _space(storage_class: str | None, target: Target) -> Iterator[str]:
    if storage_class is None:
        yield "unmapped space"
    elif storage_class == spaces.storage_class(None, opencl=target.is_kernel):
        return
    elif storage_class in spaces.EXPLICIT_LAYOUT:
        yield storage_class
    else:
        yield "no explicit layout"
        if storage_class != "Workgroup":
            yield "Input or Output" if storage_class in ("Input", "Output") else storage_class


def _element(element: Type) -> Iterator[str]:
    if isinstance(element, ComplexType):
        yield "complex"
    elif isinstance(element, VectorType):
        yield "vector"
        if element.scalable:
            yield "scalable"
        if len(element.shape) != 1:
            yield "n-D vector" if element.shape else "0-D vector"
        if element.lanes in (1, 3):
            yield "1 lane" if element.lanes == 1 else "3 lanes"
        elif element.lanes > 4:
            yield "long vector" if element.lanes in VECTOR_LENGTHS else "odd length"
    elif isinstance(element, SpirvType):
        yield from (type(part).__name__ for part in walk(element) if isinstance(part, SpirvType))
    elif not isinstance(element, IntegerType | FloatType | IndexType):
        yield type(element).__name__


def _scalar(scalar: Type) -> Iterator[str]:
    if isinstance(scalar, IndexType):
        yield from ("integer", "index")
    if not isinstance(scalar, IntegerType | FloatType):
        return
    odd = not (is_spirv_scalar(scalar) or is_sub_byte(scalar) or is_f8(scalar))
    integer = isinstance(scalar, IntegerType)
    flags = {
        "integer": integer,
        "narrow integer" if integer else "narrow float": scalar.width < 32 and not odd,
        "wide": scalar.width > 32,
        "odd width": odd,
        "signedness": getattr(scalar, "signedness", ""),
        "boolean": is_bool(scalar),
        "sub-byte": is_sub_byte(scalar),
        "bf16": scalar == BF16,
        "f8": is_f8(scalar),
    }
    yield from (name for name, holds in flags.items() if holds)
