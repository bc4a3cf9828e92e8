"""Ops on memrefs. At run time a memref is the array of its elements, whatever its layout."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spvcheck.ir.attribute_values import SEGMENTS
from spvcheck.ir.builtin import I32, INDEX, FloatType, IntegerType, MemRefType, Type, VectorType
from spvcheck.ir.kernel import extents, is_memref, shape_of
from spvcheck.ir.printer import dictionary
from spvcheck.ir.program import Attributes, Operation, Value, listed
from spvcheck.semantics.ops.attributes import Hints, numbered
from spvcheck.semantics.ops.definition import Form, OpDef, bits, float_format, moving, wrap
from spvcheck.semantics.ops.floats import FLOAT_MEANINGS, MIN_AND_MAX, prove_step
from spvcheck.semantics.ops.integers import INTEGER_MEANINGS, INTEGER_OPERATIONS
from spvcheck.semantics.ops.interfaces import Access, Builder, Evaluator, Machine, Prover, held
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import are_indices, are_vectors, lanes_of, spell_uniform

BUFFER, GENERIC, WORKGROUP, UNIFORM, FUNCTION, PUSH_CONSTANT = None, 1, 3, 4, 6, 7
"""Memory spaces by number, which every release reads."""
PHYSICAL = 11
"""Older releases know PhysicalStorageBuffer only by its name."""

_INTEGER_ATOMICS = {
    "addi": "addi", "ori": "ori", "andi": "andi", "maxs": "maxsi", "maxu": "maxui",
    "mins": "minsi", "minu": "minui", "muli": "muli", "assign": "", "xori": "xori",
}  # fmt: skip
USUAL_ATOMICS = tuple(_INTEGER_ATOMICS)[:7]
"""MLIR declines the others."""
_FLOAT_ATOMICS = ("addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf")
_COMMUTING = ("addi", "muli", "andi", "ori", "xori", "maxs", "maxu", "mins", "minu")
_KINDS = (*_INTEGER_ATOMICS, *_FLOAT_ATOMICS)
_KIND = numbered("kind", "i64", " ".join(sorted(_KINDS)), _KINDS)
_OLDER_KIND = numbered(
    "kind",
    "i64",
    "addf addi assign maximumf maxs maxu minimumf mins minu mulf muli ori andi maxnumf minnumf xori",
    _KINDS,
)
_ATOMIC_XOR = Form("atomic xor", 22, "%r = memref.atomic_rmw xori %x, %m[%i] : (i32, memref<4xi32>) -> i32")
_HINTS = Hints(("nontemporal", "alignment"))
NONTEMPORAL = (("nontemporal", "true"),)
_ALIGNMENT = Hints(("alignment",))
LOADS_AND_STORES = "loads and stores"
"""The group of the accesses to one whole element, for all of which one place computes the address."""


def _load(m: Evaluator, op: Operation, memory: Array, *indices: Array) -> Array:
    return m.read(memory, indices, m.written(memory))


def _store(m: Evaluator, op: Operation, value: Array, memory: Array, *indices: Array) -> tuple[()]:
    m.write(memory, indices, value, m.written(memory))
    return ()


def _atomic(m: Machine, op: Operation, value: Array, memory: Array, *indices: Array) -> Array:
    kind, old = _KIND.of(op), _load(m, op, memory, *indices)

    def on_integers(a: Array, b: Array) -> Array:
        exact = INTEGER_MEANINGS[_INTEGER_ATOMICS[kind]](bits(m, op.result, a), bits(m, op.result, b))
        return wrap(exact, m.width(op.result.type))

    if kind == "assign":
        new = value
    elif isinstance(type_ := op.result.type, FloatType):
        on_floats = partial(FLOAT_MEANINGS[kind], float_format(op.result))
        new = m.in_range(type_, m.computed(on_floats, m.in_range(type_, old), value))
    else:
        new = m.computed(on_integers, old, value)
    _store(m, op, new, memory, *indices)
    return old


def _prove_atomic(m: Prover, op: Operation, value: Array, memory: Array, *indices: Array) -> Array:
    kind, old = _KIND.of(op), _load(m, op, memory, *indices)
    if kind in _FLOAT_ATOMICS:
        value = held(m.computed(partial(prove_step, m, op, kind), old[0], value[0]))
    elif kind != "assign":
        value = held(m.computed(INTEGER_OPERATIONS[_INTEGER_ATOMICS[kind]], old[0], value[0]))
    _store(m, op, value, memory, *indices)
    return old


def _update(meaning: Callable[..., Array], m: Evaluator, op: Operation, *operands: Array) -> Array:
    return m.update(op, meaning, *operands, commutes=_KIND.of(op) in _COMMUTING)


def _run_of(op: Operation, vector: Value, indices: Sequence[Array]) -> list[Sequence[Array]] | None:
    """The indices of each lane, or None where the memref's elements are the vectors themselves."""
    (memref,) = (value.type for value in op.operands if isinstance(value.type, MemRefType))
    if memref.element == vector.type:
        return None
    return [[*indices[:-1], indices[-1] + lane] for lane in range(extents(vector.type)[0])]


