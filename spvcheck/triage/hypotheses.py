"""What a compiler may have made of an op. Each hypothesis is the kernel with other ops in that op's place."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import permutations
from typing import NamedTuple

from spvcheck.ir.builtin import (
    F32,
    I32,
    FloatType,
    IndexType,
    IntegerType,
    MmaMatrixType,
    ScalarType,
    Signedness,
    Type,
    VectorType,
)
from spvcheck.ir.kernel import is_memref, scalar_of
from spvcheck.ir.program import Operation, Value, types_of, walk
from spvcheck.ir.rewriting import map_values, substitute, swap
from spvcheck.semantics.ops import ENTRIES, OpWriter, entry_of, is_well_typed
from spvcheck.semantics.ops.syntax import like
from spvcheck.triage.departure import (
    CONTAINER_WIDTH,
    OPERAND_IGNORED,
    SIGNEDNESS,
    SWAPPED,
    UNMASKED,
    UPPER_BITS,
    enumerated,
    operand_name,
)

MOST_PERMUTED = 4
_MISREADINGS: tuple[tuple[Signedness, Signedness, str], ...] = (
    ("s", "u", "signed operands as unsigned"),
    ("u", "s", "unsigned operands as signed"),
)

IsEmulated = Callable[[ScalarType], bool]


class Hypothesis(NamedTuple):
    kind: str
    explanation: str
    op: Operation
    """The one that would have to be lowered otherwise."""
    module: Operation
    control: Operation | None = None
    """A module that must be right for the explanation to hold."""


def hypotheses(module: Operation, op: Operation, is_emulated: IsEmulated) -> Iterator[Hypothesis]:
    """The most specific first."""
    yield from _of_emulation(module, op, is_emulated)
    yield from _of_upper_bits(module, op, is_emulated)
    for kind, explanation, other in (*_other_forms(op), *_other_orders(op)):
        if other != op and is_well_typed(other):
            yield Hypothesis(kind, explanation, op, swap(module, {id(op): [other]}))
    yield from _of_dropping(module, op)
    for other, name in _other_ops(op):
        yield Hypothesis("other-op", f"behaves like {name}", op, swap(module, {id(op): [other]}))
    yield from _of_negation(module, op)
    yield from _of_signedness(module, op)
    yield from _of_steps(module, op)


def variant_name(op: Operation) -> str:
    """Such as "arith.cmpi sge"."""
    entry = entry_of(op)
    words = [entry.variant(op), *(one.strip("`") for one in entry.features(op) if one.startswith("`"))]
    return " ".join(filter(None, (entry.stands_for or op.name, *words)))


# Emulation keeps a narrow scalar in 32 bits, and a loaded integer with its sign extended.


def _narrow(values: Sequence[Value], is_emulated: IsEmulated) -> list[Value]:
    plain = (one for one in values if isinstance(one.type, IntegerType | FloatType | VectorType))
    return [one for one in plain if is_emulated(scalar_of(one.type)) and _width(one) < I32.width]


def _width(value: Value) -> int:
    return getattr(scalar_of(value.type), "width", I32.width)


def _is_float(value: Value) -> bool:
    return isinstance(scalar_of(value.type), FloatType)


def _container(value: Value) -> Type:
    return like(value.type, F32 if _is_float(value) else I32)


def _widened(
    writer: OpWriter, op: Operation, is_emulated: IsEmulated, given: dict[Value, Value], extension: str
) -> dict[Value, Value]:
    """Emits the op on containers, some of which may be `given`. Returns those of its results."""
    controls = list(entry_of(op).controls(op))
    narrow = _narrow(controls if op.regions else [*op.operands, *op.results], is_emulated)
    wide = {
        one: writer.emit("arith.extf" if _is_float(one) else extension, [one], _container(one))
        if one in op.operands and one not in given
        else given.get(one) or writer.value(_container(one))
        for one in dict.fromkeys(narrow)
    }
    if op.regions:  # A bound may be a loop's data too.
        inner = map_values(op, lambda one: one if one in op.operands else wide.get(one, one))
        bounds = [wide.get(one, one) for one in op.operands[: len(set(controls) & set(op.operands))]]
        writer.ops.append(replace(inner, operands=(*bounds, *op.operands[len(bounds) :])))
    else:
        writer.ops.append(_with_values(op, wide))
    return {one: wide[one] for one in op.results if one in wide}


def _in_place(module: Operation, op: Operation, writer: OpWriter, results: dict[Value, Value]) -> Operation:
    """An integer is cut to its width again. A float stays as wide as its container."""
    floats = {one: wide for one, wide in results.items() if _is_float(one)}
    cuts = [ENTRIES["arith.trunci"].make([wide], [one]) for one, wide in results.items() if one not in floats]
    return substitute(swap(module, {id(op): [*writer.ops, *cuts]}), floats)


def _of_emulation(module: Operation, op: Operation, is_emulated: IsEmulated) -> Iterator[Hypothesis]:
    if not (narrow := _narrow([*op.operands, *op.results], is_emulated)) or entry_of(op).moves:
        return

    def extended(extension: str) -> Operation:
        writer = OpWriter(module)
        return _in_place(module, op, writer, _widened(writer, op, is_emulated, {}, extension))

    signed, unsigned = extended("arith.extsi"), extended("arith.extui")
    operands = "bounds" if op.regions else "operands" if op.operands[1:] else "operand"
    yield Hypothesis(UNMASKED, f"does not mask its sign-extended {operands}", op, signed, unsigned)
    said = f"works on 32 bits instead of {_width(narrow[0])}"
    if op.name.endswith(".bitcast"):
        said = f"reinterprets the 32-bit container instead of its {_width(narrow[0])} bits"
    yield Hypothesis(CONTAINER_WIDTH, said, op, signed)
    yield Hypothesis("unextended", f"does not sign-extend its {operands}", op, unsigned, signed)


def _of_upper_bits(module: Operation, op: Operation, is_emulated: IsEmulated) -> Iterator[Hypothesis]:
    """The op may be right for what a load gives, and its operand's maker may leave other upper bits."""
    integers = [one for one in _narrow(op.operands, is_emulated) if not _is_float(one)]
    for maker in walk(module):
        if not (made := [one for one in maker.results if one in integers]) or maker.regions:
            continue
        for is_masked in (True, False)[: 1 + (entry_of(maker).computes or entry_of(maker).converts)]:
            writer = OpWriter(module)
            if is_masked:
                given = {one: writer.emit("arith.extui", [one], _container(one)) for one in made}
                said = f"does not sign-extend its result, which {op.name} relies on"
            else:
                given = _widened(writer, maker, is_emulated, {}, "arith.extsi")
                said = f"does not wrap its result to {_width(made[0])} bits, which {op.name} relies on"
            results = _widened(writer, op, is_emulated, given, "arith.extsi")
            yield Hypothesis(UPPER_BITS, said, maker, _in_place(module, op, writer, results))


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).ratio()


