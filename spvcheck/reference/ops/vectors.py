"""Ops of the vector dialect that do not touch memory."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from spvcheck.ir.kernel import Op, Value, extents, scalar_of
from spvcheck.ir.types import F16, F32, I8, I16, I32, INDEX, FloatType, IndexType, Type, VectorType
from spvcheck.reference.ops.casts import bits_of, from_bits
from spvcheck.reference.ops.definition import (
    Builder,
    Machine,
    OpDef,
    bits,
    fixed_vector,
    float_format,
    listed,
    spell_cast,
    spell_uniform,
    types_of,
    wrap,
)  # fmt: skip
from spvcheck.reference.ops.floats import FLOAT_MEANINGS, fused
from spvcheck.reference.ops.integers import INTEGER_MEANINGS
from spvcheck.reference.ops.memory import subscript
from spvcheck.reference.ops.reals import Array

DYNAMIC = "?"
"""In a position: the next index operand."""
POISON = -1

_INTEGER_KINDS = {"add": "addi", "mul": "muli", "and": "andi", "or": "ori", "xor": "xori"} | {
    kind: kind for kind in ("minsi", "minui", "maxsi", "maxui")
}
_FLOAT_KINDS = {"add": "addf", "mul": "mulf"} | {
    kind: kind for kind in ("minimumf", "maximumf", "minnumf", "maxnumf")
}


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
    return np.concatenate([first, second], axis=1)[:, list(op.attributes)]


def _bit_count(type_: Type) -> int | None:
    element = scalar_of(type_)
    return None if isinstance(element, IndexType) else element.width * extents(type_)[0]


def _build_bitcast(b: Builder, op: OpDef) -> None:
    element = b.pick((b.integer(index=False), b.floating()))
    source = VectorType(b.vector(element, flat=True).shape, element)
    total = _bit_count(source) or 0
    candidates = [b.integer(index=False), b.floating(), I32, F32, I16, F16, I8]
    results = [VectorType((total // t.width,), t) for t in candidates if t != INDEX and total % t.width == 0]  # type: ignore[union-attr]
    fitting = [result for result in results if result != source and result.lanes <= (16 if b.wild else 4)]
    b.emit(op.name, [b.value(source)], [b.pick(fitting or [source])])


def _bitcast(m: Machine, op: Op, x: Array) -> Array:
    """Lower lanes hold the less significant bits, as in SPIR-V and on little-endian hosts."""
    source, result = op.operands[0].type, op.result.type
    lanes = bits_of(m, scalar_of(source), x)
    whole = sum(lanes[:, lane] << lane * m.width(source) for lane in range(lanes.shape[1]))
    width = m.width(result)
    parts = [wrap(np.asarray(whole) >> lane * width, width) for lane in range(extents(result)[0])]
    return from_bits(scalar_of(result), np.stack(parts, axis=1))


def _kinds(type_: Type) -> dict[str, str]:
    return _FLOAT_KINDS if isinstance(type_, FloatType) else _INTEGER_KINDS


def _build_reduction(b: Builder, op: OpDef) -> None:
    vector = fixed_vector(b, flat=True)
    kinds = [kind for kind, step in _kinds(vector.element).items() if b.offers(f"arith.{step}")]
    kind = b.pick(
        [kind for kind in kinds if b.wild or kind not in ("and", "or", "xor", "minnumf", "maxnumf")]
    )
    start = [b.value(vector.element)] if kind in ("add", "mul") and b.pick((False, True)) else []
    b.emit(op.name, [b.value(vector), *start], [vector.element], [kind])


def _reduction(m: Machine, op: Op, vector: Array, *start: Array) -> Array:
    name = _kinds(op.result.type)[op.attributes[0]]

    def step(a: Array, b: Array) -> Array:
        if name in FLOAT_MEANINGS:
            partial = FLOAT_MEANINGS[name](float_format(op.result), a, b)
            m.unpromised(float_format(op.result).unpromised(partial))
            return partial
        return wrap(
            INTEGER_MEANINGS[name](bits(m, op.result, a), bits(m, op.result, b)), m.width(op.result.type)
        )

    return reduce(step, [*start, *vector.T])


def _build_fma(b: Builder, op: OpDef) -> None:
    vector = b.vector(b.floating())
    b.emit(op.name, [b.value(vector) for _ in range(3)], [vector])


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
    ),
    OpDef(
        "vector.insert",
        _build_insert,
        lambda op: (
            f"{listed(op.operands[:2])} {_spell_position(op, op.operands[2:])}"
            f" : {op.operands[0].type} into {op.result.type}"
        ),
        _insert,
    ),
    OpDef("vector.extractelement", _build_element, _spell_element, _extract),
    OpDef("vector.insertelement", _build_element, _spell_element, _insert),
    OpDef("vector.broadcast", _build_broadcast, spell_cast, _broadcast),
    OpDef("vector.splat", _build_broadcast, _spell_result, _broadcast),
    OpDef(
        "vector.shuffle",
        _build_shuffle,
        lambda op: f"{listed(op.operands)} [{listed(op.attributes)}] : {types_of(op.operands)}",
        _shuffle,
    ),
    OpDef(
        "vector.bitcast",
        _build_bitcast,
        spell_cast,
        _bitcast,
        fits=lambda op: _bit_count(op.operands[0].type) == _bit_count(op.result.type) is not None,
    ),
    OpDef(
        "vector.reduction",
        _build_reduction,
        lambda op: (
            f"<{op.attributes[0]}>, {listed(op.operands)} : {op.operands[0].type} into {op.result.type}"
        ),
        _reduction,
        tuple(_INTEGER_KINDS | _FLOAT_KINDS),
        fits=lambda op: (
            op.attributes[0] in _kinds(op.result.type)
            and (len(op.operands) == 1 or op.attributes[0] in ("add", "mul"))
        ),
    ),
    OpDef("vector.fma", _build_fma, spell_uniform, lambda m, op, *abc: fused(float_format(op.result), *abc)),
    OpDef(
        "vector.from_elements",
        _build_from_elements,
        _spell_result,
        lambda m, op, *lanes: _reshape(m, op, np.stack(lanes, axis=1)),
    ),
    OpDef(
        "vector.to_elements",
        _build_to_elements,
        spell_uniform,
        lambda m, op, x: list(x.reshape(m.trials, -1).T),
    ),
    OpDef("vector.shape_cast", _build_shape_cast, spell_cast, _reshape),
    OpDef(
        "vector.interleave",
        _build_weave,
        _spell_arrow,
        lambda m, op, a, b: _reshape(m, op, np.stack([a, b], axis=2)),
    ),
    OpDef("vector.deinterleave", _build_weave, _spell_arrow, lambda m, op, x: (x[:, 0::2], x[:, 1::2])),
    OpDef(
        "vector.step",
        lambda b, op: b.emit(op.name, [], [b.vector(INDEX, flat=True)]),
        lambda op: f": {op.result.type}",
        lambda m, op: np.tile(np.arange(extents(op.result.type)[0]).astype(object), (m.trials, 1)),
        fits=lambda op: scalar_of(op.result.type) == INDEX,
    ),
]
