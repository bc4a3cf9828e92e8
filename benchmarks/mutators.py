"""Mutants of a compiler, made mechanically from the binaries that it emits.

Each is one rule, applied to every place in a binary that it fits.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction, enumerants, name

BARRIERS = ("OpControlBarrier", "OpMemoryBarrier")
_BY_CONSTANT = {"IdScope": "Scope", "IdMemorySemantics": "MemorySemantics"}
_DROPPED = ("Capability", "Decoration")


class Site(NamedTuple):
    """Something that instructions have in common, and that a mutant changes."""

    part: str
    """`opcode`, `Capability`, `Decoration`, `barrier`, or an instruction and the kind of its operand."""
    value: str
    signature: Hashable = None
    """Of an opcode: its instruction set, and the types of its result and its operands."""


@dataclass(frozen=True)
class Mutant:
    sites: frozenset[Site]
    new: str = ""
    """Nothing, if the instruction is dropped."""

    @property
    def name(self) -> str:
        part, value, _ = next(iter(self.sites))
        return f"{part} {value} -> {self.new}" if self.new else f"drop {part} {value}"

    def applied(self, data: bytes, only: int | None = None) -> bytes:
        """To every instruction that it fits, or `only` to the one with that number."""
        binary, places = Binary.decode(data), sites(data)
        made: list[Instruction | None] = list(binary.instructions)
        constants: list[Instruction] = []
        for site in self.sites & places.keys():
            for at, position in places[site]:
                if only in (None, at):
                    old = binary.instructions[at]
                    made[at] = self._changed(site, old, position, binary, constants) if self.new else None
        kept = list(filter(None, made))
        first = next((at for at, one in enumerate(kept) if one.opname == "OpFunction"), len(kept))
        instructions = (*kept[:first], *constants, *kept[first:])
        return replace(binary, instructions=instructions, bound=binary.bound + len(constants)).encode()

    def _changed(
        self, site: Site, old: Instruction, position: int, binary: Binary, constants: list[Instruction]
    ) -> Instruction:
        if site.part == "opcode" and old.opname != "OpExtInst":
            return replace(old, opname=self.new)
        if site.part == "opcode":
            word = grammar.extended_instructions(site.signature[0])[self.new]
        else:
            word = _word(kind := site.part.partition(".")[2], self.new)
            if kind in _BY_CONSTANT.values():
                type_, id = (
                    binary.definitions()[old.operands[position]].operands[0],
                    binary.bound + len(constants),
                )
                constants.append(Instruction("OpConstant", (type_, id, word)))
                word = id
        return replace(old, operands=(*old.operands[:position], word, *old.operands[position + 1 :]))


def _word(kind: str, spelt: str) -> int:
    return sum(grammar.enumerant(kind, one).value for one in spelt.split("|"))


def _spelt(kind: str, word: int) -> str:
    return "|".join(one.name for one in enumerants(kind, word)) or grammar.enumerant(kind, 0).name


@lru_cache(maxsize=8192)
def sites(data: bytes) -> dict[Site, list[tuple[int, int]]]:
    """For each, the instructions that have it, by number, with the position of its word."""
    binary, found = Binary.decode(data), defaultdict(list)
    definitions = binary.definitions()

    def type_of(id: int) -> Hashable:
        """Of a value; or for a type, its structure."""
        one = definitions.get(id, Instruction("OpNop"))
        if one.result_type is not None and one.opname != "OpFunction":
            return type_of(one.result_type)
        if one.opname in ("OpTypeVector", "OpTypeArray"):
            return one.opname, type_of(one.operands[1]), one.opname == "OpTypeVector" and one.operands[2]
        return one.opname, one.operands[1:] if one.opname in ("OpTypeInt", "OpTypeFloat") else ()

    for at, one in enumerate(binary.instructions):
        fields = one.fields()
        if one.opname in BARRIERS:
            found[Site("barrier", one.opname)].append((at, 0))
        if one.opname == "OpExtInst":
            library = definitions[one.operands[2]].string(1)
            if library in ("GLSL.std.450", "OpenCL.std"):
                names = {number: text for text, number in grammar.extended_instructions(library).items()}
                signature = library, tuple(map(type_of, (one.operands[0], *one.operands[4:])))
                found[Site("opcode", names[one.operands[3]], signature)].append((at, 3))
        elif one.result_type is not None:
            types = (
                type_of(one.operands[start]) if kind.startswith("Id") else kind for kind, start, _ in fields
            )
            found[Site("opcode", one.opname, ("", tuple(types)))].append((at, 0))
        for kind, start, _ in fields:
            word = one.operands[start]
            if kind in _BY_CONSTANT and definitions[word].opname == "OpConstant":
                kind, word = _BY_CONSTANT[kind], definitions[word].operands[2]
            if kind in _DROPPED:
                found[Site(kind, name(kind, word))].append((at, start))
            elif grammar.category(kind) in ("ValueEnum", "BitEnum"):
                found[Site(f"{one.opname}.{kind}", _spelt(kind, word))].append((at, start))
    return dict(found)


def mutants(binaries: Iterable[bytes]) -> list[Mutant]:
    seen = {site for data in binaries for site in sites(data)}
    by_signature, values = defaultdict(list), defaultdict(set)
    for site in seen:
        if site.part == "opcode":
            by_signature[site.signature].append(site)
        values[site.part.partition(".")[2]].add(site.value)
    swaps = defaultdict(set)
    for alike in by_signature.values():
        for old, new in permutations(alike, 2):
            swaps[old.value, new.value].add(old)
    made = [Mutant(frozenset(places), new) for (_, new), places in swaps.items()]
    for site in seen:
        if kind := site.part.partition(".")[2]:
            made += [Mutant(frozenset([site]), new) for new in _others(kind, site.value, values[kind])]
        elif site.part != "opcode":
            made.append(Mutant(frozenset([site])))
    return sorted(made, key=lambda mutant: mutant.name)


def _others(kind: str, old: str, emitted: set[str]) -> Iterator[str]:
    """The values that are emitted elsewhere, and the nearest: the next enumerants, or a bit less or more."""
    word, known = _word(kind, old), grammar.enumerants(kind)
    if grammar.category(kind) == "BitEnum":
        near = [word ^ 1 << bit for bit in range(word.bit_length() + 1) if 1 << bit in known]
    else:
        near = [other for other in (word - 1, word + 1) if other in known]

    def parameters(value: int) -> list[str]:
        return [operand.kind for one in enumerants(kind, value) for operand in one.operands]

    for other in {*near, *(_word(kind, one) for one in emitted)} - {word}:
        if parameters(other) == parameters(word):
            yield _spelt(kind, other)
