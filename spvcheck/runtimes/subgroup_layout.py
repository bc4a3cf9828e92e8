"""Asking a Vulkan device how it divides a workgroup into subgroups.

Vulkan does not promise any division. The interpreters take consecutive invocations, so a device runs a kernel
with subgroup ops only if it does the same.
"""

from functools import lru_cache
from math import prod

import numpy as np

from spvcheck.ir.builtin import I32
from spvcheck.ir.kernel import ENTRY
from spvcheck.ir.spirv_dialect import ArrayType, PointerType, StructMember, StructType
from spvcheck.ir.target import Target
from spvcheck.reference.assembler import Assembler
from spvcheck.reference.requirements import Need
from spvcheck.runtimes.vulkan.jobs import DriverError, Job, Resource, UnsupportedError
from spvcheck.runtimes.vulkan.runner import Runner

_BUILT_INS = ("SubgroupLocalInvocationId", "SubgroupId", "SubgroupSize", "NumSubgroups")


@lru_cache(maxsize=256)
def why_unfit(runner: Runner, workgroup: tuple[int, int, int], size: int) -> str | None:
    """None if the device has subgroups of this size, which take the workgroup's invocations in order."""
    index = np.arange(prod(workgroup))
    columns = np.broadcast_arrays(index % size, index // size, size, -(-len(index) // size))
    expected = np.stack(columns, axis=1).astype("<u4").tobytes()
    job = Job(
        _probe(workgroup), ENTRY, (Resource("storage", 0),), [[bytes(len(expected))]], subgroup_size=size
    )
    try:
        ((answer,),) = runner.run(job)
    except (UnsupportedError, DriverError) as error:
        return str(error)
    return None if answer == expected else f"the device does not fill subgroups of {size} in order"


def offered_sizes(runner: Runner, workgroup: tuple[int, int, int]) -> list[int]:
    return [size for size in (4, 8, 16, 32, 64, 128) if not why_unfit(runner, workgroup, size)]


def _probe(workgroup: tuple[int, int, int]) -> bytes:
    """Each invocation stores its built-ins."""
    assembler = Assembler(Target((1, 3), frozenset({"Shader", "GroupNonUniform"})))
    assembler.require(Need("subgroups", ("GroupNonUniform",)))
    words = ArrayType(prod(workgroup) * len(_BUILT_INS), I32, 4)
    buffer = assembler.variable(PointerType(StructType((StructMember(words, 0),)), "StorageBuffer"))
    assembler.decorate(buffer, "DescriptorSet", 0)
    assembler.decorate(buffer, "Binding", 0)
    start = assembler.built_in("LocalInvocationIndex", I32) * len(_BUILT_INS)
    for place, name in enumerate(_BUILT_INS):
        path = buffer, assembler.constant(I32, 0).id, (start + place).id
        word = assembler.compute("OpAccessChain", PointerType(I32, "StorageBuffer"), *path)
        assembler.store(word, assembler.built_in(name, I32))
    return assembler.finish(workgroup)
