"""Types and attribute values that are near a given one, or that no op expects."""

import re
from dataclasses import replace

from spvcheck.ir import brackets, grammar
from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import BF16, F32, I1, I32, ScalarType, Type, VectorType
from spvcheck.ir.program import listed
from spvcheck.semantics.ops.spirv_signatures import SCALARS, cooperative
from spvcheck.strategies import combinators as st
from spvcheck.strategies import dialect_types as dialect

ATTRIBUTE_VALUES = (
    "", "true", "0 : i32", "1 : i32", "-1 : i32", "1 : i64", "1 : index", "1 : ui8", "1 : i128", "1.0 : f32",
    "1.0 : f80", '""', '"text"', '"None"', "[]", "[[]]", "[0 : i32]", "[1 : i64, 2 : i64]", "[1.0 : f32]",
    '["text"]', "[unit]", "[@missing]", "[{}]", "{}", "{a = 1 : i32}", "array<i32>", "array<i32: 1>",
    "array<i64: 0, 1>", "dense<1> : vector<2xi32>", "dense<[1, 2, 3]> : vector<3xi64>",
    "dense<1> : tensor<i32>",
    "dense<1.0> : tensor<2x2xf32>", "dense<> : tensor<0xi32>", "dense<true> : vector<2xi1>",
    "sparse<[[0]], [1]> : tensor<2xi32>", "@missing", "@outer::@inner", "i32", "() -> ()",
    "#spirv.scope<Device>", "#ub.poison",
)  # fmt: skip
"""One or more of each kind of builtin attribute."""
_NUMBERS = (0, 0, 1, -1, -1, 2, 3, 5, 64, 65536, 2**31 - 1, -(2**31), 2**32 - 1)
_NUMBER = re.compile(r"(?<![\w.@])-?\d+(?![\w.])")
_ENUMERANT = re.compile(r"#spirv\.(\w+)<[\w|]+>")
_SCALAR = re.compile(r"(?:\b|(?<=x))(?:[su]?i|f)\d+\b")
_ODD_TYPES = (
    spirv.StructType(()), spirv.RuntimeArrayType(I32), spirv.ImageType(F32), *cooperative(F32, I32),
    spirv.SampledImageType(spirv.ImageType(F32)), spirv.MatrixType(2, VectorType((3,), F32)),
    spirv.PointerType(I32, "Function"), spirv.ArrayType(1, I1),
)  # fmt: skip
_EMPTY = {"[": "[]", "{": "{}", '"': '""', "a": "array<i32>", "d": "dense<> : tensor<0xi32>"}
"""By the first character of a value."""


@st.composite
def types_near(draw: st.DrawFn, type: Type) -> Type:
    """Mostly the type with one part changed, taken away or added."""
    scalars: list[ScalarType] = [*SCALARS, I1, BF16]
    scalar = draw(st.sampled_from(scalars))
    parts, lanes = spirv.parts(type), (draw(st.sampled_from((2, 3, 4, 8, 16))),)
    near: list[Type] = [draw(st.sampled_from(_ODD_TYPES)), *parts[-1:]]
    match draw(st.integers(0, 7)), type:
        case 0, _:
            return draw(dialect.near_miss_types() if draw(st.rarely(4)) else dialect.dialect_types())
        case 1, _:
            wrapped = spirv.StructType((spirv.StructMember(type),))
            near += (spirv.PointerType(type, "Function"), spirv.ArrayType(2, type), wrapped)
        case _, VectorType():
            near += (replace(type, shape=lanes), replace(type, element=scalar), *cooperative(type.element))
        case _, spirv.PointerType():
            pointee = draw(types_near(type.pointee))
            moved = replace(type, storage_class=draw(st.sampled_from(dialect.STORAGE_CLASSES)))
            near += (moved, replace(type, pointee=pointee), replace(type, pointee=pointee))
        case _, spirv.ArrayType() | spirv.RuntimeArrayType():
            element = draw(types_near(type.element))
            near += (
                replace(type, element=element),
                replace(type, stride=None),
                spirv.RuntimeArrayType(element),
            )
        case _, spirv.StructType(members=[*others, last]):
            changed = replace(last, type=draw(types_near(last.type)))
            near += (replace(type, members=tuple(one)) for one in (others, [*others, changed], [last] * 3))
        case _, spirv.MatrixType(column=VectorType()):
            near += (replace(type, columns=type.columns % 3 + 2), *cooperative(type.column.element))
        case _, spirv.ImageType() | spirv.SampledImageType():
            near += [draw(dialect.images())] * 3
        case _:
            near += (scalar, scalar, VectorType(lanes, type if isinstance(type, ScalarType) else scalar))
    return draw(st.sampled_from(near))


@st.composite
def values_near(draw: st.DrawFn, text: str) -> str:
    """An attribute's value: emptied, or with another length, number, enumerant, element or scalar type."""

    def one_changed(pattern: re.Pattern[str], new: object) -> list[str]:
        found = list(pattern.finditer(text))
        at = draw(st.sampled_from(found)) if found else None
        return [f"{text[: at.start()]}{new}{text[at.end() :]}"] if at else []

    other = draw(st.sampled_from(ATTRIBUTE_VALUES))
    near = one_changed(_NUMBER, draw(st.sampled_from(_NUMBERS))) * 3
    near += one_changed(_SCALAR, draw(st.sampled_from(("i64", "i8", "si32", "ui32", "index", "i1", "f16"))))
    near += filter(None, [_EMPTY.get(text[:1])])
    opened = re.match(r"\[|array<\w+: |dense<\[", text)
    if opened and (end := brackets.closing(text, max(map(opened[0].rfind, "[<")))):
        items = brackets.items(text[opened.end() : end - 1])
        lists = [items[:-1], items[1:], items + items[-1:], items[::-1]]
        lists += [[*items[1:], other or "unit"]] * (opened[0] == "[")
        near += (f"{opened[0]}{listed(one)}{text[end - 1 :]}" for one in lists if one)
    if (found := _ENUMERANT.fullmatch(text)) and (names := _enumerant_names(found[1])):
        near += [f"#spirv.{found[1]}<{draw(st.sampled_from(names))}>"] * 4
    return draw(st.sampled_from(near or [other]))


def _enumerant_names(mnemonic: str) -> list[str]:
    """Those of the kind with that name in the grammar, if there is one, and not those of extensions."""
    try:
        entries = grammar.enumerants(mnemonic.title().replace("_", "")).values()
    except KeyError:
        return []
    return sorted({one.name for one in entries if one.version})


def decoration_names() -> list[str]:
    """As attributes. The serializer makes a decoration of any attribute that an op does not know."""
    names = _enumerant_names("decoration")
    return [re.sub("(?<=[a-z])(?=[A-Z])|(?<=FP)", "_", name).lower() for name in names]
