"""MLIR's builtin types, and the gpu dialect's matrices. `str` prints a type as MLIR 22 does."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, Literal

FLOAT_WIDTHS = {
    "f32": 32, "f16": 16, "f64": 64, "bf16": 16, "tf32": 19, "f80": 80, "f128": 128,
    "f8E4M3FN": 8, "f8E5M2": 8, "f8E4M3": 8, "f8E5M2FNUZ": 8, "f8E4M3FNUZ": 8, "f8E4M3B11FNUZ": 8,
    "f8E3M4": 8, "f8E8M0FNU": 8, "f6E2M3FN": 6, "f6E3M2FN": 6, "f4E2M1FN": 4,
}  # fmt: skip

Signedness = Literal["", "s", "u"]
Size = int | None
"""A dimension, stride or offset; None is dynamic (`?`)."""


@dataclass(frozen=True)
class Type:
    """Any builtin or SPIR-V dialect type."""


@dataclass(frozen=True)
class IntegerType(Type):
    width: int
    signedness: Signedness = ""

    def __str__(self) -> str:
        return f"{self.signedness}i{self.width}"


@dataclass(frozen=True)
class IndexType(Type):
    def __str__(self) -> str:
        return "index"


@dataclass(frozen=True)
class FloatType(Type):
    name: str

    @property
    def width(self) -> int:
        return FLOAT_WIDTHS[self.name]

    def __str__(self) -> str:
        return self.name


ScalarType = IntegerType | IndexType | FloatType


@dataclass(frozen=True)
class ComplexType(Type):
    element: IntegerType | FloatType

    def __str__(self) -> str:
        return f"complex<{self.element}>"


@dataclass(frozen=True)
class VectorType(Type):
    shape: tuple[int, ...]
    element: ScalarType
    scalable: frozenset[int] = frozenset()
    """The positions of the scalable dimensions."""

    @property
    def lanes(self) -> int:
        return prod(self.shape)

    def __str__(self) -> str:
        dimensions = (f"[{n}]x" if i in self.scalable else f"{n}x" for i, n in enumerate(self.shape))
        return f"vector<{''.join(dimensions)}{self.element}>"


@dataclass(frozen=True)
class TensorType(Type):
    shape: tuple[Size, ...] | None
    """None is unranked."""
    element: Type
    encoding: str | None = None
    """The text of an attribute that no lowering here reads."""

    def __str__(self) -> str:
        encoding = f", {self.encoding}" if self.encoding else ""
        return f"tensor<{_dimensions(self.shape)}{self.element}{encoding}>"


@dataclass(frozen=True)
class MmaMatrixType(Type):
    """A cooperative matrix, which the invocations of a subgroup hold together."""

    shape: tuple[int, int]
    element: IntegerType | FloatType
    operand: str
    """Its place in a product: "AOp", "BOp" or "COp"."""

    def __str__(self) -> str:
        return f'!gpu.mma_matrix<{_dimensions(self.shape)}{self.element}, "{self.operand}">'


@dataclass(frozen=True)
class TupleType(Type):
    members: tuple[Type, ...]

    def __str__(self) -> str:
        return f"tuple<{', '.join(map(str, self.members))}>"


@dataclass(frozen=True)
class NoneType(Type):
    def __str__(self) -> str:
        return "none"


@dataclass(frozen=True)
class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def __str__(self) -> str:
        results = ", ".join(map(str, self.results))
        bare = len(self.results) == 1 and not isinstance(self.results[0], FunctionType)
        return f"({', '.join(map(str, self.inputs))}) -> {results if bare else f'({results})'}"


@dataclass(frozen=True)
class OpaqueType(Type):
    """Any other type, or one in an older release's spelling, kept as its text."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Layout:
    """A memref's map from indices to positions."""


@dataclass(frozen=True)
class StridedLayout(Layout):
    strides: tuple[Size, ...]
    offset: Size = 0

    def __str__(self) -> str:
        offset = "" if self.offset == 0 else f", offset: {_size(self.offset)}"
        return f"strided<[{', '.join(map(_size, self.strides))}]{offset}>"


@dataclass(frozen=True)
class StorageClassAttr:
    name: str

    def __str__(self) -> str:
        return f"#spirv.storage_class<{self.name}>"


@dataclass(frozen=True)
class OpaqueAttr:
    """Any other attribute, such as `#gpu.address_space<workgroup>`, kept as its text."""

    text: str

    def __str__(self) -> str:
        return self.text


MemorySpace = int | StorageClassAttr | OpaqueAttr | None


@dataclass(frozen=True)
class MemRefType(Type):
    shape: tuple[Size, ...] | None
    """None is unranked."""
    element: Type
    layout: Layout | None = None
    space: MemorySpace = None

    @cached_property
    def _text(self) -> str:
        attributes = "".join(f", {attribute}" for attribute in (self.layout, self.space) if attribute)
        return f"memref<{_dimensions(self.shape)}{self.element}{attributes}>"

    def __str__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        """Caches ask often, and a string keeps its hash."""
        return hash(self._text)


_OF_LANES = VectorType, ComplexType


def lane_of(type: Type) -> Type:
    """The element of a vector or complex number; any other type itself."""
    return type.element if isinstance(type, _OF_LANES) else type


def with_lane(type: Type, change: Callable[[Type], Type]) -> Type:
    """With another scalar, however deep in vectors, complex numbers, tensors, memrefs and matrices."""
    if isinstance(type, VectorType | ComplexType | TensorType | MemRefType | MmaMatrixType):
        element: Any = with_lane(type.element, change)
        return type if element is type.element else replace(type, element=element)
    return change(type)


def _size(size: Size) -> str:
    return "?" if size is None else str(size)


def _dimensions(shape: tuple[Size, ...] | None) -> str:
    return "*x" if shape is None else "".join(f"{_size(size)}x" for size in shape)


I1, I8, I16, I32, I64 = (IntegerType(width) for width in (1, 8, 16, 32, 64))
F16, BF16, F32, F64 = (FloatType(name) for name in ("f16", "bf16", "f32", "f64"))
INDEX = IndexType()
