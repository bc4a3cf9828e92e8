"""Ops of the tensor dialect that make, cut, join and reshape tensors.

Their meanings take sizes from the operands' arrays, since a type's may be dynamic.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from spvcheck.ir.attribute_values import SEGMENTS
from spvcheck.ir.builtin import INDEX, Size, TensorType
from spvcheck.ir.printer import REGION_WITH_ARGUMENTS
from spvcheck.ir.program import Attributes, Operation, Value, listed, used_in
from spvcheck.semantics.ops.attributes import DYNAMIC, Hints, Integers
from spvcheck.semantics.ops.definition import Meaning, OpDef, Spelling
from spvcheck.semantics.ops.interfaces import Machine
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import spell_cast, type_list
from spvcheck.semantics.symbolic.terms import UnmodelledError

MOST_ELEMENTS = 1 << 16
_SLICE = ("static_offsets", "static_sizes", "static_strides")
_PADDING = ("static_low", "static_high")
_RESHAPED = ("static_output_shape",)


def tensor_type(value: Value) -> TensorType:
    if not isinstance(value.type, TensorType) or value.type.shape is None or value.type.encoding:
        raise ValueError(f"{value.type} is no plain, ranked tensor")
    return value.type


def sizes_of(value: Value) -> tuple[Size, ...]:
    return tensor_type(value).shape or ()


def array_text(numbers: Iterable[Size], element: str = "i64") -> str:
    """None stands for the next index operand."""
    return f"array<{element}: {listed(DYNAMIC if n is None else n for n in numbers)}>".replace(": >", ">")


def segments(*counts: int) -> tuple[str, str]:
    return SEGMENTS, array_text(counts, "i32")


def numbers_in(op: Operation, name: str) -> tuple[int, ...]:
    return Integers((name,)).of(op)


def require_small(shape: Sequence[int], limit: int = MOST_ELEMENTS) -> None:
    if not 0 < prod(shape) <= limit:
        raise UnmodelledError(f"{prod(shape)} elements are only compiled: the limits are 1 and {limit}")


def _mixed(op: Operation, names: Sequence[str], dynamic: Iterable[Any]) -> list[list[Any]]:
    """Lists of static numbers, with the index operands in their places."""
    rest = iter(dynamic)
    return [[next(rest) if n == DYNAMIC else n for n in numbers_in(op, name)] for name in names]


def _size(m: Machine, index: Array) -> int:
    plain = m.demanded(index)
    if (plain != plain[0]).any():
        raise UnmodelledError("a size that depends on the inputs is only compiled")
    return int(plain[0])


def _filled(scalar: Array, shape: Sequence[int]) -> Array:
    require_small(shape)
    return np.broadcast_to(scalar.reshape(-1, *(1,) * len(shape)), (len(scalar), *shape)).copy()


def _empty(m: Machine, op: Operation, *indices: Array) -> Array:
    rest = iter(indices)
    shape = [_size(m, next(rest)) if size is None else size for size in sizes_of(op.result)]
    return _filled(m.poisoned_lane(m.constant(tensor_type(op.result).element, [0])), shape)


def _dim(m: Machine, op: Operation, tensor: Array, axis: Array) -> Array:
    if _size(m, axis) >= tensor.ndim - 1:
        raise UnmodelledError("tensor.dim names a dimension that the tensor lacks")
    return m.constant(INDEX, [tensor.shape[1 + _size(m, axis)]])


def _window(m: Machine, op: Operation, whole: Array, indices: Sequence[Array]) -> tuple[slice, ...]:
    parts = list(zip(*_mixed(op, _SLICE, (_size(m, one) for one in indices)), strict=True))
    for (offset, size, stride), extent in zip(parts, whole.shape[1:], strict=True):
        if min(size, stride) < 1 or not 0 <= offset <= offset + (size - 1) * stride < extent:
            raise UnmodelledError(f"{op.name} is empty, reversed or out of bounds")
    return slice(None), *(slice(at, at + (size - 1) * stride + 1, stride) for at, size, stride in parts)


def _extract_slice(m: Machine, op: Operation, whole: Array, *indices: Array) -> Array:
    part, kept = whole[_window(m, op, whole, indices)], list(sizes_of(op.result))
    shape = []
    for static, size in zip(numbers_in(op, _SLICE[1]), part.shape[1:], strict=True):
        if static != 1 or kept[:1] == [1]:  # The result may drop dimensions of size 1.
            shape.append(size)
            kept = kept[1:]
    return part.reshape(len(part), *shape)


def _insert_slice(m: Machine, op: Operation, part: Array, whole: Array, *indices: Array) -> Array:
    result, window = whole.copy(), _window(m, op, whole, indices)
    if [n for n in part.shape[1:] if n != 1] != [n for n in result[window].shape[1:] if n != 1]:
        raise UnmodelledError(f"the sizes in {op.name} disagree")
    result[window] = part.reshape(result[window].shape)
    return result


def _spell_slice(op: Operation, tensors: int) -> str:
    return " ".join(f"[{listed(one)}]" for one in _mixed(op, _SLICE, op.operands[tensors:]))


def _refit_slice(op: Operation, part: Value, whole: Value) -> Operation:
    """The sizes follow the part's type, and the slice moves to stay in bounds."""
    old = [numbers_in(op, name) for name in _SLICE]
    if len(sizes_of(part)) != len(old[0]):
        return op
    if None not in sizes_of(part) and DYNAMIC not in (*old[0], *old[2]):
        tensors = tuple(value for value in op.operands if value.type != INDEX)
        op = replace(op, operands=tensors).set(*segments(*[1] * len(tensors), 0, 0, 0))
    rows = []
    for offset, _, stride, size, extent in zip(*old, sizes_of(part), sizes_of(whole), strict=True):
        if size and extent and DYNAMIC not in (offset, stride):
            stride = stride if (size - 1) * stride < extent else 1
            offset = max(0, min(offset, extent - 1 - (size - 1) * stride))
        rows.append((offset, size, stride))
    for name, column in zip(_SLICE, zip(*rows, strict=True), strict=False):
        op = op.set(name, array_text(column))
    return op


