"""Running one invocation of a valid binary's entry point on terms, along all its paths at once."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from spvcheck.ir.binary import Instruction, name
from spvcheck.semantics.spirv import cooperative, flow
from spvcheck.semantics.spirv.flow import PathState
from spvcheck.semantics.spirv.groups import COLLECTIVES, Meeting
from spvcheck.semantics.spirv.launch_state import LaunchState
from spvcheck.semantics.spirv.loading import SPECIALIZABLE
from spvcheck.semantics.spirv.races import AccessKind
from spvcheck.semantics.spirv.storage import ATOMICS, Cells, Pointer
from spvcheck.semantics.spirv.values import (
    MOST_SCALARS,
    Site,
    Value,
    build,
    length_of,
    scalars,
    size_of,
)
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError, any_of, constant, sized

OUT_OF_BOUNDS = "is out of bounds"

_WITHOUT_EFFECT = frozenset(("OpNop", "OpPhi", "OpLoopMerge", "OpSelectionMerge", "OpUndef"))
_READS = {"OpLoad": AccessKind.READ, "OpAtomicLoad": AccessKind.ATOMIC_READ}
_FLOAT_ADDITION = "OpAtomicFAddEXT"
_RETURNED = 0
"""No instruction has the id 0, so it can hold a function's result."""
_WIDE_SCOPES = ("CrossDevice", "Device", "QueueFamily", "Workgroup")
"""Those that take in a whole workgroup."""


class Barrier(NamedTuple):
    """Where an invocation waits for the others."""

    at: Instruction
    semantics: int
    """The memory semantics that it has applied to the whole workgroup since it last waited."""


