"""Reads the SPIR-V dialect's types, with the checks that MLIR's own parser makes."""

import re
from collections.abc import Callable, Collection
from typing import cast

from spvcheck.ir import grammar
from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import FloatType, IntegerType, Type, VectorType, lane_of
from spvcheck.ir.scanner import Scanner

_WORD_MAX = 2**32 - 1
_OLD_DIM = re.compile(r"[123]D\b")
_STRUCT_NAME = re.compile(r"[A-Za-z_][\w$.]*(?=\s*(?:>|,\s*\())")
_IMAGE_PARAMETERS = (
    ("depth", ("NoDepth", "IsDepth", "DepthUnknown")),
    ("arrayedness", ("NonArrayed", "Arrayed")),
    ("sampling", ("SingleSampled", "MultiSampled")),
    ("sampler use", ("SamplerUnknown", "NeedSampler", "NoSampler")),
)


class SpirvReader:
    names = tuple(
        f"!spirv.{kind}"
        for kind in ("array", "rtarray", "ptr", "struct", "matrix", "coopmatrix", "image", "sampled_image")
    )

    def __init__(self, scanner: Scanner, read_type: Callable[[], Type], strict: bool) -> None:
        self._scanner = scanner
        self._read_type = read_type
        self._strict = strict
        self._enclosing: list[str] = []
        self._defined: dict[str, spirv.StructType] = {}

    def type(self, name: str, start: int) -> Type:
        """The rest of a type whose name, such as `!spirv.array`, has been read."""
        current = name.replace("!spv.", "!spirv.", 1)
        if current not in self.names:
            self._scanner.unknown("type", name, self.names, start)
        self._scanner.expect("<")
        type: Type = getattr(self, "_" + current.removeprefix("!spirv."))()
        self._scanner.expect(">")
        return type

    def _require(self, holds: bool, problem: str, at: int) -> None:
        if self._strict and not holds:
            self._scanner.fail(problem, at)

    def _part(self) -> Type:
        start = self._scanner.position
        type = self._read_type()
        if isinstance(type, IntegerType):
            holds, rule = type.width in (1, 8, 16, 32, 64), "integers here have 1, 8, 16, 32 or 64 bits"
        elif isinstance(type, VectorType):
            holds = len(type.shape) == 1 and type.lanes <= 4
            rule = "vectors here have one dimension and at most four lanes"
        else:
            holds, rule = isinstance(type, FloatType | spirv.SpirvType), "a SPIR-V type cannot hold this type"
        self._require(holds, rule, start)
        return type

    def _number(self, what: str, *, decimal: bool = False) -> int:
        if self._strict:
            return self._scanner.natural(what, _WORD_MAX, decimal=decimal)
        return (-1 if self._scanner.accept("-") else 1) * self._scanner.natural(what, decimal=decimal)

    def _choice(self, what: str, known: Collection[str]) -> str:
        return self._scanner.choice(what, known) if self._strict else self._scanner.word(what)

    def _count(self, what: str) -> int:
        start = self._scanner.position
        count = self._number(what, decimal=True)
        self._require(count > 0, f"{what} is at least 1", start)
        self._scanner.expect("x")
        return count

    def _stride(self) -> int | None:
        scanner = self._scanner
        old = scanner.accept("[")
        if not old:
            if not scanner.accept(","):
                return None
            scanner.choice("keyword", ("stride",))
            scanner.expect("=")
        start = scanner.position
        stride = self._number("a stride")
        self._require(stride > 0, "a stride is at least 1", start)
        if old:
            scanner.expect("]")
        return stride

    def _enumerant(self, what: str, kind: str) -> str:
        self._scanner.expect(",")
        return self._choice(what, grammar.names(kind))

    def _array(self) -> Type:
        return spirv.ArrayType(self._count("an array's length"), self._part(), self._stride())

    def _rtarray(self) -> Type:
        return spirv.RuntimeArrayType(self._part(), self._stride())

    def _ptr(self) -> Type:
        return spirv.PointerType(self._part(), self._enumerant("storage class", "StorageClass"))

    def _matrix(self) -> Type:
        scanner = self._scanner
        start = scanner.position
        columns = self._count("a matrix's number of columns")
        self._require(2 <= columns <= 4, "a matrix has 2, 3 or 4 columns", start)
        start = scanner.position
        column = self._part()
        self._require(isinstance(column, VectorType), "a matrix's columns are vectors", start)
        floats = isinstance(lane_of(column), FloatType) and getattr(column, "lanes", 0) >= 2
        self._require(floats, "a matrix's columns have 2, 3 or 4 floats", start)
        return spirv.MatrixType(columns, cast(VectorType, column))

    def _coopmatrix(self) -> Type:
        rows, columns = self._count("the number of rows"), self._count("a row's length")
        element, scope = self._part(), self._enumerant("scope", "Scope")
        self._scanner.expect(",")
        use = self._scanner.choice("matrix use", ("MatrixA", "MatrixB", "MatrixAcc"))
        return spirv.CooperativeMatrixType(rows, columns, element, scope, use)

    def _image(self) -> spirv.ImageType:
        scanner = self._scanner
        element = self._part()
        scanner.expect(",")
        dims = [f"Dim{name}" if name[0].isdigit() else name for name in grammar.names("Dim")]
        old = scanner.match(_OLD_DIM)
        parameters = [f"Dim{old}" if old else self._choice("image dimension", dims)]
        for what, known in _IMAGE_PARAMETERS:
            scanner.expect(",")
            parameters.append(self._choice(what, known))
        parameters.append(self._enumerant("image format", "ImageFormat"))
        return spirv.ImageType(element, *parameters)

    def _sampled_image(self) -> Type:
        start = self._scanner.position
        image = self._read_type()
        self._require(isinstance(image, spirv.ImageType), "a sampled image holds an image", start)
        dim = getattr(image, "dim", "")
        self._require(dim not in ("SubpassData", "Buffer"), f"{dim} cannot be sampled", start)
        return spirv.SampledImageType(cast(spirv.ImageType, image))

    def _struct(self) -> Type:
        scanner = self._scanner
        start = scanner.position
        if scanner.at(">"):
            return spirv.StructType(())
        name = self._struct_name()
        if name is None and not scanner.at("("):  # The old form has no parentheses.
            members = [self._member()]
            while scanner.accept(","):
                members.append(self._member())
            return self._checked(spirv.StructType(tuple(members)), start)
        if name is not None:
            if scanner.at(">"):
                self._require(name in self._enclosing, f"no enclosing struct is named '{name}'", start)
                return spirv.StructReference(name)
            self._require(name not in self._enclosing, f"an enclosing struct is named '{name}' too", start)
            scanner.expect(",")
        self._enclosing.append(name or "")
        members = scanner.items("(", self._member)
        self._enclosing.pop()
        decorations = []
        while scanner.accept(","):
            decorations.append(self._decoration())
        return self._checked(spirv.StructType(tuple(members), name, tuple(decorations)), start)

    def _struct_name(self) -> str | None:
        scanner = self._scanner
        start = scanner.position
        name = scanner.match(_STRUCT_NAME)
        is_old_member = name and scanner.at(">") and re.fullmatch(r"([su]?i|b?f)[0-9]+", name)
        if is_old_member and name not in self._enclosing:
            scanner.position = start
            return None
        return name

    def _checked(self, struct: spirv.StructType, start: int) -> spirv.StructType:
        placed = {member.offset is None for member in struct.members}
        self._require(len(placed) < 2, "either every member has an offset, or none has", start)
        if struct.name is not None:
            same = self._defined.setdefault(struct.name, struct) == struct
            self._require(same, f"two different structs are named '{struct.name}'", start)
        return struct

    def _member(self) -> spirv.StructMember:
        scanner = self._scanner
        type = self._part()
        if not scanner.at("["):
            return spirv.StructMember(type)
        start = scanner.position
        notes = scanner.items("[", self._offset_or_decoration)
        if any(isinstance(note, int) for note in notes[1:]):
            scanner.fail("a member has one offset, before its decorations", start)
        offset = notes[0] if notes and isinstance(notes[0], int) else None
        return spirv.StructMember(type, offset, tuple(note for note in notes if isinstance(note, str)))

    def _offset_or_decoration(self) -> int | str:
        numeric = self._scanner.at_digit() or self._scanner.at("-")
        return self._number("an offset") if numeric else self._decoration()

    def _decoration(self) -> str:
        name = self._choice("decoration", grammar.names("Decoration"))
        return f"{name}={self._scanner.attribute_text()}" if self._scanner.accept("=") else name
