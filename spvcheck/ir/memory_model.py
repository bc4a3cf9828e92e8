"""Moving a binary from the GLSL450 memory model to Vulkan's, which cooperative matrices need."""

from dataclasses import replace
from itertools import count

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction, name, string_words

EXTENSION, IN_CORE = "SPV_KHR_vulkan_memory_model", (1, 5)

_ACCESSES = {
    "OpLoad": (2, 3), "OpStore": (0, 2),
    "OpCooperativeMatrixLoadKHR": (2, 5), "OpCooperativeMatrixStoreKHR": (0, 4),
}  # fmt: skip
"""The places of the pointer and of the memory operands."""
_SHARED = ("Workgroup", "StorageBuffer", "Uniform", "PhysicalStorageBuffer")


def with_vulkan_memory_model(binary: Binary) -> Binary:
    """There a barrier covers only non-private accesses, and publishes them only if it says so."""
    made, ids = binary.definitions(), count(binary.bound)
    constants: list[Instruction] = []

    def is_shared(pointer: int) -> bool:
        type_ = made.get(made[pointer].result_type or 0) if pointer in made else None
        return bool(type_ and name("StorageClass", type_.operands[1]) in _SHARED)

    def changed(one: Instruction) -> Instruction:
        words = list(one.operands)
        if one.opname == "OpMemoryModel":
            words[1] = _value("MemoryModel", "Vulkan")
        elif one.opname in _ACCESSES and is_shared(words[_ACCESSES[one.opname][0]]):
            place = _ACCESSES[one.opname][1]
            words[place : place + 1] = [
                sum(words[place : place + 1]) | _value("MemoryAccess", "NonPrivatePointer")
            ]
        elif one.opname in ("OpControlBarrier", "OpMemoryBarrier"):
            match made.get(words[-1]):
                case Instruction("OpConstant", (type_, _, bits)):
                    words[-1] = next(ids)
                    constants.append(Instruction("OpConstant", (type_, words[-1], _publishing(bits))))
        return Instruction(one.opname, tuple(words))

    kept = [changed(one) for one in binary.instructions if not _is_coherent(one)]
    capabilities = ["VulkanMemoryModel", *["VulkanMemoryModelDeviceScope"] * _has_device_scope(binary)]
    declared = [Instruction("OpCapability", (_value("Capability", one),)) for one in capabilities]
    if binary.version < IN_CORE and EXTENSION not in binary.extensions:
        declared.append(Instruction("OpExtension", string_words(EXTENSION)))
    start = len(list(binary.find("OpCapability")))
    code = next((place for place, one in enumerate(kept) if one.opname == "OpFunction"), len(kept))
    instructions = (*kept[:start], *declared, *kept[start:code], *constants, *kept[code:])
    return replace(binary, bound=next(ids), instructions=instructions)


def _value(kind: str, enumerant: str) -> int:
    return grammar.enumerant(kind, enumerant).value


def _publishing(semantics: int) -> int:
    for order, flag in (("Release", "MakeAvailable"), ("Acquire", "MakeVisible")):
        if semantics & (_value("MemorySemantics", order) | _value("MemorySemantics", "AcquireRelease")):
            semantics |= _value("MemorySemantics", flag)
    return semantics


def _is_coherent(one: Instruction) -> bool:
    return one.opname == "OpDecorate" and one.operands[1:] == (_value("Decoration", "Coherent"),)


def _has_device_scope(binary: Binary) -> bool:
    device = {
        one.operands[1]
        for one in binary.find("OpConstant")
        if one.operands[2:] == (_value("Scope", "Device"),)
    }
    return any(
        kind == "IdScope" and one.operands[start] in device
        for one in binary.instructions
        for kind, start, _ in one.fields()
    )
