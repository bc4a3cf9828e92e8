"""The maps and sets of affine ops: as attributes, in custom form, as drawn, and as ops that compute them.

The dialect computes on mathematical integers, so a sum or a product that overflows an index is poison.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

from spvcheck.errors import InputError
from spvcheck.ir.affine import AffineLayout, BinaryExpression, Dimension, Expression, Operator, Symbol
from spvcheck.ir.builtin import I1, INDEX, Type
from spvcheck.ir.parser_attributes import read_affine_map
from spvcheck.ir.program import Attributes, Block, Operation, Region, Value, listed
from spvcheck.semantics.ops import constants, control, floats, integers, memory
from spvcheck.semantics.ops.interfaces import Builder
from spvcheck.semantics.symbolic.terms import UnmodelledError

_PARTS = {
    op.name: op
    for op in (*constants.OPS, *integers.OPS, *floats.OPS, *memory.OPS, *memory.VECTOR_OPS, *control.OPS)
}
_RELATION = re.compile(r" (>=|==) 0")
_DIVISIONS: tuple[Operator, ...] = ("mod", "floordiv", "ceildiv")
_SMALL = (-9, 9)


@lru_cache(maxsize=1024)
def parsed(text: str) -> AffineLayout:
    """A map; or a set, as the map to the left sides of its constraints."""
    try:
        return read_affine_map(_RELATION.sub("", text).replace("affine_set", "affine_map").replace(":", "->"))
    except InputError as error:
        raise UnmodelledError(f"the reference does not model {text}") from error


def relations(text: str) -> list[str]:
    """Of a set's constraints."""
    return _RELATION.findall(text)


def arity(text: str) -> int:
    return parsed(text).dimensions + parsed(text).symbols


@dataclass(frozen=True)
class Texts:
    """Several attributes, each by its names in all releases. The value has their texts, or None."""

    each: tuple[tuple[str, ...], ...]

    @property
    def names(self) -> Sequence[str]:
        return [name for names in self.each for name in names]

    def of(self, op: Operation) -> tuple[Any, ...]:
        return tuple(
            next((text for text in map(op.get, names) if text is not None), None) for names in self.each
        )

    def written(self, value: Sequence[str | None], results: Sequence[Type]) -> Attributes:
        pairs = zip(self.each, value, strict=True)
        return tuple((names[0], text) for names, text in pairs if text is not None)


def applied(text: str, operands: Sequence[Value]) -> str:
    """`map(dimensions)[symbols]`."""
    split = parsed(text).dimensions
    return f"{text}({listed(operands[:split])})[{listed(operands[split:])}]".removesuffix("[]")


def inlined(text: str, operands: Sequence[Value]) -> list[str]:
    """Its results, with the operands in the place of dimensions and symbols."""

    def operand(found: re.Match[str]) -> str:
        place = int(found[2])
        return (
            str(operands[place])
            if found[1] == "d"
            else f"symbol({operands[parsed(text).dimensions + place]})"
        )

    return [re.sub(r"\b([ds])(\d+)", operand, str(result)) for result in parsed(text).results]


class BlockWriter:
    """Collects the ops of a block."""

    def __init__(self, ids: Iterator[int]) -> None:
        self.ids = ids
        self.ops: list[Operation] = []

    def emit(
        self,
        name: str,
        operands: Sequence[Value],
        results: Sequence[Type],
        attribute: Any = None,
        regions: Sequence[Region] = (),
    ) -> tuple[Value, ...]:
        self.ops.append(_PARTS[name].make(operands, self.values(results), attribute, regions))
        return self.ops[-1].results

    def values(self, types: Sequence[Type]) -> tuple[Value, ...]:
        return tuple(Value(next(self.ids), type_) for type_ in types)

    def block(self, yields: Sequence[Value], arguments: Sequence[Value] = ()) -> Block:
        return Block(tuple(arguments), (*self.ops, Operation(control.YIELD, tuple(yields))))

    def constant(self, number: int, type_: Type = INDEX) -> Value:
        return self.emit("arith.constant", [], [type_], [number])[0]

    def binary(self, name: str, left: Value, right: Value, flag: str | None = None) -> Value:
        return self.emit(f"arith.{name}", [left, right], [left.type], flag)[0]

    def compare(self, predicate: str, value: Value) -> Value:
        """With zero."""
        return self.emit("arith.cmpi", [value, self.constant(0)], [I1], predicate)[0]

    def fold(self, name: str, values: Sequence[Value]) -> Value:
        return reduce(lambda left, right: self.binary(name, left, right), values)

    def combine(self, operator: Operator, left: Value, right: Value) -> Value:
        if operator == "-":
            return self.combine("+", left, self.combine("*", right, self.constant(-1)))
        if operator in ("+", "*"):
            return self.binary("addi" if operator == "+" else "muli", left, right, "nsw")
        # A divisor that is not positive is as undefined as zero.
        right = self.binary("maxsi", right, self.constant(0))
        quotient = self.binary("ceildivsi" if operator == "ceildiv" else "floordivsi", left, right)
        return (
            self.binary("subi", left, self.binary("muli", quotient, right)) if operator == "mod" else quotient
        )

    def results(self, text: str, operands: Sequence[Value]) -> list[Value]:
        def value(expression: Expression) -> Value:
            if isinstance(expression, int):
                return self.constant(expression)
            if isinstance(expression, BinaryExpression):
                return self.combine(expression.operator, value(expression.left), value(expression.right))
            return operands[expression.position + isinstance(expression, Symbol) * parsed(text).dimensions]

        return list(map(value, parsed(text).results))


class MapBuilder:
    """Draws expressions on small inputs of either sign, and on the counters of the loops around them."""

    def __init__(self, b: Builder, counters: Sequence[Value] = ()) -> None:
        self._b, self._dimensions, self._symbols = b, list(counters), list[Value]()
        self.counters = [Dimension(position) for position in range(len(counters))]

    @property
    def operands(self) -> list[Value]:
        return [*self._dimensions, *self._symbols]

    def input(self, within: tuple[int, int] = _SMALL) -> Expression:
        """A dimension or a symbol."""
        if self._b.pick((False, True)):
            return self._symbol(within)
        self._dimensions.append(self._b.argument(INDEX, within))
        return Dimension(len(self._dimensions) - 1)

    def _symbol(self, within: tuple[int, int]) -> Symbol:
        self._symbols.append(self._b.argument(INDEX, within))
        return Symbol(len(self._symbols) - 1)

    def expression(self, depth: int = 2) -> Expression:
        b = self._b
        if not depth:
            counted = b.pick((True, True, False))
            return b.pick(self.counters) if counted and self.counters else self.input()
        operator, left = b.pick((*_DIVISIONS, "+", "-", "*")), self.expression(b.pick(range(depth)))
        if operator in _DIVISIONS:
            return BinaryExpression(operator, left, b.pick((3, 2, 4, 7, 0)) or self._symbol((1, 5)))
        variable = operator != "*" and b.pick((True, False))
        return BinaryExpression(
            operator, left, self.expression(depth - 1) if variable else b.pick((2, -3, 4))
        )

    def map(self, results: Sequence[Expression]) -> str:
        return str(AffineLayout(len(self._dimensions), len(self._symbols), tuple(results)))

    def set(self, constraints: Sequence[tuple[Expression, str]]) -> str:
        inputs = self.map(()).removeprefix("affine_map<").partition(" ->")[0]
        return f"affine_set<{inputs} : ({listed(f'{left} {relation} 0' for left, relation in constraints)})>"
