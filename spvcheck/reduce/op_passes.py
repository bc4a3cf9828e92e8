"""Passes that keep a few of a program's ops, or take some out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from spvcheck.ir.kernel import is_returnable
from spvcheck.ir.program import Operation, Value, free_in, next_id, references, types_of, used_in, walk
from spvcheck.ir.rewriting import is_return, returning, substitute, swap
from spvcheck.ir.spirv_module import is_spirv
from spvcheck.reduce.mending import runs, without_unused_arguments
from spvcheck.semantics.dataflow import without_unneeded_symbols
from spvcheck.semantics.ops import ENTRIES

FEW_OPS = 12
"""Up to this many, every value in another's place is worth a try."""
MOST_PAIRS = 96


def removable(op: Operation, *, in_function: bool = False) -> list[Operation]:
    """The ops inside this one, except terminators."""
    found = []
    in_function = in_function or op.is_function
    for block in op.blocks:
        for inner in block.ops:
            if inner is not block.ops[-1] or not (in_function or inner.name.endswith("_end")):
                found.append(inner)
            found += removable(inner, in_function=in_function) if inner.regions else ()
    return found


def work(module: Operation) -> list[tuple[Operation, Operation]]:
    """Each op of a function, after that function."""
    return [(function, op) for function in walk(module) if function.is_function for op in removable(function)]


def only(module: Operation, function: Operation, ops: Sequence[Operation], *, returned: bool) -> Operation:
    """With one function of just these ops, and the symbols that it needs. It may return their results."""
    ends = [block.ops[-1] for block in function.blocks if block.ops and not block.ops[-1].successors]
    results = ops[-1].operands if is_return(ops[-1]) else [*filter(is_returnable, ops[-1].results * returned)]
    body = (*(op for op in ops if not is_return(op) and not op.successors), *ends[:1])
    lone = returning(replace(function, regions=((replace(function.entry, ops=body),),)), results)
    return without_unneeded_symbols(
        swap(module, {id(function): [without_unused_arguments(lone)]}), function.symbol
    )


def _form(op: Operation) -> tuple[object, ...]:
    return op.name, *types_of((*op.operands, *op.results)), op.properties


def single_ops(module: Operation, *, returned: bool = False) -> Iterator[Operation]:
    """One op of each form alone: most faults need no more. The odd one out is the likeliest."""
    pairs = work(module)
    forms = {_form(op): (function, op) for function, op in pairs} if len(pairs) > 1 else {}
    counts = Counter(word for form in forms for word in set(form[:-1]))

    def promise(form: tuple[object, ...]) -> tuple[bool, bool, int]:
        op = forms[form][1]
        return not op.operands, bool(op.regions), min(map(counts.__getitem__, form[:-1]))

    for function, op in map(forms.__getitem__, sorted(forms, key=promise)):
        yield only(module, function, [op], returned=returned)


def single_symbols(module: Operation) -> Iterator[Operation]:
    """Each variable or constant alone, with what it refers to."""
    declared = module.entry.ops
    for op in declared:
        if op.symbol and not op.regions:
            yield module.holding(one for one in declared if one is op or one.symbol in references(op))


def op_pairs(module: Operation, *, returned: bool = False) -> Iterator[Operation]:
    """Each op with one that feeds it."""
    pairs = work(module)
    makers = {value: op for _, op in pairs for value in op.results}
    forms = {
        (_form(makers[value]), _form(op), place): (function, makers[value], op)
        for function, op in pairs
        for place, value in enumerate(op.operands)
        if value in makers
    }
    for function, *ops in forms.values() if len(forms) <= MOST_PAIRS else ():
        yield only(module, function, ops, returned=returned)


def chains(module: Operation) -> Iterator[Operation]:
    """Each op whose results nothing uses, with all that feeds it. The shortest come first."""
    order = {id(op): number for number, op in enumerate(walk(module))}
    makers, used = {value: op for op in walk(module) for value in op.results}, used_in(module)

    def feeders(last: Operation) -> list[Operation]:
        found, waiting = {id(last): last}, [last]
        while waiting:
            for value in free_in(waiting.pop()):
                if (maker := makers.get(value)) and id(maker) not in found:
                    found[id(maker)] = maker
                    waiting.append(maker)
        return sorted(found.values(), key=lambda op: order[id(op)])

    ends = [
        (function, feeders(op))
        for function in walk(module)
        if function.is_function
        for block in function.blocks
        for op in block.ops
        if (op.operands or op.regions) and used.keys().isdisjoint(op.results)
    ]
    for function, ops in sorted(ends, key=lambda pair: len(pair[1])):
        yield only(module, function, ops, returned=False)


def delete_ops(module: Operation) -> Iterator[Operation]:
    for run in runs(removable(module)):
        yield swap(module, {id(op): () for op in run})


def returning_earlier(module: Operation) -> Iterator[Operation]:
    """A function without its last op, which may only have kept the one before it alive."""
    for function in walk(module):
        if function.is_function and len(function.blocks) == 1 and function.entry.body[1:]:
            *ops, last = function.entry.body
            less = swap(function, {id(last): ()})
            yield swap(module, {id(function): [returning(less, ops[-1].results)]})


def fewer_operands(module: Operation) -> Iterator[Operation]:
    """A SPIR-V op without its last operand, which may be optional. Other verifiers miss a lost index."""
    for _, op in work(module):
        if op.operands[1:] and is_spirv(op):
            yield swap(module, {id(op): [replace(op, operands=op.operands[:-1])]})


def _gives_indices(op: Operation) -> bool:
    """To an op inside that has an equivalent, and must go first: affine ops take no other loop's counter."""
    own = {value for block in op.blocks for value in block.arguments}
    entries = ((one, ENTRIES[one.name]) for one in walk(op) if one.name in ENTRIES)
    return any(entry.equivalent and own.intersection(entry.controls(one)) for one, entry in entries)


def equivalent_ops(module: Operation) -> Iterator[Operation]:
    """The ops that define an op in its place, or the last of them, so that their fault keeps its name."""
    for _, op in work(module):
        if op.name in ENTRIES and (equivalent := ENTRIES[op.name].equivalent) and not _gives_indices(op):
            block = equivalent(op, count(next_id(module)))
            results = dict(zip(op.results, block.yields, strict=True))
            for ops in (block.body, block.body[-1:]):
                yield substitute(swap(module, {id(op): ops}), results)


def forward_values(module: Operation) -> Iterator[Operation]:
    """An operand, or another value of its type, in the place of a result."""
    pairs = work(module)
    for number, (function, op) in enumerate(pairs):
        earlier: list[Value] = [*op.operands, *function.entry.arguments]
        if len(pairs) <= FEW_OPS:
            earlier += [value for _, one in pairs[:number] for value in one.results]
        for result in op.results[:FEW_OPS]:
            for other in [value for value in dict.fromkeys(earlier) if value.type == result.type][:3]:
                yield substitute(module if op.results[1:] else swap(module, {id(op): ()}), {result: other})


def shared_constants(module: Operation) -> Operation:
    """Only the first of a function's equal constants is used."""
    others: dict[Value, Value] = {}
    for function in (op for op in walk(module) if op.is_function):
        first: dict[object, Value] = {}
        for op in (op for op in function.entry.body if op.get("value") and op.results and not op.operands):
            others[op.result] = first.setdefault((_form(op), op.attributes), op.result)
    return substitute(module, others)
