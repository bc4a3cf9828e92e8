"""Branches, loops and calls."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from spvcheck.ir.builtin import I1, I32, INDEX, FloatType, IndexType, IntegerType, Type
from spvcheck.ir.kernel import is_returnable, scalar_of
from spvcheck.ir.printer import FIRST_REGION, REGION, REGION_WITH_ARGUMENTS
from spvcheck.ir.program import Attributes, Operation, Region, Value, listed, signature, types_of
from spvcheck.semantics.ops.attributes import Integers, Variant
from spvcheck.semantics.ops.definition import Bits, Form, OpDef, moving, wrap
from spvcheck.semantics.ops.integers import choose
from spvcheck.semantics.ops.interfaces import Builder, Machine, Prover, either, held
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import type_list
from spvcheck.semantics.symbolic.bitvectors import wraps
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, any_of

_UNSIGNED = Variant("unsignedCmp", {"": None, "unsigned": ""})
_INTEGER_LOOPS = Form("integer loops", 17, "scf.for %k = %x to %x step %x : i32 {\n}")
_UNSIGNED_LOOPS = Form("unsigned loops", 22, "scf.for unsigned %k = %x to %x step %x : i32 {\n}")
_CASES = Integers(("cases",))
YIELD = "scf.yield"


def carried_types(b: Builder, counts: Sequence[int]) -> list[Type]:
    return [b.shaped(b.scalar()) for _ in range(b.pick(counts))]


def any_values(b: Builder, types: Sequence[Type]) -> list[Value]:
    return [b.value(type_) for type_ in types]


def _merge(where: Array, new: Sequence[Array], old: Sequence[Array]) -> list[Array]:
    if where.all():
        return list(new)
    return [choose(where, yes, no) for yes, no in zip(new, old, strict=True)]


def arrow(op: Operation) -> str:
    return f" -> ({type_list(op.results)})" if op.results else ""


def bindings(names: Sequence[Value], values: Sequence[Value]) -> str:
    return listed(f"{name} = {value}" for name, value in zip(names, values, strict=True))


def _build_if(b: Builder, op: OpDef) -> None:
    types, condition = carried_types(b, (1, 2, 1, 0)), b.value(I1)
    regions = [b.region([], lambda: any_values(b, types), YIELD) for _ in range(2)]
    b.emit(op.name, [condition], types, regions=regions)


def _if(m: Machine, op: Operation, condition: Array) -> list[Array]:
    return _merge(*m.branches(condition, *op.regions))


def _either(when: Term, new: Sequence[Array], old: Sequence[Array]) -> list[Array]:
    return [either(when, yes, no) for yes, no in zip(new, old, strict=True)]


def _prove_if(m: Prover, op: Operation, condition: Array) -> list[Array]:
    (taken,) = m.demanded(condition)
    if taken.known is not None:
        return m.run(op.regions[1 - taken.known], [])
    return _either(taken, m.run(op.regions[0], [], taken), m.run(op.regions[1], [], ~taken))


def _build_switch(b: Builder, op: OpDef) -> None:
    types, cases = carried_types(b, (1, 2, 1, 0)), b.pick(((0, 1), (2,), (3, -1, 1), (), (-2, 0, 2, 1)))
    selector = b.value(INDEX, (-2, 3))
    regions = [b.region([], lambda: any_values(b, types), YIELD) for _ in range(1 + len(cases))]
    b.emit(op.name, [selector], types, cases, regions)


def _spell_switch(op: Operation) -> str:
    results = f" -> {type_list(op.results)}" if op.results else ""
    cases = "".join(f" case {case} {REGION}" for case in _CASES.of(op))
    return f"{op.operands[0]}{results}{cases} default {FIRST_REGION}"


def _switch(m: Machine, op: Operation, selector: Array) -> list[Array]:
    number = Bits(m.demanded(selector), m.width(INDEX)).s
    matches = [np.asarray(number == case, bool) for case in _CASES.of(op)]
    results = m.run(op.regions[0], [], ~np.any([np.zeros(len(number), bool), *matches], axis=0))
    for match, region in zip(matches, op.regions[1:], strict=True):
        results = _merge(match, m.run(region, [], match), results)
    return results


def _prove_switch(m: Prover, op: Operation, selector: Array) -> list[Array]:
    (number,), half = m.demanded(selector), 1 << m.width(INDEX) - 1
    matches = [number.eq(case % (2 * half)) if -half <= case < half else FALSE for case in _CASES.of(op)]
    results = m.run(op.regions[0], [], ~any_of(matches))
    for match, region in zip(matches, op.regions[1:], strict=True):
        results = _either(match, m.run(region, [], match), results)
    return results


def advanced(b: Builder, carried: Value, counter: Value) -> Value:
    """Most often a running sum, in which an iteration too many or a wrong counter shows."""
    scalar = scalar_of(carried.type)
    floating = isinstance(scalar, FloatType)
    name = "arith.addf" if floating else "arith.addi"
    if scalar == I1 or not b.offers(name) or not b.pick((False, True, True)):
        return b.value(carried.type)
    step = counter if counter.type == carried.type else b.value(carried.type)
    return b.emit(name, [carried, step], [carried.type])[0]


def _build_for(b: Builder, op: OpDef) -> None:
    reading = b.pick(op.variants) if b.offers(_UNSIGNED_LOOPS.name) else ""
    counters = (INDEX, *(b.integer(),) * (4 if reading else 1))
    counter = b.pick(counters) if b.offers(_INTEGER_LOOPS.name) else INDEX
    if counter != INDEX and counter.width < 8:  # type: ignore[union-attr]
        counter = I32
    # Most loops are sure to iterate, and some cross the place where the two readings of the counter differ.
    seam = 1 << counter.width - 1 if reading and isinstance(counter, IntegerType) else 0
    crossing = ((seam - 3, seam - 1), (-seam, 3 - seam)) if seam or not reading else ((0, 1), (4, 7))
    ranges = (*b.pick((((0, 1), (2, 5)), crossing, crossing, ((0, 2), (0 if reading else -1, 5)))), (1, 3))
    bounds = [b.value(counter, within) for within in ranges]
    types = [*carried_types(b, (1, 2, 1, 3, 0)), *b.pick(((), (counter,)))]
    start = any_values(b, types)
    body = b.region([counter, *types], lambda at, *carried: [advanced(b, one, at) for one in carried], YIELD)
    b.emit(op.name, [*bounds, *start], types, reading, [body])


def _spell_for(op: Operation) -> str:
    (counter, *carried), (low, high, step, *start) = op.entry.arguments, op.operands
    header = f"{'unsigned ' if _UNSIGNED.of(op) else ''}{counter} = {low} to {high} step {step}"
    header += f" iter_args({bindings(carried, start)}){arrow(op)}" if carried else ""
    return header + ("" if counter.type == INDEX else f" : {counter.type}") + f" {REGION}"


def _for(m: Machine, op: Operation, *operands: Array) -> list[Array]:
    width = m.width(op.operands[0].type)
    unsigned = bool(_UNSIGNED.of(op))
    bounds, carried = [m.demanded(bound) for bound in operands[:3]], list(operands[3:])
    if fixed := all((bound == bound[0]).all() for bound in bounds):
        bounds = [bound[:1] for bound in bounds]  # One row can count for all.
    counter, high, step = (bound if unsigned else Bits(bound, width).s for bound in bounds)
    m.undefined(Bits(bounds[2], width).s <= 0)
    while (running := m.iterate(counter < high, fixed=fixed)).any():
        at = np.repeat(wrap(counter, width), m.trials // len(counter))
        carried = _merge(running, m.run(op.regions[0], [at, *carried], running), carried)
        counter = counter + step
        m.undefined(running & (counter >= 1 << (width if unsigned else width - 1)))
    return carried


def _prove_for(m: Prover, op: Operation, *operands: Array) -> list[Array]:
    (counter,), (high,), (step,) = map(m.demanded, operands[:3])
    carried = list(operands[3:])
    signed, running, grant = not _UNSIGNED.of(op), TRUE, m.iterations()
    m.undefined(step.slt(1))
    results = carried
    while (running := grant(running & (counter.slt(high) if signed else counter.ult(high)))) is not FALSE:
        # The next iteration matters only if this one ran, so it need not choose among the earlier ones.
        carried = m.run(op.regions[0], [held(counter), *carried], running)
        results = _either(running, carried, results)
        m.undefined(running & wraps(Term.__add__, counter, step, signed=signed))
        counter += step
    return results


def _build_while(b: Builder, op: OpDef) -> None:
    """A counter makes it end. The two regions may carry different types."""
    before = carried_types(b, (1, 0, 2))
    after = before if b.pick((True, False)) else carried_types(b, (1, 2))
    start, limit = [b.value(I32, (0, 1)), *any_values(b, before)], b.value(I32, (0, 4))

    def test(counter: Value, *_: Value) -> list[Value]:
        (going,) = b.emit("arith.cmpi", [counter, limit], [I1], "slt")
        if b.pick((False, False, True)):
            (going,) = b.emit("arith.andi", [going, b.value(I1)], [I1])
        return [going, counter, *any_values(b, after)]

    def advance(counter: Value, *_: Value) -> list[Value]:
        return [*b.emit("arith.addi", [counter, b.constant(I32, 1)], [I32]), *any_values(b, before)]

    regions = [b.region([I32, *before], test, "scf.condition"), b.region([I32, *after], advance, YIELD)]
    b.emit(op.name, start, [I32, *after], regions=regions)


def _spell_while(op: Operation) -> str:
    types = signature(types_of(op.operands), types_of(op.results))
    return f"({bindings(op.entry.arguments, op.operands)}) : {types} {REGION} do {REGION_WITH_ARGUMENTS}"


def _while(m: Machine, op: Operation, *start: Array) -> list[Array]:
    carried, running = list(start), m.active
    results = [m.allocate(result.type) for result in op.results]
    while True:
        condition, *passed = m.run(op.regions[0], carried, running)
        results = _merge(running, passed, results)
        going = m.demanded(choose(running, condition, np.zeros_like(condition)))
        running = m.iterate(going.astype(bool))
        if not running.any():
            return results
        carried = m.run(op.regions[1], passed, running)


def _prove_while(m: Prover, op: Operation, *start: Array) -> list[Array]:
    carried, running, grant = list(start), TRUE, m.iterations()
    results = [m.allocate(result.type) for result in op.results]
    while True:
        condition, *passed = m.run(op.regions[0], carried, running)
        results = _either(running, passed, results)
        (going,) = m.demanded(either(running, condition, held(FALSE)))
        if (running := grant(going)) is FALSE:
            return results
        carried = m.run(op.regions[1], passed, running)


def _build_call(b: Builder, op: OpDef) -> None:
    results = carried_types(b, (1, 1, 1, 0, 2) if b.unrestricted else (1,))
    types = [*results, *carried_types(b, (1, 0, 2))]
    operands = any_values(b, types)
    b.emit(op.name, operands, results, b.function(types, lambda *_: any_values(b, results)))


class _Callee:
    names = ("callee", "no_inline", "arg_attrs", "res_attrs")

    def of(self, op: Operation) -> str:
        return op.callee

    def written(self, value: str, results: Sequence[Type]) -> Attributes:
        return (("callee", f"@{value}"),)


def _flows(region: Region, arguments: Sequence[Type], yields: Sequence[Type]) -> bool:
    """Whether it is one block that takes and yields these, and no memref."""
    (block,) = region
    alike = types_of(block.arguments) == arguments and types_of(block.yields) == yields
    return alike and all(map(is_returnable, block.yields))


def _verify_if(op: Operation) -> bool:
    branches = (region for region in op.regions if region or op.results)
    return types_of(op.operands) == [I1] and all(_flows(one, [], types_of(op.results)) for one in branches)


def _verify_switch(op: Operation) -> bool:
    fits = types_of(op.operands) == [INDEX] and len(op.regions) == 1 + len(_CASES.of(op))
    return fits and all(_flows(region, [], types_of(op.results)) for region in op.regions)


def _fewer_cases(op: Operation) -> Iterator[Operation]:
    cases = _CASES.of(op)
    for place in range(len(cases)):
        kept = _CASES.written(cases[:place] + cases[place + 1 :], ())
        yield replace(op, properties=kept, regions=op.regions[: place + 1] + op.regions[place + 2 :])


def _verify_for(op: Operation) -> bool:
    counter, high, step, *carried = types_of(op.operands)
    counts = isinstance(counter, IntegerType | IndexType) and I1 != counter == high == step
    return counts and carried == types_of(op.results) and _flows(op.regions[0], [counter, *carried], carried)


def _verify_while(op: Operation) -> bool:
    (before, after), given, made = op.regions, types_of(op.operands), types_of(op.results)
    return _flows(before, given, [I1, *made]) and _flows(after, made, given)


def _no_iterations(op: Operation, bounds: Sequence[Bits] | None) -> list[str]:
    low, high = (one.u if _UNSIGNED.of(op) else one.s for one in bounds[:2]) if bounds else (0, 0)
    return ["no iterations"] if low >= high else []


OPS = [
    OpDef(
        "scf.if",
        lambda op: f"{op.operands[0]}{arrow(op)} {REGION}" + (f" else {REGION}" if op.regions[1] else ""),
        _verify_if,
        _build_if,
        _if,
        _prove_if,
        "control",
        controls=lambda op: op.operands,
    ),
    OpDef(
        "scf.index_switch",
        _spell_switch,
        _verify_switch,
        _build_switch,
        _switch,
        _prove_switch,
        "control",
        _CASES,
        controls=lambda op: op.operands,
        plainer=_fewer_cases,
        features=lambda op: ["a negative case"] * any(case < 0 for case in _CASES.of(op)),
        uses=1,
        since=16,
        rare=True,
    ),
    OpDef(
        "scf.for",
        _spell_for,
        _verify_for,
        _build_for,
        _for,
        _prove_for,
        "control",
        _UNSIGNED,
        controls=lambda op: (*op.operands[:3], op.entry.arguments[0]),
        repeats=True,
        corners=_no_iterations,
        forms=(_INTEGER_LOOPS, _UNSIGNED_LOOPS),
    ),
    OpDef(
        "scf.while",
        _spell_while,
        _verify_while,
        _build_while,
        _while,
        _prove_while,
        "control",
        controls=lambda op: op.entry.yields[:1],
        repeats=True,
    ),
    moving(
        "func.call",
        lambda op: (
            f"@{op.callee}({listed(op.operands)}) : ({type_list(op.operands)}) -> ({type_list(op.results)})"
        ),
        lambda op: all(map(is_returnable, op.results)),
        _build_call,
        lambda m, op, *operands: m.call(op.callee, operands),
        kind="control",
        attribute=_Callee(),
    ),
]
