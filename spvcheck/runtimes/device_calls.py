"""Calling a function of a binary on a Vulkan device, from an entry point that is written for it.

Buffers stay buffers. All other inputs and outputs pass through one more, with two words for each scalar.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from spvcheck.ir.binary import FULL_INTERFACES, Binary, Instruction, name, string_words
from spvcheck.ir.builtin import FloatType, IntegerType, Type
from spvcheck.ir.kernel import ENTRY
from spvcheck.ir.spirv_dialect import PointerType, members_of
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.reference.deduction import deduce, with_triple
from spvcheck.reference.type_section import enum
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.runtimes.vulkan.jobs import DriverError, Job, Resource, UnsupportedError
from spvcheck.runtimes.vulkan.runner import Runner
from spvcheck.semantics.spirv.byte_layout import places
from spvcheck.semantics.spirv.calling import RESULT, SUBGROUP_SIZE, Call, CallableBinary, View
from spvcheck.semantics.spirv.loading import SPECIALIZABLE
from spvcheck.tools import diagnostics
from spvcheck.tools.validator import Validator, ValidatorFailedError, environment

_KINDS = {
    "StorageBuffer": Resource("storage", 0),
    "Uniform": Resource("uniform", 0),
    "PushConstant": Resource("push", 0),
}
_PREAMBLE = ("OpCapability", "OpExtension", "OpExtInstImport", "OpMemoryModel")
_DROPPED = (
    "OpEntryPoint",
    "OpExecutionMode",
    "OpName",
    "OpMemberName",
    "OpSource",
    "OpString",
    "OpModuleProcessed",
)


def on_device(
    program: CallableBinary, calls: Sequence[Call], runner: Runner, validator: Validator
) -> list[dict[str, bytes]]:
    """The outputs of each call, as an `Observation` names and lays them out. Raises CannotRunError.

    The calls are of one function, and specialize it alike. A whole workgroup runs.
    """
    harness = _Harness(program, calls[0])
    binary, buffers = harness.finish(), harness.buffers
    trials = [
        [
            *(call.memory[memory] + bytes(-len(call.memory[memory]) % 4) for memory in buffers),
            harness.words(call),
        ]
        for call in calls
    ]
    resources = (*buffers.values(), Resource("storage", len(buffers)))
    size = SUBGROUP_SIZE if any(one.startswith("GroupNonUniform") for one in binary.capabilities) else None
    job = Job(binary.encode(), ENTRY, resources, trials, frozenset({"scalarBlockLayout"}), subgroup_size=size)
    flags = ("--target-env", environment(binary.version, vulkan=True), "--scalar-block-layout")
    try:
        if error := validator.first_error(job.binary, flags):
            raise CannotRunError(f"it is not valid for Vulkan: {diagnostics.headline(error)}")
        return [
            dict(zip(buffers, final, strict=False)) | harness.read(final[-1]) for final in runner.run(job)
        ]
    except (UnsupportedError, DriverError, ValidatorFailedError) as error:
        raise CannotRunError(str(error)) from None


class _Harness:
    def __init__(self, program: CallableBinary, call: Call) -> None:
        self._program, self._call, self._types = program, call, program.loaded.types
        self._ids = count(program.binary.bound)
        self._declared = {
            (one.opname, one.operands[1:]): one.operands[0]
            for one in program.binary.instructions
            if one.opname.startswith("OpType")
        }
        self._declarations: list[Instruction] = []
        self._decorations: list[Instruction] = []
        self._locals: list[Instruction] = []
        self._body: list[Instruction] = []
        self._slots: dict[str, tuple[int, Type]] = {}
        self._used = 0
        self.buffers: dict[str, Resource] = {}
        self._word = self._type("OpTypeInt", 32, 0)
        self._words = self._buffer_of_words()

    def _type(self, opname: str, *operands: int) -> int:
        if (opname, operands) not in self._declared or opname in ("OpTypeStruct", "OpTypeRuntimeArray"):
            self._declared[opname, operands] = id = next(self._ids)
            self._declarations.append(Instruction(opname, (id, *operands)))
        return self._declared[opname, operands]

    def _value(self, opname: str, type_: int, *operands: int, among: list[Instruction] | None = None) -> int:
        id = next(self._ids)
        (self._body if among is None else among).append(Instruction(opname, (type_, id, *operands)))
        return id

    def _number(self, number: int) -> int:
        return self._value("OpConstant", self._word, number, among=self._declarations)

    def _decorate(self, id: int, decoration: str, *operands: int) -> None:
        self._decorations.append(Instruction("OpDecorate", (id, enum("Decoration", decoration), *operands)))

    def _bind(self, variable: int, binding: int) -> None:
        self._decorate(variable, "DescriptorSet", 0)
        self._decorate(variable, "Binding", binding)

    def _buffer_of_words(self) -> int:
        storage, array = enum("StorageClass", "StorageBuffer"), self._type("OpTypeRuntimeArray", self._word)
        block = self._type("OpTypeStruct", array)
        self._decorate(array, "ArrayStride", 4)
        self._decorate(block, "Block")
        self._decorations.append(Instruction("OpMemberDecorate", (block, 0, enum("Decoration", "Offset"), 0)))
        pointer = self._type("OpTypePointer", storage, block)
        return self._value("OpVariable", pointer, storage, among=self._declarations)

    def _word_at(self, index: int) -> int:
        pointer = self._type("OpTypePointer", enum("StorageClass", "StorageBuffer"), self._word)
        return self._value("OpAccessChain", pointer, self._words, self._number(0), self._number(index))

    def _parts(self, type_: int) -> list[int]:
        one = self._types.definitions[type_]
        if one.opname == "OpTypeStruct":
            return list(one.operands[1:])
        if not (members := members_of(self._types.read(type_))):
            raise CannotRunError(f"a device cannot be given a value of {self._types.read(type_)}")
        return [one.operands[1]] * len(members)

    def _loaded(self, type_: int, slots: Iterator[int]) -> int:
        if not isinstance(scalar := self._types.read(type_), IntegerType | FloatType):
            parts = [self._loaded(part, slots) for part in self._parts(type_)]
            return self._value("OpCompositeConstruct", type_, *parts)
        first = 2 * next(slots)
        bits, high = (self._value("OpLoad", self._word, self._word_at(at)) for at in (first, first + 1))
        if scalar.width == 1:
            return self._value("OpINotEqual", type_, bits, self._number(0))
        if scalar.width == 64:
            bits = self._value("OpCompositeConstruct", self._type("OpTypeVector", self._word, 2), bits, high)
        elif scalar.width < 32:
            bits = self._value("OpUConvert", self._type("OpTypeInt", scalar.width, 0), bits)
        return self._value("OpBitcast", type_, bits)

    def _store(self, value: int, type_: int, slots: Iterator[int]) -> None:
        if not isinstance(scalar := self._types.read(type_), IntegerType | FloatType):
            for number, part in enumerate(self._parts(type_)):
                self._store(self._value("OpCompositeExtract", part, value, number), part, slots)
            return
        if scalar.width == 1:
            words = [self._value("OpSelect", self._word, value, self._number(1), self._number(0))]
        elif scalar.width == 64:
            pair = self._value("OpBitcast", self._type("OpTypeVector", self._word, 2), value)
            words = [self._value("OpCompositeExtract", self._word, pair, at) for at in (0, 1)]
        else:
            words = [self._value("OpBitcast", self._type("OpTypeInt", scalar.width, 0), value)]
            words = words if scalar.width == 32 else [self._value("OpUConvert", self._word, words[0])]
        for at, word in enumerate(words, 2 * next(slots)):
            self._body.append(Instruction("OpStore", (self._word_at(at), word)))

    def _slots_of(self, memory: str, type_: int) -> Iterator[int]:
        if memory not in self._slots:
            self._slots[memory] = self._used, self._types.read(type_)
            self._used += len(places(self._types.read(type_)))
        return count(self._slots[memory][0])

    def _pointee(self, id: int) -> int:
        return self._types.definitions[self._types.definitions[id].operands[0]].operands[2]

    def _variables(self, views: Sequence[View]) -> Iterator[tuple[str, int, int]]:
        """Binds the buffers. For each other variable, it gives the memory's name, the id and the type."""
        for view in views:
            one = self._types.definitions[view.id]
            storage = name("StorageClass", one.operands[2]) if one.opname == "OpVariable" else "a parameter"
            if storage in ("Private", "Workgroup"):
                yield view.memory, view.id, self._pointee(view.id)
            elif storage not in _KINDS or view.memory in self._call.packed:
                raise CannotRunError(f"a device cannot be given {view.memory} as it is declared")
            else:
                is_storage = "BufferBlock" in getattr(view.type, "decorations", ())
                kind = _KINDS["StorageBuffer" if is_storage else storage]
                bound = self.buffers.setdefault(view.memory, replace(kind, binding=len(self.buffers)))
                if storage != "PushConstant":
                    self._bind(view.id, bound.binding)

    def _write_body(self) -> None:
        function = self._program.functions[self._call.function]
        held, arguments = list(self._variables(self._program.views(function.name))), []
        self._bind(self._words, len(self.buffers))
        for number, id in enumerate(self._program.entered(function.name).entry.parameters):
            memory, type_ = f"argument {number}", self._types.definitions[id].operands[0]
            if not isinstance(pointer := self._types.type_of(id), PointerType):
                arguments.append(self._loaded(type_, self._slots_of(memory, type_)))
            elif pointer.storage_class == "Function":
                storage = enum("StorageClass", "Function")
                arguments.append(self._value("OpVariable", type_, storage, among=self._locals))
                held.append((memory, arguments[-1], self._pointee(id)))
            else:
                raise CannotRunError(f"a device cannot be given an argument of class {pointer.storage_class}")
        for memory, id, type_ in held:
            value, one = self._loaded(type_, self._slots_of(memory, type_)), self._types.definitions.get(id)
            if not (one and one.operands[3:]):
                self._body.append(Instruction("OpStore", (id, value)))
        type_ = self._types.definitions[function.id].operands[0]
        result = self._value("OpFunctionCall", type_, function.id, *arguments)
        if function.result:
            self._store(result, type_, self._slots_of(RESULT, type_))
        for memory, id, type_ in held:
            self._store(self._value("OpLoad", type_, id), type_, self._slots_of(memory, type_))

    def _kept(self, live: set[int]) -> Iterator[Instruction]:
        """Without the functions and the globals that the call does not reach."""
        skipping = False
        for one in self._program.binary.instructions:
            skipping |= one.opname == "OpFunction" and one.result not in live
            is_dead = one in self._program.loaded.globals and one.result not in live
            if one.opname == "OpMemoryModel" and self._program.keeps_specials:
                # A kernel's function that uses nothing of OpenCL's is a shader's too.
                yield Instruction(
                    one.opname, (enum("AddressingModel", "Logical"), enum("MemoryModel", "GLSL450"))
                )
            elif not skipping and not is_dead and not one.opname.startswith(_DROPPED):
                yield self._specialized(one) if one.opname in SPECIALIZABLE else one
            skipping &= one.opname != "OpFunctionEnd"

    def _specialized(self, one: Instruction) -> Instruction:
        id = self._types.decoration(one.operands[1], "SpecId")
        if id is None or (bits := self._call.specialization.get(id)) is None:
            return one
        if one.opname != "OpSpecConstant":
            return Instruction(f"OpSpecConstant{bool(bits)}", one.operands)
        return Instruction(one.opname, (*one.operands[:2], bits % 2**32, bits >> 32)[: len(one.operands)])

    def finish(self) -> Binary:
        entered, function = (
            self._program.entered(self._call.function),
            self._program.functions[self._call.function],
        )
        calls = (one for one in entered.reachable(function.id) if one.opname == "OpFunctionCall")
        functions = {function.id, *(one.operands[2] for one in calls)}
        if not all(entered.functions[id].blocks for id in functions):
            raise CannotRunError("it calls an imported function")
        self._write_body()
        void, main = self._type("OpTypeVoid"), next(self._ids)
        head = Instruction("OpFunction", (void, main, 0, self._type("OpTypeFunction", void)))
        kept = list(self._kept(functions | {one.operands[1] for one in entered.globals}))
        present = {one.result for one in kept}
        replaced = {enum("Decoration", one) for one in ("DescriptorSet", "Binding", "LinkageAttributes")}
        kept = [
            one
            for one in kept
            if one.opname != "OpDecorate" or (one.operands[0] in present and one.operands[1] not in replaced)
        ]
        start = sum(one.opname in _PREAMBLE for one in kept)
        end = next(at for at, one in enumerate(kept) if one.opname == "OpFunction")
        interface = (self._words, *(one.operands[1] for one in entered.globals))
        model, mode = enum("ExecutionModel", "GLCompute"), enum("ExecutionMode", "LocalSize")
        instructions = (
            *kept[:start],
            Instruction("OpEntryPoint", (model, main, *string_words(ENTRY), *interface)),
            Instruction("OpExecutionMode", (main, mode, *(entered.workgroup or (1, 1, 1)))),
            *self._decorations,
            *kept[start:end],
            *self._declarations,
            *kept[end:],
            *(head, Instruction("OpLabel", (next(self._ids),)), *self._locals, *self._body),
            *(Instruction("OpReturn"), Instruction("OpFunctionEnd")),
        )
        binary = Binary((1, 0), next(self._ids), instructions)
        triple = deduce(binary, DEFAULT_TARGET)
        return with_triple(binary, replace(triple, version=max(triple.version, FULL_INTERFACES)))

    def words(self, call: Call) -> bytes:
        slots = [0] * (self._used + 1)
        given = {f"argument {number}": list(bits) for number, bits in enumerate(call.arguments)}
        for memory, (first, type_) in self._slots.items():
            content = call.memory.get(memory, b"")
            bits = [int.from_bytes(content[one.offset :][: one.size], "little") for one in places(type_)]
            slots[first : first + len(bits)] = given.get(memory, bits)
        return struct.pack(f"<{len(slots)}Q", *slots)

    def read(self, words: bytes) -> dict[str, bytes]:
        return {
            memory: b"".join(words[8 * slot :][: one.size] for slot, one in enumerate(places(type_), first))
            for memory, (first, type_) in self._slots.items()
        }