def _pad(m: Machine, op: Operation, source: Array, *indices: Array) -> Array:
    if not used_in(*op.entry.ops).keys().isdisjoint(op.entry.arguments):
        raise UnmodelledError("padding that depends on its position is only compiled")
    lows, highs = _mixed(op, _PADDING, (_size(m, one) for one in indices))
    if min((*lows, *highs), default=0) < 0:
        raise UnmodelledError("negative padding is only compiled")
    (value,) = m.run(op.regions[0], [m.constant(INDEX, [0])] * len(op.entry.arguments))
    result = _filled(value, [sum(parts) for parts in zip(lows, source.shape[1:], highs, strict=True)])
    inside = (slice(low, low + size) for low, size in zip(lows, source.shape[1:], strict=True))
    result[(slice(None), *inside)] = source
    return result


def _spell_pad(op: Operation) -> str:
    lows, highs = map(listed, _mixed(op, _PADDING, op.operands[1:]))
    head = f"{op.operands[0]}{'' if op.get('nofold') is None else ' nofold'} low[{lows}] high[{highs}]"
    return f"{head} {REGION_WITH_ARGUMENTS} : {op.operands[0].type} to {op.result.type}"


def _refit_pad(old: Operation, new: Operation) -> Operation:
    """What the result has beyond the source is shared out as before."""
    lows, highs = (list(numbers_in(new, name)) for name in _PADDING)
    for axis, (inner, outer) in enumerate(zip(sizes_of(new.operands[0]), sizes_of(new.result), strict=True)):
        if inner and outer and DYNAMIC not in (lows[axis], highs[axis]):
            lows[axis] = min(lows[axis], outer - inner)
            highs[axis] = outer - inner - lows[axis]
    return new.set(_PADDING[0], array_text(lows)).set(_PADDING[1], array_text(highs))


def _axis(op: Operation) -> int:
    return int((op.get("dim") or "").partition(" ")[0])


def _concat(m: Machine, op: Operation, *parts: Array) -> Array:
    axis = 1 + _axis(op)
    if len({part.shape[:axis] + part.shape[axis + 1 :] for part in parts}) != 1:
        raise UnmodelledError(f"the sizes in {op.name} disagree")
    return np.concatenate(parts, axis)


