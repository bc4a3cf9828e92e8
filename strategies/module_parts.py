"""What modules are drawn from: built-ins, modes, decorations, types and snippets."""

from collections.abc import Callable
from functools import cache

from hypothesis.strategies import SearchStrategy

from spvcheck.ir.builtin import F16, F32, F64, I1, I8, I16, I32, I64, Type, VectorType
from spvcheck.ir.module_text import members_of, snippet_text
from spvcheck.ir.modules import (
    Snippet,
)
from spvcheck.ir.snippets import TEMPLATES, Operands
from spvcheck.ir.spirv_dialect import ArrayType, MatrixType, PointerType
from spvcheck.strategies import combinators as st
from spvcheck.strategies import dialect_types as dialect
from spvcheck.strategies.dialect_types import rarely

_IDS, _FOUR = VectorType((3,), I32), VectorType((4,), F32)
_COMPUTE_BUILT_INS: dict[str, Type] = {
    "GlobalInvocationId": _IDS, "NumWorkgroups": _IDS, "LocalInvocationIndex": I32, "SubgroupSize": I32,
    "SubgroupId": I32, "SubgroupEqMask": VectorType((4,), I32),
}  # fmt: skip
BUILT_INS: dict[str, dict[str, Type]] = {
    "GLCompute": _COMPUTE_BUILT_INS | {"DeviceIndex": I32},
    "Kernel": _COMPUTE_BUILT_INS | {"WorkDim": I32, "GlobalSize": _IDS},
    "Vertex": {"VertexIndex": I32, "BaseVertex": I32, "ViewIndex": I32},
    "Fragment": {"FragCoord": _FOUR, "SampleId": I32, "ClipDistance": ArrayType(2, F32)},
    "Geometry": {"InvocationId": I32, "PrimitiveId": I32},
    "TessellationEvaluation": {"TessCoord": VectorType((3,), F32), "PatchVertices": I32},
}
MODES = {
    "GLCompute": (("LocalSize 2 1 1",), ("DenormPreserve 32", "RoundingModeRTE 32")),
    "Kernel": ((), ("LocalSize 2 1 1", "LocalSizeHint 2 1 1", "ContractionOff", "SubgroupSize 8")),
    "Vertex": ((), ("Xfb",)),
    "Fragment": (("OriginUpperLeft",), ("EarlyFragmentTests", "DepthReplacing")),
    "Geometry": (("InputPoints", "OutputPoints", "OutputVertices 1"), ("Invocations 2",)),
    "TessellationEvaluation": (("Triangles",), ("SpacingEqual", "PointMode")),
}
"""For each execution model, the modes that it always gets and those that it may."""
_EXPORT = 'linkage_attributes = #spirv.linkage_attributes<linkage_name = "shared", linkage_type = <Export>>'
DECORATIONS = {
    "StorageBuffer": ("non_writable", "non_readable", "restrict", "aliased", "aliased", "coherent"),
    "Input": ("flat", "no_perspective", "centroid", "sample", "relaxed_precision"),
    "Output": ("invariant", "relaxed_precision"),
    "Private": ("relaxed_precision", _EXPORT),
    "CrossWorkgroup": ("volatile", "restrict", "constant", "alignment = 16 : i32", _EXPORT),
}


@cache
def leaves(kernel: bool, stored: bool) -> SearchStrategy[Type]:
    """`stored`: for memory that is shared with the host, which holds no booleans."""
    numbers = dialect.numbers(signed=not kernel)
    scalars = (
        numbers if stored else st.flatmapped(rarely(8), lambda boolean: st.just(I1) if boolean else numbers)
    )
    plain = st.one_of(scalars, dialect.vectors_of(scalars))
    pointers = st.builds(PointerType, numbers, st.just("CrossWorkgroup"))
    special = pointers if kernel else dialect.matrices()
    return st.flatmapped(rarely(8), lambda wanted: special if wanted else plain)


@cache
def operands(kind: Operands, kernel: bool) -> SearchStrategy[Type]:
    lanes = st.sampled_from(((), (), (2,), (3,), (4,), *(((8,), (16,)) if kernel else ())))
    numbers = st.one_of(dialect.numbers(signed=not kernel), st.just(I1))

    def shaped(*scalars: Type) -> SearchStrategy[Type]:
        return st.builds(
            lambda shape, one: VectorType(shape, one) if shape else one, lanes, st.sampled_from(scalars)
        )

    values = dialect.composites(leaves(kernel, False))
    flat = st.one_of(numbers, dialect.vectors_of(numbers))
    arrays = st.builds(
        ArrayType, st.integers(1, 3), st.one_of(flat, st.builds(ArrayType, st.integers(1, 2), numbers))
    )
    by_kind: dict[Operands, SearchStrategy[Type]] = {
        "any": values,
        "constant": st.one_of(flat, arrays),
        "flat": flat,
        "composite": st.filtered(values, members_of),
        "integers": shaped(I32, I32, I8, I16, I64),
        "floats": shaped(F32, F32, F16, F64),
        "f32s": shaped(F32),
        "word": st.sampled_from((I32, I64)),
        "i32": st.just(I32),
        "matrix": st.builds(lambda one: MatrixType(one.column.lanes, one.column), dialect.matrices()),
    }
    return by_kind[kind]


@cache
def snippet_names(model: str, knows: Callable[[str], bool]) -> tuple[str, ...]:
    flavour = "kernel" if model == "Kernel" else "shader"
    return tuple(
        name
        for name, template in TEMPLATES.items()
        if template.flavour in (None, flavour) and model in (template.models or (model,))
        if knows(snippet_text(Snippet(name, I32)))
    )
