"""The ids of an invocation that stands for all those of a launch."""

from collections.abc import Iterator, Sequence
from itertools import product

from spvcheck.ir.kernel import Launch
from spvcheck.semantics.symbolic.evaluation import evaluate, ordered
from spvcheck.semantics.symbolic.smt import Solver
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, all_of, constant, variable

WIDTH = 32
"""Of ids, and of addresses in shared memory."""
MOST_QUERIES, EFFORT = 100, 400_000
"""For settling conditions on the ids."""


class AnyPosition:
    def __init__(self, launch: Launch, name: str) -> None:
        self.launch = launch
        self.counts: dict[Term, int] = {}
        """For each variable, how many values it may have."""
        self.thread = self._ids(f"{name} thread", launch.workgroup)
        self.group = self._ids(f"{name} group", launch.groups)
        self.exists = all_of(one.zext(WIDTH).ult(n) for one, n in self.counts.items() if n & n - 1)
        self._solver = Solver(EFFORT)
        self._decides: dict[Term, bool] = {}
        self._possible: dict[Term, bool] = {}

    def workgroup(self, group: Sequence[Term]) -> Iterator[dict[Term, Term]]:
        """The values of the variables in each invocation of a workgroup."""
        for thread in product(*map(range, self.launch.workgroup)):
            ids = zip(
                (*self.thread, *self.group), (*(constant(n, WIDTH) for n in thread), *group), strict=True
            )
            yield {one: id.zext(one.width) for own, id in ids for one in ordered([own]) if one in self.counts}

    def decides(self, condition: Term) -> bool:
        """Whether it depends on the ids alone."""
        for term in ordered([condition], self._decides):
            is_free = term.op in ("variable", "element", "opaque")
            self._decides[term] = term in self.counts if is_free else all(map(self._decides.get, term.args))
        return self._decides[condition]

    def settled(self, condition: Term, reached: Term) -> Term:
        """A constant, if the condition is the same in all invocations that reach it."""
        if condition.known is not None or not self.decides(condition):
            return condition
        given = reached if self.decides(reached) else TRUE
        if not self._is_possible(given & condition):
            return FALSE
        return condition if self._is_possible(given & ~condition) else TRUE

    def _is_possible(self, claim: Term) -> bool:
        if claim not in self._possible:
            terms = ordered([claim])
            if any(evaluate(terms, end)[claim] for end in (lambda _: 0, lambda one: self.counts[one] - 1)):
                return True
            if len(self._possible) >= MOST_QUERIES:
                return True
            self._possible[claim] = self._solver.check(self.exists & claim, abstract=True).result != "unsat"
        return self._possible[claim]

    def _ids(self, name: str, sizes: Sequence[int]) -> list[Term]:
        ids = []
        for axis, size in enumerate(sizes):
            if size == 1:
                ids.append(constant(0, WIDTH))
            else:
                self.counts[one := variable(f"{name} {axis}", (size - 1).bit_length())] = size
                ids.append(one.zext(WIDTH))
        return ids