def _vector_load(m: Evaluator, op: Operation, memory: Array, *indices: Array) -> Array:
    if (lanes := _run_of(op, op.result, indices)) is None:
        return _load(m, op, memory, *indices)
    return np.stack([_load(m, op, memory, *lane) for lane in lanes], axis=1)


def _vector_store(m: Evaluator, op: Operation, value: Array, memory: Array, *indices: Array) -> tuple[()]:
    if (lanes := _run_of(op, op.operands[0], indices)) is None:
        return _store(m, op, value, memory, *indices)
    for number, lane in enumerate(lanes):
        _store(m, op, value[:, number], memory, *lane)
    return ()


def _hints(b: Builder) -> Attributes:
    """They become memory operands. Releases that do not know one take it for any other attribute."""
    return b.pick(((), (), NONTEMPORAL, (("alignment", "1 : i64"),))) if b.unrestricted else ()


def _build_load(b: Builder, op: OpDef) -> None:
    memref = b.memref(access="read")
    b.emit(op.name, b.place(memref, "read"), [memref.element], _hints(b))


def _build_store(b: Builder, op: OpDef) -> None:
    memref = b.memref(access="write")
    b.emit(op.name, [b.value(memref.element), *b.place(memref, "write")], [], _hints(b))


def _build_atomic(b: Builder, op: OpDef) -> None:
    if b.unrestricted and b.pick((False, True)):
        kinds = [kind for kind in _FLOAT_ATOMICS if b.offers(f"arith.{kind}")] or ["addf"]
        return _emit_atomic(b, op, b.floating(), b.pick(kinds))
    integer = b.integer(index=False)
    assert isinstance(integer, IntegerType)
    kinds = [kind for kind in _INTEGER_ATOMICS if kind != "xori" or b.offers(_ATOMIC_XOR.name)]
    return _emit_atomic(b, op, integer, b.pick(kinds if b.unrestricted else USUAL_ATOMICS))


def _emit_atomic(b: Builder, op: OpDef, element: IntegerType | FloatType, kind: str) -> None:
    b.emit(op.name, [b.value(element), *b.place(b.memref(element), "update")], [element], kind)


def subscripts(op: Operation) -> tuple[Value, ...]:
    """The indices of an access."""
    return op.operands[[*map(is_memref, op.operands), True].index(True) + 1 :]


def _accesses(op: Operation, *, lanes: bool = False) -> bool:
    """Whether it reads or writes an element; with `lanes`, a vector that may also be a run of elements."""
    place = op.operands[-1 - len(subscripts(op)) :]
    memref, data = place[0].type, (*op.operands[: -len(place)], *op.results)
    if (
        not isinstance(memref, MemRefType)
        or len(shape_of(memref)) != len(place) - 1
        or not are_indices(place[1:])
    ):
        return False
    run = (
        lanes and len(place) > 1 and len(lanes_of(data[0])[0]) == 1 and lanes_of(data[0])[1] == memref.element
    )
    return run or (all(one.type == memref.element for one in data) and (not lanes or are_vectors(*data)))


def _verify_atomic(op: Operation) -> bool:
    return _accesses(op) and isinstance(
        op.result.type, FloatType if _KIND.of(op) in _FLOAT_ATOMICS else IntegerType
    )


def _access(name: str, *parts: Any, **more: Any) -> OpDef:
    """The meaning, which is the last part, serves the prover too unless there is a `symbolic` one."""
    return replace(OpDef(name, *parts, **{"symbolic": parts[-1], **more}), kind="access", controls=subscripts)


def _without_hints(op: Operation) -> list[Operation]:
    return [replace(op, properties=())]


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


def _spell_place(place: Sequence[Value], hints: Attributes = ()) -> str:
    attributes = f" {dictionary(hints)}" if hints else ""
    return f"{place[0]}[{listed(place[1:])}]{attributes} : {place[0].type}"


def _spell_atomic(op: Operation) -> str:
    value, memref, *indices = op.operands
    types = f"({value.type}, {memref.type}) -> {value.type}"
    return f"{_KIND.of(op)} {value}, {memref}[{listed(indices)}] : {types}"


