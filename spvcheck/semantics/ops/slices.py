"""Strided slices of vectors, of any rank. Their attributes are the offsets."""

from spvcheck.ir.builtin import VectorType
from spvcheck.ir.kernel import Op, Value, extents
from spvcheck.semantics.ops.definition import Builder, Machine, OpDef, fixed_vector, listed, moving
from spvcheck.semantics.ops.reals import Array


def _build(b: Builder, op: OpDef) -> None:
    model = fixed_vector(b)
    whole = VectorType(model.shape or (1,), model.element)
    sizes = tuple(b.pick(range(1, size + 1)) for size in whole.shape)
    offsets = [b.pick(range(size - taken + 1)) for size, taken in zip(whole.shape, sizes, strict=True)]
    if op.name == "vector.extract_strided_slice":
        b.emit(op.name, [b.value(whole)], [VectorType(sizes, whole.element)], offsets)
        return
    # What is inserted may lack leading dimensions.
    part = VectorType(sizes[b.pick(range(len(sizes))) :], whole.element)
    b.emit(op.name, [b.value(part), b.value(whole)], [whole], offsets)


def _strides(part: Value) -> str:
    return f"strides = [{listed(1 for _ in extents(part.type))}]"


def _spell_extract(op: Op) -> str:
    place = f"offsets = [{listed(op.attributes)}], sizes = [{listed(extents(op.result.type))}]"
    return f"{op.operands[0]} {{{place}, {_strides(op.result)}}} : {op.operands[0].type} to {op.result.type}"


def _spell_insert(op: Op) -> str:
    place = f"offsets = [{listed(op.attributes)}], {_strides(op.operands[0])}"
    return f"{listed(op.operands)} {{{place}}} : {op.operands[0].type} into {op.result.type}"


def _window(op: Op, part: Value) -> tuple[slice, ...]:
    sizes = (1,) * (len(op.attributes) - len(extents(part.type))) + extents(part.type)
    return (slice(None), *(slice(at, at + size) for at, size in zip(op.attributes, sizes, strict=True)))


def _insert(m: Machine, op: Op, part: Array, whole: Array) -> Array:
    result, window = whole.copy(), _window(op, op.operands[0])
    result[window] = part.reshape(result[window].shape)
    return result


OPS = [
    moving(
        "vector.extract_strided_slice", _build, _spell_extract, lambda m, op, x: x[_window(op, op.result)]
    ),
    moving("vector.insert_strided_slice", _build, _spell_insert, _insert),
]
