"""What must hold for a binary to do all that its kernel says: both run on terms, over the same buffers."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import FloatType, IntegerType, MemRefType, ScalarType, Type, lane_of
from spvcheck.ir.kernel import KernelCase, extents, scalar_of
from spvcheck.ir.spirv_dialect import PointerType, RuntimeArrayType, StructMember, StructType
from spvcheck.reference.placement import array_in
from spvcheck.runtimes.buffers import buffer_variables, host_buffer
from spvcheck.semantics.host_buffers import OUTPUT, Buffer, expand
from spvcheck.semantics.spirv.invocation import Invocation
from spvcheck.semantics.spirv.storage import Cells
from spvcheck.semantics.symbolic import ieee754
from spvcheck.semantics.symbolic.source import MOST_ITERATIONS, Source
from spvcheck.semantics.symbolic.terms import FALSE, Term, UnmodelledError, concat, variable

_SPARE_ITERATIONS = 2
"""A binary may test its loops' conditions elsewhere than the source does."""


@dataclass(frozen=True)
class Goal:
    broken: Term
    seen: Term
    """What the binary gives, which an undefined value may or may not reach."""
    undefined: str | None = None
    """The undefined behaviour that this goal rules out; None for one about the buffers."""
    out_of_bounds: str | None = None
    """The place, if it belongs to no element."""


class Obligations:
    """Raises UnmodelledError or CannotRunError for a kernel or binary that the prover does not support."""

    def __init__(self, case: KernelCase, binary: bytes) -> None:
        self.source = Source(case)
        decoded, buffers = Binary.decode(binary), expand(case).buffers
        invocation = Invocation(decoded, MOST_ITERATIONS + _SPARE_ITERATIONS)
        # Only a Kernel module takes its buffers as parameters.
        ids = invocation.entry.parameters or [one.id for _, one in buffer_variables(case, decoded) if one]
        if len(ids) != len(buffers):
            raise UnmodelledError("the binary's arguments do not match the kernel's")
        self.images = [
            Image(number, buffer, invocation.types.type_of(id), case, self.source)
            for number, (buffer, id) in enumerate(zip(buffers, ids, strict=True))
        ]
        after = invocation.run({id: image.before for id, image in zip(ids, self.images, strict=True)})
        self.after = [after[id] for id in ids]
        goals = [Goal(when, when, why) for why, when in invocation.hazards.behaviour.items()]
        for image, cells in zip(self.images, self.after, strict=True):
            goals += image.goals(cells)
        self.goals = [goal for goal in goals if goal.broken is not FALSE]
        self.undefined_values = invocation.hazards.values
        self.unfinished = invocation.unfinished


class Image:
    """One buffer as the binary's scalars, or cells. Bits that belong to no element may be anything."""

    def __init__(self, number: int, buffer: Buffer, declared: Type, case: KernelCase, source: Source) -> None:
        array = array_in(declared)
        lane = array and lane_of(array.slot)
        if array is None or not isinstance(lane, IntegerType | FloatType):
            raise UnmodelledError(f"a buffer that is declared as {declared} is not modelled")
        self._number, self._buffer, self._source = number, buffer, source
        self._width, self._lanes, self._base = lane.width, prod(extents(array.slot)), array.offset or 0
        # OpenCL's arrays are dense, with three lanes in the room of four.
        self._stride = array.stride or lane.width // 8 * (4 if self._lanes == 3 else self._lanes)
        laid_out = StructType((StructMember(RuntimeArrayType(array.slot, self._stride), self._base),))
        assert isinstance(buffer.memref.type, MemRefType)
        self.host = host_buffer(buffer.memref.type, PointerType(laid_out, "StorageBuffer"), case.options)
        self._places = [self._place(start) for start in self.host.starts]
        reach = 1 + max(cell for cell, _ in self._places) // self._lanes
        if len(set(self._places)) < len(self._places) or reach > (array.length or reach):
            raise UnmodelledError(f"the elements of {buffer.memref.type} overlap, or overrun their array")
        self._gaps: list[tuple[int, int, Term]] = []
        self.before = self._fill((array.length or reach) * self._lanes)

    def start(self, cell: int) -> int:
        """In bits, from the start of the buffer."""
        slot, lane = divmod(cell, self._lanes)
        return 8 * (self._base + slot * self._stride) + lane * self._width

    def _place(self, start: int) -> tuple[int, int]:
        slot, within = divmod(start - 8 * self._base, 8 * self._stride)
        return slot * self._lanes + within // self._width, within % self._width

    def _fill(self, count: int) -> Cells:
        given = [
            self._stored(term, scalar_of(value.type))
            for value in self._buffer.values
            for term in self._source.inputs.get(value.id, ())
        ]
        if self._buffer.role == OUTPUT:
            width = self.host.stored.width
            given = [variable(f"old {self._number}.{at}", width) for at in range(len(self._places))]
        held: list[dict[int, Term]] = [{} for _ in range(count)]
        for (cell, low), term in zip(self._places, given, strict=True):
            held[cell][low] = term
        for cell, pieces in enumerate(held):
            low = 0
            for end in [*sorted(pieces), self._width]:
                if low < end:
                    pieces[low] = variable(f"gap {self._number}.{cell}.{low}", end - low)
                    self._gaps.append((cell, low, pieces[low]))
                low = end + self.host.stored.width
        return tuple(concat(pieces[low] for low in sorted(pieces)) for pieces in held)

    def _as_kept(self, term: Term, scalar: ScalarType) -> tuple[Term, ScalarType]:
        """A float may travel in, and be stored as, a wider one."""
        kept = self.host.stored if isinstance(self.host.stored, FloatType) else self.host.source
        if isinstance(scalar, FloatType) and kept != scalar:
            return ieee754.encoding_of(kept).from_float(term, ieee754.encoding_of(scalar)).value, kept
        return term, scalar

    def _stored(self, term: Term, scalar: ScalarType) -> Term:
        term, _ = self._as_kept(term, scalar)
        return (term.zext if term.width == 1 else term.sext)(self.host.stored.width)

    def goals(self, after: Cells) -> Iterator[Goal]:
        expected = (
            self._as_kept(term, scalar_of(value.type))
            for value in self._buffer.values
            for term in self._source.values[value].flat
        )
        for (cell, low), (wanted, scalar) in zip(self._places, expected, strict=True):
            stored = after[cell].bits(low, self.host.stored.width)
            seen = ~stored.eq(0) if wanted.width == 1 else stored.zext(wanted.width)
            yield Goal(~(ieee754.equal if str(scalar) in ieee754.ENCODINGS else Term.eq)(seen, wanted), seen)
        for cell, low, gap in self._gaps:
            seen = after[cell].bits(low, gap.width)
            place = f"byte {(self.start(cell) + low) // 8} of argument {self._number}"
            yield Goal(~seen.eq(gap), seen, out_of_bounds=f"{place}, which belongs to no element,")
