"""Ops of the vector dialect that move lanes about."""

from collections.abc import Sequence

import numpy as np

from spvcheck.ir.builtin import I32, INDEX, IndexType, Type, VectorType
from spvcheck.ir.kernel import Op, Value, extents, scalar_of
from spvcheck.semantics.ops import combining
from spvcheck.semantics.ops.definition import (
    Builder,
    Machine,
    OpDef,
    fixed_vector,
    listed,
    moving,
    spell_cast,
    spell_uniform,
    types_of,
)
from spvcheck.semantics.ops.memory import subscript
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.symbolic import Prover, held, read, write
from spvcheck.semantics.symbolic.bitvectors import is_oversized
from spvcheck.semantics.symbolic.terms import TRUE, constant

DYNAMIC = "?"
"""In a position: the next index operand."""
POISON = -1


def _poison(b: Builder) -> list[int]:
    return [POISON] if b.wild and b.offers("poison lanes") else []


def _position(b: Builder) -> tuple[VectorType, Type, list[int | str], list[Value]]:
    """A vector, the part of it that a position selects, the position, and its dynamic indices."""
    vector = fixed_vector(b)
    if not vector.shape:
        vector = VectorType((1,), vector.element)
    depth = len(vector.shape) - b.pick(range(len(vector.shape)))
    position: list[int | str] = []
    indices = []
    for size in vector.shape[:depth]:
        if b.offers("dynamic positions") and b.pick((False, True)):
            position.append(DYNAMIC)
            indices.append(b.value(INDEX, (0, size if b.wild else size - 1)))
        else:
            position.append(b.pick([*range(size), *_poison(b)]))
    rest = vector.shape[depth:]
    return vector, VectorType(rest, vector.element) if rest else vector.element, position, indices


def _spell_position(op: Op, indices: Sequence[Value]) -> str:
    dynamic = iter(indices)
    return f"[{listed(next(dynamic) if step == DYNAMIC else step for step in op.attributes)}]"


def _select(m: Machine, op: Op, vector: Array, indices: Sequence[Array]) -> tuple[Array, ...]:
    dynamic = iter(indices)
    steps = [
        next(dynamic) if step == DYNAMIC else np.full(m.trials, step % 2**32, object)
        for step in op.attributes
    ]
    return subscript(m, vector, steps or indices)


def _extract(m: Machine, op: Op, vector: Array, *indices: Array) -> Array:
    return vector[_select(m, op, vector, indices)]


def _insert(m: Machine, op: Op, part: Array, vector: Array, *indices: Array) -> Array:
    result = vector.copy()
    result[_select(m, op, vector, indices)] = part
    return result


def _steps(m: Prover, op: Op, vector: Array, indices: Sequence[Array]) -> Sequence[Array]:
    dynamic = iter(indices)
    steps = [next(dynamic) if step == DYNAMIC else held(constant(step, 32)) for step in op.attributes]
    for (step,), size in zip(steps or indices, vector.shape[1:], strict=False):
        m.poison(is_oversized(step, size))
    return steps or indices


def _prove_extract(m: Prover, op: Op, vector: Array, *indices: Array) -> Array:
    return read(m, vector, _steps(m, op, vector, indices))


def _prove_insert(m: Prover, op: Op, part: Array, vector: Array, *indices: Array) -> Array:
    result = vector.copy()
    write(m, result, _steps(m, op, vector, indices), part, TRUE)
    return result


def _build_extract(b: Builder, op: OpDef) -> None:
    vector, part, position, indices = _position(b)
    b.emit(op.name, [b.value(vector), *indices], [part], position)


def _build_insert(b: Builder, op: OpDef) -> None:
    vector, part, position, indices = _position(b)
    b.emit(op.name, [b.value(part), b.value(vector), *indices], [vector], position)


def _build_element(b: Builder, op: OpDef) -> None:
    vector, index = fixed_vector(b, flat=True), b.pick((I32, INDEX, b.integer()))
    if not isinstance(index, IndexType) and index.width < 8:
        index = I32
    place = [b.value(vector), b.value(index, (0, vector.lanes - 1))]
    if op.name == "vector.extractelement":
        b.emit(op.name, place, [vector.element])
    else:
        b.emit(op.name, [b.value(vector.element), *place], [vector])


def _spell_element(op: Op) -> str:
    *values, index = op.operands
    return f"{listed(values)}[{index} : {index.type}] : {values[-1].type}"


def _build_broadcast(b: Builder, op: OpDef) -> None:
    vector = b.vector(b.scalar())
    sources: list[Type] = [vector.element]
    if op.name == "vector.broadcast" and vector.shape and not vector.scalable:
        sources += [
            vector.element,
            VectorType((1,), vector.element),
            VectorType(vector.shape[-1:], vector.element),
        ]
    b.emit(op.name, [b.value(b.pick(sources))], [vector])


def _broadcast(m: Machine, op: Op, x: Array) -> Array:
    shape = extents(op.result.type)
    aligned = x.reshape(m.trials, *(1,) * (len(shape) + 1 - x.ndim), *x.shape[1:])
    return np.broadcast_to(aligned, (m.trials, *shape))


