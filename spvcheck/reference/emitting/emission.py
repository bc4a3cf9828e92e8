"""One kernel on its way to SPIR-V, and what a row of the table of ops is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spvcheck.ir.builtin import IndexType, IntegerType, Type, VectorType
from spvcheck.ir.kernel import KernelCase, extents, is_memref, scalar_of
from spvcheck.ir.program import Block, Operation, Region, Value
from spvcheck.reference.assembler import Assembler
from spvcheck.reference.elements import Decisions, Refusal, is_f8, lower_scalar
from spvcheck.reference.emitting.scalars import Scalar, Sized
from spvcheck.semantics.ops import entry_of

Lanes = NDArray[np.object_]
"""A value as an array of `Scalar`s. A scalar has rank 0."""

Row = Callable[..., Any]
"""From the emission, the op and its operands to its result, or to a tuple of its results.

A result is `Lanes`, anything that NumPy can give that shape, or the `Memory` of a memref.
"""

MOST_LANES = 1024


class Emission:
    def __init__(self, case: KernelCase, rows: Mapping[str, Row]) -> None:
        self.case, self.rows = case, rows
        self.assembler = Assembler(case.target)
        self.values: dict[Value, Any] = {}

    def sized(self, type_: Type) -> Sized:
        """The type of its scalars, with an index as an integer."""
        scalar = scalar_of(type_)
        return IntegerType(self.case.options.index_width) if isinstance(scalar, IndexType) else scalar

    def constant(self, type_: Type, bits: int) -> Scalar:
        return Scalar.constant(self.assembler, self.sized(type_), bits)

    def emit(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            self._check_types(op)
            made = self.rows[op.name](self, op, *(self.values[operand] for operand in op.operands))
            self.define(op.results, made if isinstance(made, tuple) else (made,))

    def region(self, region: Region, arguments: Iterable[Any]) -> tuple[Any, ...]:
        """Emits a region of one block or none, and gives the operands of its terminator."""
        (block,) = region or (Block(),)
        self.define(block.arguments, arguments)
        self.emit(block.body)
        return tuple(self.values[value] for value in block.yields)

    def define(self, values: Sequence[Value], results: Iterable[Any]) -> None:
        for value, made in zip(values, results, strict=True):
            self.values[value] = (
                made if is_memref(value) else np.reshape(np.asarray(made), extents(value.type))
            )

    def _check_types(self, op: Operation) -> None:
        for type_ in (value.type for value in (*op.operands, *op.results) if not is_memref(value)):
            if isinstance(type_, VectorType) and type_.scalable:
                raise Refusal("SPIR-V has no scalable vectors")
            if not 0 < prod(extents(type_)) <= MOST_LANES:
                raise Refusal(f"the reference takes values of 1 to {MOST_LANES} scalars, and not {type_}")
            if entry_of(op).computes or entry_of(op).access == "update":
                if is_f8(scalar_of(type_)):
                    raise Refusal("the reference does not compute with 8-bit floats")
                lower_scalar(scalar_of(type_), Decisions(self.case.target, self.case.options))


def attribute(op: Operation) -> Any:
    """The value of the op's predicate, kind, position or constant."""
    declared = entry_of(op).attribute
    assert declared
    return declared.of(op)


def each_lane(lower: Callable[..., Scalar | tuple[Scalar, ...]]) -> Row:
    """A row, from a function of one lane of each operand."""
    return lambda e, op, *operands: np.frompyfunc(lower, len(operands), len(op.results))(*operands)


def each_variant(lowerings: Mapping[str, Callable[..., Scalar]]) -> Row:
    """Likewise, from one function for each predicate."""
    return lambda e, op, *operands: each_lane(lowerings[attribute(op)])(e, op, *operands)


def each_cast(lower: Callable[[Scalar, Sized], Scalar]) -> Row:
    """Likewise, from a function of one lane and the type that it gets."""
    return lambda e, op, x: each_lane(lambda lane: lower(lane, e.sized(op.result.type)))(e, op, x)


def instruction(opname: str, *, signed: bool = False) -> Callable[..., Scalar]:
    return lambda x, *others: x.apply(opname, *others, signed=signed)


def comparison(opname: str, *, signed: bool = False) -> Callable[..., Scalar]:
    return lambda x, *others: x.test(opname, *others, signed=signed)


RELATIONS = {"lt": "LessThan", "le": "LessThanEqual", "gt": "GreaterThan", "ge": "GreaterThanEqual"}
