"""Ops that give another view of a memref."""

from dataclasses import replace

from spvcheck.ir.builtin import INDEX, MemRefType, StridedLayout
from spvcheck.ir.kernel import Op, Value, scalar_of, shape_of
from spvcheck.semantics.ops.definition import Builder, OpDef, moving, spell_cast
from spvcheck.semantics.ops.memory import BUFFER, FUNCTION, GENERIC, WORKGROUP

_NO_POINTERS = "it casts or offsets a pointer, which Vulkan's logical addressing does not allow"


def _read_through(b: Builder, op: OpDef, source: Value, view: MemRefType, *operands: Value) -> None:
    (cast,) = b.emit(op.name, [source, *operands], [view])
    indices = [b.value(INDEX, (0, size - 1)) for size in shape_of(view)]
    b.emit("memref.load", [cast, *indices], [view.element])


def _flat(b: Builder, size: int | None) -> MemRefType:
    return MemRefType((size,), b.scalar())


def _build_cast(b: Builder, op: OpDef) -> None:
    source = _flat(b, b.pick((None, 3)))
    shape = b.pick(((None,), (3,))) if b.wild else source.shape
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


def _spell_reinterpret(op: Op) -> str:
    view, dynamic = op.result.type, iter(op.operands[1:])
    assert isinstance(view, MemRefType)
    assert isinstance(view.layout, StridedLayout)
    assert view.shape
    offset, size = (
        next(dynamic) if static is None else static for static in (view.layout.offset, view.shape[0])
    )
    window = f"offset: [{offset}], sizes: [{size}], strides: [1]"
    return f"{op.operands[0]} to {window} : {op.operands[0].type} to {view}"


OPS = [
    moving("memref.cast", _build_cast, spell_cast, lambda m, op, memory: memory),
    OpDef(
        "memref.memory_space_cast", _build_space_cast, spell_cast, None, rare=True, why_not_run=_NO_POINTERS
    ),
    OpDef(
        "memref.reinterpret_cast",
        _build_reinterpret,
        _spell_reinterpret,
        None,
        rare=True,
        why_not_run=_NO_POINTERS,
    ),
    OpDef(
        "memref.extract_aligned_pointer_as_index",
        lambda b, op: b.emit(op.name, b.place(b.memref(), "write")[:1], [INDEX]),
        lambda op: f"{op.operands[0]} : {op.operands[0].type} -> index",
        None,
        fits=lambda op: scalar_of(op.result.type) == INDEX,
        rare=True,
        why_not_run=_NO_POINTERS,
    ),
]
