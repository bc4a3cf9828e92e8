"""Saying what happened to a kernel in the terms of the function that it wraps."""

import re
from collections.abc import Mapping
from dataclasses import replace
from math import prod

import numpy as np

from spvcheck.ir.kernel import KernelCase, by_value, extents
from spvcheck.oracles.comparison import shown
from spvcheck.oracles.proof import COUNTEREXAMPLE
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.host_buffers import ARGUMENT, expand
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops.reals import Array

Names = Mapping[int, str]
"""By a value's id."""

_PLACE = re.compile(r"argument (\d+)(?: at \[([\d, ]*)\])?")


def names(case: KernelCase) -> Names:
    """A returned argument is named as an argument."""
    made = {value.id: f"the result of {op.name}" for op in case.ops for value in op.results}
    returned = {value.id: f"result {number}" for number, value in enumerate(case.results)}
    return made | returned | {value.id: f"argument {number}" for number, value in enumerate(case.arguments)}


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


def input_bits(case: KernelCase, failure: Failure) -> dict[int, Array]:
    """Those that the failure depends on. A part of a function need not take all its arguments."""
    if witness := failure.evidence.get(COUNTEREXAMPLE):
        case = replace(case, seed=None, pinned=by_value(witness))
    trial = 0 if witness else failure.evidence["trial"]
    return {id: bits[trial] for id, bits in interpret(case).inputs.items()}


def inputs(case: KernelCase, failure: Failure, named: Names) -> str:
    given, known = input_bits(case, failure), [one for one in case.arguments if one.id in named]
    texts = (f"{named[one.id]} = {shown(given[one.id], one, case.options.index_width)}" for one in known)
    return ", ".join(texts) or "no input"
