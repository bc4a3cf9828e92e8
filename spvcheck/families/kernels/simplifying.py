"""Reductions that keep a kernel's ops, and make its settings, types, attributes and inputs plainer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from math import prod

import numpy as np

from spvcheck.families.kernels import traits
from spvcheck.ir import grammar
from spvcheck.ir.builtin import (
    BF16,
    F16,
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    INDEX,
    FloatType,
    IntegerType,
    MemRefType,
    ScalarType,
    StridedLayout,
    Type,
    VectorType,
)
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import (
    ARGUMENT,
    INPUT,
    OUTPUT,
    KernelCase,
    Op,
    Value,
    extents,
    next_id,
    scalar_of,
    shape_of,
    values_of,
    walk,
)
from spvcheck.ir.target import DEFAULT_TARGET, PRESETS, Target
from spvcheck.reference import layout, requirements, spaces
from spvcheck.semantics import dataflow
from spvcheck.semantics.inputs import width_of
from spvcheck.semantics.ops import OPS, reals
from spvcheck.semantics.ops.definition import Bits, wrap
from spvcheck.semantics.ops.memory import ALLOCATORS, BUFFER, WORKGROUP
from spvcheck.semantics.ops.vectors import DYNAMIC

INTEGERS: tuple[ScalarType, ...] = (I32, I8, I16, I64, INDEX, I1, IntegerType(4))
FLOATS: tuple[ScalarType, ...] = (F32, F16, F64, BF16, FloatType("f8E4M3FN"))
"""The plainest first."""

_CONSTANTS = ("arith.constant", "complex.constant")
_SHAPES = ((2,), (1,), (3,), (4,), (5,), (2, 2))


def types_in(case: KernelCase) -> list[Type]:
    return list(dict.fromkeys(value.type for op in walk(case.ops) for value in values_of(op)))


def plainly_set(case: KernelCase) -> KernelCase:
    """With no options or passes, and just those of its capabilities that its types use."""
    plain = replace(case, options=Options(), passes=(), route="gpu")
    return replace(plain, target=_with_capabilities(plain, native=False))


def settings(case: KernelCase) -> Iterator[KernelCase]:
    plain = replace(case, options=Options(), passes=(), route="gpu")
    needed = _with_capabilities(case, native=True)
    for one in (plain, case):
        yield from (
            replace(one, target=target) for target in (needed, _with_capabilities(case, native=False))
        )
    yield plain
    yield replace(case, options=Options())
    yield replace(case, route="gpu")
    for name in case.passes:
        yield replace(case, passes=tuple(other for other in case.passes if other != name))
    target = case.target
    yield replace(case, target=replace(target, version=DEFAULT_TARGET.version))
    yield replace(case, target=PRESETS["opencl"] if target.is_kernel else DEFAULT_TARGET)
    names = sorted(target.capabilities - {"Shader", "Kernel", "Addresses"})
    half = len(names) // 2
    for gone in [*([names[half:], names[:half]] if half > 1 else []), *([name] for name in names)]:
        yield replace(case, target=_extended(replace(target, capabilities=target.capabilities - set(gone))))


def _with_capabilities(case: KernelCase, *, native: bool) -> Target:
    """The plain target with what the kernel's types need: all of it, or what its own target has."""
    wanted = {"Int64"} if case.options.index_width == 64 else set()
    for type_ in types_in(case):
        scalar = scalar_of(type_)
        if (
            isinstance(scalar, IntegerType | FloatType)
            and requirements.is_spirv_scalar(scalar)
            and scalar != BF16
        ):
            own = spaces.storage_class(type_.space if isinstance(type_, MemRefType) else None, opencl=False)
            needs = [*requirements.scalar_needs(scalar, None), *requirements.scalar_needs(scalar, own)]
            wanted.update(
                name for need in needs for name in need.capabilities[:1] if native or case.target.allows(name)
            )
    return _extended(replace(DEFAULT_TARGET, capabilities=DEFAULT_TARGET.capabilities | wanted))


def _extended(target: Target) -> Target:
    """With just the extensions that its capabilities come with."""
    names = {
        one for name in target.capabilities for one in grammar.enumerant("Capability", name).extensions[-1:]
    }
    return replace(
        target, extensions=frozenset(names) | (frozenset() if target.is_kernel else DEFAULT_TARGET.extensions)
    )