def _other_forms(op: Operation) -> Iterator[tuple[str, str, Operation]]:
    entry = entry_of(op)
    for variant in sorted(entry.variants, key=lambda one: -_likeness(one, entry.variant(op))):
        other = entry.make(op.operands, op.results, variant, op.regions)
        said = f"behaves like {variant}" if variant else f"ignores {entry.variant(op)}"
        yield "other-variant", said, other
    for other in entry.plainer(op):
        lost = [one for one in entry.features(op) if one not in entry_of(other).features(other)]
        if other.operands != op.operands and set(other.operands) < set(op.operands):
            place = next(at for at, one in enumerate(op.operands) if one not in other.operands)
            yield OPERAND_IGNORED, f"ignores {operand_name(place, len(op.operands))}", other
        elif set(entry_of(other).features(other)).difference(entry.features(op)):
            yield "other-variant", f"behaves like {variant_name(other).removeprefix(op.name).strip()}", other
        elif names := lost or [f"`{name}`" for name, _ in op.properties if other.get(name) is None]:
            yield "attribute-ignored", f"ignores {enumerated(names)}", other


def _other_orders(op: Operation) -> Iterator[tuple[str, str, Operation]]:
    count = len(op.operands)
    for order in permutations(range(count if count <= MOST_PERMUTED else 0)):
        operands, moved = tuple(op.operands[at] for at in order), [at for at in order if order[at] != at]
        if moved and types_of(operands) == types_of(op.operands):
            names = enumerated([f"#{at}" for at in sorted(moved)])
            what = "operands" if len(moved) == count else f"operands {names}"
            said = f"{'permutes' if moved[2:] else 'swaps'} its {what}"
            said = "takes its indices in the wrong order" if any(map(is_memref, op.operands)) else said
            yield SWAPPED, said, replace(op, operands=operands)
    if len(set(types_of(op.results))) == 1:
        yield SWAPPED, "swaps its results", replace(op, results=op.results[::-1])
    for place, other in permutations(range(count if count <= MOST_PERMUTED else 0), 2):
        if op.operands[place].type == op.operands[other].type and not entry_of(op).lanewise:
            operands = (*op.operands[:place], op.operands[other], *op.operands[place + 1 :])
            said = f"uses {operand_name(other, count)} in place of {operand_name(place, count)}"
            yield OPERAND_IGNORED, said, replace(op, operands=operands)


