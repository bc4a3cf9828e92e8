"""The table of source ops. One entry gives an op's typing, its text, its meaning and when it is undefined."""

from spvcheck.semantics.ops import (
    casts,
    constants,
    control,
    floats,
    functions,
    integers,
    launch,
    memory,
    slices,
    vectors,
    views,
)
from spvcheck.semantics.ops.definition import OpDef

OPS: dict[str, OpDef] = {
    op.name: op
    for op in (
        *integers.OPS, *casts.OPS, *floats.OPS, *functions.OPS, *constants.OPS, *vectors.OPS, *slices.OPS,
        *memory.OPS, *views.OPS, *memory.VECTOR_OPS, *control.OPS,
    )
}  # fmt: skip
"""Those that kernels are drawn from."""

ALL_OPS = OPS | {op.name: op for op in launch.OPS}
