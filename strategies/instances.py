"""Every instance of an op on scalars, found by taking each choice that its entry leaves to the generator."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

from spvcheck.ir.builtin import IndexType, IntegerType, MemRefType, ScalarType, Type
from spvcheck.ir.program import Operation, Value
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.semantics.ops.fastmath import ON_ARITHMETIC
from spvcheck.semantics.ops.interfaces import Access
from spvcheck.strategies.kernel_builder import KernelBuilder, Palette

T = TypeVar("T")


def instances(
    definition: OpDef, integers: Sequence[IntegerType | IndexType], without: Collection[str] = ()
) -> Iterator[Operation]:
    """Each with operands that no op defines, and no fast-math flags. Vectors get two lanes."""
    without = {*without, ON_ARITHMETIC.name}
    seen: set[Operation] = set()
    script: list[int] = []
    while True:
        builder = _Scripted(script, integers, without)
        builder.add(definition)
        if (op := builder.ops[-1]) not in seen:
            seen.add(op)
            yield op
        # The next script, as an odometer counts.
        taken = builder.taken
        while taken and taken[-1][0] + 1 == taken[-1][1]:
            taken.pop()
        if not taken:
            return
        script = [*(choice for choice, _ in taken[:-1]), taken[-1][0] + 1]


class _Scripted(KernelBuilder):
    """Follows a script of choices, and then takes each first option."""

    def __init__(
        self, script: Sequence[int], integers: Sequence[IntegerType | IndexType], without: Collection[str]
    ) -> None:
        choices = iter(script)
        super().__init__(
            lambda size: next(choices, 0), Palette(tuple(integers)), (), without, unrestricted=True
        )
        self.taken: list[tuple[int, int]] = []
        """Each choice, and how many options it had."""

    def pick(self, options: Sequence[T]) -> T:
        distinct = list(dict.fromkeys(options))
        self.taken.append((self.choose(len(distinct)), len(distinct)))
        return distinct[self.taken[-1][0]]

    def scalar(self) -> ScalarType:
        return self.integer()

    def memref(self, element: Type | None = None, *, access: Access = "update") -> MemRefType:
        return MemRefType((4,), element or self.scalar())

    def value(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        """Never confined: a proof leaves out just the inputs for which the op is undefined."""
        return self.argument(type_)

    def constant(self, type_: Type, number: int | None = None) -> Value:
        return self.value(type_)

    def place(self, memref: MemRefType, access: Access, lanes: int = 1) -> tuple[Value, ...]:
        return (self.argument(memref), *self.indices(memref))
