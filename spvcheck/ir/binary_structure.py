"""What two binaries of one module differ in, whatever their ids, their blocks and their order."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction, enumerants, name

TYPE, CONTROL = "a type", "the control of a selection or a loop"

_UNCOMPARED = (
    "OpCapability", "OpExtension", "OpExtInstImport", "OpLabel", "OpBranch", "OpPhi", "OpFunctionEnd",
    "OpUndef", "OpLine", "OpNoLine",
)  # fmt: skip
_HOLDERS = {
    "OpFunction": "a function",
    "OpFunctionParameter": "a parameter",
    "OpFunctionCall": "a call",
    "OpVariable": "a local variable",
    "OpExtInst": "an extended instruction",
}
_KINDS = dict.fromkeys(("SelectionControl", "LoopControl"), CONTROL)
_ZERO = "OpConstantNull"


@dataclass(frozen=True)
class Change:
    what: str
    """The kind of thing that changed, free of the module's own names and numbers."""
    before: str
    after: str
    hint: bool = False
    """Whether all instructions are still there, with the same values as their operands."""


class _Node:
    """An instruction with its operands. Equal ones are one object, so comparing them takes no time."""

    def __init__(self, opname: str, parts: tuple["_Node | str", ...]) -> None:
        self.opname, self.parts = opname, parts

    def shown(self, depth: int = 2) -> str:
        if self.opname == "@":
            return f"@{self.parts[0]}"
        depth += self.opname.startswith(("OpType", "OpConstant"))
        parts = (one if isinstance(one, str) else f"({one.shown(depth - 1)})" for one in self.parts)
        text = " ".join([self.opname, *(parts if depth > 1 else ())])
        return textwrap.shorten(text, 200, placeholder=" ...")


class _Note(NamedTuple):
    """A decoration, or an operand that is an enumerant."""

    subject: _Node
    what: str
    text: str


