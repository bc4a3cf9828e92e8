"""A memref's pointer must be in the storage class that its memory space stands for."""

from collections.abc import Iterable

from spvcheck.ir.builtin import MemRefType, Type
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.oracles.element_types import image_in
from spvcheck.oracles.verdict import Failure, Judgement
from spvcheck.reference import spaces

UNSETTLED = range(11, 24)
"""Numbers that releases have given different meanings."""


def judge(source: Type, lowered: Type, *, opencl: bool) -> Iterable[Judgement]:
    if not isinstance(source, MemRefType) or not isinstance(lowered, PointerType):
        return []
    number, expected = spaces.number(source.space), spaces.storage_class(source.space, opencl=opencl)
    actual = "Image" if image_in(lowered) else lowered.storage_class
    # The meaning of other attributes is left to whoever defines them.
    if actual == expected or (number is None and expected is None) or (number or 0) in UNSETTLED:
        return []
    space = f"memory space {source.space or 0}"
    if expected is None:
        key, message = "unmapped", f"{space} has no storage class, yet it becomes {actual}"
    else:
        key, message = "mapped", f"{space} stands for {expected}, yet it becomes {actual}"
    return [Failure("wrong-type", "memory-space", key, message, expected or "a refusal", actual)]
