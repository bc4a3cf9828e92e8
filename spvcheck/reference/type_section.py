"""The part of a binary that comes before its functions: types, constants, decorations and names."""

import re
from collections.abc import Sequence
from itertools import count

from spvcheck.ir import brackets, grammar
from spvcheck.ir.attribute_values import enum_value, integers, string
from spvcheck.ir.binary import Instruction, string_words
from spvcheck.ir.builtin import BF16, I32, FloatType, IntegerType, OpaqueType, Type, VectorType
from spvcheck.ir.parser import parse_type
from spvcheck.ir.spirv_dialect import (
    MATRIX_USES,
    ArrayType,
    CooperativeMatrixType,
    ImageType,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    SampledImageType,
    StructReference,
    StructType,
)

_IMAGE_WORDS = {
    "NoDepth": 0, "IsDepth": 1, "DepthUnknown": 2, "NonArrayed": 0, "Arrayed": 1, "SingleSampled": 0,
    "MultiSampled": 1, "SamplerUnknown": 0, "NeedSampler": 1, "NoSampler": 2,
}  # fmt: skip


class UnserializableError(ValueError):
    """The module has something that the reference cannot put into a binary. The message names it."""


def enum(kind: str, name: str) -> int:
    return grammar.enumerant(kind, name).value


def modern(type_: Type) -> Type:
    """A type that was kept in an older release's spelling, read after all."""
    return parse_type(type_.text, strict=False) if isinstance(type_, OpaqueType) else type_


def decoration_words(decoration: str, text: str = "") -> tuple[int, ...]:
    """A decoration and its parameters, from the text of an attribute."""
    entry = grammar.enumerant("Decoration", decoration)
    words = [entry.value]
    texts = brackets.items(text[text.find("<") + 1 : -1]) if len(entry.operands) > 1 else [text]
    for parameter, written in zip(entry.operands, texts, strict=False):
        value = re.sub(r"^\w+ = ", "", written)
        if parameter.kind == "LiteralString":
            words += string_words(string(value))
        elif parameter.kind == "LiteralInteger" and integers(value):
            words.append(integers(value)[0] % 2**32)
        elif grammar.category(parameter.kind).endswith("Enum") and value:
            words.append(enum_value(parameter.kind, value))
        else:
            raise UnserializableError(f"the decoration {decoration} = {text or 'unit'}")
    return tuple(words)


