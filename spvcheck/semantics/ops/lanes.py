"""Ops of the vector dialect that select lanes by their positions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spvcheck.ir.builtin import I32, INDEX, IndexType, IntegerType, Type, VectorType
from spvcheck.ir.program import Operation, Value, listed, types_of
from spvcheck.semantics.ops.attributes import DYNAMIC, Integers
from spvcheck.semantics.ops.definition import Form, OpDef, Spelling, moving
from spvcheck.semantics.ops.interfaces import Builder, Evaluator
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import are_vectors, fixed_vector, lanes_of, type_list

POISON = -1
_POSITION, _MASK = Integers(("static_position", "position")), Integers(("mask",))
_DYNAMIC_POSITIONS = Form("dynamic positions", 19, "%r = vector.extract %v[%i] : i32 from vector<4xi32>")
_POISON_LANES = Form("poison lanes", 20, "%r = vector.extract %v[-1] : i32 from vector<4xi32>")
_EMPTY_POSITIONS = Form("empty positions", 19)
_RANK_0_SHUFFLES = Form("rank-0 shuffles", 16)


def _poison(b: Builder) -> list[int]:
    return [POISON] if b.unrestricted and b.offers(_POISON_LANES.name) else []


def _position(b: Builder) -> tuple[VectorType, Type, list[int], list[Value]]:
    """A vector, the part of it that a position selects, the position, and its dynamic indices."""
    vector = fixed_vector(b)
    if not vector.shape and not b.offers(_EMPTY_POSITIONS.name):
        vector = VectorType((1,), vector.element)
    depth = len(vector.shape) - b.pick(range(len(vector.shape) or 1))
    position: list[int] = []
    indices = []
    for size in vector.shape[:depth]:
        if b.offers(_DYNAMIC_POSITIONS.name) and b.pick((False, True)):
            position.append(DYNAMIC)
            indices.append(b.value(INDEX, (0, size if b.unrestricted else size - 1)))
        else:
            position.append(b.pick([*range(size), *_poison(b)]))
    rest = vector.shape[depth:]
    return vector, VectorType(rest, vector.element) if rest else vector.element, position, indices


def _spell_position(op: Operation, indices: Sequence[Value]) -> str:
    dynamic = iter(indices)
    return f"[{listed(next(dynamic) if step == DYNAMIC else step for step in _POSITION.of(op))}]"


def _steps(m: Evaluator, op: Operation, vector: Array, indices: Sequence[Array]) -> Sequence[Array]:
    dynamic = iter(indices)
    steps = [next(dynamic) if step == DYNAMIC else m.constant(I32, [step]) for step in _POSITION.of(op)]
    return [m.lane_index(step, size) for step, size in zip(steps or indices, vector.shape[1:], strict=False)]


def _extract(m: Evaluator, op: Operation, vector: Array, *indices: Array) -> Array:
    return m.read(vector, _steps(m, op, vector, indices))


def _insert(m: Evaluator, op: Operation, part: Array, vector: Array, *indices: Array) -> Array:
    result = vector.copy()
    m.write(result, _steps(m, op, vector, indices), part)
    return result


def _build_extract(b: Builder, op: OpDef) -> None:
    vector, part, position, indices = _position(b)
    b.emit(op.name, [b.value(vector), *indices], [part], position)


def _build_insert(b: Builder, op: OpDef) -> None:
    vector, part, position, indices = _position(b)
    b.emit(op.name, [b.value(part), b.value(vector), *indices], [vector], position)


def _build_element(b: Builder, op: OpDef, *, extracts: bool) -> None:
    vector, index = fixed_vector(b, flat=True), b.pick((I32, INDEX, b.integer()))
    if not isinstance(index, IndexType) and index.width < 8:
        index = I32
    place = [b.value(vector), b.value(index, (0, vector.lanes - 1))]
    if extracts:
        b.emit(op.name, place, [vector.element])
    else:
        b.emit(op.name, [b.value(vector.element), *place], [vector])


def _element_index(op: Operation) -> tuple[Value, ...]:
    """A vector of rank 0 takes none."""
    return () if are_vectors(op.operands[-1]) else op.operands[-1:]


def _spell_element(op: Operation) -> str:
    index = _element_index(op)
    values = op.operands[: len(op.operands) - len(index)]
    return f"{listed(values)}[{listed(f'{one} : {one.type}' for one in index)}] : {values[-1].type}"


def _build_shuffle(b: Builder, op: OpDef) -> None:
    model = fixed_vector(b)
    first = VectorType(model.shape or (1,), model.element)
    second, result = (
        VectorType((b.vector(first.element, flat=True).lanes, *first.shape[1:]), first.element)
        for _ in range(2)
    )
    if not model.shape and b.offers(_RANK_0_SHUFFLES.name):
        first = second = model
    lanes = sum((*one.shape, 1)[0] for one in (first, second))
    mask = [b.pick([*range(lanes), *_poison(b)]) for _ in range(result.shape[0])]
    b.emit(op.name, [b.value(first), b.value(second)], [result], mask)


def _shuffle(m: Evaluator, op: Operation, first: Array, second: Array) -> Array:
    if first.ndim == 1:
        first, second = first[:, None], second[:, None]
    last = [m.poisoned_lane(first[:, :1])] if POISON in _MASK.of(op) else []
    return np.concatenate([first, second, *last], axis=1)[:, list(_MASK.of(op))]


def _selects(op: Operation, vector: Value, part: Value, indices: Sequence[Value]) -> bool:
    position, (shape, element) = _POSITION.of(op), lanes_of(vector)
    inside = all(step < size for step, size in zip(position, shape[: len(position)], strict=True))
    selected = lanes_of(part) == (shape[len(position) :], element) if position else part.type == element
    fits = are_vectors(vector) and bool(position) == bool(shape) and selected
    return inside and fits and types_of(indices) == [INDEX] * position.count(DYNAMIC)


def _verify_element(vector: Value, part: Value, index: Sequence[Value]) -> bool:
    shape, element = lanes_of(vector)
    integers = all(isinstance(one.type, IntegerType | IndexType) for one in index)
    return are_vectors(vector) and len(shape) == len(index) and part.type == element and integers


def _verify_shuffle(op: Operation) -> bool:
    shapes = [lanes_of(one)[0] for one in (*op.operands, op.result)]
    if shapes[:2] == [(), ()]:
        shapes[:2] = (1,), (1,)
    (first, *rest), (second, *more), (made, *others) = shapes
    mask = _MASK.of(op)
    return (
        are_vectors(*op.operands, op.result)
        and rest == more == others
        and len(mask) == made
        and max(mask) < first + second
    )


def _with(op: Operation, attribute: Integers, numbers: Sequence[int]) -> Operation:
    return replace(op, properties=attribute.written(numbers, ()), attributes=())


def _refit_position(old: Operation, new: Operation) -> Operation:
    """Only in the last dimension, of a vector that has lost the others."""
    position = _POSITION.of(old)
    vector = next((one for one in reversed(new.operands) if are_vectors(one)), None)
    if vector is None or len(shape := lanes_of(vector)[0]) != 1 or DYNAMIC in position[:-1]:
        return new
    return _with(new, _POSITION, [min(step, shape[0] - 1) for step in position[-1:]])


def _refit_mask(old: Operation, new: Operation) -> Operation:
    """Each lane still comes from the same operand. A mask that is cut keeps one lane of each origin first."""
    border = (*lanes_of(old.operands[0])[0], 1)[0]
    first, second, made = ((*lanes_of(one)[0], 1)[0] for one in (*new.operands, new.result))
    mask = [
        min(one, first - 1) if one < border else first + min(one - border, second - 1)
        for one in _MASK.of(old)
    ]
    if made != len(mask):
        origins = {(one != POISON, one < first): one for one in mask}
        mask = [*(origins[origin] for origin in sorted(origins)), *mask * made][:made]
    return _with(new, _MASK, mask)


def _static(op: Operation) -> list[Operation]:
    position = _POSITION.of(op)
    operands = op.operands[: len(op.operands) - position.count(DYNAMIC)]
    return [_with(replace(op, operands=operands), _POSITION, [0] * len(position))]


def _features(numbers: Sequence[int]) -> list[str]:
    return [words for mark, words in ((DYNAMIC, "a dynamic position"), (POISON, "poison")) if mark in numbers]


_AT_A_POSITION: dict[str, Any] = {
    "attribute": _POSITION,
    "controls": lambda op: op.operands[len(op.operands) - _POSITION.of(op).count(DYNAMIC) :],
    "refit": _refit_position,
    "plainer": _static,
    "features": lambda op: _features(_POSITION.of(op)),
    "forms": (_DYNAMIC_POSITIONS, _POISON_LANES, _EMPTY_POSITIONS),
}
_AT_AN_INDEX: dict[str, Any] = {"controls": _element_index, "until": 21}

OPS = [
    moving(
        "vector.extract",
        lambda op: (
            f"{op.operands[0]}{_spell_position(op, op.operands[1:])}"
            f" : {op.result.type} from {op.operands[0].type}"
        ),
        lambda op: _selects(op, op.operands[0], op.result, op.operands[1:]),
        _build_extract,
        _extract,
        spellings=(Spelling(17, r": \S+ from ", ": "),),
        **_AT_A_POSITION,
    ),
    moving(
        "vector.insert",
        lambda op: (
            f"{listed(op.operands[:2])} {_spell_position(op, op.operands[2:])}"
            f" : {op.operands[0].type} into {op.result.type}"
        ),
        lambda op: (
            op.operands[1].type == op.result.type and _selects(op, op.result, op.operands[0], op.operands[2:])
        ),
        _build_insert,
        _insert,
        **_AT_A_POSITION,
    ),
    moving(
        "vector.extractelement",
        _spell_element,
        lambda op: _verify_element(op.operands[0], op.result, op.operands[1:]),
        partial(_build_element, extracts=True),
        _extract,
        **_AT_AN_INDEX,
    ),
    moving(
        "vector.insertelement",
        _spell_element,
        lambda op: (
            op.operands[1].type == op.result.type
            and _verify_element(op.result, op.operands[0], op.operands[2:])
        ),
        partial(_build_element, extracts=False),
        _insert,
        **_AT_AN_INDEX,
    ),
]

SHUFFLE = moving(
    "vector.shuffle",
    lambda op: f"{listed(op.operands)} [{listed(_MASK.of(op))}] : {type_list(op.operands)}",
    _verify_shuffle,
    _build_shuffle,
    _shuffle,
    attribute=_MASK,
    refit=_refit_mask,
    features=lambda op: _features(_MASK.of(op)),
    forms=(_RANK_0_SHUFFLES,),
)
