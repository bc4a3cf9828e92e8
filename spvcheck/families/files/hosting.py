"""Smaller kernels that say what a wrapped function does, or a part of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from spvcheck.families.files.file_case import integer_constants
from spvcheck.ir.builtin import I32
from spvcheck.ir.kernel import KernelCase, is_memref, kernel
from spvcheck.ir.program import Operation, Value, next_id, types_of, walk
from spvcheck.ir.rewriting import substitute
from spvcheck.semantics import dataflow
from spvcheck.semantics.images import is_image
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.memory import LOADS_AND_STORES


def parts(case: KernelCase) -> Iterator[KernelCase]:
    """What feeds each result, alone: a long kernel is undefined for most inputs, and its parts are not."""
    for memref in dataflow.written_arguments(case):
        yield dataflow.narrowed(case, dataflow.slice_of(case.ops, memref), ())
    yield from (
        dataflow.narrowed(case, dataflow.slice_of(case.ops, value), [value]) for value in case.results
    )


def unobserved(case: KernelCase) -> KernelCase:
    """Without the stores that hand its results back, which are not the user's."""
    return replace(case, module=kernel(case.arguments, case.ops, (), case.module.entry.body))


def arguments_only(case: KernelCase) -> KernelCase:
    """With none of the user's ops. What goes wrong here, the wrapping has caused.

    Images are left out, as it does not change them.
    """
    buffers = [value for value in case.arguments if not is_image(value.type)]
    return replace(case, module=kernel([*buffers, Value(next_id(case.module), I32)], ()), prove=False)


def echo(case: KernelCase) -> KernelCase:
    """A value of each type that the kernel takes or gives, handed straight back."""
    types = types_of(value for value in (*case.arguments, *case.results) if not is_memref(value))
    values = [Value(number, type_) for number, type_ in enumerate(dict.fromkeys(types))]
    module = kernel(values, (), values)
    return KernelCase(module, case.target, case.options, case.route, case.passes, prove=case.prove)


def hosted(case: KernelCase) -> KernelCase:
    """A buffer that is only read, or only written, at constant indices becomes arguments or results."""
    constants = integer_constants(case.function)
    uses = Counter(value for op in walk(case.function) for value in op.operands)
    places = {
        id(op): (entry_of(op).access, op.operands[-1 - len(indices)], *map(constants.get, indices))
        for op, _, indices in dataflow.accesses(case.ops)
        if entry_of(op).group == LOADS_AND_STORES and all(index in constants for index in indices)
    }
    ways = Counter(place[:2] for place in places.values())
    ops, results = list[Operation](), list[Value]()
    first, same = dict[object, Value](), dict[Value, Value]()
    for op in case.ops:
        place = places.get(id(op))
        if not place or place[1] not in case.arguments or ways[place[:2]] != uses[place[1]]:
            ops.append(op)
        elif op.results:
            same[op.result] = first.setdefault(place, op.result)
        else:
            results.append(op.operands[0])
    body = dataflow.without_dead_ops(substitute(kernel((), ops, [*results, *case.results]), same))
    function = body.entry.ops[-1].entry
    return dataflow.narrowed(case, function.body, function.yields)
