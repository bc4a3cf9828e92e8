"""Running a valid binary's entry point on terms, along all its paths at once."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import takewhile

from spvcheck.ir.binary import Binary, Instruction, name
from spvcheck.ir.builtin import Type
from spvcheck.ir.declarations import TypeReader
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.semantics.spirv import flow
from spvcheck.semantics.spirv.core import CORE
from spvcheck.semantics.spirv.extended import EXTENDED
from spvcheck.semantics.spirv.flow import PathState
from spvcheck.semantics.spirv.storage import ATOMICS, Cells, Pointer
from spvcheck.semantics.spirv.values import MOST_SCALARS, Hazards, Site, Value, build, scalars, size_of
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError, any_of, constant

MOST_STEPS = 20_000
OUT_OF_BOUNDS = "is out of bounds"

_WITHOUT_EFFECT = ("OpNop", "OpPhi", "OpLoopMerge", "OpSelectionMerge", "OpControlBarrier", "OpMemoryBarrier")
_RETURNED = 0
"""No instruction has the id 0, so it can hold a function's result."""
_BUILT_INS = {
    "GlobalInvocationId": 0, "LocalInvocationId": 0, "LocalInvocationIndex": 0, "WorkgroupId": 0,
    "NumWorkgroups": 1, "WorkgroupSize": 1,
}  # fmt: skip


