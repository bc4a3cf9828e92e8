"""A region of several blocks as a control-flow graph."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from spvcheck.ir.program import Block, Region, Value, used_in

_Graph = Mapping[str, tuple[str, ...]]


def _graph(region: Region) -> _Graph:
    return {block.label: block.ops[-1].successors for block in region}


def _reverse_postorder(graph: _Graph, start: str) -> list[str]:
    finished: list[str] = []
    seen, path = {start}, [start]
    while path:
        label = next((one for one in reversed(graph[path[-1]]) if one not in seen), None)
        if label is None:
            finished.append(path.pop())
        else:
            seen.add(label)
            path.append(label)
    return finished[::-1]


def reachable(region: Region) -> Region:
    """The blocks that the entry leads to, in reverse postorder."""
    blocks = {block.label: block for block in region}
    return tuple(blocks[label] for label in _reverse_postorder(_graph(region), region[0].label))


def relabelled(region: Region, labels: Iterator[str] | None = None) -> Region:
    """With these labels, or numbered in order as MLIR prints them."""
    new = {block.label: next(labels) if labels else f"^bb{number}" for number, block in enumerate(region)}

    def renamed(block: Block) -> Block:
        end = replace(block.ops[-1], successors=tuple(map(new.__getitem__, block.ops[-1].successors)))
        return Block(block.arguments, (*block.body, end), new[block.label])

    return tuple(map(renamed, region))


def components(region: Region) -> list[Region]:
    """The strongly connected ones, each after those that lead to it. An outermost loop is one of them."""
    graph, found = _graph(region), dict[frozenset[str], list[Block]]()
    for block in reachable(region):
        found.setdefault(frozenset(_reverse_postorder(graph, block.label)), []).append(block)
    return [tuple(found[reach]) for reach in sorted(found, key=len, reverse=True)]


def has_loop(region: Region) -> bool:
    return any(part[0].label in _graph(part)[block.label] for part in components(region) for block in part)


def dominators(region: Region) -> dict[str, list[Block]]:
    """For each block, the others that every path to it goes through."""
    graph, found = _graph(region), {block.label: list[Block]() for block in region}
    for block in region:
        without = _reverse_postorder({**graph, block.label: ()}, region[0].label)
        for label in found.keys() - {*without, block.label}:
            found[label].append(block)
    return found


def defined_in(block: Block) -> list[Value]:
    """Its arguments, and the results of its own ops."""
    return [*block.arguments, *(value for op in block.ops for value in op.results)]


def live_out(region: Region) -> dict[str, list[Value]]:
    """For each block, those of its values that other blocks use."""
    foreign = {value for block in region for value in used_in(*block.ops).keys() - defined_in(block)}
    return {block.label: [value for value in defined_in(block) if value in foreign] for block in region}
