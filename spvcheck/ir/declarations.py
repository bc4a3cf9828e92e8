"""The types and variables that a SPIR-V binary declares."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.binary import Binary, Instruction, name
from spvcheck.ir.builtin import I1, FloatType, IntegerType, ScalarType, Type, VectorType

_ENCODED_FLOATS = {0: "bf16", 4214: "f8E4M3FN", 4215: "f8E5M2"}

_NOTHING = Instruction("OpNop")


@dataclass(frozen=True)
class UnreadType(Type):
    """A type that holds no data, such as a sampler, or whose declaration is broken."""

    opname: str

    def __str__(self) -> str:
        return self.opname


@dataclass(frozen=True)
class Variable:
    id: int
    name: str
    binding: int | None
    type: spirv.PointerType


@lru_cache(maxsize=4)
def variables(binary: Binary) -> tuple[Variable, ...]:
    """Every variable, global or local, with strides and offsets. Integers come back signless."""
    reader = TypeReader(binary)
    ids = (one.operands[1] for one in binary.find("OpVariable") if len(one.operands) >= 3)
    return tuple(
        Variable(id, reader.names.get(id, ""), reader.decoration(id, "Binding"), type)
        for id in ids
        if isinstance(type := reader.type_of(id), spirv.PointerType)
    )


class TypeReader:
    def __init__(self, binary: Binary) -> None:
        self.definitions = binary.definitions()
        self._types: dict[int, Type] = {}
        self.names = {one.operands[0]: one.string(1) for one in binary.find("OpName") if one.operands}
        self._decorations: dict[tuple[int, ...], dict[str, Sequence[int]]] = defaultdict(dict)
        for opname, size in (("OpDecorate", 1), ("OpMemberDecorate", 2)):
            for words in (one.operands for one in binary.find(opname) if len(one.operands) > size):
                self._decorations[words[:size]][name("Decoration", words[size])] = words[size + 1 :]

    def decorations(self, target: int) -> dict[str, Sequence[int]]:
        return self._decorations[target,]

    def decoration(self, target: int, what: str) -> int | None:
        return next(iter(self._decorations[target,].get(what, ())), None)

    def type_of(self, id: int) -> Type:
        """The type of an instruction's result."""
        type_id = self.definitions.get(id, _NOTHING).result_type or 0
        if type_id not in self._types:
            self._types[type_id] = self.read(type_id)
        return self._types[type_id]

    def read(self, id: int, enclosing: tuple[int, ...] = ()) -> Type:
        instruction = self.definitions.get(id, _NOTHING)
        if id in enclosing and instruction.opname == "OpTypeStruct":
            return spirv.StructReference(self.names.get(id, f"struct{id}"))
        if enclosing.count(id) > 1:
            return UnreadType(instruction.opname)

        def part(inner: int) -> Type:
            return self.read(inner, (*enclosing, id))

        match instruction.opname, instruction.operands[1:]:
            case "OpTypeBool", ():
                return I1
            case "OpTypeInt", (width, _):
                return IntegerType(width)
            case "OpTypeFloat", (16 | 32 | 64 as width,):
                return FloatType(f"f{width}")
            case "OpTypeFloat", (_, encoding) if encoding in _ENCODED_FLOATS:
                return FloatType(_ENCODED_FLOATS[encoding])
            case "OpTypeVector", (inner, lanes) if isinstance(element := part(inner), ScalarType):
                return VectorType((lanes,), element)
            case "OpTypeMatrix", (inner, columns) if isinstance(column := part(inner), VectorType):
                return spirv.MatrixType(columns, column)
            case "OpTypeArray", (inner, size) if (length := self._constant(size)) is not None:
                return spirv.ArrayType(length, part(inner), self.decoration(id, "ArrayStride"))
            case "OpTypeRuntimeArray", (inner,):
                return spirv.RuntimeArrayType(part(inner), self.decoration(id, "ArrayStride"))
            case "OpTypeCooperativeMatrixKHR" | "OpTypeCooperativeMatrixNV", (inner, *ids):
                return self._cooperative(part(inner), [*map(self._constant, ids)]) or UnreadType(
                    instruction.opname
                )
            case "OpTypeImage", (inner, dim, _, arrayed, multisampled, _, format_):
                return spirv.ImageType(
                    part(inner),
                    re.sub(r"^(?=\d)", "Dim", name("Dim", dim)),
                    arrayed="Arrayed" if arrayed else "NonArrayed",
                    sampling="MultiSampled" if multisampled else "SingleSampled",
                    format=name("ImageFormat", format_),
                )
            case "OpTypeSampledImage", (inner,) if isinstance(image := part(inner), spirv.ImageType):
                return spirv.SampledImageType(image)
            case "OpTypePointer", (storage_class, inner):
                return spirv.PointerType(part(inner), name("StorageClass", storage_class))
            case "OpTypeStruct", members:
                read = tuple(self._member(id, number, part(inner)) for number, inner in enumerate(members))
                return spirv.StructType(read, self.names.get(id), _spelt(self._decorations[id,]))
        return UnreadType(instruction.opname)

    @staticmethod
    def _cooperative(element: Type, numbers: Sequence[int | None]) -> Type | None:
        """NVIDIA's have no use."""
        match numbers:
            case int(scope), int(rows), int(columns), *use:
                named = "".join(one for number, one in enumerate(spirv.MATRIX_USES) if number in use)
                return spirv.CooperativeMatrixType(rows, columns, element, name("Scope", scope), named)
        return None

    def _member(self, id: int, number: int, type: Type) -> spirv.StructMember:
        decorations = dict(self._decorations[id, number])
        return spirv.StructMember(type, next(iter(decorations.pop("Offset", ())), None), _spelt(decorations))

    def _constant(self, id: int) -> int | None:
        instruction = self.definitions.get(id)
        if instruction is None or instruction.opname not in ("OpConstant", "OpSpecConstant"):
            return None
        return sum(word << 32 * number for number, word in enumerate(instruction.operands[2:]))


def _spelt(decorations: dict[str, Sequence[int]]) -> tuple[str, ...]:
    return tuple(f"{what}={words[0]}" if words else what for what, words in decorations.items())
