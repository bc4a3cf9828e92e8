"""How much work a kernel is for the interpreter, and so how many trials it gets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod

from spvcheck.ir.builtin import MemRefType, MmaMatrixType
from spvcheck.ir.kernel import KernelCase, Launch, extents
from spvcheck.ir.program import Operation
from spvcheck.semantics.inputs import inputs_of
from spvcheck.semantics.invocations import LaunchInterpreter
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.matrices import COMPUTE
from spvcheck.semantics.ops.memory import WORKGROUP
from spvcheck.semantics.ops.reals import Array

MOST_TRIALS, USUAL_TRIALS, USUAL_ROWS = 64, 8, 1 << 14
"""A launch gets the trials that fill these rows, but no fewer than the usual number unless it is costly.

One that multiplies matrices gets just that number.
"""
USUAL_SCALARS, MOST_HELD = 1 << 21, 1 << 23
USUAL_STEPS, MOST_STEPS = 1 << 25, 1 << 27
"""Scalars held, and ops executed by all invocations: in all trials together, and at most in a single one."""
LARGE_SCALARS = 1 << 13
ARGUMENT_WEIGHT = 8
"""A scalar of an argument is also drawn, sent to the device and compared."""
PRODUCT_WEIGHT = 32
"""What one multiplication of a matrix product costs, with its bound."""
MANY_INVOCATIONS = 128
"""From this many, the ops that one workgroup executes are counted ahead of the run."""


def most_trials(case: KernelCase) -> int:
    usual = min(MOST_TRIALS, max(USUAL_TRIALS, USUAL_ROWS // case.launch.invocations))
    usual = USUAL_TRIALS if any(entry_of(op) is COMPUTE for op in case.operations) else usual
    return max(1, min(usual, USUAL_SCALARS // _scalars(case), USUAL_STEPS // _steps(case)))


def is_large(case: KernelCase) -> bool:
    """Whether its values take so much memory that only those of a few such kernels are kept."""
    return _scalars(case) > LARGE_SCALARS


def excesses(case: KernelCase) -> Iterator[str]:
    """The limits that one trial would pass. Each op and type of the kernel must have a meaning."""
    if (scalars := _scalars(case)) > MOST_HELD:
        yield f"a launch that holds {scalars} scalars is only compiled: the limit is {MOST_HELD}"
    elif (steps := _steps(case)) > MOST_STEPS:
        yield f"a launch that executes {steps} ops is only compiled: the limit is {MOST_STEPS}"


@lru_cache(maxsize=64)
def _scalars(case: KernelCase) -> int:
    count = 1 + ARGUMENT_WEIGHT * sum(prod(extents(value.type)) for value in case.arguments)
    for op in case.operations:
        for value in op.results:
            if isinstance(value.type, MmaMatrixType):
                count += case.launch.invocations * -(-prod(value.type.shape) // case.target.subgroup_size)
            elif not isinstance(value.type, MemRefType):
                count += case.launch.invocations * prod(extents(value.type))
            elif entry_of(op).kind == "allocation":
                shared = value.type.space == WORKGROUP
                copies = prod(case.launch.groups) if shared else case.launch.invocations
                count += copies * prod(extents(value.type))
    return count


@lru_cache(maxsize=64)
def _steps(case: KernelCase) -> int:
    count = case.launch.invocations
    if count < MANY_INVOCATIONS or all(entry_of(op).kind != "control" for op in case.operations):
        return count * (1 + sum(_cost(case, op) for op in case.operations))
    return count * _FirstWorkgroup(case).execute().steps


def _cost(case: KernelCase, op: Operation) -> int:
    """In ops of one invocation."""
    if entry_of(op) is not COMPUTE:
        return 1
    a, result = op.operands[0].type, op.result.type
    assert isinstance(a, MmaMatrixType)
    assert isinstance(result, MmaMatrixType)
    return 1 + PRODUCT_WEIGHT * prod(result.shape) * a.shape[1] // case.target.subgroup_size


class _FirstWorkgroup(LaunchInterpreter):
    """Counts the ops that it executes in the first trial."""

    def __init__(self, case: KernelCase) -> None:
        super().__init__(replace(case, launch=Launch(case.launch.workgroup)), inputs_of(case, 1))
        self._launch, self.steps = case.launch, 1

    def evaluate(self, op: Operation, operands: list[Array]) -> Array | Sequence[Array]:
        self.steps += _cost(self.case, op)
        return super().evaluate(op, operands)
