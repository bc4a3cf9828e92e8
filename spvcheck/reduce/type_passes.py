"""Passes that make a program's types plainer, the same way wherever they occur."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import count

from spvcheck.ir.builtin import (
    I1,
    I32,
    INDEX,
    MemRefType,
    MmaMatrixType,
    ScalarType,
    TensorType,
    Type,
    VectorType,
    with_lane,
)
from spvcheck.ir.kernel import shape_of
from spvcheck.ir.printer import stored_text
from spvcheck.ir.program import Operation, Value, defined_by, next_id, signature, types_of, walk
from spvcheck.ir.reader import read_generic, read_type
from spvcheck.ir.rewriting import function_type, with_values
from spvcheck.ir.spirv_dialect import ArrayType, StructType, parts
from spvcheck.ir.spirv_dialect import walk as parts_of
from spvcheck.reduce.mending import zero_of
from spvcheck.reduce.simpler_types import VECTOR_SHAPES, oddness, plainer_scalars, replacements
from spvcheck.reference import layout
from spvcheck.semantics.ops import ENTRIES, entry_of, is_well_typed
from spvcheck.semantics.symbolic.terms import UnmodelledError

TYPED = ("value", "function_type", "type", "initial_value", "default_value")
"""The attributes that hold a type."""

_HUGE = 2**30
_OFFSET, _STRIDE = r"(?<=[\w>]) \[\d+\](?=, |\)>)", r", stride=\d+(?=>)"
PLAIN_TILE = (8, 8)
"""No device has smaller matrices."""

Change = Callable[[Type], Type]


def types_in(module: Operation) -> list[Type]:
    found = [value.type for op in walk(module) for value in defined_by(op)]
    for op in walk(module):
        found += [read_type(text)] if (text := op.get("type")) else []
        found += [one for group in function_type(op) for one in group] if op.get("function_type") else []
    return list(dict.fromkeys(found))


def plainer_vectors(module: Operation) -> Iterator[Operation]:
    """All vectors, and then those of each shape, as scalars or in a plainer shape."""
    vectors = [one for type_ in types_in(module) for one in parts_of(type_) if isinstance(one, VectorType)]
    shapes = list(dict.fromkeys((one.shape, one.scalable) for one in vectors))

    def reshaped(old: Collection[object], new: tuple[int, ...] | None, type_: Type) -> Type:
        if isinstance(type_, MemRefType | TensorType):
            return replace(type_, element=reshaped(old, new, type_.element))
        if not isinstance(type_, VectorType) or (type_.shape, type_.scalable) not in old:
            return type_
        return type_.element if new is None else VectorType(new, type_.element)

    for old in ([shapes] if shapes[1:] else []) + [[one] for one in shapes]:
        worst = max(oddness(VectorType(shape, I32, scalable)) for shape, scalable in old)
        for new in (None, *(one for one in VECTOR_SHAPES if oddness(VectorType(one, I32)) < worst)):
            yield retype(module, partial(reshaped, old, new))


def plainer_elements(module: Operation) -> Iterator[Operation]:
    """Each scalar as a plainer one: everywhere, and everywhere but in indices, bounds and conditions."""
    scalars = (one for type_ in types_in(module) for one in parts_of(type_) if isinstance(one, ScalarType))
    controls = {value for op in walk(module) if op.name in ENTRIES for value in entry_of(op).controls(op)}
    stored = {scalar_in(type_) for type_ in types_in(module) if isinstance(type_, MemRefType)}
    for old in dict.fromkeys(scalars):
        spared = {value for value in controls if scalar_in(value.type) == old}
        # An index is no plainer than what memory holds: how it is stored depends on the options.
        for new in (one for one in plainer_scalars(old) if one != INDEX or old not in stored):
            change = partial(with_lane, change=partial(_swapped, old, new))
            yield from (retype(module, change, kept) for kept in ([(), spared] if spared else [()]))


def scalar_in(type_: Type) -> Type:
    return list(parts_of(type_))[-1]


def plainer_types(module: Operation) -> Iterator[Operation]:
    """Each other type as a plainer or a smaller one, alone. Matrices must keep fitting each other."""
    if any(isinstance(one, MmaMatrixType) and one.shape != PLAIN_TILE for one in types_in(module)):
        yield retype(
            module, lambda one: replace(one, shape=PLAIN_TILE) if isinstance(one, MmaMatrixType) else one
        )
    for old in types_in(module):
        if not isinstance(old, ScalarType):
            for new in dict.fromkeys(replacements(old)):
                plainer = (oddness(new), magnitude(new)) < (oddness(old), magnitude(old))
                if plainer and magnitude(new) < magnitude(old) + _HUGE and not _may_alias(new, old):
                    yield with_type(module, old, new)


def without_layouts(module: Operation) -> Iterator[Operation]:
    """SPIR-V's types without their offsets and strides, or without either."""
    text = stored_text(module)
    for pattern in (f"{_OFFSET}|{_STRIDE}", _OFFSET, _STRIDE):
        if (less := re.sub(pattern, "", text)) != text:
            yield read_generic(less)


