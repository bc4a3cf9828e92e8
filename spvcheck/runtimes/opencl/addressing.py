"""Running a binary for 32-bit addresses, which MLIR makes by default, on a device with 64-bit ones."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, takewhile

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction, name
from spvcheck.ir.builtin import VectorType
from spvcheck.ir.declarations import TypeReader
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.runtimes.runtime import CannotRunError

_AS_WIDE_AS_ADDRESSES = frozenset({
    "NumWorkgroups", "WorkgroupSize", "WorkgroupId", "LocalInvocationId", "GlobalInvocationId",
    "LocalInvocationIndex", "GlobalSize", "EnqueuedWorkgroupSize", "GlobalOffset", "GlobalLinearId",
})  # fmt: skip
_SHOWING_ADDRESSES = ("OpConvertPtrToU", "OpConvertUToPtr", "OpSizeOf")


def for_addresses(binary: Binary, bits: int) -> Binary:
    """The same kernel for a device with addresses of this width. Raises CannotRunError if there is none."""
    model = name("AddressingModel", next(binary.find("OpMemoryModel")).operands[0])
    if model == f"Physical{bits}":
        return binary
    if model != "Physical32" or _shows_addresses(binary):
        raise CannotRunError(f"the binary needs {model} addressing, and the device has Physical{bits}")
    return _Widening(binary).widened()


def _shows_addresses(binary: Binary) -> bool:
    types = TypeReader(binary)
    casts = ([types.type_of(id) for id in one.operands[1:]] for one in binary.find("OpBitcast"))
    mixed = any(isinstance(to, PointerType) != isinstance(source, PointerType) for to, source in casts)
    return mixed or any(binary.find(*_SHOWING_ADDRESSES))


class _Widening:
    """The built-in ids become 64 bits wide, and are narrowed where they are loaded. All else stays."""

    def __init__(self, binary: Binary) -> None:
        self._binary, self._types, self._ids = binary, TypeReader(binary), count(binary.bound)
        self._declarations = list(takewhile(lambda one: one.opname != "OpFunction", binary.instructions))
        self._code = binary.instructions[len(self._declarations) :]
        self._loaded: dict[int, int] = {}
        """The wider type of each built-in variable."""

    def widened(self) -> Binary:
        declarations = self._declarations
        for variable in list(self._binary.find("OpVariable")):
            built_in = self._types.decoration(variable.operands[1], "BuiltIn")
            if built_in is not None and name("BuiltIn", built_in) in _AS_WIDE_AS_ADDRESSES:
                self._widen(variable)
        model = next(self._binary.find("OpMemoryModel"))
        wider = (grammar.enumerant("AddressingModel", "Physical64").value, model.operands[1])
        declarations[declarations.index(model)] = replace(model, operands=wider)
        if "Int64" not in self._binary.capabilities:
            declarations.insert(
                0, Instruction("OpCapability", (grammar.enumerant("Capability", "Int64").value,))
            )
        instructions = (*declarations, *(made for one in self._code for made in self._narrowed(one)))
        return replace(self._binary, bound=next(self._ids), instructions=instructions)

    def _widen(self, variable: Instruction) -> None:
        _, id, storage_class = variable.operands[:3]
        pointer, wide = self._types.type_of(id), self._type("OpTypeInt", 64, 0)
        if isinstance(pointer, PointerType) and isinstance(pointer.pointee, VectorType):
            wide = self._type("OpTypeVector", wide, pointer.pointee.lanes)
        self._loaded[id] = wide
        self._declarations.remove(variable)
        operands = (self._type("OpTypePointer", storage_class, wide), id, storage_class)
        self._declarations.append(replace(variable, operands=operands))

    def _type(self, opname: str, *operands: int) -> int:
        for one in self._declarations:
            if one.opname == opname and one.operands[1:] == operands:
                return one.operands[0]
        self._declarations.append(Instruction(opname, (id := next(self._ids), *operands)))
        return id

    def _narrowed(self, one: Instruction) -> Iterator[Instruction]:
        if self._loaded.keys().isdisjoint(one.operands[at] for at in one.uses()):
            yield one
        elif one.opname != "OpLoad":
            raise CannotRunError(f"{one.opname} on a built-in variable needs Physical32 addressing")
        else:
            type_, result, variable = one.operands[:3]
            yield Instruction("OpLoad", (self._loaded[variable], whole := next(self._ids), variable))
            is_narrower = type_ != self._loaded[variable]
            yield Instruction("OpUConvert" if is_narrower else "OpCopyObject", (type_, result, whole))
