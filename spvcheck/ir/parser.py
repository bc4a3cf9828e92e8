"""Reads types and targets, in today's spelling and in older ones."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from spvcheck.ir import grammar
from spvcheck.ir.builtin import (
    FLOAT_WIDTHS,
    INDEX,
    ComplexType,
    FloatType,
    FunctionType,
    IntegerType,
    MemRefType,
    NoneType,
    ScalarType,
    Signedness,
    Size,
    TensorType,
    TupleType,
    Type,
    VectorType,
)
from spvcheck.ir.parser_attributes import read_layout, read_space
from spvcheck.ir.parser_spirv import SpirvReader
from spvcheck.ir.scanner import Scanner
from spvcheck.ir.target import MLIR_SPELLINGS, PRESETS, VERSIONS, Target

MAX_INTEGER_WIDTH = 2**24 - 1
MAX_RANK = 128

_INTEGER = re.compile(r"([su]?)i([0-9]+)")
_SIGNEDNESS: dict[str, Signedness] = {"": "", "s": "s", "u": "u"}
_TYPE_NAMES = (
    *FLOAT_WIDTHS, "i1", "i8", "i16", "i32", "i64", "index", "none", "complex", "vector", "tensor", "memref",
    "tuple",
)  # fmt: skip
_PRESET = re.compile(r"[A-Za-z][\w.-]*")
_SUBGROUP_SIZE = re.compile(r"\bsubgroup_size\s*=\s*(\d{1,9})\b")
_TARGET_ATTRIBUTES = ("#spirv.vce", "#spirv.target_env", "#spv.vce", "#spv.target_env")
_VERSION_NAMES = {f"v{major}.{minor}": (major, minor) for major, minor in VERSIONS}
_SILENT_EXTENSIONS = (
    "SPV_AMD_gcn_shader", "SPV_AMD_gpu_shader_half_float", "SPV_AMD_gpu_shader_int16",
    "SPV_AMD_shader_trinary_minmax", "SPV_KHR_non_semantic_info",
)  # fmt: skip
"""Extensions that add no instruction and no enumerant, so that the grammar never names them."""


@lru_cache(maxsize=8192)
def parse_type(text: str, *, strict: bool = True) -> Type:
    """Read one type, or raise InputError.

    A compiler may print SPIR-V types that its own parser refuses, such as empty arrays. Those are
    read only when `strict` is off.
    """
    scanner = Scanner(text, "type")
    type = _TypeParser(scanner, strict).type()
    scanner.finish()
    return type


def types_named(names: str) -> tuple[Any, ...]:
    """For tables of scalars, such as "i32 f16 index"."""
    return tuple(map(parse_type, names.split()))


@lru_cache(maxsize=1024)
def parse_target(text: str) -> Target:
    """Read a preset's name, a `#spirv.vce` or a `#spirv.target_env`, or raise InputError."""
    scanner = Scanner(text, "target")
    start = scanner.position
    if not scanner.at("#"):
        name = scanner.match(_PRESET) or scanner.expected(f"'#spirv.vce<...>' or one of {', '.join(PRESETS)}")
        if name.lower() not in PRESETS:
            scanner.unknown("preset", name, (*PRESETS, *_TARGET_ATTRIBUTES[:2]), start)
        target = PRESETS[name.lower()]
    elif scanner.choice("attribute", _TARGET_ATTRIBUTES).endswith("vce"):
        target = _read_triple(scanner)
    else:
        scanner.expect("<")
        scanner.choice("attribute", _TARGET_ATTRIBUTES[::2])
        target = _read_triple(scanner)
        while scanner.accept(","):  # The client API, the device and its other limits bear on nothing here.
            if size := _SUBGROUP_SIZE.search(scanner.attribute_text()):
                target = replace(target, subgroup_size=int(size[1]))
        scanner.expect(">")
    scanner.finish()
    return target


def _read_triple(scanner: Scanner) -> Target:
    scanner.expect("<")
    version = _VERSION_NAMES[scanner.choice("version", _VERSION_NAMES)]
    scanner.expect(",")
    capabilities = scanner.items("[", lambda: scanner.choice("capability", grammar.names("Capability")))
    scanner.expect(",")
    known = {*grammar.extensions(), *_SILENT_EXTENSIONS}
    extensions = scanner.items("[", lambda: scanner.choice("extension", known))
    scanner.expect(">")
    spelt = frozenset(MLIR_SPELLINGS.get(name, name) for name in capabilities)
    return Target(version, spelt, frozenset(extensions))


