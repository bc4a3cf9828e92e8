"""Ops on cooperative matrices. `matrix_kernels` draws them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf, prod
from typing import Any

import numpy as np

from spvcheck.ir.builtin import (
    F16,
    F32,
    F64,
    I32,
    FloatType,
    IntegerType,
    MemRefType,
    MmaMatrixType,
    ScalarType,
    StridedLayout,
    Type,
    VectorType,
)
from spvcheck.ir.kernel import scalar_of, shape_of
from spvcheck.ir.printer import dictionary
from spvcheck.ir.program import Attributes, Operation, Value, listed, types_of
from spvcheck.semantics.ops import casts, floats, integers
from spvcheck.semantics.ops.attributes import Hints, keywords
from spvcheck.semantics.ops.definition import Form, OpDef
from spvcheck.semantics.ops.interfaces import Machine
from spvcheck.semantics.ops.matrix_shares import Subgroups, TileAccess
from spvcheck.semantics.ops.matrix_shares import Tile as Tile
from spvcheck.semantics.ops.memory import subscripts
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import are_indices, type_list

SI8, UI8 = IntegerType(8, "s"), IntegerType(8, "u")
ELEMENT_TYPES = (F32, F16, I32, SI8, UI8, F64)
MOST_ELEMENTS = 1 << 14

STEPS = {
    "addf": "addf", "subf": "subf", "mulf": "mulf", "divf": "divf", "negatef": "negf", "extf": "extf",
    "maxf": "maximumf", "minf": "minimumf",
    "addi": "addi", "subi": "subi", "muli": "muli", "divs": "divsi", "divu": "divui", "negates": "subi",
}  # fmt: skip
"""For each elementwise op, the op of the arith dialect that it does to an element."""
UNARY = ("negatef", "negates", "extf")

TRANSPOSED, MORE_STEPS = Form("transposed matrices", 16), Form("matrix ops beyond addf and mulf", 16)
FROM_VECTORS, IN_LOOPS = Form("matrices in memrefs of vectors", 16), Form("matrices in loops", 19)
INTEGERS, EXTF = Form("matrices of integers", 17), Form("extf of matrices", 19)
DOUBLES = Form("matrices of f64", 22)

_ARITH = {entry.name: entry for entry in (*integers.OPS, *floats.OPS, *casts.OPS)}
_STEP = keywords("opType", "#gpu<mma_element_wise {}>", STEPS)
_TRANSPOSES = Hints(("a_transpose", "b_transpose"))
"""They only say how the operands were loaded."""


class _TileAttributes:
    names = ("leadDimension", "transpose")

    def of(self, op: Operation) -> Tile:
        return Tile(int((op.get("leadDimension") or "").split()[0]), op.get("transpose") is not None)

    def written(self, value: Tile, results: Sequence[Type]) -> Attributes:
        return (("leadDimension", f"{value.stride} : index"), *[("transpose", "")] * value.transposed)


TILE = _TileAttributes()


def matrix_of(op: Operation) -> MmaMatrixType:
    """The type of the first matrix among its results and operands."""
    for type_ in types_of((*op.results, *op.operands)):
        if isinstance(type_, MmaMatrixType):
            return type_
    raise ValueError("it has no matrix")


def stored_as(element: ScalarType) -> ScalarType:
    """A memref that holds a matrix has signless integers."""
    return IntegerType(element.width) if isinstance(element, IntegerType) else element


def _load(m: Machine, op: Operation, memory: Array, *indices: Array) -> Array:
    access = TileAccess(m, op, matrix_of(op), TILE.of(op), indices)
    return access.loaded([m.read(memory, place, m.written(memory)) for place in access.places()])


def _store(m: Machine, op: Operation, matrix: Array, memory: Array, *indices: Array) -> tuple[()]:
    access, memref = TileAccess(m, op, matrix_of(op), TILE.of(op), indices), op.operands[1].type
    assert isinstance(memref, MemRefType)
    for place, element in zip(access.places(), access.stored(matrix, memref.element), strict=True):
        m.write(memory, place, element, m.written(memory))
    return ()


def _arith(m: Machine, name: str, given: ScalarType, made: ScalarType, *operands: Array) -> Array:
    """What that op of the arith dialect makes of each element."""
    entry = _ARITH[f"arith.{name}"]
    assert entry.meaning
    op = entry.make([Value(-1, given)] * len(operands), [Value(-1, made)])
    results: Array = m.computed(partial(entry.meaning, m, op), *operands)
    return m.in_range(made, results) if isinstance(made, FloatType) else results


def _converted(m: Machine, given: ScalarType, made: ScalarType, elements: Array) -> Array:
    if given == made:
        return elements
    if isinstance(given, IntegerType):
        return _arith(m, "extsi" if given == SI8 else "extui", given, made, elements)
    assert isinstance(given, FloatType)
    assert isinstance(made, FloatType)
    return _arith(m, "extf" if given.width < made.width else "truncf", given, made, elements)


def _compute(m: Machine, op: Operation, a: Array, b: Array, c: Array) -> Array:
    """Vulkan leaves the precision open. Products get the least among the matrices, and sums the result's."""
    subgroups, left, right, total = Subgroups(m), *map(_type, op.operands)
    kind, factor = "i", total.element
    if isinstance(total.element, FloatType):
        kind, factor = "f", min((one.element for one in (left, right, total)), key=lambda one: one.width)
    a, b = _converted(m, left.element, factor, a), _converted(m, right.element, factor, b)
    depth, columns = right.shape
    row, column = np.divmod(subgroups.own(prod(total.shape)), columns)
    for k in range(depth):
        factors = subgroups.fetch(a, row * depth + k), subgroups.fetch(b, k * columns + column)
        product = _converted(m, factor, total.element, _arith(m, f"mul{kind}", factor, factor, *factors))
        c = _arith(m, f"add{kind}", total.element, total.element, c, product)
    return c


