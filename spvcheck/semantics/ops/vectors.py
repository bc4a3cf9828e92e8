"""Ops of the vector dialect that build vectors, take them apart or reshape them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from math import prod

import numpy as np

from spvcheck.ir.builtin import INDEX, Type, VectorType
from spvcheck.ir.kernel import extents, scalar_of
from spvcheck.ir.program import Operation, Value, listed, types_of
from spvcheck.semantics.ops import combining, lanes
from spvcheck.semantics.ops.definition import Form, OpDef, moving
from spvcheck.semantics.ops.interfaces import Builder, Evaluator
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import are_vectors, fixed_vector, lanes_of, spell_cast, spell_uniform

_RANK_0_CASTS = Form("rank-0 casts", 17)


def _build_broadcast(b: Builder, op: OpDef, *, of_vectors: bool = False) -> None:
    vector = b.vector(b.scalar())
    sources: list[Type] = [vector.element]
    if of_vectors and vector.shape and not vector.scalable:
        sources += [
            vector.element,
            VectorType((1,), vector.element),
            VectorType(vector.shape[-1:], vector.element),
        ]
    b.emit(op.name, [b.value(b.pick(sources))], [vector])


def _broadcast(m: Evaluator, op: Operation, x: Array) -> Array:
    shape = extents(op.result.type)
    aligned = x.reshape(m.trials, *(1,) * (len(shape) + 1 - x.ndim), *x.shape[1:])
    return np.broadcast_to(aligned, (m.trials, *shape))


def _build_from_elements(b: Builder, op: OpDef) -> None:
    vector = fixed_vector(b)
    b.emit(op.name, [b.value(vector.element) for _ in range(vector.lanes)], [vector])


def _build_to_elements(b: Builder, op: OpDef) -> None:
    vector = fixed_vector(b)
    b.emit(op.name, [b.value(vector)], [vector.element] * vector.lanes)


def _build_shape_cast(b: Builder, op: OpDef) -> None:
    """MLIR lowers a cast between one lane and rank 0. It folds one that changes nothing."""
    model = fixed_vector(b) if b.unrestricted else VectorType((1,), b.scalar())
    ranked = [
        (model.lanes,),
        *([model.shape or (1,), (1, model.lanes), (model.lanes, 1)] if b.unrestricted else []),
    ]
    pairs = [(source, result) for source in ranked[:2] for result in ranked]
    if model.lanes == 1 and b.offers(_RANK_0_CASTS.name):
        pairs = [((1,), ()), ((), (1,)), *pairs]
    source, result = (VectorType(shape, model.element) for shape in b.pick(pairs))
    b.emit(op.name, [b.value(source)], [result])


def _build_weave(b: Builder, op: OpDef, *, joins: bool) -> None:
    element = b.scalar()
    length = b.vector(element, flat=True).lanes if b.unrestricted else b.pick((2, 1))
    half, whole = VectorType((length,), element), VectorType((2 * length,), element)
    if joins:
        b.emit(op.name, [b.value(half), b.value(half)], [whole])
    else:
        b.emit(op.name, [b.value(whole)], [half, half])


def _spell_arrow(op: Operation) -> str:
    return f"{spell_uniform(op)} -> {op.result.type}"


def _spell_result(op: Operation) -> str:
    return f"{listed(op.operands)} : {op.result.type}"


def _reshape(m: Evaluator, op: Operation, x: Array) -> Array:
    return x.reshape(m.trials, *extents(op.result.type))


def _step(m: Evaluator, op: Operation) -> Array:
    return m.constant(op.result.type, range(extents(op.result.type)[0]))


def _verify_broadcast(op: Operation) -> bool:
    (given, element), (shape, made) = lanes_of(op.operands[0]), lanes_of(op.result)
    stretches = all(
        size in (1, full) for size, full in zip(given[::-1], shape[::-1][: len(given)], strict=True)
    )
    return are_vectors(op.result) and element == made and stretches


def _has_lanes(vector: Value, scalars: Sequence[Value]) -> bool:
    shape, element = lanes_of(vector)
    return are_vectors(vector) and types_of(scalars) == [element] * prod(shape)


def _refit_elements(old: Operation, new: Operation) -> Operation:
    return replace(new, operands=tuple(islice(cycle(new.operands), prod(lanes_of(new.result)[0]))))


def _verify_shape_cast(op: Operation) -> bool:
    return are_vectors(*op.operands, op.result) and prod(extents(op.operands[0].type)) == prod(
        extents(op.result.type)
    )


def _weaves(whole: Value, first: Value, second: Value) -> bool:
    (length,) = lanes_of(first)[0]
    return are_vectors(whole, first) and first.type == second.type and lanes_of(whole)[0] == (2 * length,)


OPS = [
    *lanes.OPS,
    moving(
        "vector.broadcast",
        spell_cast,
        _verify_broadcast,
        partial(_build_broadcast, of_vectors=True),
        _broadcast,
    ),
    moving(
        "vector.splat",
        _spell_result,
        lambda op: _verify_broadcast(op) and not are_vectors(*op.operands),
        _build_broadcast,
        _broadcast,
        until=21,
    ),
    lanes.SHUFFLE,
    *combining.OPS,
    moving(
        "vector.from_elements",
        _spell_result,
        lambda op: _has_lanes(op.result, op.operands),
        _build_from_elements,
        lambda m, op, *scalars: _reshape(m, op, np.stack(scalars, axis=1)),
        refit=_refit_elements,
        since=19,
    ),
    moving(
        "vector.to_elements",
        spell_uniform,
        lambda op: _has_lanes(op.operands[0], op.results),
        _build_to_elements,
        lambda m, op, x: list(x.reshape(m.trials, -1).T),
        refit=lambda old, new: replace(new, results=new.results[: prod(lanes_of(new.operands[0])[0])]),
        since=21,
    ),
    moving(
        "vector.shape_cast",
        spell_cast,
        _verify_shape_cast,
        _build_shape_cast,
        _reshape,
        forms=(_RANK_0_CASTS,),
    ),
    moving(
        "vector.interleave",
        _spell_arrow,
        lambda op: _weaves(op.result, *op.operands),
        partial(_build_weave, joins=True),
        lambda m, op, a, b: _reshape(m, op, np.stack([a, b], axis=2)),
        since=19,
    ),
    moving(
        "vector.deinterleave",
        _spell_arrow,
        lambda op: _weaves(*op.operands, *op.results),
        partial(_build_weave, joins=False),
        lambda m, op, x: (x[:, 0::2], x[:, 1::2]),
        since=19,
    ),
    OpDef(
        "vector.step",
        lambda op: f": {op.result.type}",
        lambda op: len(lanes_of(op.result)[0]) == 1 and scalar_of(op.result.type) == INDEX,
        lambda b, op: b.emit(op.name, [], [b.vector(INDEX, flat=True)]),
        _step,
        _step,
        since=19,
    ),
]
