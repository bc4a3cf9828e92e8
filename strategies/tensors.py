"""Programs on tensors, for IREE."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import islice

from spvcheck.ir.builtin import F32, I32, FloatType, IntegerType, ScalarType
from spvcheck.ir.parser import types_named
from spvcheck.ir.tensor_case import BASELINE, COMPLETE, VULKAN_TARGETS, TensorCase
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.linalg_ops import PRODUCTS
from spvcheck.strategies import combinators as st
from spvcheck.strategies.instances import instances
from spvcheck.strategies.kernel_builder import Palette, choose, pick
from spvcheck.strategies.tensor_builder import TensorBuilder

SCALAR_OPS = tuple(
    name for name, op in OPS.items() if op.lanewise and op.meaning and op.dialect in ("arith", "math")
)
TENSOR_OPS = (
    *PRODUCTS,
    *(f"linalg.{name}" for name in ("generic", "index", "fill", "reduce", "transpose", "broadcast")),
    *(f"tensor.{name}" for name in ("extract_slice", "insert_slice", "pad", "concat", "empty", "dim")),
    *(f"tensor.{name}_shape" for name in ("collapse", "expand")),
)
_INTEGERS, _FLOATS = types_named("i8 i8 i32 i16 i64 i1"), types_named("f32 f32 f16 f16 bf16 f64")
_SIZES = (
    (4, 8, 3),
    (4, 5, 12),
    (7, 8, 2),
    (1, 4, 9),
    (16, 32),
    (4, 33, 17),
    (64, 4, 3),
    (128, 2),
    (8, 16, 6),
)
_STEPS = (
    *[TensorBuilder.elementwise] * 4, *[TensorBuilder.reduction] * 2, *[TensorBuilder.product] * 2,
    TensorBuilder.transpose, TensorBuilder.extract_slice, TensorBuilder.insert_slice, TensorBuilder.pad,
    TensorBuilder.concat, TensorBuilder.broadcast, TensorBuilder.reshape, TensorBuilder.window,
)  # fmt: skip
_SWEPT_SHAPES = ((128,), (132,), (5, 24))
_SEEDS = 1 << 16


@cache
def _on_floats(name: str) -> set[bool]:
    """For each instance of the op, whether its last operand is a float."""
    return {isinstance(op.operands[-1].type, FloatType) for op in islice(instances(OPS[name], [I32]), 64)}


def ops_on(scalar: ScalarType) -> list[str]:
    return [name for name in SCALAR_OPS if isinstance(scalar, FloatType) in _on_floats(name)]


def _palette(*scalars: ScalarType) -> Palette:
    integers = tuple(one for one in scalars if isinstance(one, IntegerType))
    return Palette(integers or (I32,), tuple(one for one in scalars if isinstance(one, FloatType)) or (F32,))


def floats_for(target: str) -> list[FloatType]:
    """IREE emulates integers and bf16, and refuses other floats that a target lacks."""
    return [one for one in _FLOATS if one.name in ("f32", "bf16", *VULKAN_TARGETS[target].computes)]


@st.composite
def tensor_programs(draw: st.DrawFn, target: str = BASELINE) -> TensorCase:
    """A chain of up to four steps, each of which takes the result of the one before."""
    integer, floating = pick(draw, _INTEGERS), pick(draw, floats_for(target))
    sizes = pick(draw, _SIZES)
    dynamic = pick(draw, (None, None, *sizes[:2]))
    builder = TensorBuilder(partial(choose, draw), _palette(integer, floating), (), sizes, dynamic)
    builder.element = pick(draw, (integer, integer, floating))
    builder.names = [*ops_on(builder.element), *(name for name in SCALAR_OPS if OPS[name].converts)]
    for _ in range(pick(draw, (1, 2, 2, 3, 3, 4))):
        pick(draw, _STEPS)(builder)
    return builder.program(target, choose(draw, _SEEDS))


@st.composite
def each_op(draw: st.DrawFn, names: Sequence[str], scalar: ScalarType, target: str = COMPLETE) -> TensorCase:
    """One elementwise op with a result for each of these scalar ops, mostly on that type."""
    builder = TensorBuilder(partial(choose, draw), _palette(scalar), (), ())
    builder.element = scalar
    builder.each(names, pick(draw, _SWEPT_SHAPES))
    return builder.program(target, choose(draw, _SEEDS))
