"""The passes that take ops out of a module of any dialects. Only MLIR's verifier knows which are valid."""

from collections.abc import Iterator
from itertools import chain

from spvcheck.ir.program import Operation
from spvcheck.ir.rewriting import map_ops
from spvcheck.reduce import function_passes, op_passes, region_passes
from spvcheck.reduce.mending import mend, without_unused_arguments, zero
from spvcheck.semantics.dataflow import without_dead_ops

FEW_OPS = 48
"""Up to this many, each op is also tried on zeros, and with an op that feeds it."""


def cuts(module: Operation) -> Iterator[Operation]:
    """A value that has lost its op becomes an argument, or a zero."""
    yield from map(mend, chain(op_passes.single_ops(module), op_passes.chains(module)))
    if len(op_passes.work(module)) <= FEW_OPS:
        yield from (mend(one, zero) for one in op_passes.single_ops(module))
        yield from map(mend, op_passes.op_pairs(module))
    for cut in op_passes.delete_ops(module):
        live = without_dead_ops(cut)
        yield map_ops(mend(live), lambda op: without_unused_arguments(op) if op.is_function else op)
        yield from (mend(live, zero), mend(cut), mend(cut, zero))
    for cutting in (
        region_passes.open_regions,
        region_passes.carry_less,
        region_passes.fewer_blocks,
        op_passes.forward_values,
        function_passes.fewer_results,
        function_passes.fewer_arguments,
    ):
        yield from map(mend, cutting(module))
