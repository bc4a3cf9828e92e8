"""Draws instances of the SPIR-V ops that compute, from their entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TypeVar

import numpy as np

from spvcheck.ir.builtin import BF16, I1, FloatType, IntegerType, ScalarType, Type, VectorType
from spvcheck.ir.program import Operation, Value, listed
from spvcheck.ir.spirv_dialect import walk
from spvcheck.ir.spirv_module import keyword
from spvcheck.semantics.ops import SPIRV_OPS
from spvcheck.semantics.ops.spirv_signatures import Domain, OpSignature, SpirvOp, suits
from spvcheck.semantics.ops.syntax import like
from spvcheck.strategies import combinators as st
from spvcheck.strategies.module_builder import ModuleBuilder

T = TypeVar("T")
Supply = Callable[[Type], Value]
Knows = Callable[[str], bool]
Choice = tuple[SpirvOp, OpSignature]


def is_flat(type: Type) -> bool:
    """Whether it is a scalar or a vector, and not of bf16, which few devices have."""
    return isinstance(type, ScalarType | VectorType) and _scalar(type) != BF16


def _scalar(type: Type) -> Type:
    return type.element if isinstance(type, VectorType) else type


@cache
def edge_numbers(scalar: Type) -> tuple[float, ...]:
    """Those that folders look for, with 0, 1 and -1 more than once. Integers are signed."""
    if scalar == I1:
        return (0, 1)
    if isinstance(scalar, IntegerType):
        width, least = scalar.width, -(1 << scalar.width - 1)
        small = (0, 0, 1, 1, -1, -1, 2, 3, 4, 5, 6, 7, 8, 12, 100, -2, -3, -8)
        return (*small, width - 1, width, 1 << width // 2, least, least + 1, -least - 1)
    return (0.0, 0.0, 1.0, 1.0, -1.0, -1.0, 0.5, -0.5, 0.25, 1.5, 2.0, 2.5, -2.5, 3.0, 8.0, 100.0, -100.0)


def number_text(scalar: Type, number: float) -> str:
    if scalar == I1:
        return "true" if number else "false"
    if isinstance(scalar, IntegerType):
        return str(int(number) % (1 << scalar.width) if scalar.signedness == "u" else int(number))
    return np.format_float_scientific(number, trim="0")


def constant_text(type: Type, numbers: Sequence[float]) -> str:
    """The value of a scalar, or of a vector with these lanes or all of this one."""
    text = listed(number_text(_scalar(type), number) for number in numbers)
    if isinstance(type, VectorType):
        text = f"dense<[{text}]>" if numbers[1:] else f"dense<{text}>"
    return text if type == I1 else f"{text} : {type}"


@dataclass(frozen=True)
class _Table:
    """The typings that suit one setting, by op, and by the type of the result or of the first operand."""

    every: dict[SpirvOp, list[OpSignature]]
    by_result: dict[Type | None, dict[SpirvOp, list[OpSignature]]]
    by_first: dict[Type | None, dict[SpirvOp, list[OpSignature]]]


@lru_cache(maxsize=64)
def _table(model: str, memory_model: str, knows: Knows, allows: Callable[[Type], bool], runs: bool) -> _Table:
    table, allowed = _Table({}, {}, {}), cache(allows)
    for entry in SPIRV_OPS.values():
        if runs and (entry.why_not_run or not suits(entry.runs_in, memory_model)):
            continue
        if model and model not in (entry.models or [model]):
            continue
        for one in entry.signatures if knows(entry.name) else ():
            if entry.is_for(one, memory_model) and all(map(allowed, one.types)) and _knows(knows, entry, one):
                table.every.setdefault(entry, []).append(one)
                table.by_result.setdefault(one.result, {}).setdefault(entry, []).append(one)
                table.by_first.setdefault(next(iter(one.operands), None), {}).setdefault(entry, []).append(
                    one
                )
    return table


def _knows(knows: Knows, entry: SpirvOp, signature: OpSignature) -> bool:
    """Every release that has an op takes it on scalars and vectors of the usual types."""
    if not signature.attributes and all(map(is_flat, signature.types)):
        return True
    unusual = (str(type) for type in signature.types if not is_flat(type))
    return knows(" ".join((entry.name, *unusual, *(text for _, text in signature.attributes))))


@lru_cache(maxsize=8192)
def _oddities(types: tuple[Type, ...]) -> int:
    """How many of its scalars have a sign."""
    return sum(bool(getattr(part, "signedness", "")) for type in types for part in walk(type))


class OpInstances:
    """Writes ops into the block that a builder has open."""

    def __init__(
        self,
        draw: st.DrawFn,
        b: ModuleBuilder,
        model: str,
        knows: Knows,
        *,
        executable: bool = True,
        allows: Callable[[Type], bool] = is_flat,
        known: Callable[[Value], Sequence[float] | None] = lambda value: None,
        favoured: tuple[str, ...] = (),
    ) -> None:
        """`model` is the execution model, or empty for a function that no entry point reaches.

        If `executable`, every instance is defined. `allows` says which types the caller can deal with, and
        `known` gives the lanes of a value that is a constant. `favoured` ops go first where they fit.
        """
        self._draw, self._b, self._knows, self._known = draw, b, knows, known
        self._memory_model, self._executable = keyword(b.module, "memory_model"), executable
        self._favoured = favoured
        self._table = _table(model, self._memory_model, knows, allows, executable)

    def choose(
        self,
        *,
        result: Type | None = None,
        first: Type | None = None,
        name: str | None = None,
        group: str | None = None,
        uniform: bool = True,
        exact: bool = False,
    ) -> Choice | None:
        """An op and a typing. `uniform`: whether all invocations are here. `exact`: only exact ops."""
        table = self._table
        found = table.by_result.get(result, {}) if result else table.every
        if first:
            fitting = table.by_first.get(first, {}).items()
            found = {e: [one for one in ones if result in (None, one.result)] for e, ones in fitting}
        entries = [
            entry
            for entry, signatures in found.items()
            if signatures and name in (None, entry.name) and group in (None, entry.group)
            if (uniform or not entry.collective) and (entry.exact or not exact)
        ]
        if not entries:
            return None
        favoured = [one for one in entries if one.name in self._favoured]
        if favoured and not self._draw(st.rarely(4)):
            entries = favoured
        entry = self._pick(entries)
        # Users mostly write signless integers, which are a third of the typings.
        return entry, min((self._pick(found[entry]) for _ in range(3)), key=lambda one: _oddities(one.types))

    def write(
        self, entry: SpirvOp, signature: OpSignature, supply: Supply, *given: Value | None
    ) -> Value | None:
        """Appends an instance, after whatever keeps its operands in their domains. Gives its result.

        `given` are the first operands.
        """
        chosen = iter(given)
        row = iter(self._pick(entry.domains(signature, self._memory_model == "OpenCL")))
        operands = tuple(
            self._operand(type, next(row, None), supply, next(chosen, None)) for type in signature.operands
        )
        results = (self._b.value(signature.result),) if signature.result else ()
        op = Operation(entry.name, operands, results, attributes=signature.attributes)
        for name in entry.choices:
            values = entry.values(name, signature, self._memory_model)
            texts = [one.text for one in values if one.runs or not self._executable]
            op = op.set(name, self._pick([text for text in texts if not text or self._knows(text)]))
        self._b.ops.append(op)
        return next(iter(results), None)

    def constant(self, type: Type, domain: Domain | None = None) -> Value:
        """A scalar or a vector of edge numbers. Most vectors are splats, as folders want them."""
        numbers = _numbers(_scalar(type), domain or Domain())
        lanes = type.lanes if isinstance(type, VectorType) and self._draw(st.rarely(3)) else 1
        return self._constant(type, *(self._pick(numbers) for _ in range(lanes)))

    def _constant(self, type: Type, *numbers: float) -> Value:
        return self._b.emit("Constant", type, value=constant_text(type, numbers))

    def _operand(self, type: Type, domain: Domain | None, supply: Supply, given: Value | None) -> Value:
        if domain is None or not (self._executable or domain.among):
            return given or supply(type)
        if domain.among or (given is None and self._draw(st.booleans())):
            return self.constant(type, domain)
        value = given or supply(type)
        if (lanes := self._known(value)) is None:
            return self._guarded(value, domain)
        return value if all(lane in domain for lane in lanes) else self.constant(type, domain)

    def _guarded(self, value: Value, domain: Domain) -> Value:
        """The value in the lanes that are within the domain, and a constant in the others."""
        b, type, flags = self._b, value.type, like(value.type, I1)
        real = isinstance(_scalar(type), FloatType)
        order, unequal = ("FOrd", "FOrdNotEqual") if real else ("S", "INotEqual")
        limits = [(f"{order}GreaterThanEqual", domain.low), (f"{order}LessThanEqual", domain.high)]
        inside, *others = (
            b.emit(name, flags, value, self._constant(type, limit))
            for name, limit in (*limits, *((unequal, one) for one in domain.excluded))
            if limit is not None
        )
        for other in others:
            inside = b.emit("LogicalAnd", flags, inside, other)
        return b.emit("Select", type, inside, value, self.constant(type, domain))

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[self._draw(st.integers(0, len(choices) - 1))]


@lru_cache(maxsize=1024)
def _numbers(scalar: Type, domain: Domain) -> tuple[float, ...]:
    ends = (one for one in (domain.low, domain.high) if one is not None)
    return domain.among or tuple(one for one in (*edge_numbers(scalar), *ends) if one in domain)
