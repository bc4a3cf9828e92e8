"""Ops that give another view of a memref."""

from dataclasses import replace
from typing import Any

from spvcheck.ir.builtin import INDEX, MemRefType, Size, StridedLayout
from spvcheck.ir.kernel import extents, is_memref, shape_of
from spvcheck.ir.program import Attributes, Operation, Value, types_of
from spvcheck.semantics.ops.attributes import DYNAMIC
from spvcheck.semantics.ops.definition import OpDef, moving
from spvcheck.semantics.ops.interfaces import Builder
from spvcheck.semantics.ops.memory import BUFFER, FUNCTION, GENERIC, WORKGROUP
from spvcheck.semantics.ops.syntax import are_indices, spell_cast, spell_uniform

_NO_POINTERS = "it casts or offsets a pointer, which Vulkan's logical addressing does not allow"


def _read_through(b: Builder, op: OpDef, source: Value, view: MemRefType, *operands: Value) -> None:
    (cast,) = b.emit(op.name, [source, *operands], [view])
    indices = [b.value(INDEX, (0, size - 1)) for size in shape_of(view)]
    b.emit("memref.load", [cast, *indices], [view.element])


def _flat(b: Builder, size: int | None) -> MemRefType:
    return MemRefType((size,), b.scalar())


def _build_cast(b: Builder, op: OpDef) -> None:
    source = _flat(b, b.pick((None, 3)))
    shape = b.pick(((None,), (3,))) if b.unrestricted else source.shape
    _read_through(b, op, b.place(source, "read")[0], replace(source, shape=shape, layout=StridedLayout((1,))))


def _build_space_cast(b: Builder, op: OpDef) -> None:
    source = replace(_flat(b, 3), space=b.pick((BUFFER, WORKGROUP, FUNCTION)))
    _read_through(b, op, b.place(source, "write")[0], replace(source, space=GENERIC))


def _build_reinterpret(b: Builder, op: OpDef) -> None:
    source, offset = _flat(b, None), b.pick((0, 1, None))
    operands = [b.value(INDEX, (0, 1))] if offset is None else []
    view = replace(source, shape=(2,), layout=StridedLayout((1,), offset))
    if b.pick((True, False)):
        view = replace(view, shape=(None,))
        operands.append(b.constant(INDEX, 2))
    _read_through(b, op, b.place(source, "read")[0], view, *operands)


def _window(op: Operation) -> tuple[Size, Size]:
    """The offset and the size of a view with one contiguous dimension."""
    match op.result.type:
        case MemRefType((size,), _, StridedLayout((1,), offset)):
            return offset, size
    raise ValueError("not such a view")


def _spell_reinterpret(op: Operation) -> str:
    dynamic = iter(op.operands[1:])
    offset, size = (next(dynamic) if static is None else static for static in _window(op))
    window = f"offset: [{offset}], sizes: [{size}], strides: [1]"
    return f"{op.operands[0]} to {window} : {op.operands[0].type} to {op.result.type}"


def _static_window(op: Operation) -> Attributes:
    offset, size = (DYNAMIC if static is None else static for static in _window(op))
    return (
        ("operandSegmentSizes", f"array<i32: 1, {int(offset == DYNAMIC)}, {int(size == DYNAMIC)}, 0>"),
        *(
            (f"static_{name}", f"array<i64: {n}>")
            for name, n in (("offsets", offset), ("sizes", size), ("strides", 1))
        ),
    )


def _alike(op: Operation, *fields: str) -> bool:
    """Whether it takes and gives memrefs that agree in these."""
    source, view = op.operands[0].type, op.result.type
    return all(map(is_memref, (op.operands[0], op.result))) and all(
        getattr(source, one) == getattr(view, one) for one in fields
    )


def _verify_cast(op: Operation) -> bool:
    return _alike(op, "element", "space") and extents(op.operands[0].type) == extents(op.result.type)


def _verify_reinterpret(op: Operation) -> bool:
    return _alike(op, "element", "space") and types_of(op.operands[1:]) == [INDEX] * _window(op).count(None)


_COMPILED: dict[str, Any] = {"rare": True, "why_not_run": _NO_POINTERS}

OPS = [
    moving("memref.cast", spell_cast, _verify_cast, _build_cast, lambda m, op, memory: memory),
    OpDef(
        "memref.memory_space_cast",
        spell_cast,
        lambda op: _alike(op, "element", "shape", "layout"),
        _build_space_cast,
        since=17,
        **_COMPILED,
    ),
    OpDef(
        "memref.reinterpret_cast",
        _spell_reinterpret,
        _verify_reinterpret,
        _build_reinterpret,
        derived=_static_window,
        controls=lambda op: op.operands[1:],
        **_COMPILED,
    ),
    OpDef(
        "memref.extract_aligned_pointer_as_index",
        lambda op: f"{spell_uniform(op)} -> index",
        lambda op: is_memref(*op.operands) and are_indices(op.results),
        lambda b, op: b.emit(op.name, b.place(b.memref(), "write")[:1], [INDEX]),
        since=16,
        **_COMPILED,
    ),
]
