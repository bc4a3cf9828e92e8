"""SPIR-V binaries as instructions."""

import struct
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from spvcheck.ir import grammar

MAGIC = 0x07230203
FULL_INTERFACES = (1, 4)
"""From this version on, an entry point lists every global that it uses, and not only inputs and outputs."""


class MalformedError(ValueError):
    """The bytes are no SPIR-V module."""


class Field(NamedTuple):
    """One operand: its kind in the grammar, and the words from `start` to before `end`."""

    kind: str
    start: int
    end: int


@dataclass(frozen=True)
class Instruction:
    opname: str
    operands: tuple[int, ...] = ()
    """Raw words, with the result's type and id."""

    @property
    def result(self) -> int | None:
        return self._leading("IdResult")

    @property
    def result_type(self) -> int | None:
        return self._leading("IdResultType")

    @lru_cache(maxsize=8192)  # noqa: B019 (instructions are small values, and recur in every binary)
    def fields(self) -> tuple[Field, ...]:
        """The operands by kind, with the parameters of enumerants. Surplus words are left out."""
        fields: list[Field] = []
        position = 0
        pending = list(reversed(grammar.instruction(self.opname).operands))
        while pending and position < len(self.operands):
            operand = pending[-1] if pending[-1].quantifier == "*" else pending.pop()
            if parts := grammar.bases(operand.kind):
                pending += map(grammar.Operand, reversed(parts))
                continue
            end = position + 1
            if operand.kind == "LiteralString":
                ends = (n + 1 for n in range(position, len(self.operands)) if self.operands[n] >> 24 == 0)
                end = next(ends, len(self.operands))
            elif operand.kind == "LiteralContextDependentNumber":
                end = len(self.operands)
            elif operand.kind == "LiteralSpecConstantOpInteger":
                wrapped = grammar.instructions().get(self.operands[position])
                pending += reversed(wrapped.operands[2:] if wrapped else ())
            fields.append(Field(operand.kind, position, end))
            for entry in reversed(enumerants(operand.kind, self.operands[position])):
                pending += reversed(entry.operands)
            position = end
        return tuple(fields)

    def uses(self) -> list[int]:
        """The positions of the words that name other instructions' results."""
        if (positions := _plain_uses(self.opname, len(self.operands))) is not None:
            return list(positions)
        return _uses(self.fields())

    def string(self, start: int) -> str:
        """The literal string that begins at this operand."""
        words = self.operands[start:]
        return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")

    def without_interface(self, ids: Container[int | None]) -> "Instruction":
        """An OpEntryPoint that does not list these variables. Any other instruction stays as it is."""
        if self.opname != "OpEntryPoint":
            return self
        end = self.fields()[2].end
        listed = (variable for variable in self.operands[end:] if variable not in ids)
        return Instruction(self.opname, (*self.operands[:end], *listed))

    def _leading(self, kind: str) -> int | None:
        position = _leading_position(self.opname, kind)
        return self.operands[position] if position is not None and position < len(self.operands) else None


def _uses(fields: Sequence[Field]) -> list[int]:
    return [start for kind, start, _ in fields if kind.startswith("Id") and kind != "IdResult"]


@lru_cache(maxsize=4096)
def _plain_uses(opname: str, words: int) -> tuple[int, ...] | None:
    """None unless the words are all ids and integers, whose places do not depend on their values."""
    fields = Instruction(opname, (0,) * words).fields()
    plain = all(kind.startswith("Id") or kind == "LiteralInteger" for kind, _, _ in fields)
    return tuple(_uses(fields)) if plain else None


@lru_cache(maxsize=4096)
def _leading_position(opname: str, kind: str) -> int | None:
    return next(
        (n for n, one in enumerate(grammar.instruction(opname).operands[:2]) if one.kind == kind), None
    )


@dataclass(frozen=True)
class Binary:
    version: tuple[int, int]
    bound: int
    instructions: tuple[Instruction, ...]
    generator: int = 0

    @classmethod
    @lru_cache(maxsize=8)
    def decode(cls, data: bytes) -> Self:
        if not is_framed(data):
            raise MalformedError("the binary is not whole words under a SPIR-V header")
        words = struct.unpack(f"<{len(data) // 4}I", data)
        instructions, known = [], grammar.instructions()
        position = 5
        while position < len(words):
            count, opcode = divmod(words[position], 1 << 16)
            if count == 0:
                raise MalformedError(f"word {position}: an instruction has a word count of 0")
            if opcode not in known:
                raise MalformedError(f"word {position}: unknown opcode {opcode}")
            if position + count > len(words):
                missing = f"{known[opcode].name} has {count} words, but the binary ends at word {len(words)}"
                raise MalformedError(f"word {position}: truncated: {missing}")
            instructions.append(Instruction(known[opcode].name, words[position + 1 : position + count]))
            position += count
        _, version, generator, bound = words[:4]
        return cls((version >> 16 & 255, version >> 8 & 255), bound, tuple(instructions), generator)

    def encode(self) -> bytes:
        words = [MAGIC, self.version[0] << 16 | self.version[1] << 8, self.generator, self.bound, 0]
        for instruction in self.instructions:
            opcode = grammar.instruction(instruction.opname).value
            words += (len(instruction.operands) + 1 << 16 | opcode, *instruction.operands)
        return struct.pack(f"<{len(words)}I", *words)

    def find(self, *opnames: str) -> Iterator[Instruction]:
        return (instruction for instruction in self.instructions if instruction.opname in opnames)

    def definitions(self) -> dict[int, Instruction]:
        return {result: one for one in self.instructions if (result := one.result) is not None}

    @property
    def capabilities(self) -> frozenset[str]:
        return frozenset(
            name("Capability", word) for one in self.find("OpCapability") for word in one.operands
        )

    @property
    def extensions(self) -> frozenset[str]:
        return frozenset(instruction.string(0) for instruction in self.find("OpExtension"))


def is_framed(data: bytes) -> bool:
    """Whether it is whole words under a SPIR-V header."""
    return len(data) >= 20 and len(data) % 4 == 0 and data[:4] == struct.pack("<I", MAGIC)


def string_words(text: str) -> tuple[int, ...]:
    """A literal string as operand words."""
    data = text.encode()
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))


@lru_cache(maxsize=1024)
def name(kind: str, value: int) -> str:
    """An enumerant's name, or its number where the grammar has none."""
    return next((entry.name for entry in enumerants(kind, value)), str(value))


def enumerants(kind: str, word: int) -> list[grammar.GrammarEntry]:
    """The known enumerants that a word of this kind stands for: one, or one for each bit."""
    category = grammar.category(kind)
    values = [word] if category == "ValueEnum" else []
    if category == "BitEnum":
        values = [1 << bit for bit in range(word.bit_length()) if word >> bit & 1]
    known = grammar.enumerants(kind)
    return [known[value] for value in values if value in known]
