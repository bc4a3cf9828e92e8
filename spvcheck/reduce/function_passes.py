"""Passes that simplify what functions take and return. Their calls change with them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from spvcheck.ir.kernel import is_returnable
from spvcheck.ir.program import Operation, Value, next_id, symbol, used_in, walk
from spvcheck.ir.rewriting import is_return, returning, rewrite, substitute, swap, with_arguments
from spvcheck.ir.spirv_module import ENTRY_POINT_ABI
from spvcheck.reduce.mending import runs


def _functions(module: Operation) -> list[Operation]:
    return [op for op in walk(module) if op.is_function]


def _returned(function: Operation) -> tuple[Value, ...]:
    return next((op.operands for op in walk(function) if is_return(op)), ())


def _resigned(module: Operation, old: Operation, new: Operation) -> Operation:
    def kept(given: Sequence[Value], before: Sequence[Value], after: Sequence[Value]) -> tuple[Value, ...]:
        places = dict(zip(before, given, strict=False))
        return tuple(places[value] for value in after if value in places)

    def call(op: Operation) -> list[Operation]:
        if not op.callee or op.callee != old.symbol:
            return [op]
        operands = kept(op.operands, old.entry.arguments, new.entry.arguments)
        return [replace(op, operands=operands, results=kept(op.results, _returned(old), _returned(new)))]

    return rewrite(swap(module, {id(old): [new]}), call)


def fewer_results(module: Operation) -> Iterator[Operation]:
    for function in _functions(module):
        values = _returned(function)
        for run in runs(range(len(values))):
            rest = [value for place, value in enumerate(values) if place not in run]
            yield _resigned(module, function, returning(function, rest))


def earlier_results(module: Operation) -> Iterator[Operation]:
    """Each function returning just one of the values that it computes on the way."""
    for function in _functions(module):
        for value in (value for op in function.entry.body for value in op.results if is_returnable(value)):
            yield swap(module, {id(function): [returning(function, [value])]})


def returns_for_stores(module: Operation) -> Iterator[Operation]:
    """A function returning values that it stored, as that keeps their ops alive too."""
    for function in _functions(module):
        body = function.entry.body if len(function.blocks) == 1 and not _returned(function) else ()
        made = {value for op in body for value in op.results if is_returnable(value)}
        for run in runs([op for op in body if not op.results and not op.regions and made & {*op.operands}]):
            kept = dict.fromkeys(value for op in run for value in op.operands if value in made)
            less = swap(function, {id(op): () for op in run})
            yield swap(module, {id(function): [returning(less, [*kept])]})


def fewer_arguments(module: Operation) -> Iterator[Operation]:
    """Without unused ones, and with the first of a type in the place of others."""
    for function in _functions(module):
        arguments, used = function.entry.arguments, used_in(function)
        for run in runs([value for value in arguments if value not in used]):
            yield _resigned(module, function, with_arguments(function, run))
        first = {value.type: value for value in reversed(arguments)}
        for run in runs([value for value in arguments if value != first[value.type]]):
            merged = substitute(function, {value: first[value.type] for value in run})
            yield _resigned(module, function, with_arguments(merged, run))


def constants_for_arguments(module: Operation) -> Iterator[Operation]:
    """A constant that a function has anyway in the place of an argument."""
    for function in _functions(module):
        constants = {
            op.result.type: op.result for op in function.entry.body if op.get("value") and op.results
        }
        for value in (value for value in function.entry.arguments if value.type in constants):
            less = substitute(function, {value: constants[value.type]})
            yield _resigned(module, function, with_arguments(less, [value]))


def arguments_for_sources(module: Operation) -> Iterator[Operation]:
    """An argument in the place of an op without operands. Each caller takes one too, and passes it on."""

    def passing(caller: Operation, callee: str, value: Value) -> Operation:
        def call(op: Operation) -> list[Operation]:
            return [replace(op, operands=(*op.operands, value)) if op.callee == callee else op]

        return with_arguments(rewrite(caller, call), added=[value])

    entries = {symbol(op.get("fn")) for op in walk(module)}
    entries |= {op.symbol for op in walk(module) if op.get(ENTRY_POINT_ABI)}
    for function in _functions(module):
        callers = [one for one in _functions(module) if function.symbol in (op.callee for op in walk(one))]
        is_free = all(one.symbol not in entries for one in (function, *callers))
        for op in function.entry.body if is_free else ():
            if len(op.results) == 1 and not (op.operands or op.regions or op.callee):
                changes = {
                    id(one): [passing(one, function.symbol, Value(number, op.result.type))]
                    for number, one in enumerate(callers, next_id(module))
                }
                changes[id(function)] = [with_arguments(swap(function, {id(op): ()}), added=op.results)]
                yield swap(module, changes)
