"""What all invocations of a binary share: its types, functions, constants and decoded instructions."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from spvcheck.ir.binary import Binary, Instruction, name
from spvcheck.ir.builtin import Type
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.semantics.spirv import flow
from spvcheck.semantics.spirv.cooperative import InvocationTypes
from spvcheck.semantics.spirv.core import CORE
from spvcheck.semantics.spirv.extended import EXTENDED
from spvcheck.semantics.spirv.values import Meaning, Value, build
from spvcheck.semantics.symbolic.terms import UnmodelledError, constant

_CONSTANTS = ("OpConstant", "OpConstantNull", "OpConstantFalse", "OpConstantTrue")


class Computation(NamedTuple):
    """An instruction that only computes."""

    name: str
    meaning: Meaning
    ids: Sequence[int]
    literals: Sequence[int]
    type: Type
    operand_type: Type
    decorations: dict[str, Sequence[int]]


class LoadedBinary:
    """It must be valid, and have one entry point."""

    def __init__(self, binary: Binary, subgroup_size: int = 1) -> None:
        self.types = InvocationTypes(binary, subgroup_size)
        self.images: dict[int, Type] = {}
        """For each image's variable, the arrays that the host has filled."""
        self.functions = flow.functions(binary)
        self.vulkan = "Kernel" not in binary.capabilities
        entries = list(binary.find("OpEntryPoint"))
        if len(entries) != 1:
            raise UnmodelledError("the binary has no entry point, or several")
        self.entry = self.functions[entries[0].operands[1]]
        modes = {name("ExecutionMode", one.operands[1]): one for one in binary.find("OpExecutionMode")}
        self.workgroup = modes["LocalSize"].operands[2:] if "LocalSize" in modes else None
        """None if the host chooses the size."""
        declarations = takewhile(lambda one: one.opname != "OpFunction", binary.instructions)
        self.globals = [one for one in declarations if one.opname == "OpVariable"]
        self._constants: dict[int, Value] = {}
        self._computations: dict[int, Computation] = {}

    def pointee(self, id: int) -> Type:
        pointer = self.types.type_of(id)
        if not isinstance(pointer, PointerType):
            raise UnmodelledError(f"{pointer} as a buffer is not modelled")
        return self.images.get(id, pointer.pointee)

    def constant(self, id: int) -> Value | None:
        """None for a composite, whose parts may be undefined, and for all that is no constant."""
        if id not in self._constants and (one := self.types.definitions[id]).opname in _CONSTANTS:
            bits = sum(word << 32 * at for at, word in enumerate(one.operands[2:]))
            bits |= one.opname == "OpConstantTrue"
            self._constants[id] = build(self.types.type_of(id), lambda width: constant(bits, width))
        return self._constants.get(id)

    def computation(self, one: Instruction) -> Computation:
        if (id := one.operands[1]) not in self._computations:
            self._computations[id] = self._decode(one)
        return self._computations[id]

    def _decode(self, one: Instruction) -> Computation:
        opname, (_, id, *words) = one.opname, one.operands
        meaning, ids = CORE.get(opname), len(one.uses()) - 1
        if opname == "OpExtInst":
            library, number, words = self.types.definitions[words[0]].string(1), words[1], words[2:]
            short, meaning = EXTENDED.get(library, {}).get(number, (f"instruction {number}", None))
            opname, ids = f"{library} {short}", len(words)
        if meaning is None:
            raise UnmodelledError(f"{opname} is not modelled")
        types = self.types.type_of(id), self.types.type_of(words[0])
        return Computation(opname, meaning, words[:ids], words[ids:], *types, self.types.decorations(id))
