"""The linalg dialect on tensors. Each op is a nest of loops around a body of scalar ops.

The body's ops keep their own meanings. They run on all points of the parallel loops at once, as on the lanes
of a vector, and once for each point of the reduction loops.
"""

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from spvcheck.ir import brackets
from spvcheck.ir.affine import AffineLayout, BinaryExpression, Dimension, Expression
from spvcheck.ir.builtin import TensorType
from spvcheck.ir.printer import REGION, REGION_WITH_ARGUMENTS, dictionary
from spvcheck.ir.program import Attributes, Block, Operation, Value, listed, types_of
from spvcheck.semantics.ops.affine_maps import parsed
from spvcheck.semantics.ops.attributes import Hints
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.semantics.ops.interfaces import Machine
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.spirv_signatures import generic
from spvcheck.semantics.ops.syntax import type_list
from spvcheck.semantics.ops.tensor_ops import numbers_in, require_small, segments, sizes_of, tensor_type
from spvcheck.semantics.symbolic.terms import UnmodelledError

MOST_POINTS, MOST_STEPS = 1 << 21, 4096
"""Of all an op's loops, and of its reduction loops."""

_MAPS, _ITERATORS = "indexing_maps", "iterator_types"
_IMPLIED = (segments()[0], _MAPS, _ITERATORS, "linalg.memoized_indexing_maps")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "floordiv": operator.floordiv,
    "mod": operator.mod, "ceildiv": lambda a, b: -(-a // b),
}  # fmt: skip


class Loops(NamedTuple):
    maps: tuple[AffineLayout, ...]
    """For each operand, from the loops to its indices."""
    reduced: tuple[int, ...] = ()

    @property
    def rank(self) -> int:
        return self.maps[0].dimensions


def projections(rank: int, *axes: Sequence[int]) -> Loops:
    """Each operand's indices are some of the loops. Those that the last operand lacks are reductions."""
    maps = tuple(AffineLayout(rank, 0, tuple(map(Dimension, one))) for one in axes)
    return Loops(maps, tuple(axis for axis in range(rank) if axis not in axes[-1]))


def _stated_maps(op: Operation) -> tuple[AffineLayout, ...]:
    return tuple(map(parsed, brackets.items((op.get(_MAPS) or "[]")[1:-1])))


def _generic_loops(op: Operation) -> Loops:
    kinds = re.findall("parallel|reduction", op.get(_ITERATORS) or "")
    return Loops(_stated_maps(op), tuple(axis for axis, kind in enumerate(kinds) if kind == "reduction"))


def _others(op: Operation, whole: Value) -> list[int]:
    return [axis for axis in range(len(sizes_of(whole))) if axis not in numbers_in(op, "dimensions")]


def _reduce_loops(op: Operation) -> Loops:
    rank, count = len(sizes_of(op.operands[0])), len(op.results)
    return projections(rank, *[range(rank)] * count, *[_others(op, op.operands[0])] * count)


def _transpose_loops(op: Operation) -> Loops:
    order = numbers_in(op, "permutation")
    return projections(len(order), [order.index(axis) for axis in range(len(order))], range(len(order)))


def _over_result(inputs: Callable[[Operation, range], Sequence[Sequence[int]]]) -> Callable[..., Loops]:
    def loops(op: Operation) -> Loops:
        axes = range(len(sizes_of(op.result)))
        return projections(len(axes), *inputs(op, axes), axes)

    return loops


PRODUCTS = {
    "linalg.matmul": projections(3, (0, 2), (2, 1), (0, 1)),
    "linalg.batch_matmul": projections(4, (0, 1, 3), (0, 3, 2), (0, 1, 2)),
    "linalg.matvec": projections(2, (0, 1), (1,), (0,)),
    "linalg.vecmat": projections(2, (1,), (1, 0), (0,)),
    "linalg.dot": projections(1, (0,), (0,), ()),
}
_LOOPS: dict[str, Callable[[Operation], Loops]] = {
    "linalg.generic": _generic_loops,
    "linalg.elementwise": lambda op: Loops(_stated_maps(op), ()),
    "linalg.reduce": _reduce_loops,
    "linalg.transpose": _transpose_loops,
    "linalg.fill": _over_result(lambda op, axes: [()]),
    "linalg.broadcast": _over_result(lambda op, axes: [_others(op, op.result)]),
    **dict.fromkeys(
        ("linalg.map", "linalg.copy", "linalg.add", "linalg.sub", "linalg.mul"),
        _over_result(lambda op, axes: [axes] * (len(op.operands) - 1)),
    ),
    **dict.fromkeys(
        PRODUCTS, lambda op: Loops(_stated_maps(op) or PRODUCTS[op.name].maps, PRODUCTS[op.name].reduced)
    ),
}


