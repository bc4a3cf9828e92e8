"""Every instance of an op on scalars, found by taking each choice that its entry leaves to the generator."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count
from typing import Any, TypeVar

from spvcheck.ir.builtin import (
    F32,
    INDEX,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    ScalarType,
    Type,
    VectorType,
)
from spvcheck.ir.kernel import ARGUMENT, INPUT, Op, Region, Value
from spvcheck.semantics.ops.definition import Access, OpDef

T = TypeVar("T")


def instances(
    definition: OpDef, integers: Sequence[IntegerType | IndexType], without: Collection[str] = ()
) -> Iterator[tuple[Op, ...]]:
    """Each is the op, after an input for each operand. An op that needs vectors gets two lanes."""
    seen: set[tuple[Op, ...]] = set()
    script: list[int] = []
    while True:
        builder = _Scripted(script, integers, without)
        definition.build(builder, definition)
        if (ops := tuple(builder.ops)) not in seen:
            seen.add(ops)
            yield ops
        # The next script, as an odometer counts.
        taken = builder.taken
        while taken and taken[-1][0] + 1 == taken[-1][1]:
            taken.pop()
        if not taken:
            return
        script = [*(choice for choice, _ in taken[:-1]), taken[-1][0] + 1]


class _Scripted:
    """A `Builder` that follows a script of choices, and then takes each first option."""

    wild = True

    def __init__(
        self, script: Sequence[int], integers: Sequence[IntegerType | IndexType], without: Collection[str]
    ) -> None:
        self.ops: list[Op] = []
        self.taken: list[tuple[int, int]] = []
        """Each choice, and how many options it had."""
        self._script, self._integers, self._without, self._ids = iter(script), integers, without, count()

    def pick(self, options: Sequence[T]) -> T:
        distinct = list(dict.fromkeys(options))
        self.taken.append((next(self._script, 0), len(distinct)))
        return distinct[self.taken[-1][0]]

    def offers(self, feature: str) -> bool:
        return feature not in self._without

    def integer(self, *, index: bool = True) -> IntegerType | IndexType:
        return self.pick([type_ for type_ in self._integers if index or type_ != INDEX])

    def floating(self) -> FloatType:
        return F32

    def scalar(self) -> ScalarType:
        return self.integer()

    def vector(self, element: ScalarType, *, flat: bool = False) -> VectorType:
        return VectorType((2,), element)

    def shaped(self, element: ScalarType) -> Type:
        return element

    def memref(self, element: Type | None = None, *, access: Access = "update") -> MemRefType:
        return MemRefType((4,), element or self.scalar())

    def value(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        """Never confined: a proof leaves out just the inputs for which the op is undefined."""
        return self.emit(INPUT, [], [type_])[0]

    def constant(self, type_: Type, number: int | None = None) -> Value:
        return self.value(type_)

    def place(self, memref: MemRefType, access: Access, lanes: int = 1) -> tuple[Value, ...]:
        return (*self.emit(ARGUMENT, [], [memref]), *(self.value(INDEX) for _ in memref.shape or ()))

    def region(
        self, arguments: Sequence[Type], finish: Callable[..., Sequence[Value]], *, isolated: bool = False
    ) -> Region:
        raise ValueError("an op with regions has no end of instances")

    def emit(
        self,
        name: str,
        operands: Sequence[Value],
        results: Sequence[Type],
        attributes: Sequence[Any] = (),
        regions: Sequence[Region] = (),
    ) -> tuple[Value, ...]:
        made = tuple(Value(next(self._ids), type_) for type_ in results)
        self.ops.append(Op(name, tuple(operands), made, tuple(attributes), tuple(regions)))
        return made
