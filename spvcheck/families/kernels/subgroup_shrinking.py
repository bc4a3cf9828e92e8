"""Reducing a kernel to one subgroup op, and its subgroup size with the widths that must equal it."""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.ir.builtin import I32, INDEX, MemRefType
from spvcheck.ir.kernel import KernelCase, Launch, kernel
from spvcheck.ir.program import Operation
from spvcheck.ir.rewriting import map_ops
from spvcheck.semantics.matrix_buffers import uses_matrices
from spvcheck.semantics.ops import ENTRIES, OpWriter, collectives, entry_of
from spvcheck.semantics.ops.attributes import ELEMENTS
from spvcheck.semantics.ops.collectives import ROTATION

PLAINEST_SIZE = 4
PLAINEST_FOR_MATRICES = 8
"""No device has matrices in smaller subgroups."""


def with_small_subgroups(case: KernelCase) -> KernelCase:
    """Larger widths become the new size, and larger offsets the last lane."""
    size = case.target.subgroup_size
    if uses_matrices(case):
        return replace(case, target=replace(case.target, subgroup_size=min(size, PLAINEST_FOR_MATRICES)))
    controls = {
        value
        for op in case.operations
        if entry_of(op).kind == "subgroup"
        for value in entry_of(op).controls(op)
    }

    def smaller(number: int) -> int:
        return min(number, PLAINEST_SIZE - (number < size))

    def changed(op: Operation) -> Operation:
        if controls.intersection(op.results) and entry_of(op).attribute is ELEMENTS:
            return entry_of(op).make((), op.results, [smaller(*ELEMENTS.of(op))])
        if op.get("width") and entry_of(op).attribute is ROTATION:
            offset, width = (int(text.split()[0]) for _, text in ROTATION.of(op))
            width = min(width, PLAINEST_SIZE)
            return op.set("offset", f"{min(offset, width - 1)} : i32").set("width", f"{width} : i32")
        return op

    target = replace(case.target, subgroup_size=PLAINEST_SIZE)
    return replace(case, module=map_ops(case.module, changed), target=target)


def single_exchanges(case: KernelCase) -> Iterator[KernelCase]:
    """Each op that exchanges values, on fresh inputs in one small subgroup, for each of its results."""
    small = with_small_subgroups(case)
    for op in small.operations:
        if entry_of(op) in collectives.OPS and op.operands:
            for place in range(len(op.results)):
                module, launch = _alone(small.module, op, place), Launch((PLAINEST_SIZE, 1, 1))
                yield replace(small, module=module, launch=launch, seed=case.seed or 0, pinned=(), ranges=())


def _alone(module: Operation, op: Operation, place: int) -> Operation:
    """Its offset, if that is an operand, is one."""
    writer, result = OpWriter(module), op.results[place]
    source = writer.value(MemRefType((PLAINEST_SIZE,), op.operands[0].type))
    own = writer.emit("gpu.thread_id", [], INDEX, "x")
    numbers = (1, PLAINEST_SIZE) if op.operands[1:] else ()
    controls = [writer.emit("arith.constant", [], I32, [number]) for number in numbers]
    value = writer.emit("memref.load", [source, own], op.operands[0].type)
    writer.ops.append(replace(op, operands=(value, *controls)))
    stored = writer.emit("arith.extui", [result], I32) if place else result
    output = writer.value(MemRefType((PLAINEST_SIZE,), stored.type))
    return kernel([source, output], [*writer.ops, ENTRIES["memref.store"].make([stored, output, own], ())])
