"""A layout fault as a picture: the array's bytes, the elements, and those that lie where they must not."""

from dataclasses import dataclass
from itertools import pairwise

from spvcheck.render import markup
from spvcheck.triage.finding import Finding

MOST_ELEMENTS = 64
MOST_ROWS = 12

_WIDTH, _MARGIN, _LEFT = 900, 16, 72
_ROW, _TOP = 30, 64
_LETTER = 6.7
_EDGE = 3
"""A picture with many elements keeps this many at each end, and next to the first that is at fault."""


@dataclass(frozen=True, order=True)
class Element:
    bit: int
    bits: int
    name: str
    bad: bool

    @property
    def end(self) -> int:
        return self.bit + self.bits


@dataclass(frozen=True)
class Picture:
    array_bits: int
    slot_bits: int
    elements: tuple[Element, ...]

    def remark(self, element: Element) -> str:
        if element.end > self.array_bits:
            return "outside the array"
        others = (other for other in self.elements if other is not element)
        clash = next((one for one in others if one.bit < element.end and element.bit < one.end), None)
        return f"overlaps {clash.name}" if clash and element.bad else ""

    def excerpt(self) -> list[Element]:
        elements = self.elements
        if len(elements) <= MOST_ROWS:
            return list(elements)
        first = next((n for n, element in enumerate(elements) if element.bad), 0)
        return [
            element
            for n, element in enumerate(elements)
            if n < _EDGE or n >= len(elements) - _EDGE or abs(n - first) < _EDGE
        ]


def read(finding: Finding) -> Picture | None:
    """None if the finding has no picture, or one that makes no sense."""
    try:
        stored = finding.failure.evidence["picture"]
        elements = sorted(
            Element(int(one["bit"]), int(one["bits"]), _name(one["index"]), bool(one["bad"]))
            for one in stored["elements"][:MOST_ELEMENTS]
        )
        picture = Picture(8 * int(stored["array_bytes"]), 8 * int(stored["slot_bytes"]), tuple(elements))
    except (LookupError, TypeError, ValueError, OverflowError):
        return None
    sizes = [picture.array_bits, picture.slot_bits, *(n for one in elements for n in (one.bit, one.bits - 1))]
    return picture if elements and all(0 <= size < 2**200 for size in sizes) else None


def as_text(picture: Picture) -> str:
    shown = picture.excerpt()
    width = max(len(element.name) for element in shown)
    lines = [f"The array has {picture.array_bits // 8} bytes, in slots of {picture.slot_bits // 8}."]
    ended, place = False, 0
    for element in shown:
        if picture.elements.index(element) > place:
            lines.append("  ...")
        place = picture.elements.index(element) + 1
        if not ended and element.bit >= picture.array_bits:
            lines.append("  ----- end of the array -----")
            ended = True
        remark = picture.remark(element)
        lines.append(f"  {element.name:<{width}}  {_span(element)}{f'  <- {remark}' if remark else ''}")
    return "\n".join(lines)


def as_svg(picture: Picture) -> str:
    """Bytes run to the right. Long stretches with nothing to show are cut short, and marked."""
    shown = picture.excerpt()
    places, cuts = _scale(picture, shown)
    rows = _rows(shown)
    bottom = _TOP + _ROW * (max(rows) + 1)
    end = places[picture.array_bits]
    parts = [
        _label(0, 41, "array", "axis start"),
        _label(0, _TOP + 17, "elements", "axis start"),
        _label(0, bottom + 18, "byte", "axis start"),
        _box(_LEFT, 24, end - _LEFT, "slot", f"the array: {picture.array_bits // 8} bytes"),
        *_slots(picture, places),
    ]
    for element, row in zip(shown, rows, strict=True):
        left, right, top = places[element.bit], places[element.end], _TOP + row * _ROW
        tip = f"{element.name}: {_span(element)} {picture.remark(element)}"
        parts.append(_box(left, top, right - left, "bad" if element.bad else "element", tip))
        if len(element.name) * _LETTER < right - left:
            parts.append(_label((left + right) / 2, top + 17, element.name, "on-bad" if element.bad else ""))
    parts += [_label(x, _TOP + 17, "\u22ef", "axis") for x in cuts]
    parts.append(f'<line class="limit" x1="{end:.1f}" x2="{end:.1f}" y1="16" y2="{bottom + 4}"/>')
    parts.append(_label(min(max(end, _LEFT + 30), _WIDTH - 50), 11, "end of array", "axis"))
    parts += _ruler(places, picture.array_bits, bottom + 18)
    return (
        f'<svg class="layout" viewBox="0 0 {_WIDTH} {bottom + 26}" role="img" '
        f'aria-label="{markup.html(caption(picture))}">{"".join(parts)}</svg>'
    )