class TypeSection:
    def __init__(self, *, signed: bool = False) -> None:
        """Unless `signed`, every integer type is declared as unsigned."""
        self._signed = signed
        self.ids = count(1)
        self.imports: list[Instruction] = []
        self.names: list[Instruction] = []
        self.decorations: dict[Instruction, None] = {}
        self.declarations: list[Instruction] = []
        self._declared: dict[tuple[object, ...], int] = {}
        self._forward: dict[str, dict[str, int]] = {}
        """For each named struct that is being declared, the pointers to it by storage class."""

    def type(self, type_: Type) -> int:
        match type_ := modern(type_):
            case IntegerType(1):
                return self.declare("OpTypeBool")
            case IntegerType(width, signedness):
                return self.declare("OpTypeInt", width, int(self._signed and signedness == "s"))
            case FloatType("f16" | "bf16" | "f32" | "f64"):
                encoding = [enum("FPEncoding", "BFloat16KHR")] if type_ == BF16 else []
                return self.declare("OpTypeFloat", type_.width, *encoding)
            case VectorType():
                return self.declare("OpTypeVector", self.type(type_.element), type_.lanes)
            case MatrixType(columns, column):
                return self.declare("OpTypeMatrix", self.type(column), columns)
            case CooperativeMatrixType(rows, columns, element, scope, use):
                numbers = (enum("Scope", scope), rows, columns, MATRIX_USES.index(use))
                words = [self.type(element), *(self.scalar(I32, number) for number in numbers)]
                return self.declare("OpTypeCooperativeMatrixKHR", *words)
            case ImageType(element, dim, depth, arrayed, sampling, use, format_):
                words = [enum("Dim", dim.removeprefix("Dim"))]
                words += (_IMAGE_WORDS[word] for word in (depth, arrayed, sampling, use))
                return self.declare("OpTypeImage", self.type(element), *words, enum("ImageFormat", format_))
            case SampledImageType(image):
                return self.declare("OpTypeSampledImage", self.type(image))
            case PointerType(StructReference(name) | StructType(name=str(name)), _) if name in self._forward:
                return self._forward_pointer(name, type_.storage_class)
            case PointerType(pointee, storage_class):
                return self.declare("OpTypePointer", enum("StorageClass", storage_class), self.type(pointee))
            case ArrayType() | RuntimeArrayType():
                return self._array(type_)
            case StructType():
                return self._struct(type_)
        raise UnserializableError(f"the type {type_}")

    def _array(self, array: ArrayType | RuntimeArrayType) -> int:
        opname, words = "OpTypeRuntimeArray", [self.type(array.element)]
        if isinstance(array, ArrayType):
            opname, words = "OpTypeArray", [*words, self.scalar(I32, array.length)]
        result = self.declare(opname, *words, apart=array.stride)
        if array.stride is not None:
            self.decorate(result, "ArrayStride", array.stride)
        return result

    def _struct(self, struct: StructType) -> int:
        if struct.name is not None:
            if ("struct", struct.name) in self._declared:
                return self._declared["struct", struct.name]
            self._forward[struct.name] = {}
        notes = struct.name, struct.decorations, *((one.offset, one.decorations) for one in struct.members)
        result = self.declare("OpTypeStruct", *(self.type(one.type) for one in struct.members), apart=notes)
        if struct.name is not None:
            self._declared["struct", struct.name] = result
            self.name(result, struct.name)
            for storage_class, pointer in self._forward.pop(struct.name).items():
                words = enum("StorageClass", storage_class), result
                self._declared["OpTypePointer", words, None] = pointer
                self.declarations.append(Instruction("OpTypePointer", (pointer, *words)))
        for note in struct.decorations:
            self.annotate("OpDecorate", result, *decoration_words(*note.split("=", 1)))
        for number, member in enumerate(struct.members):
            offset = () if member.offset is None else (f"Offset={member.offset}",)
            for note in (*offset, *member.decorations):
                self.annotate("OpMemberDecorate", result, number, *decoration_words(*note.split("=", 1)))
        return result

    def _forward_pointer(self, struct: str, storage_class: str) -> int:
        pointers = self._forward[struct]
        if storage_class not in pointers:
            pointers[storage_class] = next(self.ids)
            words = pointers[storage_class], enum("StorageClass", storage_class)
            self.declarations.append(Instruction("OpTypeForwardPointer", words))
        return pointers[storage_class]

    def add(self, opname: str, *operands: int) -> int:
        result = next(self.ids)
        typed = not opname.startswith("OpType")
        words = (operands[0], result, *operands[1:]) if typed else (result, *operands)
        self.declarations.append(Instruction(opname, words))
        return result

    def declare(self, opname: str, *operands: int, apart: object = None) -> int:
        """Adds it once. Types that differ only in their decorations are told `apart`."""
        if (opname, operands, apart) not in self._declared:
            self._declared[opname, operands, apart] = self.add(opname, *operands)
        return self._declared[opname, operands, apart]

    def literal(self, type_: IntegerType | FloatType, bits: int) -> list[int]:
        """The words of a number. A narrow signed one is extended with its sign."""
        bits %= 1 << type_.width
        if self._signed and isinstance(type_, IntegerType) and type_.signedness == "s":
            bits -= bits >> type_.width - 1 << type_.width
        return [bits >> shift & 0xFFFFFFFF for shift in range(0, type_.width, 32)]

    def scalar(self, type_: IntegerType | FloatType, bits: int) -> int:
        if type_.width == 1:
            return self.declare("OpConstantTrue" if bits else "OpConstantFalse", self.type(type_))
        return self.declare("OpConstant", self.type(type_), *self.literal(type_, bits))

    def extended(self, name: str) -> int:
        """Imports a set of extended instructions."""
        if ("import", name) not in self._declared:
            self._declared["import", name] = result = next(self.ids)
            self.imports.append(Instruction("OpExtInstImport", (result, *string_words(name))))
        return self._declared["import", name]

    def name(self, target: int, name: str) -> None:
        self.names.append(Instruction("OpName", (target, *string_words(name))))

    def annotate(self, opname: str, *words: int) -> None:
        self.decorations[Instruction(opname, words)] = None

    def decorate(self, target: int, decoration: str, *operands: int) -> None:
        self.annotate("OpDecorate", target, enum("Decoration", decoration), *operands)

    def sections(self, modes: Sequence[Instruction]) -> tuple[Instruction, ...]:
        """In their order, round the memory model, the entry points and their modes."""
        return (*self.imports, *modes, *self.names, *self.decorations, *self.declarations)
