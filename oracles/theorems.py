"""Theorems about the reference's layout code, proved by running that very code on z3 terms."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import product
from typing import Any, Literal

import z3

from spvcheck.ir.builtin import F16, F32, F64, INDEX, IntegerType, MemRefType, ScalarType, Type, VectorType
from spvcheck.ir.case import Options
from spvcheck.ir.target import DEFAULT_TARGET, PRESETS
from spvcheck.reference import layout, memrefs, packing
from spvcheck.reference.lowering import lower
from spvcheck.reference.placement import array_in

MAX_RANK = 4
WORD_BITS = 32


@dataclass(frozen=True)
class Claim:
    """For all values of the variables, the premises imply the conclusion."""

    variables: Mapping[str, Any]
    premises: tuple[Any, ...]
    conclusion: Any
    constants: Mapping[str, int]


@dataclass(frozen=True)
class Theorem:
    name: str
    statement: str
    claims: Callable[[], Iterator[Claim]]


@dataclass(frozen=True)
class TheoremResult:
    outcome: Literal["proved", "refuted", "inconclusive"]
    queries: int
    counterexample: Mapping[str, int] = field(default_factory=dict)
    reason: str | None = None


def theorems() -> list[Theorem]:
    sizes = [
        Theorem(
            f"size-rank-{rank}",
            f"every element of a rank-{rank} memref lies inside its array, whose length is at least 1",
            partial(_size_claims, rank),
        )
        for rank in range(MAX_RANK + 1)
    ]
    stores = [
        Theorem(
            f"packed-store-i{bits}",
            f"a packed {bits}-bit store reads back, and changes no other element",
            partial(_store_claims, bits),
        )
        for bits in sorted({bits for bits, slot_bits, _ in _all_widths() if bits < slot_bits})
    ]
    return [*sizes, *stores]


def prove(theorem: Theorem, seconds: float) -> TheoremResult:
    """`seconds` limits each query. One that is undecided does not hide a later refutation."""
    queries, reason = 0, None
    for claim in theorem.claims():
        queries += 1
        solver = z3.Solver()
        solver.set(timeout=max(1, min(int(seconds * 1000), 2**32 - 2)))
        solver.add(*claim.premises, z3.Not(claim.conclusion))
        answer = solver.check()
        if answer == z3.sat:
            value = partial(solver.model().eval, model_completion=True)
            values = {name: value(term).as_long() for name, term in claim.variables.items()}
            return TheoremResult("refuted", queries, {**claim.constants, **values})
        if answer != z3.unsat:
            reason = solver.reason_unknown()
            if reason == "interrupted from keyboard":
                raise KeyboardInterrupt
    return TheoremResult("inconclusive" if reason else "proved", queries, reason=reason)


def _lift(on_terms: Callable[[Any, Any], Any]) -> Any:
    def method(self: "_SymbolicInt", other: "_SymbolicInt | int") -> "_SymbolicInt":
        right = other.z3 if isinstance(other, _SymbolicInt) else self.z3.sort().cast(other)
        return _SymbolicInt(on_terms(self.z3, right))

    return method


def _divide(left: Any, right: Any) -> Any:
    return z3.UDiv(left, right) if z3.is_bv(left) else left / right


def _remainder(left: Any, right: Any) -> Any:
    return z3.URem(left, right) if z3.is_bv(left) else left % right


class _SymbolicInt:
    """A z3 integer or unsigned word, with those operators of Python's ints that the layout code uses."""

    def __init__(self, term: Any) -> None:
        self.z3 = term

    __add__ = __radd__ = _lift(operator.add)
    __mul__ = __rmul__ = _lift(operator.mul)
    __and__ = __rand__ = _lift(operator.and_)
    __or__ = __ror__ = _lift(operator.or_)
    __sub__, __lshift__ = _lift(operator.sub), _lift(operator.lshift)
    __rshift__, __floordiv__, __mod__ = _lift(z3.LShR), _lift(_divide), _lift(_remainder)

    def __invert__(self) -> "_SymbolicInt":
        return _SymbolicInt(~self.z3)

    def __bool__(self) -> bool:
        raise TypeError("code under proof cannot branch on a symbolic value")