class _TypeParser:
    def __init__(self, scanner: Scanner, strict: bool) -> None:
        self._scanner = scanner
        self._spirv = SpirvReader(scanner, self.type, strict)

    def type(self) -> Type:
        scanner = self._scanner
        start = scanner.position
        if scanner.at("("):
            with scanner.nested():
                return self._function()
        name = scanner.word("a type")
        if simple := self._simple(name, start):
            return simple
        with scanner.nested():
            if name.startswith("!"):
                return self._spirv.type(name, start)
            if name == "tuple":
                return TupleType(tuple(scanner.items("<", self.type)))
            bodies = {
                "memref": self._memref, "vector": self._vector, "tensor": self._tensor,
                "complex": self._complex,
            }  # fmt: skip
            if name not in bodies:
                scanner.unknown("type", name, (*_TYPE_NAMES, *self._spirv.names), start)
            scanner.expect("<")
            type = bodies[name]()
            scanner.expect(">")
            return type

    def _simple(self, name: str, start: int) -> Type | None:
        if name in FLOAT_WIDTHS:
            return FloatType(name)
        if integer := _INTEGER.fullmatch(name):
            digits = integer[2].lstrip("0") or "0"
            if len(digits) > 8 or int(digits) > MAX_INTEGER_WIDTH:
                self._scanner.fail(f"an integer's width is at most {MAX_INTEGER_WIDTH}", start)
            return IntegerType(int(digits), _SIGNEDNESS[integer[1]])
        return {"index": INDEX, "none": NoneType()}.get(name)

    def _function(self) -> Type:
        scanner = self._scanner
        inputs = scanner.items("(", self.type)
        scanner.expect("->")
        results = scanner.items("(", self.type) if scanner.at("(") else [self.type()]
        return FunctionType(tuple(inputs), tuple(results))

    def _complex(self) -> Type:
        start = self._scanner.position
        element = self.type()
        if not isinstance(element, IntegerType | FloatType):
            self._scanner.fail("a complex number's parts are integers or floats", start)
        return ComplexType(element)

    def _vector(self) -> Type:
        scanner = self._scanner
        shape: list[int] = []
        scalable = set()
        while scanner.at_digit() or scanner.at("[") or scanner.at("?"):
            start = scanner.position
            if scanner.accept("["):
                scalable.add(len(shape))
            size = self._dimension(len(shape))
            if not size:
                scanner.fail("a vector's dimensions are positive constants", start)
            if len(shape) in scalable:
                scanner.expect("]")
            scanner.expect("x")
            shape.append(size)
        start = scanner.position
        element = self.type()
        if not isinstance(element, ScalarType):
            scanner.fail("a vector's elements are integers, indices or floats", start)
        return VectorType(tuple(shape), element, frozenset(scalable))

    def _tensor(self) -> Type:
        scanner = self._scanner
        shape = self._shape()
        start = scanner.position
        element = self.type()
        if isinstance(element, TensorType | MemRefType | TupleType | NoneType | FunctionType):
            scanner.fail("a tensor cannot hold this type", start)
        # MLIR takes a comma with no encoding after it.
        if not scanner.accept(",") or scanner.at(">"):
            return TensorType(shape, element)
        start = scanner.position
        encoding = scanner.attribute_text()
        if shape is None:
            scanner.fail("an unranked tensor has no encoding", start)
        if re.match(r"\w+\s*=", encoding):
            scanner.fail("expected an attribute as the encoding", start)
        return TensorType(shape, element, encoding)

    def _memref(self) -> Type:
        scanner = self._scanner
        shape = self._shape()
        start = scanner.position
        element = self.type()
        if not isinstance(element, ScalarType | ComplexType | VectorType | MemRefType):
            scanner.fail("a memref holds scalars, complex numbers, vectors or memrefs", start)
        if not scanner.accept(","):
            return MemRefType(shape, element)
        found, layout = read_layout(scanner, shape)
        if found and not scanner.accept(","):
            return MemRefType(shape, element, layout)
        space = read_space(scanner)
        if scanner.at(","):
            scanner.fail("the memory space comes last")
        return MemRefType(shape, element, layout, space)

    def _shape(self) -> tuple[Size, ...] | None:
        scanner = self._scanner
        if scanner.accept("*"):
            scanner.expect("x")
            return None
        shape: list[Size] = []
        while scanner.at_digit() or scanner.at("?"):
            shape.append(self._dimension(len(shape)))
            scanner.expect("x")
        if scanner.at("-"):
            scanner.fail("a dimension cannot be negative; write '?' for a dynamic one")
        return tuple(shape)

    def _dimension(self, position: int) -> Size:
        if position == MAX_RANK:
            self._scanner.fail(f"the rank is at most {MAX_RANK}")
        return None if self._scanner.accept("?") else self._scanner.natural("a dimension", decimal=True)