def _groups(op: Operation) -> list[list[int]]:
    lists = re.findall(r"\[([\d, ]+)\]", op.get("reassociation") or "")
    return [[int(axis) for axis in one.split(",")] for one in lists]


def _collapse(m: Machine, op: Operation, source: Array) -> Array:
    return source.reshape(len(source), *(prod(source.shape[1 + n] for n in one) for one in _groups(op)))


def _expand(m: Machine, op: Operation, source: Array, *indices: Array) -> Array:
    (shape,) = _mixed(op, _RESHAPED, (_size(m, one) for one in indices))
    if tuple(prod(shape[axis] for axis in one) for one in _groups(op)) != source.shape[1:]:
        raise UnmodelledError(f"the sizes in {op.name} disagree")
    return source.reshape(len(source), *shape)


def _spell_reshape(op: Operation) -> str:
    shape = "".join(f" output_shape [{listed(one)}]" for one in _mixed(op, _RESHAPED, op.operands[1:]) if one)
    return f"{op.operands[0]} {op.get('reassociation')}{shape} : {op.operands[0].type} into {op.result.type}"


def _moves_elements(op: Operation) -> bool:
    tensors = [value for value in (*op.operands, op.result) if value.type != INDEX]
    return len({tensor_type(value).element for value in tensors}) == 1


def _tensor_op(
    name: str, spell: Callable[[Operation], str], meaning: Meaning, *attributes: str, **more: Any
) -> OpDef:
    hints = Hints((*attributes, segments()[0]))
    defaults: dict[str, Any] = {"verify": _moves_elements, "moves": True}
    return OpDef(f"tensor.{name}", spell, meaning=meaning, kind="tensor", attribute=hints, **defaults | more)


def slice_attributes(
    offsets: Sequence[int], sizes: Sequence[Size], strides: Sequence[int], tensors: int
) -> Attributes:
    """For a slice whose only index operands are sizes."""
    lists = zip(_SLICE, map(array_text, (offsets, sizes, strides)), strict=True)
    return segments(*[1] * tensors, 0, list(sizes).count(None), 0), *lists


def pad_attributes(lows: Sequence[int], highs: Sequence[int]) -> Attributes:
    return segments(1, 0, 0), *zip(_PADDING, map(array_text, (lows, highs)), strict=True)


EMPTY = _tensor_op(
    "empty",
    lambda op: f"({listed(op.operands)}) : {op.result.type}",
    _empty,
    refit=lambda old, new: new if None in sizes_of(new.result) else replace(new, operands=()),
    spellings=(Spelling(float("inf"), r"empty \(", "empty("),),
)
DIM = _tensor_op("dim", lambda op: f"{listed(op.operands)} : {op.operands[0].type}", _dim, moves=False)
OPS = [
    EMPTY,
    DIM,
    _tensor_op(
        "extract_slice",
        lambda op: f"{op.operands[0]}{_spell_slice(op, 1)} : {op.operands[0].type} to {op.result.type}",
        _extract_slice,
        *_SLICE,
        refit=lambda old, new: _refit_slice(new, new.result, new.operands[0]),
    ),
    _tensor_op(
        "insert_slice",
        lambda op: (
            f"{op.operands[0]} into {op.operands[1]}{_spell_slice(op, 2)} : "
            f"{op.operands[0].type} into {op.result.type}"
        ),
        _insert_slice,
        *_SLICE,
        refit=lambda old, new: _refit_slice(new, new.operands[0], new.result),
    ),
    _tensor_op("pad", _spell_pad, _pad, *_PADDING, "nofold", refit=_refit_pad),
    _tensor_op(
        "concat",
        lambda op: f"dim({_axis(op)}) {listed(op.operands)} : ({type_list(op.operands)}) -> {op.result.type}",
        _concat,
        "dim",
    ),
    _tensor_op("collapse_shape", _spell_reshape, _collapse, "reassociation"),
    _tensor_op(
        "expand_shape",
        _spell_reshape,
        _expand,
        "reassociation",
        *_RESHAPED,
        refit=lambda old, new: new.set(_RESHAPED[0], array_text(sizes_of(new.result))),
    ),
    _tensor_op("cast", spell_cast, lambda m, op, source: source),
    OpDef("tensor.yield", lambda op: f"{listed(op.operands)} : {type_list(op.operands)}", kind="tensor"),
]
