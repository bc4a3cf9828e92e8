"""Reducing a kernel that has an array which is too short.

The fault is a type's, so the types family reduces and names it, and both find the same finding.
"""

from collections.abc import Iterator

from spvcheck.families.types import FAMILY as TYPES
from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.case import TypeCase
from spvcheck.ir.kernel import ARGUMENT, KernelCase, Op, Value
from spvcheck.oracles.array_lengths import memrefs
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import spaces
from spvcheck.semantics.ops.memory import ALLOCATORS


def type_case(case: KernelCase, failure: Failure) -> TypeCase:
    return TypeCase(memrefs(case)[failure.evidence["argument"]], case.target, case.options)


def smaller(case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
    """Kernels that have the one memref, and do nothing."""
    own = type_case(case, failure)
    for one in (own, *TYPES.smaller(own, failure)):
        if isinstance(one.type, MemRefType) and one.type.shape is not None:
            maker = ALLOCATORS.get(spaces.number(one.type.space) or 0, ARGUMENT)
            bare = KernelCase((Op(maker, (), (Value(0, one.type),)),), one.target, one.options)
            if bare != case:
                yield bare
