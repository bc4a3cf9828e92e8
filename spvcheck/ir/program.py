"""Ops of any dialect, as MLIR's generic form gives them. Types and attributes stay text."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from spvcheck.ir import brackets

Attributes = tuple[tuple[str, str], ...]
"""Names and values. A unit attribute's value is empty."""

_SYMBOL = re.compile(r'@("(?:[^"\\]|\\.)*"|[\w$.-]+)')


@dataclass(frozen=True)
class Value:
    id: int
    """Unique in the whole module."""
    type: str


@dataclass(frozen=True)
class Block:
    label: str
    arguments: tuple[Value, ...]
    ops: tuple["Operation", ...]


@dataclass(frozen=True)
class Operation:
    name: str
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    successors: tuple[str, ...] = ()
    properties: Attributes = ()
    attributes: Attributes = ()
    regions: tuple[tuple[Block, ...], ...] = ()

    @property
    def blocks(self) -> list[Block]:
        return [block for region in self.regions for block in region]

    @property
    def is_function(self) -> bool:
        return bool(self.regions and self.regions[0]) and self.get("function_type") is not None

    def get(self, name: str) -> str | None:
        """A property or an attribute: which is which depends on the release."""
        return next((text for key, text in (*self.properties, *self.attributes) if key == name), None)

    def set(self, name: str, text: str | None) -> "Operation":
        """With that property or attribute changed, added or (None) removed."""
        if self.get(name) is None:
            return self if text is None else replace(self, attributes=(*self.attributes, (name, text)))

        def changed(pairs: Attributes) -> Attributes:
            new = ((key, text if key == name else old) for key, old in pairs)
            return tuple((key, value) for key, value in new if value is not None)

        return replace(self, properties=changed(self.properties), attributes=changed(self.attributes))

    def with_blocks(self, change: Callable[[Block], Block]) -> "Operation":
        if not self.regions:
            return self
        return replace(self, regions=tuple(tuple(map(change, region)) for region in self.regions))


def walk(op: Operation) -> Iterator[Operation]:
    """The op and all that it holds, in the order of the text."""
    yield op
    for region in op.regions:
        for block in region:
            for inner in block.ops:
                yield from walk(inner)


def defined_by(op: Operation) -> list[Value]:
    return [*op.results, *(argument for block in op.blocks for argument in block.arguments)]


def symbol(text: str | None) -> str:
    """The name in a `sym_name`, or in a reference to it."""
    return (text or "").removeprefix("@").strip('"')


def symbols_in(text: str) -> list[str]:
    return [symbol(name) for name in _SYMBOL.findall(text)]


def references(op: Operation) -> list[str]:
    """The symbols that an op, and all that it holds, refer to."""
    texts = (text for inner in walk(op) for _, text in (*inner.properties, *inner.attributes))
    return [name for text in texts if "@" in text for name in symbols_in(text)]


def split_signature(text: str) -> tuple[list[str], list[str]]:
    """The inputs and the results of `(a, b) -> c`."""
    end = brackets.closing(text, 0)
    results = text[end:].strip().removeprefix("->").strip()
    return brackets.items(text[1 : end - 1]), brackets.items(results[1:-1] if results[0] == "(" else results)


def signature(inputs: Sequence[str], results: Sequence[str]) -> str:
    return f"({', '.join(inputs)}) -> ({', '.join(results)})"


def module_text(module: Operation) -> str:
    """Generic form inside a custom-form top module, which is what a batch can tell apart."""
    printer = _Printer()
    attributes = f"attributes {_dictionary(module.attributes)} " if module.attributes else ""
    body = "".join(printer.op(op) for block in module.blocks for op in block.ops)
    return f"module {attributes}{{\n{body}}}\n"


def _dictionary(pairs: Attributes) -> str:
    return "{" + ", ".join(f"{name} = {text}" if text else name for name, text in pairs) + "}"


class _Printer:
    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}

    def op(self, op: Operation) -> str:
        text = f" {', '.join(map(self._name, op.results))} =" if op.results else ""
        text += f' "{op.name}"({", ".join(map(self._name, op.operands))})'
        if op.successors:
            text += f"[{', '.join(op.successors)}]"
        if op.properties:
            text += f" <{_dictionary(op.properties)}>"
        if op.regions:
            regions = ("{\n" + "".join(map(self._block, region)) + " }" for region in op.regions)
            text += f" ({', '.join(regions)})"
        if op.attributes:
            text += f" {_dictionary(op.attributes)}"
        return f"{text} : {signature([v.type for v in op.operands], [v.type for v in op.results])}\n"

    def _block(self, block: Block) -> str:
        arguments = ", ".join(f"{self._name(value)}: {value.type}" for value in block.arguments)
        return f" {block.label}{f'({arguments})' if arguments else ''}:\n" + "".join(map(self.op, block.ops))

    def _name(self, value: Value) -> str:
        return f"%{self._numbers.setdefault(value.id, len(self._numbers))}"
