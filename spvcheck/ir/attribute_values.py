"""The values in attributes of the SPIR-V dialect, as the generic form of MLIR 15 to 22 has them."""

import re
from functools import cache

from spvcheck.ir import brackets, grammar
from spvcheck.ir.program import Attributes, Operation, Value

SEGMENTS = "operandSegmentSizes"

_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_OWN_SPELLINGS = {
    "ASigned": "MatrixASignedComponents",
    "BSigned": "MatrixBSignedComponents",
    "CSigned": "MatrixCSignedComponents",
    "ResultSigned": "MatrixResultSignedComponents",
    "AccSat": "SaturatingAccumulation",
}
"""The enumerants that MLIR does not call as the grammar does."""


def integers(text: str | None) -> list[int]:
    """Those of a number, a list, an `array<...>` or a `dense<...>`. A splat is not repeated."""
    return list(map(int, re.findall(r"(?<![\w<])-?\d+\b|(?<=<)-?\d+\b", text or "")))


def string(text: str) -> str:
    """The first string, without its escapes."""

    def plain(escape: re.Match[bytes]) -> bytes:
        named = {b"n": b"\n", b"t": b"\t"}
        return bytes.fromhex(escape[1].decode()) if escape[1][1:] else named.get(escape[1], escape[1])

    found = _STRING.search(text)
    return _ESCAPE.sub(plain, (found[1] if found else text).encode()).decode(errors="replace")


def enum_value(kind: str, text: str) -> int:
    """From a number, a string or an attribute such as `#spirv.scope<Device>`. Raises KeyError."""
    if number := re.fullmatch(r"(\d+)(?: : \w+)?", text):
        return int(number[1])
    value, known = 0, grammar.enumerants(kind)
    for word in text.rpartition("<")[2].strip('">').split("|"):
        word = _OWN_SPELLINGS.get(word.strip(), word.strip())
        spellings = (f"{word}{vendor}" for vendor in ("", "KHR", "INTEL"))
        value |= known[next(filter(known.__contains__, spellings), word)].value
    return value


@cache
def _decorations() -> dict[str, str]:
    return {name.lower(): grammar.enumerant("Decoration", name).name for name in grammar.names("Decoration")}


def decoration_of(attribute: str) -> str | None:
    """The decoration that an attribute such as `no_signed_wrap` stands for."""
    return _decorations().get(attribute.replace("_", "").lower())


def dictionaries(text: str | None) -> list[Attributes]:
    """Those of a list such as `arg_attrs`."""
    entries = (brackets.items(one[1:-1]) for one in brackets.items((text or "[]")[1:-1]))
    return [tuple(entry.partition(" = ")[::2] for entry in one) for one in entries]


def successor_operands(op: Operation) -> list[tuple[Value, ...]]:
    """What a branch of the SPIR-V dialect passes to each of its successors."""
    if len(op.successors) < 2 and not op.name.endswith(".Switch"):
        return [op.operands] * len(op.successors)
    if len(op.operands) == 1:
        return [()] * len(op.successors)
    sizes = integers(op.get(SEGMENTS) or op.get("operand_segment_sizes"))
    sizes *= 3 if len(sizes) == 1 else 1
    if (cases := op.get("case_operand_segments")) is not None:
        sizes[2:] = integers(cases)
    groups, start = [], 1
    for size in sizes[1:]:
        groups.append(op.operands[start : start + size])
        start += size
    return groups
