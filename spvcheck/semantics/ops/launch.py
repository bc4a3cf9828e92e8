"""Ops that tell invocations apart, or make them wait for each other. `launch_kernels` draws them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spvcheck.ir.builtin import INDEX
from spvcheck.ir.kernel import Launch
from spvcheck.ir.program import Operation
from spvcheck.semantics.ops.attributes import keywords
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.semantics.ops.interfaces import Evaluator, Machine, held
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.symbolic.terms import sized

AXES = ("x", "y", "z")
BARRIER = "gpu.barrier"

Formula = Callable[[Any, Any, int, int], Any]
"""From what `Machine.position` gives."""
IDS: dict[str, Formula] = {
    "gpu.thread_id": lambda thread, block, size, count: thread,
    "gpu.block_id": lambda thread, block, size, count: block,
    "gpu.global_id": lambda thread, block, size, count: block * size + thread,
    "gpu.block_dim": lambda thread, block, size, count: size,
    "gpu.grid_dim": lambda thread, block, size, count: count,
}
_AXIS = keywords("dimension", "#gpu<dim {}>", AXES)


def axis_of(op: Operation) -> int:
    return AXES.index(_AXIS.of(op))


def bounds(op: Operation, launch: Launch) -> tuple[int, int]:
    """The least and the greatest result of an id in a launch."""
    size, count = launch.workgroup[axis_of(op)], launch.groups[axis_of(op)]
    return IDS[op.name](0, 0, size, count), IDS[op.name](size - 1, count - 1, size, count)


def depends_on_grid(op: Operation) -> bool:
    return op.name in IDS and bounds(op, Launch()) != bounds(op, Launch(groups=(2, 2, 2)))


def depends_on_workgroup(op: Operation) -> bool:
    return op.name in IDS and bounds(op, Launch()) != bounds(op, Launch((2, 2, 2)))


def _id(name: str, formula: Formula) -> OpDef:
    def run(m: Machine, op: Operation) -> Array:
        return np.broadcast_to(formula(*m.position(axis_of(op))), m.trials).astype(object)

    return OpDef(
        name,
        _AXIS.of,
        meaning=run,
        symbolic=lambda m, op: held(sized(formula(*m.position(axis_of(op))), m.width(INDEX))),
        kind="launch",
        attribute=_AXIS,
    )


def _barrier(m: Evaluator, op: Operation) -> tuple[()]:
    m.barrier()
    return ()


OPS = [
    *map(_id, IDS, IDS.values()),
    OpDef(BARRIER, lambda op: "", meaning=_barrier, symbolic=_barrier, kind="launch", access="update"),
]
