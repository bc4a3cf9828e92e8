"""Reductions that shorten the vectors of ops whose operands and results may differ in length."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from spvcheck.families.kernels.simplifying import is_shapeless, retyped, types_in
from spvcheck.ir.builtin import MemRefType, Type, VectorType
from spvcheck.ir.kernel import KernelCase, Op, extents, walk
from spvcheck.semantics import dataflow
from spvcheck.semantics.ops.vectors import POISON

_PLAINEST = 2
_RESIZABLE = tuple(f"vector.{name}" for name in ("broadcast", "fma", "load", "reduction", "shuffle", "store"))


def shorter(case: KernelCase) -> Iterator[KernelCase]:
    """With all vectors of one length made pairs, the longest first."""
    vectors = [one for one in types_in(case) if isinstance(one, VectorType)]
    shaping = [op for op in walk(case.ops) if not is_shapeless(op)]
    if not shaping or any(op.name not in _RESIZABLE for op in shaping):
        return
    if any(len(one.shape) != 1 or one.scalable for one in vectors):
        return
    for lanes in sorted({one.lanes for one in vectors if one.lanes > _PLAINEST}, reverse=True):
        ops = dataflow.rewrite(case.ops, partial(_with_fitting_mask, lanes))
        yield retyped(replace(case, ops=ops), partial(_shortened, lanes))


def _shortened(lanes: int, type_: Type) -> Type:
    if isinstance(type_, MemRefType):
        return replace(type_, element=_shortened(lanes, type_.element))
    return (
        replace(type_, shape=(_PLAINEST,))
        if isinstance(type_, VectorType) and type_.lanes == lanes
        else type_
    )


def _with_fitting_mask(lanes: int, op: Op) -> list[Op]:
    """Each lane still comes from the same operand. A mask that is cut keeps one lane of each origin first."""
    if op.name != "vector.shuffle":
        return [op]
    (border,), _ = (extents(value.type) for value in op.operands)
    (first,), (second,), (result,) = (extents(_shortened(lanes, v.type)) for v in (*op.operands, op.result))
    mask = [
        one
        if one == POISON
        else min(one, first - 1)
        if one < border
        else first + min(one - border, second - 1)
        for one in op.attributes
    ]
    if result < len(mask):
        origins = {(one != POISON, one < first): one for one in mask}
        mask = [*(origins[origin] for origin in sorted(origins)), *mask][:result]
    return [replace(op, attributes=tuple(mask))]