class _Structure:
    def __init__(self, binary: Binary, nodes: dict[object, _Node]) -> None:
        self._nodes, self._definitions = nodes, binary.definitions()
        self._names = {one.operands[0]: one.string(1) for one in binary.find("OpName")}
        self._signless = any(
            name("MemoryModel", one.operands[1]) == "OpenCL" for one in binary.find("OpMemoryModel")
        )
        self._known: dict[int, _Node] = {}
        self._symbols: set[int] = set()
        self._live = _reachable(binary)
        self.instructions: list[_Node] = []
        self.initializers: list[_Node] = []
        self.notes: Counter[_Note] = Counter()
        self._read(binary)

    def _read(self, binary: Binary) -> None:
        start = next((at for at, one in enumerate(binary.instructions) if one.opname == "OpFunction"), None)
        globals_ = [one for one in binary.instructions[:start] if _is_symbol(one)]
        self._symbols = {one.operands[1] for one in (*globals_, *binary.find("OpFunction"))}
        for one in (*binary.find("OpMemoryModel", "OpEntryPoint", "OpExecutionMode"), *globals_):
            self._add(one)
        phis, live = [], True
        for one in binary.instructions[start:] if start else ():
            if one.opname in ("OpFunction", "OpLabel"):
                live = one.opname == "OpFunction" or one.operands[0] in self._live
            if live and one.opname == "OpPhi":
                phis.append(one)
            elif live and one.opname not in _UNCOMPARED:
                self._add(one)
        joined = (leaves for phi in phis if len(leaves := self._leaves(phi)) > 1)
        self.instructions += {self._node("OpPhi", self._of(id)): None for leaves in joined for id in leaves}
        for one in binary.find("OpDecorate", "OpMemberDecorate"):
            self._decoration(one)

    def _node(self, opname: str, *parts: _Node | str) -> _Node:
        return self._nodes.setdefault((opname, parts), _Node(opname, parts))

    def _add(self, instruction: Instruction) -> None:
        result = instruction.result
        parts, notes = self._parts(instruction)
        if result in self._symbols:
            parts.insert(0, self._of(result))
        elif instruction.opname == "OpFunctionParameter":
            parts.append(self.instructions[-1])
        elif instruction.opname == "OpEntryPoint":
            parts[2:] = sorted(parts[2:], key=id)
        is_local = instruction.opname == "OpVariable" and result not in self._symbols
        initializer = parts.pop() if is_local and len(parts) > 1 else None
        node = self._node(instruction.opname, *parts)
        if result is not None and result not in self._symbols:
            self._known[result] = node
        self.instructions.append(node)
        if initializer:
            # Whether a store in its place does the same is for a comparison of results to say.
            self.initializers.append(self._node("OpStore", node, initializer))
            self.instructions.append(self.initializers[-1])
        self.notes.update(_Note(node, what, text) for what, text in notes)

    def _parts(self, instruction: Instruction) -> tuple[list[_Node | str], list[tuple[str, str]]]:
        """Its values, types and literals; and apart from those, its enumerants with their parameters."""
        words, parts, notes = instruction.operands, list[_Node | str](), list[tuple[str, str]]()
        if instruction.opname == "OpSwitch":
            step = _case_words(self._definitions, instruction)
            return [
                self._of(words[0]),
                *(str(words[at : at + step - 1]) for at in range(2, len(words), step)),
            ], []
        for kind, start, end in instruction.fields():
            if kind == "IdResult" or (kind == "IdRef" and self._opname(words[start]) == "OpLabel"):
                continue
            if kind in ("IdScope", "IdMemorySemantics") and self._opname(words[start]) == "OpConstant":
                notes.append((kind[2:], _spelt(kind[2:], self._definitions[words[start]].operands[2])))
            elif kind.startswith("Id"):
                parts.append(self._of(words[start]))
            elif grammar.category(kind).endswith("Enum"):
                notes.append((_KINDS.get(kind, kind), _spelt(kind, words[start])))
            else:
                text = (
                    instruction.string(start)
                    if kind == "LiteralString"
                    else " ".join(map(str, words[start:end]))
                )
                if instruction.opname == "OpBranchConditional":
                    notes.append(("branch weights", text))
                elif notes:
                    notes[-1] = notes[-1][0], f"{notes[-1][1]} {text}"
                else:
                    parts.append(text)
        # An empty mask says as much as none, and the second of a kind is told from the first.
        kinds = [kind for kind, _ in notes]
        return parts, [
            (kind, f"{text} (the second)" if kind in kinds[:at] else text)
            for at, (kind, text) in enumerate(notes)
            if text
        ]

    def _opname(self, id: int) -> str:
        return self._definitions[id].opname if id in self._definitions else ""

    def _of(self, id: int) -> _Node:
        if id not in self._known:
            self._known[id] = self._described(id)
        return self._known[id]

    def _described(self, id: int) -> _Node:
        if id in self._symbols or id not in self._definitions:
            return self._node("@", self._names.get(id, "") if id in self._symbols else "an undefined id")
        instruction = self._definitions[id]
        opname, words = instruction.opname, instruction.operands
        if opname == "OpPhi":
            leaves = self._leaves(instruction)
            return self._of(leaves[0]) if len(leaves) == 1 else self._node(opname, self._of(words[0]))
        if opname == "OpTypeStruct":
            return self._node(opname, *map(self._member, words[1:]))
        if opname == "OpTypeInt" and self._signless:
            instruction = Instruction(opname, (*words[:2], 0))
        elif opname == "OpSpecConstantOp":
            instruction = Instruction(grammar.instruction(words[2]).name, (*words[:2], *words[3:]))
            opname = f"{opname} {instruction.opname}"
        elif opname == "OpConstant":
            bits = sum(word << 32 * at for at, word in enumerate(words[2:]))
            bits %= 1 << self._definitions[words[0]].operands[1]
            return (
                self._node(opname, self._of(words[0]), hex(bits))
                if bits
                else self._node(_ZERO, self._of(words[0]))
            )
        parts, notes = self._parts(instruction)
        zeros = all(isinstance(one, _Node) and one.opname == _ZERO for one in parts[1:])
        if opname == "OpConstantFalse" or (opname == "OpConstantComposite" and zeros):
            return self._node(_ZERO, parts[0])
        return self._node(opname, *parts, *(text for _, text in notes))

    def _member(self, id: int) -> _Node:
        """A struct may point at itself, so its pointers are not followed."""
        opname = self._opname(id)
        if opname in ("OpTypeArray", "OpTypeRuntimeArray") and self._holds_pointer(id):
            return self._node(opname, "of pointers")
        if opname == "OpTypePointer":
            return self._node(opname, name("StorageClass", self._definitions[id].operands[1]))
        return self._of(id)

    def _holds_pointer(self, id: int) -> bool:
        if self._opname(id) in ("OpTypeArray", "OpTypeRuntimeArray"):
            return self._holds_pointer(self._definitions[id].operands[1])
        return self._opname(id) == "OpTypePointer"

    def _leaves(self, phi: Instruction) -> list[int]:
        """The values that reach it through any number of OpPhi. Equal constants count as one."""
        pending, leaves = [phi], dict[object, int]()
        for one in pending:
            for value, block in zip(one.operands[2::2], one.operands[3::2], strict=False):
                opname = self._opname(value)
                if block in self._live and opname != "OpPhi":
                    constant = opname.startswith(("OpConstant", "OpUndef"))
                    leaves[self._of(value) if constant else value] = value
                elif block in self._live and self._definitions[value] not in pending:
                    pending.append(self._definitions[value])
        return list(leaves.values())

    def _decoration(self, instruction: Instruction) -> None:
        target, opname = instruction.operands[0], self._opname(instruction.operands[0])
        if target not in self._known:
            return
        parts, notes = self._parts(instruction)
        text = " ".join([*(f"on member {one}:" for one in parts[1:]), *(text for _, text in notes)])
        holder = _HOLDERS.get(opname, "a result")
        if opname.startswith("OpType"):
            # Equal types may be declared twice, and a serializer decides which structs are blocks.
            self.notes[_Note(self._known[target], TYPE, text)] = int(text != "Block")
            return
        if target in self._symbols and opname != "OpFunction":
            holder = "a global variable" if opname == "OpVariable" else "a specialization constant"
        self.notes[_Note(self._known[target], f"a decoration of {holder}", text)] += 1

    def subjects(self) -> Counter[_Node]:
        return Counter(self.instructions) | Counter(set(self._known.values()))


