"""Asking z3 whether a term can be true.

Products and quotients are what z3 cannot compare bit by bit. So a query may leave them free, bound only by
the lemma that equal operands give equal results. Uninterpreted functions are always treated so.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, permutations
from typing import Any, Literal

from spvcheck.semantics.symbolic.evaluation import Values, evaluate, ordered
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, all_of

BACKSTOP_SECONDS = 120
"""A last resort. z3's resource limit ends a query long before, at the same point on every machine."""
MOST_LEMMAS = 200
"""For each function."""

_LOGICAL = {"and": "and", "or": "or", "xor": "xor", "eq": "="}
_TESTS = {"eq": "=", "ult": "bvult", "slt": "bvslt"}


@dataclass(frozen=True)
class Satisfiability:
    result: Literal["sat", "unsat", "unknown"]
    model: dict[Term, int] | None = None
    """For every variable of the claim and each element that it reads, if it can be true."""


class Solver:
    """Its queries share `effort`, in z3's units. `samples` show which terms may well be equal."""

    def __init__(self, effort: int, samples: Sequence[Values] = ()) -> None:
        self.effort, self._samples = effort, samples

    def check(self, claim: Term, *, abstract: bool = False, share: float = 1.0) -> Satisfiability:
        """With `abstract`, only "unsat" is certain."""
        if claim is TRUE or claim is FALSE:
            return Satisfiability("sat", {}) if claim is TRUE else Satisfiability("unsat")
        if (limit := int(self.effort * share)) <= 0:
            return Satisfiability("unknown")
        import z3

        # A context of its own keeps an answer from depending on earlier queries.
        context = z3.Context()
        # SimpleSolver is faster on abstracted queries, and QF_BV on those with real arithmetic.
        terms = ordered([claim])
        has_arrays = any(term.op == "element" for term in terms)
        logic = "QF_UFBV" if has_arrays else "QF_BV"
        solver = z3.SimpleSolver(ctx=context) if abstract else z3.SolverFor(logic, ctx=context)
        solver.from_string(script(claim & all_of(self._lemmas(terms)), abstract=abstract))
        solver.set(rlimit=limit, timeout=1000 * BACKSTOP_SECONDS, ctrl_c=False)
        result, statistics = solver.check(), solver.statistics()
        self.effort -= int(statistics.get_key_value("rlimit count"))
        if result != z3.sat:
            return Satisfiability("unsat" if result == z3.unsat else "unknown")
        model = solver.model()
        found = {one.name(): model[one].as_long() for one in model.decls() if z3.is_bv(model[one])}
        variables = {one: found.get(one.name, 0) for one in terms if one.op == "variable"}
        return Satisfiability("sat", _with_elements(variables, terms, model) if has_arrays else variables)

    def _lemmas(self, terms: Sequence[Term]) -> Iterator[Term]:
        """Facts about products, quotients and uninterpreted functions. All are true of the real ones."""
        groups: dict[tuple[str, str], list[Term]] = defaultdict(list)
        for term in terms:
            if term.op == "opaque" or is_hard(term):
                groups[term.op, term.name].append(term)
            if term.op in ("udiv", "urem"):
                dividend, divisor = term.args
                yield ~dividend.ult(term)
                yield divisor.eq(0) | term.ult(divisor) if term.op == "urem" else TRUE
        for group in groups.values():
            lemmas = (self._congruence(a, b) for a, b in combinations(group, 2))
            yield from islice((lemma for lemma in lemmas if lemma is not None), MOST_LEMMAS)
        steps = (self._next_quotient(a, b) for a, b in permutations(groups["udiv", ""], 2))
        yield from islice((lemma for lemma in steps if lemma is not None), MOST_LEMMAS)

    def _next_quotient(self, a: Term, b: Term) -> Term | None:
        """A quotient that rounds up is mostly computed from a neighbour of its dividend."""
        pairs = ((sample.get(a), sample.get(b)) for sample in self._samples)
        if a.width != b.width or all(
            x is not None and y is not None and x - y not in (0, 1) for x, y in pairs
        ):
            return None
        (dividend, divisor), (lesser, other) = a.args, b.args
        follows = dividend.eq(lesser + 1) & ~dividend.eq(0) & divisor.eq(other) & ~divisor.eq(0)
        return ~follows | a.eq(b + (dividend % divisor).eq(0).zext(a.width))

    def _congruence(self, a: Term, b: Term) -> Term | None:
        if a.op == "opaque":
            if [x.width for x in a.args] != [x.width for x in b.args]:
                return None
            width = a.width
        else:
            # The low bits of a product depend on those of its factors alone.
            width = (min if a.op == "mul" else max)(a.width, b.width)
        for sample in self._samples:
            ours, theirs = sample.get(a), sample.get(b)
            if ours is not None and theirs is not None and (ours - theirs) % (1 << width):
                return None

        def same(x: Term, y: Term) -> Term:
            return x.eq(y) if a.op == "opaque" else x.zext(width).eq(y.zext(width))

        alike = all_of(map(same, a.args, b.args))
        if a.op == "mul" or a.name.startswith(("addf", "mulf")):
            alike |= all_of(map(same, a.args, b.args[::-1]))
        return ~alike | same(a, b)


