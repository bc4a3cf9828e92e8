"""Running one invocation of a valid binary's entry point on terms, along all its paths at once."""

from collections import ChainMap
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import NamedTuple

from spvcheck.ir.binary import Instruction, name
from spvcheck.semantics.spirv import cooperative, flow
from spvcheck.semantics.spirv.flow import PathState
from spvcheck.semantics.spirv.groups import COLLECTIVES, Meeting
from spvcheck.semantics.spirv.instructions import InstructionExecutor
from spvcheck.semantics.spirv.launch_state import LaunchState
from spvcheck.semantics.spirv.storage import Cells, Pointer
from spvcheck.semantics.spirv.values import (
    Value,
)
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError, any_of

_WITHOUT_EFFECT = frozenset(("OpNop", "OpPhi", "OpLoopMerge", "OpSelectionMerge", "OpUndef"))
_RETURNED = 0
"""No instruction has the id 0, so it can hold a function's result."""
_WIDE_SCOPES = ("CrossDevice", "Device", "QueueFamily", "Workgroup")
"""Those that take in a whole workgroup."""


class Barrier(NamedTuple):
    """Where an invocation waits for the others."""

    at: Instruction
    semantics: int
    """The memory semantics that it has applied to the whole workgroup since it last waited."""


class Invocation(InstructionExecutor):
    """Follows branches and calls, and waits for the other invocations."""

    def __init__(
        self, run: LaunchState, built_ins: Mapping[str, Sequence[Term | int]], group: int, index: int
    ) -> None:
        super().__init__(run, built_ins, group, index)
        self._shared: dict[int, Cells] = {}
        self._semantics = 0

    def turns(self, shared: dict[int, Cells]) -> Iterator[Barrier | Meeting]:
        """Runs from one wait to the next, and each time updates the buffers and the workgroup's memory."""
        self._shared = shared
        state = PathState(TRUE, self._globals, dict(shared))
        for id, cells in shared.items():
            state.values[id] = Pointer(id, len(cells), self._binary.pointee(id))
        for one in self._binary.globals:
            if one.operands[1] not in shared:
                self._declare(one, state)
        start = PathState(TRUE, dict(self._run.arguments), state.memory)
        final = yield from self._call(self._binary.entry, start)
        self._run.result = final.values.get(_RETURNED)
        self._publish(final)

    def _publish(self, state: PathState) -> None:
        self._shared.update({id: state.memory[id] for id in self._shared})

    def _call(
        self, function: flow.ControlFlowGraph, start: PathState
    ) -> Generator[Barrier | Meeting, None, PathState]:
        if not function.blocks:
            raise UnmodelledError("a function has no body")
        order = function.order
        waiting = {next(iter(function.blocks)): [start]}
        iterations: dict[int, int] = {}
        last_reached: dict[int, Term] = {}
        returned = []
        while waiting:
            label = min(waiting, key=order.__getitem__)
            state = flow.merge(waiting.pop(label))
            last_reached[label] = state.reached
            *body, last = function.blocks[label]
            self._run.spend(len(body) + 1)
            for one in body:
                if one.opname == "OpFunctionCall":
                    yield from self._enter(one.operands, state)
                elif one.opname in ("OpControlBarrier", "OpMemoryBarrier"):
                    yield from self._wait(one, state)
                elif one.opname in cooperative.INSTRUCTIONS:
                    yield from self._cooperate(one, state)
                elif one.opname in COLLECTIVES:
                    yield from self._meet(one, state)
                elif one.opname not in _WITHOUT_EFFECT:
                    self._execute(one, state)
                if self._run.observe:
                    self._run.observe(self._run, one, ChainMap(state.values, self._globals))
            if last.opname in ("OpReturn", "OpReturnValue"):
                result = {_RETURNED: self._value(last.operands[0], state)} if last.operands else {}
                returned.append(PathState(state.reached, result, state.memory))
                continue
            for target, condition in self._branches(last, state):
                following = state.fork(condition)
                if following.reached is FALSE:
                    continue
                if order[target] > order[label]:
                    iterations[target] = 0
                elif following.reached is not last_reached.get(target):
                    iterations[target] = iterations.get(target, 0) + 1
                if iterations.get(target, 0) > self._run.most_iterations:
                    self._run.unfinished |= following.reached
                    continue
                following.values.update(self._phis(function.blocks[target], label, state))
                waiting.setdefault(target, []).append(following)
        if not returned:
            raise UnmodelledError("a function of the binary never returns")
        return flow.merge(returned)

    def _enter(self, words: Sequence[int], state: PathState) -> Iterator[Barrier | Meeting]:
        callee = self._binary.functions[words[2]]
        if not callee.blocks and self._run.call_import and state.reached is TRUE:
            given = zip(words[3:], self._values(words[3:], state), strict=True)
            seen = [
                (one.pointee, one.load(state.memory[one.variable]))
                if isinstance(one, Pointer)
                else (self._binary.types.type_of(id), one)
                for id, one in given
            ]
            types, values = [type_ for type_, _ in seen], [value for _, value in seen]
            state.values[words[1]] = self._run.call_import(words[2], types, values)
            return
        arguments = dict(zip(callee.parameters, self._values(words[3:], state), strict=True))
        final = yield from self._call(callee, PathState(state.reached, arguments, state.memory))
        state.memory, state.values[words[1]] = final.memory, final.values.get(_RETURNED)

    def _wait(self, one: Instruction, state: PathState) -> Iterator[Barrier]:
        """A barrier of a narrower scope orders nothing in a workgroup, whose subgroups may be of any size."""
        if self._run.races is None:
            return
        if state.reached is not TRUE:
            raise UnmodelledError("a barrier under an unknown condition is not modelled")
        *execution, memory, semantics = (term.number for term in self._values(one.operands, state))
        if name("Scope", memory) in _WIDE_SCOPES:
            self._semantics |= semantics
        if execution and name("Scope", execution[0]) in _WIDE_SCOPES:
            self._publish(state)
            yield Barrier(one, self._semantics)
            self._semantics = 0
            state.memory.update(self._shared)

    def _meet(self, one: Instruction, state: PathState) -> Iterator[Meeting]:
        if state.reached is not TRUE:
            raise UnmodelledError(f"{one.opname} under an unknown condition is not modelled")
        ids = one.uses()
        operands: list[Value] = [
            self._value(word, state) if at in ids else word for at, word in enumerate(one.operands[2:], 2)
        ]
        scope = "Subgroup" if one.opname.startswith("OpSubgroup") else name("Scope", operands.pop(0).number)
        meeting = Meeting(one, scope, self._site(one, one.operands[1]), tuple(operands))
        self._publish(state)
        yield meeting
        state.memory.update(self._shared)
        state.values[one.operands[1]] = meeting.result

    def _cooperate(self, one: Instruction, state: PathState) -> Iterator[Meeting]:
        """Each lane loads or stores its own elements of a matrix. It goes on when all have done so."""
        types, stores = self._binary.types, one.opname in cooperative.STORES
        matrix, lane = one.operands[1], self._index % types.subgroup_size
        operands = self._values((one.operands[0], *one.operands[2:4]) if stores else one.operands[2:5], state)
        if state.reached is not TRUE:
            raise UnmodelledError(f"{one.opname} under an unknown condition is not modelled")
        if one.opname not in cooperative.PRODUCTS:
            self._transfer(one, cooperative.StoredMatrix(one, types.matrix(matrix), *operands), state)
        site = self._site(one, matrix)
        meeting = Meeting(one, "Subgroup", site, operands)
        self._publish(state)
        yield meeting
        state.memory.update(self._shared)
        if None in meeting.result:
            self._hazards.forbid(f"{one.opname} is not reached by a whole subgroup", TRUE)
        if one.opname in cooperative.PRODUCTS:
            state.values[matrix] = cooperative.product(one, types, site, meeting.result, lane)

    def _phis(self, block: Sequence[Instruction], origin: int, state: PathState) -> dict[int, Value]:
        return {
            one.operands[1]: self._value(id, state)
            for one in block
            if one.opname == "OpPhi"
            for id, parent in zip(one.operands[2::2], one.operands[3::2], strict=True)
            if parent == origin
        }

    def _branches(self, last: Instruction, state: PathState) -> list[tuple[int, Term]]:
        match last.opname, last.operands:
            case "OpBranch", (target,):
                return [(target, TRUE)]
            case "OpBranchConditional", (id, yes, no, *_):
                condition = self._value(id, state)
                return [(yes, condition), (no, ~condition)]
            case "OpSwitch", (id, default, *rows):
                selector = self._value(id, state)
                step = 2 + (selector.width > 32)
                cases = [
                    (rows[at + step - 1], selector.eq(rows[at] | rows[at + 1] * (step - 2) << 32))
                    for at in range(0, len(rows), step)
                ]
                return [*cases, (default, ~any_of(when for _, when in cases))]
            case "OpUnreachable", ():
                self._hazards.forbid("OpUnreachable is reached", state.reached)
                return []
        raise UnmodelledError(f"{last.opname} is not modelled")
