"""Reducing a kernel's subgroup size, with the widths that must equal it."""

from dataclasses import replace

from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Operation
from spvcheck.ir.rewriting import map_ops
from spvcheck.semantics.matrix_buffers import uses_matrices
from spvcheck.semantics.ops import entry_of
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
