"""What in a kernel can be to blame. The plainest form of anything has no trait."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from spvcheck.families.kernels import corner_cases, pipelines
from spvcheck.ir.builtin import (
    I1,
    INDEX,
    ComplexType,
    FloatType,
    IntegerType,
    MemRefType,
    ScalarType,
    Type,
    VectorType,
)
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase, Launch, is_memref, scalar_of, width_of
from spvcheck.ir.program import Operation, Value, types_of, values_of
from spvcheck.ir.target import Target
from spvcheck.reference import layout, requirements
from spvcheck.reference.requirements import is_emulated
from spvcheck.semantics.images import is_image
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.definition import OpDef, equivalent_block
from spvcheck.semantics.ops.memory import LOADS_AND_STORES
from spvcheck.semantics.ops.specials import FLOAT_CONTROLS
from spvcheck.triage.cause import COMPANION, QUALITY, SETTING, SUBJECT, Trait, Traits

LACKING = "a scalar that SPIR-V lacks"
REPACKED = "elements that are stored as another type"
RESIZED = "a change of the container's width"
ACCESS = "memref.load or store"
AMONG_ACCESSES = Trait(SUBJECT, f"among {LOADS_AND_STORES}")
ON_BYTE_FLOATS = Trait(SUBJECT, "computing on 8-bit floats")
BY_DIALECT = Trait(SUBJECT, "converted one dialect at a time")
SPECIAL_VALUES = Trait(SETTING, "NaN, an infinity or a signed zero")
LAUNCHED = Trait(SETTING, "several invocations")
OPENCL = Trait(SETTING, "an OpenCL target")

# What the host does for a kernel has traits too.
_BUFFER = OpDef("argument", str, kind="allocation")
_TRANSFER = OpDef("transfer", str, kind="access", group=LOADS_AND_STORES)
_ENTRIES = ENTRIES | {one.name: one for one in (_BUFFER, _TRANSFER)}


def entry(op: Operation) -> OpDef:
    return _ENTRIES[op.name]


def working_ops(case: KernelCase) -> list[Operation]:
    """All but the allocations."""
    return [op for op in case.operations if entry(op).kind != "allocation"]


def transfers(case: KernelCase) -> list[Operation]:
    """An op for each buffer, and for each other value that the host passes in or reads back."""
    return [
        Operation(_BUFFER.name if is_memref(value) else _TRANSFER.name, (value, *_buffer_for(value)))
        for value in (*case.arguments, *case.results)
    ]


def _buffer_for(value: Value) -> list[Value]:
    return [Value(value.id, MemRefType((1,), value.type))] if isinstance(value.type, ScalarType) else []


def is_plain_access(op: Operation) -> bool:
    return entry(op).group == LOADS_AND_STORES


def subject(op: Operation) -> str:
    return ACCESS if is_plain_access(op) else entry(op).stands_for or op.name


def companion(op: Operation) -> Trait:
    return Trait(COMPANION, entry(op).stands_for or op.name)


def group(op: Operation) -> Trait:
    """Ops that are lowered alike, so that one diagnostic for any of them has one cause."""
    own = entry(op)
    if own.kind == "allocation" or (own.kind == "constant" and own.dialect == "arith"):
        return AMONG_ACCESSES  # Every access comes with these.
    if own.lanewise:
        return Trait(SUBJECT, f"among {own.dialect} {'casts' if own.converts else 'ops'}")
    return Trait(SUBJECT, f"among {own.group}" if own.group else subject(op))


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
        yield "an image" if is_image(memref) else "memory that is no storage buffer"
    if len(shape) != 1:
        yield "several dimensions" if shape else "rank 0"
    if None in shape:
        yield "a dynamic shape"
    strides, offset = layout.strides_and_offset(memref) or ((), 0)
    if offset != 0:
        yield "an offset"
    if strides != layout.row_major(shape):
        yield "permuted dimensions" if is_image(memref) else "strides"


def _is_repacked(type_: Type, target: Target) -> bool:
    return scalar_of(type_) == I1 or is_emulated(type_, target)


def _data(op: Operation) -> Sequence[Value]:
    """The values that an op works on, without its indices and conditions."""
    values = values_of(op)
    if entry(op).kind == "cast":
        return values
    data = [value for value in values if scalar_of(value.type) not in (INDEX, I1)]
    return data or [value for value in values if value.type != INDEX and value not in op.results] or values


def variant(op: Operation) -> str:
    return f"`{entry(op).variant(op)}`"


def op_traits(op: Operation, target: Target) -> set[Trait]:
    own, types = entry(op), types_of(_data(op))
    found = {quality for type_ in types for quality in qualities(type_, target)}.union(own.features(op))
    if own.variants and own.variant(op) != own.variants[0]:
        found.add(variant(op))
    if any(isinstance(type_, MemRefType) and _is_repacked(type_, target) for type_ in types):
        found.add(REPACKED)
    scalars = set(map(scalar_of, types))
    if own.kind == "cast":
        emulated = [is_emulated(type_, target) for type_ in types]
        widths = {
            32 if wide else width_of(scalar_of(one), 32) for one, wide in zip(types, emulated, strict=True)
        }
        found.update([RESIZED] if any(emulated) and len(widths) > 1 else ())
        # Every cast of an index has one, so blaming a crash on that would steer campaigns past them all.
        scalars.discard(INDEX)
    if not all(map(requirements.is_spirv_scalar, scalars)):
        found.add(LACKING)
    return {Trait(SUBJECT, subject(op)), *(Trait(QUALITY, quality, subject(op)) for quality in found)}


# Emulation keeps a scalar as another type. The next three are ways for a class of ops to ignore that.


def on_byte_floats(op: Operation, target: Target) -> Trait | None:
    """These become integers, which no float instruction takes. Each op then breaks in its own way."""
    computes = entry(op).lanewise or entry(op).computes
    byte_floats = computes and any("8-bit floats" in qualities(value.type, target) for value in values_of(op))
    return ON_BYTE_FLOATS if byte_floats else None


def overlooking(op: Operation, target: Target) -> Trait | None:
    """An access that computes its own address goes wrong alike on all elements kept as another type."""
    if entry(op).kind != "access" or is_plain_access(op):
        return None
    repacked = any(_is_repacked(value.type, target) for value in _data(op))
    return Trait(QUALITY, "overlooks how its elements are stored", group(op)) if repacked else None


def wrong_upper_bits(op: Operation, target: Target) -> Trait | None:
    """An op may leave an emulated integer's upper bits unlike those of a loaded one.

    Many ops then go wrong on that value, but one change to its maker would mend them all.
    """
    if not entry(op).computes or not any(
        "emulated integers" in qualities(one.type, target) for one in op.results
    ):
        return None
    maker = "arithmetic"
    if entry(op).converts:
        given, made = scalar_of(op.operands[0].type), scalar_of(op.result.type)
        narrows = isinstance(given, IntegerType) and given.width > width_of(made, 32)
        maker = op.name if narrows else "a cast"
    return Trait(SUBJECT, f"{maker} leaves wrong upper bits in an emulated integer")


def setting_traits(case: KernelCase) -> set[Trait]:
    flags = {
        "emulation off": case.options.emulate != Options.emulate,
        "a 64-bit index": case.options.index_width != Options.index_width,
        OPENCL.name: case.target.is_kernel,
        LAUNCHED.name: case.launch != Launch(),
        SPECIAL_VALUES.name: case.special_values or case.target.allows(FLOAT_CONTROLS),
    }
    names = [name for name, holds in flags.items() if holds]
    names += [*(f"{flag} first" for flag in case.before), *(f"--{name}" for name in case.passes)]
    return {Trait(SETTING, name) for name in names}


def route_traits(case: KernelCase) -> set[Trait]:
    return set() if pipelines.newest_route(case) == "gpu" else {BY_DIALECT}


def traits(case: KernelCase, suspects: KernelCase, trial: int | None) -> Traits:
    """Those of the case's settings, and of the ops that are among the suspects."""
    found = setting_traits(case) | route_traits(case)
    for op, own in traits_by_op(case, suspects, trial):
        found.update(own, [companion(op)])
    return frozenset(found)


