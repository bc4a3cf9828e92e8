"""What a kernel must compute, for all its input vectors at once."""

from functools import lru_cache
from math import prod

import numpy as np

from spvcheck.ir.kernel import KernelCase, Region, extents, scalar_of, values_of, walk
from spvcheck.ir.types import FloatType, MemRefType, VectorType
from spvcheck.reference.kernels.inputs import inputs_of
from spvcheck.reference.kernels.invocations import MOST_INVOCATIONS, interpret_launch
from spvcheck.reference.kernels.machine import Expectation, Interpreter
from spvcheck.reference.ops import OPS, reals

MOST_SCALARS = 4096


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
    with np.errstate(all="ignore"):
        if case.launch.invocations > 1:
            return interpret_launch(case, inputs_of(case))
        machine = Interpreter(inputs_of(case), case.options.index_width)
        machine.run(Region((), case.ops, ()), ())
    defined = ~machine.is_undefined
    return Expectation(machine.inputs, machine.values, defined, defined & ~machine.is_unpromised)
