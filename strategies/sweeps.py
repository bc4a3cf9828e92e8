"""Kernels that put one op through all its variants and shapes, side by side.

Independent draws leave most combinations of op, variant, type and shape untried for minutes. A campaign
takes these kernels in turn instead.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import TypeVar

from spvcheck.ir.builtin import (
    I1,
    I32,
    INDEX,
    FloatType,
    IndexType,
    IntegerType,
    ScalarType,
    Type,
    VectorType,
)
from spvcheck.ir.kernel import INPUT, OUTPUT, Op, Region, Value
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.definition import FEATURES
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernel_builder import KernelBuilder
from spvcheck.strategies.palette import Palette, pick
from spvcheck.strategies.sampling import samples

T = TypeVar("T")

_CONVERSIONS = (
    "extsi", "extui", "trunci", "extf", "truncf", "itofp", "fptosi", "fptoui", "bitcast", "index_cast",
    "castu", "castui", "casts",
)  # fmt: skip
"""How the names of ops end that take one type and give another."""
_PARTIAL_CONVERSIONS = ("fptosi", "fptoui")
ONE_USE = ("vector.load", "vector.store")
"""So many forms of these are refused that a kernel with several would hardly ever compile."""


@dataclass(frozen=True)
class Sweep:
    op: str
    scalars: tuple[ScalarType, ...]
    """The types that it is used on: integers, or floats."""
    palette: Palette
    """The vectors, and the types that go with these in ops that take two."""
    uses: int
    """How many times the op is used on each. A lanewise one is used as often again on vectors."""
    wild: bool = False
    folded: bool = False
    """Whether operands are constants that only inlining reveals, which leaves folding to SPIR-V's ops."""
    compared: bool = False
    """Whether a comparison also reads one of the results."""


class _Sweeper(KernelBuilder):
    """Deals its choices like cards, so that none comes again before all have come."""

    def __init__(self, draw: st.DrawFn, sweep: Sweep, offered: frozenset[str]) -> None:
        # Regions get ops that make every turn of a loop, and either branch, show.
        fillers = ("arith.subf",) if isinstance(sweep.scalars[0], FloatType) else ("arith.xori", "arith.subi")
        super().__init__(
            draw, sweep.palette, fillers[: 1 if I1 in sweep.scalars else 2], offered, wild=sweep.wild
        )
        self.sweep, self.own, self.on_vectors = sweep, sweep.scalars[0], False
        self.asked: Counter[object] = Counter()
        """What the current use of the op has asked for."""
        self._decks: dict[object, list[int]] = {}
        self._operands: dict[object, Value] = {}

    def pick(self, options: Sequence[T]) -> T:
        # A use that makes the same choice twice has two decks, or it would never choose alike.
        choice = (len(options), str(options[0]), str(options[-1]))
        self.asked[choice] += 1
        deck = self._decks.setdefault((self.own, choice, self.asked[choice]), [])
        deck += () if deck else range(len(options))
        return options[deck.pop(pick(self.draw, range(len(deck))))]

    def use(self, own: ScalarType, *, on_vectors: bool) -> None:
        self.asked, self.own, self.on_vectors = Counter(), own, on_vectors
        definition = OPS[self.sweep.op]
        definition.build(self, definition)

    def _is_first(self, kind: type) -> bool:
        """Only a cast asks for a second type. Within regions all ops keep to the first."""
        self.asked[kind] += 1
        return self.asked[kind] == 1 or len(self._scopes) > 1 or not self.sweep.op.endswith(_CONVERSIONS)

    def integer(self, *, index: bool = True) -> IntegerType | IndexType:
        own = self.own
        if self._is_first(IntegerType) and not isinstance(own, FloatType) and (index or own != INDEX):
            return own
        return super().integer(index=index)

    def floating(self) -> FloatType:
        own = self.own
        return own if self._is_first(FloatType) and isinstance(own, FloatType) else super().floating()

    def scalar(self) -> ScalarType:
        self.asked.update((IntegerType, FloatType))
        return self.own

    def shaped(self, element: ScalarType) -> Type:
        if not self.on_vectors:
            return element
        # One shape for each use, so that a loop's carried values fit each other and its body's ops.
        if not self.asked[VectorType]:
            self.asked[VectorType], self._shape = 1, self.vector(element)
        return replace(self._shape, element=element)

    def value(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        """The operands of one use all differ. Uses share them, but for casts, whose domains differ."""
        if within is not None and not (self.wild or self.sweep.folded or self._scopes[-1].isolated):
            return self.from_host(INPUT, type_, *within)
        if within is not None or len(self._scopes) > 1:
            return super().value(type_, within)
        if self.sweep.folded and self.pick((True, True, True, True, False)):
            constant, inner = self.constant(type_), Value(next(self._ids), type_)
            return self.emit("func.call", [constant], [type_], regions=[Region((inner,), (), (inner,))])[0]
        self.asked[type_] += 1
        key = (type_, self.asked[type_])
        if key not in self._operands or self.sweep.op.endswith(_PARTIAL_CONVERSIONS):
            self._operands[key] = self.from_host(INPUT, type_)
        return self._operands[key]


@st.composite
def swept(draw: st.DrawFn, sweep: Sweep, offered: frozenset[str]) -> tuple[Op, ...]:
    builder = _Sweeper(draw, sweep, offered)
    lanewise = OPS[sweep.op].lanewise and not sweep.op.startswith("index.")
    for scalar in sweep.scalars:
        for number in range(sweep.uses * (1 + lanewise)):
            builder.use(scalar, on_vectors=number >= sweep.uses if lanewise else number % 3 == 2)
    ops = builder.finish()
    # The upper bits of an emulated integer show only when another op reads them.
    results = [
        value for op in ops if op.name == sweep.op for value in op.results if value.type == builder.own
    ]
    if not (sweep.compared and results and isinstance(builder.own, IntegerType)):
        return ops
    made = len(builder.ops)
    operands = [builder.pick(results), builder.from_host(INPUT, builder.own)]
    compared = builder.emit("arith.cmpi", operands, [I1], [builder.pick(("slt", "eq"))])
    return (*ops, *builder.ops[made:], Op(OUTPUT, compared))


def usual_uses(name: str) -> int:
    """Enough for each predicate or kind, and for several of an op's positions, shapes or second types."""
    op = OPS[name]
    if len(op.variants) > 6:
        return min(len(op.variants), 14 if op.lanewise else 7)
    if name in ONE_USE:
        return 1
    if name.startswith("scf."):
        return 3
    return 1 if op.lanewise and not name.endswith((*_CONVERSIONS, "select")) else 3


@cache
def takes(name: str) -> tuple[bool, bool]:
    """Whether the op comes in several integer types, and whether in several float types."""

    @st.composite
    def asked(draw: st.DrawFn) -> Counter[object]:
        builder = _Sweeper(draw, Sweep(name, (I32,), Palette(), 1), frozenset((*OPS, *FEATURES)))
        builder.use(I32, on_vectors=False)
        return builder.asked

    (kinds,) = islice(samples(asked(), 0), 1)
    return kinds[IntegerType] > 0, kinds[FloatType] > 0