def _z3(value: "_SymbolicInt | int") -> Any:
    return value.z3 if isinstance(value, _SymbolicInt) else z3.IntVal(value)


def _larger(left: "_SymbolicInt | int", right: "_SymbolicInt | int") -> _SymbolicInt:
    return _SymbolicInt(z3.If(_z3(left) >= _z3(right), _z3(left), _z3(right)))


@cache
def _all_widths() -> frozenset[tuple[int, int, int]]:
    """Every set of widths with which the reference sizes an array, found by lowering each kind of element."""
    scalars: list[ScalarType] = [*map(IntegerType, (1, 2, 4, 8, 16, 32, 64)), F16, F32, F64, INDEX]
    vectors = (VectorType((lanes,), scalar) for lanes in (1, 2, 3, 4, 8, 16) for scalar in scalars)
    elements: list[Type] = [*scalars, *vectors]
    found = set()
    for element, target in product(elements, (DEFAULT_TARGET, PRESETS["vulkan-full"], PRESETS["opencl"])):
        lowered = lower(MemRefType((1,), element), target).type
        if lowered and (array := array_in(lowered)):
            found.add(memrefs.widths(element, array.slot, Options()))
    return frozenset(found)


def _size_claims(rank: int) -> Iterator[Claim]:
    groups = {letter: [z3.Int(f"{letter}{d}") for d in range(rank)] for letter in ("size", "stride", "index")}
    offset = z3.Int("offset")
    variables = {str(term): term for term in (*(t for terms in groups.values() for t in terms), offset)}
    triples = list(zip(*groups.values(), strict=True))
    premises = (offset >= 0, *(z3.And(step >= 1, i >= 0, i < size) for size, step, i in triples))
    position = _SymbolicInt(offset + sum(i * step for _, step, i in triples))
    shape, strides = ([_SymbolicInt(term) for term in groups[name]] for name in ("size", "stride"))
    for bits, slot_bits, customary in sorted(_all_widths()):
        slot = packing.locate(position, bits, slot_bits)[0].z3
        needed = layout.slots(layout.extent(shape, strides, _SymbolicInt(offset)), bits, slot_bits)
        length = layout.array_length(
            shape, strides, _SymbolicInt(offset),
            bits=bits, slot_bits=slot_bits, customary_bits=customary, larger=_larger,
        )  # fmt: skip
        holds = z3.And(slot >= 0, slot < _z3(needed), slot < _z3(length))
        shown = {**variables, "slot": slot, "needed": _z3(needed), "length": _z3(length)}
        yield Claim(shown, premises, holds, {"bits": bits, "slot_bits": slot_bits})


def _store_claims(bits: int) -> Iterator[Claim]:
    word = z3.BitVecSort(WORD_BITS)
    position, other, value = z3.BitVecs("position other value", word)
    before = z3.Array("memory", word, word)

    def load(memory: Any, at: Any) -> Any:
        index, shift = packing.locate(_SymbolicInt(at), bits, WORD_BITS)
        return packing.extract(_SymbolicInt(memory[index.z3]), shift, bits).z3

    index, shift = packing.locate(_SymbolicInt(position), bits, WORD_BITS)
    keep, put = packing.store_masks(_SymbolicInt(value), shift, bits)
    after = z3.Store(before, index.z3, before[index.z3] & keep.z3 | put.z3)
    variables = {
        "position": position, "other": other, "value": value,
        "word before": before[index.z3], "word after": after[index.z3],
    }  # fmt: skip
    stored = z3.ZeroExt(WORD_BITS - bits, z3.Extract(bits - 1, 0, value))
    yield Claim(variables, (), load(after, position) == stored, {"bits": bits})
    yield Claim(variables, (other != position,), load(after, other) == load(before, other), {"bits": bits})
