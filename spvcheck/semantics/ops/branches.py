"""Branches between blocks.

A kernel's functions have one block each. Further blocks stand in an `scf.execute_region`, which
`semantics.function_blocks` takes out of a function's body and puts back.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, count
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from spvcheck.ir import cfg
from spvcheck.ir.attribute_values import SEGMENTS
from spvcheck.ir.builtin import I1, I32, INDEX, Type
from spvcheck.ir.kernel import is_returnable
from spvcheck.ir.printer import REGION
from spvcheck.ir.program import Attributes, Block, Operation, Region, Value, listed, types_of
from spvcheck.semantics.ops.attributes import Integers
from spvcheck.semantics.ops.control import YIELD, advanced, any_values, arrow, carried_types
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.semantics.ops.integers import choose
from spvcheck.semantics.ops.interfaces import Builder, Evaluator, Machine, Prover, either, held
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import type_list
from spvcheck.semantics.symbolic.terms import FALSE, Term

MOST_BLOCKS = 256

_SEGMENTS = Integers((SEGMENTS, "operand_segment_sizes"), "array<i32: {}>")
_WEIGHTS = Integers(("branch_weights",), "array<i32: {}>")


class Edge(NamedTuple):
    label: str
    values: tuple[Value, ...]


class _Segments:
    """Of a conditional branch: how many operands each successor takes, and then their weights, if any."""

    names = (*_SEGMENTS.names, *_WEIGHTS.names)

    def of(self, op: Operation) -> tuple[int, ...]:
        return (*_SEGMENTS.of(op)[1:3], *_WEIGHTS.of(op))

    def written(self, value: Sequence[int], results: Sequence[Type]) -> Attributes:
        weights = _WEIGHTS.written(value[2:], results) if value[2:] else ()
        return (*_SEGMENTS.written((1, *value[:2]), results), *weights)


def edges(terminator: Operation) -> list[Edge]:
    """None for a terminator that leaves its region. Of two, the first is taken if operand 0 is true."""
    operands = terminator.operands
    bounds = [0, len(operands)]
    if len(terminator.successors) > 1:
        bounds = list(accumulate(_SEGMENTS.of(terminator)[:3]))
    return [
        Edge(label, operands[bounds[at] : bounds[at + 1]]) for at, label in enumerate(terminator.successors)
    ]


def branch(*targets: Edge, condition: Sequence[Value] = (), weights: Sequence[int] = ()) -> Operation:
    """To one block, or on a condition to one of two."""
    operands = [*condition, *(value for edge in targets for value in edge.values)]
    sizes = [len(edge.values) for edge in targets]
    op = (_COND_BR if condition else _BR).make(operands, (), [*sizes, *weights])
    return replace(op, successors=tuple(edge.label for edge in targets))


def exits(region: Region) -> list[Block]:
    """The blocks that yield the region's results."""
    return [block for block in region if block.ops[-1].name == YIELD]


def _spell_edges(op: Operation) -> str:
    return listed(
        label + (f"({listed(values)} : {type_list(values)})" if values else "") for label, values in edges(op)
    )


def _spell_conditional(op: Operation) -> str:
    weights = f" weights([{listed(_WEIGHTS.of(op))}])" if _WEIGHTS.of(op) else ""
    return f"{op.operands[0]}{weights}, {_spell_edges(op)}"


def _verify(op: Operation) -> bool:
    """No memref passes between blocks or out of them."""
    (region,) = op.regions
    takes = {block.label: types_of(block.arguments) for block in region[1:]}
    return (
        0 < len(region) <= MOST_BLOCKS
        and not (op.operands or region[0].arguments)
        and all(is_returnable(value) for block in region for value in (*block.arguments, *block.yields))
        and all(types_of(block.yields) == types_of(op.results) for block in exits(region))
        and all(
            takes.get(label) == types_of(values) for one in region for label, values in edges(one.ops[-1])
        )
    )


@dataclass(frozen=True)
class _Logic:
    """What differs between masks of trials and terms."""

    may_hold: Callable[[Any], bool]
    select: Callable[[Any, Array, Array], Array]
    truth: Callable[[Any, Array], Any]
    """From where a branch runs, and its operand, to where that is true."""
    grant: Callable[[Any], Any]
    """From where a loop wants one more iteration to where it gets it."""


