"""Interpreting a kernel that takes scalars by value, as one that reads each of them from a buffer."""

from dataclasses import replace
from itertools import count

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction


def through_pointers(binary: Binary) -> Binary:
    """The entry point takes a pointer for each parameter that is none, and loads it first.

    The function's type stays as it is, so the result is not for a device.
    """
    if "Kernel" not in binary.capabilities:
        return binary
    entries = {one.operands[1] for one in binary.find("OpEntryPoint")}
    pointers = {one.result for one in binary.find("OpTypePointer")}
    ids, storage_class = count(binary.bound), grammar.enumerant("StorageClass", "CrossWorkgroup").value
    types: list[Instruction] = []
    loads: list[Instruction] = []
    made: list[Instruction] = []
    function = None
    for one in binary.instructions:
        if one.opname == "OpFunction":
            function = one.result
        if one.opname == "OpFunctionParameter" and function in entries and one.result_type not in pointers:
            pointer, parameter = next(ids), next(ids)
            types.append(Instruction("OpTypePointer", (pointer, storage_class, one.operands[0])))
            loads.append(Instruction("OpLoad", (*one.operands, parameter)))
            one = replace(one, operands=(pointer, parameter))
        made.append(one)
        if one.opname == "OpLabel":
            made += loads
            loads = []
    first = next((at for at, one in enumerate(made) if one.opname == "OpFunction"), len(made))
    return replace(binary, bound=next(ids), instructions=(*made[:first], *types, *made[first:]))
