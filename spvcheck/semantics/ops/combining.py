"""Ops of the vector dialect that compute: on the bits of all lanes, across lanes, or lane by lane."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from spvcheck.ir.builtin import F16, F32, I8, I16, I32, INDEX, FloatType, IndexType, Type, VectorType
from spvcheck.ir.kernel import extents, scalar_of
from spvcheck.ir.program import Operation, listed, types_of
from spvcheck.semantics.ops import specials
from spvcheck.semantics.ops.attributes import keywords
from spvcheck.semantics.ops.casts import bits_of, from_bits, prove_bits
from spvcheck.semantics.ops.definition import OpDef, bits, float_format, wrap
from spvcheck.semantics.ops.fastmath import ON_OTHER_OPS, flagged
from spvcheck.semantics.ops.floats import FLOAT_MEANINGS, MIN_AND_MAX, fused, prove_arithmetic, prove_step
from spvcheck.semantics.ops.integers import INTEGER_MEANINGS, INTEGER_OPERATIONS
from spvcheck.semantics.ops.interfaces import Builder, Machine, Prover, held, lanewise
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import (
    are_vectors,
    fixed_vector,
    is_lanewise,
    lanes_of,
    spell_cast,
    spell_uniform,
)
from spvcheck.semantics.symbolic.terms import concat

_INTEGER_KINDS = {"add": "addi", "mul": "muli", "and": "andi", "or": "ori", "xor": "xori"} | {
    kind: kind for kind in ("minsi", "minui", "maxsi", "maxui")
}
_FLOAT_KINDS = {"add": "addf", "mul": "mulf"} | {
    kind: kind for kind in ("minimumf", "maximumf", "minnumf", "maxnumf")
}


_KIND = keywords("kind", "#vector.kind<{}>", _INTEGER_KINDS | _FLOAT_KINDS)


def _bit_count(type_: Type) -> int | None:
    element = scalar_of(type_)
    return None if isinstance(element, IndexType) else element.width * extents(type_)[0]


def _build_bitcast(b: Builder, op: OpDef) -> None:
    element = b.pick((b.integer(index=False), b.floating()))
    source = VectorType(b.vector(element, flat=True).shape, element)
    total = _bit_count(source) or 0
    candidates = [b.integer(index=False), b.floating(), I32, F32, I16, F16, I8]
    results = [VectorType((total // t.width,), t) for t in candidates if t != INDEX and total % t.width == 0]  # type: ignore[union-attr]
    fitting = [
        result for result in results if result != source and result.lanes <= (16 if b.unrestricted else 4)
    ]
    b.emit(op.name, [b.value(source)], [b.pick(fitting or [source])])


def _bitcast(m: Machine, op: Operation, x: Array) -> Array:
    """Lower lanes hold the less significant bits, as in SPIR-V and on little-endian hosts."""
    source, result = op.operands[0].type, op.result.type
    lanes = bits_of(m, scalar_of(source), x)
    whole = sum(lanes[:, lane] << lane * m.width(source) for lane in range(lanes.shape[1]))
    width = m.width(result)
    parts = [wrap(np.asarray(whole) >> lane * width, width) for lane in range(extents(result)[0])]
    return from_bits(scalar_of(result), np.stack(parts, axis=1))


def _prove_bitcast(m: Prover, op: Operation, x: Array) -> Array:
    whole, width = concat(prove_bits(m, op, lane) for lane in x.flat), m.width(op.result.type)
    return np.array([[whole.bits(low, width) for low in range(0, whole.width, width)]], object)


def _kinds(type_: Type) -> dict[str, str]:
    return _FLOAT_KINDS if isinstance(type_, FloatType) else _INTEGER_KINDS


def _build_reduction(b: Builder, op: OpDef) -> None:
    vector = fixed_vector(b, flat=True)
    kinds = [kind for kind, step in _kinds(vector.element).items() if b.offers(f"arith.{step}")]
    kind = b.pick(
        [kind for kind in kinds if b.unrestricted or kind not in ("and", "or", "xor", "minnumf", "maxnumf")]
    )
    start = [b.value(vector.element)] if b.pick((False, True)) else []
    b.emit(op.name, [b.value(vector), *start], [vector.element], kind)


def _reduction(m: Machine, op: Operation, vector: Array, *start: Array) -> Array:
    name = _kinds(op.result.type)[_KIND.of(op)]
    if name in FLOAT_MEANINGS:
        return specials.reduced(m, op, FLOAT_MEANINGS[name], [*start, *vector.T])

    def step(a: Array, b: Array) -> Array:
        return wrap(
            INTEGER_MEANINGS[name](bits(m, op.result, a), bits(m, op.result, b)), m.width(op.result.type)
        )

    return reduce(step, [*start, *vector.T])


def _prove_reduction(m: Prover, op: Operation, vector: Array, *start: Array) -> Array:
    name = _kinds(op.result.type)[_KIND.of(op)]
    step = partial(prove_step, m, op, name) if name in FLOAT_MEANINGS else INTEGER_OPERATIONS[name]
    # The order is open, and shows only in floats.
    return held(reduce(step, [*vector.flat, *(one[0] for one in start)]))


def _build_fma(b: Builder, op: OpDef) -> None:
    vector = b.vector(b.floating())
    b.emit(op.name, [b.value(vector) for _ in range(3)], [vector])


def _verify_bitcast(op: Operation) -> bool:
    values = (*op.operands, op.result)
    flat = all(are_vectors(one) and len(lanes_of(one)[0]) == 1 for one in values)
    return flat and _bit_count(op.operands[0].type) == _bit_count(op.result.type) is not None


def _verify_reduction(op: Operation) -> bool:
    shape, element = lanes_of(op.operands[0])
    return (
        len(shape) == 1
        and _KIND.of(op) in _kinds(element)
        and types_of((*op.operands[1:], op.result)) == [element] * len(op.operands)
    )


_REDUCTION = OpDef(
    "vector.reduction",
    lambda op: f"<{_KIND.of(op)}>, {listed(op.operands)} : {op.operands[0].type} into {op.result.type}",
    _verify_reduction,
    _build_reduction,
    _reduction,
    _prove_reduction,
    "combining",
    _KIND,
    plainer=lambda op: [replace(op, operands=op.operands[:1])],
    spellings=MIN_AND_MAX,
)

OPS = [
    OpDef("vector.bitcast", spell_cast, _verify_bitcast, _build_bitcast, _bitcast, _prove_bitcast, "bitcast"),
    flagged(_REDUCTION, ON_OTHER_OPS),
    OpDef(
        "vector.fma",
        spell_uniform,
        lambda op: are_vectors(op.result) and is_lanewise(op.operands, FloatType, op.results),
        _build_fma,
        lambda m, op, *abc: specials.settled(m, op, fused(float_format(op.result), *abc), abc, by_sign=True),
        lanewise(prove_arithmetic),
        "combining",
    ),
]