def fewer_types(module: Operation) -> Iterator[Operation]:
    """What a SPIR-V array or struct holds in its place, or a condition's type in that of a number's."""
    found = dict.fromkeys(part for one in types_in(module) for part in parts_of(one))
    for old in found:
        if isinstance(old, ArrayType | StructType):
            yield from (substituted(module, old, new) for new in parts(old))
    scalars = [one for one in found if isinstance(one, ScalarType)]
    yield from (with_type(module, old, I1) for old in scalars if I1 in scalars and old != I1)


def with_type(module: Operation, old: Type, new: Type) -> Operation:
    return retype(module, partial(_swapped, old, new))


def substituted(module: Operation, old: Type, new: Type) -> Operation:
    """With one type in another's place, also inside other types and attributes. No op is adjusted."""
    pattern = rf"(?:(?<=[\d?*]x)|(?<![\w.@\"])){re.escape(str(old))}(?!\w)"
    return read_generic(re.sub(pattern, lambda found: str(new), stored_text(module)))


def _swapped(old: Type, new: Type, type_: Type) -> Type:
    return new if type_ == old else type_


def magnitude(type_: Type) -> int:
    return sum(int(digits[:30]) for digits in re.findall(r"\d+", str(type_)))


def _may_alias(new: Type, old: Type) -> bool:
    """Whether a changed layout may give two elements one place, which makes a program undefined."""
    if not isinstance(new, MemRefType) or not isinstance(old, MemRefType) or new.layout is None:
        return False
    found = layout.strides_and_offset(new)
    if (new.shape, new.layout) == (old.shape, old.layout) or found is None:
        return False
    return not layout.is_nested(shape_of(new), [abs(step or 0) for step in found[0]])


def retype(module: Operation, change: Change, kept: Collection[Value] = ()) -> Operation:
    """With each type changed, but for the values that are `kept`, and with the ops adjusted to match."""
    change, ids = cache(change), count(next_id(module))
    new_index = cache(lambda old, axis: Value(next(ids), INDEX))

    def value(old: Value) -> Value:
        return old if old in kept else Value(old.id, change(old.type))

    def one(old: Operation) -> Operation:
        new = with_values(old, value).with_blocks(
            lambda block: replace(block, ops=tuple(map(one, block.ops)))
        )
        if (text := old.get("function_type")) and not old.is_function:
            new = new.set("function_type", signature(*(map(change, group) for group in function_type(old))))
        if text := old.get("type"):
            new = new.set("type", str(change(read_type(text))))
        if new.operands == old.operands and new.results == old.results:
            return new
        return _refitted(old, replace(new, operands=_reindexed(old.operands, new.operands, new_index)))

    return one(module)


def _refitted(old: Operation, new: Operation) -> Operation:
    entry = ENTRIES.get(old.name)
    if entry and entry.kind != "tensor" and is_well_typed(old):
        with suppress(UnmodelledError, TypeError, ValueError, IndexError):  # It takes no such types.
            new = entry.refit(old, new)
            for name, text in entry.derived(new):
                new = new.set(name, text) if new.get(name) else new
            return new
    if new.get("value") and new.results:
        return new.set("value", zero_of(new.result.type) or new.get("value"))
    return new


def _reindexed(
    old: Sequence[Value], new: tuple[Value, ...], new_index: Callable[[object, int], Value]
) -> tuple[Value, ...]:
    """A memref or a tensor whose rank has changed gets new indices in the place of those that follow it."""
    for place, (was, now) in enumerate(zip(types_of(old), types_of(new), strict=True)):
        if isinstance(was, MemRefType | TensorType) and isinstance(now, MemRefType | TensorType):
            before, after, indices = len(was.shape or ()), len(now.shape or ()), new[place + 1 :]
            if before != after and types_of(indices) == [INDEX] * before:
                return (*new[: place + 1], *(new_index(indices, axis) for axis in range(after)))
    return new
