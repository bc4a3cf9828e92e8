"""Branches, loops and calls. A call holds its callee's body as a region that sees nothing outside."""

from collections.abc import Sequence

from spvcheck.ir.builtin import I1, I32, INDEX, FloatType, IntegerType, Type
from spvcheck.ir.kernel import Op, Value, scalar_of
from spvcheck.semantics.ops.definition import Bits, Builder, Machine, OpDef, listed, moving, types_of, wrap
from spvcheck.semantics.ops.integers import choose
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.symbolic import Prover, either, held
from spvcheck.semantics.symbolic.bitvectors import wraps
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term


def _carried(b: Builder, counts: Sequence[int]) -> list[Type]:
    return [b.shaped(b.scalar()) for _ in range(b.pick(counts))]


def _any_of(b: Builder, types: Sequence[Type]) -> list[Value]:
    return [b.value(type_) for type_ in types]


def _merge(where: Array, new: Sequence[Array], old: Sequence[Array]) -> list[Array]:
    return [choose(where, yes, no) for yes, no in zip(new, old, strict=True)]


def _arrow(op: Op) -> str:
    return f" -> ({types_of(op.results)})" if op.results else ""


def _bindings(names: Sequence[Value], values: Sequence[Value]) -> str:
    return listed(f"{name} = {value}" for name, value in zip(names, values, strict=True))


def _build_if(b: Builder, op: OpDef) -> None:
    types, condition = _carried(b, (1, 2, 1, 0)), b.value(I1)
    b.emit(op.name, [condition], types, regions=[b.region([], lambda: _any_of(b, types)) for _ in range(2)])


def _if(m: Machine, op: Op, condition: Array) -> list[Array]:
    taken = condition.astype(bool)
    return _merge(taken, m.run(op.regions[0], [], taken), m.run(op.regions[1], [], ~taken))


def _either(when: Term, new: Sequence[Array], old: Sequence[Array]) -> list[Array]:
    return [either(when, yes, no) for yes, no in zip(new, old, strict=True)]


def _prove_if(m: Prover, op: Op, condition: Array) -> list[Array]:
    (taken,) = condition
    if taken.known is not None:
        return m.run(op.regions[1 - taken.known], [])
    return _either(taken, m.run(op.regions[0], [], taken), m.run(op.regions[1], [], ~taken))


def _advanced(b: Builder, carried: Value, turn: Value) -> Value:
    """Most often a running sum, in which a turn too many or a wrong counter shows."""
    scalar = scalar_of(carried.type)
    floating = isinstance(scalar, FloatType)
    name = "arith.addf" if floating else "arith.addi"
    if scalar == I1 or not b.offers(name) or not b.pick((False, True, True)):
        return b.value(carried.type)
    step = turn if turn.type == carried.type else b.value(carried.type)
    return b.emit(name, [carried, step], [carried.type], [] if floating else [""])[0]


def _build_for(b: Builder, op: OpDef) -> None:
    reading = b.pick(op.variants) if b.offers("unsigned loops") else ""
    counters = (INDEX, *(b.integer(),) * (4 if reading else 1))
    counter = b.pick(counters) if b.offers("integer loops") else INDEX
    if counter != INDEX and counter.width < 8:  # type: ignore[union-attr]
        counter = I32
    # Most loops are sure to turn, and some cross the place where the two readings of the counter differ.
    seam = 1 << counter.width - 1 if reading and isinstance(counter, IntegerType) else 0
    crossing = ((seam - 3, seam - 1), (-seam, 3 - seam)) if seam or not reading else ((0, 1), (4, 7))
    ranges = (*b.pick((((0, 1), (2, 5)), crossing, crossing, ((0, 2), (0 if reading else -1, 5)))), (1, 3))
    bounds = [b.value(counter, within) for within in ranges]
    types = [*_carried(b, (1, 2, 1, 3, 0)), *b.pick(((), (counter,)))]
    start = _any_of(b, types)
    body = b.region([counter, *types], lambda turn, *carried: [_advanced(b, one, turn) for one in carried])
    b.emit(op.name, [*bounds, *start], types, [reading], [body])


def _spell_for(op: Op) -> str:
    (counter, *carried), (low, high, step, *start) = op.regions[0].arguments, op.operands
    header = f"{'unsigned ' if any(op.attributes) else ''}{counter} = {low} to {high} step {step}"
    header += f" iter_args({_bindings(carried, start)}){_arrow(op)}" if carried else ""
    return header + ("" if counter.type == INDEX else f" : {counter.type}") + " {0}"


