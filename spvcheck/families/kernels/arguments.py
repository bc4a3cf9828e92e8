"""The lengths of a kernel's buffers, checked apart from what runs in them.

A fault here is a type's, so the types family reduces and names it, and both find the same finding.
"""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.families.types import FAMILY as TYPES
from spvcheck.ir.binary import Binary
from spvcheck.ir.case import TypeCase
from spvcheck.ir.kernel import ARGUMENT, KernelCase, Op, Value
from spvcheck.ir.types import MemRefType
from spvcheck.oracles import execution, layout
from spvcheck.oracles.verdict import Failure
from spvcheck.reference.kernels.plumbing import expand


def judge(case: KernelCase, binary: bytes) -> Iterator[Failure]:
    program = expand(case)
    declared = execution.declared_types(program, Binary.decode(binary))
    for number, (buffer, lowered) in enumerate(zip(program.buffers, declared, strict=True)):
        for one in layout.judge(buffer.memref.type, lowered, case.target, case.options) if lowered else ():
            # Alignment is the validator's to judge.
            if isinstance(one, Failure) and one.kind == "layout" and one.property != "alignment":
                yield replace(one, evidence={**one.evidence, "argument": number})


def type_case(case: KernelCase, failure: Failure) -> TypeCase:
    return TypeCase(expand(case).buffers[failure.evidence["argument"]].memref.type, case.target, case.options)


def smaller(case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
    """Kernels that have the one argument, and do nothing."""
    own = type_case(case, failure)
    for one in (own, *TYPES.smaller(own, failure)):
        if isinstance(one.type, MemRefType) and one.type.shape is not None:
            bare = KernelCase((Op(ARGUMENT, (), (Value(0, one.type),)),), one.target, one.options)
            if bare != case:
                yield bare
