"""Ops that tell invocations apart, or make them wait for each other."""

import numpy as np

from spvcheck.ir.kernel import Op
from spvcheck.semantics.ops.definition import Builder, Machine, OpDef
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.symbolic import Prover, held
from spvcheck.semantics.symbolic.terms import constant

AXES = ("x", "y", "z")
BARRIER = "gpu.barrier"
IDS = ("gpu.thread_id", "gpu.block_id", "gpu.global_id", "gpu.block_dim", "gpu.grid_dim")
OF_THE_GRID = ("gpu.block_id", "gpu.global_id", "gpu.grid_dim")


def _never_drawn(b: Builder, op: OpDef) -> None:
    raise ValueError(f"{op.name} means little in one invocation: `launch_kernels` draws it")


def _alone(m: Machine, op: Op) -> Array:
    """In a launch of one invocation. `invocations.Crowd` answers for larger ones."""
    return np.full(m.trials, int(op.name.endswith("_dim")), object)


def _prove_alone(m: Prover, op: Op) -> Array:
    return held(constant(op.name.endswith("_dim"), m.width(op.result.type)))


OPS = [
    *(
        OpDef(name, _never_drawn, lambda op: str(op.attributes[0]), _alone, AXES, symbolic=_prove_alone)
        for name in IDS
    ),
    OpDef(BARRIER, _never_drawn, lambda op: "", lambda m, op: (), effects=True, symbolic=lambda m, op: ()),
]
