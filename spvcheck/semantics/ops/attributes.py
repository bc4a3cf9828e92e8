"""The attributes that ops' entries read and write, as MLIR's generic form has them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import prod
from typing import Any, Protocol

import numpy as np

from spvcheck.ir.builtin import I1, ComplexType, FloatType, IndexType, ScalarType, Type
from spvcheck.ir.kernel import extents, scalar_of
from spvcheck.ir.program import Attributes, Operation, listed
from spvcheck.semantics.ops import reals
from spvcheck.semantics.symbolic.terms import UnmodelledError

DYNAMIC = -(2**63)
"""In a position: the next index operand."""

_LITERAL = re.compile(r"(?<![\w.])(?:true|false|0x[0-9A-F]+|-?\d[\d.]*(?:[eE][-+]?\d+)?)")


class Attribute(Protocol):
    @property
    def names(self) -> Sequence[str]:
        """In any release."""

    def of(self, op: Operation) -> Any:
        """Its value. Raises UnmodelledError."""

    def written(self, value: Any, results: Sequence[Type]) -> Attributes: ...


@dataclass(frozen=True)
class Variant:
    """A predicate, a kind or a flag. Its value is the keyword of the custom form."""

    name: str
    cases: Mapping[str, str | None] = field(hash=False)
    """The text for each keyword, the plainest first. The keyword "" is the attribute's default."""

    @property
    def names(self) -> Sequence[str]:
        return (self.name,)

    @cached_property
    def _keywords(self) -> dict[str | None, str]:
        return {text: keyword for keyword, text in self.cases.items()}

    def of(self, op: Operation) -> str:
        text = op.get(self.name)
        keyword = self._keywords.get(None if text and text.endswith("<none>") else text)
        if keyword is None:
            raise UnmodelledError(f"the reference does not model this kind of {op.name}")
        return keyword

    def written(self, value: str | None, results: Sequence[Type]) -> Attributes:
        text = self.cases[next(iter(self.cases)) if value is None else value]
        return () if text is None else ((self.name, text),)


def keywords(name: str, template: str, cases: Iterable[str]) -> Variant:
    """One whose text holds the keyword."""
    return Variant(name, {case: template.format(case) if case else None for case in cases})


def numbered(name: str, type_: str, in_order: str, cases: Iterable[str]) -> Variant:
    """One whose text is the keyword's place `in_order`."""
    return Variant(
        name, {case: f"{in_order.split().index(case)} : {type_}" if case else None for case in cases}
    )


@dataclass(frozen=True)
class Integers:
    """Positions, offsets or a mask."""

    names: tuple[str, ...]
    template: str = "array<i64: {}>"

    def of(self, op: Operation) -> tuple[int, ...]:
        return _integers(next(filter(None, map(op.get, self.names)), ""))

    def written(self, value: Sequence[int] | None, results: Sequence[Type]) -> Attributes:
        return ((self.names[0], self.template.format(listed(value or ())).replace(": >", ">")),)


@dataclass(frozen=True)
class Hints:
    """Attributes that do not change an op's meaning. The value is the pairs that it has."""

    names: tuple[str, ...]

    def of(self, op: Operation) -> Attributes:
        return tuple(pair for pair in (*op.properties, *op.attributes) if pair[0] in self.names)

    def written(self, value: Attributes | None, results: Sequence[Type]) -> Attributes:
        return value or ()


class Elements:
    """A constant: the bits of its scalars. An index has its signed value, so that it suits both widths."""

    names = ("value",)

    def of(self, op: Operation) -> tuple[int, ...]:
        return _bits(op.get("value") or "", op.result.type)

    def written(self, value: Sequence[int], results: Sequence[Type]) -> Attributes:
        type_ = results[0]
        literals = [literal(scalar_of(type_), bits) for bits in value]
        if isinstance(type_, ScalarType):
            text = literals[0] if type_ == I1 else f"{literals[0]} : {type_}"
        elif isinstance(type_, ComplexType):
            text = f"[{listed(f'{one} : {type_.element}' for one in literals)}]"
        elif len(set(literals)) <= 1:
            text = f"dense<{''.join(literals[:1])}> : {type_}"
        else:
            text = f"dense<{_nested(np.array(literals).reshape(extents(type_)).tolist())}> : {type_}"
        return (("value", text),)


ELEMENTS = Elements()


@lru_cache(maxsize=4096)
def literal(type_: ScalarType, bits: int) -> str:
    """A scalar as MLIR reads it."""
    if isinstance(type_, IndexType):
        return str(bits)
    if isinstance(type_, FloatType):
        if type_.name in reals.DTYPES:
            value = float(reals.format_of(type_).from_bits(np.array([bits], object))[0])
            if np.isfinite(value):
                digits, marker, exponent = repr(value).partition("e")
                return f"{digits if '.' in digits else digits + '.0'}{marker}{exponent}"
        return f"0x{bits:0{-(-type_.width // 4)}X}"
    if type_ == I1:
        return "true" if bits else "false"
    return str(bits - (bits >> type_.width - 1 << type_.width) if type_.signedness != "u" else bits)


def _nested(items: Any) -> str:
    return f"[{listed(map(_nested, items))}]" if isinstance(items, list) else str(items)


@lru_cache(maxsize=1024)
def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, _LITERAL.findall(text)))


@lru_cache(maxsize=4096)
def _bits(text: str, type_: Type) -> tuple[int, ...]:
    scalar, lanes = scalar_of(type_), prod(extents(type_))
    if packed := re.match(r'dense<"0x([0-9A-F]*)">', text):
        # Large constants are printed as their bytes.
        data, size = bytes.fromhex(packed[1]), 8 if isinstance(scalar, IndexType) else scalar.width // 8
        if size and len(data) == size * lanes:
            return tuple(int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size))
    literals = _LITERAL.findall(re.sub(r" : \w+<.*", "", text))
    if '"' in text or "resource" in text or "sparse" in text or len(literals) not in (1, lanes):
        raise UnmodelledError("a constant is not written out element by element")

    def bits(literal: str) -> int:
        if isinstance(scalar, FloatType) and not literal.startswith("0x"):
            if scalar.name not in reals.DTYPES:
                raise UnmodelledError(f"{scalar} is only compiled")
            return int(reals.format_of(scalar).to_bits(np.array([float(literal)]))[0])
        number = int({"true": "1", "false": "0"}.get(literal, literal), 0)
        return number if isinstance(scalar, IndexType) else number % (1 << scalar.width)

    return tuple(map(bits, literals)) * (lanes // (len(literals) or 1))
