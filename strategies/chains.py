"""Kernels in which an op with a constant feeds another with a constant, which is what folders look for."""

from collections.abc import Callable, Sequence
from functools import partial

from spvcheck.ir.builtin import IndexType, IntegerType, ScalarType, Type
from spvcheck.ir.kernel import KernelCase, scalar_of
from spvcheck.ir.program import Value
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernel_builder import KernelBuilder, Palette, choose

CHAINS_PER_OP = 4

_FIRST = (3, 2, 4, 5, 1, 6)
_RELATED: tuple[Callable[[int], int], ...] = (
    lambda one: one * 2, lambda one: one * 3, lambda one: one * 4, lambda one: one, lambda one: one + 1,
    lambda one: -one, lambda one: ~one,
)  # fmt: skip
"""From one constant of a chain to another."""


class _Chainer(KernelBuilder):
    """Of an op's operands, one is the chain so far and the others are constants."""

    def chain(self, entries: Sequence[OpDef], scalar: IntegerType | IndexType) -> None:
        self._scalar, self._on_vectors = scalar, self.pick((False, False, True))
        self._last: Value | None = None
        self._place = self.pick((0, 0, 0, 1))
        numbers = [self.pick(_FIRST)]
        numbers += [self.pick(_RELATED)(numbers[0]) for _ in entries[1:]]
        for entry, number in zip(entries, self.pick((numbers, numbers[::-1])), strict=True):
            self._number, self._asked = number, 0
            self.add(entry)
            self._last = self.ops[-1].results[0]

    def integer(self, *, index: bool = True) -> IntegerType | IndexType:
        return self._scalar

    def scalar(self) -> ScalarType:
        return self._scalar

    def shaped(self, element: ScalarType) -> Type:
        return self.vector(element) if self._on_vectors else element

    def value(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        self._asked += 1
        if within is None and self._asked == self._place + 1:
            return self._last if self._last and self._last.type == type_ else self.argument(type_)
        if not isinstance(scalar_of(type_), IntegerType | IndexType):
            return self.constant(type_)
        return self.constant(type_, min(max(self._number, within[0]), within[1]) if within else self._number)


@st.composite
def chained(
    draw: st.DrawFn, names: Sequence[str], others: Sequence[str], palette: Palette, without: frozenset[str]
) -> KernelCase:
    """Chains of each named op alone, and one of each with one of the `others`."""
    builder = _Chainer(partial(choose, draw), palette, (), without)
    for entry in map(OPS.__getitem__, names):
        for _ in range(CHAINS_PER_OP):
            builder.chain([entry] * builder.pick((2, 2, 3)), builder.pick(palette.integers))
        builder.chain([OPS[builder.pick(others)], entry], builder.pick(palette.integers))
    used = {value for op in builder.ops for value in op.operands}
    return builder.case([value for op in builder.ops for value in op.results if value not in used])
