"""Changing a program on tensors. Whether the result is well-typed is for the caller to find out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from spvcheck.ir import program
from spvcheck.ir.builtin import ScalarType, TensorType, Type, with_lane
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.program import Block, Operation, Value, free_in, next_id, used_in
from spvcheck.ir.rewriting import substitute, with_values
from spvcheck.ir.tensor_case import MAIN, TensorCase
from spvcheck.semantics.ops import ENTRIES, is_well_typed
from spvcheck.semantics.ops.linalg_ops import YIELD, Loops, generic_op, is_generic, loops_of, projections
from spvcheck.semantics.ops.tensor_ops import EMPTY, sizes_of


def structure(op: Operation) -> Loops | None:
    """The loops of a linalg op on tensors."""
    return loops_of(op) if op.name in ENTRIES and is_well_typed(op) else None


def rebuilt(case: TensorCase, ops: Sequence[Operation], results: Sequence[Value]) -> TensorCase:
    """With what these results need of these ops. What no op defines is an argument."""
    needed, kept = dict.fromkeys(results), []
    for op in reversed(ops):
        if not op.results or not needed.keys().isdisjoint(op.results):
            kept.append(_trimmed(op, needed) if is_generic(op) and structure(op) else op)
            needed |= used_in(kept[-1])
    kept.reverse()
    free = free_in(*kept, Operation("", tuple(results)))
    arguments = sorted(free, key=lambda value: (value not in case.arguments, value.id))
    name = case.function.symbol if case.module.entry.body else MAIN
    ids = {value.id for value in arguments}
    pinned, ranges = (tuple(pair for pair in pairs if pair[0] in ids) for pairs in (case.pinned, case.ranges))
    function = program.function(name, arguments, kept, results)
    others = case.module.entry.body if program.references(function) else ()
    return replace(case, module=program.module([*others, function]), pinned=pinned, ranges=ranges)


def needed_for(ops: Sequence[Operation], values: Sequence[Value]) -> list[Operation]:
    needed, kept = dict.fromkeys(values), []
    for op in reversed(ops):
        if not needed.keys().isdisjoint(op.results):
            kept.append(op)
            needed |= used_in(op)
    return kept[::-1]


def _trimmed(op: Operation, needed: Mapping[Value, None]) -> Operation:
    """Without the results that are not needed, and what only they need."""
    loops, block, first = structure(op), op.entry, len(op.operands) - len(op.results)
    assert loops
    outputs = [at for at, value in enumerate(op.results) if value in needed]
    used = used_in(*needed_for(block.body, block.yields))
    outputs = sorted({*outputs, *(at for at, value in enumerate(block.arguments[first:]) if value in used)})
    yields = [block.yields[at] for at in outputs]
    body = needed_for(block.body, yields)
    used = used_in(*body) | dict.fromkeys(yields)
    places = [at for at in range(first) if block.arguments[at] in used] + [first + at for at in outputs]
    sized = {one for at in places for one in loops.maps[at].results}
    places = sorted(
        {
            *places,
            *(at for at in range(first) if not sized.issuperset(loops.maps[at].results) and loops.reduced),
        }
    )
    new = Block(tuple(block.arguments[at] for at in places), (*body, YIELD.make(yields, [])))
    loops = loops._replace(maps=tuple(loops.maps[at] for at in places))
    return generic_op([op.operands[at] for at in places], [op.results[at] for at in outputs], loops, new)


def only_result(case: TensorCase, number: int) -> TensorCase:
    return rebuilt(case, case.ops, [case.results[number]])


def with_op(case: TensorCase, old: Operation, *new: Operation) -> TensorCase:
    return rebuilt(case, [one for op in case.ops for one in (new if op is old else [op])], case.results)


def with_value(case: TensorCase, old: Value, new: Value) -> TensorCase:
    """One value in the place of another."""
    changed = substitute(case.function, {old: new}).entry
    return rebuilt(case, changed.body, changed.yields)


def generalized(op: Operation) -> Operation:
    loops, block = structure(op), op.entry
    assert loops
    lacking = op.operands[len(block.arguments) :]
    more = (Value(id, scalar_of(one.type)) for id, one in zip(count(1 << 20 | op.result.id), lacking))
    return generic_op(op.operands, op.results, loops, replace(block, arguments=(*block.arguments, *more)))


def elementwise(case: TensorCase, ops: Sequence[Operation], result: Value, size: int) -> TensorCase:
    """Just these scalar ops, on each element of tensors of one dimension."""
    ids, inputs = count(next_id(case.module)), free_in(*ops)
    ranges = dict(case.ranges)
    sources = {
        inner: outer
        for op in case.ops
        for block in op.blocks
        for inner, outer in zip(block.arguments, op.operands, strict=False)
    }
    *tensors, empty, made = (
        Value(next(ids), TensorType((size,), one.type)) for one in (*inputs, result, result)
    )
    block = Block((*inputs, Value(next(ids), result.type)), (*ops, YIELD.make([result], [])))
    loops = projections(1, *[[0]] * (len(inputs) + 1))
    kept = tuple(
        (tensor.id, ranges[sources[value].id])
        for tensor, value in zip(tensors, inputs, strict=True)
        if value in sources and sources[value].id in ranges
    )
    ops = [EMPTY.make([], [empty]), generic_op([*tensors, empty], [made], loops, block)]
    return rebuilt(replace(case, ranges=kept, pinned=(), seed=case.seed or 0), ops, [made])


def with_types(case: TensorCase, change: Callable[[Type], Type]) -> TensorCase:
    """Attributes follow, and casts that have become needless go."""
    same: dict[Value, Value] = {}

    def changed(op: Operation) -> Iterator[Operation]:
        new = with_values(op, lambda value: Value(value.id, change(value.type)))
        new = new.with_blocks(
            lambda block: replace(block, ops=tuple(one for inner in block.ops for one in changed(inner)))
        )
        entry = ENTRIES.get(op.name)
        if entry and entry.converts and new.operands[0].type == new.result.type:
            same[new.result] = same.get(new.operands[0], new.operands[0])
        else:
            yield entry.refit(op, new) if entry and new != op else new

    (function,) = changed(case.function)
    block = substitute(function, same).entry
    return rebuilt(case, block.body, block.yields)


def retyped(case: TensorCase, old: ScalarType, new: ScalarType) -> TensorCase:
    return with_types(case, lambda type_: with_lane(type_, lambda lane: new if lane == old else lane))


def resized(case: TensorCase, sizes: Mapping[int | None, int]) -> TensorCase:
    """With other sizes for dimensions of these. With a size for None, none is dynamic."""

    def change(type_: Type) -> Type:
        if not isinstance(type_, TensorType) or type_.shape is None:
            return type_
        return replace(type_, shape=tuple(sizes.get(size, size) for size in type_.shape))

    return with_types(replace(case, dynamic=sizes.get(case.dynamic, case.dynamic)), change)


def static(case: TensorCase, shapes: Mapping[int, tuple[int, ...]]) -> TensorCase:
    """With these shapes, by the ids of values, and without the operands that gave their sizes."""

    def sized(value: Value) -> Value:
        is_tensor = isinstance(value.type, TensorType) and value.id in shapes
        return Value(value.id, TensorType(shapes[value.id], scalar_of(value.type))) if is_tensor else value

    ops = []
    for old in case.ops:
        new = with_values(old, sized)
        ops.append(ENTRIES[old.name].refit(old, new) if new != old else new)
    return rebuilt(case, ops, [sized(value) for value in case.results])


def sizes_in(case: TensorCase) -> list[int]:
    """Of all dimensions, the greatest first."""
    return sorted({size for type_ in case.types for size in case.shape(type_)}, reverse=True)


def fed(case: TensorCase, op: Operation, values: Sequence[Value]) -> Operation:
    """The op as a generic one that reads these values of its body from new tensors."""
    op = generalized(op)
    loops, ids = structure(op), count(next_id(case.module, op))
    assert loops
    tensors = [Value(next(ids), TensorType(sizes_of(op.results[-1]), value.type)) for value in values]
    body = tuple(one for one in op.entry.ops if set(one.results).isdisjoint(values))
    loops = loops._replace(maps=loops.maps[-1:] * len(values) + loops.maps)
    return generic_op(
        [*tensors, *op.operands], op.results, loops, Block((*values, *op.entry.arguments), body)
    )
