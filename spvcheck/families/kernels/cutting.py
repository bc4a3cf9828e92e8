"""Reductions that take ops out. A value that loses its op becomes an input, pinned to what it was."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from spvcheck.ir.builtin import I1, INDEX, FloatType, MemRefType, TensorType
from spvcheck.ir.kernel import (
    ARGUMENT,
    INPUT,
    OUTPUT,
    KernelCase,
    Op,
    Region,
    Value,
    next_id,
    scalar_of,
    used_values,
    values_of,
    walk,
)
from spvcheck.semantics import dataflow
from spvcheck.semantics.dataflow import Ops
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.ops.definition import like
from spvcheck.semantics.ops.memory import ALLOCATORS
from spvcheck.semantics.ops.reals import format_of

_SOURCES = (INPUT, ARGUMENT, *ALLOCATORS.values())


class Cutter:
    def __init__(self, case: KernelCase, trial: int | None, *, keep_unused: bool = False) -> None:
        """`trial` is the input vector that showed the fault, if one did. An unused op can be at fault too."""
        self.case, self.keep_unused = case, keep_unused
        self.bits = {} if trial is None or obstacle(case) else _bits(case, trial)
        self.makers = {value: op for op in walk(case.ops) for value in op.results}
        self.work = [op for op in walk(case.ops) if op.name not in (*_SOURCES, OUTPUT)]

    def finish(self, ops: Sequence[Op]) -> KernelCase:
        """Supply what the ops lack, drop what they do not need, and pin the inputs."""
        if self.keep_unused:
            used = used_values(ops)
            ops = [op for op in ops if op.name not in _SOURCES or op.result in used]
        else:
            ops = dataflow.prune(ops)
        defined = {
            value
            for op in walk(ops)
            for value in (*op.results, *(a for r in op.regions for a in r.arguments))
        }
        lacking = {value: None for op in walk(ops) for value in values_of(op) if value not in defined}
        ops = (*map(self._source, lacking), *ops)
        supplied = sorted(op.result.id for op in ops if op.name in (INPUT, ARGUMENT))
        pinned = tuple((number, self.bits[number]) for number in supplied if number in self.bits)
        return replace(self.case, ops=ops, pinned=pinned)

    def _source(self, value: Value) -> Op:
        maker = self.makers.get(value)
        if maker and (maker.name in _SOURCES or isinstance(value.type, TensorType)):
            return maker
        if isinstance(value.type, MemRefType):
            return Op(ARGUMENT, (), (value,))
        bits = self.bits.get(value.id, (0,))
        # An index that was small stays small in the other trials, or they would nearly all be undefined.
        return Op(INPUT, (), (value,), (0, bits[0]) if value.type == INDEX and bits[0] < 64 else ())

    def alone(self, *ops: Op) -> KernelCase:
        """Just these ops, the last one's results shown."""
        shown = [Op(OUTPUT, (v,)) for v in ops[-1].results if not isinstance(v.type, MemRefType | TensorType)]
        return self.finish([*ops, *shown])

    def compared(self, op: Op) -> KernelCase:
        """The op alone, and whether its result equals an input that is pinned to the same."""
        made, number = op.result, next_id(self.case.ops)
        twin, same = Value(number, made.type), Value(number + 1, like(made.type, I1))
        self.bits[twin.id] = self.bits.get(made.id, (0,))
        return self.alone(op, Op("arith.cmpi", (made, twin), (same,), ("eq",)))

    def isolations(self, ops: Sequence[Op]) -> Iterator[KernelCase]:
        """Each op alone, and then each with one that feeds it: most faults need no more."""
        work = [op for op in walk(ops) if op in self.work]
        for op in work:
            if op.name != "arith.constant":
                yield self.alone(op)
        for op in work:
            for feeder in dict.fromkeys(self.makers.get(value) for value in op.operands):
                if feeder in self.work and feeder is not None:
                    yield self.alone(feeder, op)

    def without(self, unwanted: Sequence[Op]) -> KernelCase:
        return self.finish(dataflow.rewrite(self.case.ops, lambda op: [] if op in unwanted else [op]))

    def deletions(self) -> Iterator[KernelCase]:
        """Halves, quarters and so on of the top-level ops, then each nested one."""
        ops = [op for op in self.case.ops if op.name not in _SOURCES]
        size = len(ops)
        while size > 1:
            size = (size + 1) // 2
            for start in reversed(range(0, len(ops), size)):
                yield self.without(ops[start : start + size])
        for op in self.work:
            if op not in ops:
                yield self.without([op])

    def shortcuts(self) -> Iterator[KernelCase]:
        """Show an earlier value, pass an operand on in a result's place, or open regions up."""
        for op in self.work:
            for result in op.results:
                if op in self.case.ops and not isinstance(result.type, MemRefType | TensorType):
                    yield self.finish(dataflow.slice_of(self.case.ops, result))
                for operand in dict.fromkeys(op.operands):
                    if operand.type == result.type and len(op.results) == 1:
                        yield self._replaced(op, (), [operand])
            for region in op.regions:
                if [value.type for value in region.yields[-len(op.results) :]] == [
                    v.type for v in op.results
                ]:
                    yield self._replaced(op, region.ops, region.yields[-len(op.results) :])
                yield self._replaced(op, region.ops, op.results)
            if len(op.regions) > 1:
                yield self._replaced(op, [one for region in op.regions for one in region.ops], op.results)
            for lighter in _carrying_less(op):
                yield self.finish(self._swap(op, [lighter]))
        inputs = [op.result for op in self.case.ops if op.name == INPUT]
        firsts = {value.type: value for value in reversed(inputs)}
        for merged in (inputs, *([value] for value in inputs)):
            others = {value: firsts[value.type] for value in merged if value != firsts[value.type]}
            kept = [op for op in self.case.ops if others.keys().isdisjoint(op.results)]
            yield self.finish(dataflow.substitute(kept, others))

    def _swap(self, old: Op, new: Sequence[Op]) -> Ops:
        return dataflow.rewrite(self.case.ops, lambda op: new if op == old else [op])

    def _replaced(self, op: Op, body: Sequence[Op], results: Sequence[Value]) -> KernelCase:
        return self.finish(
            dataflow.substitute(self._swap(op, body), dict(zip(op.results, results, strict=False)))
        )


