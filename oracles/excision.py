"""Cutting an invalid instruction out of a binary, so that the validator can go on to the next error.

Everything that depends on the instruction is removed too, so that the cut causes no new errors. A scalar or
vector result becomes OpUndef, so that its users are still checked.
"""

from collections.abc import Iterable
from dataclasses import replace

from spvcheck.ir.binary import Binary, Instruction

Ids = set[int | None]

_NOTES = ("OpName", "OpMemberName", "OpDecorate", "OpMemberDecorate", "OpDecorateId", "OpDecorateString")
_PLAIN_TYPES = ("OpTypeBool", "OpTypeInt", "OpTypeFloat", "OpTypeVector")
_MODULE_FRAME = ("OpCapability", "OpExtension", "OpMemoryModel", "OpEntryPoint", "OpExecutionMode")
_FUNCTION_FRAME = (
    "OpFunction", "OpFunctionParameter", "OpFunctionEnd", "OpLabel", "OpBranch", "OpBranchConditional",
    "OpSwitch", "OpLoopMerge", "OpSelectionMerge", "OpReturn", "OpReturnValue", "OpUnreachable", "OpKill",
)  # fmt: skip


def excise(binary: Binary, places: Iterable[int]) -> Binary | None:
    """The binary without the instructions at these places, or None if it cannot stand without them."""
    kept, definitions = dict(enumerate(binary.instructions)), binary.definitions()
    defined_at = {one.result: place for place, one in kept.items()}
    # A decoration takes its target with it, as the validator might report the missing decoration.
    doomed = {defined_at.get(kept[at].operands[0], at) if kept[at].opname in _NOTES else at for at in places}
    gone: Ids = set()
    while doomed:
        for place in filter(kept.__contains__, sorted(doomed)):
            instruction, cut = kept[place], [place]
            if instruction.opname in _MODULE_FRAME:
                return None
            if instruction.opname in _FUNCTION_FRAME:
                cut = _function_around(kept, place)
            elif _stays_undefined(instruction, definitions, gone):
                kept[place] = Instruction("OpUndef", instruction.operands[:2])
                # Decorations such as NoSignedWrap do not apply to OpUndef.
                notes = (at for at, one in kept.items() if one.opname in _NOTES)
                cut = [at for at in notes if kept[at].operands[0] == instruction.result]
            gone.update(kept.pop(at).result for at in cut)
        kept = {place: one.without_interface(gone) for place, one in kept.items()}
        doomed = {place for place, one in kept.items() if any(one.operands[n] in gone for n in one.uses())}
    return replace(binary, instructions=tuple(kept.values()))


def alike(binary: Binary, place: int) -> list[int]:
    """The places of the instructions that apply the same op to the same types as this one."""
    definitions = binary.definitions()

    def shape(instruction: Instruction) -> list[int | None]:
        words = [None if word == instruction.result else word for word in instruction.operands]
        for position in instruction.uses():
            used = definitions.get(instruction.operands[position])
            words[position] = (used and used.result_type) or words[position]
        return words

    model = binary.instructions[place]
    same_op = (at for at, one in enumerate(binary.instructions) if one.opname == model.opname)
    return [at for at in same_op if shape(binary.instructions[at]) == shape(model)]


def _stays_undefined(instruction: Instruction, definitions: dict[int, Instruction], gone: Ids) -> bool:
    type = definitions.get(instruction.result_type or 0)
    movable = instruction.opname in ("OpUndef", "OpPhi", "OpVariable") or "Constant" in instruction.opname
    return type is not None and type.opname in _PLAIN_TYPES and type.result not in gone and not movable


def _function_around(kept: dict[int, Instruction], place: int) -> list[int]:
    starts = (at for at, one in kept.items() if at <= place and one.opname == "OpFunction")
    ends = (at for at, one in kept.items() if at >= place and one.opname == "OpFunctionEnd")
    start, end = max(starts, default=place), min(ends, default=place)
    return [at for at in kept if start <= at <= end]
