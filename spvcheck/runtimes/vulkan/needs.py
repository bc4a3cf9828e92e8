"""Reading from a SPIR-V binary what it needs of a device."""

from spvcheck.ir.binary import Binary, MalformedError, name
from spvcheck.ir.builtin import FloatType, IntegerType, Type, lane_of
from spvcheck.ir.declarations import TypeReader
from spvcheck.ir.spirv_dialect import ArrayType, CooperativeMatrixType, PointerType, members_of, parts
from spvcheck.runtimes.vulkan import features, matrix_support
from spvcheck.runtimes.vulkan.jobs import Needs, UnsupportedError

# How the name of an atomic instruction's feature ends, where that is not "Atomics".
FLOAT_ATOMICS = {
    "OpAtomicFMinEXT": "AtomicMinMax",
    "OpAtomicFMaxEXT": "AtomicMinMax",
    "OpAtomicFAddEXT": "AtomicAdd",
}
# The place of the composite among the operands.
_BY_COMPONENT = {"OpCompositeExtract": 2, "OpCompositeInsert": 3}
EXTENDED_TYPES = frozenset({"Int8", "Int16", "Int64", "Float16"})


def read_needs(data: bytes, entry: str) -> Needs:
    """Raises UnsupportedError for a binary that no Vulkan device could be asked to run."""
    try:
        binary = Binary.decode(data)
        needs = Needs(binary.version, _declared_needs(binary))
        _read_execution_modes(binary, entry, needs)
        _read_uses(binary, needs)
        needs.matrices = list(matrix_support.uses(binary))
    except MalformedError as error:
        raise UnsupportedError(str(error)) from None
    except IndexError:
        raise UnsupportedError("the binary has an instruction with too few operands") from None
    return needs


def _declared_needs(binary: Binary) -> set[str]:
    names = set()
    for what, declared, table in (
        ("capability", binary.capabilities, features.CAPABILITIES),
        ("extension", binary.extensions, features.EXTENSIONS),
    ):
        for one in sorted(declared):
            if one in features.NOT_VULKAN:
                raise UnsupportedError(f"Vulkan has no {one} capability")
            if one not in table:
                raise UnsupportedError(f"the runner does not know the {what} {one}")
            names.add(table[one])
    return set(filter(None, names))


def _read_execution_modes(binary: Binary, entry: str, needs: Needs) -> None:
    functions = [
        one.operands[1]
        for one in binary.find("OpEntryPoint")
        if name("ExecutionModel", one.operands[0]) == "GLCompute" and one.string(2) == entry
    ]
    if not functions:
        raise UnsupportedError(f"the binary has no compute entry point named {entry!r}")
    for words in (one.operands for one in binary.find("OpExecutionMode", "OpExecutionModeId")):
        mode = name("ExecutionMode", words[1]) if words[0] in functions else None
        if mode == "LocalSize":
            needs.local_size = (words[2], words[3], words[4])
        elif mode == "LocalSizeId":
            constants = {one.operands[1]: one.operands[2] for one in binary.find("OpConstant")}
            needs.local_size = [constants.get(words[index], 1) for index in (2, 3, 4)]
            needs.names.add("maintenance4")
        elif mode in features.FLOAT_CONTROLS:
            needs.names.add(f"shader{mode}Float{words[2]}")


def _read_uses(binary: Binary, needs: Needs) -> None:
    """Add the needs that capabilities do not spell out: they depend on types and storage classes."""
    types = TypeReader(binary)
    atomics = set()
    for one in binary.instructions:
        opname, words = one.opname, one.operands
        if opname == "OpVariable" and name("StorageClass", words[2]) == "Workgroup":
            needs.shared_bytes += _size(types.type_of(words[1]))
            if len(words) > 3:
                needs.names.add("shaderZeroInitializeWorkgroupMemory")
        elif opname.startswith("OpAtomic"):
            pointer = types.type_of(words[0 if one.result is None else 2])
            if isinstance(pointer, PointerType) and (scalar := _scalar(pointer.pointee)) != "Int32":
                memory = "Shared" if pointer.storage_class == "Workgroup" else "Buffer"
                atomics.add(f"shader{memory}{scalar}{FLOAT_ATOMICS.get(opname, 'Atomics')}")
        elif opname.startswith("OpGroupNonUniform") and _scalar(types.type_of(words[1])) in EXTENDED_TYPES:
            needs.names.add("shaderSubgroupExtendedTypes")
        if opname in _BY_COMPONENT and isinstance(
            types.type_of(words[_BY_COMPONENT[opname]]), CooperativeMatrixType
        ):
            raise UnsupportedError("a device does not say which invocation holds which element of a matrix")
        if opname == "OpGroupNonUniformRotateKHR" and len(words) > 5:
            needs.names.add("shaderSubgroupRotateClustered")
    # Either feature admits an atomic capability, so the one for buffers stays only if it is used.
    needs.names -= {feature.replace("Shared", "Buffer") for feature in atomics}
    needs.names |= atomics


def _scalar(type: Type) -> str:
    """The scalar of a type as features name it, such as "Float32"."""
    scalar = lane_of(type)
    if not isinstance(scalar, IntegerType | FloatType):
        return "Int32"
    return f"{'Int' if isinstance(scalar, IntegerType) else 'Float'}{scalar.width}"


def _size(type: Type) -> int:
    """In bytes, without padding."""
    if isinstance(type, IntegerType | FloatType):
        return 4 if type.width == 1 else type.width // 8
    if isinstance(type, ArrayType):
        return type.length * _size(type.element)
    return sum(map(_size, members_of(type) or parts(type)))