def _is_static(type_: Type) -> bool:
    return isinstance(type_, MemRefType) and "?" not in str(type_)


def _allocator(name: str, space: int) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        element = b.scalar() if b.unrestricted else b.pick((I32, b.floating()))
        local = MemRefType(b.pick(((4,), (1,), (2, 3), ())), element, None, space)
        if b.pick((False, False, True)):
            (memref,) = b.emit(name, [], [local], (("alignment", f"{b.pick((16, 4, 64))} : i64"),))
            place = [memref, *(b.value(INDEX, (0, size - 1)) for size in shape_of(local))]
            b.emit("memref.store", [b.value(element), *place], [])
            b.emit("memref.load", place, [element])
        else:
            b.emit("memref.load", b.place(local, "read"), [element])

    def spell(op: Operation) -> str:
        hints = _ALIGNMENT.of(op)
        return f"(){f' {dictionary(hints)}' if hints else ''} : {op.result.type}"

    return moving(
        name,
        spell,
        lambda op: not op.operands and _is_static(op.result.type),
        build,
        lambda m, op: m.allocate(op.result.type),
        kind="allocation",
        attribute=_ALIGNMENT,
        plainer=lambda op: [op.set("alignment", None)] if _ALIGNMENT.of(op) else [],
        derived=lambda op: ((SEGMENTS, "array<i32: 0, 0>"),),
    )


_ALLOCATORS = {
    WORKGROUP: _allocator("memref.alloc", WORKGROUP),
    FUNCTION: _allocator("memref.alloca", FUNCTION),
}


def allocator_of(type_: Type) -> OpDef | None:
    """The op that makes a memref of this type in a kernel. None if only the host can supply one."""
    return (
        _ALLOCATORS.get(type_.space)
        if isinstance(type_, MemRefType) and isinstance(type_.space, int)
        else None
    )


def _build_dealloc(b: Builder, op: OpDef) -> None:
    """On a memref of its own, which nothing can use afterwards."""
    element = b.pick((b.integer(index=b.unrestricted), b.floating()))
    (memref,) = b.emit("memref.alloc", [], [MemRefType((2,), element, None, WORKGROUP)])
    place = [memref, b.value(INDEX, (0, 1))]
    b.emit("memref.store", [b.value(element), *place], [])
    b.emit("memref.load", place, [element])
    b.emit(op.name, [memref], [])


_SCALAR: dict[str, Any] = {"attribute": _HINTS, "group": LOADS_AND_STORES, "plainer": _without_hints}
# So many forms of these are refused that a kernel with several would hardly ever compile.
_VECTOR: dict[str, Any] = {
    "attribute": _HINTS,
    "group": "vector loads and stores",
    "uses": 1,
    "one_width": True,
}

OPS = [
    _access(
        "memref.load",
        lambda op: _spell_place(op.operands, _HINTS.of(op)),
        _accesses,
        _build_load,
        _load,
        access="read",
        **_SCALAR,
    ),
    _access(
        "memref.store",
        lambda op: f"{op.operands[0]}, {_spell_place(op.operands[1:], _HINTS.of(op))}",
        _accesses,
        _build_store,
        _store,
        access="write",
        **_SCALAR,
    ),
    _access(
        "memref.atomic_rmw",
        _spell_atomic,
        _verify_atomic,
        _build_atomic,
        partial(_update, _atomic),
        symbolic=partial(_update, _prove_atomic),
        attribute=_KIND,
        access="update",
        one_width=True,
        forms=(_ATOMIC_XOR,),
        spellings=MIN_AND_MAX,
        older=(21, _OLDER_KIND),
    ),
    *_ALLOCATORS.values(),
    moving(
        "memref.dealloc",
        spell_uniform,
        lambda op: is_memref(*op.operands),
        _build_dealloc,
        lambda m, op, memory: (),
        access="write",
    ),
]

VECTOR_OPS = [
    _access(
        "vector.load",
        lambda op: f"{_spell_place(op.operands, _HINTS.of(op))}, {op.result.type}",
        partial(_accesses, lanes=True),
        _build_vector_load,
        _vector_load,
        access="read",
        **_VECTOR,
    ),
    _access(
        "vector.store",
        lambda op: f"{op.operands[0]}, {_spell_place(op.operands[1:], _HINTS.of(op))}, {op.operands[0].type}",
        partial(_accesses, lanes=True),
        _build_vector_store,
        _vector_store,
        access="write",
        **_VECTOR,
    ),
]