class _Execution:
    """One run of a region. Each pass over a loop's blocks runs them for all the inputs that wait there."""

    def __init__(self, m: Evaluator, op: Operation, logic: _Logic) -> None:
        self._m, self._logic, self._region = m, logic, op.regions[0]
        self._live_out = cfg.live_out(self._region)
        self._waiting: dict[str, tuple[Any, list[Array]]] = {op.entry.label: (m.active, [])}
        self._have_run: set[str] = set()
        self._results = [m.allocate(result.type) for result in op.results]

    def results(self) -> list[Array]:
        for blocks in cfg.components(self._region):
            labels = [block.label for block in blocks]
            while not self._waiting.keys().isdisjoint(labels):
                for block in blocks:
                    if block.label in self._waiting:
                        self._run(block, *self._waiting.pop(block.label))
                self._repeat([label for label in labels if label in self._waiting])
        return self._results

    def _repeat(self, labels: list[str]) -> None:
        if labels:
            again = {label: self._waiting.pop(label) for label in labels}
            granted = self._logic.grant(reduce(or_, (where for where, _ in again.values())))
            for label, (where, arguments) in again.items():
                self._enter(label, where & granted if labels[1:] else granted, arguments)

    def _run(self, block: Block, where: Any, arguments: list[Array]) -> None:
        m, end = self._m, block.ops[-1]
        kept = filter(is_returnable, self._live_out[block.label]) if block.label in self._have_run else ()
        earlier = {value: m.values[value] for value in kept}
        operands = m.run((block,), arguments, where)
        sides = [where] * len(end.successors)
        if len(sides) > 1:
            taken = self._logic.truth(where, operands[0])
            sides = [where & taken, where & ~taken]
        for (label, values), side in zip(edges(end), sides, strict=True):
            self._enter(label, side, [m.values[value] for value in values])
        if end.name == YIELD:
            self._results = self._merged(where, operands, self._results)
        elif not sides:
            m.undefined(where)
        # Inputs that have left a loop keep the values of their last iteration.
        m.values.update((one, self._logic.select(where, m.values[one], old)) for one, old in earlier.items())
        self._have_run.add(block.label)

    def _enter(self, label: str, where: Any, arguments: list[Array]) -> None:
        if not self._logic.may_hold(where):
            return
        if label in self._waiting:
            others, theirs = self._waiting[label]
            where, arguments = where | others, self._merged(where, arguments, theirs)
        self._waiting[label] = where, arguments

    def _merged(self, where: Any, new: Sequence[Array], old: Sequence[Array]) -> list[Array]:
        return [self._logic.select(where, yes, no) for yes, no in zip(new, old, strict=True)]


def _execute(m: Machine, op: Operation) -> list[Array]:
    def truth(where: Array, condition: Array) -> Array:
        return m.demanded(choose(where, condition, np.zeros_like(condition))).astype(bool)

    return _Execution(m, op, _Logic(lambda where: where.any(), choose, truth, m.iterate)).results()


def _prove(m: Prover, op: Operation) -> list[Array]:
    def truth(where: Term, condition: Array) -> Any:
        return m.demanded(either(where, condition, held(FALSE)))[0]

    return _Execution(
        m, op, _Logic(lambda where: where is not FALSE, either, truth, m.iterations())
    ).results()


_Step = Callable[..., Operation]
"""From the values that are carried so far to the terminator of the current block."""


