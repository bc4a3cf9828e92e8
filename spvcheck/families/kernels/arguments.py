"""The lengths of a kernel's buffers and local arrays, checked apart from what runs in them.

A fault here is a type's, so the types family reduces and names it, and both find the same finding.
"""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.families.types import FAMILY as TYPES
from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import MemRefType, Type
from spvcheck.ir.case import TypeCase
from spvcheck.ir.declarations import variables
from spvcheck.ir.kernel import ARGUMENT, KernelCase, Op, Value, walk
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.oracles import array_layout, execution
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import spaces
from spvcheck.reference.placement import array_in
from spvcheck.semantics.ops.memory import ALLOCATORS
from spvcheck.semantics.plumbing import expand


def judge(case: KernelCase, binary: bytes) -> Iterator[Failure]:
    decoded = Binary.decode(binary)
    declared = [*execution.declared_types(expand(case), decoded), *_declared_locals(case, decoded)]
    for number, (memref, lowered) in enumerate(zip(_memrefs(case), declared, strict=True)):
        for one in array_layout.judge(memref, lowered, case.target, case.options) if lowered else ():
            # Alignment is the validator's to judge.
            if isinstance(one, Failure) and one.kind == "layout" and one.property != "alignment":
                yield replace(one, evidence={**one.evidence, "argument": number})


def _locals(case: KernelCase) -> list[MemRefType]:
    made = (op.result.type for op in walk(case.ops) if op.name in ALLOCATORS.values())
    return [memref for memref in made if isinstance(memref, MemRefType)]


def _memrefs(case: KernelCase) -> list[Type]:
    return [*(buffer.memref.type for buffer in expand(case).buffers), *_locals(case)]


def _declared_locals(case: KernelCase, binary: Binary) -> list[PointerType | None]:
    """Only their order says which variable is which, so a class is judged only if it has them all."""
    classes = [spaces.storage_class(memref.space, opencl=case.target.is_kernel) for memref in _locals(case)]
    if not classes:
        return []
    arrays = [one for one in variables(binary) if (array := array_in(one.type)) and array.in_struct]
    # Shared variables are numbered in their names, and those of a function have none.
    arrays.sort(key=lambda one: (len(one.name), one.name))
    pools = {name: [one.type for one in arrays if one.storage_class == name] for name in classes}
    whole = {name: iter(pool) for name, pool in pools.items() if len(pool) == classes.count(name)}
    return [next(whole[name]) if name in whole else None for name in classes]


def is_local(case: KernelCase, failure: Failure) -> bool:
    return bool(failure.evidence["argument"] >= len(expand(case).buffers))


def type_case(case: KernelCase, failure: Failure) -> TypeCase:
    return TypeCase(_memrefs(case)[failure.evidence["argument"]], case.target, case.options)


def smaller(case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
    """Kernels that have the one memref, and do nothing."""
    own = type_case(case, failure)
    for one in (own, *TYPES.smaller(own, failure)):
        if isinstance(one.type, MemRefType) and one.type.shape is not None:
            maker = ALLOCATORS.get(spaces.number(one.type.space) or 0, ARGUMENT)
            bare = KernelCase((Op(maker, (), (Value(0, one.type),)),), one.target, one.options)
            if bare != case:
                yield bare