def _reachable(binary: Binary) -> set[int]:
    """The labels of the blocks that branches lead to from a function's first."""
    definitions, successors, live = binary.definitions(), dict[int, tuple[int, ...]](), set[int]()
    entries, label = [], None
    for one in binary.instructions:
        if one.opname == "OpFunction":
            label = None
        elif one.opname == "OpLabel":
            entries += [one.operands[0]] if label is None else []
            label = one.operands[0]
        elif label is not None and one.opname in ("OpBranch", "OpBranchConditional"):
            successors[label] = one.operands[1:3] or one.operands
        elif label is not None and one.opname == "OpSwitch":
            successors[label] = one.operands[1 :: _case_words(definitions, one)]
    for label in entries:
        if label not in live:
            live.add(label)
            entries += successors.get(label, ())
    return live


def _case_words(definitions: dict[int, Instruction], switch: Instruction) -> int:
    selector = definitions[definitions[switch.operands[0]].operands[0]]
    return 3 if selector.operands[1] > 32 else 2


def _is_symbol(instruction: Instruction) -> bool:
    opname = instruction.opname
    return opname == "OpVariable" or (opname.startswith("OpSpecConstant") and opname != "OpSpecConstantOp")


def _spelt(kind: str, word: int) -> str:
    return "|".join(entry.name for entry in enumerants(kind, word)) or (str(word) if word else "")


def changes(before: Binary, after: Binary) -> list[Change]:
    """The first instruction to differ, as the others may follow from it; and one note of each kind."""
    nodes: dict[object, _Node] = {}
    old, new = _Structure(before, nodes), _Structure(after, nodes)
    found = [*_first_instruction(old, new)]
    were, are = old.subjects(), new.subjects()
    lost, gained = (
        [note for note in one - other if were[note.subject] == are[note.subject]]
        for one, other in ((old.notes, new.notes), (new.notes, old.notes))
    )
    for what, note in {note.what: note for note in (*gained, *lost)}.items():
        texts = (", ".join(one.text for one in notes if one[:2] == note[:2]) for notes in (lost, gained))
        was, now = (f"{note.subject.shown(1)} with {text or 'none'}" for text in texts)
        found.append(Change(what, was, now, hint=True))
    return found


def _first_instruction(old: _Structure, new: _Structure) -> Iterator[Change]:
    were, are = Counter(old.instructions), Counter(new.instructions)
    lost, gained = list(were - are), list(are - were)
    if not lost:
        yield from (Change(one.opname, "nothing", one.shown()) for one in gained[:1])
        return
    first = lost[0]

    def likeness(other: _Node) -> int:
        same = sum(one == two for one, two in zip(first.parts, other.parts, strict=False))
        return 2 * same + 3 * (other.opname == first.opname)

    nearest = max(gained, key=likeness, default=None)
    if nearest is None or (nearest.opname != first.opname and nearest.parts != first.parts):
        yield Change(
            "an initializer" if first in old.initializers else first.opname, first.shown(), "nothing"
        )
    else:
        yield _parting(first, nearest)


def _parting(old: _Node, new: _Node) -> Change:
    """Goes down into types and constants, to where they differ."""
    pairs = (pair for pair in zip(old.parts, new.parts, strict=False) if pair[0] != pair[1])
    one, other = next(pairs, ("", ""))
    if isinstance(one, _Node) and isinstance(other, _Node):
        declared = ("OpType", "OpConstant", "OpSpecConstantOp")
        if one.opname.startswith(declared) and other.opname.startswith(declared):
            inner = _parting(one, other)
            return replace(inner, what=TYPE) if old.opname.startswith("OpType") else inner
    what = old.opname.split()[0]
    if what.startswith(("OpType", "OpConstant")):
        what = TYPE if what.startswith("OpType") else "a constant"
    elif old.opname == new.opname:
        what = f"the operands of {what}"
    return Change(what, old.shown(3), new.shown(3))
