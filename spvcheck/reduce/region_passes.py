"""Passes that simplify control flow: regions, calls and branches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

from spvcheck.ir.attribute_values import SEGMENTS
from spvcheck.ir.program import Block, Operation, Region, Value, defined_by, next_id, types_of, walk
from spvcheck.ir.rewriting import map_values, substitute, swap


def _holders(module: Operation) -> list[Operation]:
    return [op for op in walk(*module.entry.ops) if op.regions and not op.is_function]


def _in_place_of(
    module: Operation, op: Operation, ops: Sequence[Operation], yields: Sequence[Value]
) -> Operation:
    """The results become the values that were yielded for them, which come last."""
    pairs = zip(op.results[::-1], yields[::-1], strict=False)
    return substitute(swap(module, {id(op): ops}), {old: new for old, new in pairs if old.type == new.type})


def open_regions(module: Operation) -> Iterator[Operation]:
    """The ops of one region, or of all, in the place of the op that holds them."""
    for op in _holders(module):
        blocks = [region[0] for region in op.regions if len(region) == 1]
        for block in blocks:
            # A module's region has no terminator.
            yield _in_place_of(module, op, block.ops if op.is_module else block.body, block.yields)
        if len(blocks) > 1:
            yield _in_place_of(module, op, [one for block in blocks for one in block.body], ())


def as_bodies(module: Operation) -> Iterator[Operation]:
    """A region of several blocks as the body of the function that holds it."""
    for function in (op for op in walk(module) if op.is_function):
        for entry, *others in (region for op in function.entry.ops for region in op.regions if region[1:]):
            body = (replace(entry, arguments=function.entry.arguments), *others)
            yield swap(module, {id(function): [replace(function, regions=(body,))]})


def inline_calls(module: Operation) -> Iterator[Operation]:
    callees = {op.symbol: op for op in walk(module) if op.is_function and len(op.blocks) == 1}
    for op in walk(module):
        if (callee := callees.get(op.callee)) and len(callee.entry.arguments) == len(op.operands):
            first = next_id(module)
            values = dict.fromkeys(value for one in walk(callee) for value in defined_by(one))
            others = {old: Value(first + number, old.type) for number, old in enumerate(values)}
            others.update(zip(callee.entry.arguments, op.operands, strict=True))
            block = map_values(callee, others.__getitem__).entry
            yield _in_place_of(module, op, block.body, block.yields)


def carry_less(module: Operation) -> Iterator[Operation]:
    """Without one of the values that a branch or a loop carries, counted from the last."""
    for op in _holders(module):
        regions = range(len(op.regions))
        for back in range(1, max(len(op.results), len(op.operands)) + 1):
            # A branch's result; what a loop carries; what a loop of two regions carries out, and round.
            ways = (
                _dropped(op, back, results=True, yields=regions),
                _dropped(op, back, results=True, operands=True, yields=regions, arguments=regions),
                _dropped(op, back, results=True, yields=regions[:1], arguments=regions[1:]),
                _dropped(op, back, operands=True, yields=regions[1:], arguments=regions[:1]),
            )
            yield from (swap(module, {id(op): [one]}) for one in dict.fromkeys(ways[: 2 * len(regions)]))


def _dropped(
    op: Operation,
    back: int,
    *,
    results: bool = False,
    operands: bool = False,
    yields: range,
    arguments: range = range(0),
) -> Operation:
    def drop(values: tuple[Value, ...], wanted: bool) -> tuple[Value, ...]:
        return values[:-back] + values[-back:][1:] if wanted and back <= len(values) else values

    def block(old: Block, region: int) -> Block:
        end = [replace(one, operands=drop(one.operands, region in yields)) for one in old.ops[-1:]]
        return Block(drop(old.arguments, region in arguments), (*old.body, *end), old.label)

    regions = tuple(tuple(block(one, number) for one in region) for number, region in enumerate(op.regions))
    return replace(
        op, operands=drop(op.operands, operands), results=drop(op.results, results), regions=regions
    )


def fewer_blocks(module: Operation) -> Iterator[Operation]:
    """A region without any, with a branch replaced by the ops of a successor, or without one block."""
    for op in walk(*module.entry.ops):
        for number, region in enumerate(op.regions):
            for blocks in ((), *_straightened(region), *(_without(region, one) for one in region[1:])):
                regions = (*op.regions[:number], blocks, *op.regions[number + 1 :])
                yield swap(module, {id(op): [replace(op, regions=regions)]})


def merged_blocks(module: Operation) -> Iterator[Operation]:
    """Of two blocks that do the same, the first gets the branches to both."""

    def leading(old: str, new: str, block: Block) -> Block:
        ops = (
            replace(op, successors=tuple(new if one == old else one for one in op.successors))
            for op in block.ops
        )
        return replace(block, ops=tuple(ops))

    for op in walk(module):
        for kept, gone in combinations(op.blocks[1:], 2) if len(op.regions) == 1 else ():
            if kept.ops == gone.ops and types_of(kept.arguments) == types_of(gone.arguments):
                blocks = (leading(gone.label, kept.label, one) for one in op.blocks if one is not gone)
                yield swap(module, {id(op): [replace(op, regions=(tuple(blocks),))]})


def _without(region: Region, gone: Block) -> Region:
    def op(old: Operation) -> Operation:
        return replace(old, successors=tuple(label for label in old.successors if label != gone.label))

    return tuple(replace(block, ops=tuple(map(op, block.ops))) for block in region if block is not gone)


def _straightened(region: Region) -> Iterator[Region]:
    by_label = {block.label: block for block in region}
    for block in region:
        for label in dict.fromkeys(block.ops[-1].successors if block.ops else ()):
            blocks = by_label | {block.label: replace(block, ops=(*block.body, *by_label[label].ops))}
            reached = [region[0].label]
            for one in reached:
                reached += [
                    new for new in dict.fromkeys(blocks[one].ops[-1].successors) if new not in reached
                ]
            if label not in reached:
                yield tuple(blocks[one.label] for one in region if one.label in reached)


def fewer_block_arguments(module: Operation) -> Iterator[Operation]:
    """Without one argument of a block to which only plain branches lead, or one branch with segments."""

    def without(label: str, place: int, block: Block) -> Block:
        def dropped(values: tuple[Value, ...]) -> tuple[Value, ...]:
            return values[:place] + values[place + 1 :]

        ops = (
            replace(op, operands=dropped(op.operands)) if op.successors == (label,) else op
            for op in block.ops
        )
        arguments = dropped(block.arguments) if block.label == label else block.arguments
        return Block(arguments, tuple(ops), block.label)

    for op in walk(module):
        for block in op.blocks[1:] if len(op.regions) == 1 else ():
            for place in range(len(block.arguments)):
                yield swap(module, {id(op): [op.with_blocks(partial(without, block.label, place))]})
        for block in (block for block in op.blocks[1:] if block.arguments):
            for end in (end for one in op.blocks for end in one.ops[-1:] if block.label in end.successors):
                for less in _without_segment(end, len(block.arguments)):
                    bare = swap(op, {id(end): [less]}).with_blocks(partial(_without_arguments, block.label))
                    yield swap(module, {id(op): [bare]})


def _without_arguments(label: str, block: Block) -> Block:
    return replace(block, arguments=()) if block.label == label else block


def _without_segment(op: Operation, size: int) -> Iterator[Operation]:
    """Without one group of so many operands, other than the first."""
    head, _, listed = (op.get(SEGMENTS) or "").removesuffix(">").partition(": ")
    sizes = [int(one) for one in listed.split(", ") if one.isdigit()]
    for at in (at for at in range(1, len(sizes)) if sizes[at] == size):
        start, rest = sum(sizes[:at]), ", ".join(map(str, (*sizes[:at], 0, *sizes[at + 1 :])))
        less = replace(op, operands=op.operands[:start] + op.operands[start + size :])
        yield less.set(SEGMENTS, f"{head}: {rest}>")
