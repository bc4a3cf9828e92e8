"""Saving the trials that one op spoils.

A kernel with many uses of a division, a shift or a cast is undefined for nearly all inputs but the plainest.
Only the lanes at fault get other values here, so that the trial's boundary values still reach the rest.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from spvcheck.ir.kernel import ARGUMENT, INPUT, Op, Value, values_of, walk
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.machine import Interpreter
from spvcheck.semantics.ops.reals import Array


def resampled(ops: Sequence[Op], machine: Interpreter, *, keep_first: bool) -> Inputs:
    """The machine's inputs. What an op could not take is replaced by what it took in another trial."""
    inputs = dict(machine.inputs)
    for op, sources in _sources(ops):
        masks = machine.spoiled.get(id(op))
        if not masks or not sources:
            continue
        shapes = {mask.shape for mask in masks} | {inputs[number].shape for number in sources}
        lanewise = len(shapes) == 1 and not op.regions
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


def _sources(ops: Sequence[Op]) -> Iterator[tuple[Op, set[int]]]:
    """Each op, and the inputs that its operands are computed from."""
    origins: dict[Value, set[int]] = {}
    for op in ops:
        sources = {op.result.id} if op.name in (INPUT, ARGUMENT) else set()
        sources = sources.union(*(origins.get(value, ()) for one in walk([op]) for value in values_of(one)))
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
