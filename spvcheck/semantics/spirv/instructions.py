"""What single instructions do to one path of an invocation: values, variables and memory accesses."""

from collections.abc import Mapping, Sequence
from functools import partial

from spvcheck.ir.binary import Instruction, name
from spvcheck.semantics.spirv import cooperative
from spvcheck.semantics.spirv.flow import PathState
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
from spvcheck.semantics.symbolic.terms import TRUE, Term, UnmodelledError, constant, sized

OUT_OF_BOUNDS = "is out of bounds"

_READS = {"OpLoad": AccessKind.READ, "OpAtomicLoad": AccessKind.ATOMIC_READ}
_FLOAT_ADDITION = "OpAtomicFAddEXT"


class InstructionExecutor:
    """`group` and `index` number its workgroup, and its place in that."""

    def __init__(
        self, run: LaunchState, built_ins: Mapping[str, Sequence[Term | int]], group: int, index: int
    ) -> None:
        self._run, self._binary, self._hazards = run, run.binary, run.hazards
        self._built_ins, self._group, self._index = built_ins, group, index
        self._globals: dict[int, Value] = {}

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
