"""Smaller kernels that say what a lifted one does, or a part of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from spvcheck.ir.builtin import I32
from spvcheck.ir.kernel import ARGUMENT, INPUT, OUTPUT, KernelCase, Op, Value, next_id, walk
from spvcheck.semantics import dataflow


def parts(case: KernelCase) -> Iterator[KernelCase]:
    """What feeds each result, alone: a long kernel is undefined for most inputs, and its parts are not."""
    for op in case.ops:
        if op.name == OUTPUT or op.name == ARGUMENT:
            ops = dataflow.slice_of(case.ops, (op.operands or op.results)[0])
            if any(map(dataflow.has_effects, ops)):
                yield replace(case, ops=ops)


def unobserved(case: KernelCase) -> KernelCase:
    """Without the stores that hand its results back, which are not the user's."""
    return replace(case, ops=tuple(op for op in case.ops if op.name != OUTPUT))


def plumbing_in(case: KernelCase) -> KernelCase:
    """With none of the user's ops. What goes wrong here, the wrapping has caused."""
    sources = [op for op in case.ops if op.name in (INPUT, ARGUMENT)]
    return replace(case, ops=(*sources, Op(INPUT, (), (Value(next_id(case.ops), I32),))), prove=False)


def echo(case: KernelCase) -> KernelCase:
    """A value of each type that the kernel takes or gives, handed straight back."""
    types = {(op.results or op.operands)[0].type: None for op in case.ops if op.name in (INPUT, OUTPUT)}
    values = [Value(number, type_) for number, type_ in enumerate(types)]
    ops = (*(Op(INPUT, (), (one,)) for one in values), *(Op(OUTPUT, (one,)) for one in values))
    return KernelCase(ops, case.target, case.options, case.route, case.passes, prove=case.prove)


def hosted(ops: Sequence[Op]) -> tuple[Op, ...]:
    """A buffer that is only loaded from, or only stored to, at constant indices becomes inputs or outputs."""
    constants = {op.result: op.attributes[0] for op in ops if op.name == "arith.constant" and op.attributes}
    uses = Counter(
        value for op in walk(ops) for value in (*op.operands, *(v for r in op.regions for v in r.yields))
    )
    accesses: dict[tuple[str, Value], dict[int, tuple[int, ...]]] = {}
    for number, op in enumerate(ops):
        if op.name in ("memref.load", "memref.store"):
            memref, *indices = op.operands[op.name == "memref.store" :]
            if all(index in constants for index in indices):
                accesses.setdefault((op.name, memref), {})[number] = tuple(constants[i] for i in indices)
    arguments = {op.result for op in ops if op.name == ARGUMENT}
    changed: dict[int, list[Op]] = {}
    same: dict[Value, Value] = {}
    for (name, memref), places in accesses.items():
        if memref in arguments and len(places) == uses[memref]:
            first: dict[tuple[int, ...], Value] = {}
            for number, place in places.items():
                if name == "memref.store":
                    changed[number] = [Op(OUTPUT, ops[number].operands[:1])]
                else:
                    result = ops[number].result
                    same[result] = first.setdefault(place, result)
                    changed[number] = [Op(INPUT, (), (result,))] if same[result] == result else []
    moved = [new for number, op in enumerate(ops) for new in changed.get(number, [op])]
    return dataflow.prune(dataflow.substitute(moved, same))
