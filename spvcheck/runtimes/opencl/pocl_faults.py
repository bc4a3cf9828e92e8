"""Keeping a known fault of PoCL out of the results."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from spvcheck.ir.binary import Binary, Instruction

_COS, _SIN, _TAN = 14, 57, 62


def with_scalar_sines(data: bytes) -> bytes:
    """In PoCL 7.1, one large lane of a vector makes `sin`, `cos` and `tan` wrong in the small ones."""
    binary = Binary.decode(data)
    vectors = {one.operands[0]: one.operands[1:] for one in binary.find("OpTypeVector")}
    ids = count(binary.bound)

    def by_lane(one: Instruction) -> Iterator[Instruction]:
        if (
            one.opname != "OpExtInst"
            or one.operands[0] not in vectors
            or one.operands[3] not in (_COS, _SIN, _TAN)
        ):
            yield one
            return
        type_, result, library, function, operand = one.operands
        element, lanes = vectors[type_]
        parts = [next(ids) for _ in range(lanes)]
        for lane, part in enumerate(parts):
            yield Instruction("OpCompositeExtract", (element, scalar := next(ids), operand, lane))
            yield Instruction("OpExtInst", (element, part, library, function, scalar))
        yield Instruction("OpCompositeConstruct", (type_, result, *parts))

    instructions = tuple(made for one in binary.instructions for made in by_lane(one))
    return replace(binary, bound=next(ids), instructions=instructions).encode()
