"""Where the memref types of a program stand."""

import re
from collections.abc import Iterator

from spvcheck.ir import brackets
from spvcheck.ir.builtin import MemRefType, Type
from spvcheck.ir.program import Operation, types_of, walk
from spvcheck.ir.reader import read_type
from spvcheck.ir.rewriting import function_type

INDIRECT = "indirect"
"""In an attribute, another type or an unreachable block."""


def memref_places(module: Operation) -> list[tuple[str, MemRefType]]:
    """Pairs of a place (`signature`, `op`, `block` or `INDIRECT`) and a memref that stands there."""
    found = (pair for op in walk(module) for pair in _places(op))
    return list(dict.fromkeys((place, type) for place, type in found if isinstance(type, MemRefType)))


def _places(op: Operation) -> Iterator[tuple[str, Type]]:
    direct = [("signature", type) for group in function_type(op) for type in group]
    direct += [("op", type) for type in types_of((*op.operands, *op.results))]
    direct += [("op", read_type(text))] if (text := op.get("type")) else []
    for region in op.regions:
        reachable = {label for block in region for one in block.ops for label in one.successors}
        for block in region[op.is_function :]:
            place = "block" if block is region[0] or block.label in reachable else INDIRECT
            direct += [(place, type) for type in types_of(block.arguments)]
    yield from direct
    notes = [text for name, text in (*op.properties, *op.attributes) if name not in ("function_type", "type")]
    for text in (*notes, *(str(type)[1:] for _, type in direct)):
        for found in re.finditer("memref<", text):
            yield INDIRECT, read_type(text[found.start() : brackets.closing(text, found.start())])
