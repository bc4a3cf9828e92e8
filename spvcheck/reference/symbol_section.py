"""The constants, specialization constants and global variables of a `spirv.module`, in a binary."""

from collections.abc import Collection, Iterator
from math import prod

from spvcheck.ir import brackets
from spvcheck.ir.attribute_values import decoration_of, string
from spvcheck.ir.builtin import FloatType, IntegerType, Type, VectorType
from spvcheck.ir.program import Operation, Value, symbols_in
from spvcheck.ir.spirv_dialect import (
    CooperativeMatrixType,
    PointerType,
    StructType,
    members_of,
    parts,
    without_arrays,
)
from spvcheck.ir.spirv_module import BLOCK_CLASSES, declared_type, is_opencl
from spvcheck.reference.type_section import TypeSection, UnserializableError, decoration_words, enum, modern
from spvcheck.semantics.ops.attributes import ELEMENTS

_BLOCKS = (*BLOCK_CLASSES, "ShaderRecordBufferKHR")
_FOLDED = {"ub.poison": "Undef"}
"""What folders leave of other dialects."""


def mnemonic(op: Operation) -> str:
    """Its name within the dialect."""
    if op.name in _FOLDED:
        return _FOLDED[op.name]
    if op.dialect != "spirv":
        raise UnserializableError(f"the op {op.name}")
    return op.name.partition(".")[2]


def required(op: Operation, name: str) -> str:
    if (text := op.get(name)) is None:
        raise UnserializableError(f"{op.name} without {name}")
    return text


def constituents(type_: Type) -> list[Type]:
    """The types of the constants that a composite constant lists."""
    return [type_.element] if isinstance(type_, CooperativeMatrixType) else members_of(type_)


def scalar_bits(text: str, type_: Type) -> tuple[int, ...]:
    """Those of each scalar in a constant of this type, which may be written as nested lists."""
    if text.startswith("["):
        pairs = zip(brackets.items(text[1:-1]), constituents(type_), strict=True)
        return tuple(bits for item, member in pairs for bits in scalar_bits(item, member))
    scalar, sizes = type_, list[int]()
    while members := constituents(scalar):
        scalar, sizes = members[0], [*sizes, len(members)]
    if not isinstance(scalar, IntegerType | FloatType):
        raise UnserializableError(f"a constant of type {type_}")
    flat, value = Value(0, VectorType((prod(sizes),), scalar)), text.partition(" : ")[0]
    return ELEMENTS.of(Operation("", results=(flat,), properties=(("value", value),)))


class SymbolSection(TypeSection):
    def __init__(self, module: Operation) -> None:
        # OpenCL's integers have no signedness.
        super().__init__(signed=not is_opencl(module))
        self.ops = {op.symbol: op for op in module.entry.ops if op.symbol}
        self._symbols: dict[str, int] = {}

    def constant(self, text: str, type_: Type) -> int:
        return self._filled(type_, iter(scalar_bits(text, type_)))

    def _filled(self, type_: Type, bits: Iterator[int]) -> int:
        if isinstance(type_, IntegerType | FloatType):
            return self.scalar(type_, next(bits))
        members = [self._filled(member, bits) for member in constituents(type_)]
        return self.declare("OpConstantComposite", self.type(type_), *members)

    def replicated(self, text: str, type_: Type) -> int:
        """The value may be that of the innermost parts."""
        (part, *_), written = parts(type_), text.rpartition(" : ")[2]
        whole = text.startswith("[") or isinstance(part, IntegerType | FloatType) or written == str(part)
        inner = self.constant(text, part) if whole or "tensor" in written else self.replicated(text, part)
        return self.declare("OpConstantCompositeReplicateEXT", self.type(type_), inner)

    def symbol(self, name: str) -> int:
        """Declares it on first use, so that it comes after all that it refers to."""
        if name not in self._symbols:
            if name not in self.ops:
                raise UnserializableError(f"a use of @{name}, which is not defined")
            op = self.ops[name]
            self._symbols[name] = result = self._define(op)
            self.name(result, string(required(op, "sym_name")))
            self.decorate_as(op, result)
        return self._symbols[name]

    def referred(self, text: str | None) -> list[int]:
        return [self.symbol(name) for name in symbols_in(text or "")]

    def decorate_as(self, op: Operation, target: int, taken: Collection[str] = ()) -> None:
        """With those of the op's attributes that name a decoration, and are not `taken` as operands."""
        for name, text in (*op.properties, *op.attributes):
            if name not in taken and (decoration := decoration_of(name)):
                for one in brackets.items(text[1:-1]) if text.startswith("[") else [text]:
                    self.annotate("OpDecorate", target, *decoration_words(decoration, one))

    def _define(self, op: Operation) -> int:
        if mnemonic(op) == "func":
            return next(self.ids)
        match mnemonic(op), modern(declared_type(op)):
            case "GlobalVariable", PointerType(pointee, storage_class) as pointer:
                block = without_arrays(pointee)
                undecorated = isinstance(block, StructType) and "BufferBlock" not in block.decorations
                if undecorated and storage_class in _BLOCKS:
                    self.decorate(self.type(block), "Block")
                words = self.type(pointer), enum("StorageClass", storage_class)
                return self.add("OpVariable", *words, *self.referred(op.get("initializer")))
            case "SpecConstant", IntegerType() | FloatType() as scalar:
                (bits,) = scalar_bits(required(op, "default_value"), scalar)
                if scalar.width == 1:
                    return self.add(f"OpSpecConstant{bool(bits)}", self.type(scalar))
                return self.add("OpSpecConstant", self.type(scalar), *self.literal(scalar, bits))
            case "SpecConstantComposite", composite:
                members = self.referred(op.get("constituents"))
                return self.add("OpSpecConstantComposite", self.type(composite), *members)
            case "EXT.SpecConstantCompositeReplicate", composite:
                members = self.referred(op.get("constituent"))
                return self.add("OpSpecConstantCompositeReplicateEXT", self.type(composite), *members)
        raise UnserializableError(f"the op {op.name}")
