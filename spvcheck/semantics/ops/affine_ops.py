"""The affine dialect. Each op means the same as some ops of arith, scf, memref and vector."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from spvcheck.ir.affine import BinaryExpression
from spvcheck.ir.attribute_values import SEGMENTS
from spvcheck.ir.builtin import INDEX, MemRefType, Type, VectorType
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.printer import REGION
from spvcheck.ir.program import Attributes, Block, Operation, Region, Value, listed, types_of
from spvcheck.semantics.ops import control, floats, integers, memory
from spvcheck.semantics.ops.affine_maps import (
    BlockWriter,
    MapBuilder,
    Texts,
    applied,
    arity,
    inlined,
    parsed,
    relations,
)
from spvcheck.semantics.ops.attributes import DYNAMIC, Attribute
from spvcheck.semantics.ops.definition import OpDef, equivalent_block
from spvcheck.semantics.ops.interfaces import Access, Builder, Evaluator
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import are_indices, type_list
from spvcheck.semantics.symbolic.terms import UnmodelledError

_YIELD = "affine.yield"
_MAP, _CONDITION = Texts((("map",),)), Texts((("condition",),))
_LOOP = Texts((("lowerBoundMap", "lower_bound"), ("upperBoundMap", "upper_bound"), ("step",)))
_BASIS = Texts((("static_basis",), ("disjoint",)))
_PARTS = {op.name: op for op in (*memory.OPS, *memory.VECTOR_OPS, *control.OPS, *integers.OPS, *floats.OPS)}

_Lowering = Callable[[BlockWriter, Operation], Sequence[Value]]
"""Emits the ops that mean the same, and gives their results."""


def _entry(name: str, spell: Callable[[Operation], str], lower: _Lowering, **more: Any) -> OpDef:
    def equivalent(op: Operation, ids: Iterator[int]) -> Block:
        writer = BlockWriter(ids)
        return writer.block(lower(writer, op))

    def verify(op: Operation) -> bool:
        block = equivalent_block(equivalent, op)
        return types_of(block.yields) == types_of(op.results) and all(map(_is_well_typed, block.body))

    def meaning(m: Evaluator, op: Operation, *operands: Array) -> list[Array]:
        return m.run((equivalent_block(equivalent, op),), [])

    entry = OpDef(f"affine.{name}", spell, verify, None, meaning, meaning, equivalent=equivalent)
    return replace(entry, **{"controls": _indices, "uses": 2, **more})


def _is_well_typed(op: Operation) -> bool:
    return op.name not in _PARTS or _PARTS[op.name].verify(op)


def _indices(op: Operation) -> list[Value]:
    return [value for value in op.operands if value.type == INDEX]


def _results(w: BlockWriter, text: str, operands: Sequence[Value]) -> list[Value]:
    if len(operands) != arity(text) or not are_indices(operands):
        raise ValueError("the operands do not fit the map")
    return w.results(text, operands)


def _numbers(text: str) -> list[int]:
    """Those of an attribute, without the ones in its type."""
    return [int(one) for one in re.findall(r"-?\d+", re.sub(r" : .*|array<i\d+", "", text))]


def _divisions(op: Operation) -> list[str]:
    texts = " ".join(text for _, text in op.properties)
    return [f"`{name}`" for name in ("mod", "floordiv", "ceildiv") if f" {name} " in texts]


def _simpler_maps(op: Operation) -> Iterator[Operation]:
    """A part of a result in its place, or one result less."""
    layout = parsed(_MAP.of(op)[0])
    for place, result in enumerate(layout.results):
        before, after = layout.results[:place], layout.results[place + 1 :]
        parts = [(one,) for one in _smaller(result)] + [()] * bool(before or after)
        yield from (op.set("map", str(replace(layout, results=(*before, *one, *after)))) for one in parts)


def _smaller(expression: Any) -> Iterator[Any]:
    if isinstance(expression, BinaryExpression):
        yield from (expression.left, expression.right)
        yield from (replace(expression, left=one) for one in _smaller(expression.left))
        yield from (replace(expression, right=one) for one in _smaller(expression.right))


# Values.


def _build_value(b: Builder, op: OpDef, counters: Sequence[Value] = ()) -> Value:
    maps = MapBuilder(b, counters)
    results = [maps.expression() for _ in range(1 if op.name == "affine.apply" else b.pick((2, 3)))]
    return b.emit(op.name, maps.operands, [INDEX], [maps.map(results)])[0]


def _value(name: str, choice: str) -> OpDef:
    return _entry(
        name,
        lambda op: applied(_MAP.of(op)[0], op.operands),
        lambda w, op: [w.fold(choice, _results(w, _MAP.of(op)[0], op.operands))],
        build=_build_value,
        attribute=_MAP,
        features=_divisions,
        plainer=_simpler_maps,
    )


# Memory.


def _build_access(b: Builder, op: OpDef, counters: Sequence[Value] = ()) -> None:
    element = b.pick((b.integer(index=False), b.floating()))
    lanes = b.pick((2, 4, 3)) if "vector" in op.name else 1
    data: Type = VectorType((lanes,), element) if lanes > 1 else element
    room, maps = b.pick(((4,), (5,), (2, 3))), MapBuilder(b, counters)
    text = maps.map([BinaryExpression("mod", maps.expression(b.pick((1, 0))), size) for size in room])
    place = [b.argument(MemRefType((*room[:-1], room[-1] + lanes - 1), element)), *maps.operands]
    b.emit(op.name, [b.value(data), *place] if op.effects else place, [] if op.effects else [data], [text])


def _access(name: str, plain: str, access: Access) -> OpDef:
    stores, lanes = access == "write", plain.startswith("vector")

    def spell(op: Operation) -> str:
        memref, *operands = op.operands[stores:]
        text = f"{memref}[{listed(inlined(_MAP.of(op)[0], operands))}] : {memref.type}"
        data = op.operands[0] if stores else op.result
        return f"{data}, " * stores + text + f", {data.type}" * lanes

    def lower(w: BlockWriter, op: Operation) -> Sequence[Value]:
        indices = _results(w, _MAP.of(op)[0], op.operands[stores + 1 :])
        return w.emit(plain, [*op.operands[: stores + 1], *indices], types_of(op.results))

    return _entry(
        name,
        spell,
        lower,
        build=_build_access,
        kind="access",
        access=access,
        attribute=_MAP,
        controls=lambda op: op.operands[stores + 1 :],
        plainer=_simpler_maps,
        one_width=lanes,
        uses=1,
    )


_APPLY = _value("apply", "minsi")
_STORE = _access("store", "memref.store", "write")


# Control flow.


def _yielding(region: Region) -> Region:
    """With the terminator of scf."""
    return tuple(
        replace(block, ops=(*block.body, Operation(control.YIELD, block.yields))) for block in region
    )


def _build_if(b: Builder, op: OpDef) -> None:
    types, maps = control.carried_types(b, (1, 2, 0)), MapBuilder(b)
    text = maps.set([(maps.expression(1), b.pick((">=", ">=", "=="))) for _ in range(b.pick((1, 1, 2)))])
    regions = [b.region([], lambda: control.any_values(b, types), _YIELD) for _ in range(2)]
    b.emit(op.name, maps.operands, types, [text], regions)


def _spell_if(op: Operation) -> str:
    head = f"{applied(_CONDITION.of(op)[0], op.operands)}{control.arrow(op)} {REGION}"
    return head + (f" else {REGION}" if op.regions[1] else "")


def _lower_if(w: BlockWriter, op: Operation) -> Sequence[Value]:
    (text,) = _CONDITION.of(op)
    sides = zip(_results(w, text, op.operands), relations(text), strict=True)
    tests = [w.compare("sge" if relation == ">=" else "eq", value) for value, relation in sides]
    condition = w.fold("andi", tests or [w.compare("eq", w.constant(0))])
    return w.emit("scf.if", [condition], types_of(op.results), regions=list(map(_yielding, op.regions)))


def _loop_operands(op: Operation) -> list[tuple[Value, ...]]:
    """Those of the lower bound, those of the upper one, and the values that the loop starts with."""
    low, high = map(arity, _LOOP.of(op)[:2])
    return [op.operands[:low], op.operands[low : low + high], op.operands[low + high :]]


def _bound(b: Builder, ranges: Sequence[tuple[int, int]]) -> tuple[str, list[Value]]:
    maps = MapBuilder(b)
    results = [b.pick(within) if b.pick((True, False)) else maps.input(within) for within in ranges]
    return maps.map(results), maps.operands


def _use_counters(b: Builder, counters: Sequence[Value]) -> Value:
    """Stores at a subscript of them now and then, and gives a value of them."""
    if b.pick((False, True)):
        _build_access(b, _STORE, counters)
    return _build_value(b, _APPLY, counters)


def _build_for(b: Builder, op: OpDef) -> None:
    (low, lows), (high, highs) = (_bound(b, [within] * b.pick((1, 1, 2))) for within in ((-2, 1), (0, 5)))
    types = [INDEX, *control.carried_types(b, (0, 1, 2))]
    start = [b.constant(INDEX, 0), *control.any_values(b, types[1:])]

    def body(counter: Value, total: Value, *carried: Value) -> list[Value]:
        summed = b.emit("arith.addi", [total, _use_counters(b, [counter])], [INDEX])
        return [*summed, *(control.advanced(b, one, counter) for one in carried)]

    texts = [low, high, f"{b.pick((1, 2, 3))} : index"]
    b.emit(op.name, [*lows, *highs, *start], types, texts, [b.region([INDEX, *types], body, _YIELD)])


def _spell_for(op: Operation) -> str:
    (low, high, step), (lows, highs, start) = _LOOP.of(op), _loop_operands(op)
    counter, *carried = op.entry.arguments
    bounds = [
        f"{choice} " * (len(parsed(text).results) > 1) + applied(text, operands)
        for choice, text, operands in (("max", low, lows), ("min", high, highs))
    ]
    head = f"{counter} = {bounds[0]} to {bounds[1]} step {_numbers(step)[0]}"
    head += f" iter_args({control.bindings(carried, start)}){control.arrow(op)}" if carried else ""
    return f"{head} {REGION}"


def _lower_for(w: BlockWriter, op: Operation) -> Sequence[Value]:
    (low, high, step), (lows, highs, start) = _LOOP.of(op), _loop_operands(op)
    bounds = [w.fold("maxsi", _results(w, low, lows)), w.fold("minsi", _results(w, high, highs))]
    operands = [*bounds, w.constant(_numbers(step)[0]), *start]
    return w.emit("scf.for", operands, types_of(op.results), regions=[_yielding(op.regions[0])])


_NEST = Texts(
    tuple(
        (name,)
        for name in ("lowerBoundsMap", "upperBoundsMap", "lowerBoundsGroups", "upperBoundsGroups", "steps")
    )
)
_REDUCERS: dict[str, tuple[str, Callable[[int], int]]] = {
    "addi": ("addi", lambda width: 0),
    "addf": ("addf", lambda width: 0),
    "muli": ("muli", lambda width: 1),
    "ori": ("ori", lambda width: 0),
    "xori": ("xori", lambda width: 0),
    "andi": ("andi", lambda width: (1 << width) - 1),
    "maxu": ("maxui", lambda width: 0),
    "minu": ("minui", lambda width: (1 << width) - 1),
    "maxs": ("maxsi", lambda width: 1 << width - 1),
    "mins": ("minsi", lambda width: (1 << width - 1) - 1),
}
"""For each kind of reduction, its op and the bits of its neutral element."""


@dataclass(frozen=True)
class _Parallel:
    """The texts of a nest's bounds and steps, and last the kinds of its reductions."""

    kinds: Attribute
    """That of an atomic, whose kinds a reduction shares."""
    names = (*_NEST.names, "reductions")

    def of(self, op: Operation) -> tuple[Any, ...]:
        numbers = _numbers(op.get("reductions") or "")
        kinds = [self.kinds.of(Operation(op.name, properties=(("kind", f"{one} : i64"),))) for one in numbers]
        if unknown := [kind for kind in kinds if kind not in _REDUCERS]:
            raise UnmodelledError(f"the reference does not model the reduction {unknown[0]} of {op.name}")
        return (*_NEST.of(op), kinds)

    def written(self, value: Sequence[Any], results: Sequence[Type]) -> Attributes:
        numbers = (_numbers(self.kinds.written(kind, ())[0][1])[0] for kind in value[-1])
        return (*_NEST.written(value[:-1], results), ("reductions", f"[{listed(numbers)}]"))