def _of_dropping(module: Operation, op: Operation) -> Iterator[Hypothesis]:
    count = len(op.operands)
    if entry_of(op).effects and not op.results:
        yield Hypothesis("dropped", "has no effect", op, swap(module, {id(op): []}))
    for result in op.results:
        for place, operand in enumerate(op.operands):
            if operand.type == result.type:
                said = f"gives {operand_name(place, count)} unchanged"
                yield Hypothesis("dropped", said, op, substitute(module, {result: operand}))
    for place, operand in enumerate(op.operands):
        if operand in entry_of(op).indices(op):
            writer = OpWriter(module)
            zero = writer.emit("arith.constant", [], operand.type, [0])
            other = replace(op, operands=(*op.operands[:place], zero, *op.operands[place + 1 :]))
            said = f"takes its index, {operand_name(place, count)}, for 0"
            yield Hypothesis(OPERAND_IGNORED, said, op, swap(module, {id(op): [*writer.ops, other]}))


def _of_negation(module: Operation, op: Operation) -> Iterator[Hypothesis]:
    for place, result in enumerate(op.results):
        if isinstance(result.type, ScalarType | VectorType) and _width(result) > 1:
            writer, minus = OpWriter(module), "arith.subf" if _is_float(result) else "arith.subi"
            own = writer.value(result.type)
            writer.ops.append(replace(op, results=(*op.results[:place], own, *op.results[place + 1 :])))
            writer.ops.append(
                ENTRIES[minus].make([writer.emit(minus, [own, own], result.type), own], [result])
            )
            yield Hypothesis("negated", "gives the wrong sign", op, swap(module, {id(op): writer.ops}))


def _of_steps(module: Operation, op: Operation) -> Iterator[Hypothesis]:
    """Such as a loop that includes its bound."""
    for place, operand in enumerate(op.operands):
        for step in (
            (1, -1) if isinstance(operand.type, IntegerType | IndexType) and _width(operand) > 1 else ()
        ):
            writer = OpWriter(module)
            moved = writer.emit(
                "arith.addi", [operand, writer.emit("arith.constant", [], operand.type, [step])], operand.type
            )
            other = replace(op, operands=(*op.operands[:place], moved, *op.operands[place + 1 :]))
            said = f"is off by {step:+} in {operand_name(place, len(op.operands))}"
            yield Hypothesis("off-by-one", said, op, swap(module, {id(op): [*writer.ops, other]}))


def _other_ops(op: Operation) -> Iterator[tuple[Operation, str]]:
    """Those of its own dialect first, and of them those whose names are most like its own."""
    own = entry_of(op)
    if not (own.lanewise or own.converts):
        return
    alike = (
        one for one in ENTRIES.values() if one.meaning and one.converts == own.converts and one is not own
    )
    for entry in sorted(alike, key=lambda one: (one.dialect != own.dialect, -_likeness(one.name, own.name))):
        for variant in (entry.variants if entry.compares else ()) or (None,):
            if entry.lanewise or entry.converts:
                other = entry.make(op.operands, op.results, variant)
                yield from [(other, variant_name(other))] if is_well_typed(other) else ()


def _of_signedness(module: Operation, op: Operation) -> Iterator[Hypothesis]:
    """Where a type, and not the op, says how its integers are read."""
    for old, new, said in _MISREADINGS:
        changed = {
            one: Value(one.id, replace(one.type, element=replace(element, signedness=new)))
            for one in op.operands
            if isinstance(one.type, MmaMatrixType) and isinstance(element := one.type.element, IntegerType)
            if element.signedness == old
        }
        if changed:
            yield Hypothesis(SIGNEDNESS, f"reads its {said}", op, _with_values(module, changed))


def _with_values(root: Operation, others: dict[Value, Value]) -> Operation:
    return map_values(root, lambda one: others.get(one, one))