def caption(picture: Picture) -> str:
    size = f"The array has {markup.counted(picture.array_bits // 8, 'byte')}."
    worst = next((element for element in reversed(picture.elements) if picture.remark(element)), None)
    return f"{size} Element {worst.name}, at {_span(worst)}: {picture.remark(worst)}." if worst else size


def _scale(picture: Picture, shown: list[Element]) -> tuple[dict[int, float], list[float]]:
    """Where each edge, in bits, is drawn; and where the scale is broken."""
    edges = {0, picture.array_bits, *(bit for element in shown for bit in (element.bit, element.end))}
    pitch = picture.slot_bits
    if pitch:
        near = {bit // pitch + step for bit in edges for step in (0, 1)}
        slots = range(picture.array_bits // pitch) if picture.array_bits // pitch <= 16 else near
        edges |= {slot * pitch for slot in slots if slot * pitch < picture.array_bits}
    longest = 4 * max(element.bits for element in shown)
    longest = max(longest, pitch) if pitch <= 8 * longest else longest
    spans = list(pairwise(sorted(edges)))
    lengths = [stop - start if stop - start <= longest else longest // 3 for start, stop in spans]
    unit = (_WIDTH - _LEFT - _MARGIN) / sum(lengths)
    places, cuts = {0: float(_LEFT)}, []
    for (start, stop), length in zip(spans, lengths, strict=True):
        places[stop] = places[start] + length * unit
        hidden = any(start <= one.bit < stop and one not in shown for one in picture.elements)
        if hidden or length < stop - start:
            cuts.append((places[start] + places[stop]) / 2)
    return places, cuts


def _slots(picture: Picture, places: dict[int, float]) -> list[str]:
    pitch, parts = picture.slot_bits, []
    for bit, left in places.items():
        if pitch and bit % pitch == 0 and bit < picture.array_bits and bit + pitch in places:
            name, right = f"slot {bit // pitch}", places[bit + pitch]
            parts.append(_box(left, 24, right - left, "slot", name))
            if len(name) * _LETTER < right - left:
                parts.append(_label((left + right) / 2, 41, name, ""))
    return parts


def _ruler(places: dict[int, float], end: int, y: int) -> list[str]:
    """The numbers that fit, the array's end first."""
    taken: list[tuple[float, float]] = []
    parts = []
    for bit in dict.fromkeys([end, *(bit for bit in places if bit % 8 == 0)]):
        half = len(str(bit // 8)) * _LETTER / 2 + 3
        x = min(places[bit], _WIDTH - half)
        if all(abs(x - other) > half + room for other, room in taken):
            taken.append((x, half))
            parts.append(_label(x, y, str(bit // 8), "axis"))
    return parts


def _rows(shown: list[Element]) -> list[int]:
    """Elements that overlap go one below the other."""
    ends: list[int] = []
    rows = []
    for element in shown:
        row = next((n for n, end in enumerate(ends) if end <= element.bit), len(ends))
        ends[row : row + 1] = [element.end]
        rows.append(row)
    return rows


def _box(x: float, y: float, width: float, style: str, tip: str) -> str:
    place = f'x="{x:.1f}" y="{y}" width="{max(width, 1):.1f}" height="{_ROW - 4}"'
    return f'<rect class="{style}" {place}><title>{markup.html(tip.strip())}</title></rect>'


def _label(x: float, y: float, said: str, style: str) -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y}">{markup.html(said)}</text>'


def _name(index: list[int]) -> str:
    return f"({', '.join(str(int(number)) for number in index)})"


def _span(element: Element) -> str:
    if element.bit % 8 or element.bits % 8:
        return f"byte {element.bit // 8}, bits {element.bit % 8} to {element.bit % 8 + element.bits - 1}"
    first, last = element.bit // 8, element.end // 8 - 1
    return f"byte {first}" if first == last else f"bytes {first} to {last}"
