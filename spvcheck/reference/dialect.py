"""Which types the SPIR-V dialect has."""

from collections.abc import Iterator
from dataclasses import dataclass

from spvcheck.ir import grammar
from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import FloatType, IntegerType, Type, VectorType

WORD_LIMIT = 2**32

DEPTHS = ("NoDepth", "IsDepth", "DepthUnknown")
ARRAYED = ("NonArrayed", "Arrayed")
SAMPLINGS = ("SingleSampled", "MultiSampled")
SAMPLER_USES = ("NeedSampler", "NoSampler", "SamplerUnknown")
DIMS = ("Dim2D", "Dim1D", "Dim3D", "Cube", "Rect", "Buffer", "SubpassData")


@dataclass(frozen=True)
class Rule:
    text: str
    binding: bool = True
    """Whether the dialect's manual or its parser's diagnostics state it. If not, only SPIR-V does, and
    the dialect may leave it to the validator."""


ELEMENT = Rule(
    "an element is a SPIR-V type, a float, an integer of 1 to 64 bits or a vector of up to 4 lanes"
)
MEMBER = Rule("a struct's member is an integer, a float, a vector or a SPIR-V type")
LENGTH = Rule("an array's length is at least 1")
WIDE_LENGTH = Rule("an array's length fits 32 bits")
STRIDE = Rule("a stride is not 0")
WIDE_NUMBER = Rule("a stride or offset fits 32 bits")
NEGATIVE_NUMBER = Rule("a stride or offset is not negative")
OFFSETS = Rule("all members of a struct have an offset, or none")
KNOWN_NAME = Rule("storage classes, decorations and image parameters are SPIR-V's")
REFERENCE = Rule("a struct's name alone refers to an enclosing struct")
ONE_BODY = Rule("a struct's name is defined once")
MATRIX = Rule("a matrix has 2 to 4 columns, each a vector of 2 to 4 floats")
SAMPLED = Rule("a sampled image is made of an image")
SCALAR = Rule("SPIR-V has the scalar type", binding=False)
VECTOR = Rule("SPIR-V has the vector type", binding=False)
FINITE = Rule("a struct contains itself only through a pointer", binding=False)
TEXEL = Rule("an image's element is a number", binding=False)
SAMPLED_DIM = Rule("a sampled image is no Buffer or SubpassData", binding=False)


def broken_rules(type: Type) -> list[Rule]:
    """Every rule that a type breaks, the binding ones first. None: it is valid."""
    found = list(_broken(type, {}))
    bodies = {part for part in spirv.walk(type) if isinstance(part, spirv.StructType) and part.name}
    if len(bodies) > len({body.name for body in bodies}):
        found.append(ONE_BODY)
    return sorted(dict.fromkeys(found), key=lambda rule: not rule.binding)


def _broken(type: Type, enclosing: dict[str, bool]) -> Iterator[Rule]:
    """`enclosing` tells, for each open named struct, whether a pointer lies between it and this type."""
    match type:
        case spirv.ArrayType() | spirv.RuntimeArrayType():
            if isinstance(type, spirv.ArrayType) and not 0 < type.length < WORD_LIMIT:
                yield LENGTH if type.length < 1 else WIDE_LENGTH
            if type.stride == 0:
                yield STRIDE
            yield from _number(type.stride)
            yield from _element(type.element, enclosing)
        case spirv.PointerType():
            if type.storage_class not in grammar.names("StorageClass"):
                yield KNOWN_NAME
            yield from _element(type.pointee, dict.fromkeys(enclosing, True))
        case spirv.StructType():
            yield from _struct(type, enclosing)
        case spirv.StructReference():
            if not enclosing.get(type.name):
                yield FINITE if type.name in enclosing else REFERENCE
        case spirv.MatrixType(2 | 3 | 4, VectorType((2 | 3 | 4,), FloatType())):
            yield from _broken(type.column, {})
        case spirv.MatrixType():
            yield MATRIX
        case spirv.CooperativeMatrixType():
            yield from _broken(type.element, {})
        case spirv.ImageType():
            yield from _image(type)
        case spirv.SampledImageType():
            image: Type = type.image
            if not isinstance(image, spirv.ImageType):
                yield SAMPLED
            elif image.dim in ("Buffer", "SubpassData"):
                yield SAMPLED_DIM
            yield from _broken(image, enclosing)
        case VectorType():
            if type.scalable or type.shape not in ((2,), (3,), (4,), (8,), (16,)):
                yield VECTOR
            yield from _broken(type.element, enclosing)
        case IntegerType(1, "") | IntegerType(8 | 16 | 32 | 64) | FloatType("f16" | "bf16" | "f32" | "f64"):
            pass
        case _:
            yield SCALAR


def _number(number: int | None) -> Iterator[Rule]:
    if number is not None and not 0 <= number < WORD_LIMIT:
        yield NEGATIVE_NUMBER if number < 0 else WIDE_NUMBER


def _element(type: Type, enclosing: dict[str, bool]) -> Iterator[Rule]:
    match type:
        case (
            spirv.SpirvType() | FloatType() | IntegerType(1 | 8 | 16 | 32 | 64) | VectorType((1 | 2 | 3 | 4,))
        ):
            yield from _broken(type, enclosing)
        case _:
            yield ELEMENT


def _struct(type: spirv.StructType, enclosing: dict[str, bool]) -> Iterator[Rule]:
    if type.name in enclosing:
        yield ONE_BODY
    if type.name:
        enclosing = enclosing | {type.name: False}
    if len({member.offset is None for member in type.members}) > 1:
        yield OFFSETS
    decorations = (*type.decorations, *(one for member in type.members for one in member.decorations))
    if any(decoration.partition("=")[0] not in grammar.names("Decoration") for decoration in decorations):
        yield KNOWN_NAME
    for member in type.members:
        yield from _number(member.offset)
        if isinstance(member.type, spirv.SpirvType | IntegerType | FloatType | VectorType):
            yield from _broken(member.type, enclosing)
        else:
            yield MEMBER


def _image(type: spirv.ImageType) -> Iterator[Rule]:
    given = (type.dim, type.depth, type.arrayed, type.sampling, type.sampler_use, type.format)
    known = (DIMS, DEPTHS, ARRAYED, SAMPLINGS, SAMPLER_USES, grammar.names("ImageFormat"))
    if any(name not in names for name, names in zip(given, known, strict=True)):
        yield KNOWN_NAME
    yield from _element(type.element, {})
    if not isinstance(type.element, IntegerType | FloatType) or type.element.width == 1:
        yield TEXEL