def types(case: KernelCase) -> Iterator[KernelCase]:
    present = types_in(case)
    if all(is_shapeless(op) for op in walk(case.ops)):
        yield retyped(case, lambda type_: _reshaped(type_, None))
        yield from (retyped(case, lambda type_, to=shape: _reshaped(type_, to)) for shape in _SHAPES)  # type: ignore[misc]
    for old in dict.fromkeys(map(scalar_of, present)):
        ladder = FLOATS if isinstance(old, FloatType) else INTEGERS
        signed = [IntegerType(8, old.signedness)] if isinstance(old, IntegerType) and old.signedness else []
        for new in ladder[: ladder.index(old)] if old in ladder else (*ladder, *signed):
            if _may_replace(case, old, new):
                changed = retyped(case, lambda type_, old=old, new=new: dataflow.with_scalar(type_, old, new))  # type: ignore[misc]
                if all(OPS[op.name].fits(op) for op in walk(changed.ops) if op.name in OPS):
                    yield changed
                    yield replace(changed, target=_with_capabilities(changed, native=True))


def is_shapeless(op: Op) -> bool:
    """Whether it stays well-typed when every vector gets one other shape, or none."""
    if op.name in (INPUT, OUTPUT, ARGUMENT, *ALLOCATORS.values(), *_CONSTANTS, "memref.load", "memref.store"):
        return True
    return (
        traits.is_lanewise(op)
        or bool(op.regions)
        or not any(isinstance(v.type, VectorType) for v in values_of(op))
    )


def _reshaped(type_: Type, shape: tuple[int, ...] | None) -> Type:
    if isinstance(type_, MemRefType):
        return replace(type_, element=_reshaped(type_.element, shape))
    if isinstance(type_, VectorType):
        return type_.element if shape is None else VectorType(shape, type_.element)
    return type_


def _may_replace(case: KernelCase, old: ScalarType, new: ScalarType) -> bool:
    """`index` is fixed wherever it is a position, and is not allowed everywhere that an integer is."""
    if INDEX not in (old, new):
        return True
    return all(
        op.name in (INPUT, OUTPUT, "arith.constant")
        or (op.name.startswith("arith.") and OPS[op.name].lanewise)
        for op in walk(case.ops)
    )


def retyped(case: KernelCase, change: Callable[[Type], Type]) -> KernelCase:
    before = {value.id: value.type for op in walk(case.ops) for value in op.results}

    def converted(number: int, bits: tuple[int, ...]) -> tuple[int, ...]:
        return _recoded(bits, before[number], change(before[number]), case.options.index_width)

    def constant(op: Op) -> list[Op]:
        if op.name not in _CONSTANTS:
            return [op]
        bits = converted(op.result.id, op.attributes)
        signed = (
            tuple((n + 2**31) % 2**32 - 2**31 for n in bits) if scalar_of(op.result.type) == INDEX else bits
        )
        return [replace(op, attributes=signed)]

    ops = dataflow.rewrite(dataflow.map_types(case.ops, change), constant)
    return replace(
        case, ops=ops, pinned=tuple((n, converted(n, bits)) for n, bits in case.pinned if n in before)
    )


def _recoded(bits: tuple[int, ...], old: Type, new: Type, index_width: int) -> tuple[int, ...]:
    """The same numbers, as nearly as the new type can hold them."""
    source, target, size = scalar_of(old), scalar_of(new), prod(extents(new))
    numbers = np.resize(np.array(bits or (0,), object), size)
    if isinstance(source, FloatType) and isinstance(target, FloatType) and source != target:
        if source.name not in reals.DTYPES:
            return (0,) * size
        with np.errstate(all="ignore"):
            return tuple(reals.format_of(target).to_bits(reals.format_of(source).from_bits(numbers)).tolist())
    old_bits, width = Bits(numbers, width_of(source, index_width)), width_of(target, index_width)
    # The least integer is a corner at every width.
    least = (old_bits.s == -(1 << old_bits.width - 1)) & (old_bits.width > 1)
    return tuple(wrap(np.where(least, np.array(1 << width - 1, object), old_bits.s), width).tolist())


def memrefs(case: KernelCase) -> Iterator[KernelCase]:
    for op in case.ops:
        if op.name in (ARGUMENT, *ALLOCATORS.values()) and not _is_viewed(case, op.result):
            assert isinstance(op.result.type, MemRefType)
            for memref in _plainer(op.result.type):
                yield _with_memref(case, op.result, memref)


def _is_viewed(case: KernelCase, memref: Value) -> bool:
    users = [op for op in walk(case.ops) if memref in op.operands]
    return any(
        op.name == "memref.dealloc" or any(isinstance(v.type, MemRefType) for v in op.results) for op in users
    )


