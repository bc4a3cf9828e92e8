"""Reads a memref's layout and memory space."""

import re
from collections.abc import Callable

from spvcheck.ir import grammar
from spvcheck.ir.affine import (
    AffineLayout,
    BinaryExpression,
    Dimension,
    Expression,
    Operator,
    Symbol,
    has_dimensions,
)
from spvcheck.ir.builtin import Layout, MemorySpace, OpaqueAttr, Size, StorageClassAttr, StridedLayout
from spvcheck.ir.scanner import Scanner

MAX_OPERATORS = 256

_LAYOUTS = ("strided", "affine_map", "offset")
_STORAGE_CLASS = ("#spirv.storage_class", "#spv.storage_class")
_INTEGER_TYPE = re.compile(r"(?:[su]?i[0-9]{1,4}|index)\b")
_SUMS: tuple[Operator, ...] = ("+", "-")
_PRODUCTS: tuple[Operator, ...] = ("floordiv", "ceildiv", "mod")


def read_layout(scanner: Scanner, shape: tuple[Size, ...] | None) -> tuple[bool, Layout | None]:
    """Whether a layout stands here, and the layout unless it is the identity map."""
    start, name = scanner.position, scanner.peek_word()
    if name not in _LAYOUTS:
        return False, None
    if shape is None:
        scanner.fail("an unranked memref has no layout")
    scanner.expect(name)
    if name == "affine_map":
        affine = _AffineReader(scanner).map()
        if affine.dimensions != len(shape):
            scanner.fail(f"the map has {affine.dimensions} dimensions, but the rank is {len(shape)}", start)
        return True, None if affine.is_identity else affine
    strided = _strided(scanner) if name == "strided" else _old_strided(scanner)
    if len(strided.strides) != len(shape):
        scanner.fail(f"there are {len(strided.strides)} strides, but the rank is {len(shape)}", start)
    return True, strided


def read_affine_map(text: str) -> AffineLayout:
    scanner = Scanner(text, "affine map")
    scanner.expect("affine_map")
    return _AffineReader(scanner).map()


def read_space(scanner: Scanner) -> MemorySpace:
    start, name = scanner.position, scanner.peek_word()
    if scanner.at_digit() or scanner.at("-"):
        number = scanner.integer("a memory space", 2**64 - 1)
        if scanner.accept(":"):
            type = scanner.match(_INTEGER_TYPE) or scanner.expected("an integer type")
            width = 64 if type == "index" else int(type.partition("i")[2])
            lowest = 0 if type[0] == "u" else -(2**width // 2)
            if not lowest <= number < 2**width // (2 if type[0] == "s" else 1):
                scanner.fail(f"{number} does not fit {type}", start)
            if number and type != "i64":
                return OpaqueAttr(f"{number} : {type}")
        return (number - 2**64 if number >= 2**63 else number) or None
    if name in _STORAGE_CLASS:
        scanner.expect(name)
        scanner.expect("<")
        storage_class = scanner.choice("storage class", grammar.names("StorageClass"))
        scanner.expect(">")
        return StorageClassAttr(storage_class)
    if name.startswith(("#spirv.", "#spv.")):
        scanner.unknown("attribute", name, _STORAGE_CLASS[:1], start)
    if name.startswith("#gpu."):
        scanner.choice("attribute", ("#gpu.address_space",))
        scanner.expect("<")
        space = scanner.choice("address space", ("global", "workgroup", "private", "constant"))
        scanner.expect(">")
        return OpaqueAttr(f"{name}<{space}>")
    if name.startswith("#"):
        text = scanner.attribute_text()
        if "." not in name and "<" not in text:
            scanner.fail(f"the alias '{name}' is not defined here; write out what it stands for", start)
        return OpaqueAttr(text)
    if name in ("true", "false") or scanner.at('"') or scanner.at("{"):
        return OpaqueAttr(scanner.attribute_text())
    if name in _LAYOUTS:
        scanner.fail("a memref has one layout")
    if name in grammar.names("StorageClass"):
        scanner.fail(f"expected a memory space; did you mean '#spirv.storage_class<{name}>'?")
    if name:
        scanner.unknown("layout", name, _LAYOUTS[:2], start)
    scanner.expected("a layout or a memory space")


def _size(scanner: Scanner, what: str) -> Size:
    return None if scanner.accept("?") else scanner.integer(what)


def _strided(scanner: Scanner) -> StridedLayout:
    scanner.expect("<")
    strides = scanner.items("[", lambda: _size(scanner, "a stride"))
    offset: Size = 0
    if scanner.accept(","):
        scanner.choice("keyword", ("offset",))
        scanner.expect(":")
        offset = _size(scanner, "an offset")
    scanner.expect(">")
    return StridedLayout(tuple(strides), offset)


def _old_strided(scanner: Scanner) -> StridedLayout:
    scanner.expect(":")
    offset = _size(scanner, "an offset")
    scanner.expect(",")
    scanner.choice("keyword", ("strides",))
    scanner.expect(":")
    return StridedLayout(tuple(scanner.items("[", lambda: _size(scanner, "a stride"))), offset)


class _AffineReader:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._names: dict[str, Expression] = {}
        self._operators = 0

    def map(self) -> AffineLayout:
        scanner = self._scanner
        scanner.expect("<")
        dimensions = self._declare("(", Dimension)
        symbols = self._declare("[", Symbol) if scanner.at("[") else 0
        scanner.expect("->")
        results = scanner.items("(", self._sum)
        scanner.expect(">")
        return AffineLayout(dimensions, symbols, tuple(results))

    def _declare(self, opener: str, make: Callable[[int], Expression]) -> int:
        scanner, first = self._scanner, len(self._names)

        def declare() -> None:
            start, name = scanner.position, scanner.word("a name")
            if name in self._names or name[0] in "!#":
                scanner.fail(f"'{name}' cannot be declared here", start)
            self._names[name] = make(len(self._names) - first)

        return len(scanner.items(opener, declare))

    def _sum(self) -> Expression:
        total = self._product()
        while operator := next(filter(self._scanner.accept, _SUMS), None):
            total = self._join(operator, total, self._product())
        return total

    def _product(self) -> Expression:
        scanner = self._scanner
        total = self._operand()
        while True:
            start = scanner.position
            named = (name for name in _PRODUCTS if scanner.accept_word(name))
            operator: Operator | None = "*" if scanner.accept("*") else next(named, None)
            if operator is None:
                return total
            right = self._operand()
            if has_dimensions(right) and (operator != "*" or has_dimensions(total)):
                scanner.fail(f"not affine: '{operator}' needs a constant or symbolic operand", start)
            total = self._join(operator, total, right)

    def _operand(self) -> Expression:
        scanner = self._scanner
        if scanner.at_digit():
            return scanner.natural("a constant")
        with scanner.nested():
            if scanner.accept("-"):
                negated = self._operand()
                return -negated if isinstance(negated, int) else self._join("*", negated, -1)
            if scanner.accept("("):
                inner = self._sum()
                scanner.expect(")")
                return inner
        return self._names[scanner.choice("dimension or symbol", self._names)]

    def _join(self, operator: Operator, left: Expression, right: Expression) -> Expression:
        self._operators += 1
        if self._operators > MAX_OPERATORS:
            self._scanner.fail(f"an affine map has at most {MAX_OPERATORS} operators")
        return BinaryExpression(operator, left, right)
