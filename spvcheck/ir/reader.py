"""Reading what `mlir-opt --mlir-print-op-generic --mlir-print-local-scope` prints, a line at a time."""

import re
from collections import ChainMap
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count

from spvcheck.errors import InputError
from spvcheck.ir import brackets
from spvcheck.ir.builtin import FloatType, IntegerType, MmaMatrixType, OpaqueType, Type
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Attributes, Block, Operation, Value, split_signature

_HEAD = re.compile(r'(?:(%[^"]*) = )?"((?:[^"\\]|\\.)*)"\(([^)]*)\)(?:\[([^\]]*)\])? ?')
_LABEL = re.compile(r"(\^\w+)(?:\((.*)\))?:(?:\s*//.*)?")
_MATRIX = re.compile(r'!gpu\.mma_matrix<(\d{1,9})x(\d{1,9})x(\w+), "([ABC]Op)">')
_ENTRY = re.compile(r'("(?:[^"\\]|\\.)*"|[^ ]+)(?: = (.*))?')


@dataclass
class _RawBlock:
    label: str
    arguments: list[tuple[str, str]]
    ops: list["_RawOp"] = field(default_factory=list)


@dataclass
class _RawOp:
    name: str
    results: list[tuple[str, str]]
    operands: list[str]
    successors: tuple[str, ...]
    properties: Attributes
    attributes: Attributes
    regions: list[list[_RawBlock]]


def read_generic(text: str) -> Operation:
    """The top op. Raises ValueError if the text is not generic form as mlir-opt prints it."""
    lines = (line.strip() for line in text.split("\n"))
    reader = _GenericReader([line for line in lines if line and not line.startswith("//")])
    try:
        return reader.resolve(reader.op(), ChainMap())
    except LookupError as error:
        undefined = isinstance(error, KeyError)
        raise InputError(
            f"the program does not define {error}" if undefined else "the program ends early"
        ) from error


@lru_cache(maxsize=8192)
def read_type(text: str) -> Type:
    """Any type, such that it prints as this very text."""
    if (matrix := _MATRIX.fullmatch(text)) and isinstance(
        element := read_type(matrix[3]), IntegerType | FloatType
    ):
        return MmaMatrixType((int(matrix[1]), int(matrix[2])), element, matrix[4])
    try:
        type_ = parse_type(text, strict=False)
    except InputError:
        return OpaqueType(text)
    return type_ if str(type_) == text else OpaqueType(text)


class _GenericReader:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines[::-1]
        self._ids = count()

    def op(self) -> _RawOp:
        line = self._lines.pop()
        head = _HEAD.match(line)
        if not head:
            raise ValueError(f"not an op in generic form: {line[:80]!r}")
        rest = line[head.end() :]
        properties, rest = _dictionary(rest, "<{")
        regions = []
        while rest.replace(" ", "") in ("({", "},{"):
            regions.append(self._region())
            rest = self._lines.pop()
        attributes, rest = _dictionary(rest.removeprefix("})").lstrip(), "{")
        _, types = split_signature(rest.removeprefix(":").strip())
        names = []
        for group in brackets.items(head[1] or ""):
            name, _, size = group.partition(":")
            names += [f"{name}#{number}" for number in range(int(size))] if size else [name]
        results, successors = list(zip(names, types, strict=True)), tuple(brackets.items(head[4] or ""))
        return _RawOp(head[2], results, brackets.items(head[3]), successors, properties, attributes, regions)

    def _id(self, name: str) -> int:
        """`printer.stored_text` names values by their ids. mlir-opt has no such names."""
        return int(name[2:]) if name.startswith("%v") else next(self._ids)

    def _region(self) -> list[_RawBlock]:
        blocks: list[_RawBlock] = []
        while not self._lines[-1].startswith("}"):
            if label := _LABEL.fullmatch(self._lines[-1]):
                self._lines.pop()
                declared = (item.partition(": ") for item in brackets.items(label[2] or ""))
                blocks.append(_RawBlock(label[1], [(name, type_) for name, _, type_ in declared]))
            else:
                blocks = blocks or [_RawBlock("^bb0", [])]
                blocks[-1].ops.append(self.op())
        return blocks

    def resolve(self, raw: _RawOp, scope: ChainMap[str, Value]) -> Operation:
        """Names become values only now: a use may come first, and sibling regions share names."""
        regions = []
        for blocks in raw.regions:
            declared = [pair for block in blocks for pair in block.arguments]
            declared += [pair for block in blocks for op in block.ops for pair in op.results]
            inner = scope.new_child(
                {name: Value(self._id(name), read_type(type_)) for name, type_ in declared}
            )
            regions.append(
                tuple(
                    Block(
                        tuple(inner[name] for name, _ in block.arguments),
                        tuple(self.resolve(op, inner) for op in block.ops),
                        block.label,
                    )
                    for block in blocks
                )
            )
        operands, results = (scope[name] for name in raw.operands), (scope[name] for name, _ in raw.results)
        parts = raw.properties, tuple(regions), raw.attributes, raw.successors
        return Operation(raw.name, tuple(operands), tuple(results), *parts)


@lru_cache(maxsize=1024)
def _dictionary(text: str, opener: str) -> tuple[Attributes, str]:
    """The dictionary that the text starts with, if any, and the rest."""
    if not text.startswith(opener):
        return (), text
    end = brackets.closing(text, 0)
    entries = map(_ENTRY.fullmatch, brackets.items(text[len(opener) : end - len(opener)]))
    return tuple((entry[1], entry[2] or "") for entry in entries if entry), text[end:].lstrip()
