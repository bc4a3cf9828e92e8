"""Selections, loops, branches and calls in the functions of a generated module. Every loop ends."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from spvcheck.ir.builtin import I1, IntegerType, Type
from spvcheck.ir.program import Block, Operation, Value, types_of
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.spirv_dialect import CooperativeMatrixType
from spvcheck.semantics.ops.branches import Edge
from spvcheck.semantics.ops.spirv_branches import CONTROLS, branch, switch
from spvcheck.strategies.module_builder import spirv
from spvcheck.strategies.module_expressions import Expressions
from spvcheck.strategies.module_memory import pointee
from spvcheck.strategies.module_values import UnsuitableError
from spvcheck.strategies.spirv_instances import edge_numbers

MOST_DEPTH = 2
_MOST_ITERATIONS = 3


class _Merge(NamedTuple):
    """The block after a construct. Values reach it as its arguments, or through variables."""

    label: str
    types: Sequence[Type]
    variables: Sequence[Value]
    yielded: list[Value]
    """Values of the header that are used after the construct."""


class Control(Expressions):
    depth: int
    in_region: bool
    may_return: bool
    results: list[Type] | None
    """Those of the function, once a return has fixed them."""
    callees: list[Operation]

    @abstractmethod
    def statements(self, *counts: int) -> None:
        """Writes one of these numbers of them."""

    @contextmanager
    def nested(self) -> Iterator[None]:
        outer = self.pointers, self.variables
        self.pointers, self.variables = list(self.pointers), []
        with super().nested():
            yield
        self.pointers, self.variables = outer

    @contextmanager
    def _construct(self, name: str, *, carries: bool = True) -> Iterator[_Merge]:
        """Only a kernel may branch without a merge instruction."""
        if self.depth == MOST_DEPTH:
            raise UnsuitableError
        b, structured = self.b, self.in_region or not self.kernel or self.rarely(2)
        types = [self.any_type() for _ in self.some(0, 1, 1, 2)] if carries else []
        if not self._has_results(structured) or self.rarely(4):
            merge = _Merge(b.label(), (), [self.cell(one, "Function") for one in types], [])
        else:
            merge = _Merge(b.label(), types, (), [])
        outer, state = (b.blocks, b.head, b.ops), (self.depth, self.in_region, self.uniform)
        if structured:
            b.blocks, b.head, b.ops = [], Block(), []
        self.depth, self.in_region, self.uniform = self.depth + 1, structured, self.invocations == 1
        returns = self.results
        with self.nested():
            yield merge
        self.depth, self.in_region, self.uniform = state
        self.uniform &= self.invocations == 1 or (returns is None and self.results is None)
        results = (*b.start(merge.label, merge.types), *merge.yielded * self._has_results(structured))
        if structured:
            b.end(spirv("mlir.merge", results))
            region, results = tuple(b.blocks), tuple(b.value(one.type) for one in results)
            b.blocks, b.head, b.ops = outer
            hint = {f"{name}_control": self.pick(CONTROLS[name]) if self.rarely(3) else None}
            b.ops.append(replace(spirv(f"mlir.{name}", (), results, **hint), regions=(region,)))
        for result in results:
            self.computed(result)

    def _has_results(self, structured: bool) -> bool:
        return not structured or self.knows("spirv.mlir.selection -> i32")

    def _to(self, merge: _Merge) -> Edge:
        for pointer in merge.variables:
            self.store(pointer, self.supply(pointee(pointer)))
        return Edge(merge.label, tuple(map(self.supply, merge.types)))

    def _end(self, terminator: Operation) -> None:
        self.settle()
        self.b.end(terminator)

    def _conditional(self, condition: Value, first: Edge, second: Edge) -> Operation:
        weights = self.pick(((1, 2), (0, 1), (100, 1))) if self.rarely(10) else ()
        return branch(first, second, condition=[condition], weights=weights)

    def _new_edge(self) -> Edge:
        """To a block that is yet to be written."""
        return Edge(self.b.label(), tuple(self.supply(self.flat_type()) for _ in range(self.rarely(6))))

    def _start(self, edge: Edge) -> tuple[Value, ...]:
        arguments = self.b.start(edge.label, types_of(edge.values))
        for one in arguments:
            self.computed(one)
        return arguments

    def _arm(
        self, edge: Edge, merge: _Merge, *, returns: bool = False, following: Edge | None = None
    ) -> None:
        with self.nested():
            self._start(edge)
            self.statements(0, 1, 1, 2)
            if returns:
                self.return_()
            else:
                self._end(branch(following or self._to(merge)))

    def return_(self) -> None:
        """Of the value that waits to be used, if this is the first return."""
        if self.results is None:
            returnable = [one.type for one in self.unused if not isinstance(one.type, CooperativeMatrixType)]
            gives = self.role == "plain" and not self.rarely(8)
            self.results = (returnable[-1:] or [self.flat_type()]) if gives else []
        values = list(map(self.supply, self.results))
        self._end(spirv("ReturnValue" if values else "Return", values))

    def selection(self) -> None:
        """With one arm or two. One of them may return."""
        condition = self.condition()
        with self._construct("selection") as merge:
            arms = [self._new_edge() for _ in self.some(1, 2, 2)]
            first, second = self.shuffled([*arms, *([] if arms[1:] else [self._to(merge)])])
            self._end(self._conditional(condition, first, second))
            returning = self.pick(arms) if self.may_return and self.rarely(4) else None
            for edge in arms:
                self._arm(edge, merge, returns=edge is returning)

    def several_returns(self) -> None:
        """Ends a function with a selection whose arms both return."""
        condition = self.condition()
        with self._construct("selection", carries=False) as merge:
            if self.in_region and not self.rarely(12):
                raise UnsuitableError  # A merge block that nothing reaches is unusual.
            arms = self._new_edge(), self._new_edge()
            self._end(self._conditional(condition, *arms))
            for edge in arms:
                self._arm(edge, merge, returns=True)
        if self.b.ops and self.rarely(2):
            self.return_()
        elif self.b.ops:
            self.next_block()  # The dialect has no Unreachable in a function's first block.
            self.b.end(spirv("Unreachable"))

    def conditional_store(self) -> None:
        """Each arm does nothing but store, mostly through the same pointer."""
        type, b = self.any_type(), self.b
        condition, pointer, values = self.condition(), self.cell(type), (self.supply(type), self.supply(type))
        pointers = pointer, self.cell(type) if self.rarely(8) else pointer
        operands = self.memory_operands(pointer, 4)
        with self._construct("selection", carries=False) as merge:
            arms = Edge(b.label(), ()), Edge(b.label(), ())
            b.end(self._conditional(condition, *self.shuffled(arms)))
            for edge, *stored in zip(arms, pointers, values, strict=True):
                b.start(edge.label)
                b.ops.append(spirv("Store", stored, (), **({} if self.rarely(8) else operands)))
                b.end(branch(Edge(merge.label, ())))

    def switch(self) -> None:
        """Cases may share a block, fall through to the next, or go straight to the merge block."""
        if not self.knows("spirv.Switch"):
            raise UnsuitableError
        type = self.integer_type()
        assert isinstance(type, IntegerType)
        selector = self.supply(type)
        if self.rarely(2):
            selector = self.b.emit("BitwiseAnd", type, selector, self.exactly(type, 3))
        numbers = list(
            dict.fromkeys(
                self.pick((0, 1, 2, 3, self.pick(edge_numbers(type)))) for _ in self.some(0, 2, 2, 3, 4)
            )
        )
        with self._construct("selection") as merge:
            out = self._to(merge) if self.rarely(2) else None
            default = out if out and self.rarely(2) else self._new_edge()
            cases: list[Edge] = []
            for _ in numbers:
                others = [*cases[-1:], *filter(None, [out])]
                cases.append(self.pick(others) if others and self.rarely(4) else self._new_edge())
            self._end(switch(selector, default, dict(zip(map(int, numbers), cases, strict=True))))
            arms = [one for one in dict.fromkeys(cases) if one is not out]
            for edge, after in zip(arms, [*arms[1:], None], strict=False):
                falls = after and after is cases[cases.index(edge) + cases.count(edge)] and not after.values
                returns = self.may_return and self.rarely(8)
                self._arm(edge, merge, returns=returns, following=after if falls and self.rarely(3) else None)
            if default is not out:
                self._arm(default, merge)

    def loop(self) -> None:
        """It counts up to a small bound, and tests that before its body or after it."""
        b, type = self.b, self.integer_type()
        bound = self.exactly(type, self.pick((2, 0, 1, _MOST_ITERATIONS)))
        if self.rarely(2):
            bound = b.emit("BitwiseAnd", type, self.unknown(type), self.exactly(type, _MOST_ITERATIONS))
        initial = self.exactly(type, 0), *(self.supply(self.any_type()) for _ in self.some(0, 1, 1, 2))
        header, tests_first = b.label(), not self.rarely(3)
        with self._construct("loop", carries=self.rarely(2)) as merge:
            b.end(branch(Edge(header, initial)))
            counter, *carried = b.start(header, types_of(initial))
            self.visible.append(counter)
            self.visible += carried
            merge.yielded.extend(carried)
            body = self._new_edge()
            if tests_first:
                self._end(self._conditional(b.emit("SLessThan", I1, counter, bound), body, self._to(merge)))
            else:
                self._end(branch(body))
            following = self._loop_body(body, carried, merge)
            advanced = b.emit("IAdd", type, counter, self.exactly(type, 1))
            back = Edge(header, (advanced, *following))
            if tests_first:
                self._end(branch(back))
            else:
                self._end(self._conditional(b.emit("SLessThan", I1, advanced, bound), back, self._to(merge)))

    def _loop_body(self, body: Edge, carried: Sequence[Value], merge: _Merge) -> Sequence[Value]:
        """Leaves the continue block open, and gives the values for the next iteration."""
        b, may_return = self.b, self.may_return

        def work() -> None:
            self._start(body)
            self.unused += carried
            self.statements(1, 1, 2)

        if self.rarely(3):
            self.may_return = False  # The body is the continue construct, which nothing may leave.
            work()
            self.may_return = may_return
            return [self.supply(one.type) for one in carried]
        latch = b.label()
        with self.nested():
            work()
            if self.rarely(2):
                condition, rest = self.condition(), self._new_edge()
                away = (
                    self._to(merge)
                    if self.rarely(2)
                    else Edge(latch, tuple(map(self.supply, types_of(carried))))
                )
                self.b.end(self._conditional(condition, *self.shuffled([away, rest])))
                self._start(rest)
                self.statements(0, 1)
            self._end(branch(Edge(latch, tuple(map(self.supply, types_of(carried))))))
        return b.start(latch, types_of(carried))

    def next_block(self) -> None:
        """A branch to a block that has no other predecessor."""
        if self.in_region and not self.may_return:
            raise UnsuitableError
        edge = Edge(self.b.label(), tuple(self.supply(self.any_type()) for _ in self.some(0, 1, 2)))
        self.b.end(branch(edge))
        self._start(edge)

    def call(self, callee: Operation | None = None) -> None:
        """A pointer that is passed is a variable or an argument, and is passed only once."""
        callee = callee or self.pick(self.callees)
        inputs, results = function_type(callee)
        operands = list(map(self.supply, inputs))
        values = list(map(self.b.value, results))
        self.b.ops.append(spirv("FunctionCall", operands, values, callee=f"@{callee.symbol}"))
        for value in values:
            self.computed(value)
