"""Passes that simplify the blocks of a region, and the values that pass among them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from spvcheck.ir import cfg
from spvcheck.ir.program import Block, Operation, Region, Value, walk
from spvcheck.ir.rewriting import substitute, swap
from spvcheck.semantics.ops import branches, spirv_branches
from spvcheck.semantics.ops.branches import Edge
from spvcheck.semantics.ops.control import YIELD

_Changes = Iterator[tuple[Operation, dict[Value, Value]]]
"""The op anew, and the values that take the place of others."""
_MOST_PATHS = 6


@dataclass(frozen=True)
class _Branching:
    """How one dialect's blocks lead to each other."""

    edges: Callable[[Operation], list[Edge]]
    with_edges: Callable[[Operation, Sequence[Edge]], Operation]
    jump: Callable[[Edge], Operation]
    live: Callable[[Region], Region]
    """The blocks that are worth keeping."""

    def _holding(self, op: Operation, old: Block, new: Block) -> Operation:
        region = tuple(new if block.label == old.label else block for block in op.blocks)
        return replace(op, regions=(self.live(region),))

    def one_way(self, op: Operation) -> _Changes:
        """Without the blocks that nothing reaches; then a conditional branch that always takes one side."""
        if len(live := self.live(op.regions[0])) < len(op.blocks):
            yield replace(op, regions=(live,)), {}
        for block in op.blocks:
            for edge in self.edges(block.ops[-1]) if len(block.ops[-1].successors) > 1 else ():
                yield self._holding(op, block, replace(block, ops=(*block.body, self.jump(edge)))), {}

    def joined(self, op: Operation) -> _Changes:
        """A block with its only successor, of which it is the only predecessor."""
        targets = [label for block in op.blocks for label in block.ops[-1].successors]
        for block in op.blocks:
            for after in op.blocks:
                if block.ops[-1].successors == (after.label,) and targets.count(after.label) == 1:
                    joined = replace(block, ops=(*block.body, *after.ops))
                    passed = self.edges(block.ops[-1])[0].values
                    yield self._holding(op, block, joined), dict(zip(after.arguments, passed, strict=True))

    def fewer_results(self, op: Operation) -> _Changes:
        for place in range(len(op.results)):

            def end(block: Block, place: int = place) -> Operation:
                last = block.ops[-1]
                yields = last.name in (YIELD, spirv_branches.MERGE)
                return replace(last, operands=_without(last.operands, place)) if yields else last

            yield replace(_with_ends(op, end), results=_without(op.results, place)), {}

    def fewer_block_arguments(self, op: Operation) -> _Changes:
        """In the place of an argument comes an input, or a value that was passed for it."""
        arriving = [edge for block in op.blocks for edge in self.edges(block.ops[-1])]
        for block in op.blocks[1:]:
            for place, argument in enumerate(block.arguments):
                new = self._without_argument(op, block, place)
                passed = dict.fromkeys(values[place] for label, values in arriving if label == block.label)
                yield new, {}
                yield from ((new, {argument: value}) for value in passed)

    def _without_argument(self, op: Operation, target: Block, place: int) -> Operation:
        def end(block: Block) -> Operation:
            kept = [
                Edge(label, _without(values, place) if label == target.label else values)
                for label, values in self.edges(block.ops[-1])
            ]
            return self.with_edges(block.ops[-1], kept) if kept else block.ops[-1]

        return _with_ends(
            self._holding(op, target, replace(target, arguments=_without(target.arguments, place))), end
        )

    def paths(self, op: Operation) -> Iterator[tuple[list[Operation], dict[Value, Value]]]:
        """The ops on ways through the region that enter no block twice, and the values of block arguments."""
        blocks = {block.label: block for block in op.blocks}
        waiting: list[tuple[list[Block], dict[Value, Value]]] = [([op.entry], {})]
        for _ in range(_MOST_PATHS * len(blocks)):
            if not waiting:
                return
            path, values = waiting.pop()
            onward = [
                edge for edge in self.edges(path[-1].ops[-1]) if all(edge.label != one.label for one in path)
            ]
            if not onward:
                yield [*(one for block in path for one in block.body), path[-1].ops[-1]], values
            for label, passed in onward:
                given = zip(blocks[label].arguments, (values.get(one, one) for one in passed), strict=True)
                waiting.append(([*path, blocks[label]], values | dict(given)))


def _in_their_order(region: Region) -> Region:
    """A construct of SPIR-V keeps its merge block, even if nothing branches there."""
    reached = {block.label for block in cfg.reachable(region)}
    return tuple(one for one in region if one.label in reached or one.ops[-1].name == spirv_branches.MERGE)


_CF = _Branching(
    branches.edges,
    lambda end, edges: branches.branch(*edges, condition=end.operands[: len(edges) - 1]),
    branches.branch,
    cfg.reachable,
)
_SPIRV = _Branching(spirv_branches.edges, spirv_branches.with_edges, spirv_branches.branch, _in_their_order)


def _branches_in_spirv(op: Operation) -> bool:
    return op.dialect == "spirv" and len(op.blocks) > 1


def plainer_branches(module: Operation) -> Iterator[Operation]:
    """In a kernel's `scf.execute_region`, and in SPIR-V's functions, selections and loops."""
    for op in walk(module):
        if how := _CF if op.name == branches.BLOCKS.name else _branches_in_spirv(op) and _SPIRV:
            for change in (how.one_way, how.joined, how.fewer_results, how.fewer_block_arguments):
                for new, same in change(op):
                    yield substitute(swap(module, {id(op): [new]}), same)


def straight_paths(module: Operation) -> Iterator[Operation]:
    """One way through the blocks of a SPIR-V function, or in the place of a selection or a loop."""
    for op in filter(_branches_in_spirv, walk(module)):
        for (*ops, end), values in _SPIRV.paths(op):
            if not op.is_function:
                merged = zip(
                    op.results, end.operands if end.name == spirv_branches.MERGE else (), strict=False
                )
                results = {result: values.get(one, one) for result, one in merged}
                yield substitute(swap(module, {id(op): ops}), values | results)
            elif not end.successors:
                straight = replace(op, regions=((replace(op.entry, ops=(*ops, end)),),))
                yield substitute(swap(module, {id(op): [straight]}), values)


def _with_ends(op: Operation, change: Callable[[Block], Operation]) -> Operation:
    return op.with_blocks(lambda block: replace(block, ops=(*block.body, change(block))))


def _without(values: tuple[Value, ...], place: int) -> tuple[Value, ...]:
    return values[:place] + values[place + 1 :]
