"""The table of source ops. One entry gives an op's typing, its text, its meaning and when it is undefined."""

from spvcheck.reference.ops import casts, constants, control, floats, integers, memory, slices, vectors
from spvcheck.reference.ops.definition import OpDef

OPS: dict[str, OpDef] = {
    op.name: op
    for module in (integers, casts, floats, constants, vectors, slices, memory, control)
    for op in module.OPS
}
