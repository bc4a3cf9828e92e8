"""A layout fault as a diagram: the array's bytes, the elements, and those that lie where they must not."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from spvcheck.render import markup
from spvcheck.triage.finding import Finding

MOST_ELEMENTS = 64
MOST_ROWS = 12

WIDTH, _MARGIN, _LEFT = 900, 16, 72
LETTER = 6.7
"""The width of a letter."""
_EDGE = 3
"""A diagram with many elements keeps this many at each end, and next to the first that is at fault."""


@dataclass(frozen=True, order=True)
class Element:
    bit: int
    bits: int
    name: str
    bad: bool

    @property
    def end(self) -> int:
        return self.bit + self.bits

    @property
    def span(self) -> str:
        if self.bit % 8 or self.bits % 8:
            return f"byte {self.bit // 8}, bits {self.bit % 8} to {self.bit % 8 + self.bits - 1}"
        first, last = self.bit // 8, self.end // 8 - 1
        return f"byte {first}" if first == last else f"bytes {first} to {last}"


@dataclass(frozen=True)
class LayoutDiagram:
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

    def as_text(self) -> str:
        shown = self.excerpt()
        width = max(len(element.name) for element in shown)
        lines = [f"The array has {self.array_bits // 8} bytes, in slots of {self.slot_bits // 8}."]
        ended, place = False, 0
        for element in shown:
            if self.elements.index(element) > place:
                lines.append("  ...")
            place = self.elements.index(element) + 1
            if not ended and element.bit >= self.array_bits:
                lines.append("  ----- end of the array -----")
                ended = True
            remark = self.remark(element)
            lines.append(f"  {element.name:<{width}}  {element.span}{f'  <- {remark}' if remark else ''}")
        return "\n".join(lines)

    def caption(self) -> str:
        size = f"The array has {markup.counted(self.array_bits // 8, 'byte')}."
        worst = next((element for element in reversed(self.elements) if self.remark(element)), None)
        return f"{size} Element {worst.name}, at {worst.span}: {self.remark(worst)}." if worst else size

    def scale(self) -> tuple[dict[int, float], list[float]]:
        """Where each edge, in bits, is drawn; and where the scale is broken."""
        shown = self.excerpt()
        edges = {0, self.array_bits, *(bit for element in shown for bit in (element.bit, element.end))}
        pitch = self.slot_bits
        if pitch:
            near = {bit // pitch + step for bit in edges for step in (0, 1)}
            slots = range(self.array_bits // pitch) if self.array_bits // pitch <= 16 else near
            edges |= {slot * pitch for slot in slots if slot * pitch < self.array_bits}
        longest = 4 * max(element.bits for element in shown)
        longest = max(longest, pitch) if pitch <= 8 * longest else longest
        spans = list(pairwise(sorted(edges)))
        lengths = [stop - start if stop - start <= longest else longest // 3 for start, stop in spans]
        per_bit = (WIDTH - _LEFT - _MARGIN) / sum(lengths)
        places, cuts = {0: float(_LEFT)}, []
        for (start, stop), length in zip(spans, lengths, strict=True):
            places[stop] = places[start] + length * per_bit
            hidden = any(start <= one.bit < stop and one not in shown for one in self.elements)
            if hidden or length < stop - start:
                cuts.append((places[start] + places[stop]) / 2)
        return places, cuts

    def rows(self) -> Iterator[tuple[Element, int]]:
        """The elements that are shown, each with its row. Those that overlap go one below the other."""
        ends: list[int] = []
        for element in self.excerpt():
            row = next((n for n, end in enumerate(ends) if end <= element.bit), len(ends))
            ends[row : row + 1] = [element.end]
            yield element, row

    def ruler(self, places: dict[int, float]) -> Iterator[tuple[float, int]]:
        """The byte offsets that fit, each after its place. The array's end goes first."""
        taken: list[tuple[float, float]] = []
        for bit in dict.fromkeys([self.array_bits, *(bit for bit in places if bit % 8 == 0)]):
            half = len(str(bit // 8)) * LETTER / 2 + 3
            x = min(places[bit], WIDTH - half)
            if all(abs(x - other) > half + room for other, room in taken):
                taken.append((x, half))
                yield x, bit // 8


def read(finding: Finding) -> LayoutDiagram | None:
    """None if the finding has no diagram, or one that makes no sense."""
    try:
        stored = finding.failure.evidence["picture"]
        elements = sorted(
            Element(int(one["bit"]), int(one["bits"]), _name(one["index"]), bool(one["bad"]))
            for one in stored["elements"][:MOST_ELEMENTS]
        )
        diagram = LayoutDiagram(
            8 * int(stored["array_bytes"]), 8 * int(stored["slot_bytes"]), tuple(elements)
        )
    except (LookupError, TypeError, ValueError, OverflowError):
        return None
    sizes = [diagram.array_bits, diagram.slot_bits, *(n for one in elements for n in (one.bit, one.bits - 1))]
    return diagram if elements and all(0 <= size < 2**200 for size in sizes) else None


def _name(index: list[int]) -> str:
    return f"({', '.join(str(int(number)) for number in index)})"
