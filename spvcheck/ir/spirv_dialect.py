"""The SPIR-V dialect's types. `str` prints a type as MLIR 22 does. Constructors do not validate."""

from collections.abc import Iterator
from dataclasses import dataclass

from spvcheck.ir.builtin import ComplexType, MemRefType, MmaMatrixType, TensorType, Type, VectorType

MATRIX_USES = ("MatrixA", "MatrixB", "MatrixAcc")
"""In the order of their numbers."""


@dataclass(frozen=True)
class SpirvType(Type):
    """A type written with `!spirv.`."""


@dataclass(frozen=True)
class ArrayType(SpirvType):
    length: int
    element: Type
    stride: int | None = None

    def __str__(self) -> str:
        return f"!spirv.array<{self.length} x {self.element}{_stride(self.stride)}>"


@dataclass(frozen=True)
class RuntimeArrayType(SpirvType):
    element: Type
    stride: int | None = None

    def __str__(self) -> str:
        return f"!spirv.rtarray<{self.element}{_stride(self.stride)}>"


@dataclass(frozen=True)
class PointerType(SpirvType):
    pointee: Type
    storage_class: str

    def __str__(self) -> str:
        return f"!spirv.ptr<{self.pointee}, {self.storage_class}>"


@dataclass(frozen=True)
class StructMember:
    type: Type
    offset: int | None = None
    decorations: tuple[str, ...] = ()
    """Each as MLIR writes it: "NonWritable", "MatrixStride=16"."""

    def __str__(self) -> str:
        notes = (*(() if self.offset is None else (str(self.offset),)), *self.decorations)
        return f"{self.type} [{', '.join(notes)}]" if notes else str(self.type)


@dataclass(frozen=True)
class StructType(SpirvType):
    members: tuple[StructMember, ...]
    name: str | None = None
    decorations: tuple[str, ...] = ()

    def __str__(self) -> str:
        name = "" if self.name is None else f"{self.name}, "
        decorations = "".join(f", {decoration}" for decoration in self.decorations)
        return f"!spirv.struct<{name}({', '.join(map(str, self.members))}){decorations}>"


@dataclass(frozen=True)
class StructReference(SpirvType):
    """An enclosing named struct, from inside its own definition."""

    name: str

    def __str__(self) -> str:
        return f"!spirv.struct<{self.name}>"


@dataclass(frozen=True)
class MatrixType(SpirvType):
    columns: int
    column: VectorType

    def __str__(self) -> str:
        return f"!spirv.matrix<{self.columns} x {self.column}>"


@dataclass(frozen=True)
class CooperativeMatrixType(SpirvType):
    rows: int
    columns: int
    element: Type
    scope: str
    use: str

    def __str__(self) -> str:
        return f"!spirv.coopmatrix<{self.rows}x{self.columns}x{self.element}, {self.scope}, {self.use}>"


@dataclass(frozen=True)
class ImageType(SpirvType):
    element: Type
    dim: str = "Dim2D"
    depth: str = "NoDepth"
    arrayed: str = "NonArrayed"
    sampling: str = "SingleSampled"
    sampler_use: str = "SamplerUnknown"
    format: str = "Unknown"

    def __str__(self) -> str:
        parameters = (self.dim, self.depth, self.arrayed, self.sampling, self.sampler_use, self.format)
        return f"!spirv.image<{self.element}, {', '.join(parameters)}>"


@dataclass(frozen=True)
class SampledImageType(SpirvType):
    image: ImageType

    def __str__(self) -> str:
        return f"!spirv.sampled_image<{self.image}>"


def parts(type: Type) -> tuple[Type, ...]:
    """The types that a builtin or SPIR-V type is directly made of."""
    match type:
        case ArrayType() | RuntimeArrayType() | ImageType() | CooperativeMatrixType():
            return (type.element,)
        case VectorType() | ComplexType() | TensorType() | MemRefType() | MmaMatrixType():
            return (type.element,)
        case PointerType():
            return (type.pointee,)
        case StructType():
            return tuple(member.type for member in type.members)
        case MatrixType():
            return (type.column,)
        case SampledImageType():
            return (type.image,)
    return ()


def walk(type: Type) -> Iterator[Type]:
    """A type and all that it is made of, outermost first."""
    yield type
    for part in parts(type):
        yield from walk(part)


def without_arrays(type: Type) -> Type:
    """The innermost element of nested arrays; any other type itself."""
    return without_arrays(type.element) if isinstance(type, ArrayType | RuntimeArrayType) else type


def members_of(type: Type) -> list[Type]:
    """The types of the values that a composite value is built from."""
    match type:
        case VectorType():
            return [type.element] * type.lanes
        case ArrayType():
            return [type.element] * type.length
        case MatrixType():
            return [type.column] * type.columns
        case StructType():
            return [member.type for member in type.members]
    return []


def last_leaf(type: Type, enclosing: tuple[StructType, ...] = ()) -> tuple[list[int], Type]:
    """The indices that lead to the last part of a type that is no array or struct, and that part."""
    match type:
        case ArrayType() | RuntimeArrayType():
            index, part = 0, type.element
        case StructType(members=[*_, last]):
            index, part, enclosing = len(type.members) - 1, last.type, (*enclosing, type)
        case PointerType(pointee=StructReference(name)):
            return [], PointerType(next(one for one in enclosing if one.name == name), type.storage_class)
        case _:
            return [], type
    path, leaf = last_leaf(part, enclosing)
    return [index, *path], leaf


def _stride(stride: int | None) -> str:
    return "" if stride is None else f", stride={stride}"
