"""Kernels as users write them: tiled products, reductions, scans, stencils and normalizations.

Shapes, tiles and types are drawn. None has a race, a divergent barrier or an access out of bounds.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial, reduce
from itertools import product

import numpy as np

from spvcheck.ir.builtin import (
    F16,
    F32,
    I1,
    I8,
    I16,
    I32,
    INDEX,
    FloatType,
    MemRefType,
    ScalarType,
    Type,
    VectorType,
)
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase, Launch, scalar_of
from spvcheck.ir.parser import types_named
from spvcheck.ir.program import Value
from spvcheck.ir.target import Target
from spvcheck.semantics.host_buffers import native_half
from spvcheck.semantics.ops import reals
from spvcheck.semantics.ops.launch import BARRIER
from spvcheck.semantics.ops.memory import PUSH_CONSTANT, WORKGROUP
from spvcheck.semantics.ops.syntax import like
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernel_builder import KernelBuilder, choose, pick
from spvcheck.strategies.kernels import lowerable

_SCALARS = types_named("f32 i32 f32 i8 f16 i16 f32 i64 f64")
_WIDER: dict[ScalarType, ScalarType] = {I8: I32, I16: I32, F16: F32}
_FOLDS = {False: ("addi", "maxsi", "minui", "xori", "muli"), True: ("addf", "maximumf", "minimumf")}
"""For integers and for floats: the ops that reductions and scans combine with."""
_YIELD = "scf.yield"


class _Writer:
    """Buffers hold the `stored` type, and the kernel computes in its `element` type, which may be wider."""

    def __init__(self, b: KernelBuilder, stored: Type, element: Type) -> None:
        self.b, self.pick, self.stored, self.element = b, b.pick, stored, element
        self.floats = isinstance(scalar_of(element), FloatType)
        self.add, self.multiply = (
            partial(self.arith, name + ("f" if self.floats else "i")) for name in ("add", "mul")
        )

    def arith(self, name: str, a: Value, b: Value | float) -> Value:
        return self.b.emit(f"arith.{name}", [a, self._operand(b, a.type)], [a.type])[0]

    def test(self, predicate: str, a: Value, b: Value | int) -> Value:
        return self.b.emit("arith.cmpi", [a, self._operand(b, a.type)], [I1], predicate)[0]

    def _operand(self, given: Value | float, type_: Type) -> Value:
        return given if isinstance(given, Value) else self.number(given, type_)

    def number(self, number: float, type_: Type = INDEX) -> Value:
        if isinstance(scalar := scalar_of(type_), FloatType):
            (number,) = reals.format_of(scalar).to_bits(np.array([number], float))
        return self.b.constant(type_, int(number))

    def id(self, kind: str, axis: str = "x") -> Value:
        return self.b.emit(f"gpu.{kind}_id", [], [INDEX], axis)[0]

    def input(self, *shape: int) -> Value:
        return self.b.argument(MemRefType(shape, self.stored))

    def array(self, *shape: int, space: int | None = None) -> Value:
        return self.b.argument(MemRefType(shape, self.element, None, space))

    def load(self, memref: Value, *indices: Value) -> Value:
        assert isinstance(memref.type, MemRefType)
        (value,) = self.b.emit("memref.load", [memref, *indices], [memref.type.element])
        if value.type == self.element:
            return value
        return self.b.emit("arith.extf" if self.floats else "arith.extsi", [value], [self.element])[0]

    def store(self, value: Value, memref: Value, *indices: Value) -> None:
        self.b.emit("memref.store", [value, memref, *indices], [])

    def barrier(self) -> None:
        self.b.emit(BARRIER, [], [])

    def when(self, condition: Value, body: Callable[[], object]) -> None:
        def nothing() -> list[Value]:
            body()
            return []

        self.b.emit("scf.if", [condition], [], regions=[self.b.region([], nothing, _YIELD), ()])

    def either(self, condition: Value, body: Callable[[], Value], other: Value) -> Value:
        regions = [self.b.region([], lambda: [body()], _YIELD), self.b.region([], lambda: [other], _YIELD)]
        return self.b.emit("scf.if", [condition], [other.type], regions=regions)[0]

    def fold(self, low: Value | int, high: int, step: int, start: Value, body: Callable[..., Value]) -> Value:
        """A loop whose body takes the counter and the value so far."""
        bounds = [self._operand(bound, INDEX) for bound in (low, high, step)]
        region = self.b.region([INDEX, start.type], lambda *values: [body(*values)], _YIELD)
        return self.b.emit("scf.for", [*bounds, start], [start.type], "", [region])[0]

    def rounds(self, count: int, start: Value, body: Callable[[Value, Value], Value]) -> Value:
        """Likewise from 0, and half of the time unrolled."""
        if self.pick((False, True)):
            return self.fold(0, count, 1, start, body)
        return reduce(lambda value, number: body(self.number(number), value), range(count), start)

    def combiner(self) -> Callable[[Value, Value], Value]:
        return partial(
            self.arith, self.pick([one for one in _FOLDS[self.floats] if self.b.offers(f"arith.{one}")])
        )

    def tree(self, value: Value, size: int, combine: Callable[[Value, Value], Value]) -> Value:
        """Combines the values of a workgroup whose size is a power of 2. All invocations get the result."""
        own, shared = self.id("thread"), self.array(size, space=WORKGROUP)

        def halve(level: Value, _: Value) -> Value:
            half = self.arith("shrui", self.number(size // 2), level)

            def meet() -> None:
                other = self.load(shared, self.arith("addi", own, half))
                self.store(combine(self.load(shared, own), other), shared, own)

            self.when(self.test("ult", own, half), meet)
            self.barrier()
            return half

        self.store(value, shared, own)
        self.barrier()
        self.rounds(size.bit_length() - 1, own, halve)
        return self.load(shared, self.number(0))


def _tiled_product(w: _Writer) -> Launch:
    """With tiles in workgroup memory, which are padded with zeros where the sizes are no multiples."""
    tile, ragged, transposed = w.pick((2, 4, 3)), w.pick((0, 1)), w.pick((False, True))
    groups = w.pick((1, 2)), w.pick((1, 2)), 1
    columns, rows, depth = (count * tile - ragged for count in (*groups[:2], w.pick((2, 1, 3))))
    sizes = (columns, depth) if transposed else (depth, columns)
    left, right, result = w.input(rows, depth), w.input(*sizes), w.array(rows, columns)
    x, y, column, row = (w.id(kind, axis) for kind in ("thread", "global") for axis in "xy")
    tiles, zero = [w.array(tile, tile, space=WORKGROUP) for _ in range(2)], w.number(0, w.element)

    def inside(place: Sequence[Value], shape: Sequence[int]) -> Value:
        return w.arith("andi", *map(partial(w.test, "ult"), place, shape))

    def fetch(memref: Value, place: Sequence[Value], shape: Sequence[int]) -> Value:
        load = partial(w.load, memref, *place)
        return w.either(inside(place, shape), load, zero) if ragged else load()

    def term(k: Value, total: Value) -> Value:
        return w.add(total, w.multiply(w.load(tiles[0], y, k), w.load(tiles[1], k, x)))

    def step(start: Value, total: Value) -> Value:
        w.store(fetch(left, (row, w.arith("addi", start, x)), (rows, depth)), tiles[0], y, x)
        k = w.arith("addi", start, y)
        w.store(fetch(right, (column, k) if transposed else (k, column), sizes), tiles[1], y, x)
        w.barrier()
        total = w.rounds(tile, total, term)
        w.barrier()
        return total

    total = w.fold(0, depth, tile, zero, step)
    w.when(inside((row, column), (rows, columns)), partial(w.store, total, result, row, column))
    return Launch((tile, tile, 1), groups)


def _reduction(w: _Writer) -> Launch:
    """Each workgroup reduces a row: by strides, and then as a tree."""
    size, rows, combine = w.pick((4, 2, 8, 16)), w.pick((1, 2, 3)), w.combiner()
    length = 2 * size + w.pick((0, 1, size, size + 3))
    data, result, row, own = w.input(rows, length), w.array(rows), w.id("block"), w.id("thread")
    first, start = w.load(data, row, own), w.arith("addi", own, size)
    part = w.fold(start, length, size, first, lambda at, value: combine(value, w.load(data, row, at)))
    total = w.tree(part, size, combine)
    # Without the guard, all invocations store the same value.
    if w.pick((True, True, False)):
        w.when(w.test("eq", own, 0), partial(w.store, total, result, row))
    else:
        w.store(total, result, row)
    return Launch((size, 1, 1), (rows, 1, 1))


def _scan(w: _Writer) -> Launch:
    """Each workgroup's inclusive scan, by doubling distances."""
    size, count, combine = w.pick((4, 2, 8, 5, 7)), w.pick((1, 2, 3)), w.combiner()
    data, result, shared = w.input(size * count), w.array(size * count), w.array(size, space=WORKGROUP)
    own, place = w.id("thread"), w.id("global")

    def double(level: Value, value: Value) -> Value:
        distance = w.arith("shli", w.number(1), level)
        w.store(value, shared, own)
        w.barrier()
        reaches = w.test("uge", own, distance)
        made = w.either(
            reaches, lambda: combine(w.load(shared, w.arith("subi", own, distance)), value), value
        )
        w.barrier()
        return made

    w.store(w.rounds((size - 1).bit_length(), w.load(data, place), double), result, place)
    return Launch((size, 1, 1), (count, 1, 1))


