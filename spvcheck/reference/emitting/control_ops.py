"""The reference's lowering of branches, loops, calls, and the ops of a launch. Calls are inlined."""

from collections.abc import Iterable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from spvcheck.ir import cfg
from spvcheck.ir.builtin import I32, INDEX, VectorType
from spvcheck.ir.kernel import extents, is_returnable
from spvcheck.ir.program import Block, Operation, Region, Value
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.reference.emitting.emission import Emission, Lanes, Row, attribute
from spvcheck.reference.emitting.integer_ops import PREDICATES
from spvcheck.reference.emitting.scalars import Scalar, holder
from spvcheck.reference.type_section import enum
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.branches import Edge, edges, exits
from spvcheck.semantics.ops.definition import equivalent_block
from spvcheck.semantics.ops.launch import axis_of

_BARRIER_SEMANTICS = ("AcquireRelease", "WorkgroupMemory", "UniformMemory")


class _Carried:
    """Values that pass from block to block, in a local variable for each scalar."""

    def __init__(self, e: Emission, values: Sequence[Value]) -> None:
        self.assembler = e.assembler
        self.types = [e.sized(value.type) for value in values]
        self.variables = [
            [
                e.assembler.variable(PointerType(holder(e.assembler, type_), "Function"))
                for _ in range(prod(extents(value.type)))
            ]
            for value, type_ in zip(values, self.types, strict=True)
        ]

    def store(self, values: Iterable[Any]) -> None:
        for variables, lanes in zip(self.variables, values, strict=True):
            for variable, lane in zip(variables, np.ravel(lanes), strict=True):
                self.assembler.act("OpStore", variable, lane.read().id)

    def load(self) -> tuple[list[Scalar], ...]:
        return tuple(
            [
                Scalar(type_, self.assembler.compute("OpLoad", holder(self.assembler, type_), one))
                for one in variables
            ]
            for type_, variables in zip(self.types, self.variables, strict=True)
        )


def _if(e: Emission, op: Operation, condition: Lanes) -> tuple[Any, ...]:
    results = _Carried(e, op.results)

    def arm(region: Region) -> None:
        results.store(e.region(region, ()))

    e.assembler.selection(condition.item().truth, [partial(arm, region) for region in op.regions])
    return results.load()


def _switch(e: Emission, op: Operation, selector: Lanes) -> tuple[Any, ...]:
    results, number = _Carried(e, op.results), selector.item()
    half = 1 << e.case.options.index_width - 1

    def choose(cases: Sequence[tuple[int, Region]]) -> None:
        if not cases:
            return results.store(e.region(op.regions[0], ()))
        (case, region), *others = cases
        matches = PREDICATES["eq"](number, e.constant(INDEX, case % (2 * half))).truth
        return e.assembler.selection(
            matches, [lambda: results.store(e.region(region, ())), partial(choose, others)]
        )

    choose([pair for pair in zip(attribute(op), op.regions[1:], strict=True) if -half <= pair[0] < half])
    return results.load()


def _blocks(e: Emission, op: Operation) -> tuple[Any, ...]:
    """As a loop that runs the block whose number a variable holds, which makes any graph structured."""
    region = cfg.reachable(op.regions[0])
    numbers = {block.label: number for number, block in enumerate(region)}
    arguments = {block.label: _Carried(e, block.arguments) for block in region}
    live = {label: list(filter(is_returnable, values)) for label, values in cfg.live_out(region).items()}
    saved = {label: _Carried(e, values) for label, values in live.items()}
    results, current = _Carried(e, op.results), _Carried(e, [Value(0, I32)])
    dominators = cfg.dominators(region)

    def is_at(number: int, predicate: str = "eq") -> Any:
        return PREDICATES[predicate](current.load()[0][0], e.constant(I32, number)).truth

    def follow(edge: Edge) -> None:
        arguments[edge.label].store(e.values[value] for value in edge.values)
        current.store([e.constant(I32, numbers[edge.label])])

    def run(block: Block) -> None:
        for above in dominators[block.label]:
            e.define(live[above.label], saved[above.label].load())
        operands = e.region((block,), arguments[block.label].load())
        saved[block.label].store(e.values[value] for value in live[block.label])
        current.store([e.constant(I32, len(region))])
        sides = [partial(follow, edge) for edge in edges(block.ops[-1])]
        if sides[1:]:
            e.assembler.selection(operands[0].item().truth, sides)
        elif sides:
            sides[0]()
        elif block in exits(region):
            results.store(operands)

    current.store([e.constant(I32, 0)])
    with e.assembler.loop() as go_on_if:
        go_on_if(is_at(len(region), "ne"))
        for number, block in enumerate(region):
            e.assembler.selection(is_at(number), [partial(run, block), lambda: None])
    return results.load()


def _equivalent(equivalent: Any) -> Row:
    return lambda e, op, *operands: e.region((equivalent_block(equivalent, op),), ())


def _for(e: Emission, op: Operation, low: Lanes, high: Lanes, step: Lanes, *start: Lanes) -> tuple[Any, ...]:
    carried = _Carried(e, op.entry.arguments)
    carried.store((low, *start))
    with e.assembler.loop() as go_on_if:
        (counter,), *others = carried.load()
        go_on_if(PREDICATES["ult" if attribute(op) else "slt"](counter, high.item()).truth)
        yielded = e.region(op.regions[0], (counter, *others))
        carried.store((counter + step.item(), *yielded))
    return tuple(others)


def _while(e: Emission, op: Operation, *start: Lanes) -> tuple[Any, ...]:
    carried = _Carried(e, op.operands)
    carried.store(start)
    with e.assembler.loop() as go_on_if:
        condition, *passed = e.region(op.regions[0], carried.load())
        go_on_if(condition.item().truth)
        carried.store(e.region(op.regions[1], passed))
    return tuple(passed)


def _built_in(name: str) -> Row:
    return lambda e, op: Scalar.of(
        e.sized(INDEX), e.assembler.built_in(name, VectorType((3,), I32)).part(axis_of(op), I32)
    )


def _barrier(e: Emission, op: Operation) -> tuple[()]:
    scope = e.assembler.constant(I32, enum("Scope", "Workgroup"))
    semantics = e.assembler.constant(I32, sum(enum("MemorySemantics", name) for name in _BARRIER_SEMANTICS))
    e.assembler.act("OpControlBarrier", scope.id, scope.id, semantics.id)
    return ()


ROWS: dict[str, Row] = {
    **{name: _equivalent(op.equivalent) for name, op in ENTRIES.items() if op.equivalent},
    "scf.execute_region": _blocks,
    "scf.if": _if,
    "scf.index_switch": _switch,
    "scf.for": _for,
    "scf.while": _while,
    "func.call": lambda e, op, *operands: e.region(e.case.callees[op.callee].regions[0], operands),
    "gpu.thread_id": _built_in("LocalInvocationId"),
    "gpu.block_id": _built_in("WorkgroupId"),
    "gpu.global_id": _built_in("GlobalInvocationId"),
    "gpu.grid_dim": _built_in("NumWorkgroups"),
    "gpu.block_dim": lambda e, op: e.constant(INDEX, e.case.launch.workgroup[axis_of(op)]),
    "gpu.barrier": _barrier,
}
