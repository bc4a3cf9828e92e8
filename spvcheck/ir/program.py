"""The program IR: operations of any dialect, with attributes, regions, blocks and values.

Generated kernels, users' files, SPIR-V modules and memref programs are all values of it. Attributes are kept
as MLIR's generic form prints them; an op's entry in `spvcheck.semantics.ops` says what they mean.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from spvcheck.ir import brackets
from spvcheck.ir.builtin import Type

Attributes = tuple[tuple[str, str], ...]
"""Names and values. A unit attribute's value is empty."""

_SYMBOL = re.compile(r'@("(?:[^"\\]|\\.)*"|[\w$.-]+)')


@dataclass(frozen=True)
class Value:
    id: int
    """Unique in the whole module."""
    type: Type

    def __str__(self) -> str:
        return f"%v{self.id}"

    def __hash__(self) -> int:
        return self.id


@dataclass(frozen=True)
class Block:
    arguments: tuple[Value, ...] = ()
    ops: tuple["Operation", ...] = ()
    label: str = "^bb0"

    @property
    def body(self) -> tuple["Operation", ...]:
        """The ops before the terminator."""
        return self.ops[:-1]

    @property
    def yields(self) -> tuple[Value, ...]:
        """The terminator's operands."""
        return self.ops[-1].operands if self.ops else ()


Region = tuple[Block, ...]


@dataclass(frozen=True)
class Operation:
    name: str
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    properties: Attributes = ()
    regions: tuple[Region, ...] = ()
    attributes: Attributes = ()
    successors: tuple[str, ...] = ()
    """The labels of blocks."""

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def dialect(self) -> str:
        return self.name.partition(".")[0]

    @property
    def blocks(self) -> list[Block]:
        return [block for region in self.regions for block in region]

    @property
    def entry(self) -> Block:
        """The first block of the first region."""
        return self.regions[0][0]

    @property
    def is_module(self) -> bool:
        return self.name.endswith(".module")

    @property
    def is_function(self) -> bool:
        return bool(self.regions and self.regions[0]) and self.get("function_type") is not None

    @property
    def symbol(self) -> str:
        """The name that it defines, if any."""
        return symbol(self.get("sym_name"))

    @property
    def callee(self) -> str:
        """The name of the function that it calls, if any."""
        return symbol(self.get("callee")) if self.properties or self.attributes else ""

    def get(self, name: str) -> str | None:
        """A property or an attribute: which is which depends on the release."""
        for key, text in self.properties + self.attributes:
            if key == name:
                return text
        return None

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
        regions = tuple([tuple(map(change, region)) for region in self.regions])
        return Operation(
            self.name, self.operands, self.results, self.properties, regions, self.attributes, self.successors
        )

    def holding(self, ops: Iterable["Operation"]) -> "Operation":
        """With one region of just these ops."""
        return replace(self, regions=((Block((), tuple(ops)),),))

    def __hash__(self) -> int:
        """It is kept: caches ask often, and the candidates of a reduction share most of their ops."""
        kept: dict[str, int] = vars(self)
        if (known := kept.get("_hash")) is None:
            ids = [value.id for value in self.operands + self.results]
            known = kept["_hash"] = hash((self.name, *ids, self.properties, self.regions, self.attributes))
        return known

    def __getstate__(self) -> dict[str, object]:
        """Strings have other hashes in another process."""
        return {name: field for name, field in vars(self).items() if name != "_hash"}


def module(ops: Iterable[Operation], attributes: Attributes = ()) -> Operation:
    return Operation("builtin.module", attributes=attributes).holding(ops)


def function(
    name: str, arguments: Sequence[Value], ops: Sequence[Operation], results: Sequence[Value] = ()
) -> Operation:
    """A `func.func` of one block."""
    properties = (
        ("function_type", signature(types_of(arguments), types_of(results))),
        ("sym_name", f'"{name}"'),
    )
    block = Block(tuple(arguments), (*ops, Operation("func.return", tuple(results))))
    return Operation("func.func", properties=properties, regions=((block,),))


def walk(*ops: Operation) -> Iterator[Operation]:
    """The ops and all that they hold, in the order of the text."""
    for op in ops:
        yield op
        for region in op.regions:
            for block in region:
                yield from walk(*block.ops)


def defined_by(op: Operation) -> tuple[Value, ...]:
    if not op.regions:
        return op.results
    return (*op.results, *(argument for block in op.blocks for argument in block.arguments))


def values_of(op: Operation) -> tuple[Value, ...]:
    """Those that an op itself uses or defines, and those that its regions yield."""
    return (*op.operands, *defined_by(op), *(value for block in op.blocks for value in block.yields))


def used_in(*ops: Operation) -> dict[Value, None]:
    return {value: None for op in walk(*ops) for value in op.operands}


def free_in(*ops: Operation) -> list[Value]:
    """The values that the ops and their regions take from outside."""
    defined = {value for op in walk(*ops) for value in defined_by(op)}
    return [value for value in used_in(*ops) if value not in defined]


def next_id(*ops: Operation) -> int:
    return 1 + max((value.id for op in walk(*ops) for value in (*op.operands, *defined_by(op))), default=-1)


def types_of(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]


def symbol(text: str | None) -> str:
    """The name in a `sym_name`, or in a reference to it."""
    return (text or "").removeprefix("@").strip('"')


def symbols_in(text: str) -> list[str]:
    return [symbol(name) for name in _SYMBOL.findall(text)]


def references(op: Operation) -> list[str]:
    """The symbols that an op, and all that it holds, refer to."""
    texts = (text for inner in walk(op) for _, text in (*inner.properties, *inner.attributes))
    return [name for text in texts if "@" in text for name in symbols_in(text)]


@lru_cache(maxsize=1024)
def split_signature(text: str) -> tuple[list[str], list[str]]:
    """The inputs and the results of `(a, b) -> c`. The lists are shared: do not change them."""
    end = brackets.closing(text, 0)
    results = text[end:].strip().removeprefix("->").strip()
    return brackets.items(text[1 : end - 1]), brackets.items(results[1:-1] if results[0] == "(" else results)


def signature(inputs: Iterable[object], results: Iterable[object]) -> str:
    return f"({listed(inputs)}) -> ({listed(results)})"


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