def _stencil(w: _Writer) -> Launch:
    """A weighted sum of neighbours in one or two dimensions, clamped or wrapped at the borders."""
    rank, wraps = w.pick((1, 2)), w.pick((False, True))
    sizes, counts = ([w.pick(options) for _ in range(rank)] for options in ((2, 3, 4), (1, 2)))
    shape = [size * count for size, count in zip(sizes, counts, strict=True)]
    steps = [one for one in product((-1, 0, 1), repeat=rank) if one.count(0) >= rank - 1]
    data, result = w.input(*shape), w.array(*shape)
    weights = w.array(len(steps), space=PUSH_CONSTANT if w.element in (F32, I32) and w.pick((0, 1)) else None)
    centre = [w.id("global", axis) for axis in "xy"[:rank]]

    def neighbour(index: Value, step: int, size: int) -> Value:
        if not step:
            return index
        if wraps:
            return w.arith("remui", w.arith("addi", index, size + step), size)
        return w.arith("minsi", w.arith("maxsi", w.arith("addi", index, step), 0), size - 1)

    terms = (
        w.multiply(w.load(weights, w.number(number)), w.load(data, *map(neighbour, centre, step, shape)))
        for number, step in enumerate(steps)
    )
    w.store(reduce(w.add, terms), result, *centre)
    (x, y, *_), (i, j, *_) = (*sizes, 1), (*counts, 1)
    return Launch((x, y, 1), (i, j, 1))


