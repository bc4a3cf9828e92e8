"""Building a SPIR-V compute shader instruction by instruction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count, islice

from spvcheck.ir import grammar
from spvcheck.ir.binary import FULL_INTERFACES, Binary, Instruction, string_words
from spvcheck.ir.builtin import BF16, I32, FloatType, IntegerType, MmaMatrixType, Type, VectorType
from spvcheck.ir.kernel import ENTRY
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    ImageType,
    PointerType,
    RuntimeArrayType,
    SampledImageType,
    StructMember,
    StructType,
)
from spvcheck.ir.target import Target
from spvcheck.reference import requirements
from spvcheck.reference.deduction import with_triple

_GLSL = {
    "RoundEven": 2, "Trunc": 3, "FAbs": 4, "SAbs": 5, "Floor": 8, "Ceil": 9, "Sin": 13, "Cos": 14, "Tan": 15,
    "Asin": 16, "Acos": 17, "Atan": 18, "Sinh": 19, "Cosh": 20, "Tanh": 21, "Asinh": 22, "Acosh": 23,
    "Atanh": 24, "Atan2": 25, "Pow": 26, "Exp": 27, "Log": 28, "Exp2": 29, "Log2": 30, "Sqrt": 31,
    "InverseSqrt": 32, "FMin": 37, "UMin": 38, "SMin": 39, "FMax": 40, "UMax": 41, "SMax": 42, "Fma": 50,
    "PackHalf2x16": 58, "UnpackHalf2x16": 62, "FindUMsb": 75, "NMin": 79, "NMax": 80,
}  # fmt: skip
"""The instructions of GLSL.std.450 that the reference uses."""


def enum(kind: str, name: str) -> int:
    return grammar.enumerant(kind, name).value


class Assembler:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._ids = count(1)
        self._declared: dict[tuple[object, ...], int] = {}
        self._needs: set[requirements.Need] = set()
        self._addressing = "Logical"
        self._imports: list[Instruction] = []
        self._globals: dict[int, str] = {}
        self._decorations: list[Instruction] = []
        self._declarations: list[Instruction] = []
        self._locals: list[Instruction] = []
        self._body: list[Instruction] = []

    def type(self, type_: Type) -> int:
        match type_:
            case IntegerType(1):
                return self._declare("OpTypeBool")
            case StructType((first, second)):
                return self._declare("OpTypeStruct", self.type(first.type), self.type(second.type))
            case IntegerType(width):
                return self._declare("OpTypeInt", width, 0)
            case FloatType():
                encoding = [enum("FPEncoding", "BFloat16KHR")] if type_ == BF16 else []
                return self._declare("OpTypeFloat", type_.width, *encoding)
            case VectorType():
                return self._declare("OpTypeVector", self.type(type_.element), type_.lanes)
            case MmaMatrixType(shape, element, operand):
                numbers = (enum("Scope", "Subgroup"), *shape, "ABC".index(operand[0]))
                words = [self.type(element), *(self.constant(I32, number).id for number in numbers)]
                return self._declare("OpTypeCooperativeMatrixKHR", *words)
            case ImageType(element, dim, format=format_):
                # Its depth is unknown. It is not arrayed, not multisampled, and has a sampler.
                words = [enum("Dim", dim.removeprefix("Dim")), 2, 0, 0, 1, enum("ImageFormat", format_)]
                return self._declare("OpTypeImage", self.type(element), *words)
            case SampledImageType(image):
                return self._declare("OpTypeSampledImage", self.type(image))
            case PointerType(pointee, storage_class):
                return self._declare("OpTypePointer", enum("StorageClass", storage_class), self.type(pointee))
        if (type_,) not in self._declared:
            self._declared[type_,] = self._aggregate(type_)
        return self._declared[type_,]

    def _aggregate(self, type_: Type) -> int:
        if isinstance(type_, StructType):
            (member,) = type_.members
            struct = self._add("OpTypeStruct", self.type(member.type))
            if member.offset is not None:
                self.decorate(struct, "Block")
                offset = (struct, 0, enum("Decoration", "Offset"), member.offset)
                self._decorations.append(Instruction("OpMemberDecorate", offset))
            return struct
        assert isinstance(type_, ArrayType | RuntimeArrayType)
        if isinstance(type_, ArrayType):
            array = self._add("OpTypeArray", self.type(type_.element), self.constant(I32, type_.length).id)
        else:
            array = self._add("OpTypeRuntimeArray", self.type(type_.element))
        if type_.stride is not None:
            self.decorate(array, "ArrayStride", type_.stride)
        return array

    def _add(self, opname: str, *operands: int) -> int:
        result = next(self._ids)
        typed = not opname.startswith("OpType")
        words = (operands[0], result, *operands[1:]) if typed else (result, *operands)
        self._declarations.append(Instruction(opname, words))
        return result

    def _declare(self, opname: str, *operands: int) -> int:
        if (opname, operands) not in self._declared:
            self._declared[opname, operands] = self._add(opname, *operands)
        return self._declared[opname, operands]

    def decorate(self, target: int, decoration: str, *operands: int) -> None:
        self._decorations.append(
            Instruction("OpDecorate", (target, enum("Decoration", decoration), *operands))
        )

    def require(self, *needs: requirements.Need) -> None:
        self._needs.update(needs)

    def constant(self, type_: IntegerType | FloatType, bits: int) -> "Register":
        self.require(*requirements.needs(type_))
        words = [bits % (1 << type_.width) >> shift & 0xFFFFFFFF for shift in range(0, type_.width, 32)]
        return Register(self, type_, self._declare("OpConstant", self.type(type_), *words))

    def built_in(self, name: str, type_: Type) -> "Register":
        """Loads an input variable."""
        if ("BuiltIn", name) not in self._declared:
            self._declared["BuiltIn", name] = self.variable(PointerType(type_, "Input"))
            self.decorate(self._declared["BuiltIn", name], "BuiltIn", enum("BuiltIn", name))
        return self.compute("OpLoad", type_, self._declared["BuiltIn", name])

    def variable(self, pointer: PointerType) -> int:
        """Local variables start as zero, so that a packed store never reads an undefined word."""
        self.require(*requirements.needs(pointer))
        operands = (self.type(pointer), enum("StorageClass", pointer.storage_class))
        if pointer.storage_class != "Function":
            result = self._add("OpVariable", *operands)
            self._globals[result] = pointer.storage_class
            return result
        zero, result = self._declare("OpConstantNull", self.type(pointer.pointee)), next(self._ids)
        self._locals.append(Instruction("OpVariable", (operands[0], result, operands[1], zero)))
        return result

    def physical_buffer(self, pointer: PointerType) -> tuple[int, int]:
        """A uniform block that holds its address, and the pointer that is loaded from there."""
        self._addressing = "PhysicalStorageBuffer64"
        block = StructType((StructMember(pointer, 0),))
        variable = self.variable(PointerType(block, "Uniform"))
        return variable, self.compute(
            "OpCompositeExtract", pointer, self.compute("OpLoad", block, variable).id, 0
        ).id

    def compute(self, opname: str, type_: Type, *operands: int) -> "Register":
        """An instruction of the core or, if its name lacks the `Op`, of GLSL.std.450."""
        if opname in _GLSL:
            if not self._imports:
                self._imports.append(
                    Instruction("OpExtInstImport", (next(self._ids), *string_words("GLSL.std.450")))
                )
            opname, operands = "OpExtInst", (self._imports[0].operands[0], _GLSL[opname], *operands)
        register = Register(self, type_, next(self._ids))
        self.act(opname, self.type(type_), register.id, *operands)
        return register

    def act(self, opname: str, *operands: int) -> None:
        self._body.append(Instruction(opname, operands))

    def store(self, pointer: "Register", value: "Register") -> None:
        self.act("OpStore", pointer.id, value.id)

    def selection(self, condition: "Register", arms: Sequence[Callable[[], object]]) -> None:
        """Runs what the first of two arms emits if the condition holds, and else what the second does."""
        *labels, merge = islice(self._ids, 3)
        self.act("OpSelectionMerge", merge, 0)
        self.act("OpBranchConditional", condition.id, *labels)
        for label, arm in zip(labels, arms, strict=True):
            self.act("OpLabel", label)
            arm()
            self.act("OpBranch", merge)
        self.act("OpLabel", merge)

    @contextmanager
    def loop(self) -> Iterator[Callable[["Register"], None]]:
        """Repeats what is emitted within. It gives a function to call once, with the condition to go on."""
        header, test, body, again, merge = islice(self._ids, 5)

        def go_on_if(condition: Register) -> None:
            self.act("OpBranchConditional", condition.id, body, merge)
            self.act("OpLabel", body)

        self._jump(header, header)
        self.act("OpLoopMerge", merge, again, 0)
        self._jump(test, test)
        yield go_on_if
        self._jump(again, again)
        self._jump(header, merge)

    def _jump(self, target: int, next_block: int) -> None:
        self.act("OpBranch", target)
        self.act("OpLabel", next_block)

    def finish(self, workgroup: tuple[int, int, int] = (1, 1, 1)) -> bytes:
        void = self._declare("OpTypeVoid")
        signature, function, label = self._declare("OpTypeFunction", void), next(self._ids), next(self._ids)
        full = self.target.version >= FULL_INTERFACES
        interface = [id for id, storage_class in self._globals.items() if full or storage_class == "Input"]
        entry = (enum("ExecutionModel", "GLCompute"), function, *string_words(ENTRY), *interface)
        models = enum("AddressingModel", self._addressing), enum("MemoryModel", "GLSL450")
        instructions = (
            *self._imports,
            Instruction("OpMemoryModel", models),
            Instruction("OpEntryPoint", entry),
            Instruction("OpExecutionMode", (function, enum("ExecutionMode", "LocalSize"), *workgroup)),
            *self._decorations,
            *self._declarations,
            Instruction("OpFunction", (void, function, 0, signature)),
            Instruction("OpLabel", (label,)),
            *self._locals,
            *self._body,
            Instruction("OpReturn"),
            Instruction("OpFunctionEnd"),
        )
        return with_triple(
            Binary(self.target.version, next(self._ids), instructions), self._triple()
        ).encode()

    def _triple(self) -> Target:
        capabilities, extensions = {"Shader"}, set()
        for need in self._needs:
            capabilities.update([name for name in need.capabilities if self.target.allows(name)][:1])
            if need.version is None or need.version > self.target.version:
                extensions.update([name for name in need.extensions if self.target.has_extension(name)][:1])
        return Target(self.target.version, frozenset(capabilities), frozenset(extensions))


def _operator(opname: str) -> Callable[["Register", "Register | int"], "Register"]:
    def apply(self: "Register", other: "Register | int") -> "Register":
        if isinstance(other, int):
            assert isinstance(self.type, IntegerType)
            other = self.assembler.constant(self.type, other)
        return self.assembler.compute(opname, self.type, self.id, other.id)

    return apply


@dataclass(frozen=True)
class Register:
    """A SPIR-V value. Its operators emit instructions, so the code that z3 proves can run on it."""

    assembler: Assembler
    type: Type
    id: int

    __add__, __mul__ = _operator("OpIAdd"), _operator("OpIMul")
    __floordiv__, __mod__ = _operator("OpUDiv"), _operator("OpUMod")
    __lshift__, __rshift__ = _operator("OpShiftLeftLogical"), _operator("OpShiftRightLogical")
    __and__, __or__ = _operator("OpBitwiseAnd"), _operator("OpBitwiseOr")

    def __invert__(self) -> "Register":
        return self.assembler.compute("OpNot", self.type, self.id)

    def part(self, number: int, type_: Type) -> "Register":
        return self.assembler.compute("OpCompositeExtract", type_, self.id, number)

    def converted(self, scalar: IntegerType | FloatType) -> "Register":
        """With lanes of another width."""
        type_ = replace(self.type, element=scalar) if isinstance(self.type, VectorType) else scalar
        if self.assembler.type(type_) == self.assembler.type(self.type):
            return self
        return self.assembler.compute(
            "OpFConvert" if isinstance(scalar, FloatType) else "OpUConvert", type_, self.id
        )
