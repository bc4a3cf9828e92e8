"""Running a launch: one workgroup after another, and in each the invocations in turn from barrier to barrier.

Where no accesses race, every schedule gives the same result, and so this one does.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from spvcheck.ir.binary import Instruction, name
from spvcheck.semantics.spirv.groups import meet, subgroup_built_ins
from spvcheck.semantics.spirv.invocation import Barrier, Invocation
from spvcheck.semantics.spirv.launch_state import LaunchState
from spvcheck.semantics.spirv.races import RaceDetector
from spvcheck.semantics.spirv.storage import Cells
from spvcheck.semantics.symbolic.terms import TRUE

BUFFER_MEMORY, WORKGROUP_MEMORY = 0x40 | 0x200, 0x100
"""Bits of memory semantics: UniformMemory or CrossWorkgroupMemory, and WorkgroupMemory."""


def launch(
    run: LaunchState,
    buffers: Mapping[int, Cells],
    groups: Sequence[int] = (1, 1, 1),
    size: Sequence[int] = (1, 1, 1),
    only: int | None = None,
) -> dict[int, Cells]:
    """From what each buffer holds, by the id of its variable or parameter, to what it ends with.

    `size` is that of a workgroup, unless the binary declares its own. With `only`, the invocation
    of that index runs alone.
    """
    size = run.binary.workgroup or size
    local = [one for one in run.binary.globals if name("StorageClass", one.operands[2]) == "Workgroup"]
    local = [one for one in local if one.operands[1] not in buffers]
    if prod(groups) * prod(size) > 1 and only is None:
        run.races = RaceDetector(buffers, [one.operands[1] for one in local])
    contents = dict(buffers)
    for number, group in enumerate(_point(at, groups) for at in range(prod(groups))):
        indices = range(prod(size)) if only is None else [only]
        run.spend(len(indices))
        invocations = [
            Invocation(
                run,
                built_ins(_point(index, size), group, size, groups)
                | subgroup_built_ins(index, prod(size), run.subgroup_size),
                number,
                index,
            )
            for index in indices
        ]
        contents = _workgroup(run, invocations, contents, local)
    return contents


def initial(run: LaunchState, variable: Instruction) -> Cells:
    return Invocation(run, {}, 0, 0).initial(variable)


def _workgroup(
    run: LaunchState,
    invocations: Sequence[Invocation],
    buffers: Mapping[int, Cells],
    local: Sequence[Instruction],
) -> dict[int, Cells]:
    variables = {one.operands[1]: initial(run, one) for one in local}
    shared = {**buffers, **variables}
    turns = [one.turns(shared) for one in invocations]
    while any(waits := [next(turn, None) for turn in turns]):
        while served := meet(waits, run.subgroup_size):
            for index in served:
                waits[index] = next(turns[index], None)
        if not (barriers := [one for one in waits if isinstance(one, Barrier)]):
            break
        if len(barriers) < len(waits) or any(one.at is not barriers[0].at for one in barriers):
            run.hazards.forbid("OpControlBarrier is not reached by every invocation of a workgroup", TRUE)
            break
        if run.races:
            run.races.order(buffers if _all_order(barriers, BUFFER_MEMORY) else ())
            run.races.order(variables if _all_order(barriers, WORKGROUP_MEMORY) else ())
    if run.races:
        run.races.order(shared)
    return {id: shared[id] for id in buffers}


def _all_order(barriers: Sequence[Barrier], memory: int) -> bool:
    return all(one.semantics & memory for one in barriers)


def _point(index: int, extents: Sequence[int]) -> tuple[int, ...]:
    """With x varying fastest."""
    x, y, z = extents
    return index % x, index // x % y, index // (x * y) % z


def built_ins(
    thread: Sequence[Any], group: Sequence[Any], size: Sequence[int], groups: Sequence[int]
) -> dict[str, Sequence[Any]]:
    """The ids are numbers or terms."""
    return {
        "LocalInvocationId": thread,
        "LocalInvocationIndex": [thread[0] + size[0] * (thread[1] + size[1] * thread[2])],
        "WorkgroupId": group,
        "GlobalInvocationId": [at * each + own for at, each, own in zip(group, size, thread, strict=True)],
        "WorkgroupSize": size,
        "NumWorkgroups": groups,
        "GlobalSize": [count * each for count, each in zip(groups, size, strict=True)],
    }
