"""What a kernel must compute, for all its input vectors at once."""

from collections.abc import Iterator
from functools import lru_cache
from math import prod

import numpy as np

from spvcheck.ir.builtin import FloatType, MemRefType, VectorType
from spvcheck.ir.kernel import KernelCase, extents, scalar_of
from spvcheck.ir.program import Operation, Value, used_in
from spvcheck.semantics.inputs import Inputs, inputs_of
from spvcheck.semantics.invocations import MOST_INVOCATIONS, interpret_launch
from spvcheck.semantics.machine import MOST_ITERATIONS, Expectation, Interpreter
from spvcheck.semantics.ops import ENTRIES, entry_of, reals
from spvcheck.semantics.ops.reals import Array

MOST_SCALARS = 4096
ENOUGH_SHARE, MOST_RESAMPLINGS = 0.6, 2
"""Spoiled trials are resampled until this share of all is promised, or this many times."""


def obstacle(case: KernelCase) -> str | None:
    """What keeps the kernel from being interpreted, if anything."""
    if case.launch.invocations > MOST_INVOCATIONS:
        return f"launches of over {MOST_INVOCATIONS} invocations are only compiled"
    for op in case.operations:
        if ENTRIES[op.name].meaning is None:
            return f"{op.name} is only compiled"
    for type_ in case.types:
        element = type_.element if isinstance(type_, MemRefType) else type_
        scalar = scalar_of(element)
        if isinstance(scalar, FloatType) and scalar.name not in reals.DTYPES:
            return f"{scalar} is only compiled"
        if isinstance(type_, MemRefType) and not 0 < prod(extents(type_)) <= MOST_SCALARS:
            return "empty and huge memrefs are only compiled"
        if isinstance(element, VectorType) and element.scalable:
            return "scalable vectors are only compiled"
    return None


@lru_cache(maxsize=256)
def interpret(case: KernelCase) -> Expectation:
    if case.launch.invocations > 1:
        return interpret_launch(case, inputs_of(case))
    machine = Interpreter(case, inputs_of(case)).execute()
    for _ in range(MOST_RESAMPLINGS if machine.trials > 1 else 0):
        if machine.iterations_left < 0 or machine.promised.mean() >= ENOUGH_SHARE:
            break
        machine = Interpreter(case, resampled(machine, keep_first=bool(case.pinned))).execute()
    return Expectation(machine.inputs, machine.values, ~machine.is_undefined, machine.promised)


def defined_as_drawn(case: KernelCase, most_iterations: int = MOST_ITERATIONS) -> Array:
    """Which trials are defined before any is resampled."""
    if case.launch.invocations > 1:
        return interpret(case).defined
    return ~Interpreter(case, inputs_of(case), most_iterations=most_iterations).execute().is_undefined


def resampled(machine: Interpreter, *, keep_first: bool) -> Inputs:
    """The machine's inputs, with what an op could not take replaced by what it took in another trial.

    A kernel with many divisions, shifts or casts is undefined for nearly all inputs. Only the lanes at fault
    change, so that a trial's boundary values still reach the other ops.
    """
    inputs = dict(machine.inputs)
    for spoiler, sources in _sources(machine.case):
        masks = machine.spoiled.get(id(spoiler))
        if not masks or not sources:
            continue
        shapes = {mask.shape for mask in masks} | {inputs[number].shape for number in sources}
        lanewise = len(shapes) == 1 and (isinstance(spoiler, Value) or entry_of(spoiler).kind != "control")
        rows = [mask.reshape(machine.trials, -1) for mask in masks]
        donors = _donors(
            np.any([row if lanewise else row.any(axis=1, keepdims=True) for row in rows], axis=0)
        )
        if keep_first:
            donors[0] = 0
        for number in sources:
            data = inputs[number]
            inputs[number] = np.take_along_axis(data.reshape(len(data), -1), donors, 0).reshape(data.shape)
    return inputs


def _sources(case: KernelCase) -> Iterator[tuple[Operation | Value, set[int]]]:
    """Each argument and each op, with the inputs that it is computed from."""
    origins = {value: {value.id} for value in case.arguments}
    yield from origins.items()
    for op in case.ops:
        sources = set[int]().union(*(origins.get(value, ()) for value in used_in(op)))
        origins.update(dict.fromkeys(op.results, sources))
        yield op, sources


def _donors(spoiled: Array) -> Array:
    """For each trial and lane, the trial to take it from: its own, or a sound one if that is spoiled."""
    trials, lanes = np.indices(spoiled.shape)
    sound = (~spoiled).sum(axis=0)
    soundest_first = np.argsort(spoiled, axis=0, kind="stable")
    others = np.take_along_axis(soundest_first, (trials + 5 * lanes) % np.maximum(sound, 1), 0)
    donors: Array = np.where(spoiled & (sound > 0), others, trials)
    return donors
