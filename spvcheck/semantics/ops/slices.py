"""Strided slices of vectors, of any rank."""

from functools import partial

from spvcheck.ir.builtin import VectorType
from spvcheck.ir.kernel import extents
from spvcheck.ir.printer import dictionary
from spvcheck.ir.program import Operation, Value, listed
from spvcheck.semantics.ops.attributes import Integers
from spvcheck.semantics.ops.definition import OpDef, moving
from spvcheck.semantics.ops.interfaces import Builder, Evaluator
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import are_vectors, fixed_vector

_OFFSETS = Integers(("offsets",), "[{}]")


def _build(b: Builder, op: OpDef, *, extracts: bool) -> None:
    model = fixed_vector(b)
    whole = VectorType(model.shape or (1,), model.element)
    sizes = tuple(b.pick(range(1, size + 1)) for size in whole.shape)
    offsets = [b.pick(range(size - taken + 1)) for size, taken in zip(whole.shape, sizes, strict=True)]
    if extracts:
        b.emit(op.name, [b.value(whole)], [VectorType(sizes, whole.element)], offsets)
        return
    # What is inserted may lack leading dimensions.
    part = VectorType(sizes[b.pick(range(len(sizes))) :], whole.element)
    b.emit(op.name, [b.value(part), b.value(whole)], [whole], offsets)


def _strides(part: Value) -> tuple[str, str]:
    return "strides", str([1] * len(extents(part.type)))


def _spell(op: Operation, word: str) -> str:
    return (
        f"{listed(op.operands)} {dictionary(op.properties)} : {op.operands[0].type} {word} {op.result.type}"
    )


def _window(op: Operation, part: Value) -> tuple[slice, ...]:
    offsets = _OFFSETS.of(op)
    sizes = (1,) * (len(offsets) - len(extents(part.type))) + extents(part.type)
    return (slice(None), *(slice(at, at + size) for at, size in zip(offsets, sizes, strict=True)))


def _lies_within(op: Operation, part: Value, whole: Value) -> bool:
    spans = zip(_window(op, part)[1:], extents(whole.type), strict=True)
    return are_vectors(part, whole) and all(span.stop <= size for span, size in spans)


def _insert(m: Evaluator, op: Operation, part: Array, whole: Array) -> Array:
    result, window = whole.copy(), _window(op, op.operands[0])
    result[window] = part.reshape(result[window].shape)
    return result


OPS = [
    moving(
        "vector.extract_strided_slice",
        partial(_spell, word="to"),
        lambda op: (
            _lies_within(op, op.result, *op.operands) and len(extents(op.result.type)) == len(_OFFSETS.of(op))
        ),
        partial(_build, extracts=True),
        lambda m, op, x: x[_window(op, op.result)],
        attribute=_OFFSETS,
        derived=lambda op: (("sizes", str(list(extents(op.result.type)))), _strides(op.result)),
    ),
    moving(
        "vector.insert_strided_slice",
        partial(_spell, word="into"),
        lambda op: _lies_within(op, *op.operands) and op.operands[1].type == op.result.type,
        partial(_build, extracts=False),
        _insert,
        attribute=_OFFSETS,
        derived=lambda op: (_strides(op.operands[0]),),
    ),
]
