"""What all invocations of a binary share: its types, functions, constants and decoded instructions."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction, name
from spvcheck.ir.builtin import FloatType, IntegerType, Type
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.semantics.spirv import flow
from spvcheck.semantics.spirv.cooperative import InvocationTypes
from spvcheck.semantics.spirv.core import CORE
from spvcheck.semantics.spirv.extended import EXTENDED
from spvcheck.semantics.spirv.values import Meaning, Value, build
from spvcheck.semantics.symbolic.terms import UnmodelledError, constant

SPECIALIZABLE = ("OpSpecConstant", "OpSpecConstantFalse", "OpSpecConstantTrue")
_CONSTANTS = ("OpConstant", "OpConstantNull", "OpConstantFalse", "OpConstantTrue", *SPECIALIZABLE)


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
    """It must be valid. Unless `needs_entry` is off, it must have one entry point, which runs."""

    entry: flow.ControlFlowGraph
    workgroup: Sequence[int] | None
    """None if the host chooses the size."""

    def __init__(self, binary: Binary, subgroup_size: int = 1, *, needs_entry: bool = True) -> None:
        self.types = InvocationTypes(binary, subgroup_size)
        self.images: dict[int, Type] = {}
        """For each image's variable, the arrays that the host has filled."""
        self.functions = flow.functions(binary)
        self.vulkan = "Kernel" not in binary.capabilities
        self._binary = binary
        declarations = takewhile(lambda one: one.opname != "OpFunction", binary.instructions)
        self.globals = [one for one in declarations if one.opname == "OpVariable"]
        self._constants: dict[int, Value] = {}
        self._computations: dict[int, Computation] = {}
        if needs_entry:
            entries = [one.operands[1] for one in binary.find("OpEntryPoint")]
            if len(entries) != 1:
                raise UnmodelledError("the binary has no entry point, or several")
            self.entry, self.workgroup = self.functions[entries[0]], self.workgroups.get(entries[0])

    @cached_property
    def workgroups(self) -> dict[int, Sequence[int]]:
        """The sizes that functions declare."""
        found: dict[int, Sequence[int]] = {}
        for one in self._binary.find("OpExecutionMode", "OpExecutionModeId"):
            function, mode, *size = one.operands
            if name("ExecutionMode", mode) == "LocalSize":
                found[function] = tuple(size)
            elif name("ExecutionMode", mode) == "LocalSizeId":
                found[function] = tuple(self.types.definitions[id].operands[-1] for id in size)
        for one in self._binary.find("OpConstantComposite", "OpSpecConstantComposite"):
            if name("BuiltIn", self.types.decoration(one.operands[1], "BuiltIn") or 0) == "WorkgroupSize":
                size = [self.types.definitions[id].operands[-1] for id in one.operands[2:]]
                found |= {entry.operands[1]: tuple(size) for entry in self._binary.find("OpEntryPoint")}
        return found

    @cached_property
    def linkage(self) -> dict[int, str]:
        """The names under which functions and variables are imported or exported."""
        decorations = self._binary.find("OpDecorate")
        linked = (one for one in decorations if name("Decoration", one.operands[1]) == "LinkageAttributes")
        return {one.operands[0]: one.string(2) for one in linked}

    @cached_property
    def specializable(self) -> dict[int, IntegerType | FloatType]:
        """The types of the specialization constants, by the ids that a host knows them by."""
        ids = (one.operands[1] for one in self._binary.find(*SPECIALIZABLE))
        return {
            number: type_
            for id in ids
            if (number := self.types.decoration(id, "SpecId")) is not None
            and isinstance(type_ := self.types.type_of(id), IntegerType | FloatType)
        }

    def entered_at(self, function: int) -> "LoadedBinary":
        """The same binary, to be run from this function, with only the globals that it can reach."""
        used = {one.operands[at] for one in self.reachable(function) for at in one.uses()}
        entered = copy(self)
        entered.entry, entered.workgroup = self.functions[function], self.workgroups.get(function)
        entered.globals = [one for one in self.globals if one.operands[1] in used]
        return entered

    def reachable(self, function: int) -> list[Instruction]:
        """The instructions of a function and of all that it calls."""
        found: list[Instruction] = []
        callees = [function]
        for id in callees:
            own = [one for block in self.functions[id].blocks.values() for one in block]
            called = {one.operands[2] for one in own if one.opname == "OpFunctionCall"}
            callees += sorted(called.intersection(self.functions).difference(callees))
            found += own
        return found

    def pointee(self, id: int) -> Type:
        pointer = self.types.type_of(id)
        if not isinstance(pointer, PointerType):
            raise UnmodelledError(f"{pointer} as a buffer is not modelled")
        return self.images.get(id, pointer.pointee)

    def constant(self, id: int) -> Value | None:
        """None for a composite, whose parts may be undefined, and for all that is no constant."""
        if id not in self._constants and (one := self.types.definitions[id]).opname in _CONSTANTS:
            bits = sum(word << 32 * at for at, word in enumerate(one.operands[2:]))
            bits |= one.opname.endswith("True")
            self._constants[id] = build(self.types.type_of(id), lambda width: constant(bits, width))
        return self._constants.get(id)

    def computation(self, one: Instruction) -> Computation:
        if (id := one.operands[1]) not in self._computations:
            self._computations[id] = self._decode(one)
        return self._computations[id]

    def _decode(self, one: Instruction) -> Computation:
        opname, (_, id, *words) = one.opname, one.operands
        if opname == "OpSpecConstantOp":
            opname, words = grammar.instruction(words[0]).name, words[1:]
            one = Instruction(opname, (*one.operands[:2], *words))
        meaning, ids = CORE.get(opname), len(one.uses()) - 1
        if opname == "OpExtInst":
            library, number, words = self.types.definitions[words[0]].string(1), words[1], words[2:]
            short, meaning = EXTENDED.get(library, {}).get(number, (f"instruction {number}", None))
            opname, ids = f"{library} {short}", len(words)
        if meaning is None:
            raise UnmodelledError(f"{opname} is not modelled")
        types = self.types.type_of(id), self.types.type_of(words[0])
        return Computation(opname, meaning, words[:ids], words[ids:], *types, self.types.decorations(id))