def _build_shuffle(b: Builder, op: OpDef) -> None:
    model = fixed_vector(b)
    first = VectorType(model.shape or (1,), model.element)
    second, result = (
        VectorType((b.vector(first.element, flat=True).lanes, *first.shape[1:]), first.element)
        for _ in range(2)
    )
    mask = [b.pick([*range(first.shape[0] + second.shape[0]), *_poison(b)]) for _ in range(result.shape[0])]
    b.emit(op.name, [b.value(first), b.value(second)], [result], mask)


def _shuffle(m: Machine, op: Op, first: Array, second: Array) -> Array:
    m.undefined(POISON in op.attributes)
    return _shuffled(op, first, second)


def _prove_shuffle(m: Prover, op: Op, first: Array, second: Array) -> Array:
    m.poison(constant(POISON in op.attributes, 1))
    return _shuffled(op, first, second)


def _shuffled(op: Op, first: Array, second: Array) -> Array:
    return np.concatenate([first, second], axis=1)[:, list(op.attributes)]


def _build_from_elements(b: Builder, op: OpDef) -> None:
    vector = fixed_vector(b)
    b.emit(op.name, [b.value(vector.element) for _ in range(vector.lanes)], [vector])


def _build_to_elements(b: Builder, op: OpDef) -> None:
    vector = fixed_vector(b)
    b.emit(op.name, [b.value(vector)], [vector.element] * vector.lanes)


def _build_shape_cast(b: Builder, op: OpDef) -> None:
    """MLIR lowers a cast between one lane and rank 0. It folds one that changes nothing."""
    model = fixed_vector(b) if b.wild else VectorType((1,), b.scalar())
    ranked = [(model.lanes,), *([model.shape or (1,), (1, model.lanes), (model.lanes, 1)] if b.wild else [])]
    pairs = [(source, result) for source in ranked[:2] for result in ranked]
    if model.lanes == 1 and b.offers("rank-0 casts"):
        pairs = [((1,), ()), ((), (1,)), *pairs]
    source, result = (VectorType(shape, model.element) for shape in b.pick(pairs))
    b.emit(op.name, [b.value(source)], [result])


def _build_weave(b: Builder, op: OpDef) -> None:
    element = b.scalar()
    lanes = b.vector(element, flat=True).lanes if b.wild else b.pick((2, 1))
    half, whole = VectorType((lanes,), element), VectorType((2 * lanes,), element)
    if op.name == "vector.interleave":
        b.emit(op.name, [b.value(half), b.value(half)], [whole])
    else:
        b.emit(op.name, [b.value(whole)], [half, half])


def _spell_arrow(op: Op) -> str:
    return f"{spell_uniform(op)} -> {op.result.type}"


def _spell_result(op: Op) -> str:
    return f"{listed(op.operands)} : {op.result.type}"


def _reshape(m: Machine, op: Op, x: Array) -> Array:
    return x.reshape(m.trials, *extents(op.result.type))


OPS = [
    OpDef(
        "vector.extract",
        _build_extract,
        lambda op: (
            f"{op.operands[0]}{_spell_position(op, op.operands[1:])}"
            f" : {op.result.type} from {op.operands[0].type}"
        ),
        _extract,
        symbolic=_prove_extract,
    ),
    OpDef(
        "vector.insert",
        _build_insert,
        lambda op: (
            f"{listed(op.operands[:2])} {_spell_position(op, op.operands[2:])}"
            f" : {op.operands[0].type} into {op.result.type}"
        ),
        _insert,
        symbolic=_prove_insert,
    ),
    OpDef("vector.extractelement", _build_element, _spell_element, _extract, symbolic=_prove_extract),
    OpDef("vector.insertelement", _build_element, _spell_element, _insert, symbolic=_prove_insert),
    moving("vector.broadcast", _build_broadcast, spell_cast, _broadcast),
    moving("vector.splat", _build_broadcast, _spell_result, _broadcast),
    OpDef(
        "vector.shuffle",
        _build_shuffle,
        lambda op: f"{listed(op.operands)} [{listed(op.attributes)}] : {types_of(op.operands)}",
        _shuffle,
        symbolic=_prove_shuffle,
    ),
    *combining.OPS,
    moving(
        "vector.from_elements",
        _build_from_elements,
        _spell_result,
        lambda m, op, *lanes: _reshape(m, op, np.stack(lanes, axis=1)),
    ),
    moving(
        "vector.to_elements",
        _build_to_elements,
        spell_uniform,
        lambda m, op, x: list(x.reshape(m.trials, -1).T),
    ),
    moving("vector.shape_cast", _build_shape_cast, spell_cast, _reshape),
    moving(
        "vector.interleave",
        _build_weave,
        _spell_arrow,
        lambda m, op, a, b: _reshape(m, op, np.stack([a, b], axis=2)),
    ),
    moving("vector.deinterleave", _build_weave, _spell_arrow, lambda m, op, x: (x[:, 0::2], x[:, 1::2])),
    OpDef(
        "vector.step",
        lambda b, op: b.emit(op.name, [], [b.vector(INDEX, flat=True)]),
        lambda op: f": {op.result.type}",
        lambda m, op: np.tile(np.arange(extents(op.result.type)[0]).astype(object), (m.trials, 1)),
        fits=lambda op: scalar_of(op.result.type) == INDEX,
        symbolic=lambda m, op: np.array(
            [[constant(lane, m.width(INDEX)) for lane in range(extents(op.result.type)[0])]], object
        ),
    ),
]
