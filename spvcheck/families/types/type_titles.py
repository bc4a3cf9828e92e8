"""What the type converter did with a type, as a title."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import prod

from spvcheck.ir.builtin import MemRefType, StorageClassAttr, TensorType
from spvcheck.ir.case import TypeCase
from spvcheck.oracles.verdict import HALTS, Failure
from spvcheck.reference import layout, spaces
from spvcheck.triage.titles.phrases import fitting, rules, type_name

_WHO = "Type conversion"
_INNERMOST = re.compile(r"(?:array<(?:\d+ x )?|image<|struct<\(|ptr<)(\w+(?:<[^<>]*>)?)[, >)]")


def title(case: TypeCase, failure: Failure) -> str:
    """Empty for a crash, a hang or invalid IR, whose titles need the site."""
    if failure.kind in HALTS:
        return ""
    shown = case.type
    if isinstance(shown, MemRefType) and spaces.number(shown.space) and failure.property != "memory-space":
        named = spaces.storage_class(shown.space, opencl=case.target.is_kernel)
        shown = replace(shown, space=StorageClassAttr(named)) if named else shown
    full = re.sub(r"#spirv\.storage_class<(\w+)>", r"\1", str(shown))
    return fitting(one for name in (full, type_name(full)) for one in _titles(case, failure, name))


def _titles(case: TypeCase, failure: Failure, name: str) -> Iterator[str]:
    lowered = str(failure.evidence.get("lowered", failure.actual))
    element = found[1] if (found := _INNERMOST.search(lowered)) else lowered
    does = f"keeps {name}" if lowered == str(case.type) else f"keeps the {element} in {name}"
    does = does if element in name else f"turns {name} into {element}"
    match failure.property:
        case "in-bounds":
            yield f"The array for {name} {_shortfall(case, failure, element if found else 'wider elements')}"
        case "length":
            yield f"The array for {name} has length 0"
        case "no-wrap":
            yield f"{_WHO} accepts {name}, whose positions wrap in a {case.options.index_width}-bit index"
        case "alignment" if failure.kind == "portability":
            yield f"The array for {name} has {failure.actual}, which needs {failure.key}"
        case "target-allows":
            need = re.sub(r".* needs |,.*", "", failure.message)
            yield f"{_WHO} {does} on a target without {need}"
        case "valid-type":
            yield f"{_WHO} {does}, which is no SPIR-V type"
        case "memory-space" if isinstance(case.type, MemRefType) and _is_wide(case.type):
            yield f"The memory space of {name} is cut to 32 bits, and so mapped to {failure.actual}"
        case "memory-space":
            space = "has no class" if failure.key == "unmapped" else f"is {failure.expected}"
            yield f"{_WHO} gives {failure.actual} to {name}, whose space {space}"
        case _ if failure.message.startswith(name):
            yield from (f"In type conversion, {rule}" for rule in rules(failure.message))
        case _:
            yield from (f"{_WHO} accepts {name}, but {rule}" for rule in rules(failure.message))
            yield from (f"For {name}, {rule}" for rule in rules(failure.message))


def _is_wide(memref: MemRefType) -> bool:
    """Whether only the low bits of its memory space name a storage class."""
    number = spaces.number(memref.space) or 0
    return number != number % 2**32


def _shortfall(case: TypeCase, failure: Failure, element: str) -> str:
    """The slip that would give the array the length that it has."""
    shaped, picture, length = case.type, failure.evidence.get("picture"), int(failure.actual.split()[-1])
    if not isinstance(shaped, MemRefType | TensorType) or shaped.shape is None or not picture:
        return "is too short"
    found = (
        layout.strides_and_offset(shaped)
        if isinstance(shaped, MemRefType)
        else (layout.row_major(shaped.shape), 0)
    )
    if not found or None in (*shaped.shape, *found[0]):
        return "is too short"
    sizes, strides = ([one or 0 for one in numbers] for numbers in (shaped.shape, found[0]))
    bits, offset = picture["elements"][0]["bits"], found[1] or 0

    def slots(positions: int, bits: int = bits) -> int:
        return layout.slots(positions, bits, 8 * picture["slot_bytes"])

    extent, own_bits = (
        layout.extent(sizes, strides, offset),
        layout.storage_bits(shaped.element, case.options),
    )
    slips = {
        "is too short, as its strides interleave": not layout.is_nested(sizes, strides),
        "has its length cut to 32 bits": slots(extent) % 2**32 == length,
        f"leaves out the offset{' at rank 0' * (not sizes)}": offset and slots(extent - offset) == length,
        "leaves out the strides": slots(prod(sizes)) == length,
        f"is sized for {shaped.element}, but holds {element}": slots(extent, own_bits) == length,
    }
    return next((slip for slip, fits in slips.items() if fits), "is too short")
