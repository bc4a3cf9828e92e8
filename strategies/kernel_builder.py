"""Assembles a kernel op by op. Each op's entry in the table asks for what it needs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from math import prod
from typing import Any, TypeVar

from spvcheck.ir import program
from spvcheck.ir.builtin import (
    F32,
    I1,
    I32,
    INDEX,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    ScalarType,
    StridedLayout,
    Type,
    VectorType,
)
from spvcheck.ir.kernel import KernelCase, by_value, extents, is_returnable, kernel, scalar_of, shape_of
from spvcheck.ir.program import Block, Operation, Region, Value, used_in
from spvcheck.ir.target import DEFAULT_TARGET, Target
from spvcheck.semantics.inputs import pools
from spvcheck.semantics.ops import ENTRIES, OPS, fastmath
from spvcheck.semantics.ops.definition import RANK_0_VECTORS, OpDef
from spvcheck.semantics.ops.interfaces import Access
from spvcheck.semantics.ops.memory import BUFFER, FUNCTION, WORKGROUP, allocator_of
from spvcheck.semantics.ops.syntax import like
from spvcheck.strategies import combinators as st

T = TypeVar("T")


@cache
def _below(size: int) -> st.SearchStrategy[int]:
    return st.integers(0, size - 1)


def choose(draw: st.DrawFn, size: int) -> int:
    """Shrinks towards 0. Much faster than building a `sampled_from` for every choice."""
    return draw(_below(size)) if size > 1 else 0


def pick(draw: st.DrawFn, options: Sequence[T]) -> T:
    return options[choose(draw, len(options))]


@dataclass(frozen=True)
class Palette:
    """The few types of one kernel: with few, one op's results fit the next one's operands."""

    integers: tuple[IntegerType | IndexType, ...] = (I32,)
    floats: tuple[FloatType, ...] = (F32,)
    vectors: tuple[VectorType, ...] = (VectorType((2,), I32),)
    """Only their shapes count."""
    lanewise: bool = False
    """Whether ops that take scalars or vectors mostly get vectors."""


_DEPTH = 2
_NARROW = tuple(map(IntegerType, (1, 2, 4, 8, 16)))


@dataclass
class _Visible:
    visible: list[Value]
    isolated: bool = False
    ops: list[Operation] = field(default_factory=list)
    stored: dict[Value, list[tuple[Value, ...]]] = field(default_factory=dict)
    """For a local memref, the indices that are sure to hold a value."""


class KernelBuilder:
    """A `Builder`. `choose` makes every choice: it gives a number below the one that it is given."""

    def __init__(
        self,
        choose: Callable[[int], int],
        palette: Palette = Palette(),
        ops: Sequence[str] = (),
        without: Collection[str] = (),
        *,
        unrestricted: bool = False,
    ) -> None:
        self.choose, self.palette, self.names, self.without = choose, palette, ops, without
        self.unrestricted = unrestricted
        self._ids = count()
        self._scopes = [_Visible([])]
        self._given: Value | None = None
        self._arguments: list[Value] = []
        self._ranges: dict[int, tuple[int, int]] = {}
        self._callees: list[Operation] = []

    def pick(self, options: Sequence[T]) -> T:
        return options[self.choose(len(options))]

    def _mostly(self) -> bool:
        return self.pick((True, True, False))

    def offers(self, feature: str) -> bool:
        return feature not in self.without

    def add_op(self) -> None:
        if names := [name for name in self.names if self._allowed(OPS[name])]:
            self.add(OPS[self.pick(names)])

    def add(self, entry: OpDef) -> None:
        assert entry.build is not None
        entry.build(self, entry)

    def _allowed(self, entry: OpDef) -> bool:
        if entry.stands_for:
            return len(self._scopes) == 1  # Only a function's own body can have several blocks.
        if entry.equivalent and self._scopes[-1].isolated:
            return False  # Its indices come from the host.
        if entry.kind == "control":
            return len(self._scopes) <= _DEPTH
        return not (self._scopes[-1].isolated and (entry.access or entry.dialect == "memref"))

    @property
    def ops(self) -> list[Operation]:
        return self._scopes[0].ops

    def results(self) -> list[Value]:
        """Every result that nothing uses, and some that are used."""
        used = used_in(*self.ops)
        return [
            value
            for op in self.ops
            for value in op.results
            if value not in used or (op.operands and self.pick((False, False, False, True)))
            if is_returnable(value)
        ]

    def case(self, results: Sequence[Value], target: Target = DEFAULT_TARGET, **settings: Any) -> KernelCase:
        module = kernel(self._arguments, self.ops, results, self._callees)
        return KernelCase(module, target, ranges=by_value(self._ranges), **settings)

    # Types.

    def integer(self, *, index: bool = True) -> IntegerType | IndexType:
        return self.pick([type_ for type_ in self.palette.integers if index or type_ != INDEX] or [I32])

    def floating(self) -> FloatType:
        return self.pick(self.palette.floats)

    def scalar(self) -> ScalarType:
        return self.integer() if self._mostly() else self.floating()

    def vector(self, element: ScalarType, *, flat: bool = False) -> VectorType:
        shapes = [vector for vector in self.palette.vectors if not flat or len(vector.shape) == 1]
        model = self.pick(shapes or Palette.vectors)
        return VectorType(model.shape, element, model.scalable)

    def shaped(self, element: ScalarType) -> Type:
        return (
            self.vector(element)
            if self.palette.lanewise and self.pick((False, True, True, True))
            else element
        )

    def memref(self, element: Type | None = None, *, access: Access = "update") -> MemRefType:
        known = [value.type for value in self._scopes[-1].visible if isinstance(value.type, MemRefType)]
        known = [memref for memref in known if element in (None, memref.element) and not memref.layout]
        if known and self._mostly():
            return self.pick(known)
        element = element or self.pick(
            (self.integer(index=self.unrestricted), self.integer(index=False), self.floating())
        )
        # MLIR packs narrow elements with atomics, and has none for a function's own memory.
        private = self.unrestricted or (access != "update" and element not in _NARROW)
        spaces = (BUFFER, BUFFER, WORKGROUP, *([FUNCTION] if private else []))
        shape, space = self.pick(((4,), (5,), (1,), (2, 3), ())), self.pick(spaces)
        padded = space is BUFFER and len(shape) == 1 and self.pick((False, False, False, True))
        return MemRefType(shape, element, StridedLayout((2,), 1) if padded else None, space)

    # Values.

    def value(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        self._given = self._any(type_) if within is None else self._confined(type_, *within)
        return self._given

    def _any(self, type_: Type) -> Value:
        scope = self._scopes[-1]
        known = [value for value in scope.visible if value.type == type_]
        # With one value on both sides, most ops fold away, and their operands' order does not show.
        if self._given in known and self.pick((True,) * 7 + (False,)):
            known.remove(self._given)
        source = self.pick(("input", "latest", "latest", "latest", "known", "known", "constant", "converted"))
        if known and source in ("latest", "known"):
            return known[-1] if source == "latest" else self.pick(known)
        if source in ("converted", "latest") and (converted := self._converted(type_)):
            return converted
        if source == "constant" or scope.isolated:
            return self.pick(known) if known and source != "constant" else self.constant(type_)
        return self.argument(type_)

    def _converted(self, type_: Type) -> Value | None:
        """A value of another type, cast to this one: emulated upper bits depend on where a value is from."""
        if not isinstance(type_, ScalarType | VectorType):
            return None
        if isinstance(type_, VectorType) and not type_.shape and not self.offers(RANK_0_VECTORS.name):
            return None
        target, source = scalar_of(type_), self.pick((I32, *self.palette.integers))
        if isinstance(target, FloatType):
            name = "arith.sitofp" if source not in (INDEX, I1) else None
        elif target == source:
            name = None
        elif isinstance(target, IndexType) or isinstance(source, IndexType):
            name = "arith.index_cast"
        elif target == I1:
            operands = [self.value(like(type_, source)) for _ in range(2)]
            return self.emit("arith.cmpi", operands, [type_], self.pick(("slt", "eq", "ugt")))[0]
        else:
            name = (
                "arith.trunci" if target.width < source.width else self.pick(("arith.extsi", "arith.extui"))
            )
        if name is None:
            return None
        known = [value for value in self._scopes[-1].visible if value.type == like(type_, source)]
        if not known and self._scopes[-1].isolated:
            return None
        operand = known[-1] if known else self.argument(like(type_, source))
        return self.emit(name, [operand], [type_])[0]

    def _confined(self, type_: Type, low: int, high: int) -> Value:
        source = self.pick(("input", "input", "input", "constant", "computed"))
        if source == "computed" and low == 0 and 0 < high < 127 and scalar_of(type_) != I1:
            return self.emit("arith.remui", [self.value(type_), self.constant(type_, high + 1)], [type_])[0]
        if source == "constant" or self._scopes[-1].isolated:
            return self.constant(type_, self.pick(range(low, high + 1)))
        return self.argument(type_, (low, high))

    def constant(self, type_: Type, number: int | None = None) -> Value:
        scalar, size = scalar_of(type_), prod(extents(type_))
        if number is not None:
            scalars = [number % (1 << (32 if isinstance(scalar, IndexType) else scalar.width))] * size
        else:
            pool = pools(scalar, 32)[self.pick(("small", "signed", "edge", "edge", "noise"))][:256]
            splat = isinstance(type_, VectorType) and (type_.scalable or self.pick((True, False, False)))
            scalars = (
                [self.pick(list(pool))] * size
                if splat
                else [self.pick(list(pool)) for _ in range(min(size, 12))]
            )
            scalars = [scalars[position % len(scalars)] for position in range(size)]
        if isinstance(scalar, FloatType) and scalar.width > 64:
            scalars = [bits % 2**63 for bits in scalars]  # Older releases cannot read longer ones.
        if scalar == INDEX:
            scalars = [bits - (bits >> 31 << 32) for bits in scalars]
        name = "complex.constant" if isinstance(type_, ComplexType) else "arith.constant"
        return self.emit(name, [], [type_], scalars)[0]

    def argument(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        """A value from the host, or a memref that the kernel allocates first. Every open region sees it."""
        value = Value(next(self._ids), type_)
        if allocator := allocator_of(type_):
            self.ops.append(allocator.make([], [value]))
        else:
            self._arguments.append(value)
        if within:
            self._ranges[value.id] = within
        for scope in self._scopes:
            scope.visible.append(value)
        return value

    def place(self, memref: MemRefType, access: Access, lanes: int = 1) -> tuple[Value, ...]:
        scope = self._scopes[-1]
        known = [value for value in scope.visible if value.type == memref]
        value = self.pick(known) if known and self._mostly() else self.argument(memref)
        if not allocator_of(memref):
            return (value, *self.indices(memref, lanes))
        stored = scope.stored.setdefault(value, [])
        if access != "write" and lanes > 1:
            return self._filled(value, memref, lanes)
        if access == "write" or not stored:
            stored.append(self.indices(memref, lanes))
            if access == "write":
                return (value, *stored[-1])
            self.emit("memref.store", [self.value(memref.element), value, *stored[-1]], [])
        return (value, *self.pick(stored))

    def _filled(self, value: Value, memref: MemRefType, lanes: int) -> tuple[Value, ...]:
        """A place at the start of a row, whose first `lanes` elements have been stored."""
        row = self.indices(memref)[:-1]
        columns = [self.constant(INDEX, column) for column in range(lanes)]
        for column in columns:
            self.emit("memref.store", [self.value(memref.element), value, *row, column], [])
        return (value, *row, columns[0])

    def indices(self, memref: MemRefType, lanes: int = 1) -> tuple[Value, ...]:
        sizes = shape_of(memref)
        last = [size - (lanes if axis == len(sizes) - 1 else 1) for axis, size in enumerate(sizes)]
        return tuple(self.value(INDEX, (0, high)) for high in last)

    # Ops.

    def region(self, arguments: Sequence[Type], finish: Callable[..., Sequence[Value]], end: str) -> Region:
        values, ops, yields = self._block(arguments, finish, isolated=False)
        return (Block(values, (*ops, Operation(end, yields))),)

    def function(self, arguments: Sequence[Type], finish: Callable[..., Sequence[Value]]) -> str:
        return self.callee(*self._block(arguments, finish, isolated=True))

    def callee(self, arguments: Sequence[Value], ops: Sequence[Operation], results: Sequence[Value]) -> str:
        self._callees.append(program.function(f"callee{len(self._callees)}", arguments, ops, results))
        return self._callees[-1].symbol

    def _block(
        self, arguments: Sequence[Type], finish: Callable[..., Sequence[Value]], *, isolated: bool
    ) -> tuple[tuple[Value, ...], list[Operation], tuple[Value, ...]]:
        outer, values = self._scopes[-1], tuple(Value(next(self._ids), type_) for type_ in arguments)
        scope = _Visible([*(() if isolated else outer.visible), *values], isolated or outer.isolated)
        scope.stored = {memref: list(places) for memref, places in outer.stored.items()}
        self._scopes.append(scope)
        for _ in range(self.pick((1, 2, 0, 3))):
            self.add_op()
        yields = tuple(finish(*values))
        return values, self._scopes.pop().ops, yields

    def emit(
        self,
        name: str,
        operands: Sequence[Value],
        results: Sequence[Type],
        attribute: Any = None,
        regions: Sequence[Region] = (),
    ) -> tuple[Value, ...]:
        values = tuple(Value(next(self._ids), type_) for type_ in results)
        op = ENTRIES[name].make(operands, values, attribute, regions)
        self._scopes[-1].ops.append(fastmath.drawn(self, ENTRIES[name], op))
        # Views and memrefs that will be freed belong to the entry that made them.
        self._scopes[-1].visible += [value for value in values if not isinstance(value.type, MemRefType)]
        return values
