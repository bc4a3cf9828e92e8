"""Running a binary for an invocation whose ids are unknown, and noting its accesses to shared memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from spvcheck.ir.binary import Instruction, name
from spvcheck.ir.builtin import Type
from spvcheck.semantics.ops.interfaces import term_of
from spvcheck.semantics.spirv import scheduler
from spvcheck.semantics.spirv.flow import PathState
from spvcheck.semantics.spirv.instructions import OUT_OF_BOUNDS
from spvcheck.semantics.spirv.invocation import Barrier, Invocation
from spvcheck.semantics.spirv.launch_state import LaunchState
from spvcheck.semantics.spirv.loading import LoadedBinary
from spvcheck.semantics.spirv.races import AccessKind
from spvcheck.semantics.spirv.storage import ATOMICS, Cells, Places, Pointer
from spvcheck.semantics.spirv.values import build, scalars, size_of
from spvcheck.semantics.symbolic.any_position import WIDTH, AnyPosition
from spvcheck.semantics.symbolic.shared_memory import WRITE, SharedMemory
from spvcheck.semantics.symbolic.terms import TRUE, Term, UnmodelledError, constant, ite

_LAUNCH_SCOPES = ("CrossDevice", "Device", "QueueFamily")
_WORKGROUP_SCOPES = (*_LAUNCH_SCOPES, "Workgroup")
_ZERO = constant(0, WIDTH)


@dataclass(eq=False)
class SharedPointer(Pointer):
    """It has one place, and a term that is added to it. So its cost does not grow with its variable."""

    offset: Term = _ZERO

    @property
    def address(self) -> Term:
        return self.offset + self.places[0][0]

    def cast(self, pointee: Type) -> Pointer:
        return replace(super().cast(pointee), places=self.places)

    def merged(self, condition: Term, other: Pointer) -> Pointer:
        if other.variable != self.variable or not isinstance(other, SharedPointer):
            return super().merged(condition, other)
        inside = ite(condition, self.is_inside, other.is_inside)
        return replace(self, places=((0, inside),), offset=ite(condition, self.address, other.address))

    def _moved(self, pointee: Type, index: Term, steps: range) -> Pointer:
        wide = index.sext(max(index.width, WIDTH))
        inside = self.is_inside & (wide - steps.start).ult(len(steps))
        offset = self.address + wide.zext(WIDTH) * size_of(pointee)
        return replace(self, pointee=pointee, places=((0, inside),), offset=offset)

    def _at(self, pointee: Type, places: Places) -> Pointer:
        return replace(self, pointee=pointee, places=places)


def instructions_of(binary: LoadedBinary) -> list[Instruction]:
    """Those of its functions."""
    return [
        one for function in binary.functions.values() for block in function.blocks.values() for one in block
    ]


class AnyInvocation(Invocation):
    def __init__(self, run: LaunchState, position: AnyPosition, memories: Mapping[int, SharedMemory]) -> None:
        launch = position.launch
        if tuple(run.binary.workgroup or launch.workgroup) != launch.workgroup:
            raise UnmodelledError("the binary's workgroup is not of the size that the source declares")
        for one in instructions_of(run.binary):
            if one.opname.startswith(("OpGroup", "OpSubgroup", "OpCooperative")):
                raise UnmodelledError(f"{one.opname} is not modelled in a launch")
        built_ins = scheduler.built_ins(position.thread, position.group, launch.workgroup, launch.groups)
        super().__init__(run, built_ins, 0, 0)
        self._position, self._memories = position, memories
        self._fences: dict[Term, int] = {}
        """By the condition of their barriers: the memory semantics applied since the last access."""
        for id, memory in memories.items():
            self._globals[id] = SharedPointer(id, memory.size, run.binary.pointee(id))

    def finish(self, inputs: dict[int, Cells]) -> None:
        """`inputs` are the buffers that carry the kernel's other arguments."""
        if next(self.turns(inputs), None) is not None:
            raise UnmodelledError("invocations exchange values other than through memory")

    @cached_property
    def _live(self) -> set[int]:
        """The ids that can reach memory or control flow."""
        every = instructions_of(self._binary)
        pending = [one for one in every if one.result is None or one.opname in ("OpFunctionCall", *ATOMICS)]
        defining, live = {one.result: one for one in every}, set[int]()
        while pending:
            one = pending.pop()
            new = {one.operands[at] for at in one.uses()} - live
            live |= new
            pending += (defining[id] for id in new if id in defining)
        return live

    def _declare(self, one: Instruction, state: PathState) -> None:
        if one.operands[1] not in self._memories:
            super()._declare(one, state)

    def _branches(self, last: Instruction, state: PathState) -> list[tuple[int, Term]]:
        return [
            (to, self._position.settled(when, state.reached)) for to, when in super()._branches(last, state)
        ]

    def _wait(self, one: Instruction, state: PathState) -> Iterator[Barrier]:
        *execution, scope, semantics = (term.number for term in self._values(one.operands, state))
        if name("Scope", scope) in _WORKGROUP_SCOPES:
            self._fences[state.reached] = self._fences.get(state.reached, 0) | semantics
        if execution and name("Scope", execution[0]) in _WORKGROUP_SCOPES:
            applied = self._fences.pop(state.reached, 0)
            reached = self._position.settled(state.reached, TRUE)
            for memory in self._memories.values():
                needed = scheduler.BUFFER_MEMORY if memory.is_buffer else scheduler.WORKGROUP_MEMORY
                memory.wait(reached, orders=bool(applied & needed))
        yield from ()

    def _access(
        self, opname: str, pointer: Pointer, kind: AccessKind, state: PathState, actor: int | None = None
    ) -> None:
        changes_input = pointer.variable in self._shared and kind is not AccessKind.READ
        if isinstance(pointer, SharedPointer) or changes_input:
            raise UnmodelledError(f"{opname} on memory that invocations share is not modelled")
        super()._access(opname, pointer, kind, state, actor)

    def _execute(self, one: Instruction, state: PathState) -> None:
        opname, words = one.opname, one.operands
        is_access = opname in ("OpLoad", "OpStore", "OpAtomicStore", *ATOMICS)
        words = words[2:] if one.result_type else words
        if not is_access or not isinstance(pointer := self._value(words[0], state), SharedPointer):
            super()._execute(one, state)
            return
        memory, count = self._memories[pointer.variable], size_of(pointer.pointee)
        inside = pointer.is_inside & pointer.address.ult(max(pointer.size - count + 1, 0))
        self._hazards.forbid(f"{opname} {OUT_OF_BOUNDS}", state.reached & ~inside)
        self._run.spend(count + len(memory.writes) // 8)
        self._fences.clear()
        addresses = (pointer.address + at for at in range(count))
        if opname == "OpLoad":
            loaded = build(pointer.pointee, lambda _: term_of(memory.read(state.reached, next(addresses))))
            state.values[one.operands[1]] = loaded
        elif opname == "OpStore":
            for address, scalar in zip(addresses, scalars(self._value(words[1], state)), strict=True):
                memory.write(WRITE, state.reached, address, scalar)
        else:
            self._update(one, memory, pointer.address, state)

    def _update(self, one: Instruction, memory: SharedMemory, address: Term, state: PathState) -> None:
        """An atomic reads, as far as other invocations can matter, only if its result is used."""
        scope, _, *operands = self._values(one.operands[3 if one.result else 1 :], state)
        spans_groups = memory.is_buffer and self._position.launch.groups != (1, 1, 1)
        if name("Scope", scope.number) not in (_LAUNCH_SCOPES if spans_groups else _WORKGROUP_SCOPES):
            raise UnmodelledError(f"the scope of {one.opname} leaves out some invocations of the launch")
        if one.result in self._live:
            memory.read(state.reached, address)
        old = term_of(memory.at(address, len(memory.barriers)))
        if (kind := one.opname if one.result else "OpAtomicExchange") != "OpAtomicLoad":
            memory.write(kind, state.reached, address, ATOMICS[kind](old, *operands), *operands)
        if one.result:
            state.values[one.result] = old
