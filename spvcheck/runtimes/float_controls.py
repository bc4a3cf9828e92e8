"""Asking a Vulkan device to keep NaN, infinities and the sign of zero, which no conversion of MLIR's does."""

from dataclasses import replace

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction, string_words
from spvcheck.semantics.ops.specials import FLOAT_CONTROLS

_EXTENSION, _CORE_SINCE = "SPV_KHR_float_controls", (1, 4)
_ARITHMETIC = ("OpFAdd", "OpFSub", "OpFMul")


def preserving(data: bytes) -> bytes:
    """With the execution mode for each of its float widths.

    The mode still lets a device turn `x - x` into 0, so arithmetic also gets NoContraction.
    """
    binary = Binary.decode(data)
    widths = sorted({one.operands[1] for one in binary.find("OpTypeFloat")})
    if not widths or FLOAT_CONTROLS in binary.capabilities:
        return data
    capability, mode, decoration = (
        grammar.enumerant(kind, name).value
        for kind, name in (
            ("Capability", FLOAT_CONTROLS),
            ("ExecutionMode", FLOAT_CONTROLS),
            ("Decoration", "NoContraction"),
        )
    )
    needs = [Instruction("OpCapability", (capability,))]
    if binary.version < _CORE_SINCE:
        needs.append(Instruction("OpExtension", string_words(_EXTENSION)))
    modes = [
        Instruction("OpExecutionMode", (one.operands[1], mode, width))
        for one in binary.find("OpEntryPoint")
        for width in widths
    ]
    decorations = [
        Instruction("OpDecorate", (one.operands[1], decoration)) for one in binary.find(*_ARITHMETIC)
    ]
    made = list(binary.instructions)
    for after, added in (("OpCapability", needs), ("OpEntryPoint", modes)):
        place = max((n + 1 for n, one in enumerate(made) if one.opname == after), default=0)
        made[place:place] = added
    place = next(n for n, one in enumerate(made) if one.opname.startswith("OpType"))
    made[place:place] = decorations
    return replace(binary, instructions=tuple(made)).encode()
