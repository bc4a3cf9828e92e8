"""What in a kernel can be to blame, in words. The plainest form of anything has no trait."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from spvcheck.families.kernels import launching, pipelines
from spvcheck.ir.builtin import I1, INDEX, ComplexType, FloatType, IntegerType, MemRefType, Type, VectorType
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import ARGUMENT, INPUT, OUTPUT, KernelCase, Op, Value, scalar_of, values_of, walk
from spvcheck.ir.target import Target
from spvcheck.reference import layout, requirements, spaces
from spvcheck.semantics.inputs import width_of
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.definition import Bits
from spvcheck.semantics.ops.memory import ALLOCATORS
from spvcheck.semantics.ops.vectors import DYNAMIC, POISON

LACKING = "a scalar that SPIR-V lacks"
REPACKED = "elements that are stored as another type"
RESIZED = "a change of the container's width"
ON_BYTE_FLOATS = "computing on 8-bit floats"
AMONG_ACCESSES = "among loads and stores"
AMONG_VECTOR_ACCESSES = "among vector loads and stores"
OVERLOOKING = "overlooks how its elements are stored"
ACCESS = "memref.load or store"
SIGNS = ("a negative operand", "the least integer")
SUPPORTING = (INPUT, OUTPUT, ARGUMENT, *ALLOCATORS.values())
PLAIN_ACCESSES = (INPUT, OUTPUT, "memref.load", "memref.store")
"""One place computes the address for them all."""

BY_DIALECT = "converted one dialect at a time"
NO_TURNS = "no iterations"
DISORDER = "leaves wrong upper bits in an emulated integer"


def is_emulated(type_: Type, target: Target) -> bool:
    """Whether the target lacks the scalar, as a value or in this memref's storage class."""
    scalar = scalar_of(type_)
    place = (
        spaces.storage_class(type_.space, opencl=target.is_kernel) if isinstance(type_, MemRefType) else None
    )
    return isinstance(scalar, IntegerType | FloatType) and not requirements.is_native(scalar, place, target)


@lru_cache(maxsize=4096)
def qualities(type_: Type, target: Target) -> frozenset[str]:
    found = set(_scalar_qualities(type_, target))
    if isinstance(type_, MemRefType):
        found.update(_memref_qualities(type_))
        type_ = type_.element
    if isinstance(type_, VectorType):
        found.update(_vector_qualities(type_))
    return frozenset(found | ({"complex numbers"} if isinstance(type_, ComplexType) else set()))


def _scalar_qualities(type_: Type, target: Target) -> Iterator[str]:
    scalar = scalar_of(type_)
    if not isinstance(scalar, IntegerType | FloatType) or scalar == I1:
        yield str(scalar)
        return
    kind, plainest = ("integers", "i8") if isinstance(scalar, IntegerType) else ("floats", "f16")
    if scalar.width > 32:
        yield f"wide {kind}"
    if scalar.width < 32:
        yield f"narrow {kind}"
    if isinstance(scalar, IntegerType) and scalar.signedness:
        yield "integers with a signedness"
    if scalar.width < 8:
        yield f"sub-byte {kind}"
    elif scalar.width == 8 and kind == "floats":
        yield "8-bit floats"
    elif scalar.width not in (8, 32, 64) and str(scalar) != plainest:
        yield str(scalar).lstrip("su")
    if is_emulated(type_, target):
        yield f"emulated {kind}" if scalar.width < 32 else f"{kind} that the target lacks"


def _vector_qualities(vector: VectorType) -> Iterator[str]:
    yield "vectors"
    if vector.scalable:
        yield "scalable vectors"
    if len(vector.shape) != 1:
        yield "n-D vectors" if vector.shape else "0-D vectors"
    elif vector.lanes != 2:
        yield {1: "one lane", 3: "three lanes", 4: "four lanes"}.get(vector.lanes, "more than four lanes")


def _memref_qualities(memref: MemRefType) -> Iterator[str]:
    shape = memref.shape or ()
    if memref.space:
        yield "memory that is no storage buffer"
    if len(shape) != 1:
        yield "several dimensions" if shape else "rank 0"
    if None in shape:
        yield "a dynamic shape"
    strides, offset = layout.strides_and_offset(memref) or ((), 0)
    if offset != 0:
        yield "an offset"
    if strides != layout.row_major(shape):
        yield "strides"


def _is_repacked(type_: Type, target: Target) -> bool:
    return scalar_of(type_) == I1 or is_emulated(type_, target)


def _data(op: Op) -> list[Value]:
    """The values that an op works on, without its indices and conditions."""
    values = values_of(op)
    if is_cast(op):
        return values
    data = [value for value in values if scalar_of(value.type) not in (INDEX, I1)]
    data = data or [value for value in values if value.type != INDEX and value not in op.results] or values
    return data


def op_traits(op: Op, target: Target) -> set[str]:
    name = ACCESS if op.name in PLAIN_ACCESSES else op.name
    types = [value.type for value in _data(op)]
    if op.name in (INPUT, OUTPUT) and not isinstance(types[0], VectorType | ComplexType):
        types.append(MemRefType((1,), types[0]))
    found = {quality for type_ in types for quality in qualities(type_, target)}
    if op.name in OPS and (variants := OPS[op.name].variants) and op.attributes[0] != variants[0]:
        found.add(f"`{op.attributes[0]}`")
    if op.name in ("vector.extract", "vector.insert", "vector.shuffle"):
        found |= {
            words
            for mark, words in ((DYNAMIC, "a dynamic position"), (POISON, "poison"))
            if mark in op.attributes
        }
    if any(isinstance(type_, MemRefType) and _is_repacked(type_, target) for type_ in types):
        found.add(REPACKED)
    if is_cast(op) and len({_container_width(type_, target) for type_ in types}) > 1:
        found |= {RESIZED} if any(is_emulated(type_, target) for type_ in types) else set()
    # Every cast of an index has one, so a crash that was blamed on that would steer campaigns past them all.
    scalars = {scalar_of(type_) for type_ in types} - ({INDEX} if is_cast(op) else set())
    if not all(map(requirements.is_spirv_scalar, scalars)):
        found.add(LACKING)
    return {name, *(f"{name}: {quality}" for quality in found)}


