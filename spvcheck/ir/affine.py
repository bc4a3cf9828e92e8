"""Affine maps as memref layouts. A map prints as it was built: nothing here simplifies it."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Literal

from spvcheck.ir.builtin import Layout

Operator = Literal["+", "-", "*", "floordiv", "ceildiv", "mod"]


@dataclass(frozen=True)
class Dimension:
    position: int

    def __str__(self) -> str:
        return f"d{self.position}"


@dataclass(frozen=True)
class Symbol:
    position: int

    def __str__(self) -> str:
        return f"s{self.position}"


@dataclass(frozen=True)
class BinaryExpression:
    operator: Operator
    left: "Expression"
    right: "Expression"

    @property
    def is_sum(self) -> bool:
        return self.operator in ("+", "-")

    def __str__(self) -> str:
        left, right = str(self.left), str(self.right)
        if isinstance(self.left, BinaryExpression) and not self.is_sum:
            left = f"({left})"
        if isinstance(self.right, BinaryExpression) and (self.right.is_sum or not self.is_sum):
            right = f"({right})"
        return f"{left} {self.operator} {right}"


Expression = int | Dimension | Symbol | BinaryExpression


@dataclass(frozen=True)
class AffineLayout(Layout):
    dimensions: int
    symbols: int
    results: tuple[Expression, ...]

    @property
    def is_identity(self) -> bool:
        return self.results == tuple(map(Dimension, range(self.dimensions)))

    def __str__(self) -> str:
        dimensions = ", ".join(f"d{position}" for position in range(self.dimensions))
        symbols = ", ".join(f"s{position}" for position in range(self.symbols))
        inputs = f"({dimensions})[{symbols}]" if symbols else f"({dimensions})"
        return f"affine_map<{inputs} -> ({', '.join(map(str, self.results))})>"


def has_dimensions(expression: Expression) -> bool:
    if isinstance(expression, BinaryExpression):
        return has_dimensions(expression.left) or has_dimensions(expression.right)
    return isinstance(expression, Dimension)


def linear_map(strides: tuple[int, ...], offset: int) -> AffineLayout:
    """The affine map that means `strided<strides, offset>`."""
    terms: list[Expression] = [
        Dimension(position) if stride == 1 else BinaryExpression("*", Dimension(position), stride)
        for position, stride in enumerate(strides)
    ]
    if offset or not terms:
        terms.append(offset)
    return AffineLayout(len(strides), 0, (reduce(partial(BinaryExpression, "+"), terms),))
