"""A memref that invocations share, as terms: one array of cells, which the source and the binary both see."""

from collections.abc import Sequence
from math import prod

import numpy as np

from spvcheck.ir.builtin import FloatType, MemRefType
from spvcheck.ir.kernel import extents, shape_of
from spvcheck.oracles.obligations import stored_form
from spvcheck.runtimes.cells import CellLayout
from spvcheck.semantics.ops.interfaces import poison_of, term_of
from spvcheck.semantics.symbolic import ieee754
from spvcheck.semantics.symbolic.any_position import WIDTH
from spvcheck.semantics.symbolic.shared_memory import SharedMemory
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError, constant, element, ite


class SharedImage:
    """The binary addresses cells. The source addresses fields: a cell has several if scalars are packed."""

    def __init__(self, number: int, layout: CellLayout, group: Sequence[Term], *, is_buffer: bool) -> None:
        memref = layout.buffer.memref.type
        assert isinstance(memref, MemRefType)
        self.layout, self.memref, self._host = layout, memref, layout.host
        self._number, self._group = number, group
        self._width = layout.host.stored.width
        self._packed = layout.width // self._width
        self.phases: dict[str, int] = {}
        """For the name of each array, the phase that begins with it."""
        self.binary = SharedMemory(layout.count, is_buffer, self.cell)
        self.source = SharedMemory(layout.count * self._packed, is_buffer, self._initial_field)
        cells, lows = np.array(layout.places).T
        fields = (cells * self._packed + lows // self._width).reshape(extents(memref))
        self._first = int(fields.flat[0])
        self._strides = [
            int(np.diff(fields, axis=k).flat[0]) if n > 1 else 0 for k, n in enumerate(fields.shape)
        ]
        regular = self._first + np.tensordot(self._strides, np.indices(fields.shape), 1)
        if (fields != regular).any() or (lows % self._width).any():
            raise UnmodelledError(f"the layout of {memref} is not modelled in a launch")
        if len(np.unique(fields)) < fields.size or cells.max() >= layout.count:
            raise UnmodelledError(f"the elements of {memref} overlap, or overrun their array")

    def cell(self, phase: int, address: Term, group: Sequence[Term] | None = None) -> Term:
        """What a phase begins with. Only a buffer's first contents are the same for all workgroups."""
        self.phases[name := f"memory {self._number}.{phase}"] = phase
        owner = () if phase == 0 and self.binary.is_buffer else group or self._group
        return element(name, self.layout.width, address, *owner)

    def addresses(self, indices: Sequence[Term]) -> list[Term]:
        """Of the scalars of one element. They are summed as a lowering would, so that the terms are alike."""
        rank, lanes = len(shape_of(self.memref)), extents(self.memref.element)
        outer, inner = [self._first, *self._strides[:rank]], self._strides[rank:]
        unit = 1 if any(one % prod(lanes) for one in outer) else prod(lanes)
        start = constant(self._first // unit, WIDTH)
        for index, stride in zip(indices, outer[1:], strict=True):
            start += index.zext(WIDTH) * (stride // unit)
        return [start * unit + int(np.dot(lane, inner)) for lane in np.ndindex(lanes)]

    def stored(self, scalar: Term) -> Term:
        return stored_form(self._host, scalar, self._host.source)

    def decoded(self, field: Term) -> Term:
        stored, source = self._host.stored, self._host.source
        if isinstance(stored, FloatType) and stored != source:
            return ieee754.encoding_of(source).from_float(field, ieee754.encoding_of(stored)).value
        return field.zext(self._host.source_width)

    def is_well_formed(self, field: Term) -> Term:
        """Whether it holds a scalar as the host would store it."""
        return self.stored(self.decoded(field)).eq(field)

    def compared(self, address: Term, phase: int, *, is_last: bool) -> tuple[Term, Term]:
        """At the end of a phase: when the binary's field differs from the source's, and that field."""
        ours, theirs = (len(one.barriers) if is_last else phase for one in (self.source, self.binary))
        wanted = self.source.at(address, ours)
        seen = self._field(term_of(self.binary.at(address // self._packed, theirs)), address)
        same = seen.eq(term_of(wanted))
        if same is TRUE and is_last:
            return FALSE, seen
        if str(self._host.stored) in ieee754.ENCODINGS:
            same |= self.source.is_written(address, ours) & ieee754.equal(seen, term_of(wanted))
        return ~ite(poison_of(wanted), TRUE if is_last else self.is_well_formed(seen), same), seen

    def _initial_field(self, phase: int, address: Term) -> Term:
        return self._field(self.cell(phase, address // self._packed), address)

    def _field(self, cell: Term, address: Term) -> Term:
        return (cell >> (address % self._packed).zext(cell.width) * self._width).bits(0, self._width)
