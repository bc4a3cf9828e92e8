"""What is unusual about how a least input hangs together. Reduction kept it, so the fault needs it."""

from collections.abc import Iterator, Sequence

from spvcheck.ir.program import Operation, references, walk
from spvcheck.ir.rewriting import is_return


def shapes(module: Operation) -> Iterator[str]:
    """Of its control flow and its symbols, the most telling first."""
    ops = list(walk(module))
    for op in (op for op in ops if ".mlir." in op.name and op.blocks):
        yield from [f"{_noun(op)} whose header returns"] * any(map(is_return, op.entry.ops))
    for region in (region for op in ops for region in op.regions):
        reached = {label for block in region for op in block.ops for label in op.successors}
        for block in (block for block in region[1:] if block.label not in reached):
            is_merge = any(op.name.endswith(".mlir.merge") for op in block.ops)
            yield "a merge block that nothing reaches" if is_merge else "an unreachable block"
    # Without operands to pass, reduction leads the edges to one block only to spare a second.
    if any(len(set(op.successors)) < len(op.successors) and op.operands[1:] for op in ops):
        yield "two edges to one block"
    for outer in filter(_is_construct, ops):
        yield from [f"{_noun(outer)} with an empty region"] * (".mlir." in outer.name and not outer.blocks)
        for number, block in enumerate(outer.blocks):
            place = "the header of a loop" if (_noun(outer), number) == ("a loop", 1) else _noun(outer)
            yield from (f"{_noun(inner)} in {place}" for inner in filter(_is_construct, block.ops))
    for declared in (op.entry.ops for op in ops if op.is_module and op.blocks):
        for at, op in enumerate(declared):
            if any(later.symbol in references(op) for later in declared[at + 1 :]):
                yield "a use of a symbol ahead of its definition"
        yield from ["a variable that only a callee uses"] * _has_indirect_use(declared)
    for op in (op for op in ops if ".mlir." in op.name and op.blocks and op.results):
        is_passed = not set(op.blocks[-1].arguments).isdisjoint(op.blocks[-1].yields)
        results = "whose result is an argument of its merge block" if is_passed else "with results"
        yield f"{_noun(op)} {results}"


def _has_indirect_use(declared: Sequence[Operation]) -> bool:
    uses = {op.symbol: set(references(op)) for op in declared if op.is_function}
    variables = {op.symbol for op in declared if op.name.endswith(".GlobalVariable")}
    return any(variables & uses[callee] - own for own in uses.values() for callee in own & uses.keys())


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