class Invocation:
    """The only invocation of a launch. A loop with a symbolic exit is unrolled `most_iterations` times."""

    def __init__(self, binary: Binary, most_iterations: int) -> None:
        self.types = TypeReader(binary)
        self.hazards = Hazards()
        self.unfinished = FALSE
        """The condition under which a loop runs for more than `most_iterations`."""
        self._binary, self._most_iterations, self._steps = binary, most_iterations, 0
        self._functions = flow.functions(binary)
        self._vulkan = "Kernel" not in binary.capabilities
        self._globals: dict[int, Value] = {}
        entries = list(binary.find("OpEntryPoint"))
        if len(entries) != 1:
            raise UnmodelledError("the binary has no entry point, or several")
        self.entry = self._functions[entries[0].operands[1]]

    def run(self, buffers: Mapping[int, Cells]) -> dict[int, Cells]:
        """From what each buffer holds, by the id of its variable or parameter, to what it ends with."""
        state = PathState(TRUE, self._globals, dict(buffers))
        for id, cells in buffers.items():
            state.values[id] = Pointer(id, len(cells), self._pointee(id))
        for one in takewhile(lambda one: one.opname != "OpFunction", self._binary.instructions):
            if one.opname == "OpVariable" and one.operands[1] not in buffers:
                self._declare(one, state)
        final = self._call(self.entry, PathState(TRUE, {}, state.memory))
        return {id: final.memory[id] for id in buffers}

    def _pointee(self, id: int) -> Type:
        pointer = self.types.type_of(id)
        if not isinstance(pointer, PointerType):
            raise UnmodelledError(f"{pointer} as a buffer is not modelled")
        return pointer.pointee

    def _values(self, ids: Sequence[int], state: PathState) -> tuple[Value, ...]:
        return tuple(self._value(id, state) for id in ids)

    def _value(self, id: int, state: PathState) -> Value:
        if id in state.values:
            return state.values[id]
        if id in self._globals:
            return self._globals[id]
        one = self.types.definitions[id]
        match one.opname:
            case "OpUndef":
                # Each use may see other bits.
                return build(self.types.type_of(id), partial(self.hazards.arbitrary, "OpUndef is used"))
            case "OpConstantComposite":
                return self._values(one.operands[2:], state)
            case "OpConstant" | "OpConstantNull" | "OpConstantFalse" | "OpConstantTrue":
                bits = sum(word << 32 * at for at, word in enumerate(one.operands[2:]))
                bits |= one.opname == "OpConstantTrue"
                self._globals[id] = build(self.types.type_of(id), lambda width: constant(bits, width))
                return self._globals[id]
        raise UnmodelledError(f"{one.opname} is not modelled")

    def _declare(self, one: Instruction, state: PathState) -> None:
        _, id, storage, *initializer = one.operands
        pointee, storage_class = self._pointee(id), name("StorageClass", storage)
        built_in = self.types.decoration(id, "BuiltIn")
        if size_of(pointee) > MOST_SCALARS:
            raise UnmodelledError("a variable is too large")
        if initializer:
            content = self._value(initializer[0], state)
        elif built_in is not None and name("BuiltIn", built_in) in _BUILT_INS:
            content = build(pointee, lambda width: constant(_BUILT_INS[name("BuiltIn", built_in)], width))
        elif storage_class in ("Function", "Private", "Workgroup"):
            why = "a variable is read before it is written"
            content = build(pointee, partial(self.hazards.arbitrary, why))
        else:
            raise UnmodelledError(f"a variable of class {storage_class} that is no argument is not modelled")
        state.memory[id] = tuple(scalars(content))
        state.values[id] = Pointer(id, len(state.memory[id]), pointee)

    def _call(self, function: flow.ControlFlowGraph, start: PathState) -> PathState:
        if not function.blocks:
            raise UnmodelledError("a function has no body")
        order = function.order()
        waiting = {next(iter(function.blocks)): [start]}
        iterations: dict[int, int] = {}
        last_reached: dict[int, Term] = {}
        returned = []
        while waiting:
            label = min(waiting, key=order.__getitem__)
            state = flow.merge(waiting.pop(label))
            last_reached[label] = state.reached
            *body, last = function.blocks[label]
            self._spend(len(body) + 1)
            for one in body:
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
                if iterations.get(target, 0) > self._most_iterations:
                    self.unfinished |= following.reached
                    continue
                following.values.update(self._phis(function.blocks[target], label, state))
                waiting.setdefault(target, []).append(following)
        if not returned:
            raise UnmodelledError("a function of the binary never returns")
        return flow.merge(returned)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise UnmodelledError(f"the binary takes more than {MOST_STEPS} steps")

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
            case "OpSwitch", (id, default, *rows) if (selector := self._value(id, state)).width <= 32:
                cases = [(to, selector.eq(number)) for number, to in zip(rows[::2], rows[1::2], strict=True)]
                return [*cases, (default, ~any_of(when for _, when in cases))]
            case "OpUnreachable", ():
                self.hazards.forbid("OpUnreachable is reached", state.reached)
                return []
        raise UnmodelledError(f"{last.opname} is not modelled")

    def _execute(self, one: Instruction, state: PathState) -> None:
        opname, words = one.opname, one.operands
        if opname in _WITHOUT_EFFECT or opname == "OpUndef":
            return
        if opname == "OpVariable":
            self._declare(one, state)
        elif opname in ("OpStore", "OpAtomicStore"):
            pointer = self._access(opname, words[0], state)
            value = self._value(words[1 if opname == "OpStore" else 3], state)
            state.memory[pointer.variable] = pointer.store(state.memory[pointer.variable], value)
        elif opname == "OpFunctionCall":
            callee = self._functions[words[2]]
            arguments = dict(zip(callee.parameters, self._values(words[3:], state), strict=True))
            final = self._call(callee, PathState(state.reached, arguments, state.memory))
            state.memory, state.values[words[1]] = final.memory, final.values.get(_RETURNED)
        elif one.result_type is None:
            raise UnmodelledError(f"{opname} is not modelled")
        else:
            state.values[words[1]] = self._result(one, state)

    def _access(self, opname: str, id: int, state: PathState) -> Pointer:
        pointer: Pointer = self._value(id, state)
        self._spend(len(pointer.places) // 4)
        self.hazards.forbid(f"{opname} {OUT_OF_BOUNDS}", state.reached & ~pointer.is_inside)
        return pointer

    def _result(self, one: Instruction, state: PathState) -> Value:
        opname, (_, id, *words) = one.opname, one.operands
        if opname == "OpLoad" or opname in ATOMICS:
            pointer = self._access(opname, words[0], state)
            old = pointer.load(state.memory[pointer.variable])
            if opname in ATOMICS:
                new = ATOMICS[opname](old, *self._values(words[3:], state))
                state.memory[pointer.variable] = pointer.store(state.memory[pointer.variable], new)
            return old
        if opname.endswith("AccessChain") and "Untyped" not in opname:
            pointer, *indices = self._values(words, state)
            if "Ptr" in opname:
                pointer = pointer.neighbour(indices.pop(0))
            for index in indices:
                pointer = pointer.member(index)
            return pointer
        if opname == "OpBitcast" and isinstance(pointer := self._value(words[0], state), Pointer):
            return pointer.cast(self._pointee(id))
        meaning, ids = CORE.get(opname), len(one.uses()) - 1
        if opname == "OpExtInst":
            library, number, words = self.types.definitions[words[0]].string(1), words[1], words[2:]
            short, meaning = EXTENDED.get(library, {}).get(number, (f"instruction {number}", None))
            opname, ids = f"{library} {short}", len(words)
        if meaning is None:
            raise UnmodelledError(f"{opname} is not modelled")
        types = self.types.type_of(id), self.types.type_of(words[0])
        site = Site(opname, *types, self.types.decorations(id), self._vulkan, state.reached, self.hazards)
        return meaning(site, *self._values(words[:ids], state), *words[ids:])
