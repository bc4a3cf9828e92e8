"""Kernels that put one op through all its variants and shapes, side by side.

Independent draws leave most combinations of op, variant, type and shape untried for minutes. A campaign
goes through these kernels in order instead.
"""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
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
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Value
from spvcheck.ir.target import Target
from spvcheck.semantics.ops import OPS
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernel_builder import KernelBuilder, Palette, choose

T = TypeVar("T")


@dataclass(frozen=True)
class Sweep:
    op: str
    scalars: tuple[ScalarType, ...]
    """The types that it is used on: integers, or floats."""
    palette: Palette
    """The vectors, and the types that go with these in ops that take two."""
    uses: int
    """How many times the op is used on each. A lanewise one is used as often again on vectors."""
    unrestricted: bool = False
    folded: bool = False
    """Whether operands are constants that only inlining reveals, which leaves folding to SPIR-V's ops."""
    compared: bool = False
    """Whether a comparison also reads one of the results."""


class _Sweeper(KernelBuilder):
    """Chooses without replacement, so that no option comes again before all have come."""

    def __init__(self, choices: Callable[[int], int], sweep: Sweep, without: frozenset[str]) -> None:
        # Regions get ops that make every iteration of a loop, and either branch, show.
        fillers: tuple[str, ...] = (
            ("arith.subf",) if isinstance(sweep.scalars[0], FloatType) else ("arith.xori", "arith.subi")
        )
        fillers = fillers[: 1 if I1 in sweep.scalars else 2]
        super().__init__(choices, sweep.palette, fillers, without, unrestricted=sweep.unrestricted)
        self.sweep, self.own, self.on_vectors = sweep, sweep.scalars[0], False
        self.asked: Counter[object] = Counter()
        """What the current use of the op has asked for."""
        self._unused: dict[object, list[int]] = {}
        self._operands: dict[object, Value] = {}

    def pick(self, options: Sequence[T]) -> T:
        # A use that makes the same choice twice draws from two lists, or it would never choose alike.
        choice = (len(options), str(options[0]), str(options[-1]))
        self.asked[choice] += 1
        unused = self._unused.setdefault((self.own, choice, self.asked[choice]), [])
        unused += () if unused else range(len(options))
        return options[unused.pop(self.choose(len(unused)))]

    def use(self, own: ScalarType, *, on_vectors: bool) -> None:
        self.asked, self.own, self.on_vectors = Counter(), own, on_vectors
        self.add(OPS[self.sweep.op])

    def _is_first(self, kind: type) -> bool:
        """Only a cast asks for a second type. Within regions all ops keep to the first."""
        self.asked[kind] += 1
        return self.asked[kind] == 1 or len(self._scopes) > 1 or not OPS[self.sweep.op].converts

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
        if within is not None and not (self.unrestricted or self.sweep.folded or self._scopes[-1].isolated):
            return self.argument(type_, within)
        if within is not None or len(self._scopes) > 1:
            return super().value(type_, within)
        if self.sweep.folded and self.pick((True, True, True, True, False)):
            constant, inner = self.constant(type_), Value(next(self._ids), type_)
            return self.emit("func.call", [constant], [type_], self.callee([inner], [], [inner]))[0]
        self.asked[type_] += 1
        key = (type_, self.asked[type_])
        if key not in self._operands or OPS[self.sweep.op].narrow_domain:
            self._operands[key] = self.argument(type_)
        return self._operands[key]


@st.composite
def swept(draw: st.DrawFn, sweep: Sweep, without: frozenset[str]) -> KernelCase:
    builder, entry = _Sweeper(partial(choose, draw), sweep, without), OPS[sweep.op]
    lanewise = entry.lanewise and entry.dialect != "index"
    for scalar in sweep.scalars:
        for number in range(sweep.uses * (1 + lanewise)):
            builder.use(scalar, on_vectors=number >= sweep.uses if lanewise else number % 3 == 2)
    results = builder.results()
    # The upper bits of an emulated integer show only when another op reads them.
    made = [
        value
        for op in builder.ops
        if op.name == sweep.op
        for value in op.results
        if value.type == builder.own
    ]
    if sweep.compared and made and isinstance(builder.own, IntegerType):
        operands = [builder.pick(made), builder.argument(builder.own)]
        results += builder.emit("arith.cmpi", operands, [I1], builder.pick(("slt", "eq")))
    return builder.case(results)


@st.composite
def side_by_side(
    draw: st.DrawFn, names: Sequence[str], scalar: ScalarType, target: Target, without: frozenset[str]
) -> KernelCase:
    """One use of each op, on scalars. None reads another's result."""
    builder = _Sweeper(partial(choose, draw), Sweep(names[0], (scalar,), Palette(), 1), without)
    for name in names:
        builder.sweep = replace(builder.sweep, op=name)
        builder.use(scalar, on_vectors=False)
    return builder.case(builder.results(), target, seed=choose(draw, 2**16))


def usual_uses(name: str) -> int:
    """Enough for each predicate or kind, and for several of an op's positions, shapes or second types."""
    op = OPS[name]
    if len(op.variants) > 6:
        return min(len(op.variants), 14 if op.lanewise else 7)
    return op.uses or (1 if op.kind == "elementwise" else 3)


@cache
def takes(name: str) -> tuple[bool, bool]:
    """Whether the op comes in several integer types, and whether in several float types."""
    builder = _Sweeper(random.Random(0).randrange, Sweep(name, (I32,), Palette(), 1), frozenset())
    builder.use(I32, on_vectors=False)
    return builder.asked[IntegerType] > 0, builder.asked[FloatType] > 0
