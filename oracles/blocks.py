"""The layout that a subject gave a block must hold its members inside, apart and aligned."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import Type, VectorType
from spvcheck.ir.target import Target
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import layout
from spvcheck.reference.dialect import WORD_LIMIT
from spvcheck.reference.layout import Rule

PROPERTY = "block-layout"

_POINTER_BYTES = 8
_LARGEST_ALIGNMENT = 32


@lru_cache(maxsize=4096)
def judge(block: spirv.StructType, storage_class: str, target: Target) -> tuple[Failure, ...]:
    """For a block whose members all have a size."""
    composites = list(_composites(block))
    missing = [failure for composite in composites for failure in _missing(composite)]
    placed = all(failure.key == "no matrix stride" for failure in missing)
    faults = _faults(composites, storage_class, target) if placed else []
    found = {_key(failure, block): failure for failure in reversed((*missing, *faults[:1]))}
    return tuple(replace(failure, key=key) for key, failure in found.items())


def _faults(composites: list[Type], storage_class: str, target: Target) -> list[Failure]:
    """The faults under the laxest rule that is broken, innermost first. Stricter rules add nothing new."""
    faults = [failure for composite in composites for failure in _overlaps(composite)]
    rules: list[Rule] = ["scalar", "base", layout.default_rule(storage_class)]
    for rule in (one for one in rules if layout.RELAXED_BY.get(one) not in target.layout_features):
        faults = faults or [failure for one in composites for failure in _misalignments(one, rule, target)]
    return faults


def _key(failure: Failure, block: spirv.StructType) -> str:
    """A wrong size or alignment of one kind of member shows in many ways, and is one fault."""
    if failure.key in ("no matrix stride", layout.RELAXED_BY["extended"]):
        return failure.key
    too_large = any(_size(one) > WORD_LIMIT - _LARGEST_ALIGNMENT for one in _composites(block))
    if too_large and failure.kind == "layout":
        return "beyond 32 bits"
    if "!spirv.matrix" in failure.actual:
        return "matrix" if failure.kind == "layout" else f"{layout.RELAXED_BY['base']}: matrix"
    return failure.key


def _composites(type: Type) -> Iterator[Type]:
    if isinstance(type, spirv.StructType | spirv.ArrayType | spirv.RuntimeArrayType):
        for part in spirv.parts(type):
            yield from _composites(part)
        yield type


def _matrix_stride(member: spirv.StructMember) -> int | None:
    strides = (one.partition("=")[2] for one in member.decorations if one.startswith("MatrixStride="))
    return next(map(int, strides), None)


def _missing(type: Type) -> Iterator[Failure]:
    lacks = []
    if isinstance(type, spirv.ArrayType | spirv.RuntimeArrayType) and type.stride is None:
        lacks.append("array stride")
    for member in type.members if isinstance(type, spirv.StructType) else ():
        if member.offset is None:
            lacks.append("offset")
        if isinstance(spirv.without_arrays(member.type), spirv.MatrixType) and _matrix_stride(member) is None:
            lacks.append("matrix stride")
    for what in lacks:
        message = f"{type} has no {what}, and Vulkan requires an explicit layout in a block"
        yield Failure("layout", PROPERTY, f"no {what}", message, f"a {what}", str(type))


def _size(type: Type, matrix_stride: int | None = None) -> int:
    """From first byte to last. A matrix without a stride is packed, and a runtime array has one element."""
    match type:
        case spirv.ArrayType():
            return (type.length - 1) * (type.stride or 0) + _size(type.element, matrix_stride)
        case spirv.RuntimeArrayType():
            return _size(type.element, matrix_stride)
        case spirv.StructType():
            return max((_end(member) for member in type.members), default=0)
        case spirv.MatrixType():
            column = layout.byte_size(type.column)
            return (type.columns - 1) * (matrix_stride or column) + column
        case spirv.PointerType():
            return _POINTER_BYTES
    return layout.byte_size(type)


def _end(member: spirv.StructMember) -> int:
    return (member.offset or 0) + _size(member.type, _matrix_stride(member))


def _alignment(type: Type, rule: Rule) -> int:
    if isinstance(type, spirv.PointerType):
        return _POINTER_BYTES
    if not isinstance(type, spirv.StructType | spirv.ArrayType | spirv.RuntimeArrayType | spirv.MatrixType):
        return layout.array_alignment(type, "scalar" if rule == "scalar" else "base")
    largest = max(_alignment(part, rule) for part in spirv.parts(type))
    return layout.round_up(largest, 16) if rule == "extended" else largest


def _overlaps(type: Type) -> Iterator[Failure]:
    if isinstance(type, spirv.ArrayType | spirv.RuntimeArrayType):
        size, count = _size(type.element), type.length if isinstance(type, spirv.ArrayType) else None
        if abs(type.stride or 0) < size and (count is None or count > 1):
            message = f"elements 0 and 1 of {type} overlap, as each has {size} bytes"
            yield _overlap(type, message)
    elif isinstance(type, spirv.StructType):
        for (m, first), (n, second) in combinations(enumerate(type.members), 2):
            if shared := _shared(_span(first), _span(second)):
                yield _overlap(type, f"members {m} and {n} of {type} both hold byte {shared.start}")


def _overlap(type: Type, message: str) -> Failure:
    return Failure("layout", PROPERTY, "overlap", message, "parts that lie apart, or a refusal", str(type))


def _span(member: spirv.StructMember) -> range:
    """Its bytes. A runtime array takes all that follow."""
    endless = isinstance(member.type, spirv.RuntimeArrayType)
    return range(member.offset or 0, sys.maxsize if endless else _end(member))


def _shared(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def _misalignments(type: Type, rule: Rule, target: Target) -> Iterator[Failure]:
    if isinstance(type, spirv.ArrayType | spirv.RuntimeArrayType):
        alignment = _alignment(type, rule)
        if (type.stride or 0) % alignment:
            yield _misaligned(type, rule, "stride", f"stride {type.stride} is no multiple of {alignment}")
        return
    members = type.members if isinstance(type, spirv.StructType) else ()
    for number, member in enumerate(members):
        alignment = _alignment(member.type, rule)
        if rule != "scalar" and target.has_relaxed_layout and isinstance(member.type, VectorType):
            if _straddles(_span(member)):
                witness = f"member {number} is at {member.offset}, and straddles a multiple of 16"
                yield _misaligned(type, rule, "offset", witness)
        elif (member.offset or 0) % alignment:
            witness = f"member {number} is at {member.offset}, no multiple of {alignment}"
            yield _misaligned(type, rule, "offset", witness)
        if rule != "scalar" and isinstance(
            member.type, spirv.StructType | spirv.ArrayType | spirv.MatrixType
        ):
            padding = range(_end(member), layout.round_up(_end(member), alignment))
            if any(_shared(padding, _span(other)) for other in members[number + 1 :]):
                yield _misaligned(type, rule, "padding", f"the padding after member {number} is not empty")


def _straddles(vector: range) -> bool:
    """All that relaxed block layout asks of a vector member, beside its scalar's alignment."""
    return vector.start % 16 != 0 and vector.start // 16 != vector[-1] // 16


def _misaligned(type: Type, rule: Rule, what: str, witness: str) -> Failure:
    message = f"{type} breaks Vulkan's {rule} alignment: {witness}"
    expected = f"a layout by the {rule} rules"
    if feature := layout.RELAXED_BY.get(rule):
        # Offsets, strides and padding all suffer alike where the extended rules are not applied.
        key = feature if rule == "extended" else f"{feature}: {what}"
        message += f". It is valid only with {feature}"
        return Failure("portability", PROPERTY, key, message, expected, str(type), {"feature": feature})
    return Failure("layout", PROPERTY, f"misaligned {what}", message, expected, str(type))
