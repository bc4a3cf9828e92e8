"""Making a binary's loops end, so that one which a compiler has made endless gives a result to compare.

Otherwise it would hang the device, which costs seconds and cannot be told from a fault of the driver.
"""

from dataclasses import replace
from itertools import count

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction

_MERGES = ("OpLoopMerge", "OpSelectionMerge")


def limited(data: bytes, iterations: int) -> bytes:
    """Each call of a function leaves a loop once it has tested its condition this often in all.

    Every loop counts for itself, or an endless one would cut short the sound ones after it.
    """
    binary = Binary.decode(data)
    exits = {one.operands[0] for one in binary.find("OpLoopMerge") if one.operands}
    boolean = next((one.result for one in binary.find("OpTypeBool")), None)
    if not exits or boolean is None:
        return data
    ids, storage = count(binary.bound), grammar.enumerant("StorageClass", "Function").value
    integer = next((one.result for one in binary.find("OpTypeInt") if one.operands[1:2] == (32,)), None)
    declarations = [] if integer else [Instruction("OpTypeInt", (next(ids), 32, 0))]
    integer = integer or declarations[0].operands[0]
    pointer, zero, one, limit = (next(ids) for _ in range(4))
    declarations += [
        Instruction("OpTypePointer", (pointer, storage, integer)),
        *(Instruction("OpConstant", (integer, *pair)) for pair in ((zero, 0), (one, 1), (limit, iterations))),
    ]

    made: list[Instruction] = []
    variables = None
    for instruction in binary.instructions:
        if instruction.opname == "OpFunction":
            made += declarations
            declarations, variables = [], None
        elif instruction.opname == "OpLabel" and variables is None:
            variables = len(made) + 1
        elif variables and _may_leave(instruction, exits):
            condition, *targets = instruction.operands
            counter, before, after, test, chosen = (next(ids) for _ in range(5))
            made.insert(variables, Instruction("OpVariable", (pointer, counter, storage, zero)))
            leaves_if_true = targets[0] in exits
            compare, join = (
                ("OpUGreaterThan", "OpLogicalOr") if leaves_if_true else ("OpULessThanEqual", "OpLogicalAnd")
            )
            # Nothing may come between a merge instruction and its branch.
            place = len(made) - (made[-1].opname in _MERGES)
            made[place:place] = [
                Instruction("OpLoad", (integer, before, counter)),
                Instruction("OpIAdd", (integer, after, before, one)),
                Instruction("OpStore", (counter, after)),
                Instruction(compare, (boolean, test, after, limit)),
                Instruction(join, (boolean, chosen, condition, test)),
            ]
            made.append(Instruction(instruction.opname, (chosen, *targets)))
            continue
        made.append(instruction)
    return replace(binary, bound=next(ids), instructions=tuple(made)).encode()


def _may_leave(instruction: Instruction, exits: set[int]) -> bool:
    return instruction.opname == "OpBranchConditional" and not exits.isdisjoint(instruction.operands[1:3])
