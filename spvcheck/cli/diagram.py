"""Draws where elements lie in an array, as text: a row for each slot, and a cell for each position."""

from spvcheck.ir.builtin import MemRefType, TensorType, Type, lane_of
from spvcheck.ir.case import Options
from spvcheck.reference import layout
from spvcheck.reference.placement import Placement, array_in, placement
from spvcheck.reference.requirements import is_spirv_scalar

ROWS = 16

_Index = tuple[int, ...]


def draw(source: Type, lowered: Type, options: Options) -> list[str]:
    """The first rows that hold elements. Nothing for a type without a static layout."""
    array = array_in(lowered)
    if (
        not isinstance(source, MemRefType | TensorType)
        or not array
        or not is_spirv_scalar(lane_of(array.slot))
    ):
        return []
    placed = placement(source, array, options)
    if not placed or not placed.length or placed.offset is None or not all((*placed.shape, *placed.strides)):
        return []
    per_slot = placed.slot_bits // placed.bits
    first = placed.slot(placed.offset) if placed.slot(placed.offset) > ROWS // 2 else 0
    slots = range(first, min(first + ROWS, placed.length))
    labels = {
        position: f"({','.join(map(str, index))})"
        for position, index in _indices_below(placed, slots.stop * per_slot).items()
    }
    cell = max(map(len, labels.values()), default=1)
    padding = placed.pitch - layout.byte_size(array.slot)
    width = max(4, len(str(slots[-1] * placed.pitch)))
    lines = [f"{'slot':>{width}}  {'byte':>{width}}  index{', low bits first' if per_slot > 1 else ''}"]
    if first:
        lines.append(f"... {first} unused slots")
    for slot in slots:
        held = (labels.get(slot * per_slot + part, ".").center(cell) for part in range(per_slot))
        tail = f" + {padding} bytes of padding" if padding else ""
        lines.append(f"{slot:>{width}}  {slot * placed.pitch:>{width}}  | {' | '.join(held)} |{tail}")
    if slots.stop < placed.length:
        lines.append(f"... {placed.length - slots.stop} more")
    return lines


def _indices_below(placed: Placement, end: int) -> dict[int, _Index]:
    """By position. The work depends on `end` less the offset, and not on the shape."""
    found: dict[int, _Index] = {placed.offset or 0: ()}
    for size, stride in zip(filter(None, placed.shape), filter(None, placed.strides), strict=True):
        found = {
            position: (*index, i)
            for start, index in found.items()
            for i, position in enumerate(range(start, min(end, start + size * stride), stride))
        }
    return found
