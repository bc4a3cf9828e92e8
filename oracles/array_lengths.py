"""A kernel's buffers and local arrays must be long enough, whatever runs in them."""

from collections.abc import Iterable

from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import MemRefType, Type
from spvcheck.ir.declarations import Variable, variables
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import array_layout
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context, Oracle, shared
from spvcheck.oracles.verdict import Failure, Judgement
from spvcheck.reference import spaces
from spvcheck.reference.lowering import lower
from spvcheck.reference.placement import array_in
from spvcheck.runtimes.buffers import buffer_variables
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.ops import entry_of


class ArrayLengths(Oracle[KernelCase]):
    finds = ("layout",)

    def check(self, context: Context[KernelCase]) -> Iterable[Judgement]:
        return short_arrays(context)


@shared
def short_arrays(context: Context[KernelCase]) -> tuple[Failure, ...]:
    case, checked = context.case, validated(context)
    if case.target.is_kernel or not checked or not checked.runnable:
        return ()
    binary = Binary.decode(checked.runnable)
    declared = [*buffer_variables(case, binary), *_local_variables(case, binary)]
    return tuple(
        one.with_evidence({"argument": number})
        for number, (memref, variable) in enumerate(declared)
        if variable
        for one in array_layout.judge(memref, variable.type, case.target, case.options)
        # Alignment is the validator's to judge.
        if isinstance(one, Failure) and one.kind == "layout" and one.property != "alignment"
    )


def _locals(case: KernelCase) -> list[MemRefType]:
    made = (op.result.type for op in case.operations if entry_of(op).kind == "allocation")
    return [memref for memref in made if isinstance(memref, MemRefType)]


def memrefs(case: KernelCase) -> list[Type]:
    return [*(buffer.memref.type for buffer in expand(case).buffers), *_locals(case)]


def _local_variables(case: KernelCase, binary: Binary) -> list[tuple[MemRefType, Variable | None]]:
    """Nothing names a variable's memref, so a class is judged only if it has them all.

    A memref gets a variable that has the reference's array, if there is one. Of two that want the
    same, it goes to the one whose turn it is. The others are paired in order, which is
    only a guess: blocks are reordered, and calls inlined.
    """
    allocated = _locals(case)
    classes = [spaces.storage_class(memref.space, opencl=False) for memref in allocated]
    arrays = [one for one in variables(binary) if (array := array_in(one.type)) and array.in_struct]
    # Shared variables are numbered in their names, and those of a function have none.
    arrays.sort(key=lambda one: (len(one.name), one.name))
    pools = {name: [one for one in arrays if one.type.storage_class == name] for name in classes}
    whole = {name: pool for name, pool in pools.items() if len(pool) == classes.count(name)}
    turns = {name: iter(tuple(pool)) for name, pool in whole.items()}
    in_order = {at: next(turns[name]) for at, name in enumerate(classes) if name in whole}
    wanted = {at: _slots(lower(allocated[at], case.target, case.options).type) for at in in_order}
    found: dict[int, Variable] = {}
    for exact, in_turn in ((True, True), (True, False), (False, False)):
        for at in [at for at in in_order if at not in found]:
            pool = whole[classes[at]]
            offered = (one for one in pool if not in_turn or one is in_order[at])
            if variable := next(
                (one for one in offered if not exact or _slots(one.type) == wanted[at]), None
            ):
                pool.remove(found.setdefault(at, variable))
    return [(memref, found.get(at)) for at, memref in enumerate(allocated)]


def _slots(lowered: Type | None) -> tuple[Type, int | None] | None:
    array = array_in(lowered) if lowered else None
    return (array.slot, array.length) if array else None


def is_local(case: KernelCase, failure: Failure) -> bool:
    return bool(failure.evidence["argument"] >= len(expand(case).buffers))
