"""What many ops share of their typing and of their custom form."""

from collections.abc import Iterable, Sequence
from typing import Any

from spvcheck.ir.builtin import IndexType, ScalarType, Type, VectorType
from spvcheck.ir.program import Operation, Value, listed, types_of
from spvcheck.semantics.ops.interfaces import Builder


def like(type_: Type, element: ScalarType) -> Type:
    """A scalar or vector type with another element."""
    return VectorType(type_.shape, element, type_.scalable) if isinstance(type_, VectorType) else element


def fixed_vector(b: Builder, *, flat: bool = False) -> VectorType:
    """A vector type without scalable dimensions."""
    vector = b.vector(b.scalar(), flat=flat)
    return VectorType(vector.shape, vector.element)


def is_lanewise(
    operands: Sequence[Value], kinds: Any, results: Sequence[Value], result: ScalarType | None = None
) -> bool:
    """Whether the operands are one scalar or vector of these kinds. The results are too, or of `result`."""
    type_ = operands[0].type
    if not isinstance(type_.element if isinstance(type_, VectorType) else type_, kinds):
        return False
    made = like(type_, result) if result else type_
    return all(one.type == type_ for one in operands) and all(one.type == made for one in results)


def lanes_of(value: Value) -> tuple[tuple[int, ...], Type]:
    """A vector's shape and element; () and the type of anything else."""
    return (value.type.shape, value.type.element) if isinstance(value.type, VectorType) else ((), value.type)


def are_vectors(*values: Value) -> bool:
    """Whether all are vectors of one element."""
    return all(
        isinstance(one.type, VectorType) and lanes_of(one)[1] == lanes_of(values[0])[1] for one in values
    )


def are_indices(values: Iterable[Value]) -> bool:
    return all(isinstance(one.type, IndexType) for one in values)


def type_list(values: Iterable[Value]) -> str:
    return listed(types_of(values))


def spell_uniform(op: Operation) -> str:
    """`%a, %b : T`, where T is the type of the operands."""
    return f"{listed(op.operands)} : {op.operands[-1].type}"


def spell_cast(op: Operation) -> str:
    return f"{op.operands[0]} : {op.operands[0].type} to {op.result.type}"
