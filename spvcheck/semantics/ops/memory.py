"""Ops on memrefs. At run time a memref is the array of its elements, whatever its layout."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from spvcheck.ir.builtin import I32, INDEX, FloatType, IntegerType, MemRefType, VectorType
from spvcheck.ir.kernel import Op, Value, extents
from spvcheck.semantics.ops.definition import (
    Access,
    Builder,
    Machine,
    Meaning,
    OpDef,
    bits,
    float_format,
    listed,
    moving,
    wrap,
)
from spvcheck.semantics.ops.floats import FLOAT_MEANINGS, prove_step
from spvcheck.semantics.ops.integers import INTEGER_MEANINGS, INTEGER_OPERATIONS, choose
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.symbolic import Prover, held, read, write
from spvcheck.semantics.symbolic.terms import TRUE, all_of

BUFFER, GENERIC, WORKGROUP, UNIFORM, FUNCTION, PUSH_CONSTANT = None, 1, 3, 4, 6, 7
"""Memory spaces by number, which every release reads."""

ALLOCATORS = {WORKGROUP: "memref.alloc", FUNCTION: "memref.alloca"}

_INTEGER_ATOMICS = {
    "addi": "addi", "ori": "ori", "andi": "andi", "maxs": "maxsi", "maxu": "maxui",
    "mins": "minsi", "minu": "minui", "muli": "muli", "assign": "", "xori": "xori",
}  # fmt: skip
_FLOAT_ATOMICS = ("addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf")


def subscript(m: Machine, array: Array, indices: Sequence[Array]) -> tuple[Array, ...]:
    """A NumPy subscript for one element in each trial. Indices out of bounds are undefined."""
    inside = []
    for index, size in zip(indices, array.shape[1:], strict=False):
        m.undefined(index >= size)
        inside.append((index % size).astype(np.intp))
    return (np.arange(m.trials), *inside)


def _load(m: Machine, op: Op, memory: Array, *indices: Array) -> Array:
    where = subscript(m, memory, indices)
    m.undefined(~m.written(memory)[where])
    return memory[where]


def _store(m: Machine, op: Op, value: Array, memory: Array, *indices: Array) -> tuple[()]:
    where = subscript(m, memory, indices)
    memory[where] = choose(m.active, value, memory[where])
    written = m.written(memory)
    written[where] = choose(m.active, np.ones(value.shape, bool), written[where])
    return ()


def _atomic(m: Machine, op: Op, value: Array, memory: Array, *indices: Array) -> Array:
    kind, old = op.attributes[0], _load(m, op, memory, *indices)
    if kind == "assign":
        new = value
    elif kind in _FLOAT_ATOMICS:
        new = FLOAT_MEANINGS[kind](float_format(op.result), old, value)
        m.unpromised(float_format(op.result).unpromised(new))
    else:
        exact = INTEGER_MEANINGS[_INTEGER_ATOMICS[kind]](bits(m, op.result, old), bits(m, op.result, value))
        new = wrap(exact, m.width(op.result.type))
    _store(m, op, new, memory, *indices)
    return old


def _prove_load(m: Prover, op: Op, memory: Array, *indices: Array) -> Array:
    m.undefined(~all_of(read(m, m.written(memory), indices).flat))
    return read(m, memory, indices)


def _prove_store(m: Prover, op: Op, value: Array, memory: Array, *indices: Array) -> tuple[()]:
    write(m, memory, indices, value, m.active)
    write(m, m.written(memory), indices, np.full(value.shape, TRUE, object), m.active)
    return ()


def _prove_atomic(m: Prover, op: Op, value: Array, memory: Array, *indices: Array) -> Array:
    kind, old = op.attributes[0], _prove_load(m, op, memory, *indices)
    if kind in _FLOAT_ATOMICS:
        value = held(prove_step(m, op, kind, old[0], value[0]))
    elif kind != "assign":
        value = held(INTEGER_OPERATIONS[_INTEGER_ATOMICS[kind]](old[0], value[0]))
    _prove_store(m, op, value, memory, *indices)
    return old


def _run_of(op: Op, vector: Value, indices: Sequence[Array]) -> list[Sequence[Array]] | None:
    """The indices of each lane, or None where the memref's elements are the vectors themselves."""
    (memref,) = (value.type for value in op.operands if isinstance(value.type, MemRefType))
    if memref.element == vector.type:
        return None
    return [[*indices[:-1], indices[-1] + lane] for lane in range(extents(vector.type)[0])]


def _vector_load(load: Callable[..., Array]) -> Meaning:
    def run(m: object, op: Op, memory: Array, *indices: Array) -> Array:
        lanes = _run_of(op, op.result, indices)
        if lanes is None:
            return load(m, op, memory, *indices)
        return np.stack([load(m, op, memory, *lane) for lane in lanes], axis=1)

    return run


def _vector_store(store: Callable[..., tuple[()]]) -> Meaning:
    def run(m: object, op: Op, value: Array, memory: Array, *indices: Array) -> tuple[()]:
        lanes = _run_of(op, op.operands[0], indices)
        if lanes is None:
            return store(m, op, value, memory, *indices)
        for number, lane in enumerate(lanes):
            store(m, op, value[:, number], memory, *lane)
        return ()

    return run


def _hints(b: Builder) -> list[str]:
    """They become memory operands. Releases that do not know one take it for any other attribute."""
    return b.pick(([], [], ["nontemporal = true"], ["alignment = 1 : i64"])) if b.wild else []


