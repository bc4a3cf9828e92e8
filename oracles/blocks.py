"""The layout that a subject gave a block must hold its members inside, apart and aligned."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

from spvcheck.ir.builtin import Type
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    StructMember,
    StructType,
    parts,
    without_arrays,
)
from spvcheck.oracles import positions
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.reference import layout
from spvcheck.reference.dialect import WORD_LIMIT
from spvcheck.reference.layout import Rule

PROPERTY = "block-layout"

_POINTER_BYTES = 8
_LARGEST_ALIGNMENT = 32


@lru_cache(maxsize=4096)
def judge(block: StructType, storage_class: str) -> tuple[Judgement, ...]:
    """For a block whose members all have a size."""
    composites = list(_composites(block))
    missing = [failure for composite in composites for failure in _missing(composite)]
    faults: list[Failure] = []
    try:
        if all(failure.key == "no matrix stride" for failure in missing):
            faults = _faults(composites, storage_class)
    except positions.Undecided as reason:
        return (Skip("inconclusive", f"z3 gave up on the layout: {reason}"),)
    found = {_key(failure, block): failure for failure in reversed((*missing, *faults[:1]))}
    return tuple(replace(failure, key=key) for key, failure in found.items())


def _faults(composites: list[Type], storage_class: str) -> list[Failure]:
    """The faults under the laxest rule that is broken, innermost first. Stricter rules add nothing new."""
    faults = [failure for composite in composites for failure in _overlaps(composite)]
    rules: list[Rule] = ["scalar", "base", layout.default_rule(storage_class)]
    for rule in rules:
        faults = faults or [failure for one in composites for failure in _misalignments(one, rule)]
    return faults


def _key(failure: Failure, block: StructType) -> str:
    """A wrong size or alignment of one kind of member shows in many ways, and is one fault."""
    if failure.key in ("no matrix stride", layout.RELAXED_BY["extended"]):
        return failure.key
    if (
        any(_size(one) > WORD_LIMIT - _LARGEST_ALIGNMENT for one in _composites(block))
        and failure.kind == "layout"
    ):
        return "beyond 32 bits"
    if "!spirv.matrix" in failure.actual:
        return "matrix" if failure.kind == "layout" else f"{layout.RELAXED_BY['base']}: matrix"
    return failure.key


def _composites(type: Type) -> Iterator[Type]:
    if isinstance(type, StructType | ArrayType | RuntimeArrayType):
        for part in parts(type):
            yield from _composites(part)
        yield type


def _matrix_stride(member: StructMember) -> int | None:
    strides = (one.partition("=")[2] for one in member.decorations if one.startswith("MatrixStride="))
    return next(map(int, strides), None)


def _missing(type: Type) -> Iterator[Failure]:
    lacks = []
    if isinstance(type, ArrayType | RuntimeArrayType) and type.stride is None:
        lacks.append("array stride")
    for member in type.members if isinstance(type, StructType) else ():
        if member.offset is None:
            lacks.append("offset")
        if isinstance(without_arrays(member.type), MatrixType) and _matrix_stride(member) is None:
            lacks.append("matrix stride")
    for what in lacks:
        message = f"{type} has no {what}, and Vulkan requires an explicit layout in a block"
        yield Failure("layout", PROPERTY, f"no {what}", message, f"a {what}", str(type))


def _size(type: Type, matrix_stride: int | None = None) -> int:
    """From first byte to last. A matrix without a stride is packed, and a runtime array has one element."""
    match type:
        case ArrayType():
            return (type.length - 1) * (type.stride or 0) + _size(type.element, matrix_stride)
        case RuntimeArrayType():
            return _size(type.element, matrix_stride)
        case StructType():
            return max((_end(member) for member in type.members), default=0)
        case MatrixType():
            column = layout.byte_size(type.column)
            return (type.columns - 1) * (matrix_stride or column) + column
        case PointerType():
            return _POINTER_BYTES
    return layout.byte_size(type)


def _end(member: StructMember) -> int:
    return (member.offset or 0) + _size(member.type, _matrix_stride(member))


def _alignment(type: Type, rule: Rule) -> int:
    if isinstance(type, PointerType):
        return _POINTER_BYTES
    if not isinstance(type, StructType | ArrayType | RuntimeArrayType | MatrixType):
        return layout.array_alignment(type, "scalar" if rule == "scalar" else "base")
    largest = max(_alignment(part, rule) for part in parts(type))
    return layout.round_up(largest, 16) if rule == "extended" else largest


def _overlaps(type: Type) -> Iterator[Failure]:
    if isinstance(type, ArrayType | RuntimeArrayType):
        size, count = _size(type.element), type.length if isinstance(type, ArrayType) else None
        if pair := positions.overlapping((count,), (1,), 0, 8 * size, 8 * size, type.stride or 0):
            message = f"elements {pair[0][0]} and {pair[1][0]} of {type} overlap, as each has {size} bytes"
            yield _overlap(type, message)
    elif isinstance(type, StructType):
        for (m, first), (n, second) in combinations(enumerate(type.members), 2):
            if (byte := _shared_byte(_span(first), _span(second))) is not None:
                yield _overlap(type, f"members {m} and {n} of {type} both hold byte {byte}")


def _overlap(type: Type, message: str) -> Failure:
    return Failure("layout", PROPERTY, "overlap", message, "parts that lie apart, or a refusal", str(type))


def _span(member: StructMember) -> tuple[int, int | None]:
    return member.offset or 0, None if isinstance(member.type, RuntimeArrayType) else _end(member)


@lru_cache(maxsize=16384)
def _shared_byte(*spans: tuple[int, int | None]) -> int | None:
    facts = [f"(<= {start} byte {'' if end is None else end - 1})" for start, end in spans]
    found = positions.solve(["byte"], facts)
    return found[0] if found else None


@lru_cache(maxsize=16384)
def _first_misaligned(offset: int, stride: int, alignment: int) -> int | None:
    """The address of an element that is not aligned, in a row of any length."""
    address = f"(+ {offset} (* {stride} i))"
    found = positions.solve(["i"], ["(<= 0 i)", f"(distinct 0 (mod {address} {alignment}))"])
    return offset + stride * found[0] if found else None


def _misalignments(type: Type, rule: Rule) -> Iterator[Failure]:
    if isinstance(type, ArrayType | RuntimeArrayType):
        alignment = _alignment(type, rule)
        if _first_misaligned(0, type.stride or 0, alignment) is not None:
            yield _misaligned(type, rule, "stride", f"stride {type.stride} is no multiple of {alignment}")
        return
    members = type.members if isinstance(type, StructType) else ()
    for number, member in enumerate(members):
        alignment = _alignment(member.type, rule)
        if _first_misaligned(member.offset or 0, 0, alignment) is not None:
            yield _misaligned(
                type, rule, "offset", f"member {number} is at {member.offset}, no multiple of {alignment}"
            )
        if rule != "scalar" and isinstance(member.type, StructType | ArrayType | MatrixType):
            padding = (_end(member), layout.round_up(_end(member), alignment))
            if any(_shared_byte(padding, _span(other)) is not None for other in members[number + 1 :]):
                yield _misaligned(type, rule, "padding", f"the padding after member {number} is not empty")


def _misaligned(type: Type, rule: Rule, what: str, witness: str) -> Failure:
    message = f"{type} breaks Vulkan's {rule} alignment: {witness}"
    expected = f"a layout by the {rule} rules"
    if feature := layout.RELAXED_BY.get(rule):
        # Offsets, strides and padding all suffer alike where the extended rules are not applied.
        key = feature if rule == "extended" else f"{feature}: {what}"
        message += f". It is valid only with {feature}"
        return Failure("portability", PROPERTY, key, message, expected, str(type), {"feature": feature})
    return Failure("layout", PROPERTY, f"misaligned {what}", message, expected, str(type))
