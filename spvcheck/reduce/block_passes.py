"""Passes that simplify the blocks of a kernel's `scf.execute_region`, and the values that pass among them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from spvcheck.ir import cfg
from spvcheck.ir.program import Block, Operation, Region, Value, walk
from spvcheck.ir.rewriting import substitute, swap
from spvcheck.semantics.ops.branches import BLOCKS, Edge, branch, edges, exits


def plainer_branches(module: Operation) -> Iterator[Operation]:
    for op in (op for op in walk(module) if op.name == BLOCKS.name):
        for change in (_one_way, _joined, _fewer_results, _fewer_block_arguments):
            for new, same in change(op):
                yield substitute(swap(module, {id(op): [new]}), same)


_Changes = Iterator[tuple[Operation, dict[Value, Value]]]
"""The op anew, and the values that take the place of others."""


def _with_ends(op: Operation, change: Callable[[Block], Operation]) -> Operation:
    return op.with_blocks(lambda block: replace(block, ops=(*block.body, change(block))))


def _holding(op: Operation, old: Block, new: Block) -> Operation:
    region: Region = tuple(new if block.label == old.label else block for block in op.blocks)
    return replace(op, regions=(cfg.reachable(region),))


def _one_way(op: Operation) -> _Changes:
    """A conditional branch that always takes one side."""
    for block in op.blocks:
        for edge in edges(block.ops[-1]) if len(block.ops[-1].successors) > 1 else ():
            yield _holding(op, block, replace(block, ops=(*block.body, branch(edge)))), {}


def _joined(op: Operation) -> _Changes:
    """A block with its only successor, of which it is the only predecessor."""
    targets = [label for block in op.blocks for label in block.ops[-1].successors]
    for block in op.blocks:
        for after in op.blocks:
            if block.ops[-1].successors == (after.label,) and targets.count(after.label) == 1:
                joined = replace(block, ops=(*block.body, *after.ops))
                yield _holding(op, block, joined), dict(zip(after.arguments, block.yields, strict=True))


def _without(values: tuple[Value, ...], place: int) -> tuple[Value, ...]:
    return values[:place] + values[place + 1 :]


def _fewer_results(op: Operation) -> _Changes:
    leaving = exits(op.regions[0])
    for place in range(len(op.results)):

        def end(block: Block, place: int = place) -> Operation:
            last = block.ops[-1]
            return replace(last, operands=_without(last.operands, place)) if block in leaving else last

        yield replace(_with_ends(op, end), results=_without(op.results, place)), {}


def _fewer_block_arguments(op: Operation) -> _Changes:
    """In the place of an argument comes an input, or a value that was passed for it."""
    arriving = [edge for block in op.blocks for edge in edges(block.ops[-1])]
    for block in op.blocks:
        for place, argument in enumerate(block.arguments):
            new = _without_argument(op, block, place)
            passed = dict.fromkeys(values[place] for label, values in arriving if label == block.label)
            yield new, {}
            yield from ((new, {argument: value}) for value in passed)


def _without_argument(op: Operation, target: Block, place: int) -> Operation:
    def end(block: Block) -> Operation:
        kept = [
            Edge(label, _without(values, place) if label == target.label else values)
            for label, values in edges(block.ops[-1])
        ]
        return branch(*kept, condition=block.yields[: len(kept) - 1]) if kept else block.ops[-1]

    return _with_ends(_holding(op, target, replace(target, arguments=_without(target.arguments, place))), end)