def _build_load(b: Builder, op: OpDef) -> None:
    memref = b.memref(access="read")
    b.emit(op.name, b.place(memref, "read"), [memref.element], _hints(b))


def _build_store(b: Builder, op: OpDef) -> None:
    memref = b.memref(access="write")
    b.emit(op.name, [b.value(memref.element), *b.place(memref, "write")], [], _hints(b))


def _build_atomic(b: Builder, op: OpDef) -> None:
    if b.wild and b.pick((False, True)):
        kinds = [kind for kind in _FLOAT_ATOMICS if b.offers(f"arith.{kind}")] or ["addf"]
        return _emit_atomic(b, op, b.floating(), b.pick(kinds))
    integer = b.integer(index=False)
    assert isinstance(integer, IntegerType)
    kinds = [kind for kind in _INTEGER_ATOMICS if kind != "xori" or b.offers("atomic xor")]
    return _emit_atomic(b, op, integer, b.pick(kinds if b.wild else kinds[:7]))


def _emit_atomic(b: Builder, op: OpDef, element: IntegerType | FloatType, kind: str) -> None:
    b.emit(op.name, [b.value(element), *b.place(b.memref(element), "update")], [element], [kind])


def _atomic_fits(op: Op) -> bool:
    return isinstance(op.result.type, FloatType if op.attributes[0] in _FLOAT_ATOMICS else IntegerType)


def _vector_place(b: Builder, access: Access) -> tuple[VectorType, tuple[Value, ...]]:
    vector = b.vector(b.scalar(), flat=True)
    vector, space = replace(vector, scalable=frozenset()), b.memref(access=access).space
    if b.pick((False, False, False, True)):
        return vector, b.place(MemRefType((b.pick((2, 3)),), vector, None, space), access)
    shape = (*b.pick(((), (), (2,))), vector.lanes + b.pick((2, 0, 1, 5)))
    return vector, b.place(MemRefType(shape, vector.element, None, space), access, vector.lanes)


def _build_vector_load(b: Builder, op: OpDef) -> None:
    vector, place = _vector_place(b, "read")
    b.emit(op.name, place, [vector])


def _build_vector_store(b: Builder, op: OpDef) -> None:
    vector, place = _vector_place(b, "write")
    b.emit(op.name, [b.value(vector), *place], [])


def _spell_place(place: Sequence[Value], hints: Sequence[str] = ()) -> str:
    attributes = f" {{{listed(hints)}}}" if hints else ""
    return f"{place[0]}[{listed(place[1:])}]{attributes} : {place[0].type}"


def _spell_atomic(op: Op) -> str:
    value, memref, *indices = op.operands
    types = f"({value.type}, {memref.type}) -> {value.type}"
    return f"{op.attributes[0]} {value}, {memref}[{listed(indices)}] : {types}"


def _allocator(space: int) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        element = b.scalar() if b.wild else b.pick((I32, b.floating()))
        local = MemRefType(b.pick(((4,), (1,), (2, 3), ())), element, None, space)
        b.emit("memref.load", b.place(local, "read"), [local.element])

    return moving(
        ALLOCATORS[space],
        build,
        lambda op: f"() : {op.result.type}",
        lambda m, op: m.allocate(op.result.type),
    )


def _build_dealloc(b: Builder, op: OpDef) -> None:
    """On a memref of its own, which nothing can use afterwards."""
    element = b.pick((b.integer(index=b.wild), b.floating()))
    (memref,) = b.emit("memref.alloc", [], [MemRefType((2,), element, None, WORKGROUP)])
    place = [memref, b.value(INDEX, (0, 1))]
    b.emit("memref.store", [b.value(element), *place], [])
    b.emit("memref.load", place, [element])
    b.emit(op.name, [memref], [])


OPS = [
    OpDef(
        "memref.load",
        _build_load,
        lambda op: _spell_place(op.operands, op.attributes),
        _load,
        symbolic=_prove_load,
    ),
    OpDef(
        "memref.store",
        _build_store,
        lambda op: f"{op.operands[0]}, {_spell_place(op.operands[1:], op.attributes)}",
        _store,
        symbolic=_prove_store,
        effects=True,
    ),
    OpDef(
        "memref.atomic_rmw",
        _build_atomic,
        _spell_atomic,
        _atomic,
        (*_INTEGER_ATOMICS, *_FLOAT_ATOMICS),
        _atomic_fits,
        symbolic=_prove_atomic,
        effects=True,
    ),
    _allocator(WORKGROUP),
    _allocator(FUNCTION),
    OpDef(
        "memref.dealloc",
        _build_dealloc,
        lambda op: f"{op.operands[0]} : {op.operands[0].type}",
        lambda m, op, memory: (),
        symbolic=lambda m, op, memory: (),
        effects=True,
    ),
]

VECTOR_OPS = [
    OpDef(
        "vector.load",
        _build_vector_load,
        lambda op: f"{_spell_place(op.operands)}, {op.result.type}",
        _vector_load(_load),
        symbolic=_vector_load(_prove_load),
    ),
    OpDef(
        "vector.store",
        _build_vector_store,
        lambda op: f"{op.operands[0]}, {_spell_place(op.operands[1:])}, {op.operands[0].type}",
        _vector_store(_store),
        symbolic=_vector_store(_prove_store),
        effects=True,
    ),
]
