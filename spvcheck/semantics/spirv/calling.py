"""Calling any function of a binary by its name, and what a caller can then observe.

Memory is named by what a host knows it by, so that two binaries can be given the same.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from math import prod

from spvcheck.ir.binary import Binary, name
from spvcheck.ir.builtin import Type
from spvcheck.ir.declarations import UnreadType
from spvcheck.ir.spirv_dialect import ArrayType, PointerType
from spvcheck.semantics.spirv import scheduler
from spvcheck.semantics.spirv.byte_layout import RUNTIME_LENGTH, Bytes, Place, end_of, places
from spvcheck.semantics.spirv.concrete import UndefinedBehaviourError, number_as
from spvcheck.semantics.spirv.groups import subgroup_built_ins
from spvcheck.semantics.spirv.launch_state import LaunchState
from spvcheck.semantics.spirv.loading import LoadedBinary
from spvcheck.semantics.spirv.storage import Cells
from spvcheck.semantics.spirv.values import Arithmetic, Hazards, Value, build, scalars
from spvcheck.semantics.symbolic.terms import TRUE, Term, UnmodelledError, any_of, constant

SUBGROUP_SIZE = 8
RESULT = "result"
MOST_ITERATIONS = 4
"""Of a loop whose exit is not known."""
_PRIVATE = ("Private", "Workgroup", "Function")
_KNOWN_BUILT_INS = {*scheduler.built_ins(*[(1, 1, 1)] * 4), *subgroup_built_ins(0, 1, 1)}
INVALID = (LookupError, TypeError, ValueError, AttributeError, AssertionError, StopIteration, RuntimeError)
"""What the interpreter, which relies on SPIR-V's rules, raises for a binary that breaks them."""


@dataclass(frozen=True)
class View:
    """A variable or a parameter that the host fills."""

    id: int
    memory: str
    type: Type
    is_pointer: bool = True
    is_observed: bool = True
    """Not so for private memory, once an entry point has returned."""


@dataclass(frozen=True)
class Function:
    name: str
    """Of its entry point or its export, or else its symbol."""
    symbol: str
    id: int
    parameters: tuple[Type, ...]
    """A pointer that is indexed points at the first element of an array."""
    result: Type | None
    is_entry: bool
    is_exported: bool

    @property
    def held(self) -> list[Type]:
        """The type of each parameter, or of what it points at."""
        return [one.pointee if isinstance(one, PointerType) else one for one in self.parameters]


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[tuple[int, ...], ...] = ()
    """The bits of each parameter's scalars, or of those that it points at."""
    memory: Mapping[str, bytes] = field(default_factory=dict)
    packed: frozenset[str] = frozenset()
    """The memory whose scalars lie side by side, whatever layout a variable states."""
    specialization: Mapping[int, int] = field(default_factory=dict)
    """Bits, by the ids of specialization constants."""
    invocation: int | None = 0
    """The one invocation that runs, or None for a whole workgroup."""
    imported: tuple[int, ...] = (1,)
    """The numbers that imported functions return, in turn."""


@dataclass
class Observation:
    outputs: dict[str, Bytes]
    """The result, what pointers among the arguments point at, memory, and the arguments of imports."""
    layouts: dict[str, Sequence[Place]]
    hazards: Hazards
    undefined: Term
    """When the behaviour is undefined, or a loop did not end."""
    steps: int


Source = Callable[[str, Place, int], Term]
"""From an input's name, a place in it and the bits that the call has there, to the term to run on."""


def _given(_: str, place: Place, bits: int) -> Term:
    return constant(bits, place.type.width)


