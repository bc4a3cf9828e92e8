"""Physical buffers. A kernel's binary loads each one's address from the uniform block at its binding."""

from dataclasses import replace
from functools import lru_cache

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.declarations import variables
from spvcheck.ir.spirv_dialect import PointerType, StructType

_PHYSICAL = "PhysicalStorageBuffer"


@lru_cache(maxsize=4)
def as_variables(binary: Binary) -> Binary:
    """With each physical buffer as a variable in its block's place, for reading: no device takes that."""
    blocks = {one.id for one in variables(binary) if _holds_an_address(one.type)}
    if not blocks:
        return binary
    made, physical = binary.definitions(), grammar.enumerant("StorageClass", _PHYSICAL).value
    same = {id: id for id in blocks}
    instructions = []
    for one in binary.instructions:
        if one.opname in ("OpLoad", "OpCompositeExtract") and one.operands[2] in same:
            same[one.operands[1]] = same[one.operands[2]]
            continue
        if one.result in blocks:
            struct = made[made[one.operands[0]].operands[2]]
            one = Instruction("OpVariable", (struct.operands[1], one.operands[1], physical))
        uses = one.uses()
        words = (same.get(word, word) if place in uses else word for place, word in enumerate(one.operands))
        instructions.append(Instruction(one.opname, tuple(words)))
    return replace(binary, instructions=tuple(instructions))


def _holds_an_address(pointer: PointerType) -> bool:
    members = pointer.pointee.members if isinstance(pointer.pointee, StructType) else ()
    return [getattr(one.type, "storage_class", None) for one in members] == [_PHYSICAL]
