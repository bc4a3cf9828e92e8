"""Keeping a binary's indices within their arrays, so that a wild address gives a result to compare.

Otherwise it may crash a driver that runs on the CPU, which cannot be told from a fault of the driver.
"""

from dataclasses import replace
from itertools import count

from spvcheck.ir.binary import Binary, Instruction


def wrapped(data: bytes) -> bytes:
    """Each index that is computed is taken modulo its array's length. That changes none that is in bounds."""
    binary = Binary.decode(data)
    defined, ids, made = binary.definitions(), count(binary.bound), []
    for instruction in binary.instructions:
        if instruction.opname != "OpAccessChain":
            made.append(instruction)
            continue
        operands = list(instruction.operands)
        outer = defined[defined[defined[operands[2]].operands[0]].operands[2]]
        for place, index in enumerate(defined[id] for id in instruction.operands[3:]):
            if outer.opname == "OpTypeArray" and index.opname != "OpConstant":
                length = defined[outer.operands[2]]
                if length.result_type == index.result_type:
                    operands[3 + place] = inside = next(ids)
                    words = (index.operands[0], inside, index.operands[1], length.operands[1])
                    made.append(Instruction("OpUMod", words))
            member = index.operands[2] if outer.opname == "OpTypeStruct" else 0
            outer = defined[outer.operands[1 + member]]
        made.append(replace(instruction, operands=tuple(operands)))
    return replace(binary, bound=next(ids), instructions=tuple(made)).encode()
