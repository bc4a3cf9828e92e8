"""Ops of the vector dialect that compute: on the bits of all lanes, across lanes, or lane by lane."""

from functools import partial, reduce

import numpy as np

from spvcheck.ir.builtin import F16, F32, I8, I16, I32, INDEX, FloatType, IndexType, Type, VectorType
from spvcheck.ir.kernel import Op, extents, scalar_of
from spvcheck.semantics.ops.casts import bits_of, from_bits, prove_bits
from spvcheck.semantics.ops.definition import (
    Builder,
    Machine,
    OpDef,
    bits,
    fixed_vector,
    float_format,
    listed,
    spell_cast,
    spell_uniform,
    wrap,
)
from spvcheck.semantics.ops.floats import FLOAT_MEANINGS, fused, prove_arithmetic, prove_step
from spvcheck.semantics.ops.integers import INTEGER_MEANINGS, INTEGER_OPERATIONS
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.symbolic import Prover, held, lanewise
from spvcheck.semantics.symbolic.terms import concat

_INTEGER_KINDS = {"add": "addi", "mul": "muli", "and": "andi", "or": "ori", "xor": "xori"} | {
    kind: kind for kind in ("minsi", "minui", "maxsi", "maxui")
}
_FLOAT_KINDS = {"add": "addf", "mul": "mulf"} | {
    kind: kind for kind in ("minimumf", "maximumf", "minnumf", "maxnumf")
}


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


def _prove_bitcast(m: Prover, op: Op, x: Array) -> Array:
    whole, width = concat(prove_bits(m, op, lane) for lane in x.flat), m.width(op.result.type)
    return np.array([[whole.bits(low, width) for low in range(0, whole.width, width)]], object)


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


def _prove_reduction(m: Prover, op: Op, vector: Array, *start: Array) -> Array:
    name = _kinds(op.result.type)[op.attributes[0]]
    step = partial(prove_step, m, op, name) if name in FLOAT_MEANINGS else INTEGER_OPERATIONS[name]
    # The order is open, and shows only in floats.
    return held(reduce(step, [*vector.flat, *(one[0] for one in start)]))


def _build_fma(b: Builder, op: OpDef) -> None:
    vector = b.vector(b.floating())
    b.emit(op.name, [b.value(vector) for _ in range(3)], [vector])


OPS = [
    OpDef(
        "vector.bitcast",
        _build_bitcast,
        spell_cast,
        _bitcast,
        fits=lambda op: _bit_count(op.operands[0].type) == _bit_count(op.result.type) is not None,
        symbolic=_prove_bitcast,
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
        symbolic=_prove_reduction,
    ),
    OpDef(
        "vector.fma",
        _build_fma,
        spell_uniform,
        lambda m, op, *abc: fused(float_format(op.result), *abc),
        symbolic=lanewise(prove_arithmetic),
    ),
]