def _with_elements(variables: dict[Term, int], terms: Sequence[Term], model: Any) -> dict[Term, int]:
    import z3

    found, arrays = dict(variables), {one.name(): one for one in model.decls()}

    def read(term: Term) -> int:
        if term not in found and term.name in arrays:
            address = (z3.BitVecVal(one.number, one.width, model.ctx) for one in term.args)
            found[term] = model.eval(arrays[term.name](*address), model_completion=True).as_long()
        return found.setdefault(term, 0)

    evaluate(terms, read)
    return found


def is_hard(term: Term) -> bool:
    """A small constant factor is only a few additions."""
    factor = term.args[1].known if term.op == "mul" else None
    return term.op in ("mul", "udiv", "urem") and (factor is None or factor.bit_count() > 4)


def script(claim: Term, *, abstract: bool = False) -> str:
    """In SMT-LIB, where a term of one bit is a Bool."""
    names: dict[Term, str] = {}
    declarations, bindings = [], []

    def vector(term: Term) -> str:
        if term.op == "constant":
            return f"(_ bv{term.number} {term.width})"
        return f"(ite {names[term]} #b1 #b0)" if term.width == 1 else names[term]

    for number, term in enumerate(ordered([claim])):
        if term.op == "constant":
            names[term] = vector(term) if term.width > 1 else "true" if term.number else "false"
            continue
        names[term] = f"t{number}"
        natural, vectors = [names[arg] for arg in term.args], [vector(arg) for arg in term.args]
        if term.op == "ite":
            text = f"(ite {' '.join(natural)})"
        elif term.op in _LOGICAL and term.args[0].width == 1:
            text = f"({_LOGICAL[term.op]} {' '.join(natural)})"
        elif term.op in _TESTS:
            text = f"({_TESTS[term.op]} {' '.join(vectors)})"
        else:
            if term.op in ("variable", "opaque") or (abstract and is_hard(term)):
                text = f"|{term.name}|" if term.op == "variable" else f"free{number}"
                declarations.append(f"(declare-const {text} (_ BitVec {term.width}))")
            elif term.op == "element":
                text = f"(|{term.name}| {' '.join(vectors)})"
                address = " ".join(f"(_ BitVec {arg.width})" for arg in term.args)
                declarations.append(f"(declare-fun |{term.name}| ({address}) (_ BitVec {term.width}))")
            else:
                text = _operation(term, vectors)
            text = f"(= {text} #b1)" if term.width == 1 else text
        bindings.append(f"(let ((t{number} {text}))")
    return "\n".join(
        [*dict.fromkeys(declarations), "(assert", *bindings, names[claim], ")" * (len(bindings) + 1)]
    )


def _operation(term: Term, operands: Sequence[str]) -> str:
    match term.op:
        case "extract":
            return f"((_ extract {term.number + term.width - 1} {term.number}) {operands[0]})"
        case "sext":
            return f"((_ sign_extend {term.width - term.args[0].width}) {operands[0]})"
        case "concat":
            return f"(concat {' '.join(reversed(operands))})"
        case "udiv":
            zero = f"(_ bv0 {term.width})"
            return f"(ite (= {operands[1]} {zero}) {zero} (bvudiv {' '.join(operands)}))"
    return f"(bv{term.op} {' '.join(operands)})"
