"""The instruction that an op of the SPIR-V dialect stands for, and its operands by Khronos's grammar."""

from collections import deque
from collections.abc import Iterator, Sequence

from spvcheck.ir import grammar
from spvcheck.ir.attribute_values import enum_value, integers
from spvcheck.ir.binary import enumerants
from spvcheck.ir.builtin import I32
from spvcheck.ir.program import Operation
from spvcheck.ir.reader import read_type
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.reference.symbol_section import SymbolSection, mnemonic
from spvcheck.reference.type_section import UnserializableError, enum, modern

EXTENDED_SETS = {"GL": "GLSL.std.450", "CL": "OpenCL.std"}

_ATTRIBUTES = {
    "IdScope": ("execution_scope", "memory_scope", "scope"),
    "IdMemorySemantics": ("semantics", "memory_semantics", "equal_semantics", "unequal_semantics"),
    "GroupOperation": ("group_operation",),
    "MemoryAccess": ("memory_access", "memory_operand", "source_memory_access"),
    "ImageOperands": ("image_operands", "imageoperands"),
    "PackedVectorFormat": ("format",),
    "CooperativeMatrixOperands": ("matrix_operands",),
    "LiteralInteger": ("indices", "components"),
    "MemoryLayout": ("matrix_layout",),
    "Type": ("cooperative_matrix_type",),
    "Function": ("callee",),
}
"""By an operand's kind or, for an id, its name: the attributes that can give it, in the order of use."""
_CONSTANTS = {
    "IdScope": "Scope",
    "IdMemorySemantics": "MemorySemantics",
    "MemoryLayout": "CooperativeMatrixLayout",
}
"""The operands that are constants holding an enumerant of this kind."""


def instruction_name(mnemonic: str) -> str:
    """Without its `Op`. A vendor's tag moves to the end, and that of an extended set goes."""
    vendor, _, name = mnemonic.rpartition(".")
    return name if vendor in EXTENDED_SETS else name + vendor


def instruction_of(op: Operation) -> grammar.GrammarEntry:
    """`spirv.KHR.AssumeTrue` is OpAssumeTrueKHR, and `spirv.GL.Sin` an OpExtInst."""
    name = mnemonic(op)
    is_extended = name.rpartition(".")[0] in EXTENDED_SETS
    entry = grammar.instructions().get("OpExtInst" if is_extended else f"Op{instruction_name(name)}")
    if entry is None:
        raise UnserializableError(f"the op {op.name}")
    return entry


class OpOperands:
    def __init__(self, section: SymbolSection, op: Operation, ids: Sequence[int]) -> None:
        self._section, self._op, self._ids = section, op, deque(ids)
        self.taken: set[str] = set()
        """The attributes that have become operands."""
        if op.get("source_memory_access") and not op.get("memory_access"):
            self._op = op.set("memory_access", "0")

    def words(self) -> list[int]:
        """Those after the result's type and id."""
        vendor, _, name = mnemonic(self._op).rpartition(".")
        if vendor in EXTENDED_SETS:
            number = grammar.extended_instructions(EXTENDED_SETS[vendor])[name]
            return [self._section.extended(EXTENDED_SETS[vendor]), number, *self._ids]
        words = [word for operand in instruction_of(self._op).operands for word in self._operand(operand)]
        if self._ids:
            raise UnserializableError(f"{self._op.name} with more operands than its instruction")
        return words

    def _operand(self, operand: grammar.Operand) -> Iterator[int]:
        key = operand.name if operand.kind == "IdRef" else operand.kind
        names = (one for one in _ATTRIBUTES.get(key, ()) if one not in self.taken)
        if name := next(filter(self._op.get, names), None):
            self.taken.add(name)
            yield from self._attribute(key, name, self._op.get(name) or "")
        elif operand.kind == "IdRef" and self._ids:
            yield from [
                self._ids.popleft() for _ in range(len(self._ids) if operand.quantifier == "*" else 1)
            ]
        elif key == "StorageClass" and isinstance(pointer := modern(self._op.result.type), PointerType):
            yield enum(key, pointer.storage_class)
        elif not operand.quantifier and not key.startswith("IdResult"):
            raise UnserializableError(f"{self._op.name} without its {operand.name or key}")

    def _attribute(self, key: str, name: str, text: str) -> Iterator[int]:
        if key in _CONSTANTS:
            yield self._section.scalar(I32, enum_value(_CONSTANTS[key], text))
        elif key == "Type":
            yield self._section.type(read_type(text))
        elif key == "Function":
            yield from self._section.referred(text)
        elif key == "LiteralInteger":
            yield from (number % 2**32 for number in integers(text))
        else:
            yield (value := enum_value(key, text))
            for parameter in (one for entry in enumerants(key, value) for one in entry.operands):
                yield self._parameter(parameter, name)

    def _parameter(self, parameter: grammar.Operand, of: str) -> int:
        alignment = "source_alignment" if of.startswith("source_") else "alignment"
        if parameter.kind == "LiteralInteger" and (numbers := integers(self._op.get(alignment))):
            self.taken.add(alignment)
            return numbers[0]
        if parameter.kind == "IdRef" and self._ids:
            return self._ids.popleft()
        raise UnserializableError(f"{self._op.name} without the parameter of its {of}")
