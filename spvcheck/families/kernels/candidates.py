"""Making a kernel of what a reduction pass leaves. A value without its op becomes a pinned input."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from spvcheck.ir.builtin import INDEX, FloatType, MemRefType, ScalarType, TensorType
from spvcheck.ir.kernel import ENTRY, KernelCase, by_value, is_memref, is_returnable, scalar_of, width_of
from spvcheck.ir.program import Operation, Value, defined_by, free_in, walk
from spvcheck.ir.rewriting import returning, swap, with_arguments
from spvcheck.reduce.mending import mend, without_unused_arguments
from spvcheck.semantics.dataflow import indexed_sizes, without_dead_ops, without_unneeded_symbols
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.matrix_buffers import through_buffers
from spvcheck.semantics.ops import ENTRIES, verifies
from spvcheck.semantics.ops.constants import nearest, recoded
from spvcheck.semantics.ops.memory import BUFFER, WORKGROUP, allocator_of
from spvcheck.semantics.ops.reals import format_of


class Candidates:
    def __init__(self, case: KernelCase, trial: int | None) -> None:
        """`trial` is the input vector that showed the fault, if one did."""
        self.case, self.ranges = case, dict(case.ranges)
        self.bits = dict(case.pinned) if trial is None or obstacle(case) else _bits(case, trial)
        self._types = {value.id: value.type for op in walk(case.module) for value in defined_by(op)}
        self._tensors = {
            op.result: op for op in case.operations if op.results and isinstance(op.result.type, TensorType)
        }

    def of(self, module: Operation, *, prune: bool = True) -> KernelCase | None:
        """None if it is ill-typed. An unused op can be at fault too, and stays unless `prune`."""
        if not module.entry.ops or not (function := module.entry.ops[-1]).is_function:
            return None
        if (moved := self._moved(function)) is None:
            return None
        # A memref in another memory space may need another maker, which `mend` supplies.
        function = swap(function, {id(op): () for op in walk(function) if moved.intersection(op.results)})
        undefined = free_in(function)
        results = [value for value in function.entry.yields if value not in undefined]
        function = returning(with_arguments(function, moved), results).set("sym_name", f'"{ENTRY}"')
        module = module.holding([*module.entry.body, function])
        module = mend(
            without_unneeded_symbols(without_dead_ops(module) if prune else module, ENTRY), self._supply
        )
        module = through_buffers(module)
        function = without_unused_arguments(module.entry.ops[-1])
        case = replace(self.case, module=module.holding([*module.entry.body, function]))
        if not (case.ops or case.results) or any(isinstance(one.type, TensorType) for one in case.arguments):
            return None
        return self._with_inputs(case) if all(map(is_returnable, results)) and verifies(case.module) else None

    def _moved(self, function: Operation) -> set[Value] | None:
        """The memrefs whose memory space has changed. None if one is now where accesses are restricted."""
        spaces = {
            value: value.type.space
            for op in walk(function)
            for value in defined_by(op)
            if isinstance(value.type, MemRefType)
            and value.type.space != getattr(self._types.get(value.id), "space", value.type.space)
        }
        # A barrier may order one kind of memory and not another, which would be another fault.
        allowed = set() if any(map(_is_barrier, walk(function))) else {BUFFER, WORKGROUP}
        return set(spaces) if set(spaces.values()) <= allowed else None

    def _supply(self, value: Value, function: Operation) -> Operation | None:
        allocator = allocator_of(value.type)
        return allocator.make([], [value]) if allocator else self._tensors.get(value)

    def _with_inputs(self, case: KernelCase) -> KernelCase:
        pinned, ranges, sizes = {}, {}, indexed_sizes(case.operations)
        for value in case.arguments:
            old = self._types.get(value.id, value.type)
            bits = self.bits.get(value.id, (0,))
            if old != value.type and value.id in self.bits:
                bits = recoded(bits, old, value.type, case.options.index_width)
            if bounds := self.ranges.get(value.id):
                widths = [width_of(scalar_of(one), case.options.index_width) for one in (old, value.type)]
                ranges[value.id] = sorted(nearest(bound, *widths) for bound in bounds)
            elif value.type == INDEX and value not in self.case.arguments and bits[0] < 64:
                # An index that was small stays small in the other trials, or most would be undefined.
                ranges[value.id] = [0, bits[0]]
            if value in sizes:
                last = sizes[value] - 1
                ranges[value.id] = [min(bound, last) for bound in (bounds or (0, last))]
                bits = (bits[0] % sizes[value],)
            if value.id in self.bits:
                pinned[value.id] = bits
        return replace(case, pinned=by_value(pinned), ranges=by_value(ranges))


def _is_barrier(op: Operation) -> bool:
    return op.name in ENTRIES and ENTRIES[op.name].kind == "launch" and ENTRIES[op.name].effects


def _bits(case: KernelCase, trial: int) -> dict[int, tuple[int, ...]]:
    expectation, found = interpret(case), {}
    with np.errstate(all="ignore"):
        for value, array in expectation.values.items():
            scalar = scalar_of(value.type)
            bits = format_of(scalar).to_bits(array["value"]) if isinstance(scalar, FloatType) else array
            found[value.id] = tuple(np.ravel(expectation.inputs.get(value.id, bits)[trial]).tolist())
    return found


def plainer_inputs(case: KernelCase) -> Iterator[KernelCase]:
    """With the pinned input vector alone: all but one value set to zero, then each made small."""
    pinned, index_width = dict(case.pinned), case.options.index_width
    for kept in (None, *pinned):
        yield replace(
            case, pinned=tuple((n, bits if n == kept else (0,) * len(bits)) for n, bits in case.pinned)
        )
    for value in (value for value in case.arguments if pinned.get(value.id)):
        scalar, bits = scalar_of(value.type), pinned[value.id]
        choices = [(plain,) * len(bits) for plain in _plain_bits(scalar, index_width)]
        if value.id not in dict(case.ranges) and not isinstance(scalar, FloatType):
            size = 1 << width_of(scalar, index_width)
            choices += [tuple(min(n, (size - n) % (size // 2 or 1)) for n in bits)]
            choices += [tuple(n + (n == size // 2 > 1) for n in bits)]
        for choice in choices[: 2 if is_memref(value) else None]:
            yield replace(case, pinned=by_value(pinned | {value.id: choice}))


def input_oddness(case: KernelCase) -> int:
    """Of the pinned inputs. Positive numbers are plainer than negative ones, and the least is the oddest."""
    pinned, index_width, total = dict(case.pinned), case.options.index_width, 0
    for value in case.arguments:
        scalar = scalar_of(value.type)
        plain, sign = _plain_bits(scalar, index_width), 1 << width_of(scalar, index_width) - 1
        total += sum(
            (plain.index(bits) if bits in plain else 8) + 16 * (bits >= sign > 1) + 16 * (bits == sign > 1)
            for bits in pinned.get(value.id, ())
        )
    return total


@cache
def _plain_bits(scalar: ScalarType, index_width: int) -> tuple[int, ...]:
    """The values that read best in a report, in order."""
    if not isinstance(scalar, FloatType):
        return tuple(dict.fromkeys(n % (1 << width_of(scalar, index_width)) for n in (0, 1, 2, -1, -3)))
    return tuple(format_of(scalar).to_bits(np.array([0.0, 1.0, 2.0, -1.0])).tolist())
