"""The reference's lowering of constants, and of ops that move or combine the scalars of a value.

A dynamic position becomes a chain of selects. Out of range it gives some lane, and never undefined behaviour.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from spvcheck.ir.builtin import FloatType, IntegerType
from spvcheck.ir.kernel import extents
from spvcheck.ir.program import Operation
from spvcheck.reference.emitting.emission import Emission, Lanes, Row, attribute
from spvcheck.reference.emitting.float_ops import ON_FLOATS
from spvcheck.reference.emitting.integer_ops import ON_INTEGERS
from spvcheck.reference.emitting.scalars import Scalar
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.attributes import DYNAMIC

_choose: Callable[..., Any] = np.frompyfunc(Scalar.choose, 3, 1)


def _constants(numbers: Callable[[Operation], Sequence[int]]) -> Row:
    return lambda e, op: [e.constant(op.result.type, bits) for bits in numbers(op)]


def _count(op: Operation) -> int:
    return prod(extents(op.result.type))


def _position(op: Operation, indices: Sequence[Lanes]) -> list[Scalar | int]:
    """A poison position is -1, which selects the last lane."""
    dynamic = (index.item() for index in indices)
    if not entry_of(op).attribute:
        return list(dynamic)
    return [next(dynamic) if step == DYNAMIC else step for step in attribute(op)]


def _part(whole: Any, position: Sequence[Scalar | int]) -> Any:
    if not position:
        return whole
    step, *rest = position
    if isinstance(step, int):
        return _part(whole[step], rest)
    chosen = whole[0]
    for number in range(1, len(whole)):
        chosen = _choose(step.test("OpIEqual", number), whole[number], chosen)
    return _part(chosen, rest)


def _with_part(whole: Any, position: Sequence[Scalar | int], part: Any) -> Any:
    if not position:
        return part
    (step, *rest), result = position, whole.copy()
    if isinstance(step, int):
        result[step] = _with_part(whole[step], rest, part)
    else:
        for number, old in enumerate(whole):
            result[number] = _choose(step.test("OpIEqual", number), _with_part(old, rest, part), old)
    return result


def _extract(e: Emission, op: Operation, whole: Lanes, *indices: Lanes) -> Any:
    return _part(whole, _position(op, indices))


def _insert(e: Emission, op: Operation, part: Lanes, whole: Lanes, *indices: Lanes) -> Any:
    return _with_part(whole, _position(op, indices), part[()])


def _slice(whole: Lanes, offsets: Sequence[int], sizes: Sequence[int]) -> Lanes:
    """A view. Leading dimensions without a size have one lane."""
    sizes = [1] * (len(offsets) - len(sizes)) + list(sizes)
    return whole[tuple(slice(at, at + size) for at, size in zip(offsets, sizes, strict=True))]


def _insert_slice(e: Emission, op: Operation, part: Lanes, whole: Lanes) -> Lanes:
    result = whole.copy()
    _slice(result, attribute(op), part.shape)[...] = part
    return result


def _bitcast(e: Emission, op: Operation, x: Lanes) -> list[Scalar]:
    """Lower lanes hold the less significant bits."""
    made, given = e.sized(op.result.type), e.sized(op.operands[0].type).width
    bits, lanes, results = IntegerType(made.width), [lane.bitcast(IntegerType(given)) for lane in x], []
    for low in range(0, given * len(lanes), made.width):
        pieces = [
            (lane >> max(low - start, 0)).resized(bits) << max(start - low, 0)
            for start, lane in zip(range(0, low + made.width, given), lanes, strict=False)
            if start + given > low
        ]
        results.append(reduce(operator.or_, pieces).bitcast(made))
    return results


def _reduction(e: Emission, op: Operation, vector: Lanes, *start: Lanes) -> Scalar:
    kind = attribute(op)
    floating = isinstance(op.result.type, FloatType)
    step = ON_FLOATS[kind.removesuffix("f") + "f"] if floating else ON_INTEGERS[kind]
    result: Scalar = reduce(step, [*vector, *(one.item() for one in start)])
    return result


def _gather(e: Emission, op: Operation, *scalars: Lanes) -> Lanes:
    return np.stack(scalars)


def _broadcast(e: Emission, op: Operation, x: Lanes) -> Lanes:
    return np.broadcast_to(x, extents(op.result.type))


ROWS: dict[str, Row] = {
    **dict.fromkeys(
        ("arith.constant", "index.constant", "index.bool.constant", "complex.constant"), _constants(attribute)
    ),
    "ub.poison": _constants(lambda op: [0] * _count(op)),
    "vector.step": _constants(lambda op: range(_count(op))),
    **dict.fromkeys(("vector.extract", "vector.extractelement", "tensor.extract"), _extract),
    **dict.fromkeys(("vector.insert", "vector.insertelement"), _insert),
    **dict.fromkeys(("vector.broadcast", "vector.splat"), _broadcast),
    **dict.fromkeys(("vector.from_elements", "complex.create"), _gather),
    "complex.re": lambda e, op, pair: pair[0],
    "complex.im": lambda e, op, pair: pair[1],
    "vector.to_elements": lambda e, op, x: tuple(x.flat),
    "vector.shape_cast": lambda e, op, x: x,
    "vector.shuffle": lambda e, op, a, b: [
        [*np.atleast_1d(a), *np.atleast_1d(b)][lane] for lane in attribute(op)
    ],
    "vector.interleave": lambda e, op, a, b: np.stack([a, b], axis=-1),
    "vector.deinterleave": lambda e, op, x: (x[..., 0::2], x[..., 1::2]),
    "vector.extract_strided_slice": lambda e, op, x: _slice(x, attribute(op), extents(op.result.type)),
    "vector.insert_strided_slice": _insert_slice,
    "vector.bitcast": _bitcast,
    "vector.reduction": _reduction,
}
