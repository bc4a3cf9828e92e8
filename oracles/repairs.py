"""Edits that remove one validator error from a binary, everywhere, and keep what the binary means."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from spvcheck.ir import grammar
from spvcheck.ir.binary import FULL_INTERFACES, Binary, Instruction, name, string_words
from spvcheck.ir.memory_model import with_vulkan_memory_model
from spvcheck.ir.target import Target

REQUIREMENT = re.compile(
    r"[Rr]equires? .*(?:[Cc]apabilit|extension|version)|[Cc]apabilit.* (?:required|must be declared)"
    r"|(?:without|only allowed if) .*[Cc]apabilit|8- or 16-bit|is reserved for future use"
)
"""Errors about a missing capability, extension or version."""

_ORDERING_BITS = 0x1E
_STORAGE_BITS = 0xFC0
_BUFFERS_AND_WORKGROUP = 0x140
_DISTINCT_TYPES = ("OpTypeStruct", "OpTypeArray", "OpTypeRuntimeArray", "OpTypePointer")


@dataclass(frozen=True)
class Repair:
    binary: Binary
    may_cause: str | None = None
    """A pattern for later errors that could be this repair's doing."""


def repair(binary: Binary, message: str, target: Target) -> Repair | None:
    for pattern, attempt in _REPAIRS:
        made = attempt(binary, message, target) if re.search(pattern, message) else None
        if made and made.binary != binary:
            return made
    return None


def has_repair(message: str) -> bool:
    return any(re.search(pattern, message) for pattern, _ in _REPAIRS)


def _add_storage_semantics(binary: Binary, message: str, target: Target) -> Repair:
    used = {one.operands[position] for one in binary.instructions for position in _semantics(one)}
    widened: dict[int, int] = {}
    instructions = []
    for instruction in binary.instructions:
        instructions.append(_substitute(instruction, _semantics(instruction), widened))
        match instruction:
            case Instruction("OpConstant", (type, result, bits)) if result in used:
                if bits & _ORDERING_BITS and not bits & _STORAGE_BITS:
                    widened[result] = binary.bound + len(widened)
                    operands = (type, widened[result], bits | _BUFFERS_AND_WORKGROUP)
                    instructions.append(Instruction("OpConstant", operands))
    edited = replace(binary, instructions=tuple(instructions), bound=binary.bound + len(widened))
    return Repair(edited, "UniformMemory|WorkgroupMemory")


def _semantics(instruction: Instruction) -> list[int]:
    """The positions of its memory semantics. Most ops are ruled out by name, which is faster."""
    if not instruction.opname.startswith(("OpAtomic", "OpControlBarrier", "OpMemoryBarrier")):
        return []
    return [field.start for field in instruction.fields() if field.kind == "IdMemorySemantics"]


def _merge_types(binary: Binary, message: str, target: Target) -> Repair:
    first: dict[tuple[str, tuple[int, ...]], int] = {}
    merged: dict[int, int] = {}
    for instruction in binary.instructions:
        result = instruction.result
        if result and instruction.opname.startswith("OpType") and instruction.opname not in _DISTINCT_TYPES:
            shape = (instruction.opname, _substitute(instruction, instruction.uses(), merged).operands[1:])
            if first.setdefault(shape, result) != result:
                merged[result] = first[shape]
    kept = (_substitute(one, one.uses(), merged) for one in binary.instructions if one.result not in merged)
    return Repair(replace(binary, instructions=tuple(kept)))


def _drop_repeated_decorations(binary: Binary, message: str, target: Target) -> Repair:
    # Any other instruction is keyed by its place, and so stays.
    kept = {
        one if one.opname in ("OpDecorate", "OpMemberDecorate") else place: one
        for place, one in enumerate(binary.instructions)
    }
    return Repair(replace(binary, instructions=tuple(kept.values())))


def _fix_interfaces(binary: Binary, message: str, target: Target) -> Repair:
    """List, once each, the variables that this version wants and that some function uses."""
    wanted = [
        variable.operands[1]
        for variable in binary.find("OpVariable")
        if (storage_class := name("StorageClass", variable.operands[2])) != "Function"
        and (binary.version >= FULL_INTERFACES or storage_class in ("Input", "Output"))
    ]
    instructions = []
    for instruction in binary.instructions:
        if instruction.opname == "OpEntryPoint":
            end = instruction.fields()[2].end
            needed = _reached(binary, instruction.operands[1]) | set(instruction.operands[end:])
            listed = (variable for variable in wanted if variable in needed)
            instruction = replace(instruction, operands=(*instruction.operands[:end], *listed))
        instructions.append(instruction)
    return Repair(replace(binary, instructions=tuple(instructions)))


