"""A kernel's buffers and local arrays must be long enough, whatever runs in them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import MemRefType, Type
from spvcheck.ir.declarations import variables
from spvcheck.ir.kernel import KernelCase, walk
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.oracles import array_layout
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context, Oracle, shared
from spvcheck.oracles.verdict import Failure, Judgement
from spvcheck.reference import spaces
from spvcheck.reference.placement import array_in
from spvcheck.runtimes.buffers import declared_types
from spvcheck.semantics.ops.memory import ALLOCATORS
from spvcheck.semantics.plumbing import expand


class ArrayLengths(Oracle[KernelCase]):
    finds = ("layout",)

    def check(self, context: Context[KernelCase]) -> Iterable[Judgement]:
        return short_arrays(context)


@shared
def short_arrays(context: Context[KernelCase]) -> tuple[Failure, ...]:
    checked = validated(context)
    if context.case.target.is_kernel or not checked or not checked.runnable:
        return ()
    return tuple(_judge(context.case, checked.runnable))


def _judge(case: KernelCase, binary: bytes) -> Iterator[Failure]:
    decoded = Binary.decode(binary)
    declared = [*declared_types(expand(case), decoded), *_declared_locals(case, decoded)]
    for number, (memref, lowered) in enumerate(zip(memrefs(case), declared, strict=True)):
        for one in array_layout.judge(memref, lowered, case.target, case.options) if lowered else ():
            # Alignment is the validator's to judge.
            if isinstance(one, Failure) and one.kind == "layout" and one.property != "alignment":
                yield replace(one, evidence={**one.evidence, "argument": number})


def _locals(case: KernelCase) -> list[MemRefType]:
    made = (op.result.type for op in walk(case.ops) if op.name in ALLOCATORS.values())
    return [memref for memref in made if isinstance(memref, MemRefType)]


def memrefs(case: KernelCase) -> list[Type]:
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