class _GraphBuilder:
    """Passes values of some types from block to block. A block is built inside one that dominates it."""

    def __init__(self, b: Builder, types: Sequence[Type]) -> None:
        self._b, self._types = b, types
        self._labels: Iterator[str] = (f"^bb{number}" for number in count())
        self._blocks: list[Block] = []

    def region(self, start: Sequence[Value]) -> Region:
        self._block((), lambda: self._flow(self._b.pick((1, 1, 2)), *start))
        return cfg.relabelled(cfg.reachable(tuple(self._blocks[::-1])))

    def _block(self, arguments: Sequence[Type], finish: _Step, label: str = "") -> str:
        label, ends = label or next(self._labels), list[Operation]()

        def end(*values: Value) -> Sequence[Value]:
            ends.append(finish(*values))
            return ()

        (block,) = self._b.region(arguments, end, YIELD)
        self._blocks.append(Block(block.arguments, (*block.body, *ends), label))
        return label

    def _flow(self, steps: int, *values: Value) -> Operation:
        if not steps:
            return Operation(YIELD, values)
        shapes = [self._choice, self._loop, self._choice, self._early_exit, self._jump]
        return self._b.pick(shapes)(lambda *later: self._flow(steps - 1, *later), values)

    def _changed(self, values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(self._b.pick((one, self._b.value(one.type), self._b.value(one.type))) for one in values)

    def _jump(self, rest: _Step, values: Sequence[Value]) -> Operation:
        return branch(Edge(self._block(self._types, rest), self._changed(values)))

    def _choice(self, rest: _Step, values: Sequence[Value]) -> Operation:
        """Either side may go straight to the join."""
        join = self._block(self._types, rest)

        def side() -> Edge:
            if self._b.pick((False, False, True)):
                return Edge(join, self._changed(values))
            return Edge(self._block((), lambda: branch(Edge(join, self._changed(values)))), ())

        return branch(side(), side(), condition=[self._b.value(I1)])

    def _early_exit(self, rest: _Step, values: Sequence[Value]) -> Operation:
        b = self._b
        going_on = Edge(self._block(self._types, rest), self._changed(values))
        if b.offers(_UNREACHABLE.name) and b.pick((False, False, True)):
            condition = b.emit("arith.cmpi", [b.value(I32), b.constant(I32, 7)], [I1], "eq")
            leaving = self._block((), lambda: _UNREACHABLE.make((), ()))
        else:
            condition = (b.value(I1),)
            leaving = self._block((), lambda: Operation(YIELD, tuple(any_values(b, self._types))))
        return branch(Edge(leaving, ()), going_on, condition=condition)

    def _loop(self, rest: _Step, values: Sequence[Value]) -> Operation:
        """It tests first or last. Values of one type may trade places, as those of phis do all at once."""
        b, header = self._b, next(self._labels)
        type_ = b.pick((I32, INDEX))
        start, limit = b.value(type_, (0, 1)), b.value(type_, (0, 4))

        def again(counter: Value, carried: Sequence[Value]) -> Edge:
            later = [b.pick((one, advanced(b, one, counter), advanced(b, one, counter))) for one in carried]
            if types_of(later[::-1]) == types_of(later) and b.pick((False, True)):
                later.reverse()
            return Edge(header, (*b.emit("arith.addi", [counter, b.constant(type_, 1)], [type_]), *later))

        def test(counter: Value, *carried: Value) -> Operation:
            if b.pick((True, False)):
                repeat = Edge(self._block((), lambda: branch(again(counter, carried))), ())
            else:
                repeat = again(counter, carried)
            leave = Edge(self._block((), lambda: rest(*carried)), ())
            return branch(repeat, leave, condition=b.emit("arith.cmpi", [counter, limit], [I1], "slt"))

        return branch(Edge(self._block([type_, *self._types], test, header), (start, *values)))


def _build(b: Builder, op: OpDef) -> None:
    """Now and then as the body of a callee, which may then have several returns."""

    def emit(start: Sequence[Value]) -> Sequence[Value]:
        region = _GraphBuilder(b, types_of(start)).region(start)
        return b.emit(op.name, [], types_of(start), regions=[region])

    if b.offers("func.call") and b.pick((False, False, True)):
        types = [*carried_types(b, (1,)), I1, I32]
        callee = b.function(types, lambda first, *_: emit([first]))
        b.emit("func.call", any_values(b, types), types[:1], callee)
    else:
        emit(any_values(b, [*carried_types(b, (1, 2, 1, 0)), *b.pick(((), (), (INDEX,)))]))


def _features(op: Operation) -> list[str]:
    found = {"a loop": cfg.has_loop(op.regions[0]), "several exits": len(exits(op.regions[0])) > 1}
    return [name for name, holds in found.items() if holds]


_BR = OpDef("cf.br", _spell_edges, lambda op: len(op.successors) == 1)
_COND_BR = OpDef(
    "cf.cond_br",
    _spell_conditional,
    lambda op: op.operands[0].type == I1 and sum(_SEGMENTS.of(op)[:3]) == len(op.operands),
    attribute=_Segments(),
)
_UNREACHABLE = OpDef("ub.unreachable", lambda op: "", since=22)

BLOCKS = OpDef(
    "scf.execute_region",
    lambda op: f"{arrow(op)} {REGION}".lstrip(),
    _verify,
    _build,
    _execute,
    _prove,
    "control",
    controls=lambda op: [block.yields[0] for block in op.blocks if len(block.ops[-1].successors) > 1],
    unstructured=True,
    stands_for="cf.br",
    features=_features,
    uses=1,
    passes=("inline", "canonicalize"),
)

OPS = [BLOCKS, _BR, _COND_BR, _UNREACHABLE]