def _container_width(type_: Type, target: Target) -> int:
    return 32 if is_emulated(type_, target) else width_of(scalar_of(type_), 32)


def computes_on_byte_floats(op: Op, target: Target) -> bool:
    """These become integers, which no float instruction takes. Each op then breaks in its own way."""
    computes = is_lanewise(op) or op.name in ("vector.fma", "vector.reduction")
    return computes and any("8-bit floats" in qualities(value.type, target) for value in values_of(op))


def overlooking(op: Op, target: Target) -> str | None:
    """These ops address whole elements, and so go wrong alike on every one that is kept as another type."""
    if op.name not in ("vector.load", "vector.store", "memref.atomic_rmw"):
        return None
    odd = any(_is_repacked(value.type, target) for value in _data(op))
    return f"{group(op)}: {OVERLOOKING}" if odd else None


def disorder(op: Op, target: Target) -> str | None:
    """How an op may leave an emulated integer's upper bits unlike those of a loaded one.

    Many ops then go wrong on that value, but one change to its maker would mend them all.
    """
    computes = is_lanewise(op) or op.name == "vector.reduction"
    emulated = any("emulated integers" in qualities(value.type, target) for value in op.results)
    if not computes or not emulated or op.name == "arith.select":
        return None
    maker = op.name if op.name == "arith.trunci" else "a cast" if is_cast(op) else "arithmetic"
    return f"{maker} {DISORDER}"


def is_lanewise(op: Op) -> bool:
    return op.name in OPS and OPS[op.name].lanewise


def is_cast(op: Op) -> bool:
    """Whether it turns each lane into another type."""
    unary = is_lanewise(op) and len(op.operands) == 1
    return unary and op.operands[0].type != op.result.type and not op.name.startswith("math.")


def group(op: Op) -> str:
    """Ops that are lowered alike, so that one diagnostic for any of them has one cause."""
    if op.name in (*SUPPORTING, *PLAIN_ACCESSES, "arith.constant"):
        return AMONG_ACCESSES
    if op.name in ("vector.load", "vector.store"):
        return AMONG_VECTOR_ACCESSES
    if is_lanewise(op):
        kind = "casts" if is_cast(op) else "ops"
        return f"among {op.name.partition('.')[0]} {kind}"
    return op.name


def setting_traits(case: KernelCase) -> set[str]:
    flags = {
        "with emulation off": case.options.emulate != Options.emulate,
        "with a 64-bit index": case.options.index_width != Options.index_width,
        "with an OpenCL target": case.target.is_kernel,
    }
    found = {words for words, holds in flags.items() if holds} | launching.traits(case)
    return found | {f"with --{name}" for name in case.passes}


def route_traits(case: KernelCase) -> set[str]:
    return set() if pipelines.newest_route(case) == "gpu" else {BY_DIALECT}


def traits(case: KernelCase, ops: Sequence[Op]) -> frozenset[str]:
    found = setting_traits(case) | route_traits(case)
    consumed = {
        value
        for op in walk(ops)
        if op.name not in PLAIN_ACCESSES
        for value in values_of(op)
        if value not in op.results
    }
    for op in walk(ops):
        found |= op_traits(op, case.target) | {f"with {op.name}", group(op)}
        found.update(filter(None, [overlooking(op, case.target)]))
        if computes_on_byte_floats(op, case.target):
            found.add(ON_BYTE_FLOATS)
        if consumed.intersection(op.results) and (words := disorder(op, case.target)):
            found.add(words)
    return frozenset(found)


def trial_traits(case: KernelCase, ops: Sequence[Op], trial: int | None) -> set[str]:
    """What the failing inputs gave each op, so that a fault in a corner does not hide a commoner one."""
    if trial is None:
        return set()
    values = interpret(case).values
    found: set[str] = set()
    for op in walk(ops):
        corners: tuple[str, ...] = (NO_TURNS,) if op.name == "scf.for" else SIGNS if is_lanewise(op) else ()
        # In a region an op may have run many times, with operands that are gone.
        if corners and op in ops:
            integers = [value for value in op.operands if not isinstance(scalar_of(value.type), FloatType)]
            widths = [width_of(scalar_of(value.type), case.options.index_width) for value in integers]
            operands = [
                Bits(values[v][trial : trial + 1].ravel(), width)
                for v, width in zip(integers, widths, strict=True)
            ]
            corners = tuple(_corners(op, operands))
        found.update(f"{op.name}: {corner}" for corner in corners)
    return found


def _corners(op: Op, operands: Sequence[Bits]) -> Iterator[str]:
    if op.name == "scf.for":
        low, high = (bound.u if any(op.attributes) else bound.s for bound in operands[:2])
        yield from (NO_TURNS,) if low >= high else ()
        return
    for operand in operands:
        if operand.width > 1 and min(operand.s) < 0:
            yield from SIGNS if min(operand.s) == -(1 << operand.width - 1) else SIGNS[:1]