class CallableBinary:
    """With `finite`, it promises no more about floats than a shader does."""

    def __init__(self, data: bytes, *, finite: bool = False) -> None:
        self.binary, self._finite = Binary.decode(data), finite
        self.loaded = LoadedBinary(self.binary, SUBGROUP_SIZE, needs_entry=False)
        # Vulkan leaves the remainder of a negative number undefined, but a module may be for another client.
        self.loaded.vulkan = False
        self._entered: dict[str, LoadedBinary] = {}

    @cached_property
    def functions(self) -> dict[str, Function]:
        """Those with a body, and a name that no other has."""
        types, found = self.loaded.types, []
        entries = {one.operands[1]: one.string(2) for one in self.binary.find("OpEntryPoint")}
        for id, graph in self.loaded.functions.items():
            linked = self.loaded.linkage.get(id)
            if graph.blocks and (known := entries.get(id) or linked or types.names.get(id)):
                result = None if (type_ := types.type_of(id)) == UnreadType("OpTypeVoid") else type_
                parameters, symbol = self._parameters(id), types.names.get(id, known)
                found.append(Function(known, symbol, id, parameters, result, id in entries, bool(linked)))
        uses = Counter(one.name for one in found)
        return {one.name: one for one in found if uses[one.name] == 1}

    def _parameters(self, function: int) -> tuple[Type, ...]:
        body = self.loaded.reachable(function)
        bases = {one.operands[2] for one in body if one.opname.endswith("PtrAccessChain")}
        if bases:
            bases.update(id for one in body if one.opname == "OpFunctionCall" for id in one.operands[3:])
        types = {id: self.loaded.types.type_of(id) for id in self.loaded.functions[function].parameters}
        return tuple(
            replace(one, pointee=ArrayType(RUNTIME_LENGTH, one.pointee))
            if id in bases and isinstance(one, PointerType) and one.storage_class != "Function"
            else one
            for id, one in types.items()
        )

    @cached_property
    def keeps_specials(self) -> bool:
        """Whether infinities, NaNs and the signs of zeros mean what they do in IEEE 754."""
        models = {name("MemoryModel", one.operands[1]) for one in self.binary.find("OpMemoryModel")}
        return "OpenCL" in models and not self._finite

    def entered(self, function: str) -> LoadedBinary:
        if function not in self._entered:
            self._entered[function] = self.loaded.entered_at(self.functions[function].id)
        return self._entered[function]

    def views(self, function: str) -> list[View]:
        """The globals that the function can reach."""
        binary, found = self.entered(function), []
        for one in binary.globals:
            id, storage = one.operands[1], name("StorageClass", one.operands[2])
            if memory := self._memory(id, storage, self.functions[function]):
                is_lost = storage in _PRIVATE and self.functions[function].is_entry
                found.append(View(id, memory, binary.pointee(id), is_observed=not is_lost))
        return found

    def _memory(self, id: int, storage: str, function: Function) -> str | None:
        types = self.loaded.types
        if (number := types.decoration(id, "BuiltIn")) is not None:
            return None if (built_in := name("BuiltIn", number)) in _KNOWN_BUILT_INS else built_in
        if storage == "PushConstant":
            return "push constants"
        if storage in _PRIVATE and function.is_entry and id not in self.loaded.linkage:
            return None
        if (location := types.decoration(id, "Location")) is not None:
            return f"{storage} location {location}"
        if (binding := types.decoration(id, "Binding")) is not None:
            return f"set {types.decoration(id, 'DescriptorSet') or 0}, binding {binding}"
        members = getattr(self.loaded.pointee(id), "members", ())
        if any(one.startswith("BuiltIn=") for member in members for one in member.decorations):
            return f"{storage} built-ins"
        known = self.loaded.linkage.get(id) or types.names.get(id)
        return f"@{known}" if known else None

    def run(
        self, call: Call, hazards: Hazards, floats: Arithmetic, most_steps: int, source: Source = _given
    ) -> Observation:
        """Raises UnmodelledError."""
        state = LaunchState(self.entered(call.function), MOST_ITERATIONS, most_steps, hazards, floats)
        try:
            return _CallInProgress(self, call, state, source).finish()
        except UndefinedBehaviourError as error:
            hazards.behaviour[str(error)] = TRUE
            return Observation({}, {}, hazards, TRUE, state.steps)
        except INVALID:
            raise UnmodelledError("the binary breaks a rule of SPIR-V") from None


