"""Cutting an invalid instruction out of a binary, so that the validator can go on to the next error.

All that depends on the instruction goes too, which is what keeps the cut from causing errors. A plain value
stays as OpUndef, so that its users are still checked.
"""

from collections.abc import Iterable
from dataclasses import replace

from spvcheck.ir.binary import Binary, Instruction

_NOTES = ("OpName", "OpMemberName", "OpDecorate", "OpMemberDecorate", "OpDecorateId", "OpDecorateString")
_PLAIN_TYPES = ("OpTypeBool", "OpTypeInt", "OpTypeFloat", "OpTypeVector")
_MODULE_FRAME = ("OpCapability", "OpExtension", "OpMemoryModel", "OpEntryPoint", "OpExecutionMode")
_FUNCTION_FRAME = (
    "OpFunction", "OpFunctionParameter", "OpFunctionEnd", "OpLabel", "OpBranch", "OpBranchConditional",
    "OpSwitch", "OpLoopMerge", "OpSelectionMerge", "OpReturn", "OpReturnValue", "OpUnreachable", "OpKill",
)  # fmt: skip


def excise(binary: Binary, places: Iterable[int]) -> Binary | None:
    """The binary without the instructions at these places, or None if it cannot stand without them."""
    instructions: list[Instruction | None] = list(binary.instructions)
    definitions = binary.definitions()
    defined_at = {one.result: place for place, one in enumerate(binary.instructions)}
    # A decoration cannot go alone, as the validator may then miss it.
    doomed = {
        defined_at.get(one.operands[0], place) if one.opname in _NOTES else place
        for place in places
        for one in [binary.instructions[place]]
    }
    gone: set[int] = set()
    while doomed:
        for place in sorted(doomed):
            if (instruction := instructions[place]) is None:
                continue
            if instruction.opname in _MODULE_FRAME:
                return None
            if instruction.opname in _FUNCTION_FRAME:
                gone |= _remove_function(instructions, place)
            elif _stays_undefined(instruction, definitions, gone):
                instructions[place] = Instruction("OpUndef", instruction.operands[:2])
                # Decorations such as NoSignedWrap do not apply to OpUndef.
                for at, note in enumerate(instructions):
                    if note and note.opname in _NOTES and note.operands[0] == instruction.result:
                        instructions[at] = None
            else:
                instructions[place] = None
                gone |= {instruction.result} if instruction.result else set()
        instructions = [one and _unlisted(one, gone) for one in instructions]
        doomed = {
            place
            for place, one in enumerate(instructions)
            if one and any(one.operands[position] in gone for position in one.uses())
        }
    return replace(binary, instructions=tuple(filter(None, instructions)))


def alike(binary: Binary, place: int) -> list[int]:
    """The places of the instructions that apply the same op to the same types as this one."""
    definitions = binary.definitions()

    def shape(instruction: Instruction) -> list[int | None]:
        words: list[int | None] = [
            None if word == instruction.result else word for word in instruction.operands
        ]
        for position in instruction.uses():
            used = definitions.get(instruction.operands[position])
            words[position] = (used and used.result_type) or words[position]
        return words

    model = binary.instructions[place]
    same_op = (at for at, one in enumerate(binary.instructions) if one.opname == model.opname)
    return [at for at in same_op if shape(binary.instructions[at]) == shape(model)]


def _stays_undefined(instruction: Instruction, definitions: dict[int, Instruction], gone: set[int]) -> bool:
    type = definitions.get(instruction.result_type or 0)
    movable = instruction.opname in ("OpUndef", "OpPhi", "OpVariable") or "Constant" in instruction.opname
    return type is not None and type.opname in _PLAIN_TYPES and type.result not in gone and not movable


def _remove_function(instructions: list[Instruction | None], place: int) -> set[int]:
    def first(opname: str, places: range) -> int:
        return next((at for at in places if (one := instructions[at]) and one.opname == opname), place)

    start = first("OpFunction", range(place, -1, -1))
    end = first("OpFunctionEnd", range(place, len(instructions))) + 1
    results = {one.result for one in instructions[start:end] if one and one.result}
    instructions[start:end] = [None] * (end - start)
    return results


def _unlisted(instruction: Instruction, gone: set[int]) -> Instruction:
    if instruction.opname != "OpEntryPoint":
        return instruction
    end = instruction.fields()[2].end
    listed = (variable for variable in instruction.operands[end:] if variable not in gone)
    return Instruction(instruction.opname, (*instruction.operands[:end], *listed))
