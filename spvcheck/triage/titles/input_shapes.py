"""What is unusual about how a least input hangs together. Reduction kept it, so the fault needs it."""

from collections.abc import Iterator

from spvcheck.ir.program import Operation, references, walk
from spvcheck.ir.rewriting import is_return


def shapes(module: Operation) -> Iterator[str]:
    """Of its control flow and its symbols, the most telling first."""
    ops = list(walk(module))
    if any(len(set(op.successors)) < len(op.successors) for op in ops):
        yield "two edges to one block"
    for region in (region for op in ops for region in op.regions):
        reached = {label for block in region for op in block.ops for label in op.successors}
        if any(block.label not in reached for block in region[1:]):
            yield "an unreachable block"
    for outer in filter(_is_construct, ops):
        for number, block in enumerate(outer.blocks):
            place = "the header of a loop" if (_noun(outer), number) == ("a loop", 1) else _noun(outer)
            yield from (f"{_noun(inner)} in {place}" for inner in filter(_is_construct, block.ops))
    for declared in (op.entry.ops for op in ops if op.is_module and op.blocks):
        for at, op in enumerate(declared):
            if any(later.symbol in references(op) for later in declared[at + 1 :]):
                yield "a use of a symbol ahead of its definition"


def chain(module: Operation) -> tuple[str, ...]:
    """The names of its only two ops, if the first feeds the second."""
    ops = [op for op in walk(module) if op.operands and not is_return(op)]
    is_chain = len(ops) == 2 and not set(ops[0].results).isdisjoint(ops[1].operands)
    return tuple(op.name for op in ops) if is_chain else ()


def _is_construct(op: Operation) -> bool:
    return bool(op.regions) and not op.is_function and not op.is_module


def _noun(op: Operation) -> str:
    _, is_structured, name = op.name.partition(".mlir.")
    return f"a {name}" if is_structured else op.name