def loops_of(op: Operation) -> Loops | None:
    """None unless it is a linalg op with a body."""
    return _LOOPS[op.name](op) if op.name in _LOOPS else None


def is_generic(op: Operation) -> bool:
    """Only then can its body change: that of a named op follows from the name."""
    return op.name == GENERIC.name


def generic_op(operands: Sequence[Value], results: Sequence[Value], loops: Loops, body: Block) -> Operation:
    kinds = ("reduction" if axis in loops.reduced else "parallel" for axis in range(loops.rank))
    attributes = (
        (_MAPS, f"[{listed(loops.maps)}]"),
        (_ITERATORS, f"[{listed(f'#linalg.iterator_type<{kind}>' for kind in kinds)}]"),
        segments(len(operands) - len(results), len(results)),
    )
    return GENERIC.make(operands, results, attributes, [(body,)])


def _parallel(loops: Loops) -> list[int]:
    return [axis for axis in range(loops.rank) if axis not in loops.reduced]


def _verify(op: Operation) -> bool:
    """Each element of a result belongs to one point of the parallel loops."""
    loops, count = _LOOPS[op.name](op), len(op.results)
    outputs, parallel = op.operands[-count:], set(map(Dimension, _parallel(loops)))
    elements = [one.type.element if isinstance(one.type, TensorType) else one.type for one in op.operands]
    ranks = [len(sizes_of(one)) if isinstance(one.type, TensorType) else 0 for one in op.operands]
    return (
        count > 0
        and [len(one.results) for one in loops.maps] == ranks
        and all(
            set(one.results) == parallel and len(one.results) == len(parallel) for one in loops.maps[-count:]
        )
        and not any(one.symbols for one in loops.maps)
        and [tensor_type(one).element for one in (*outputs, *op.results)] == 2 * types_of(op.entry.yields)
        and types_of(op.entry.arguments) == elements[: len(op.entry.arguments)]
    )


def _trip_counts(op: Operation, loops: Loops, operands: Sequence[Array]) -> list[int]:
    counts: dict[int, int] = {}
    for map_, array in zip(loops.maps, operands, strict=True):
        for index, size in zip(map_.results, array.shape[1:], strict=True):
            if isinstance(index, Dimension) and counts.setdefault(index.position, size) != size:
                raise UnmodelledError(f"the sizes in {op.name} disagree")
    if len(counts) != loops.rank:
        raise UnmodelledError(f"no operand of {op.name} gives the size of each loop")
    sizes = [counts[axis] for axis in range(loops.rank)]
    require_small(sizes, MOST_POINTS)
    require_small([sizes[axis] for axis in loops.reduced], MOST_STEPS)
    return sizes


def _index(expression: Expression, point: dict[int, Any]) -> Any:
    if isinstance(expression, BinaryExpression):
        return _OPERATORS[expression.operator](
            *(_index(one, point) for one in (expression.left, expression.right))
        )
    return point[expression.position] if isinstance(expression, Dimension) else expression


def _loop_of(op: Operation) -> int:
    return int((op.get("dim") or "").partition(" ")[0])