class Invocation:
    """`group` and `index` number its workgroup, and its place in that."""

    def __init__(
        self, run: LaunchState, built_ins: Mapping[str, Sequence[Term | int]], group: int, index: int
    ) -> None:
        self._run, self._binary, self._hazards = run, run.binary, run.hazards
        self._built_ins, self._group, self._index = built_ins, group, index
        self._globals: dict[int, Value] = {}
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

    def initial(self, variable: Instruction) -> Cells:
        """What a variable that is no buffer holds at first."""
        _, id, storage, *initializer = variable.operands
        pointee, storage_class = self._binary.pointee(id), name("StorageClass", storage)
        built_in = self._binary.types.decoration(id, "BuiltIn")
        if size_of(pointee) > MOST_SCALARS:
            raise UnmodelledError("a variable is too large")
        self._run.spend(size_of(pointee) // 16)
        if initializer:
            content = self._value(initializer[0], PathState(TRUE, {}, {}))
        elif built_in is not None and (numbers := self._built_ins.get(name("BuiltIn", built_in))):
            lanes = iter(numbers)
            content = build(pointee, lambda width: sized(next(lanes), width))
        elif storage_class in ("Function", "Private", "Workgroup"):
            content = build(
                pointee, partial(self._hazards.unknown, "a variable is read before it is written")
            )
        else:
            raise UnmodelledError(f"a variable of class {storage_class} that is no argument is not modelled")
        return tuple(scalars(content))

    def _publish(self, state: PathState) -> None:
        self._shared.update({id: state.memory[id] for id in self._shared})

    def _values(self, ids: Sequence[int], state: PathState) -> tuple[Value, ...]:
        return tuple([self._value(id, state) for id in ids])

    def _value(self, id: int, state: PathState) -> Value:
        if id in state.values:
            return state.values[id]
        if id in self._globals:
            return self._globals[id]
        one = self._binary.types.definitions[id]
        if (
            one.opname in SPECIALIZABLE
            and (number := self._binary.types.decoration(id, "SpecId")) is not None
        ):
            return self._run.specialization.get(number, self._binary.constant(id))
        if (known := self._binary.constant(id)) is not None:
            return known
        match one:
            case Instruction("OpUndef"):
                # Each use may see other bits.
                return build(
                    self._binary.types.type_of(id), partial(self._hazards.arbitrary, "OpUndef is used")
                )
            case Instruction("OpConstantCompositeReplicateEXT" | "OpSpecConstantCompositeReplicateEXT"):
                return self._values(one.operands[2:], state) * length_of(self._binary.types.type_of(id))
            case Instruction("OpConstantComposite" | "OpSpecConstantComposite"):
                # One scalar fills a cooperative matrix.
                copies = length_of(self._binary.types.type_of(id)) if len(one.operands) == 3 else 1
                return self._values(one.operands[2:], state) * copies
            case Instruction("OpSpecConstantOp"):
                return self._result(one, state)
        raise UnmodelledError(f"{one.opname} is not modelled")

    def _declare(self, one: Instruction, state: PathState) -> None:
        id = one.operands[1]
        state.memory[id] = self.initial(one)
        state.values[id] = Pointer(id, len(state.memory[id]), self._binary.pointee(id))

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

    def _site(self, one: Instruction, value: int) -> Site:
        """Of an instruction whose last id is its operand."""
        types = map(self._binary.types.type_of, (value, one.operands[one.uses()[-1]]))
        return Site(
            one.opname,
            next(types),
            next(types),
            {},
            self._binary.vulkan,
            TRUE,
            self._hazards,
            self._run.arithmetic,
        )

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

    def _transfer(self, one: Instruction, stored: cooperative.StoredMatrix, state: PathState) -> None:
        """Any lane may make each access, so for races all count as the first lane's.

        Past a wrong place the run goes on, as on a device, so that it has a result to compare.
        """
        size, matrix, loaded = self._binary.types.subgroup_size, one.operands[1], []
        if not stored.is_aligned:
            self._hazards.forbid(f"{one.opname} has a row that Vulkan wants aligned", TRUE, computes=True)
        for number, (pointer, low) in enumerate(stored.elements(size, self._index % size)):
            self._run.spend(1)
            memory, kind = state.memory[pointer.variable], AccessKind.READ
            cells = pointer.load(memory)
            if one.opname in cooperative.STORES:
                changed = stored.put(cells, low, self._value(matrix, state)[number])
                state.memory[pointer.variable] = pointer.store(memory, changed)
                kind = AccessKind.REWRITE if changed == cells else AccessKind.WRITE
            else:
                loaded.append(stored.taken(self._hazards.loaded(cells), low))
            if pointer.places:
                self._access(one.opname, pointer, kind, state, self._index - self._index % size)
            else:
                self._hazards.forbid(f"{one.opname} {OUT_OF_BOUNDS}", TRUE, computes=True)
        if loaded:
            state.values[matrix] = tuple(loaded)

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

    def _execute(self, one: Instruction, state: PathState) -> None:
        opname, words = one.opname, one.operands
        if opname == "OpVariable":
            self._declare(one, state)
        elif opname in ("OpStore", "OpAtomicStore"):
            pointer = self._value(words[0], state)
            value = self._value(words[1 if opname == "OpStore" else 3], state)
            kind = self._store(pointer, value, state)
            self._access(opname, pointer, kind if opname == "OpStore" else AccessKind.ATOMIC_WRITE, state)
        elif opname == "OpCopyMemory":
            target, source = self._values(words[:2], state)
            self._access(opname, source, AccessKind.READ, state)
            kind = self._store(target, source.load(state.memory[source.variable]), state)
            self._access(opname, target, kind, state)
        elif opname == "OpAssumeTrueKHR":
            self._hazards.forbid(f"{opname} is given false", state.reached & ~self._value(words[0], state))
        elif one.result_type is None:
            raise UnmodelledError(f"{opname} is not modelled")
        else:
            state.values[words[1]] = self._result(one, state)

    def _store(self, pointer: Pointer, value: Value, state: PathState) -> AccessKind:
        before = state.memory[pointer.variable]
        after = state.memory[pointer.variable] = pointer.store(before, value)
        if self._run.write_through:
            self._run.write_through(pointer.variable, before, state.memory)
        return AccessKind.REWRITE if after == before else AccessKind.WRITE

    def _access(
        self, opname: str, pointer: Pointer, kind: AccessKind, state: PathState, actor: int | None = None
    ) -> None:
        self._run.spend(len(pointer.places) // 4)
        self._hazards.forbid(f"{opname} {OUT_OF_BOUNDS}", state.reached & ~pointer.is_inside)
        if self._run.races is None:
            return
        if state.reached is not TRUE:
            raise UnmodelledError("an access under an unknown condition is modelled for one invocation only")
        if rival := self._run.races.race(pointer, kind, self._group, self._index if actor is None else actor):
            self._hazards.forbid(f"{opname} races with {rival}", TRUE)

    def _result(self, one: Instruction, state: PathState) -> Value:
        opname, (_, id, *words) = one.opname, one.operands
        if opname in ("OpLoad", _FLOAT_ADDITION) or opname in ATOMICS:
            pointer = self._value(words[0], state)
            self._access(opname, pointer, _READS.get(opname, AccessKind.ATOMIC_WRITE), state)
            old = self._hazards.loaded(pointer.load(state.memory[pointer.variable]))
            if opname in ATOMICS:
                self._store(pointer, ATOMICS[opname](old, *self._values(words[3:], state)), state)
            elif opname == _FLOAT_ADDITION:
                added = self._site(one, id).apply("addf", old, self._value(words[3], state))
                self._store(pointer, added, state)
            return old
        if opname == "OpArrayLength":
            return self._value(words[0], state).member(constant(words[1], 32)).remaining()
        if opname.startswith("OpCooperativeMatrixLength"):
            return constant(length_of(self._binary.types.read(words[0])), 32)
        if opname.endswith("AccessChain") and "Untyped" not in opname:
            pointer, *indices = self._values(words, state)
            if "Ptr" in opname:
                pointer = pointer.neighbour(indices.pop(0))
            for index in indices:
                pointer = pointer.member(index)
            return pointer
        if opname == "OpBitcast" and isinstance(pointer := self._value(words[0], state), Pointer):
            return pointer.cast(self._binary.pointee(id))
        what = self._binary.computation(one)
        site = Site(
            what.name,
            what.type,
            what.operand_type,
            what.decorations,
            self._binary.vulkan,
            state.reached,
            self._hazards,
            self._run.arithmetic,
        )
        return what.meaning(site, *self._values(what.ids, state), *what.literals)
