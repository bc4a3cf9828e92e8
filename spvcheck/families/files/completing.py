"""Making runnable what was only written to be compiled, as the functions of a conversion's tests are."""

from dataclasses import replace
from math import prod

import numpy as np

from spvcheck.families.files.units import Unit
from spvcheck.ir.builtin import I32, INDEX, MemRefType, ScalarType
from spvcheck.ir.kernel import KernelCase, is_memref, kernel, shape_of
from spvcheck.ir.program import Operation, Value, used_in, walk
from spvcheck.ir.rewriting import function_type, map_values, swap
from spvcheck.semantics.ops import ENTRIES, OpWriter, entry_of
from spvcheck.semantics.ops.printing import PRINTF

MOST_FILLED = 64
"""Elements of an allocation."""


def without_unused_arguments(unit: Unit) -> tuple[Unit, list[int]]:
    """With an i32 in the place of each unused argument that is no scalar, and the numbers of those."""
    declared, used = unit.op.entry.arguments[: len(function_type(unit.op)[0])], used_in(unit.op)
    unused = [one for one in declared if one not in used and not isinstance(one.type, ScalarType)]
    function = map_values(unit.op, lambda one: Value(one.id, I32) if one in unused else one)
    return replace(unit, op=function), [declared.index(one) for one in unused]


def without_printing(case: KernelCase) -> KernelCase:
    """Unless that leaves no op. What it printed is then unused, and so is compared."""
    printing = [op for op in walk(case.module) if entry_of(op) is PRINTF]
    silent = replace(case, module=swap(case.module, {id(op): () for op in printing}))
    return silent if silent.ops else case


def with_filled_allocations(case: KernelCase) -> KernelCase:
    """Each small allocation is copied from a buffer of its own, and back to it after its last access."""
    writer, buffers = OpWriter(case.module), dict[Value, Value]()

    def copy(source: Value, destination: Value) -> None:
        assert isinstance(source.type, MemRefType)
        for place in np.ndindex(*shape_of(source.type)):
            indices = [writer.emit("arith.constant", [], INDEX, [index]) for index in place]
            element = writer.emit("memref.load", [source, *indices], source.type.element)
            writer.ops.append(ENTRIES["memref.store"].make([element, destination, *indices], ()))

    last = {value: op for op in case.ops for value in used_in(op) if is_memref(value) and _accesses(op)}
    for op in case.ops:
        writer.ops.append(op)
        if entry_of(op).kind == "allocation" and op.result in last:
            type_ = op.result.type
            if isinstance(type_, MemRefType) and prod(shape_of(type_)) <= MOST_FILLED:
                buffers[op.result] = writer.value(MemRefType(type_.shape, type_.element))
                copy(buffers[op.result], op.result)
        for memref, buffer in buffers.items():
            if last[memref] is op:
                copy(memref, buffer)
    arguments = [*case.arguments, *buffers.values()]
    return replace(case, module=kernel(arguments, writer.ops, case.results, case.module.entry.body))


def _accesses(op: Operation) -> bool:
    return any(entry_of(one).kind == "access" for one in walk(op))
