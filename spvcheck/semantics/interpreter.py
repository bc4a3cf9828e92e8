"""What a kernel must compute, for all its input vectors at once."""

from functools import lru_cache
from math import prod

import numpy as np

from spvcheck.ir.builtin import FloatType, MemRefType, VectorType
from spvcheck.ir.kernel import KernelCase, Region, extents, scalar_of, values_of, walk
from spvcheck.semantics.inputs import Inputs, inputs_of
from spvcheck.semantics.invocations import MOST_INVOCATIONS, interpret_launch
from spvcheck.semantics.machine import MOST_TURNS, Expectation, Interpreter
from spvcheck.semantics.ops import OPS, reals
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.resampling import resampled

MOST_SCALARS = 4096
ENOUGH_SHARE, MOST_RESAMPLINGS = 0.6, 2
"""Spoiled trials are resampled until this share of all is promised, or this many times."""


def obstacle(case: KernelCase) -> str | None:
    """What keeps the kernel from being interpreted, if anything."""
    if case.launch.invocations > MOST_INVOCATIONS:
        return f"launches of over {MOST_INVOCATIONS} invocations are only compiled"
    for op in walk(case.ops):
        if op.name in OPS and OPS[op.name].meaning is None:
            return f"{op.name} is only compiled"
        for value in values_of(op):
            type_ = value.type.element if isinstance(value.type, MemRefType) else value.type
            scalar = scalar_of(type_)
            if isinstance(scalar, FloatType) and scalar.name not in reals.DTYPES:
                return f"{scalar} is only compiled"
            if isinstance(value.type, MemRefType) and not 0 < prod(extents(value.type)) <= MOST_SCALARS:
                return "empty and huge memrefs are only compiled"
            if isinstance(type_, VectorType) and type_.scalable:
                return "scalable vectors are only compiled"
    return None


@lru_cache(maxsize=256)
def interpret(case: KernelCase) -> Expectation:
    if case.launch.invocations > 1:
        with np.errstate(all="ignore"):
            return interpret_launch(case, inputs_of(case))
    machine = _run(case, inputs_of(case))
    for _ in range(MOST_RESAMPLINGS if machine.trials > 1 else 0):
        if machine.turns_left < 0 or machine.promised.mean() >= ENOUGH_SHARE:
            break
        machine = _run(case, resampled(case.ops, machine, keep_first=bool(case.pinned)))
    return Expectation(machine.inputs, machine.values, ~machine.is_undefined, machine.promised)


def defined_as_drawn(case: KernelCase, most_turns: int = MOST_TURNS) -> Array:
    """Which trials are defined before any is resampled."""
    if case.launch.invocations > 1:
        return interpret(case).defined
    return ~_run(case, inputs_of(case), most_turns).is_undefined


def _run(case: KernelCase, inputs: Inputs, most_turns: int = MOST_TURNS) -> Interpreter:
    machine = Interpreter(inputs, case.options.index_width, most_turns=most_turns)
    with np.errstate(all="ignore"):
        machine.run(Region((), case.ops, ()), ())
    return machine
