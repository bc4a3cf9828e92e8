"""Changing a kernel so that it stays well-formed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from spvcheck.ir.builtin import (
    ComplexType,
    FloatType,
    IntegerType,
    MemRefType,
    ScalarType,
    TensorType,
    Type,
    VectorType,
)
from spvcheck.ir.kernel import OUTPUT, Op, Region, Value, values_of, walk
from spvcheck.semantics.ops import ALL_OPS

Ops = tuple[Op, ...]


def rewrite(ops: Sequence[Op], change: Callable[[Op], Sequence[Op]]) -> Ops:
    """Replace each op, at any depth, by those that `change` gives."""
    changed: list[Op] = []
    for op in ops:
        if op.regions:
            op = replace(op, regions=tuple(replace(r, ops=rewrite(r.ops, change)) for r in op.regions))
        changed += change(op)
    return tuple(changed)


def map_values(ops: Sequence[Op], change: Callable[[Value], Value]) -> Ops:
    def each(values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(map(change, values))

    def one(op: Op) -> list[Op]:
        regions = tuple(Region(each(r.arguments), r.ops, each(r.yields)) for r in op.regions)
        return [Op(op.name, each(op.operands), each(op.results), op.attributes, regions)]

    return rewrite(ops, one)


def substitute(ops: Sequence[Op], others: Mapping[Value, Value]) -> Ops:
    return map_values(ops, lambda value: others.get(value, value))


def map_types(ops: Sequence[Op], change: Callable[[Type], Type]) -> Ops:
    return map_values(ops, lambda value: Value(value.id, change(value.type)))


def with_scalar(type_: Type, old: ScalarType, new: ScalarType) -> Type:
    if isinstance(type_, ComplexType):
        return (
            ComplexType(new) if type_.element == old and isinstance(new, IntegerType | FloatType) else type_
        )
    if isinstance(type_, VectorType):
        return replace(type_, element=new) if type_.element == old else type_
    if isinstance(type_, TensorType | MemRefType):
        return replace(type_, element=with_scalar(type_.element, old, new))
    return new if type_ == old else type_


def uses(op: Op) -> set[Value]:
    """What an op and its regions take from outside."""
    inner = list(walk([op]))
    defined = {v for one in inner for v in (*one.results, *(a for r in one.regions for a in r.arguments))}
    return {value for one in inner for value in values_of(one)} - defined


def has_effects(op: Op) -> bool:
    names = (one.name for one in walk([op]))
    return any(name == OUTPUT or (name in ALL_OPS and ALL_OPS[name].effects) for name in names)


def prune(ops: Sequence[Op], wanted: Sequence[Value] = ()) -> Ops:
    """Without the ops that have no effect and whose results nothing uses."""
    live, kept = set(wanted), []
    for op in reversed(ops):
        if has_effects(op) or live.intersection(op.results):
            op = replace(op, regions=tuple(replace(r, ops=prune(r.ops, r.yields)) for r in op.regions))
            live |= uses(op)
            kept.append(op)
    return tuple(reversed(kept))


def slice_of(ops: Sequence[Op], value: Value) -> Ops:
    """The top-level ops that a value, or a memref's final contents, can depend on; and its output."""
    live, kept = {value}, []
    views = {
        result: op.operands[0] for op in ops for result in op.results if op.operands and _is_memref(result)
    }
    for op in reversed(ops):
        touched = {views.get(used, used) for used in uses(op) if _is_memref(used)}
        if op.name != OUTPUT and (live.intersection(op.results) or (has_effects(op) and touched & live)):
            live |= uses(op) | touched
            kept.append(op)
    return (*reversed(kept), *([] if _is_memref(value) else [Op(OUTPUT, (value,))]))


def _is_memref(value: Value) -> bool:
    return isinstance(value.type, MemRefType)


def is_scoped(
    ops: Sequence[Op], visible: frozenset[Value] = frozenset(), yields: Sequence[Value] = ()
) -> bool:
    """Whether every value is defined before its use, where the use can see it."""
    known = set(visible)
    for op in ops:
        outer = frozenset() if op.name == "func.call" else frozenset(known) if op.regions else visible
        inside = all(is_scoped(r.ops, outer.union(r.arguments), r.yields) for r in op.regions)
        if not inside or not known.issuperset(op.operands):
            return False
        known.update(op.results)
    return known.issuperset(yields)