def _normalization(w: _Writer) -> Launch:
    """A softmax, an RMS norm or a layer norm of each row. Integers only have their greatest taken away."""
    size, rows = w.pick((4, 2, 8)), w.pick((1, 2, 3))
    data, result, row, own = w.input(rows, size), w.array(rows, size), w.id("block"), w.id("thread")
    x, form = w.load(data, row, own), w.pick(("softmax", "rms", "layer"))

    def mean(value: Value) -> Value:
        return w.multiply(w.tree(value, size, w.add), 1 / size)

    if not w.floats:
        made = w.arith("subi", x, w.tree(x, size, partial(w.arith, "maxsi")))
    elif form == "softmax":
        shifted = w.arith("subf", x, w.tree(x, size, partial(w.arith, "maximumf")))
        (power,) = w.b.emit("math.exp", [shifted], [x.type])
        made = w.arith("divf", power, w.tree(power, size, w.add))
    else:
        x = w.arith("subf", x, mean(x)) if form == "layer" else x
        (scale,) = w.b.emit("math.rsqrt", [w.add(mean(w.multiply(x, x)), 2**-6)], [x.type])
        made = w.multiply(x, scale)
    w.store(made, result, row, own)
    return Launch((size, 1, 1), (rows, 1, 1))


ALGORITHMS = {
    "tiled product": _tiled_product,
    "reduction": _reduction,
    "scan": _scan,
    "stencil": _stencil,
    "normalization": _normalization,
}


@st.composite
def algorithm_kernels(
    draw: st.DrawFn, target: Target, without: Collection[str] = (), names: Sequence[str] = tuple(ALGORITHMS)
) -> KernelCase:
    """Buffers of emulated halves are left out: a fault in their layout would hide all others."""
    b = KernelBuilder(partial(choose, draw), without=without)
    scalar = b.pick(
        [one for one in lowerable(_SCALARS, target, Options()) if one != F16 or native_half(target)]
    )
    lanes = b.pick((0, 0, 0, 2, 4)) if scalar.width == 32 else 0
    stored = VectorType((lanes,), scalar) if lanes else scalar
    element = like(stored, b.pick((scalar, _WIDER.get(scalar, scalar))))
    launch = ALGORITHMS[b.pick(names)](_Writer(b, stored, element))
    return b.case((), target, seed=pick(draw, range(2**16)), launch=launch)