def _constant(m: Machine, op: Operation, scalar: Array) -> Array:
    each = Subgroups(m, scalar).own(prod(matrix_of(op).shape)).shape[1]
    return np.repeat(scalar[:, None], each, axis=1)


def _elementwise(m: Machine, op: Operation, *operands: Array) -> Array:
    Subgroups(m)
    if _STEP.of(op) == "negates":
        operands = (np.zeros_like(operands[0]), *operands)
    return _arith(m, STEPS[_STEP.of(op)], _type(op.operands[0]).element, matrix_of(op).element, *operands)


def _insert(m: Machine, op: Operation, scalar: Array, matrix: Array, index: Array) -> Array:
    changed = matrix.copy()
    m.write(changed, [index], scalar)
    return changed


def _type(value: Value) -> MmaMatrixType:
    """Raises ValueError unless it is a matrix that MLIR has, of a size that can be interpreted."""
    type_ = value.type
    if not isinstance(type_, MmaMatrixType) or type_.element not in ELEMENT_TYPES:
        raise ValueError(f"{type_} is no matrix")
    if not 0 < prod(type_.shape) <= MOST_ELEMENTS:
        raise ValueError(f"{type_} is empty or too large")
    return type_


def _span(memref: MemRefType) -> float:
    """From its first element to past its last."""
    shape = shape_of(memref)
    if None in (memref.shape or ()):
        return inf
    if not isinstance(memref.layout, StridedLayout):
        return prod(shape)
    return 1 + sum((size - 1) * (step or 0) for size, step in zip(shape, memref.layout.strides, strict=True))


def _verify_access(op: Operation) -> bool:
    matrix, indices, tile = _type((op.results or op.operands)[0]), subscripts(op), TILE.of(op)
    memref = op.operands[-1 - len(indices)].type
    if not isinstance(memref, MemRefType) or not 0 < len(indices) == len(shape_of(memref)):
        return False
    lanes = memref.element.shape if isinstance(memref.element, VectorType) else (1,)
    strides = memref.layout.strides if isinstance(memref.layout, StridedLayout) else (1,)
    lines, length = matrix.shape[:: -1 if tile.transposed else 1]
    return (
        are_indices(indices)
        and scalar_of(memref) == stored_as(matrix.element)
        and lanes in ((1,), (2,), (4,))
        and length % lanes[0] == 0
        and isinstance(memref.layout, StridedLayout | None)
        and None not in strides
        and strides[-1] == 1
        and 0 <= tile.stride < 2**31
        and (lines - 1) * tile.stride + length // lanes[0] <= _span(memref)
        and (bool(op.results) or matrix.operand == "COp")
    )


def _verify_compute(op: Operation) -> bool:
    a, b, c = map(_type, op.operands)
    if isinstance(c.element, FloatType):
        suited = isinstance(a.element, FloatType) and isinstance(b.element, FloatType)
    else:
        suited = c.element == I32 and {a.element, b.element} <= {SI8, UI8}
    return (
        suited
        and (a.operand, b.operand, c.operand) == ("AOp", "BOp", "COp")
        and (a.shape[1], (a.shape[0], b.shape[1])) == (b.shape[0], c.shape)
        and op.result.type == c
    )


def _verify_elementwise(op: Operation) -> bool:
    step, given, made = _STEP.of(op), _type(op.operands[0]), _type(op.result)
    widens = made.element.width > given.element.width and replace(given, element=made.element) == made
    return (
        types_of(op.operands) == [given] * (1 if step in UNARY else 2)
        and all(isinstance(one.element, FloatType) == step.endswith("f") for one in (given, made))
        and (widens if step == "extf" else given == made)
    )