def _plainer(memref: MemRefType) -> Iterator[MemRefType]:
    shape = shape_of(memref)
    flat = (min(prod(shape), 8),) if len(shape) != 1 else shape
    yield MemRefType(flat, memref.element)
    yield replace(memref, space=BUFFER)
    yield replace(memref, shape=flat, layout=None)
    yield replace(memref, layout=None)
    yield replace(memref, shape=shape)
    if memref.space and None not in (memref.shape or ()):
        yield replace(memref, space=WORKGROUP)
    if memref.layout and (found := layout.strides_and_offset(memref)):
        strides, offset = found
        yield replace(memref, layout=StridedLayout(strides, 0))
        yield replace(memref, layout=StridedLayout(layout.row_major(shape), 1))
        yield replace(memref, shape=flat, layout=StridedLayout((1,), 1))
        yield replace(memref, shape=(max(flat[0], 2),), layout=StridedLayout((2,)))
        yield replace(memref, layout=StridedLayout(strides, min(offset or 0, 1)))


def _with_memref(case: KernelCase, old: Value, memref: MemRefType) -> KernelCase:
    """Where the rank changes, each place gets a new index, anywhere in the new shape."""
    new, rank = Value(old.id, memref), len(memref.shape or ())
    fresh: dict[tuple[Value, ...], Value] = {}
    first = next_id(case.ops)

    def change(op: Op) -> list[Op]:
        if new in op.results:
            return [replace(op, name=ALLOCATORS.get(spaces.number(memref.space) or 0, ARGUMENT))]
        if new in op.operands and op.name != "memref.extract_aligned_pointer_as_index":
            start = op.operands.index(new) + 1
            if len(op.operands) - start != rank:
                index = fresh.setdefault(op.operands[start:], Value(first + len(fresh), INDEX))
                return [replace(op, operands=(*op.operands[:start], index))]
        return [op]

    ops = dataflow.rewrite(dataflow.substitute(case.ops, {old: new}), change)
    indices = [Op(INPUT, (), (index,), (0, extents(memref)[0] - 1)) for index in fresh.values()]
    return replace(case, ops=dataflow.prune([*indices, *ops]))


def attributes(case: KernelCase) -> Iterator[KernelCase]:
    def swapped(old: Op, new: Op) -> KernelCase:
        ops = dataflow.rewrite(case.ops, lambda op: [new if op == old else op])
        # An unused op can be at fault, so only the loss of an operand is a reason to prune.
        return replace(case, ops=ops if new.operands == old.operands else dataflow.prune(ops))

    for op in walk(case.ops):
        if op.name in OPS and (variants := OPS[op.name].variants):
            for variant in variants[: variants.index(op.attributes[0])]:
                if OPS[op.name].fits(changed := replace(op, attributes=(variant,))):
                    yield swapped(op, changed)
        if op.name in ("memref.load", "memref.store") and op.attributes:
            yield swapped(op, replace(op, attributes=()))
        if DYNAMIC in op.attributes:
            operands = op.operands[: -op.attributes.count(DYNAMIC)]
            yield swapped(op, replace(op, operands=operands, attributes=(0,) * len(op.attributes)))


def inputs(case: KernelCase) -> Iterator[KernelCase]:
    """With the pinned input vector alone: all but one value set to zero, then each made small."""
    pinned = dict(case.pinned)
    for kept in (None, *pinned):
        yield replace(
            case, pinned=tuple((n, bits if n == kept else (0,) * len(bits)) for n, bits in case.pinned)
        )
    for op in case.ops:
        if op.name in (INPUT, ARGUMENT) and (bits := pinned.get(op.result.id)):
            scalar = scalar_of(op.result.type)
            choices = [(plain,) * len(bits) for plain in plain_bits(scalar, case.options.index_width)]
            if op.name == INPUT and not op.attributes and not isinstance(scalar, FloatType):
                size = 1 << width_of(scalar, case.options.index_width)
                choices += [tuple(min(n, (size - n) % (size // 2 or 1)) for n in bits)]
                choices += [tuple(n + (n == size // 2 > 1) for n in bits)]
            for choice in choices[: 2 if op.name == ARGUMENT else None]:
                yield replace(case, pinned=tuple((pinned | {op.result.id: choice}).items()))


@cache
def plain_bits(scalar: ScalarType, index_width: int) -> tuple[int, ...]:
    """The values that read best in a report, in order."""
    if not isinstance(scalar, FloatType):
        return tuple(dict.fromkeys(n % (1 << width_of(scalar, index_width)) for n in (0, 1, 2, -1, -3)))
    return tuple(reals.format_of(scalar).to_bits(np.array([0.0, 1.0, 2.0, -1.0])).tolist())