def _for(m: Machine, op: Op, *operands: Array) -> list[Array]:
    width = m.width(op.operands[0].type)
    unsigned = any(op.attributes)
    counter, high, step = (bound if unsigned else Bits(bound, width).s for bound in operands[:3])
    m.undefined(Bits(operands[2], width).s <= 0)
    carried = list(operands[3:])
    while (running := m.iterate(counter < high)).any():
        carried = _merge(running, m.run(op.regions[0], [wrap(counter, width), *carried], running), carried)
        counter = counter + step
        m.undefined(running & (counter >= 1 << (width if unsigned else width - 1)))
    return carried


def _prove_for(m: Prover, op: Op, *operands: Array) -> list[Array]:
    (counter,), (high,), (step,), *carried = operands
    signed, running, grant = not any(op.attributes), TRUE, m.turns()
    m.undefined(step.slt(1))
    results = carried
    while (running := grant(running & (counter.slt(high) if signed else counter.ult(high)))) is not FALSE:
        # The next turn matters only if this one was taken, so it need not choose among the earlier ones.
        carried = m.run(op.regions[0], [held(counter), *carried], running)
        results = _either(running, carried, results)
        m.undefined(running & wraps(Term.__add__, counter, step, signed=signed))
        counter += step
    return results


def _build_while(b: Builder, op: OpDef) -> None:
    """A counter makes it end. The two regions may carry different types."""
    before = _carried(b, (1, 0, 2))
    after = before if b.pick((True, False)) else _carried(b, (1, 2))
    start, limit = [b.value(I32, (0, 1)), *_any_of(b, before)], b.value(I32, (0, 4))

    def test(counter: Value, *_: Value) -> list[Value]:
        (going,) = b.emit("arith.cmpi", [counter, limit], [I1], ["slt"])
        if b.pick((False, False, True)):
            (going,) = b.emit("arith.andi", [going, b.value(I1)], [I1])
        return [going, counter, *_any_of(b, after)]

    def advance(counter: Value, *_: Value) -> list[Value]:
        return [*b.emit("arith.addi", [counter, b.constant(I32, 1)], [I32], [""]), *_any_of(b, before)]

    b.emit(
        op.name,
        start,
        [I32, *after],
        regions=[b.region([I32, *before], test), b.region([I32, *after], advance)],
    )


def _spell_while(op: Op) -> str:
    bindings = _bindings(op.regions[0].arguments, op.operands)
    return f"({bindings}) : ({types_of(op.operands)}) -> ({types_of(op.results)}) {{0}} do {{1}}"


def _while(m: Machine, op: Op, *start: Array) -> list[Array]:
    carried, running = list(start), m.active
    results = [m.allocate(result.type) for result in op.results]
    while True:
        condition, *passed = m.run(op.regions[0], carried, running)
        results = _merge(running, passed, results)
        running = m.iterate(running & condition.astype(bool))
        if not running.any():
            return results
        carried = m.run(op.regions[1], passed, running)


def _prove_while(m: Prover, op: Op, *start: Array) -> list[Array]:
    carried, running, grant = list(start), TRUE, m.turns()
    results = [m.allocate(result.type) for result in op.results]
    while True:
        (condition,), *passed = m.run(op.regions[0], carried, running)
        results = _either(running, passed, results)
        if (running := grant(running & condition)) is FALSE:
            return results
        carried = m.run(op.regions[1], passed, running)


def _build_call(b: Builder, op: OpDef) -> None:
    results = _carried(b, (1, 1, 1, 0, 2) if b.wild else (1,))
    types = [*results, *_carried(b, (1, 0, 2))]
    operands = _any_of(b, types)
    b.emit(
        op.name, operands, results, regions=[b.region(types, lambda *_: _any_of(b, results), isolated=True)]
    )


def _counts_in_integers(op: Op) -> bool:
    counter = op.operands[0].type
    return counter != I1 and not isinstance(counter, FloatType)


OPS = [
    OpDef(
        "scf.if",
        _build_if,
        lambda op: f"{op.operands[0]}{_arrow(op)} {{0}} else {{1}}",
        _if,
        fits=lambda op: op.operands[0].type == I1,
        symbolic=_prove_if,
    ),
    OpDef(
        "scf.for", _build_for, _spell_for, _for, ("", "unsigned"), _counts_in_integers, symbolic=_prove_for
    ),
    OpDef(
        "scf.while",
        _build_while,
        _spell_while,
        _while,
        fits=lambda op: op.regions[0].yields[0].type == I1,
        symbolic=_prove_while,
    ),
    moving(
        "func.call",
        _build_call,
        lambda op: f"{{0}}({listed(op.operands)}) : ({types_of(op.operands)}) -> ({types_of(op.results)})",
        lambda m, op, *operands: m.run(op.regions[0], operands),
    ),
]
