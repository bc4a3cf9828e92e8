"""Giving a definition to the values that a pass has left without one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from spvcheck.ir.builtin import I1, FloatType, ScalarType, TensorType, Type, VectorType
from spvcheck.ir.program import Operation, Value, free_in, used_in, walk
from spvcheck.ir.rewriting import rewrite, with_arguments
from spvcheck.ir.spirv_module import is_spirv

T = TypeVar("T")

Pass = Callable[[Operation], Iterator[Operation]]
"""From a module to simpler ones, the boldest first. They may be ill-typed, and may need `mend`."""
Supply = Callable[[Value, Operation], Operation | None]
"""An op that defines a value, for a function."""


def runs(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """All, halves, quarters and so on down to each item, the later ones first."""
    size = 2 * len(items)
    while size > 1:
        size = (size + 1) // 2
        for start in reversed(range(0, len(items), size)):
            yield items[start : start + size]


def zero_of(type_: Type) -> str | None:
    """A constant's value, for the builtin types that have one."""
    scalar = type_.element if isinstance(type_, VectorType | TensorType) else type_
    if not isinstance(scalar, ScalarType) or "?" in str(type_) or "*" in str(type_):
        return None
    literal = "false" if scalar == I1 else "0.0" if isinstance(scalar, FloatType) else "0"
    if scalar is not type_:
        return f"dense<{literal}> : {type_}"
    return literal if scalar == I1 else f"{literal} : {type_}"


def zero(value: Value, function: Operation) -> Operation | None:
    """A `Supply` of constants. In the SPIR-V dialect, a type without one gets an undefined value."""
    text, spirv = zero_of(value.type), is_spirv(function)
    if text is None:
        return Operation(f"{function.dialect}.Undef", results=(value,)) if spirv else None
    name = f"{function.dialect}.Constant" if spirv else "arith.constant"
    return Operation(name, results=(value,), attributes=(("value", text),))


def mend(module: Operation, supply: Supply = lambda value, function: None) -> Operation:
    """What `supply` does not define becomes an argument; or a zero, in a function that has callers."""
    called = {op.callee for op in walk(module)} if len(module.entry.ops) > 1 else ()

    def mended(op: Operation) -> Sequence[Operation]:
        missing = free_in(op) if op.is_function else []
        if not missing:
            return (op,)
        made = {
            value: supply(value, op) or (zero(value, op) if op.symbol in called else None)
            for value in missing
        }
        entry, *others = op.regions[0]
        entry = replace(entry, ops=(*filter(None, made.values()), *entry.ops))
        op = replace(op, regions=((entry, *others), *op.regions[1:]))
        return (with_arguments(op, added=[value for value in missing if made[value] is None]),)

    return rewrite(module, mended)


def without_unused_arguments(function: Operation) -> Operation:
    return with_arguments(function, set(function.entry.arguments).difference(used_in(function)))