def traits_by_op(
    case: KernelCase, suspects: KernelCase, trial: int | None
) -> Iterator[tuple[Operation, Traits]]:
    """For each of the suspects' ops, and for what the host does."""
    ops = suspects.operations
    consumed = {
        value for op in ops if not is_plain_access(op) for value in values_of(op) if value not in op.results
    }
    consumed.update(value for callee in suspects.callees.values() for value in callee.entry.yields)
    for op in (*ops, *transfers(suspects)):
        own = _own_traits(_OpForm(op), case.target, is_consumed=not consumed.isdisjoint(op.results))
        for one in () if trial is None else (op, *_equivalent_ops(op)):
            own |= corners(case, one, trial)
        yield op, own


class _OpForm:
    """An op, as equal to any other that differs only in which values it takes and gives."""

    def __init__(self, op: Operation) -> None:
        self.op = op
        types = [str(value.type) for value in op.operands + op.results]
        self._key = op.name, op.properties, op.attributes, op.regions, len(op.results), *types

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _OpForm) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


@lru_cache(maxsize=4096)
def _own_traits(form: _OpForm, target: Target, *, is_consumed: bool) -> Traits:
    op = form.op
    rules = on_byte_floats, overlooking, *([wrong_upper_bits] if is_consumed else [])
    own = set[Trait]()
    for one in (op, *_equivalent_ops(op)):
        own |= op_traits(one, target) | {group(one)}
        own.update(filter(None, (rule(one, target) for rule in rules)))
    return frozenset(own)


def _equivalent_ops(op: Operation) -> Sequence[Operation]:
    """Reduction may put these in its place."""
    equivalent = entry(op).equivalent
    return equivalent_block(equivalent, op).body if equivalent else ()


def corners(case: KernelCase, op: Operation, trial: int | None) -> set[Trait]:
    """What the failing inputs gave an op, so that a fault in a corner does not hide a commoner one."""
    names = () if trial is None else corner_cases.met(case, op, trial)
    return {Trait(QUALITY, name, op.name) for name in names}