def _reached(binary: Binary, function: int) -> set[int]:
    """The ids that a function and its callees use."""
    bodies: dict[int | None, set[int]] = {}
    current = None
    for instruction in binary.instructions:
        if instruction.opname == "OpFunction":
            current = instruction.result
        bodies.setdefault(current, set()).update(instruction.operands[n] for n in instruction.uses())
    reached = {function}
    while fresh := {id for one in reached for id in bodies.get(one, ())} - reached:
        reached |= fresh
    return reached


def _add_arithmetic(binary: Binary, message: str, target: Target) -> Repair:
    """A type that was declared for storage only is computed with."""
    kinds = {"OpTypeInt": "Int", "OpTypeFloat": "Float"}
    declared = {f"{kinds[one.opname]}{one.operands[1]}" for one in binary.find(*kinds)}
    return _with_capabilities(binary, sorted(declared & {"Int8", "Int16", "Float16"} - binary.capabilities))


def _change_memory_model(binary: Binary, message: str, target: Target) -> Repair:
    return Repair(
        with_vulkan_memory_model(binary), "Make(?:Available|Visible)|NonPrivatePointer|[Mm]emory ?[Mm]odel"
    )


def _add_capability(binary: Binary, message: str, target: Target) -> Repair | None:
    # Shader and Kernel bring rules of their own, which a module for the other need not follow.
    foreign = "Shader" if target.is_kernel else "Kernel"
    declared = grammar.implied(binary.capabilities)
    after_subject = re.split(r"[Rr]equires?\b", message, maxsplit=1)[-1]
    named = [
        word
        for word in re.findall(r"\w+", after_subject)
        if word in grammar.names("Capability") and word not in declared
        if foreign in declared or foreign not in grammar.implied(frozenset([word]))
    ]
    if not named:
        return None
    return _with_capabilities(binary, [next(filter(target.allows, named), named[0])])


def _with_capabilities(binary: Binary, capabilities: Iterable[str]) -> Repair:
    entries = [grammar.enumerant("Capability", capability) for capability in capabilities]
    added = tuple(Instruction("OpCapability", (entry.value,)) for entry in entries)
    names = "|".join(entry.name for entry in entries)
    # Some rules hold only where a capability is declared, and say so.
    caused = rf"(?:[Cc]apability|operand) (?:{names})\b.* requires|(?:If|[Ww]hen) .*(?:{names})\b"
    return Repair(replace(binary, instructions=added + binary.instructions), caused)


def _add_extension(binary: Binary, message: str, target: Target) -> Repair | None:
    named = [word for word in re.findall(r"\bSPV_\w+", message) if word not in binary.extensions]
    if not named:
        return None
    extension = next(filter(target.has_extension, named), named[0])
    place = sum(1 for _ in binary.find("OpCapability"))
    added = Instruction("OpExtension", string_words(extension))
    instructions = (*binary.instructions[:place], added, *binary.instructions[place:])
    return Repair(replace(binary, instructions=instructions), rf"{extension} extension requires")


def _raise_version(binary: Binary, message: str, target: Target) -> Repair | None:
    found = re.search(r"version 1\.(\d)", message)
    if not found or (1, int(found[1])) <= binary.version:
        return None
    raised = _fix_interfaces(replace(binary, version=(1, int(found[1]))), message, target).binary
    stricter = "explicit layout|BufferBlock|[Ii]nterface|or earlier"
    return Repair(raised, stricter if raised.version >= FULL_INTERFACES else None)


def _substitute(instruction: Instruction, positions: Iterable[int], ids: dict[int, int]) -> Instruction:
    operands = list(instruction.operands)
    for position in positions:
        operands[position] = ids.get(operands[position], operands[position])
    return Instruction(instruction.opname, tuple(operands))


_REPAIRS: tuple[tuple[str, Callable[[Binary, str, Target], Repair | None]], ...] = (
    (r"Memory Semantics.*storage class", _add_storage_semantics),
    (r"Duplicate non-aggregate type", _merge_types),
    (r"decorated with .* multiple times", _drop_repeated_decorations),
    (r"not listed as an interface|OpEntryPoint interface", _fix_interfaces),
    (r"CooperativeMatrixKHR .* VulkanMemoryModel", _change_memory_model),
    (r"8- or 16-bit", _add_arithmetic),
    (r"[Rr]equires? .*SPV_", _add_extension),
    (r"requires SPIR-V version", _raise_version),
    (REQUIREMENT.pattern, _add_capability),
)
