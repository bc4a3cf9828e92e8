"""Which wrong results for a NaN or an infinity count, where Vulkan does not promise the right ones.

The device may give anything for those, so the binary is interpreted, with floats as IEEE 754 has them. It is
at fault if its instructions fix a result, and that is not the source's. It is not if SPIR-V leaves it open.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from spvcheck.ir.builtin import FloatType
from spvcheck.ir.kernel import KernelCase, scalar_of
from spvcheck.ir.program import Value
from spvcheck.oracles import comparison
from spvcheck.runtimes.interpreted import Interpreted
from spvcheck.runtimes.runtime import CannotRunError, Executable
from spvcheck.semantics.expectation import Expectation, Loss
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.interpreter import interpret, promised_by_target
from spvcheck.semantics.marks import UNPROMISED
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.spirv.concrete import SpecifiedFloats, UndefinedBehaviourError, UnknownValues

SPECIAL = "special_values"
"""A key of evidence: the target does not promise this result, but the binary cannot give it on any device."""
MOST_TRIALS, MOST_STEPS = 8, 20_000
"""For which the binary is interpreted, and the instructions that each may take."""
MOST_INVOCATIONS = 1024

_LEFT_OPEN = Loss(None, "the binary's result for a NaN or an infinity is open, or right")
Masks = dict[Value, Array]
"""Some of each value's scalars, in a row for each trial that was run."""


def suits(case: KernelCase) -> bool:
    """Whether its floats may be special, and it is small enough for its binary to be interpreted."""
    has_floats = any(isinstance(scalar_of(one), FloatType) for one in case.types)
    return has_floats and not case.assumes_finite and case.launch.invocations <= MOST_INVOCATIONS


def narrowed(
    executable: Executable, expectation: Expectation, contents: Sequence[Array]
) -> tuple[Expectation, bool]:
    """What the device is held to, given what it left; and whether only the binary speaks for a fault."""
    case, trials = executable.case, np.flatnonzero(expectation.runnable)
    wrong = comparison.wrong_scalars(case, contents, trials, expectation)
    promise = promised_by_target(case)
    runs = promise.runnable[trials, None]
    broken = {
        value: mask & runs
        for value, mask in comparison.wrong_scalars(case, contents, trials, promise).items()
    }
    excused = {value: mask & ~broken[value] for value, mask in wrong.items()}
    if any((mask & wrong[value]).any() for value, mask in broken.items()):
        return _exempting(expectation, trials, excused), False
    for row in _telling_rows(wrong):
        try:
            faults = _wrong_by_specification(executable, trials[row : row + 1])
        except (CannotRunError, UndefinedBehaviourError):
            if promise.unchecked:
                return _exempting(promise, trials, excused), False
            break
        for value, mask in faults.items():
            excused[value][row] &= ~mask[0]
    is_faulty = any((mask & ~excused[value]).any() for value, mask in wrong.items())
    return _exempting(expectation, trials, excused), is_faulty


def _telling_rows(wrong: Masks) -> list[int]:
    """Rows with wrong scalars, spread over all of them for each value in turn."""
    each = [np.flatnonzero(mask.any(axis=1)).tolist() for mask in wrong.values()]
    spread = [rows[:: -(-len(rows) // MOST_TRIALS)] for rows in each if rows]
    turns = (rows[turn] for turn in range(MOST_TRIALS) for rows in spread if turn < len(rows))
    return list(dict.fromkeys(turns))[:MOST_TRIALS]


def _wrong_by_specification(executable: Executable, trial: Array) -> Masks:
    case = executable.case
    runtime = Interpreted(UnknownValues(), SpecifiedFloats(), most_steps=MOST_STEPS)
    if not executable.safe:
        raise CannotRunError("the binary is invalid, or overruns an array")
    output = runtime.run(
        executable, [comparison.initial_bits(case, one, trial) for one in expand(case).buffers]
    )
    if runtime.hazards.behaviour:
        return {}
    unknown = comparison.by_value(case, output.unknown)
    wrong = comparison.wrong_scalars(case, output.contents, trial, interpret(case))
    return {value: mask & ~unknown[value] for value, mask in wrong.items()}


def _exempting(expectation: Expectation, trials: Array, excused: Mapping[Value, Array]) -> Expectation:
    marks = dict(expectation.marks)
    for value, mask in excused.items():
        if mask.any():
            shape = expectation.values[value].shape
            marks[value] = marks.get(value, np.zeros(shape, np.int8)).copy()
            marks[value][trials] |= mask.reshape(-1, *shape[1:]) * np.int8(UNPROMISED)
    return replace(expectation, marks=marks, exempted=expectation.exempted or _LEFT_OPEN)
