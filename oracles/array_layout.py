"""The array that a subject made of a memref or tensor must hold every element, apart and aligned."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, product
from typing import Any

from spvcheck.ir.builtin import MemRefType, TensorType, Type, VectorType, lane_of
from spvcheck.ir.case import Options
from spvcheck.ir.target import Target
from spvcheck.oracles import positions
from spvcheck.oracles.positions import Index, Undecided
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.reference import layout
from spvcheck.reference.memrefs import breaks_layout_rules
from spvcheck.reference.placement import Array, Placement, array_in, placement
from spvcheck.reference.requirements import is_spirv_scalar
from spvcheck.reference.spaces import EXPLICIT_LAYOUT

MOST_DRAWN = 64


def judge(source: Type, lowered: Type, target: Target, options: Options) -> Iterable[Judgement]:
    """Nothing is said of other types, of invalid layouts, or of arrays of unusual slots."""
    array = array_in(lowered)
    if not isinstance(source, MemRefType | TensorType) or array is None:
        return []
    try:
        if not is_valid(source):
            return []
        found = [] if target.is_kernel or not _has_size(array.slot) else list(_alignment(array, target))
        return [*_misplaced(source, array, options), *found]
    except Undecided as reason:
        return [Skip("inconclusive", f"z3 gave up on the layout: {reason}")]


@lru_cache(maxsize=2048)
def is_valid(source: Type) -> bool:
    """False for what MLIR parses but forbids: strides below 1, a negative offset, or aliasing.

    Raises Undecided if z3 cannot tell.
    """
    if not isinstance(source, MemRefType) or source.layout is None or source.shape is None:
        return True
    if breaks_layout_rules(source):
        return False
    found = layout.strides_and_offset(source)
    if found is None:
        return True
    # What is dynamic may turn out harmless, so only the static dimensions can alias for certain.
    pairs = [(n, step) for n, step in zip(source.shape, found[0], strict=True) if n is not None and step]
    shape, strides = tuple(n for n, _ in pairs), tuple(step for _, step in pairs)
    return layout.is_nested(shape, strides) or positions.aliasing(shape, strides) is None


def _has_size(slot: Type) -> bool:
    return is_spirv_scalar(lane_of(slot)) and layout.byte_size(slot) > 0


@lru_cache(maxsize=1024)
def _misplaced(source: MemRefType | TensorType, array: Array, options: Options) -> tuple[Failure, ...]:
    """Most targets give a type the same array."""
    return tuple(_elements(source, array, options))


def _elements(source: MemRefType | TensorType, array: Array, options: Options) -> Iterator[Failure]:
    sized = _has_size(array.slot) and not isinstance(source.element, MemRefType)
    placed = placement(source, array, options) if sized else None
    if placed is None or 0 in placed.shape:
        if array.length == 0:
            message = "the array has length 0, and SPIR-V requires at least 1"
            yield Failure("layout", "length", "", message, "a length of 1 or more, or a refusal", "0")
        return
    # A dynamic stride or offset is given its smallest value, so a witness holds for every value.
    shape = tuple(1 if step is None else n for n, step in zip(placed.shape, placed.strides, strict=True))
    strides, offset = tuple(step or 0 for step in placed.strides), placed.offset or 0

    def reaching(limit: int) -> Index | None:
        if None in shape:
            return positions.reaching(shape, strides, limit - offset)
        # If any index reaches the limit then the last one does, and it is the clearest witness.
        last = tuple((n or 1) - 1 for n in shape)
        return last if positions.reaches(last, strides, limit - offset) else None

    capacity, addresses = placed.capacity, 2**options.index_width
    if capacity is not None and (index := reaching(capacity)) is not None:
        yield _out_of_bounds(placed, index)
    elif _may_wrap(source, placed, addresses) and (index := reaching(addresses)) is not None:
        position = placed.position(index)
        message = (
            f"index {_show(index)} is position {position}, "
            f"which a {options.index_width}-bit index wraps to {position % addresses}"
        )
        expected = f"positions below {addresses}, or a refusal"
        yield Failure("layout", "no-wrap", "", message, expected, f"position {position}", {"index": [*index]})

    geometry = (placed.bits, placed.slot_bits, placed.pitch)
    any_can_clash = positions.overlapping((None,), (1,), 0, *geometry)
    if any_can_clash and (pair := positions.overlapping(shape, strides, offset, *geometry)):
        message = (
            f"indices {_show(pair[0])} and {_show(pair[1])} overlap: "
            f"the stride is {placed.pitch} bytes, but a slot has {placed.slot_bits // 8}"
        )
        expected, evidence = f"a stride of at least {placed.slot_bits // 8}", _evidence(placed, *pair)
        yield Failure("layout", "no-overlap", "", message, expected, f"stride {placed.pitch}", evidence)


def _may_wrap(source: Type, placed: Placement, addresses: int) -> bool:
    """Positions that lie inside a short array cannot wrap. Those of a dynamic shape are the caller's."""
    roomy = placed.capacity is None or placed.capacity > addresses
    return roomy and isinstance(source, MemRefType) and None not in placed.shape


