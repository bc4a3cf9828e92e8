"""What a program on tensors must compute, by the interpreter of kernels; and its text."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from math import prod

import numpy as np

from spvcheck.ir import program
from spvcheck.ir.builtin import FloatType, IntegerType, ScalarType, TensorType, Type
from spvcheck.ir.printer import text_of
from spvcheck.ir.program import Operation
from spvcheck.ir.tensor_case import BASELINE, TensorCase, ends_in_partial_word
from spvcheck.semantics.expectation import Expectation
from spvcheck.semantics.inputs import inputs_of
from spvcheck.semantics.interpreter import ENOUGH_SHARE, MOST_RESAMPLINGS, resampled
from spvcheck.semantics.machine import Interpreter
from spvcheck.semantics.ops import ENTRIES, custom_form, entry_of, is_well_typed
from spvcheck.semantics.ops.linalg_ops import LOOP_INDEX, loops_of, points_of
from spvcheck.semantics.ops.tensor_ops import require_small
from spvcheck.semantics.symbolic.terms import UnmodelledError

MOST_WORK, FEWEST_TRIALS, MOST_TRIALS = 40_000, 4, 7
"""A program gets as many input vectors as make this many points of loops, within these limits.
A call of IREE's runtime costs milliseconds, so variety comes from the elements of a tensor."""

_PASSED = ("i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")
"""The elements of the tensors that the host can pass."""
_RELEASE = 1000
"""IREE follows LLVM's main."""


def text(op: Operation) -> str:
    """An op in a form that its entry is not for, such as one on memrefs, is in generic form."""
    return text_of(op, lambda one: custom_form(one, _RELEASE) if _is_known(one) else None)


def _is_known(op: Operation) -> bool:
    try:
        return op.name in ENTRIES and is_well_typed(op)
    except (UnmodelledError, TypeError):
        return False


def obstacles(case: TensorCase) -> Iterator[tuple[str, Operation | None]]:
    """What keeps it from being interpreted, as far as its text tells, with the op that is to blame."""
    if not case.results:
        yield "a function without results is only compiled", None
    for value in (*case.arguments, *case.results):
        type_ = value.type
        if not (isinstance(type_, TensorType) and type_.shape is not None and str(type_.element) in _PASSED):
            yield f"a function that takes or returns {type_} is only compiled", None
    for op in case.ops:
        inner = [one for block in op.blocks for one in block.body]
        for one in (op, *inner):
            if not _is_known(one) or not (entry_of(one).meaning or one.name == LOOP_INDEX.name):
                yield f"{one.name} is only compiled{' in this form' * (one.name in ENTRIES)}", one
            elif not (entry_of(one).lanewise or entry_of(one).kind in ("constant", "tensor")):
                yield f"{one.name} is only compiled in a program on tensors", one
            elif one is not op and not all(isinstance(value.type, ScalarType) for value in one.results):
                yield f"{one.name} is only compiled in the body of {op.name}", one
    for scalar in case.scalars:
        if isinstance(scalar, FloatType | IntegerType) and str(scalar) not in _PASSED:
            yield f"{scalar} is only compiled", None


def expected(case: TensorCase) -> Expectation | str:
    """Of `case.kernel`; or why there is none."""
    return _expected(replace(case, target=BASELINE))


@lru_cache(maxsize=64)
@np.errstate(all="ignore")
def _expected(case: TensorCase) -> Expectation | str:
    for reason, _ in obstacles(case):
        return reason
    try:
        for value in case.arguments:
            require_small(case.shape(value.type))
        return _interpreted(case)
    except UnmodelledError as error:
        return str(error)


def _interpreted(case: TensorCase) -> Expectation:
    kernel = case.kernel
    work = sum(points_of(op, case.shape) for op in case.ops if loops_of(op))
    work += sum(prod(case.shape(value.type)) for value in case.arguments)
    trials = min(max(MOST_WORK // max(work, 1), FEWEST_TRIALS), MOST_TRIALS)
    machine = Interpreter(kernel, inputs_of(kernel, trials)).execute()
    for _ in range(MOST_RESAMPLINGS if machine.trials > 1 else 0):
        if (defined := ~machine.is_undefined).mean() >= ENOUGH_SHARE:
            break
        defined[0] |= bool(case.pinned)
        machine = Interpreter(kernel, resampled(machine, defined)).execute()
    for value in (value for op in kernel.ops for value in op.results):
        if not _fits(value.type, machine.values[value].shape[1:]):
            raise UnmodelledError(f"a {value.type} would have other sizes at run time")
    return machine.expectation()


def _fits(type_: Type, shape: tuple[int, ...]) -> bool:
    stated = type_.shape or () if isinstance(type_, TensorType) else shape
    return len(stated) == len(shape) and all(size in (None, n) for size, n in zip(stated, shape, strict=True))


def has_partial_word(case: TensorCase) -> bool:
    """Whether the buffer of an argument or a result ends within a word that the binary accesses whole."""
    values = (*case.kernel.arguments, *case.kernel.results)
    shapes = {value: case.shape(value.type) for value in values}
    if any("?" in str(value.type) for value in values) and not isinstance(known := expected(case), str):
        shapes = {value: known.values[value].shape[1:] for value in values}
    return any(ends_in_partial_word(case.target, value.type, shape) for value, shape in shapes.items())


def scalar_ops(case: TensorCase) -> list[Operation]:
    """Those that compute on elements."""
    return [op for op in program.walk(case.function) if op.name in ENTRIES and entry_of(op).lanewise]