_ATOMIC = _PARTS["memref.atomic_rmw"]
assert _ATOMIC.attribute
assert _ATOMIC.older
_PARALLEL = _Parallel(_ATOMIC.attribute)


def _nest_bounds(op: Operation, results: Callable[[str, Sequence[Value]], Sequence[Any]]) -> list[list[Any]]:
    """For the lower and the upper bounds, the group of the map's `results` that belongs to each loop."""
    low, high, *groups, steps = _NEST.of(op)
    sides = results(low, op.operands[: arity(low)]), results(high, op.operands[arity(low) :])
    found = []
    for side, text in zip(map(iter, sides), groups, strict=True):
        sizes = _numbers(text)
        found.append([list(islice(side, size)) for size in sizes * (len(_numbers(steps)) // len(sizes))])
    return found


def _build_parallel(b: Builder, op: OpDef) -> None:
    rank = b.pick((1, 2))
    (low, lows), (high, highs) = (_bound(b, [within] * rank) for within in ((-1, 1), (1, 3)))
    groups, steps = f"dense<1> : tensor<{rank}xi32>", f"[{listed(b.pick((1, 2)) for _ in range(rank))}]"

    def body(*counters: Value) -> list[Value]:
        """Each iteration stores to an element of its own."""
        element, maps = b.integer(index=False), MapBuilder(b, counters)
        text = maps.map([BinaryExpression("+", counter, 1) for counter in maps.counters])
        b.emit(
            _STORE.name,
            [b.argument(element), b.argument(MemRefType((4,) * rank, element)), *counters],
            [],
            [text],
        )
        return []

    # Other ops of the body might race.
    (block,) = b.region([INDEX] * rank, body, _YIELD)
    region = (replace(block, ops=block.ops[-2:]),)
    b.emit(op.name, [*lows, *highs], [], [low, high, groups, groups, steps, []], [region])


def _spell_parallel(op: Operation) -> str:
    low, high = (
        listed(f"{choice}({listed(group)})" if group[1:] else group[0] for group in groups)
        for choice, groups in zip(("max", "min"), _nest_bounds(op, inlined), strict=True)
    )
    *_, steps, kinds = _PARALLEL.of(op)
    head = f"({listed(op.entry.arguments)}) = ({low}) to ({high}) step ({listed(_numbers(steps))})"
    quoted = listed(f'"{kind}"' for kind in kinds)
    return head + (f" reduce ({quoted}){control.arrow(op)}" if kinds else "") + f" {REGION}"


def _lower_parallel(w: BlockWriter, op: Operation) -> Sequence[Value]:
    """One order of the iterations stands for all."""
    *_, steps, kinds = _PARALLEL.of(op)
    lows, highs = _nest_bounds(op, lambda text, operands: _results(w, text, operands))
    loops = [
        [w.fold("maxsi", low), w.fold("minsi", high), w.constant(step)]
        for low, high, step in zip(lows, highs, _numbers(steps), strict=True)
    ]
    types, reducers = types_of(op.results), [_REDUCERS[kind] for kind in kinds]

    def nest(outer: BlockWriter, depth: int, totals: Sequence[Value]) -> Sequence[Value]:
        if depth == len(loops):
            outer.ops += op.entry.body
            parts = zip(reducers, totals, op.entry.yields, strict=True)
            return [outer.binary(name, total, part) for (name, _), total, part in parts]
        inner = BlockWriter(w.ids)
        carried = inner.values(types)
        body = inner.block(nest(inner, depth + 1, carried), [op.entry.arguments[depth], *carried])
        return outer.emit("scf.for", [*loops[depth], *totals], types, regions=[(body,)])

    if INDEX in types and set(kinds) - {"addi", "muli"}:
        raise ValueError("the neutral element depends on the width of an index")
    widths = [getattr(scalar_of(type_), "width", 1) for type_ in types]
    starts = zip(reducers, widths, types, strict=True)
    return nest(w, 0, [w.constant(neutral(width), type_) for (_, neutral), width, type_ in starts])


# Linear indices.


def _basis(op: Operation, indices: int) -> list[Value | int]:
    """After the first `indices` operands come the dynamic sizes. Older releases have only those."""
    static, dynamic = _BASIS.of(op)[0], iter(op.operands[indices:])
    return [next(dynamic) if one == DYNAMIC else one for one in _numbers(static)] if static else list(dynamic)


def _strides(w: BlockWriter, basis: Sequence[Value | int], rank: int) -> list[Value]:
    """Of each index but the last."""
    strides = [w.constant(1)]
    for size in basis[::-1][: rank - 1]:
        strides.append(w.combine("*", strides[-1], w.constant(size) if isinstance(size, int) else size))
    return strides[:0:-1]


def _build_delinearize(b: Builder, op: OpDef) -> None:
    basis = [b.argument(INDEX, (size, size + 1)) for size in b.pick(((3, 2), (2, 2, 3), (2, 4)))]
    b.emit(op.name, [b.argument(INDEX, (0, 5)), *basis], [INDEX] * len(basis), [None, None])


def _bounded(w: BlockWriter, indices: Sequence[Value], basis: Sequence[Value | int]) -> None:
    """Undefined unless each of the last indices lies within its size, as canonicalization may assume."""
    for index, size in zip(indices[::-1], basis[::-1], strict=False):
        quotient = w.combine("floordiv", index, w.constant(size) if isinstance(size, int) else size)
        (inside,) = w.emit("arith.select", [w.compare("eq", quotient), w.constant(1), w.constant(0)], [INDEX])
        w.binary("divui", index, inside)


def _lower_delinearize(w: BlockWriter, op: Operation) -> Sequence[Value]:
    rest, indices, basis = op.operands[0], [], _basis(op, 1)
    for stride in _strides(w, basis, len(op.results)):
        indices.append(w.combine("floordiv", rest, stride))
        rest = w.combine("mod", rest, stride)
    _bounded(w, [*indices, rest], basis)
    return [*indices, rest]


def _rank(op: Operation) -> int:
    """How many indices a linearization takes."""
    return len(op.operands) - _numbers(_BASIS.of(op)[0]).count(DYNAMIC)


def _build_linearize(b: Builder, op: OpDef) -> None:
    sizes = b.pick(((3, 2), (2, 5, 3), (4, 4)))
    basis = f"array<i64: {listed(sizes[b.pick((0, 1)) :])}>"
    indices = [b.argument(INDEX, (0, size - 1)) for size in sizes]
    b.emit(op.name, indices, [INDEX], [basis, b.pick((None, ""))])


def _spell_linearize(op: Operation) -> str:
    disjoint = "" if _BASIS.of(op)[1] is None else "disjoint "
    return f"{disjoint}[{listed(op.operands[: _rank(op)])}] by ({listed(_basis(op, _rank(op)))}) : index"


def _lower_linearize(w: BlockWriter, op: Operation) -> Sequence[Value]:
    indices, basis = op.operands[: _rank(op)], _basis(op, _rank(op))
    if _BASIS.of(op)[1] is not None:
        _bounded(w, indices, basis)
    total = indices[-1]
    for index, stride in zip(indices, _strides(w, basis, len(indices)), strict=False):
        total = w.combine("+", total, w.combine("*", index, stride))
    return [total]


OPS = [
    _APPLY,
    _value("min", "minsi"),
    _value("max", "maxsi"),
    _access("load", "memref.load", "read"),
    _STORE,
    _access("vector_load", "vector.load", "read"),
    _access("vector_store", "vector.store", "write"),
    _entry("if", _spell_if, _lower_if, build=_build_if, kind="control", attribute=_CONDITION),
    _entry(
        "for",
        _spell_for,
        _lower_for,
        build=_build_for,
        kind="control",
        attribute=_LOOP,
        derived=lambda op: ((SEGMENTS, f"array<i32: {listed(map(len, _loop_operands(op)))}>"),),
        repeats=True,
        uses=1,
    ),
    _entry(
        "parallel",
        _spell_parallel,
        _lower_parallel,
        build=_build_parallel,
        kind="control",
        attribute=_PARALLEL,
        unstructured=True,
        older=(_ATOMIC.older[0], _Parallel(_ATOMIC.older[1])),
        repeats=True,
        uses=1,
    ),
    _entry(
        "delinearize_index",
        lambda op: f"{op.operands[0]} into ({listed(_basis(op, 1))}) : {type_list(op.results)}",
        _lower_delinearize,
        build=_build_delinearize,
        attribute=_BASIS,
        since=16,
    ),
    _entry(
        "linearize_index",
        _spell_linearize,
        _lower_linearize,
        build=_build_linearize,
        attribute=_BASIS,
        derived=lambda op: ((SEGMENTS, f"array<i32: {_rank(op)}, {len(op.operands) - _rank(op)}>"),),
        since=20,
    ),
    OpDef(_YIELD, lambda op: f"{listed(op.operands)} : {type_list(op.operands)}" if op.operands else ""),
]