@lru_cache(maxsize=128)
def _out_of_bounds(placed: Placement, index: Index) -> Failure:
    position = placed.position(index)
    slot = placed.slot(position)
    packed = f" position {position}, in" if placed.bits < placed.slot_bits else ""
    message = f"index {_show(index)} is{packed} element {slot} of an array of {placed.length}"
    expected, actual = f"an array of at least {slot + 1}, or a refusal", f"an array of {placed.length}"
    return Failure("layout", "in-bounds", "", message, expected, actual, _evidence(placed, index))


def _alignment(array: Array, target: Target) -> Iterator[Failure]:
    name = array.storage_class
    if name is None or name not in EXPLICIT_LAYOUT:
        return
    if array.stride is None or (array.in_struct and array.offset is None):
        lacks = "stride" if array.stride is None else "offset"
        message = f"an array in {name} has no {lacks}, and Vulkan requires an explicit layout there"
        yield Failure("layout", "explicit-layout", lacks, message, f"a {lacks} decoration", "none")
        return
    rules: list[layout.Rule] = ["scalar"]
    if not isinstance(array.slot, VectorType) or array.slot.lanes <= 4:
        rules += ["base", layout.default_rule(name)]
    for rule in (one for one in rules if layout.RELAXED_BY.get(one) not in target.layout_features):
        alignment = layout.array_alignment(array.slot, rule)
        for what, value in (("stride", array.stride), ("offset", array.offset or 0)):
            if value % alignment:
                yield _misaligned(array, rule, alignment, f"{what} {value}")
                return


def _misaligned(array: Array, rule: layout.Rule, alignment: int, actual: str) -> Failure:
    message = f"{actual} of {array.slot} in {array.storage_class} breaks its {rule} alignment of {alignment}"
    expected = f"a multiple of {alignment}"
    if feature := layout.RELAXED_BY.get(rule):
        message += f", unless the device has {feature}"
        return Failure("portability", "alignment", feature, message, expected, actual, {"feature": feature})
    return Failure("layout", "alignment", rule, message, expected, actual)


def _show(index: Index) -> str:
    return f"({', '.join(map(str, index))})"


def _evidence(placed: Placement, *witnesses: Index) -> dict[str, Any]:
    sizes = (range(min(MOST_DRAWN if size is None else size, MOST_DRAWN)) for size in placed.shape)
    first = (index for index in product(*sizes) if index not in witnesses)
    capacity = placed.capacity
    elements = []
    for index in sorted((*islice(first, MOST_DRAWN - len(witnesses)), *witnesses)):
        position = placed.position(index)
        bad = index in witnesses or (capacity is not None and position >= capacity)
        elements.append({"index": [*index], "bit": placed.bit(position), "bits": placed.bits, "bad": bad})
    length = placed.length
    if length is None:
        length = 1 + max(placed.slot(placed.position(index)) for index in witnesses)
    picture = {"array_bytes": length * placed.pitch, "slot_bytes": placed.pitch, "elements": elements}
    return {"index": [*witnesses[0]], "picture": picture}
