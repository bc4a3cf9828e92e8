"""Saying what happened to a kernel in the terms of the function that it wraps."""

import re
from collections.abc import Mapping
from dataclasses import replace
from math import prod

import numpy as np

from spvcheck.ir.builtin import FloatType
from spvcheck.ir.kernel import ARGUMENT, KernelCase, Region, Value, extents, scalar_of
from spvcheck.oracles.proof import COUNTEREXAMPLE
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.inputs import width_of
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops.definition import Bits
from spvcheck.semantics.ops.reals import format_of
from spvcheck.semantics.plumbing import expand

Names = Mapping[int, str]
"""By a value's id."""

_PLACE = re.compile(r"argument (\d+)(?: at \[([\d, ]*)\])?")


def names(body: Region) -> Names:
    """A returned argument is named as an argument."""
    made = {value.id: f"the result of {op.name}" for op in body.ops for value in op.results}
    returned = {value.id: f"result {number}" for number, value in enumerate(body.yields)}
    return made | returned | {value.id: f"argument {number}" for number, value in enumerate(body.arguments)}


def message(case: KernelCase, failure: Failure, named: Names) -> str:
    """A kernel's message counts buffers, and one buffer carries all the scalars of a type."""
    buffers = expand(case).buffers

    def place(found: re.Match[str]) -> str:
        buffer = buffers[int(found[1])]
        if buffer.role == ARGUMENT:
            name = named.get(buffer.values[0].id, "an unused value")
            return f"{name} at [{found[2]}]" if found[2] else name
        if found[2] is None:
            return "a buffer that stands for arguments or results"
        at = int(np.ravel_multi_index(tuple(map(int, found[2].split(", "))), extents(buffer.memref.type)))
        value, lane = [(one, lane) for one in buffer.values for lane in range(prod(extents(one.type)))][at]
        name = named.get(value.id, "a result")
        return (
            f"{name} at {list(map(int, np.unravel_index(lane, shape)))}"
            if (shape := extents(value.type))
            else name
        )

    return _PLACE.sub(place, failure.message, count=1) if failure.kind == "wrong-result" else failure.message


def inputs(case: KernelCase, failure: Failure, named: Names) -> str:
    """Those that the failure depends on. A part of a function need not take all its arguments."""
    if witness := failure.evidence.get(COUNTEREXAMPLE):
        case = replace(case, seed=None, pinned=tuple((int(id), tuple(bits)) for id, bits in witness.items()))
    given, trial = interpret(case).inputs, 0 if witness else failure.evidence["trial"]
    values = sorted(
        (op.result for op in case.ops if op.results and op.results[0].id in given), key=lambda one: one.id
    )
    shown = (
        f"{named[one.id]} = {_shown(one, given[one.id][trial], case)}" for one in values if one.id in named
    )
    return ", ".join(shown) or "no input"


def _shown(value: Value, bits: object, case: KernelCase) -> str:
    scalar, numbers = scalar_of(value.type), np.array(bits, object).reshape(-1)
    if isinstance(scalar, FloatType):
        numbers = format_of(scalar).from_bits(numbers)
    elif (width := width_of(scalar, case.options.index_width)) > 1:
        numbers = Bits(numbers, width).s
    return str(numbers.reshape(extents(value.type)).tolist())