def _verify_element(scalar: Value, matrix: Value, indices: Sequence[Value]) -> bool:
    is_signless = scalar.type not in (SI8, UI8)
    return is_signless and scalar.type == _type(matrix).element and len(indices) == 1 and are_indices(indices)


def _spell_place(op: Operation) -> str:
    indices = subscripts(op)
    return f"{op.operands[-1 - len(indices)]}[{listed(indices)}] {dictionary(TILE.written(TILE.of(op), ()))}"


def _spell_compute(op: Operation) -> str:
    hints = f" {dictionary(_TRANSPOSES.of(op))}" if _TRANSPOSES.of(op) else ""
    return f"{listed(op.operands)}{hints} : {type_list(op.operands[:2])} -> {op.result.type}"


def _spell_element(matrix: Value, indices: Sequence[Value]) -> str:
    return f"{matrix}[{listed(indices)}]"


def _plainer_tiles(op: Operation) -> Iterator[Operation]:
    """Not transposed, and with no gap between its rows."""
    tile, (rows, columns) = TILE.of(op), matrix_of(op).shape
    for plain in (
        Tile(columns),
        Tile(tile.stride),
        Tile(rows if tile.transposed else columns, tile.transposed),
    ):
        yield replace(op, properties=TILE.written(plain, ()))


def _tile_features(op: Operation) -> Iterator[str]:
    tile = TILE.of(op)
    if tile.transposed:
        yield "`transpose`"
    if tile.stride != matrix_of(op).shape[not tile.transposed]:
        yield "a leadDimension other than the matrix's own"


def _entry(name: str, *parts: Any, **more: Any) -> OpDef:
    entry = OpDef(f"gpu.subgroup_mma_{name}", *parts, **more)
    return replace(entry, group="matrix ops", capabilities=lambda op: ["CooperativeMatrixKHR"])


_ACCESS: dict[str, Any] = {
    "kind": "access",
    "attribute": TILE,
    "controls": subscripts,
    "plainer": _plainer_tiles,
    "features": _tile_features,
    "forms": (TRANSPOSED, FROM_VECTORS, IN_LOOPS, INTEGERS, DOUBLES),
}

LOAD = _entry(
    "load_matrix",
    lambda op: f"{_spell_place(op)} : {op.operands[0].type} -> {op.result.type}",
    _verify_access,
    meaning=_load,
    access="read",
    **_ACCESS,
)
STORE = _entry(
    "store_matrix",
    lambda op: f"{op.operands[0]}, {_spell_place(op)} : {type_list(op.operands[:2])}",
    _verify_access,
    meaning=_store,
    access="write",
    **_ACCESS,
)
COMPUTE = _entry(
    "compute",
    _spell_compute,
    _verify_compute,
    meaning=_compute,
    attribute=_TRANSPOSES,
    plainer=lambda op: [replace(op, properties=())],
    features=lambda op: ["a signed operand"] * any(scalar_of(one.type) == SI8 for one in op.operands),
)
CONSTANT = _entry(
    "constant_matrix",
    lambda op: f"{op.operands[0]} : {op.result.type}",
    lambda op: types_of(op.operands) == [_type(op.result).element] != [F64],
    meaning=_constant,
)
ELEMENTWISE = _entry(
    "elementwise",
    lambda op: f"{_STEP.of(op)} {listed(op.operands)} : ({type_list(op.operands)}) -> {op.result.type}",
    _verify_elementwise,
    meaning=_elementwise,
    attribute=_STEP,
    since=14,
    forms=(MORE_STEPS, EXTF),
)
EXTRACT = _entry(
    "extract_thread_local",
    lambda op: (
        f"{_spell_element(op.operands[0], op.operands[1:])} : {op.operands[0].type} -> {op.result.type}"
    ),
    lambda op: _verify_element(op.result, op.operands[0], op.operands[1:]),
    meaning=lambda m, op, matrix, index: m.read(matrix, [index]),
    controls=lambda op: op.operands[1:],
    since=21,
)
INSERT = _entry(
    "insert_thread_local",
    lambda op: (
        f"{op.operands[0]}, {_spell_element(op.operands[1], op.operands[2:])}"
        f" : {type_list(op.operands[:2])} -> {op.result.type}"
    ),
    lambda op: (
        op.result.type == op.operands[1].type
        and _verify_element(op.operands[0], op.operands[1], op.operands[2:])
    ),
    meaning=_insert,
    controls=lambda op: op.operands[2:],
    since=21,
)

OPS = [LOAD, STORE, COMPUTE, CONSTANT, ELEMENTWISE, EXTRACT, INSERT]
