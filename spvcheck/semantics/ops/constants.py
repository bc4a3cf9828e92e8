"""Constants, and the tensors and complex numbers that are made of them."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from spvcheck.ir.builtin import I1, INDEX, ComplexType, FloatType, ScalarType, TensorType, Type, VectorType
from spvcheck.ir.kernel import extents, is_returnable, scalar_of, shape_of, width_of
from spvcheck.ir.program import Operation, Value, listed
from spvcheck.semantics.ops import reals
from spvcheck.semantics.ops.attributes import ELEMENTS
from spvcheck.semantics.ops.definition import Bits, OpDef, moving, wrap
from spvcheck.semantics.ops.fastmath import ON_OTHER_OPS, flagged
from spvcheck.semantics.ops.interfaces import Builder, Evaluator
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import are_indices, spell_uniform


def recoded(bits: Sequence[int], old: Type, new: Type, index_width: int = 32) -> tuple[int, ...]:
    """The same numbers, as nearly as the new type can hold them."""
    source, target, size = scalar_of(old), scalar_of(new), prod(extents(new))
    numbers = np.resize(np.array(bits or (0,), object), size)
    if isinstance(source, FloatType) and isinstance(target, FloatType) and source != target:
        if source.name not in reals.DTYPES or target.name not in reals.DTYPES:
            return (0,) * size
        with np.errstate(all="ignore"):
            return tuple(reals.format_of(target).to_bits(reals.format_of(source).from_bits(numbers)).tolist())
    before, width = width_of(source, index_width), width_of(target, index_width)
    return tuple(
        nearest(number, before, width) % (1 << width) for number in Bits(wrap(numbers, before), before).s
    )


def nearest(number: int, before: int, width: int) -> int:
    """The same signed number at another width. One next to an end of its range stays next to that end."""
    end, margin = 1 << before - 1, 4 if min(before, width) >= 8 else 0
    if before == 1 or -end + margin < number < end - margin:
        return number
    return number + (1 if number > 0 else -1) * ((1 << width - 1) - end)


def _refit(old: Operation, new: Operation) -> Operation:
    bits = recoded(ELEMENTS.of(old), old.result.type, new.result.type)
    if scalar_of(new.result.type) == INDEX:
        bits = tuple(number - (number >> 31 << 32) for number in bits)
    return new.set("value", ELEMENTS.written(bits, [new.result.type])[0][1])


def _value(op: Operation) -> str:
    return op.get("value") or ""


def _constant(name: str, spell: Callable[[Operation], str], types: Any, build: Any, **more: Any) -> OpDef:
    def verify(op: Operation) -> bool:
        if isinstance(type_ := op.result.type, TensorType) and (type_.shape is None or None in type_.shape):
            return False
        return type_ == types if isinstance(types, ScalarType) else isinstance(type_, types)

    def meaning(m: Evaluator, op: Operation) -> Array:
        return m.constant(op.result.type, ELEMENTS.of(op))

    return OpDef(name, spell, verify, build, meaning, meaning, "constant", ELEMENTS, refit=_refit, **more)


def _build_tensor_extract(b: Builder, op: OpDef) -> None:
    sizes = (2, 3, 1, 0, 17) if b.unrestricted else (2, 3, 1)
    shape = tuple(b.pick(sizes) for _ in range(b.pick((1, 1, 2, 2, 3, 0))))
    tensor = b.constant(TensorType(shape, b.scalar()))
    indices = [b.value(INDEX, (0, max(size - 1, 0))) for size in shape]
    b.emit(op.name, [tensor, *indices], [scalar_of(tensor.type)])


def _tensor_extract(m: Evaluator, op: Operation, tensor: Array, *indices: Array) -> Array:
    if tensor.size == 0:
        m.poison(m.true)
        return m.allocate(op.result.type)
    return m.read(tensor, indices)


def _build_poison(b: Builder, op: OpDef) -> None:
    """Mostly where it does no harm: as the value that is not selected, or in a lane that is replaced."""
    type_ = b.shaped(b.scalar())
    (poison,) = b.emit(op.name, [], [type_])
    if b.unrestricted and b.pick((True, False)):
        return
    if isinstance(type_, VectorType) and len(type_.shape) == 1 and b.pick((True, False)):
        b.emit("vector.insert", [b.value(type_.element), poison], [type_], [b.pick(range(type_.lanes))])
    else:
        choices = [b.value(type_), poison]
        b.emit("arith.select", [b.value(I1), *b.pick((choices, choices[::-1]))], [type_])


def _poison(m: Evaluator, op: Operation) -> Array:
    return m.poisoned_lane(m.constant(op.result.type, [0] * prod(extents(op.result.type))))


def _build_complex(b: Builder, op: OpDef) -> None:
    element = b.floating()
    b.emit(op.name, [b.value(element), b.value(element)], [ComplexType(element)])


def _part(name: str, position: int) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        element = b.floating()
        b.emit(name, [b.value(ComplexType(element))], [element])

    return moving(
        name,
        spell_uniform,
        lambda op: _is_pair_of(*op.operands, op.result),
        build,
        lambda m, op, pair: pair[:, position],
    )


def _verify_tensor_extract(op: Operation) -> bool:
    tensor, *indices = op.operands
    if not isinstance(tensor.type, TensorType):
        return False
    return (
        tensor.type.element == op.result.type
        and len(shape_of(tensor.type)) == len(indices)
        and are_indices(indices)
    )


def _is_pair_of(pair: Value, *parts: Value) -> bool:
    return isinstance(pair.type, ComplexType) and all(one.type == pair.type.element for one in parts)


OPS = [
    _constant(
        "arith.constant",
        _value,
        ScalarType | VectorType | TensorType,
        lambda b, op: b.constant(b.shaped(b.scalar())),
    ),
    _constant(
        "index.constant",
        lambda op: _value(op).removesuffix(" : index"),
        INDEX,
        lambda b, op: b.emit(op.name, [], [INDEX], [b.pick((0, 1, -1, 7, 2**31 - 1, -(2**31)))]),
        since=16,
    ),
    _constant(
        "index.bool.constant",
        _value,
        I1,
        lambda b, op: b.emit(op.name, [], [I1], [b.pick((0, 1))]),
        since=16,
    ),
    OpDef(
        "ub.poison",
        lambda op: f": {op.result.type}",
        lambda op: is_returnable(op.result),
        _build_poison,
        _poison,
        _poison,
        "elementwise",
        derived=lambda op: (("value", "#ub.poison"),),
        since=17,
    ),
    OpDef(
        "tensor.extract",
        lambda op: f"{op.operands[0]}[{listed(op.operands[1:])}] : {op.operands[0].type}",
        _verify_tensor_extract,
        _build_tensor_extract,
        _tensor_extract,
        _tensor_extract,
        controls=lambda op: op.operands[1:],
    ),
    _constant(
        "complex.constant",
        lambda op: f"{_value(op)} : {op.result.type}",
        ComplexType,
        lambda b, op: b.constant(ComplexType(b.floating())),
    ),
    moving(
        "complex.create",
        lambda op: f"{listed(op.operands)} : {op.result.type}",
        lambda op: _is_pair_of(op.result, *op.operands),
        _build_complex,
        lambda m, op, real, imaginary: np.stack([real, imaginary], axis=1),
    ),
    flagged(_part("complex.re", 0), ON_OTHER_OPS),
    flagged(_part("complex.im", 1), ON_OTHER_OPS),
]