def _carrying_less(op: Op) -> Iterator[Op]:
    """Without one of the values that a branch or a loop carries, counted from the last."""

    def drop(values: tuple[Value, ...], back: int) -> tuple[Value, ...]:
        return values[: len(values) - back] + values[len(values) - back + 1 :]

    def changed(region: Region, arguments: int, yields: int) -> Region:
        return Region(drop(region.arguments, arguments), region.ops, drop(region.yields, yields))

    for back in range(1, len(op.results) + 1):
        fewer = replace(op, results=drop(op.results, back))
        if op.name == "scf.if":
            yield replace(fewer, regions=tuple(changed(region, 0, back) for region in op.regions))
        elif op.name == "scf.for":
            yield replace(
                fewer, operands=drop(op.operands, back), regions=(changed(op.regions[0], back, back),)
            )
        elif op.name == "scf.while":
            yield replace(fewer, regions=(changed(op.regions[0], 0, back), changed(op.regions[1], back, 0)))
    for back in range(1, len(op.operands) + 1):
        fewer = replace(op, operands=drop(op.operands, back))
        if op.name == "scf.while":
            yield replace(fewer, regions=(changed(op.regions[0], back, 0), changed(op.regions[1], 0, back)))
        elif op.name == "func.call":
            yield replace(fewer, regions=(changed(op.regions[0], back, 0),))


def _bits(case: KernelCase, trial: int) -> dict[int, tuple[int, ...]]:
    expectation, found = interpret(case), {}
    with np.errstate(all="ignore"):
        for value, array in expectation.values.items():
            scalar = scalar_of(value.type)
            bits = format_of(scalar).to_bits(array["value"]) if isinstance(scalar, FloatType) else array
            found[value.id] = tuple(np.ravel(expectation.inputs.get(value.id, bits)[trial]).tolist())
    return found
