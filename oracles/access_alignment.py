"""An access to a physical buffer may claim no more alignment than its address has. Devices seldom mind."""

from collections.abc import Iterator

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.declarations import TypeReader
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.verdict import Failure
from spvcheck.reference.placement import array_in

_POINTERS = {"OpLoad": 2, "OpStore": 0}
_MASKS = {"OpLoad": 3, "OpStore": 2}


def overstated(case: KernelCase, binary: Binary) -> Iterator[Failure]:
    """Unless the source promises more, an element is as aligned as the array's stride makes it."""
    claims = [(one, claim) for one in binary.find(*_POINTERS) if (claim := _claim(one))]
    if not claims or any(op.get("alignment") for op in case.operations):
        return
    types = TypeReader(binary)
    for access, claim in claims:
        step = _step(access.operands[_POINTERS[access.opname]], types)
        if step % claim:
            said = f"{access.opname} claims an alignment of {claim} bytes"
            message = f"{said}, but its address is only a multiple of {step} bytes into the buffer"
            yield Failure("requirements", "access-alignment", "", message, f"a divisor of {step}", said)


def _claim(access: Instruction) -> int | None:
    mask, claim, *_ = *access.operands[_MASKS[access.opname] :], 0, 0
    return claim if mask & grammar.enumerant("MemoryAccess", "Aligned").value else None


def _step(pointer: int, types: TypeReader) -> int:
    """A number of bytes of which the pointer's offset in its physical buffer is a multiple. 0 if unknown."""
    match types.definitions.get(pointer):
        case Instruction("OpBitcast", (_, _, source)) if source != pointer:
            return _step(source, types)
        case Instruction("OpAccessChain", (_, _, base, _, index)):
            buffer = types.type_of(base)
            array = (
                array_in(buffer) if getattr(buffer, "storage_class", "") == "PhysicalStorageBuffer" else None
            )
            made = types.definitions.get(index)
            factor = made.operands[2] if made and made.opname == "OpConstant" else 1
            return factor * (array.stride or 0) if array and array.length != 1 else 0
    return 0
