"""Building a SPIR-V compute shader instruction by instruction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice

from spvcheck.ir import grammar
from spvcheck.ir.binary import FULL_INTERFACES, Binary, Instruction, string_words
from spvcheck.ir.builtin import FloatType, IntegerType, MmaMatrixType, Type, VectorType
from spvcheck.ir.kernel import ENTRY
from spvcheck.ir.spirv_dialect import (
    MATRIX_USES,
    CooperativeMatrixType,
    ImageType,
    PointerType,
    StructMember,
    StructType,
)
from spvcheck.ir.target import Target
from spvcheck.reference import requirements
from spvcheck.reference.deduction import with_triple
from spvcheck.reference.type_section import TypeSection, enum


class Assembler(TypeSection):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self.target = target
        self._needs: set[requirements.Need] = set()
        self._addressing = "Logical"
        self._globals: dict[int, str] = {}
        self._built_ins: dict[str, int] = {}
        self._locals: list[Instruction] = []
        self._body: list[Instruction] = []

    def type(self, type_: Type) -> int:
        match type_:
            case MmaMatrixType(shape, element, operand):
                use = MATRIX_USES["ABC".index(operand[0])]
                type_ = CooperativeMatrixType(*shape, element, "Subgroup", use)
            case StructType((StructMember(offset=int()),)):
                type_ = replace(type_, decorations=("Block",))
            case ImageType():
                type_ = replace(type_, depth="DepthUnknown", sampler_use="NeedSampler")
        return super().type(type_)

    def require(self, *needs: requirements.Need) -> None:
        self._needs.update(needs)

    def constant(self, type_: IntegerType | FloatType, bits: int) -> "Register":
        self.require(*requirements.needs(type_))
        return Register(self, type_, self.scalar(type_, bits))

    def built_in(self, name: str, type_: Type) -> "Register":
        """Loads an input variable."""
        if name not in self._built_ins:
            self._built_ins[name] = self.variable(PointerType(type_, "Input"))
            self.decorate(self._built_ins[name], "BuiltIn", enum("BuiltIn", name))
        return self.compute("OpLoad", type_, self._built_ins[name])

    def variable(self, pointer: PointerType) -> int:
        """Local variables start as zero, so that a packed store never reads an undefined word."""
        self.require(*requirements.needs(pointer))
        operands = (self.type(pointer), enum("StorageClass", pointer.storage_class))
        if pointer.storage_class != "Function":
            result = self.add("OpVariable", *operands)
            self._globals[result] = pointer.storage_class
            return result
        zero, result = self.declare("OpConstantNull", self.type(pointer.pointee)), next(self.ids)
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
        if number := grammar.extended_instructions("GLSL.std.450").get(opname):
            opname, operands = "OpExtInst", (self.extended("GLSL.std.450"), number, *operands)
        register = Register(self, type_, next(self.ids))
        self.act(opname, self.type(type_), register.id, *operands)
        return register

    def act(self, opname: str, *operands: int) -> None:
        self._body.append(Instruction(opname, operands))

    def store(self, pointer: "Register", value: "Register") -> None:
        self.act("OpStore", pointer.id, value.id)

    def selection(self, condition: "Register", arms: Sequence[Callable[[], object]]) -> None:
        """Runs what the first of two arms emits if the condition holds, and else what the second does."""
        *labels, merge = islice(self.ids, 3)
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
        header, test, body, again, merge = islice(self.ids, 5)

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
        void = self.declare("OpTypeVoid")
        signature, function, label = self.declare("OpTypeFunction", void), next(self.ids), next(self.ids)
        full = self.target.version >= FULL_INTERFACES
        interface = [id for id, storage_class in self._globals.items() if full or storage_class == "Input"]
        entry = (enum("ExecutionModel", "GLCompute"), function, *string_words(ENTRY), *interface)
        models = enum("AddressingModel", self._addressing), enum("MemoryModel", "GLSL450")
        modes = (
            Instruction("OpMemoryModel", models),
            Instruction("OpEntryPoint", entry),
            Instruction("OpExecutionMode", (function, enum("ExecutionMode", "LocalSize"), *workgroup)),
        )
        instructions = (
            *self.sections(modes),
            Instruction("OpFunction", (void, function, 0, signature)),
            Instruction("OpLabel", (label,)),
            *self._locals,
            *self._body,
            Instruction("OpReturn"),
            Instruction("OpFunctionEnd"),
        )
        return with_triple(Binary(self.target.version, next(self.ids), instructions), self._triple()).encode()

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