def _run(m: Machine, op: Operation, *operands: Array) -> list[Array]:
    loops, count = _LOOPS[op.name](op), len(op.results)
    sizes, parallel = _trip_counts(op, loops, operands), _parallel(loops)
    shape = tuple(sizes[axis] for axis in parallel)
    point: dict[int, Any] = dict(zip(parallel, np.indices(shape, sparse=True), strict=True))

    def spread(array: Array) -> Array:
        lanes = array.reshape(array.shape + (1,) * (1 + len(shape) - array.ndim))
        return np.broadcast_to(lanes, (m.trials, *shape))

    def places(map_: AffineLayout, array: Array) -> tuple[Any, ...]:
        indices = [np.broadcast_to(_index(one, point), shape) for one in map_.results]
        if any(
            one.min() < 0 or one.max() >= size for one, size in zip(indices, array.shape[1:], strict=True)
        ):
            raise UnmodelledError(f"{op.name} reads out of bounds")
        return slice(None), *indices

    def read(first: int, last: int | None) -> list[Array]:
        pairs = zip(loops.maps[first:last], operands[first:last], strict=True)
        return [spread(array[places(map_, array)]) for map_, array in pairs]

    carried = read(-count, None)
    for step in np.ndindex(*(sizes[axis] for axis in loops.reduced)):
        point.update(zip(loops.reduced, step, strict=True))
        m.values.update(zip(op.entry.arguments, [*read(0, -count), *carried], strict=False))
        for inner in op.entry.body:
            if inner.name == LOOP_INDEX.name:
                made: Any = np.broadcast_to(point[_loop_of(inner)], shape)[None].astype(object)
            else:
                made = m.evaluate(inner, [spread(m.values[value]) for value in inner.operands])
            for value, array in zip(inner.results, made if inner.results[1:] else [made], strict=True):
                m.define(value, array)
        carried = [spread(m.values[value]) for value in op.entry.yields]
    results = [array.copy() for array in operands[-count:]]
    for result, map_, lanes in zip(results, loops.maps[-count:], carried, strict=True):
        result[places(map_, result)] = lanes
    return results


def points_of(op: Operation, shape: Callable[[Any], Sequence[int]]) -> int:
    """How many points its loops have, given the sizes of each type."""
    loops = _LOOPS[op.name](op)
    counts: dict[Expression, int] = {}
    for map_, value in zip(loops.maps, op.operands, strict=True):
        counts |= dict(zip(map_.results, shape(value.type), strict=True))
    return prod(counts.get(Dimension(axis), 1) for axis in range(loops.rank))


def _operands(op: Operation) -> str:
    parts = {"ins": op.operands[: -len(op.results)], "outs": op.operands[-len(op.results) :]}
    return " ".join(f"{word}({listed(part)} : {type_list(part)})" for word, part in parts.items() if part)


def _unusual(op: Operation) -> Attributes:
    return tuple(pair for pair in (*op.properties, *op.attributes) if pair[0] not in _IMPLIED)


def _spell_generic(op: Operation) -> str:
    kinds = re.sub(r"#linalg\.iterator_type<(\w+)>", r'"\1"', op.get(_ITERATORS) or "")
    head = dictionary(((_MAPS, op.get(_MAPS) or ""), (_ITERATORS, kinds)))
    more = f" attrs = {dictionary(_unusual(op))}" if _unusual(op) else ""
    results = f"({type_list(op.results)})" if op.results[1:] else op.result.type
    return f"{head} {_operands(op)}{more} {REGION_WITH_ARGUMENTS} -> {results}"


def _spell_named(op: Operation) -> str:
    is_usual = op.name not in PRODUCTS or _LOOPS[op.name](op) == PRODUCTS[op.name]
    maps = "" if is_usual else f"{_MAPS} = {op.get(_MAPS)} "
    more = f"{dictionary(_unusual(op))} " if _unusual(op) else ""
    return f"{maps}{more}{_operands(op)} -> {op.result.type}"


def _spell_with(name: str, op: Operation) -> str:
    return f"{_operands(op)} {name} = [{listed(numbers_in(op, name))}]"


def _spell_reduce(op: Operation) -> str:
    arguments = listed(f"{value}: {value.type}" for value in op.entry.arguments)
    return f"{_spell_with('dimensions', op)} ({arguments}) {REGION}"


_SPELLINGS: dict[str, Callable[[Operation], str]] = {
    "linalg.generic": _spell_generic,
    "linalg.reduce": _spell_reduce,
    "linalg.transpose": partial(_spell_with, "permutation"),
    "linalg.broadcast": partial(_spell_with, "dimensions"),
    "linalg.map": generic,
    "linalg.elementwise": generic,
}
_ATTRIBUTES = Hints((*_IMPLIED, "dimensions", "permutation", "cast", "kind"))
_STRUCTURED = [
    OpDef(name, _SPELLINGS.get(name, _spell_named), _verify, None, _run, None, "tensor", _ATTRIBUTES)
    for name in _LOOPS
]
GENERIC = _STRUCTURED[0]
LOOP_INDEX = OpDef(
    "linalg.index", lambda op: f"{_loop_of(op)} : index", kind="tensor", attribute=Hints(("dim",))
)
YIELD = OpDef("linalg.yield", lambda op: f"{listed(op.operands)} : {type_list(op.operands)}", kind="tensor")
OPS = [*_STRUCTURED, LOOP_INDEX, YIELD]
