"""Kernels whose invocations communicate: by subgroup ops, or through memory across barriers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from spvcheck.ir.builtin import F32, I1, I32, INDEX, FloatType, MemRefType, Type, VectorType
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase, Launch, scalar_of
from spvcheck.ir.parser import types_named
from spvcheck.ir.program import Value
from spvcheck.ir.target import Target, with_capabilities
from spvcheck.reference.requirements import is_emulated
from spvcheck.semantics.ops import ENTRIES, collectives, entry_of
from spvcheck.semantics.ops.collectives import ALL_REDUCE, ROTATE, SHUFFLE, SUBGROUP_REDUCE, GroupReduction
from spvcheck.semantics.ops.launch import AXES, BARRIER
from spvcheck.semantics.ops.memory import BUFFER, WORKGROUP
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernel_builder import KernelBuilder, choose, pick
from spvcheck.strategies.kernels import lowerable

_ELEMENTS = types_named("i32 f32 i32 f32 f32 i8 i16 i64 f16 f64")
SUBGROUP_SIZES = (4,) * 20 + (8,) * 8 + (16, 16, 32)
"""Lavapipe needs a process for each size, and lacks the last."""
_OPS = (SUBGROUP_REDUCE,) * 5 + (SHUFFLE,) * 3 + (ALL_REDUCE, ROTATE)
_BITWISE, _OLDER_KINDS = ("and", "or", "xor"), ("add", "mul", "maxsi", "minsi", "maxnumf", "minnumf")
_SEEDS = range(2**16)


class _LaunchBuilder(KernelBuilder):
    """Gives each invocation an element of its own in every buffer."""

    def start(self, launch: Launch) -> None:
        self.launch = launch
        counts = [count * size for count, size in zip(launch.groups, launch.workgroup, strict=True)]
        axes = [axis for axis, count in zip(AXES, counts, strict=True) if count > 1]
        name = "gpu.global_id" if prod(launch.groups) > 1 else "gpu.thread_id"
        self._own = [self.emit(name, [], [INDEX], axis)[0] for axis in axes]
        self._shape = tuple(count for count in counts if count > 1)

    def seldom(self) -> bool:
        return self.pick((False,) * 7 + (True,))

    def load(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        memref = self.argument(MemRefType(self._shape, type_), within)
        return self.emit("memref.load", [memref, *self._own], [type_])[0]

    def keep(self, value: Value) -> None:
        if value.type in (INDEX, I1):
            (value,) = self.emit("arith.extui" if value.type == I1 else "arith.index_cast", [value], [I32])
        self.emit("memref.store", [value, self.argument(MemRefType(self._shape, value.type)), *self._own], [])

    def finish(self, results: Sequence[Value], target: Target, size: int) -> KernelCase:
        """The target gets that size of subgroup, and the capabilities for the ops."""
        for result in results:
            self.keep(result)
        needed = {one for op in self.ops for one in entry_of(op).capabilities(op)}
        target = replace(
            with_capabilities(target, needed), version=max(target.version, (1, 3)), subgroup_size=size
        )
        return self.case((), target, seed=self.pick(_SEEDS), launch=self.launch)


def _elements(target: Target) -> list[Type]:
    """Buffers of emulated floats are laid out wrongly, which would hide all else."""
    types = lowerable(_ELEMENTS, target, Options())
    return [
        one
        for one in types
        if not (isinstance(one, FloatType) and is_emulated(MemRefType((1,), one), target))
    ]


@st.composite
def subgroup_kernels(
    draw: st.DrawFn, target: Target, without: Collection[str] = (), sizes: Sequence[int] = SUBGROUP_SIZES
) -> KernelCase:
    """A few shuffles, reductions or ids."""
    b = _LaunchBuilder(partial(choose, draw), without=without)
    size, name = b.pick(sizes), b.pick([one for one in (*_OPS, "") if b.offers(one)])
    shapes = [(size, 1, 1), (size, 1, 1), (2 * size, 1, 1), (2, size // 2, 2)]
    # A shuffle needs whole subgroups.
    shapes += [] if name in (SHUFFLE, ROTATE) else [(3, 1, 1), (size + 2, 1, 1)]
    b.start(Launch(b.pick(shapes), (2 if b.seldom() else 1, 1, 1)))
    type_: Type = b.pick(_elements(target))
    if not b.offers(collectives.ANY_SHUFFLES.name):
        type_ = b.pick((I32, F32)) if name == SHUFFLE else type_
    elif name in (SHUFFLE, ROTATE, SUBGROUP_REDUCE) and b.seldom():
        type_ = VectorType((b.pick((2, 4)),), scalar_of(type_))
    uniform = b.offers(collectives.UNIFORM.name) and b.pick((False, False, True))
    value = b.load(type_) if name else None
    results: list[Value] = []
    if value is None:
        results += _ids(b)
    elif name in (SHUFFLE, ROTATE):
        for _ in range(b.pick((1, 2, 2, 3))):
            results += (_shuffle if name == SHUFFLE else _rotate)(b, value, size)
    else:
        results += _reductions(b, name, value, size, uniform=uniform)
    return b.finish(results, target, size)


def _two_subgroups(draw: st.DrawFn, without: Collection[str]) -> _LaunchBuilder:
    """With one, a subgroup could not be told from a workgroup."""
    b = _LaunchBuilder(partial(choose, draw), without=without)
    b.start(Launch((2 * SUBGROUP_SIZES[0], 1, 1)))
    return b


@st.composite
def each_reduction(
    draw: st.DrawFn, target: Target, name: str, form: GroupReduction, type_: Type, without: Collection[str]
) -> KernelCase:
    b = _two_subgroups(draw, without)
    value = b.load(type_)
    results = [
        _reduce(b, name, value, GroupReduction(kind, *form[1:])) for kind in _kinds(b, type_, bitwise=False)
    ]
    return b.finish(results, target, SUBGROUP_SIZES[0])


@st.composite
def each_shuffle(draw: st.DrawFn, target: Target, without: Collection[str]) -> KernelCase:
    """And each id of subgroups."""
    b, size = _two_subgroups(draw, without), SUBGROUP_SIZES[0]
    operands = [b.load(I32), b.load(I32, (0, size - 1)), b.constant(I32, size)]
    results = [b.emit(SHUFFLE, operands, [I32, I1], mode)[0] for mode in ENTRIES[SHUFFLE].variants]
    return b.finish([*results, *_ids(b)], target, size)


def _ids(b: _LaunchBuilder) -> list[Value]:
    return [b.emit(one.name, [], [INDEX])[0] for one in collectives.IDS if b.offers(one.name)]


def _shuffle(b: _LaunchBuilder, value: Value, size: int) -> Sequence[Value]:
    offset = b.pick((partial(b.constant, I32, b.pick(range(size))), partial(b.load, I32, (0, size - 1))))()
    width = b.constant(I32, size // 2 if b.seldom() and b.seldom() else size)
    return b.emit(SHUFFLE, [value, offset, width], [value.type, I1], b.pick(ENTRIES[SHUFFLE].variants))


def _rotate(b: _LaunchBuilder, value: Value, size: int) -> Sequence[Value]:
    width = b.pick((size, size, size // 2, 2))
    numbers = {"offset": b.pick(range(width)), "width": width}
    if b.offers(collectives.CONSTANT_ROTATION.name):
        written = tuple((name, f"{number} : i32") for name, number in numbers.items())
        return b.emit(ROTATE, [value], [value.type, I1], written)
    return b.emit(
        ROTATE, [value, *(b.constant(I32, number) for number in numbers.values())], [value.type, I1]
    )


def _reductions(b: _LaunchBuilder, name: str, value: Value, size: int, *, uniform: bool) -> Iterator[Value]:
    """Of a few kinds, or of each. MLIR declines bitwise kinds and strides, so they are rare."""
    kinds = _kinds(b, value.type, bitwise=b.seldom())
    for kind in kinds if b.pick((False, True, True)) else [b.pick(kinds) for _ in range(b.pick((1, 2)))]:
        cluster, stride = None, 1
        if name == SUBGROUP_REDUCE and b.offers(collectives.CLUSTERS.name) and b.pick((False, False, True)):
            cluster = b.pick((2, size // 2, size, 1))
            stride = 2 if cluster < size and b.seldom() and b.seldom() else 1
        yield _reduce(b, name, value, GroupReduction(kind, uniform, cluster, stride))


def _kinds(b: _LaunchBuilder, type_: Type, *, bitwise: bool) -> list[str]:
    return [
        kind
        for kind in collectives.kinds_of(type_)
        if (kind in _OLDER_KINDS or b.offers(collectives.MORE_EXTREMA.name))
        and (kind not in _BITWISE or bitwise)
    ]


def _reduce(b: _LaunchBuilder, name: str, value: Value, reduction: GroupReduction) -> Value:
    return b.emit(name, [value], [value.type], reduction, [()] * (name == ALL_REDUCE))[0]


@st.composite
def barrier_kernels(draw: st.DrawFn, target: Target, without: Collection[str] = ()) -> KernelCase:
    """Invocations pass values to each other, through workgroup memory or a buffer, in one round or two."""
    b = _LaunchBuilder(partial(choose, draw), without=without)
    size = b.pick((2, 4, 8, 16))
    b.start(Launch((size, 1, 1)))
    type_ = b.pick(_elements(target))
    (own,) = b.emit("gpu.thread_id", [], [INDEX], "x")
    value, shared = b.load(type_), b.argument(MemRefType((size,), type_, None, b.pick((BUFFER, WORKGROUP))))
    for number in range(b.pick((1, 1, 2))):
        if number:
            b.emit(BARRIER, [], [])
        b.emit("memref.store", [value, shared, own], [])
        b.emit(BARRIER, [], [])
        (other,) = b.emit("arith.subi", [b.constant(INDEX, size - 1), own], [INDEX])
        (taken,) = b.emit("memref.load", [shared, other], [type_])
        (value,) = b.emit(
            "arith.subf" if isinstance(type_, FloatType) else "arith.subi", [taken, value], [type_]
        )
    b.keep(value)
    return b.case((), target, seed=pick(draw, _SEEDS), launch=b.launch)
