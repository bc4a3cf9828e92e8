"""The corner cases that one input vector leads a kernel's ops into, such as a loop without iterations."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from spvcheck.ir.builtin import FloatType
from spvcheck.ir.kernel import KernelCase, scalar_of, width_of
from spvcheck.ir.program import Operation
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.invocations import LaunchInterpreter
from spvcheck.semantics.machine import Interpreter
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.definition import Bits
from spvcheck.semantics.ops.reals import Array


def met(case: KernelCase, op: Operation, trial: int) -> set[str]:
    """In any iteration of any invocation."""
    if op.name not in ENTRIES or not list(ENTRIES[op.name].corners(op, None)):
        return set()
    if case.launch.invocations > 1 or op not in case.ops:
        return _recorded(case, trial).get(op, set())
    values = interpret(case).values
    return _corners(case, op, [values[value][trial : trial + 1] for value in op.operands], [0])


def _corners(case: KernelCase, op: Operation, operands: Sequence[Array], rows: Iterable[int]) -> set[str]:
    integers = [
        (array, width_of(scalar, case.options.index_width))
        for value, array in zip(op.operands, operands, strict=True)
        if not isinstance(scalar := scalar_of(value.type), FloatType)
    ]
    distinct = {tuple(tuple(np.ravel(array[row])) for array, _ in integers): row for row in rows}
    found: set[str] = set()
    for numbers, row in distinct.items():
        # No bits are negative. A negative number stands for a value that is not defined.
        if all(number >= 0 for lanes in numbers for number in lanes):
            bits = [Bits(array[row : row + 1].ravel(), width) for array, width in integers]
            found.update(ENTRIES[op.name].corners(op, bits))
    return found


class _CornerRecorder(Interpreter):
    """Notes the corners as it goes: an op that runs many times keeps only its last operands."""

    def __init__(self, case: KernelCase, inputs: Inputs) -> None:
        super().__init__(case, inputs)
        self.met: dict[Operation, set[str]] = {}

    def evaluate(self, op: Operation, operands: list[Array]) -> Array | Sequence[Array]:
        if list(ENTRIES[op.name].corners(op, None)):
            rows = np.flatnonzero(self.active).tolist()
            self.met.setdefault(op, set()).update(_corners(self.case, op, operands, rows))
        return super().evaluate(op, operands)


class _LaunchCornerRecorder(_CornerRecorder, LaunchInterpreter):
    pass


@lru_cache(maxsize=64)
def _recorded(case: KernelCase, trial: int) -> dict[Operation, set[str]]:
    inputs = {id: bits[trial : trial + 1] for id, bits in interpret(case).inputs.items()}
    return (
        (_LaunchCornerRecorder if case.launch.invocations > 1 else _CornerRecorder)(case, inputs)
        .execute()
        .met
    )
