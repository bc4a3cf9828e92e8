"""Kernels whose buffers are reached through device addresses."""

from dataclasses import replace

from spvcheck.ir.builtin import MemRefType, Type
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.rewriting import map_types
from spvcheck.ir.target import Target
from spvcheck.semantics.ops.memory import BUFFER, PHYSICAL

CAPABILITY, EXTENSION = "PhysicalStorageBufferAddresses", "SPV_KHR_physical_storage_buffer"


def with_addresses(target: Target) -> Target:
    """The extension needs SPIR-V 1.3."""
    return replace(
        target,
        version=max(target.version, (1, 3)),
        capabilities=target.capabilities | {CAPABILITY},
        extensions=target.extensions | {EXTENSION},
    )


def in_physical_buffers(case: KernelCase) -> KernelCase:
    """With its storage buffers in PhysicalStorageBuffer, which its target must allow."""

    def moved(type_: Type) -> Type:
        return (
            replace(type_, space=PHYSICAL)
            if isinstance(type_, MemRefType) and type_.space is BUFFER
            else type_
        )

    return replace(case, module=map_types(case.module, moved))
