"""The reference's lowering of branches, loops, calls, and the ops of a launch. Calls are inlined."""

from collections.abc import Iterable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from spvcheck.ir.builtin import I32, INDEX, VectorType
from spvcheck.ir.kernel import extents
from spvcheck.ir.program import Operation, Region, Value
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.reference.assembler import enum
from spvcheck.reference.emitting.emission import Emission, Lanes, Row, attribute
from spvcheck.reference.emitting.integer_ops import PREDICATES
from spvcheck.reference.emitting.scalars import Scalar, holder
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
    "scf.if": _if,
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
