"""Strategies for the SPIR-V dialect's own types."""

from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import F16, F32, F64, I1, I8, I16, I32, I64, IntegerType, Type, VectorType
from spvcheck.strategies import combinators as st
from spvcheck.strategies.dialect_types import matrices

_SCALARS = (F32, I32, I8, I16, I64, F16, F64, I1, IntegerType(32, "u"))
_LEAVES = st.sampled_from((*_SCALARS, *(VectorType((n,), scalar) for n in (2, 3, 4) for scalar in _SCALARS)))
_CLASSES = st.sampled_from(("StorageBuffer", "Uniform", "Workgroup", "Function", "Private", "CrossWorkgroup"))
_STRIDES = st.sampled_from((None, 4, 16, 12, 1))
_KINDS = st.sampled_from(("array", "runtime array", "pointer", "struct", "matrix", "image"))


def spirv_types(*, max_depth: int = 3) -> st.SearchStrategy[Type]:
    """Arrays, pointers, structs, matrices and images that MLIR parses. Their layouts may be wrong."""
    if max_depth < 1:
        raise ValueError(f"max_depth must be at least 1, not {max_depth}")
    return _spirv_types(max_depth)


@st.composite
def _spirv_types(draw: st.DrawFn, depth: int) -> Type:
    def part() -> Type:
        return draw(_spirv_types(depth - 1) if depth > 1 and draw(st.integers(0, 1)) else _LEAVES)

    match draw(_KINDS):
        case "array":
            return spirv.ArrayType(draw(st.sampled_from((1, 2, 3, 5, 2**31))), part(), draw(_STRIDES))
        case "runtime array":
            return spirv.RuntimeArrayType(part(), draw(_STRIDES))
        case "pointer":
            return spirv.PointerType(part(), draw(_CLASSES))
        case "struct":
            step, count = draw(_STRIDES), draw(st.integers(1, 3))
            return spirv.StructType(
                tuple(spirv.StructMember(part(), step and step * i) for i in range(count))
            )
        case "matrix":
            return draw(matrices())
    image = spirv.ImageType(
        draw(st.sampled_from((F32, I32))), draw(st.sampled_from(("Dim2D", "Dim1D", "Cube")))
    )
    return spirv.SampledImageType(image) if draw(st.integers(0, 1)) else image