class _CallInProgress:
    def __init__(self, program: CallableBinary, call: Call, state: LaunchState, source: Source) -> None:
        self._program, self._call, self._state, self._source = program, call, state, source
        self._memory = dict(call.memory)
        self._outputs: dict[str, Bytes] = {}
        self._layouts: dict[str, Sequence[Place]] = {}
        self._views = [one for one in program.views(call.function) if one.memory in call.memory]
        self._packed = set(call.packed)
        binary = state.binary
        function = program.functions[call.function]
        given = zip(binary.entry.parameters, function.held, call.arguments, strict=True)
        for number, (id, held, bits) in enumerate(given):
            self._add_argument(id, f"argument {number}", held, bits)
        self._places = {
            one.id: places(one.type, len(self._memory[one.memory]), packed=one.memory in self._packed)
            for one in self._views
        }
        self._aliases: dict[str, list[int]] = defaultdict(list)
        for one in self._views:
            self._aliases[one.memory] += [one.id] * (one.is_pointer and one.is_observed)
        self._imports, self._returns = count(), count()
        state.subgroup_size, state.call_import = SUBGROUP_SIZE, self._import
        state.specialization = {
            id: source(f"specialization constant {id}", Place(0, type_), call.specialization[id])
            for id, type_ in binary.specializable.items()
            if id in call.specialization
        }
        if any(len(ids) > 1 for ids in self._aliases.values()):
            state.write_through = self._write_through

    def _add_argument(self, id: int, memory: str, held: Type, bits: Sequence[int]) -> None:
        pieces = (number.to_bytes(one.size, "little") for one, number in zip(places(held), bits, strict=True))
        self._memory[memory] = b"".join(pieces)
        self._packed.add(memory)
        self._views.append(
            View(id, memory, held, isinstance(self._state.binary.types.type_of(id), PointerType))
        )

    def _initial(self, memory: str, place: Place) -> Term:
        bits = int.from_bytes(self._memory[memory][place.offset : place.offset + place.size], "little")
        return self._source(memory, place, bits)

    def finish(self) -> Observation:
        state, call = self._state, self._call
        start = {
            one.id: tuple(self._initial(one.memory, place) for place in self._places[one.id])
            for one in self._views
        }
        state.arguments = {
            one.id: _shaped(one.type, start[one.id]) for one in self._views if not one.is_pointer
        }
        buffers = {id: cells for id, cells in start.items() if id not in state.arguments}
        invocations = prod(state.binary.workgroup or (1,))
        only = None if call.invocation is None else call.invocation % invocations
        end = scheduler.launch(state, buffers | self._initialized(buffers), only=only)
        for memory in self._memory:
            ids = self._aliases[memory]
            written = {
                place: new
                for id in ids
                for place, old, new in zip(self._places[id], start[id], end[id], strict=True)
                if new is not old
            }
            self._outputs[memory] = Bytes(partial(self._initial, memory), written)
            self._layouts[memory] = self._places[ids[0]] if ids else ()
        if result := self._program.functions[call.function].result:
            self._observe(RESULT, [result], [state.result])
        undefined = any_of(state.hazards.behaviour.values()) | state.unfinished
        return Observation(self._outputs, self._layouts, state.hazards, undefined, state.steps)

    def _initialized(self, buffers: Mapping[int, Cells]) -> dict[int, Cells]:
        """A variable with an initializer starts from that."""
        state = self._state
        variables = (one for one in state.binary.globals if one.operands[1] in buffers and one.operands[3:])
        return {one.operands[1]: scheduler.initial(state, one) for one in variables}

    def _observe(self, what: str, types: Sequence[Type], values: Sequence[Value]) -> None:
        found: list[Place] = []
        for type_ in types:
            start = end_of(found)
            found += (Place(start + one.offset, one.type) for one in places(type_))
        written = dict(zip(found, scalars(tuple(values)), strict=True))
        self._outputs[what] = Bytes(lambda place: constant(0, place.type.width), written)
        self._layouts[what] = found

    def _import(self, function: int, types: Sequence[Type], values: Sequence[Value]) -> Value:
        binary, numbers = self._state.binary, self._call.imported
        known = binary.linkage.get(function) or binary.types.names.get(function, "")
        self._observe(f"call {next(self._imports)} of an import, @{known}", types, values)
        if (result := binary.types.type_of(function)) == UnreadType("OpTypeVoid"):
            return None
        small = [one.type for one in places(result)]
        return _shaped(result, [number_as(one, numbers[next(self._returns) % len(numbers)]) for one in small])

    def _write_through(self, variable: int, before: Cells, memory: dict[int, Cells]) -> None:
        """Shows a store to the other variables with the same binding."""
        changes = zip(self._places.get(variable, ()), before, memory[variable], strict=False)
        written = {place: new for place, old, new in changes if new is not old}
        for id in next((ids for ids in self._aliases.values() if variable in ids), ()):
            if id != variable:
                held = Bytes(
                    lambda place: constant(0, place.type.width),
                    dict(zip(self._places[id], memory[id], strict=True)),
                )
                memory[id] = tuple(map(Bytes(held.read, written).read, self._places[id]))


def _shaped(type_: Type, flat: Sequence[Term]) -> Value:
    remaining = iter(flat)
    return build(type_, lambda width: next(remaining))
