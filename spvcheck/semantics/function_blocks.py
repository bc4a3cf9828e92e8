"""Moving a function's blocks into an `scf.execute_region`, where they have a meaning, and out again."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from spvcheck.ir import cfg
from spvcheck.ir.program import Block, Operation, Region, Value
from spvcheck.ir.rewriting import function_type, is_return
from spvcheck.semantics.ops.branches import BLOCKS, Edge, branch, exits
from spvcheck.semantics.ops.control import YIELD


def enclosed(function: Operation, ids: Iterator[int]) -> Operation:
    """With one block, which ends in a return. New values take these ids."""
    entry, *others = function.regions[0]
    if not others and is_return(entry.ops[-1]):
        return function

    def yielding(block: Block) -> Block:
        return _ending(block, Operation(YIELD, block.yields)) if is_return(block.ops[-1]) else block

    results = tuple(Value(next(ids), type_) for type_ in function_type(function)[1])
    holder = BLOCKS.make((), results, regions=[tuple(map(yielding, (replace(entry, arguments=()), *others)))])
    body = Block(entry.arguments, (holder, Operation("func.return", results)))
    return replace(function, regions=((body,),))


def opened(function: Operation) -> Operation:
    """With the blocks of each `scf.execute_region` that stands directly in its body."""
    labels = (f"^new{number}" for number in count())
    while place := _first_holder(function.regions[0]):
        blocks, (number, at) = function.regions[0], place
        outer = blocks[number]
        holder, after = outer.ops[at], outer.ops[at + 1 :]
        inner = cfg.relabelled(holder.regions[0], labels)
        leaving, join = exits(inner), next(labels)
        # A return right after the region moves to each of its exits.
        returns = len(after) == 1 and is_return(after[0]) and after[0].operands == holder.results

        new = []
        for block in inner:
            end = replace(after[0], operands=block.yields) if returns else branch(Edge(join, block.yields))
            new.append(_ending(block, end) if block in leaving else block)
        new[0] = replace(outer, ops=(*outer.ops[:at], *new[0].ops))
        new += [] if returns else [Block(holder.results, after, join)]
        blocks = cfg.relabelled((*blocks[:number], *new, *blocks[number + 1 :]))
        function = replace(function, regions=(blocks,))
    return function


def _first_holder(region: Region) -> tuple[int, int] | None:
    places = ((number, at, op) for number, block in enumerate(region) for at, op in enumerate(block.ops))
    return next(((number, at) for number, at, op in places if op.name == BLOCKS.name), None)


def _ending(block: Block, terminator: Operation) -> Block:
    return replace(block, ops=(*block.body, terminator))
