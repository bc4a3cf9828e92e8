"""Ops that give another view of a memref."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from spvcheck.ir.attribute_values import SEGMENTS
from spvcheck.ir.builtin import INDEX, MemRefType, StridedLayout, Type
from spvcheck.ir.kernel import extents, is_memref
from spvcheck.ir.program import Attributes, Operation, Value, listed, types_of
from spvcheck.semantics.ops.attributes import DYNAMIC, Integers
from spvcheck.semantics.ops.definition import OpDef, moving
from spvcheck.semantics.ops.interfaces import Builder, Evaluator, Machine, Prover
from spvcheck.semantics.ops.memory import BUFFER, FUNCTION, GENERIC, WORKGROUP
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import are_indices, spell_cast, spell_uniform
from spvcheck.semantics.symbolic.bitvectors import is_oversized
from spvcheck.semantics.symbolic.terms import UnmodelledError

_LONGEST = 2**31 - 1
_UNMODELLED = "is modelled only as a view of rank 1, with a static offset and stride, of a contiguous memref"


class _Window(NamedTuple):
    """`DYNAMIC` stands for the next index operand."""

    offsets: Sequence[int]
    sizes: Sequence[int]
    strides: Sequence[int]


class _WindowAttribute:
    names = tuple(f"static_{name}" for name in _Window._fields)

    def of(self, op: Operation) -> _Window:
        return _Window(*(Integers((name,)).of(op) for name in self.names))

    def written(self, value: _Window, results: Sequence[Type]) -> Attributes:
        pairs = zip(self.names, value, strict=True)
        return tuple(Integers((name,)).written(numbers, results)[0] for name, numbers in pairs)


_WINDOW = _WindowAttribute()


def _read_through(b: Builder, view: Value, length: int) -> None:
    assert isinstance(view.type, MemRefType)
    b.emit("memref.load", [view, b.value(INDEX, (0, length - 1))], [view.type.element])


def _flat(b: Builder, size: int | None) -> MemRefType:
    return MemRefType((size,), b.scalar())


def _build_cast(b: Builder, op: OpDef) -> None:
    source = _flat(b, b.pick((None, 3)))
    shape = b.pick(((None,), (3,))) if b.unrestricted else source.shape
    view = replace(source, shape=shape, layout=StridedLayout((1,)))
    _read_through(b, b.emit(op.name, b.place(source, "read")[:1], [view])[0], 3)


def _build_space_cast(b: Builder, op: OpDef) -> None:
    source = replace(_flat(b, 3), space=b.pick((BUFFER, WORKGROUP, FUNCTION)))
    memref, index = b.place(source, "read")
    (view,) = b.emit(op.name, [memref], [replace(source, space=GENERIC)])
    b.emit("memref.load", [view, index], [source.element])


def _build_reinterpret(b: Builder, op: OpDef) -> None:
    """MLIR lowers it where the view's pointer type is the source's."""
    source, offset = _flat(b, b.pick((None, 3))), b.pick((0, 1, None))
    operands = [b.value(INDEX, (0, 1))] if offset is None else []
    length = 3 if offset == 0 else 2
    size = b.pick((length, None)) if source.shape == (None,) else length
    operands += [b.constant(INDEX, length)] if size is None else []
    view = replace(source, shape=(size,), layout=StridedLayout((1,), offset))
    window = _Window(*([DYNAMIC if number is None else number] for number in (offset, size, 1)))
    _read_through(b, b.emit(op.name, [b.place(source, "read")[0], *operands], [view], window)[0], length)


def _spell_reinterpret(op: Operation) -> str:
    dynamic = iter(op.operands[1:])
    offset, sizes, strides = (
        listed(next(dynamic) if number == DYNAMIC else number for number in numbers)
        for numbers in _WINDOW.of(op)
    )
    window = f"offset: [{offset}], sizes: [{sizes}], strides: [{strides}]"
    return f"{op.operands[0]} to {window} : {op.operands[0].type} to {op.result.type}"


def _segments(op: Operation) -> Attributes:
    counts = listed(numbers.count(DYNAMIC) for numbers in _WINDOW.of(op))
    return ((SEGMENTS, f"array<i32: 1, {counts}>"),)


def _alike(op: Operation, *fields: str) -> bool:
    """Whether it takes and gives memrefs that agree in these."""
    source, view = op.operands[0].type, op.result.type
    return all(map(is_memref, (op.operands[0], op.result))) and all(
        getattr(source, one) == getattr(view, one) for one in fields
    )


def _agree(sizes: Sequence[int | None], others: Sequence[int | None]) -> bool:
    return all(None in pair or pair[0] == pair[1] for pair in zip(sizes, others, strict=True))


def _shape(value: Value) -> Sequence[int | None]:
    return getattr(value.type, "shape", None) or ()


def _verify_reinterpret(op: Operation) -> bool:
    window = _WINDOW.of(op)
    declared = list(_shape(op.result))
    given = list(window.sizes)
    if isinstance(layout := getattr(op.result.type, "layout", None), StridedLayout):
        declared += [layout.offset, *layout.strides]
        given += [*window.offsets, *window.strides]
    return (
        _alike(op, "element", "space")
        and all(one in (None, other) for one, other in zip(declared, given, strict=True))
        and types_of(op.operands[1:]) == [INDEX] * sum(numbers.count(DYNAMIC) for numbers in window)
    )


def _cast(m: Evaluator, op: Operation, memory: Array) -> Array:
    """A static size must be the one at run time."""
    shape = _shape(op.result)
    if not _agree(shape, memory.shape[1 : 1 + len(shape)]):
        m.undefined(m.true)
    return memory


def _space_cast(m: Evaluator, op: Operation, memory: Array) -> Array:
    """Only a generic pointer may point into another memory space."""
    if isinstance(op.result.type, MemRefType) and op.result.type.space != GENERIC:
        m.undefined(m.true)
    return memory


def _reinterpreted(m: Evaluator, op: Operation, memory: Array, size: int | None) -> Array | None:
    """None if it is not modelled. `size` is the operand's, if all inputs share it.

    A view that is too long, or whose size varies, ends with its source.
    """
    source, (offsets, sizes, strides) = op.operands[0].type, _WINDOW.of(op)
    assert isinstance(source, MemRefType)
    if source.layout or len(sizes) != 1 or min(offsets[0], strides[0] - 1) < 0:
        return None
    size = size if sizes[0] == DYNAMIC else sizes[0]
    window = slice(offsets[0], None if size is None else offsets[0] + size * strides[0], strides[0])
    view = m.view(memory, lambda array: array.reshape(m.trials, -1, *extents(source.element))[:, window])
    if not view.size:
        m.undefined(m.true)
    return view if view.size else m.allocate(op.result.type)


def _reinterpret(m: Machine, op: Operation, memory: Array, *dynamic: Array) -> Array:
    shared = int(dynamic[0][0]) if dynamic and (dynamic[0] == dynamic[0][0]).all() else None
    if m.case.launch.invocations > 1 or (view := _reinterpreted(m, op, memory, shared)) is None:
        m.undefined(True, f"{_UNMODELLED}, in one invocation")
        return m.allocate(op.result.type)
    for size in dynamic:
        m.undefined((size < view.shape[1]) | (size > _LONGEST), "has a size that is not modelled")
    return view


def _prove_reinterpret(m: Prover, op: Operation, memory: Array, *dynamic: Array) -> Array:
    if (view := _reinterpreted(m, op, memory, dynamic[0][0].known if dynamic else None)) is None:
        raise UnmodelledError(f"{op.name} {_UNMODELLED}")
    for (size,) in dynamic:
        fits = is_oversized(size, view.shape[1]) & ~is_oversized(size, _LONGEST + 1)
        m.unpromised(~fits, "views that reach the end of their source")
    return view


OPS = [
    moving(
        "memref.cast",
        spell_cast,
        lambda op: _alike(op, "element", "space") and _agree(_shape(op.operands[0]), _shape(op.result)),
        _build_cast,
        _cast,
    ),
    moving(
        "memref.memory_space_cast",
        spell_cast,
        lambda op: _alike(op, "element", "shape", "layout"),
        _build_space_cast,
        _space_cast,
        since=17,
        rare=True,
    ),
    OpDef(
        "memref.reinterpret_cast",
        _spell_reinterpret,
        _verify_reinterpret,
        _build_reinterpret,
        _reinterpret,
        _prove_reinterpret,
        attribute=_WINDOW,
        derived=_segments,
        moves=True,
        controls=lambda op: op.operands[1:],
        rare=True,
    ),
    OpDef(
        "memref.extract_aligned_pointer_as_index",
        lambda op: f"{spell_uniform(op)} -> index",
        lambda op: is_memref(*op.operands) and are_indices(op.results),
        lambda b, op: b.emit(op.name, b.place(b.memref(), "write")[:1], [INDEX]),
        since=16,
        rare=True,
        why_not_run="the device chooses a buffer's address, so no result is wrong",
    ),
]
