"""Editing a binary's instructions, and mending what an edit leaves dangling."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.binary_flow import FunctionBody, function_bodies, with_operands

NOTES = (
    "OpName", "OpMemberName", "OpDecorate", "OpMemberDecorate", "OpDecorateId", "OpDecorateString",
    "OpMemberDecorateString", "OpExecutionMode", "OpExecutionModeId",
)  # fmt: skip
"""Each says something of its first operand, and goes when that does."""
_EFFECTS = ("OpFunctionCall", "OpAtomic", "OpLabel", "OpFunctionParameter")

Changes = Mapping[int, Sequence[Instruction]]
"""What takes the place of the instruction at each index."""


class BinaryEditor:
    """Makes candidates of one valid binary. With `sweeps`, what an edit leaves unused goes too."""

    def __init__(self, binary: Binary, *, sweeps: bool) -> None:
        self.binary = binary
        self.instructions = binary.instructions
        self.definitions = binary.definitions()
        self.functions = list(function_bodies(binary))
        self.used = {id for one in binary.instructions for id in _uses(one)}
        self._sweeps = sweeps
        self._added: dict[tuple[str, tuple[int, ...]], Instruction] = {}

    @cached_property
    def first_function(self) -> int:
        """The place at which the types, constants and global variables end."""
        return self.functions[0].places.start if self.functions else len(self.instructions)

    @cached_property
    def _declarations(self) -> dict[tuple[str, tuple[int, ...]], int]:
        """Each id by the rest of its instruction."""
        found = ((one, int(one.result_type is not None)) for one in self.instructions[: self.first_function])
        return {
            (one.opname, one.operands[:at] + one.operands[at + 1 :]): one.result
            for one, at in found
            if one.result
        }

    def declared(self, opname: str, type: int | None, *operands: int) -> int:
        """The id of a type or a constant. A new one is added to each candidate that uses it."""
        head = () if type is None else (type,)
        if known := self._declarations.get((opname, (*head, *operands))):
            return known
        new = Instruction(opname, (*head, self.binary.bound + len(self._added), *operands))
        return self._added.setdefault((opname, (*head, *operands)), new).operands[len(head)]

    def constant(self, type: int | None, *, zero: bool = True) -> int | None:
        """Zero or one in each scalar. None for a pointer, a long array and the like."""
        match self.definitions.get(type or 0):
            case Instruction("OpTypeBool"):
                return self.declared("OpConstantFalse" if zero else "OpConstantTrue", type)
            case Instruction("OpTypeInt", (_, width, _)):
                return self.declared("OpConstant", type, int(not zero), *[0] * (width > 32))
            case Instruction("OpTypeFloat", (_, width)):
                one = {16: [0x3C00], 32: [0x3F800000], 64: [0, 0x3FF00000]}[width]
                return self.declared("OpConstant", type, *(0 if zero else word for word in one))
            case Instruction("OpTypeVector" | "OpTypeMatrix", (_, element, count)):
                members = [element] * count
            case Instruction("OpTypeArray", (_, element, length)) if self._is_short(length):
                members = [element] * self.definitions[length].operands[2]
            case Instruction("OpTypeStruct", (_, *members)):
                pass
            case _:
                return None
        parts = [part for member in members if (part := self.constant(member, zero=zero))]
        return self.declared("OpConstantComposite", type, *parts) if len(parts) == len(members) else None

    def _is_short(self, length: int) -> bool:
        return self.definitions[length].opname == "OpConstant" and self.definitions[length].operands[2] <= 16

    def without(self, places: Iterable[int]) -> Binary:
        return self.edited(dict.fromkeys(places, ()))

    def edited(self, changes: Changes, values: Mapping[int, int] | None = None) -> Binary:
        """`values` replace ids. Any other value that goes becomes a constant, or takes its users along."""
        return self._mended(_applied(self.instructions, changes), values or {})

    def renamed(
        self, labels: Mapping[int, int], changes: Changes, values: Mapping[int, int] | None = None
    ) -> Binary:
        """Like `edited`, where some blocks take the place of others."""
        listed = [
            with_operands(one, {n: labels[one.operands[n]] for n in one.uses() if one.operands[n] in labels})
            for one in _applied(self.instructions, changes)
            if not (one.opname in NOTES and one.operands[0] in labels)
        ]
        return self._mended(listed, values or {})

    def _mended(self, listed: list[Instruction], values: Mapping[int, int]) -> Binary:
        listed, forwarded = self._pruned(listed)
        listed = self._closed(listed, {**forwarded, **values})
        at = next((n for n, one in enumerate(listed) if one.opname == "OpFunction"), len(listed))
        listed[at:at] = self._added.values()
        added = {one.result or 0 for one in self._added.values()}
        listed = _swept(listed, added | self.used if self._sweeps else added)
        return replace(self.binary, bound=self.binary.bound + len(added), instructions=tuple(listed))

    def _pruned(self, listed: list[Instruction]) -> tuple[list[Instruction], dict[int, int]]:
        """Without the blocks and the operands of OpPhi that an edit has cut off; and what an OpPhi became."""
        changes: dict[int, Sequence[Instruction]] = {}
        forwarded: dict[int, int] = {}
        known = {function.id: function for function in self.functions}
        for function in function_bodies(replace(self.binary, instructions=tuple(listed))):
            if not _has_same_edges(function, known[function.id]):
                ends = _kept_ends(function)
                parents = _parents(function, ends)
                for block in function.blocks.values():
                    if block.label not in ends:
                        changes |= dict.fromkeys(block.places, ())
                    elif ends[block.label] is not block.end:
                        changes |= dict.fromkeys(block.places[1:-1], ())
                        changes[block.places[-1]] = (ends[block.label],)
                    else:
                        for at in (at for at in block.places if listed[at].opname == "OpPhi"):
                            changes[at] = self._phi(listed[at], parents[block.label], forwarded)
        return _applied(listed, changes), forwarded

    def _phi(self, phi: Instruction, parents: list[int], forwarded: dict[int, int]) -> Sequence[Instruction]:
        type, result, *pairs = phi.operands
        given = dict(zip(pairs[1::2], pairs[::2], strict=True))
        if len(parents) == 1 < len(given) and parents[0] in given:
            forwarded[result] = given[parents[0]]
            return ()
        words = (word for one in parents for word in (given.get(one) or self.constant(type) or 0, one))
        return (Instruction("OpPhi", (type, result, *words)),) if parents else ()

    def _closed(self, listed: list[Instruction], values: dict[int, int]) -> list[Instruction]:
        """Repeats until no instruction names an id that has gone."""
        while True:
            gone = self.definitions.keys() - {one.result for one in listed}

            def standing_for(id: int, gone: set[int] = gone) -> int | None:
                for _ in values:
                    id = values.get(id, id)
                if id not in gone:
                    return id
                lost = self.definitions[id]
                keeps_type = lost.opname != "OpFunction" and lost.result_type not in gone
                return self.constant(lost.result_type) if keeps_type else None

            kept = []
            for one in (one.without_interface(gone) for one in listed):
                positions = [n for n in one.uses() if one.operands[n] in gone or one.operands[n] in values]
                new = {n: id for n in positions if (id := standing_for(one.operands[n]))}
                if len(new) == len(positions) and not (one.opname in NOTES and one.operands[0] in gone):
                    kept.append(with_operands(one, new) if new else one)
            if len(kept) == len(listed):
                return kept
            listed = kept


def _applied(listed: Sequence[Instruction], changes: Changes) -> list[Instruction]:
    return [new for at, old in enumerate(listed) for new in changes.get(at, (old,))]


def _has_same_edges(new: FunctionBody, old: FunctionBody) -> bool:
    first, second = ([(one.label, one.targets) for one in each.blocks.values()] for each in (new, old))
    return first == second


def _kept_ends(function: FunctionBody) -> dict[int, Instruction]:
    """The terminator of each block that stays. A merge block or a continue target does, if only as a stub."""
    ends = {label: block.end for label, block in function.blocks.items() if label in function.reachable}
    for header in [function.blocks[label] for label in ends]:
        stubs = Instruction("OpUnreachable"), Instruction("OpBranch", (header.label,))
        ends |= {label: end for label, end in zip(header.exits, stubs, strict=False) if label not in ends}
    return ends


def _parents(function: FunctionBody, ends: Mapping[int, Instruction]) -> dict[int, list[int]]:
    found: dict[int, list[int]] = defaultdict(list)
    for label, end in ends.items():
        block = function.blocks.get(label)
        for target in dict.fromkeys(block.targets if block and end is block.end else end.operands):
            found[target].append(label)
    return found


def _uses(one: Instruction) -> list[int]:
    """Names, decorations and an entry point's interface do not count."""
    positions = one.uses()[1:] if one.opname in NOTES else one.uses()
    return [one.operands[n] for n in (positions[:1] if one.opname == "OpEntryPoint" else positions)]


def _swept(listed: list[Instruction], doomed: set[int]) -> list[Instruction]:
    """Without those of the doomed that nothing uses any more."""
    counts = Counter(id for one in listed for id in _uses(one))
    places = {one.result: at for at, one in enumerate(listed)}
    pending, cut = [id for id in doomed if not counts[id]], set[int]()
    while pending:
        start = end = places.get(pending.pop(), -1)
        if start < 0 or listed[start].opname.startswith(_EFFECTS):
            continue
        while listed[start].opname == "OpFunction" and listed[end].opname != "OpFunctionEnd":
            end += 1
        for at in set(range(start, end + 1)) - cut:
            cut.add(at)
            counts.subtract(_uses(listed[at]))
            pending += (id for id in _uses(listed[at]) if not counts[id] and id in doomed)
    gone = {listed[at].result for at in cut}
    kept = (one.without_interface(gone) for at, one in enumerate(listed) if at not in cut)
    return [one for one in kept if not (one.opname in NOTES and one.operands[0] in gone)]
