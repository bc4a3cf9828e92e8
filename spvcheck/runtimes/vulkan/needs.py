"""Reading from a SPIR-V binary what it needs of a device."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spvcheck.ir.binary import MalformedError, split, words_string
from spvcheck.runtimes.vulkan import features
from spvcheck.runtimes.vulkan.jobs import UnsupportedError

OP_EXTENSION, OP_ENTRY_POINT, OP_EXECUTION_MODE, OP_CAPABILITY = 10, 15, 16, 17
OP_TYPE_BOOL, OP_TYPE_INT, OP_TYPE_FLOAT, OP_TYPE_VECTOR, OP_TYPE_MATRIX = 20, 21, 22, 23, 24
OP_TYPE_ARRAY, OP_TYPE_STRUCT, OP_TYPE_POINTER = 28, 30, 32
OP_CONSTANT, OP_VARIABLE, OP_ATOMIC_STORE, OP_EXECUTION_MODE_ID = 43, 59, 228, 331
# Parameters, calls, variables, loads, access chains, copies, selections and phis.
MAY_YIELD_POINTER = frozenset({55, 57, 59, 61, 65, 66, 67, 70, 83, 169, 245})
# How the name of the feature ends, for each atomic instruction.
ATOMICS = {
    **dict.fromkeys(range(227, 243), "Atomics"),
    5614: "AtomicMinMax",
    5615: "AtomicMinMax",
    6035: "AtomicAdd",
}
SUBGROUP_INSTRUCTIONS = frozenset({*range(333, 367), 4431})
EXTENDED_TYPES = frozenset({"Int8", "Int16", "Int64", "Float16"})
GL_COMPUTE, WORKGROUP, LOCAL_SIZE, LOCAL_SIZE_ID = 5, 4, 17, 38


@dataclass
class Needs:
    version: features.Version
    names: set[str] = field(default_factory=set)  # Of features, properties and device extensions.
    local_size: Sequence[int] = (1, 1, 1)
    shared_bytes: int = 0  # Without padding.


def read_needs(binary: bytes, entry: str) -> Needs:
    """Raises UnsupportedError for a binary that no Vulkan device could be asked to run."""
    try:
        instructions = [(opcode, operands) for _, opcode, operands in split(binary)]
    except MalformedError as error:
        raise UnsupportedError(str(error)) from None
    needs = Needs((binary[6], binary[5]))
    try:
        _read_declarations(instructions, entry, needs)
        _read_uses(instructions, needs)
    except IndexError:
        raise UnsupportedError("the binary has an instruction with too few operands") from None
    return needs


Instruction = tuple[int, Sequence[int]]


def _read_declarations(instructions: Sequence[Instruction], entry: str, needs: Needs) -> None:
    function = None
    for opcode, operands in instructions:
        need = None
        if opcode == OP_CAPABILITY:
            if operands[0] in features.NOT_VULKAN:
                raise UnsupportedError(f"Vulkan has no {features.NOT_VULKAN[operands[0]]} capability")
            if operands[0] not in features.CAPABILITIES:
                raise UnsupportedError(f"the runner does not know capability {operands[0]}")
            need = features.CAPABILITIES[operands[0]][1]
        elif opcode == OP_EXTENSION:
            if words_string(operands) not in features.EXTENSIONS:
                raise UnsupportedError(f"the runner does not know the extension {words_string(operands)}")
            need = features.EXTENSIONS[words_string(operands)]
        elif opcode == OP_ENTRY_POINT and operands[0] == GL_COMPUTE and words_string(operands[2:]) == entry:
            function = operands[1]
        elif opcode in (OP_EXECUTION_MODE, OP_EXECUTION_MODE_ID) and operands[0] == function:
            if operands[1] == LOCAL_SIZE:
                needs.local_size = (operands[2], operands[3], operands[4])
            elif operands[1] == LOCAL_SIZE_ID:
                constants = {words[1]: words[2] for code, words in instructions if code == OP_CONSTANT}
                needs.local_size = [constants.get(operands[index], 1) for index in (2, 3, 4)]
                need = "maintenance4"
            elif operands[1] in features.FLOAT_CONTROLS:
                need = f"{features.FLOAT_CONTROLS[operands[1]]}Float{operands[2]}"
        if need:
            needs.names.add(need)
    if function is None:
        raise UnsupportedError(f"the binary has no compute entry point named {entry!r}")


def _read_uses(instructions: Sequence[Instruction], needs: Needs) -> None:
    """Add the needs that capabilities do not spell out: they depend on types and storage classes."""
    scalars: dict[int, str] = {}  # Of a scalar or vector type, as features name it: "Float32".
    sizes: dict[int, int] = {}
    constants: dict[int, int] = {}
    pointers: dict[int, tuple[int, int]] = {}  # The storage class and pointee, of types and of values.
    atomics = set()
    for opcode, operands in instructions:
        if opcode in MAY_YIELD_POINTER:
            if pointer := pointers.get(operands[0]):
                pointers[operands[1]] = pointer
                if opcode == OP_VARIABLE and pointer[0] == WORKGROUP:
                    needs.shared_bytes += sizes.get(pointer[1], 0)
                    if len(operands) > 3:
                        needs.names.add("shaderZeroInitializeWorkgroupMemory")
        elif opcode == OP_CONSTANT:
            constants[operands[1]] = operands[2]
        elif opcode == OP_TYPE_POINTER:
            pointers[operands[0]] = operands[1], operands[2]
        elif opcode in (OP_TYPE_INT, OP_TYPE_FLOAT):
            scalars[operands[0]] = f"{'Int' if opcode == OP_TYPE_INT else 'Float'}{operands[1]}"
            sizes[operands[0]] = operands[1] // 8
        elif opcode == OP_TYPE_BOOL:
            sizes[operands[0]] = 4
        elif opcode in (OP_TYPE_VECTOR, OP_TYPE_MATRIX):
            scalars[operands[0]] = scalars.get(operands[1], "")
            sizes[operands[0]] = sizes.get(operands[1], 0) * operands[2]
        elif opcode == OP_TYPE_ARRAY:
            sizes[operands[0]] = sizes.get(operands[1], 0) * constants.get(operands[2], 1)
        elif opcode == OP_TYPE_STRUCT:
            sizes[operands[0]] = sum(sizes.get(member, 0) for member in operands[1:])
        elif opcode in ATOMICS:
            storage, pointee = pointers.get(operands[0 if opcode == OP_ATOMIC_STORE else 2], (0, 0))
            if (scalar := scalars.get(pointee, "Int32")) != "Int32":
                atomics.add(
                    f"shader{'Shared' if storage == WORKGROUP else 'Buffer'}{scalar}{ATOMICS[opcode]}"
                )
        elif opcode in SUBGROUP_INSTRUCTIONS and scalars.get(operands[0]) in EXTENDED_TYPES:
            needs.names.add("shaderSubgroupExtendedTypes")
    # Either feature admits an atomic capability, so the one for buffers stays only if it is used.
    needs.names -= {name.replace("Shared", "Buffer") for name in atomics}
    needs.names |= atomics
