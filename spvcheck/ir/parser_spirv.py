"""Reads the SPIR-V dialect's types, with the checks that MLIR's own parser makes."""

import re
from collections.abc import Callable

from spvcheck.ir import grammar
from spvcheck.ir.builtin import FloatType, IntegerType, Type, VectorType
from spvcheck.ir.scanner import Scanner
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    CooperativeMatrixType,
    ImageType,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    SampledImageType,
    SpirvType,
    StructMember,
    StructReference,
    StructType,
)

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
        self._defined: dict[str, StructType] = {}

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
            self._require(
                type.width in (1, 8, 16, 32, 64), "integers here have 1, 8, 16, 32 or 64 bits", start
            )
        elif isinstance(type, VectorType):
            usual = len(type.shape) == 1 and type.lanes <= 4
            self._require(usual, "vectors here have one dimension and at most four lanes", start)
        else:
            self._require(
                isinstance(type, FloatType | SpirvType), "a SPIR-V type cannot hold this type", start
            )
        return type

    def _count(self, what: str) -> int:
        start = self._scanner.position
        count = self._scanner.natural(what, _WORD_MAX, decimal=True)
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
        stride = scanner.natural("a stride", _WORD_MAX)
        self._require(stride > 0, "a stride is at least 1", start)
        if old:
            scanner.expect("]")
        return stride

    def _enumerant(self, what: str, kind: str) -> str:
        self._scanner.expect(",")
        return self._scanner.choice(what, grammar.names(kind))

    def _array(self) -> Type:
        return ArrayType(self._count("an array's length"), self._part(), self._stride())

    def _rtarray(self) -> Type:
        return RuntimeArrayType(self._part(), self._stride())

    def _ptr(self) -> Type:
        return PointerType(self._part(), self._enumerant("storage class", "StorageClass"))

    def _matrix(self) -> Type:
        scanner = self._scanner
        start = scanner.position
        columns = self._count("a matrix's number of columns")
        self._require(2 <= columns <= 4, "a matrix has 2, 3 or 4 columns", start)
        start = scanner.position
        column = self._part()
        if not isinstance(column, VectorType):
            scanner.fail("a matrix's columns are vectors", start)
        floats = isinstance(column.element, FloatType) and column.lanes >= 2
        self._require(floats, "a matrix's columns have 2, 3 or 4 floats", start)
        return MatrixType(columns, column)

    def _coopmatrix(self) -> Type:
        rows, columns, element = (
            self._count("the number of rows"),
            self._count("a row's length"),
            self._part(),
        )
        scope = self._enumerant("scope", "Scope")
        self._scanner.expect(",")
        use = self._scanner.choice("matrix use", ("MatrixA", "MatrixB", "MatrixAcc"))
        return CooperativeMatrixType(rows, columns, element, scope, use)

    def _image(self) -> ImageType:
        scanner = self._scanner
        element = self._part()
        scanner.expect(",")
        dims = [f"Dim{name}" if name[0].isdigit() else name for name in grammar.names("Dim")]
        old = scanner.match(_OLD_DIM)
        parameters = [f"Dim{old}" if old else scanner.choice("image dimension", dims)]
        for what, known in _IMAGE_PARAMETERS:
            scanner.expect(",")
            parameters.append(scanner.choice(what, known))
        parameters.append(self._enumerant("image format", "ImageFormat"))
        return ImageType(element, *parameters)

    def _sampled_image(self) -> Type:
        start = self._scanner.position
        image = self._read_type()
        if not isinstance(image, ImageType):
            self._scanner.fail("a sampled image holds an image", start)
        self._require(image.dim not in ("SubpassData", "Buffer"), f"{image.dim} cannot be sampled", start)
        return SampledImageType(image)

    def _struct(self) -> Type:
        scanner = self._scanner
        start = scanner.position
        if scanner.at(">"):
            return StructType(())
        name = self._struct_name()
        if name is None and not scanner.at("("):  # The old form has no parentheses.
            members = [self._member()]
            while scanner.accept(","):
                members.append(self._member())
            return self._checked(StructType(tuple(members)), start)
        if name is not None:
            if scanner.at(">"):
                self._require(name in self._enclosing, f"no enclosing struct is named '{name}'", start)
                return StructReference(name)
            self._require(name not in self._enclosing, f"an enclosing struct is named '{name}' too", start)
            scanner.expect(",")
        self._enclosing.append(name or "")
        members = scanner.items("(", self._member)
        self._enclosing.pop()
        decorations = []
        while scanner.accept(","):
            decorations.append(self._decoration())
        return self._checked(StructType(tuple(members), name, tuple(decorations)), start)

    def _struct_name(self) -> str | None:
        scanner = self._scanner
        start = scanner.position
        name = scanner.match(_STRUCT_NAME)
        is_old_member = name and scanner.at(">") and re.fullmatch(r"([su]?i|b?f)[0-9]+", name)
        if is_old_member and name not in self._enclosing:
            scanner.position = start
            return None
        return name

    def _checked(self, struct: StructType, start: int) -> StructType:
        placed = {member.offset is None for member in struct.members}
        self._require(len(placed) < 2, "either every member has an offset, or none has", start)
        if struct.name is not None:
            same = self._defined.setdefault(struct.name, struct) == struct
            self._require(same, f"two different structs are named '{struct.name}'", start)
        return struct

    def _member(self) -> StructMember:
        scanner = self._scanner
        type = self._part()
        if not scanner.at("["):
            return StructMember(type)
        start = scanner.position
        notes: list[int | str] = scanner.items(
            "[", lambda: scanner.natural("an offset", _WORD_MAX) if scanner.at_digit() else self._decoration()
        )
        if any(isinstance(note, int) for note in notes[1:]):
            scanner.fail("a member has one offset, before its decorations", start)
        offset = notes[0] if notes and isinstance(notes[0], int) else None
        return StructMember(type, offset, tuple(note for note in notes if isinstance(note, str)))

    def _decoration(self) -> str:
        name = self._scanner.choice("decoration", grammar.names("Decoration"))
        return f"{name}={self._scanner.attribute_text()}" if self._scanner.accept("=") else name
