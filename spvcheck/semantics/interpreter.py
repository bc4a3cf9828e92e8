"""What a kernel must compute, for all its input vectors at once."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from math import prod

import numpy as np

from spvcheck.ir.builtin import FloatType, MemRefType, Type, VectorType
from spvcheck.ir.kernel import KernelCase, extents, scalar_of
from spvcheck.ir.program import Operation, Value, types_of, used_in
from spvcheck.ir.target import VERSIONS
from spvcheck.semantics.expectation import Expectation, by_trial
from spvcheck.semantics.input_search import improved
from spvcheck.semantics.inputs import Inputs, inputs_of, with_special_values
from spvcheck.semantics.invocations import MOST_INVOCATIONS, LaunchInterpreter
from spvcheck.semantics.machine import MOST_ITERATIONS, Interpreter
from spvcheck.semantics.ops import ENTRIES, entry_of, reals
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.workload import excesses, is_large, most_trials

MOST_SCALARS = 1 << 16
ENOUGH_SHARE, MOST_RESAMPLINGS = 0.6, 2
"""Spoiled trials are resampled until this share of all is promised, or this many times."""


def obstacle(case: KernelCase) -> str | None:
    """What keeps the kernel from being interpreted, if anything."""
    return next((reason for reason, _ in obstacles(case)), None)


def obstacles(case: KernelCase) -> Iterator[tuple[str, Operation | None]]:
    """Each with the op that is to blame, if one is."""
    yield from list(_unsupported(case)) or ((reason, None) for reason in excesses(case))


def _unsupported(case: KernelCase) -> Iterator[tuple[str, Operation | None]]:
    if (count := case.launch.invocations) > MOST_INVOCATIONS:
        yield f"a launch of {count} invocations is only compiled: the limit is {MOST_INVOCATIONS}", None
    for op in case.operations:
        if ENTRIES[op.name].meaning is None:
            yield f"{op.name} is only compiled", op
    for type_ in case.types:
        if reason := _unfit(type_):
            uses = (op for op in case.operations if type_ in types_of((*op.results, *op.operands)))
            yield reason, next(uses, None)


def _unfit(type_: Type) -> str | None:
    element = type_.element if isinstance(type_, MemRefType) else type_
    scalar = scalar_of(element)
    if isinstance(scalar, FloatType) and scalar.name not in reals.DTYPES:
        return f"{scalar} is only compiled"
    if isinstance(type_, MemRefType) and not prod(extents(type_)):
        return "empty memrefs are only compiled"
    if isinstance(type_, MemRefType) and prod(extents(type_)) > MOST_SCALARS:
        return f"a memref of {prod(extents(type_))} scalars is only compiled: the limit is {MOST_SCALARS}"
    if isinstance(element, VectorType) and element.scalable:
        return "scalable vectors are only compiled"
    return None


def interpret(case: KernelCase) -> Expectation:
    """For inputs that suit the kernel. Without a seed, for the pinned ones alone."""
    source = _source(case)
    return (_large if is_large(source) else _small)(source)


@lru_cache(maxsize=256)
def _source(case: KernelCase) -> KernelCase:
    """Without what matters only to the compiler, so that cases which differ in that are interpreted once."""
    telling, target = case.passes if case.assumes_finite else (), replace(case.target, version=VERSIONS[0])
    return replace(case, target=target, route="gpu", passes=telling, before=(), prove=False)


@np.errstate(all="ignore")
def _interpret(case: KernelCase) -> Expectation:
    if case.special_values:
        ordinary = interpret(replace(case, special_values=False))
        return executed(case, with_special_values(case, ordinary.inputs, ordinary.runnable)).expectation()
    limit = most_trials(case)
    machine = executed(case, inputs_of(case, limit))
    expectation = machine.expectation()
    if len(expectation.defined) == 1:
        return expectation
    for _ in range(MOST_RESAMPLINGS if case.launch.invocations == 1 else 0):
        if machine.loops_too_long or expectation.promised.mean() >= ENOUGH_SHARE:
            break
        kept = expectation.promised.copy()
        kept[0] |= bool(case.pinned)
        machine = executed(case, resampled(machine, kept))
        expectation = machine.expectation()
    return improved(case, expectation, lambda inputs: executed(case, inputs).expectation(), limit)


_small, _large = lru_cache(maxsize=256)(_interpret), lru_cache(maxsize=4)(_interpret)


@np.errstate(all="ignore")
def promised_by_target(case: KernelCase) -> Expectation:
    """For the same inputs, but with those special values exempt that a device need not keep."""
    return executed(replace(case, special_values=False), interpret(case).inputs).expectation()


def executed(case: KernelCase, inputs: Inputs) -> Interpreter:
    return (LaunchInterpreter if case.launch.invocations > 1 else Interpreter)(case, inputs).execute()


@np.errstate(all="ignore")
def defined_as_drawn(case: KernelCase, most_iterations: int = MOST_ITERATIONS) -> Array:
    """Which trials are defined before any is resampled."""
    if case.launch.invocations > 1 and case.seed is None:
        return interpret(case).defined
    inputs = inputs_of(case, most_trials(case))
    if case.launch.invocations > 1:
        return executed(case, inputs).expectation().defined
    machine = Interpreter(case, inputs, most_iterations=most_iterations)
    machine.notes_outcomes = False
    return ~machine.execute().is_undefined


def unspoiled(case: KernelCase) -> list[Value]:
    """The results that need no op which spoils every trial as drawn, as a divisor of 0 does."""
    spoiled, lost = executed(case, inputs_of(case, most_trials(case))).spoiled, set[Value]()
    for op in case.ops:
        trials = [by_trial(one).any(axis=1) for one in spoiled.get(id(op), ())]
        if np.any(trials, axis=0).all() or not lost.isdisjoint(used_in(op)):
            lost.update(op.results)
    return [value for value in case.results if value not in lost]


def resampled(machine: Interpreter, kept: Array) -> Inputs:
    """The machine's inputs, with what an op could not take replaced by what it took in another trial.

    A kernel with many divisions, shifts or casts is undefined for nearly all inputs. Only the lanes at fault
    change, so that a trial's boundary values still reach the other ops. The `kept` trials do not.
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
        donors[kept] = np.flatnonzero(kept)[:, None]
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
