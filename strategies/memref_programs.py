"""Strategies for programs that hold memrefs wherever one can stand."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from spvcheck.ir.builtin import (
    F32,
    I1,
    I8,
    I32,
    INDEX,
    FunctionType,
    MemorySpace,
    MemRefType,
    OpaqueAttr,
    Size,
    StorageClassAttr,
    StridedLayout,
    TupleType,
    VectorType,
)
from spvcheck.ir.program import Block, Operation, Value, function, module, signature
from spvcheck.ir.spirv_module import Client, SpacesCase
from spvcheck.ir.target import PRESETS, Target
from spvcheck.strategies import combinators as st
from spvcheck.strategies.dialect_types import STORAGE_CLASSES

_COMMON: st.SearchStrategy[MemorySpace] = st.sampled_from((None, 1, 3, 4, 5, 6, 7))
_UNCOMMON: st.SearchStrategy[MemorySpace] = st.one_of(
    st.integers(2, 24),
    st.builds(int.__add__, st.sampled_from((2**8, 2**16, 2**31, 2**32, 2**62, -(2**32))), st.integers(0, 7)),
    st.builds(
        OpaqueAttr,
        st.builds("{} : {}".format, st.integers(1, 7), st.sampled_from(("i32", "ui32", "si8", "index"))),
    ),
    st.builds(OpaqueAttr, st.sampled_from(('"shared"', "#gpu.address_space<workgroup>"))),
    st.builds(StorageClassAttr, st.sampled_from(STORAGE_CLASSES)),
)
_SHAPES: tuple[tuple[Size, ...] | None, ...] = ((2,), (), (3, 4), (0,), (None,), (2, None), None)
_CLIENTS: tuple[Client, ...] = ("vulkan", "opencl")
_TARGETS = (
    None, None, None, PRESETS["vulkan1.1"], PRESETS["opencl"], Target((1, 0), frozenset({"Int8"})),
    Target((1, 0), frozenset({"Shader", "Kernel"})),
)  # fmt: skip


def _private(op_name: str, name: str) -> Operation:
    return Operation(op_name, attributes=(("sym_name", f'"{name}"'), ("sym_visibility", '"private"')))


def declaration(name: str, inputs: Iterable[object] = (), results: Iterable[object] = ()) -> Operation:
    return replace(_private("func.func", name), regions=((),)).set(
        "function_type", signature(inputs, results)
    )


def _within(module_name: str, name: str, op: Operation) -> Operation:
    return Operation(module_name).set("sym_name", f'"{name}"').holding([op])


def _cast(memref: Value) -> Operation:
    return Operation("builtin.unrealized_conversion_cast", results=(memref,))


def _call(name: str, memref: Value) -> Operation:
    call = Operation("func.call", (memref,), (Value(memref.id + 1, memref.type),))
    return function(name, [memref], [call.set("callee", f"@{name}")], call.results)


def _nested(name: str, memref: Value) -> Operation:
    condition, op = Value(memref.id + 1, I1), _cast(memref)
    for _ in range(2):
        op = Operation("scf.if", (condition,), regions=((Block((), (op, Operation("scf.yield"))),), ()))
    return function(name, [condition], [op])


def _carried(name: str, memref: Value) -> Operation:
    bound, counter = (Value(memref.id + number, INDEX) for number in (1, 2))
    inside, result = (Value(memref.id + number, memref.type) for number in (3, 4))
    body = Block((counter, inside), (Operation("scf.yield", (inside,)),))
    loop = Operation("scf.for", (bound, bound, bound, memref), (result,), regions=((body,),))
    return function(name, [bound, memref], [loop])


def _second_block(name: str, memref: Value, *, reachable: bool) -> Operation:
    plain = function(name, [memref] if reachable else [], [])
    branch = Block((memref,), (Operation("cf.br", (memref,), successors=("^next",)),))
    second = Block((Value(memref.id + 1, memref.type),), (Operation("func.return"),), "^next")
    return replace(plain, regions=((branch if reachable else plain.entry, second),))


def _kernel(name: str, memref: Value) -> Operation:
    body = Block((memref,), (Operation("gpu.return"),))
    kernel = replace(function("inner", [memref], []), name="gpu.func", regions=((body,),))
    return _within("gpu.module", name, kernel.set("kernel", ""))


def _allocation(name: str, memref: Value) -> Operation:
    return function(
        name, [], [Operation("memref.alloc", (), (memref,)), Operation("memref.dealloc", (memref,))]
    )


_FUNCTION = StorageClassAttr("Function")
PLACES: Mapping[str, Callable[[str, Value], Operation]] = {
    "argument": lambda name, m: declaration(name, [m.type]),
    "result": lambda name, m: declaration(name, ["tensor<2xf32>", "vector<3xi8>"], [INDEX, m.type]),
    "call": _call,
    "op result": lambda name, m: function(name, [], [_cast(m)]),
    "allocation": _allocation,
    "copy": lambda name, m: function(name, [m], [Operation("memref.copy", (m, m))]),
    "nested region": _nested,
    "nested module": lambda name, m: _within("builtin.module", name, declaration("inner", [m.type])),
    "carried value": _carried,
    "block argument": lambda name, m: _second_block(name, m, reachable=True),
    "unreachable block": lambda name, m: _second_block(name, m, reachable=False),
    "kernel argument": _kernel,
    "global": lambda name, m: _private("memref.global", name).set("type", str(m.type)),
    "type attribute": lambda name, m: declaration(name).set("user.note", str(m.type)),
    "array attribute": lambda name, m: declaration(name).set("user.note", f"[3, {{inner = {m.type}}}]"),
    "argument attribute": lambda name, m: declaration(name, [I32]).set(
        "arg_attrs", f"[{{user.note = {m.type}}}]"
    ),
    "tuple": lambda name, m: declaration(name, [TupleType((I32, m.type))]),
    "function type": lambda name, m: declaration(name, [FunctionType((m.type,), (I32,))]),
    "memref element": lambda name, m: declaration(name, [MemRefType((7,), m.type, None, _FUNCTION)]),
}
"""Each gives a symbol of that name which holds the memref. It may use the next few ids for values."""


def program(sites: Iterable[tuple[str, MemRefType]]) -> Operation:
    """A module with each memref in its place."""
    return module(PLACES[place](f"site{n}", Value(8 * n, type)) for n, (place, type) in enumerate(sites))


@st.composite
def _sites(draw: st.DrawFn) -> tuple[str, MemRefType]:
    place = draw(st.sampled_from(tuple(PLACES)))
    static = place in ("allocation", "global")
    shape = draw(st.sampled_from(_SHAPES[:4] if static else _SHAPES))
    layout = None
    if shape and not static and draw(st.rarely(4)):
        layout = StridedLayout((*[None] * (len(shape) - 1), 2), draw(st.sampled_from((0, 5, None))))
    element = draw(st.sampled_from((F32, I8, I1, INDEX, VectorType((4,), F32))))
    return place, MemRefType(shape, element, layout, draw(_UNCOMMON if draw(st.rarely(3)) else _COMMON))


def memref_programs() -> st.SearchStrategy[SpacesCase]:
    """A few memrefs with mapped and unmapped memory spaces, a client API, and perhaps a target."""
    programs = st.builds(program, st.lists(_sites(), min_size=1, max_size=3))
    return st.builds(SpacesCase, programs, st.sampled_from(_TARGETS), st.sampled_from(_CLIENTS))
