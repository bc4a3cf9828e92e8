"""Ops whose operands share one scalar or vector type. One rule gives their typing and their generator."""

from collections.abc import Callable, Sequence
from typing import Any

from spvcheck.ir.builtin import INDEX, FloatType, IndexType, IntegerType, ScalarType, Type
from spvcheck.ir.program import Operation, types_of
from spvcheck.semantics.ops.definition import Meaning, OpDef
from spvcheck.semantics.ops.interfaces import Builder, lanewise
from spvcheck.semantics.ops.syntax import lanes_of, like, spell_uniform


def elementwise(
    name: str,
    element: Any,
    arity: int,
    meaning: Meaning,
    prove: Callable[..., Any],
    *,
    results: Sequence[ScalarType | None] = (None,),
    spell: Callable[[Operation], str] = spell_uniform,
    variants: Callable[[Builder, OpDef], Sequence[str]] = lambda b, op: op.variants,
    second: Callable[[Builder, Type], tuple[int, int] | None] = lambda b, type_: None,
    **more: Any,
) -> OpDef:
    """`element` is the class of the operands' scalars, and `results` has each result's own, if any.

    `prove` takes one lane. The generator picks from `variants`, and `second` may confine the second operand.
    """

    def made(type_: Type) -> list[Type]:
        return [like(type_, scalar) if scalar else type_ for scalar in results]

    def verify(op: Operation) -> bool:
        type_ = op.operands[0].type
        fits = isinstance(type_ if element is IndexType else lanes_of(op.operands[0])[1], element)
        return fits and types_of(op.operands) == [type_] * arity and types_of(op.results) == made(type_)

    def build(b: Builder, op: OpDef) -> None:
        type_: Type = INDEX
        if element is not IndexType:
            type_ = b.shaped(
                b.floating() if element is FloatType else b.integer(index=element is not IntegerType)
            )
        operands = [b.value(type_, second(b, type_) if place == 1 else None) for place in range(arity)]
        b.emit(name, operands, made(type_), b.pick(variants(b, op) or [""]) or None)

    return OpDef(name, spell, verify, build, meaning, lanewise(prove), "elementwise", **more)
